//! The tokens of the language.

use super::symbol::Symbol;
use crate::number::Number;

macro_rules! tokens {
    (keywords { $($keyword:ident $word:literal)* } punctuation { $($mark:ident $text:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Token {
            $($keyword,)*
            $($mark,)*
            Name(Symbol),
            Str(Symbol),
            Number(Number),
            /// A byte that starts no token.
            Stray(u8),
            Eof,
        }

        impl Token {
            pub fn keyword(word: &[u8]) -> Option<Self> {
                match word {
                    $($word => Some(Self::$keyword),)*
                    _ => None,
                }
            }

            /// How an error refers to a token that is missing.
            pub fn describe(self) -> String {
                match self {
                    $(Self::$keyword => format!("'{}'", $word.escape_ascii()),)*
                    $(Self::$mark => format!("'{}'", $text),)*
                    Self::Name(_) => "<name>".into(),
                    Self::Str(_) => "<string>".into(),
                    Self::Number(_) => "<number>".into(),
                    Self::Stray(byte) => format!("'<\\{byte}>'"),
                    Self::Eof => "<eof>".into(),
                }
            }
        }
    };
}

tokens! {
    keywords {
        And b"and" Break b"break" Do b"do" Else b"else" Elseif b"elseif" End b"end" False b"false" For b"for"
        Function b"function" Goto b"goto" If b"if" In b"in" Local b"local" Nil b"nil" Not b"not" Or b"or"
        Repeat b"repeat" Return b"return" Then b"then" True b"true" Until b"until" While b"while"
    }
    punctuation {
        Plus "+" Minus "-" Star "*" Slash "/" DoubleSlash "//" Percent "%" Caret "^" Hash "#" At "@"
        Ampersand "&" Tilde "~" Bar "|" ShiftLeft "<<" ShiftRight ">>"
        Equal "==" NotEqual "~=" Less "<" LessEqual "<=" Greater ">" GreaterEqual ">=" Assign "="
        OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}" OpenBracket "[" CloseBracket "]"
        Semicolon ";" Colon ":" DoubleColon "::" Comma "," Dot "." Concat ".." Ellipsis "..."
    }
}

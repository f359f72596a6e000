//! The tokens of the language.

use super::symbol::{Spelling, Symbol};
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

        pub const KEYWORDS: [&str; KEYWORD_TOKENS.len()] = [$($word),*];
        const KEYWORD_TOKENS: &[Token] = &[$(Token::$keyword),*];

        impl Token {
            /// How an error refers to a token that is missing.
            pub fn describe(self) -> String {
                match self {
                    $(Self::$keyword => format!("'{}'", $word),)*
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
        And "and" Break "break" Do "do" Else "else" Elseif "elseif" End "end" False "false" For "for"
        Function "function" Goto "goto" If "if" In "in" Local "local" Nil "nil" Not "not" Or "or"
        Repeat "repeat" Return "return" Then "then" True "true" Until "until" While "while"
    }
    punctuation {
        Plus "+" Minus "-" Star "*" Slash "/" DoubleSlash "//" Percent "%" Caret "^" Hash "#" At "@"
        Ampersand "&" Tilde "~" Bar "|" ShiftLeft "<<" ShiftRight ">>"
        Equal "==" NotEqual "~=" Less "<" LessEqual "<=" Greater ">" GreaterEqual ">=" Assign "="
        OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}" OpenBracket "[" CloseBracket "]"
        Semicolon ";" Colon ":" DoubleColon "::" Comma "," Dot "." Concat ".." Ellipsis "..."
    }
}

const KEYWORD_SLOTS: usize = 64;

/// A perfect hash of the keywords, each of which fits a word.
struct KeywordTable {
    multiplier: u64,
    slots: [(u64, Token); KEYWORD_SLOTS],
}

impl KeywordTable {
    const fn slot(multiplier: u64, word: u64) -> usize {
        (word.wrapping_mul(multiplier) >> (u64::BITS - KEYWORD_SLOTS.ilog2())) as usize
    }

    /// Tries multipliers until one gives each keyword its own slot.
    const fn new() -> Self {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let (mut multiplier, mut slots, mut placed) = (SPREAD, [(0, Token::Eof); KEYWORD_SLOTS], 0);
        while placed < KEYWORDS.len() {
            let (text, token, mut bytes) = (KEYWORDS[placed].as_bytes(), KEYWORD_TOKENS[placed], [0; 8]);
            bytes.split_at_mut(text.len()).0.copy_from_slice(text);
            let word = u64::from_le_bytes(bytes);
            let slot = &mut slots[Self::slot(multiplier, word)];
            if slot.0 == 0 {
                (*slot, placed) = ((word, token), placed + 1);
            } else {
                (multiplier, slots, placed) = (multiplier.wrapping_mul(SPREAD), [(0, Token::Eof); KEYWORD_SLOTS], 0);
            }
        }
        Self { multiplier, slots }
    }
}

impl Token {
    #[inline(always)]
    pub fn keyword(word: Spelling) -> Option<Self> {
        const TABLE: &KeywordTable = &KeywordTable::new();
        let (keyword, token) = TABLE.slots[KeywordTable::slot(TABLE.multiplier, word.head as u64)];
        (word.head == keyword.into()).then_some(token)
    }
}

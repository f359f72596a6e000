//! Splits Lua text into tokens for colouring, indentation and completion.
//!
//! Unlike the compiler's lexer it accepts any text, such as an entry half typed, and it keeps comments.

pub use mihir_vm::compiler::KEYWORDS;

pub const TYPE_NAMES: [&str; 8] = ["any", "closure", "integer", "integer[]", "number", "number[]", "string", "table"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Keyword,
    Name,
    /// A name in an annotation or assertion.
    Type,
    Number,
    String,
    Comment,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    /// A string or comment that takes in whatever is typed next.
    pub is_open: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether text inserted at `position` would become part of this string or comment.
    pub fn encloses(&self, position: usize) -> bool {
        matches!(self.kind, Kind::String | Kind::Comment)
            && self.start < position
            && (position < self.end() || (self.is_open && position == self.end()))
    }
}

pub fn tokenize(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_start();
    while !rest.is_empty() {
        let (kind, Extent { length, is_open }) = first_token(rest);
        tokens.push(Token { kind, text: &rest[..length], start: source.len() - rest.len(), is_open });
        rest = rest[length..].trim_start();
    }
    mark_dialect(&mut tokens);
    tokens
}

/// The tokens without the comments.
pub fn code_tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = tokenize(source);
    tokens.retain(|token| token.kind != Kind::Comment);
    tokens
}

pub fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Whether `text` can be written after a dot.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(is_name_char)
        && !KEYWORDS.contains(&text)
}

/// The index of the bracket that pairs with the one at `index`.
pub fn matching_bracket(tokens: &[Token], index: usize) -> Option<usize> {
    let this = tokens[index].text;
    let [open, close] = [["(", ")"], ["[", "]"], ["{", "}"]].into_iter().find(|pair| pair.contains(&this))?;
    let mut depth = 0;
    let balances = |&candidate: &usize| {
        depth += i32::from(tokens[candidate].text == open) - i32::from(tokens[candidate].text == close);
        depth == 0
    };
    if this == open { (index..tokens.len()).find(balances) } else { (0..=index).rev().find(balances) }
}

struct Extent {
    length: usize,
    is_open: bool,
}

fn first_token(text: &str) -> (Kind, Extent) {
    let closed = |length| Extent { length, is_open: false };
    match text.as_bytes() {
        [b'-', b'-', ..] => match long_bracket(&text[2..]) {
            Some(Extent { length, is_open }) => (Kind::Comment, Extent { length: length + 2, is_open }),
            None => (Kind::Comment, Extent { length: text.find('\n').unwrap_or(text.len()), is_open: true }),
        },
        [b'"' | b'\'', ..] => (Kind::String, quoted(text.as_bytes())),
        [b'[', ..] if let Some(extent) = long_bracket(text) => (Kind::String, extent),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, closed(numeral_length(text.as_bytes()))),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let length = text.find(|character| !is_name_char(character)).unwrap_or(text.len());
            (if KEYWORDS.contains(&&text[..length]) { Kind::Keyword } else { Kind::Name }, closed(length))
        }
        _ => {
            const LONG_SYMBOLS: [&str; 10] = ["...", "..", "::", "==", "~=", "<=", ">=", "<<", ">>", "//"];
            let symbol = LONG_SYMBOLS.into_iter().find(|symbol| text.starts_with(symbol));
            (Kind::Symbol, closed(symbol.map_or(text.ceil_char_boundary(1), str::len)))
        }
    }
}

fn long_bracket(text: &str) -> Option<Extent> {
    let after_level = text.strip_prefix('[')?.trim_start_matches('=');
    let body = after_level.strip_prefix('[')?;
    let closer = format!("]{}]", &text[1..text.len() - after_level.len()]);
    Some(match body.find(&closer) {
        Some(end) => Extent { length: text.len() - body.len() + end + closer.len(), is_open: false },
        None => Extent { length: text.len(), is_open: true },
    })
}

fn quoted(text: &[u8]) -> Extent {
    let mut length = 1;
    loop {
        match &text[length..] {
            [b'\\', b'z', rest @ ..] => length = text.len() - rest.trim_ascii_start().len(),
            [b'\\', _, ..] => length += 2,
            [] | [b'\n', ..] => return Extent { length, is_open: true },
            [quote, ..] if *quote == text[0] => return Extent { length: length + 1, is_open: false },
            _ => length += 1,
        }
    }
}

fn numeral_length(text: &[u8]) -> usize {
    let exponent = if text.starts_with(b"0x") || text.starts_with(b"0X") { b'p' } else { b'e' };
    let continues = |pair: &&[u8]| match pair[1] {
        b'+' | b'-' => pair[0].to_ascii_lowercase() == exponent,
        byte => byte == b'.' || byte.is_ascii_alphanumeric(),
    };
    1 + text.windows(2).take_while(continues).count()
}

/// Finds the words that only their place makes special: type names and `defer`.
fn mark_dialect(tokens: &mut [Token]) {
    for index in 0..tokens.len() {
        if tokens[index].kind != Kind::Name {
            continue;
        }
        if expects_type(&tokens[..index]) {
            tokens[index].kind = Kind::Type;
        } else if tokens[index].text == "defer" && is_defer_statement(tokens, index) {
            tokens[index].kind = Kind::Keyword;
        }
    }
}

fn is_defer_statement(tokens: &[Token], index: usize) -> bool {
    let starts_statement = tokens[..index].last().is_none_or(|before| match before.kind {
        Kind::Symbol => [";", ")", "]", "}", "::", "..."].contains(&before.text),
        Kind::Keyword => {
            ["do", "then", "else", "end", "repeat", "defer", "nil", "true", "false"].contains(&before.text)
        }
        _ => true,
    });
    let starts_expression =
        |after: &Token| after.kind == Kind::String || ["=", ",", ".", ":", "[", "(", "{"].contains(&after.text);
    starts_statement && !tokens.get(index + 1).is_some_and(starts_expression)
}

/// Whether a name that came after `before` would name a type.
pub fn expects_type(before: &[Token]) -> bool {
    match before {
        [.., at] if at.text == "@" => true,
        [.., name, dot] if dot.text == "." => name.kind == Kind::Type,
        [declaration @ .., colon] if colon.text == ":" => ends_in_declared_name(declaration),
        _ => false,
    }
}

/// Whether `tokens` stop within the names of a `local` statement or of a parameter list.
fn ends_in_declared_name(mut tokens: &[Token]) -> bool {
    loop {
        tokens = match tokens {
            [rest @ .., open, _, close] if (open.text, close.text) == ("<", ">") => rest,
            [rest @ .., open, close] if (open.text, close.text) == ("[", "]") => rest,
            [rest @ .., _, name] if name.kind == Kind::Type => rest,
            [rest @ .., before, name] if name.kind == Kind::Name => match before.text {
                "," => rest,
                "(" => return ends_in_function_head(rest),
                text => return text == "local",
            },
            _ => return false,
        };
    }
}

/// Whether `tokens` end in `function`, or in `function` and a name such as `a.b:c`.
pub fn ends_in_function_head(tokens: &[Token]) -> bool {
    let mut backwards = tokens.iter().rev();
    backwards
        .find(|token| token.kind != Kind::Name && ![".", ":"].contains(&token.text))
        .is_some_and(|token| token.text == "function")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts_of(kind: Kind, source: &str) -> Vec<&str> {
        tokenize(source).into_iter().filter(|token| token.kind == kind).map(|token| token.text).collect()
    }

    #[test]
    fn strings_and_comments_hide_their_contents() {
        let source = r#"a = "x\"end" .. [=[ ]] ]=] --[[ if ]] 'é\é' -- do"#;
        assert_eq!(texts_of(Kind::String, source), [r#""x\"end""#, "[=[ ]] ]=]", r"'é\é'"]);
        assert_eq!(texts_of(Kind::Comment, source), ["--[[ if ]]", "-- do"]);
        assert!(texts_of(Kind::Keyword, source).is_empty());
    }

    #[test]
    fn a_sign_belongs_to_a_numeral_only_after_its_exponent() {
        assert_eq!(texts_of(Kind::Number, "1e+5+0xe+1-.5-0x1p-2"), ["1e+5", "0xe", "1", ".5", "0x1p-2"]);
    }

    #[test]
    fn annotations_are_told_from_method_calls() {
        let source = "local a: integer[], b <const>: My.Type = o:m(p:q()) function t:f(x: number) return @table x end";
        assert_eq!(texts_of(Kind::Type, source), ["integer", "My", "Type", "number", "table"]);
    }

    #[test]
    fn defer_is_a_keyword_only_as_a_statement() {
        assert_eq!(texts_of(Kind::Keyword, "defer x() end"), ["defer", "end"]);
        assert!(texts_of(Kind::Keyword, "defer(1) x = defer y = t.defer").is_empty());
    }

    #[test]
    fn every_prefix_of_a_text_tokenizes() {
        let source = "s = 'a\\z  \\\n é\\' --[==[ é ]==] [[ 0x ¿ \\";
        for (end, _) in source.char_indices() {
            assert!(tokenize(&source[..end]).iter().all(|token| &source[token.start..token.end()] == token.text));
        }
    }
}

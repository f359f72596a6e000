//! Bytes to tokens. The lexer holds one token, and its position is that token's end.

mod strings;
mod window;

use bumpalo::Bump;

use super::error::{Fault, FaultKind, Result};
use super::symbol::Symbols;
use super::token::Token;
use crate::bytes::clip;
use crate::number::{self, Number};
use window::{any_of, end_of_run, ends_word, short_run};

/// A place between two tokens.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub offset: usize,
    pub line: u32,
}

/// What a lexer needs to go back to a token.
pub struct Mark {
    token: Token,
    start: usize,
    end: Position,
    previous: Position,
    tokens_left: usize,
}

pub struct Lexer<'s> {
    pub token: Token,
    /// The line on which the token ends.
    pub line: u32,
    /// Where the token before it ended.
    pub previous: Position,
    pub symbols: Symbols<'s>,
    pub source: &'s [u8],
    start: usize,
    offset: usize,
    arena: &'s Bump,
    /// A string literal being decoded.
    buffer: Vec<u8>,
    /// Reading more is `not enough memory`.
    pub tokens_left: usize,
}

impl<'s> Lexer<'s> {
    /// A lexer just before the first token.
    pub fn new(source: &'s [u8], arena: &'s Bump, symbols: Symbols<'s>) -> Self {
        let previous = Position { offset: 0, line: 1 };
        Self {
            token: Token::Eof,
            line: 1,
            previous,
            symbols,
            source,
            start: 0,
            offset: 0,
            arena,
            buffer: Vec::new(),
            tokens_left: usize::MAX,
        }
    }

    pub fn advance(&mut self) -> Result<()> {
        self.previous = Position { offset: self.offset, line: self.line };
        let Some(tokens_left) = self.tokens_left.checked_sub(1) else {
            return Err(self.exhausted("not enough memory"));
        };
        self.tokens_left = tokens_left;
        self.scan()
    }

    /// Counts a construct that takes more memory than its own tokens pay for.
    pub fn charge(&mut self, tokens: usize) {
        self.tokens_left = self.tokens_left.saturating_sub(tokens);
    }

    /// The token after the current one.
    pub fn peek(&mut self) -> Result<Token> {
        let mark = self.mark();
        let token = self.advance().map(|()| self.token);
        self.reset(mark);
        token
    }

    /// Whether the token after the current one is `=`.
    #[inline]
    pub fn is_before_assign(&mut self) -> Result<bool> {
        Ok(match self.source[self.offset..] {
            [b'=', next, ..] | [b' ', b'=', next, ..] => next != b'=',
            _ => self.peek()? == Token::Assign,
        })
    }

    pub fn mark(&self) -> Mark {
        let Self { token, start, offset, line, previous, tokens_left, .. } = *self;
        Mark { token, start, end: Position { offset, line }, previous, tokens_left }
    }

    pub fn reset(&mut self, mark: Mark) {
        (self.token, self.start, self.offset, self.line) = (mark.token, mark.start, mark.end.offset, mark.end.line);
        (self.previous, self.tokens_left) = (mark.previous, mark.tokens_left);
    }

    pub fn has_utf16_mark(&self) -> bool {
        matches!(self.source, [0xfe, 0xff, ..] | [0xff, 0xfe, ..])
    }

    pub fn bytes_left(&self) -> usize {
        self.source.len() - self.start
    }

    /// Goes back to the token that follows `offset`.
    pub fn rewind(&mut self, offset: usize) -> Result<()> {
        (self.offset, self.line) = (0, 1);
        while self.offset < offset {
            self.skip_byte_or_newline();
        }
        self.advance()
    }

    /// An error at the current token that does not quote it.
    #[cold]
    pub fn fault(&self, text: &str) -> Box<Fault> {
        Fault::new(text, self.line, self.start..self.offset)
    }

    #[cold]
    pub fn exhausted(&self, text: &str) -> Box<Fault> {
        self.fault(text).of_kind(FaultKind::Exhausted)
    }

    #[cold]
    pub fn fault_near_token(&self, text: &str) -> Box<Fault> {
        let (fault, spelling) = (self.fault(text), &self.source[self.start..self.offset]);
        match self.token {
            Token::Eof => fault.near_end(),
            Token::Stray(0) => fault,
            Token::Stray(byte) if !byte.is_ascii_graphic() => fault.near(format!("<\\{byte}>").as_bytes()),
            Token::Str(symbol) => {
                let delimiter = self.bracket_level(self.start).map_or(1, |level| level + 2);
                let (open, close) = (&spelling[..delimiter], &spelling[spelling.len() - delimiter..]);
                fault.near(&[open, clip(self.symbols.text(symbol)), close].concat())
            }
            _ => fault.near(spelling),
        }
    }

    fn byte(&self) -> Option<u8> {
        self.source.get(self.offset).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    /// Skips a line break in any of its four spellings.
    #[inline(always)]
    fn eat_newline(&mut self) -> bool {
        self.offset += match self.source[self.offset..] {
            [b'\n', b'\r', ..] | [b'\r', b'\n', ..] => 2,
            [b'\n' | b'\r', ..] => 1,
            _ => return false,
        };
        self.line = self.line.saturating_add(1);
        true
    }

    fn skip_byte_or_newline(&mut self) {
        if !self.eat_newline() {
            self.offset += 1;
        }
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        while matches!(self.byte(), Some(b' ' | b'\t'..=b'\r')) {
            self.eat_newline();
            self.offset = end_of_run(self.source, self.offset, |bytes| !any_of(bytes, *b" \t\x0b\x0c"));
        }
    }

    /// Sets the token. Whatever takes more than a few steps is a tail call, so that punctuation stays cheap.
    #[inline(always)]
    fn scan(&mut self) -> Result<()> {
        self.eat(b' ');
        self.start = self.offset;
        let Some(byte) = self.byte() else { return self.found(Token::Eof) };
        self.offset += 1;
        self.token = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => return self.word(),
            b'0'..=b'9' => return self.integer_or_numeral(byte),
            b'"' | b'\'' => return self.quoted_string(byte),
            b' ' | b'\t'..=b'\r' => return self.token_after_gap(),
            b'-' if self.byte() == Some(b'-') => return self.token_after_gap(),
            b'[' if matches!(self.byte(), Some(b'[' | b'=')) => return self.long_string(),
            b'.' if self.byte().is_some_and(|next| next.is_ascii_digit()) => return self.numeral(),
            b'.' if self.eat(b'.') => self.either(b'.', Token::Ellipsis, Token::Concat),
            b'<' if self.eat(b'<') => Token::ShiftLeft,
            b'>' if self.eat(b'>') => Token::ShiftRight,
            b'<' => self.either(b'=', Token::LessEqual, Token::Less),
            b'>' => self.either(b'=', Token::GreaterEqual, Token::Greater),
            b'=' => self.either(b'=', Token::Equal, Token::Assign),
            b'~' => self.either(b'=', Token::NotEqual, Token::Tilde),
            b'/' => self.either(b'/', Token::DoubleSlash, Token::Slash),
            b':' => self.either(b':', Token::DoubleColon, Token::Colon),
            b'+' => Token::Plus,
            b'-' => Token::Minus,
            b'*' => Token::Star,
            b'%' => Token::Percent,
            b'^' => Token::Caret,
            b'#' => Token::Hash,
            b'@' => Token::At,
            b'&' => Token::Ampersand,
            b'|' => Token::Bar,
            b'(' => Token::OpenParen,
            b')' => Token::CloseParen,
            b'{' => Token::OpenBrace,
            b'}' => Token::CloseBrace,
            b'[' => Token::OpenBracket,
            b']' => Token::CloseBracket,
            b';' => Token::Semicolon,
            b',' => Token::Comma,
            b'.' => Token::Dot,
            _ => Token::Stray(byte),
        };
        Ok(())
    }

    #[inline(always)]
    fn found(&mut self, token: Token) -> Result<()> {
        self.token = token;
        Ok(())
    }

    /// Skips white space and comments.
    #[inline(never)]
    fn token_after_gap(&mut self) -> Result<()> {
        self.offset = self.start;
        loop {
            self.skip_space();
            if !self.source[self.offset..].starts_with(b"--") {
                return self.scan();
            }
            (self.start, self.offset) = (self.offset, self.offset + 2);
            self.skip_comment()?;
        }
    }

    fn either(&mut self, second: u8, long: Token, short: Token) -> Token {
        if self.eat(second) { long } else { short }
    }

    #[inline(never)]
    fn word(&mut self) -> Result<()> {
        let Some(word) = short_run(self.source, self.start, ends_word) else { return self.long_name() };
        self.offset = self.start + word.text.len();
        match Token::keyword(word) {
            Some(keyword) => self.token = keyword,
            None => self.token = Token::Name(self.symbols.intern_spelling(word)),
        }
        Ok(())
    }

    #[inline(never)]
    fn long_name(&mut self) -> Result<()> {
        self.offset = end_of_run(self.source, self.start, ends_word);
        self.token = Token::Name(self.symbols.intern(&self.source[self.start..self.offset]));
        Ok(())
    }

    /// Most numerals are a few decimal digits.
    #[inline(never)]
    fn integer_or_numeral(&mut self, first: u8) -> Result<()> {
        const DIGITS_THAT_FIT: usize = i64::MAX.ilog10() as usize;
        let mut value = i64::from(first - b'0');
        for (index, &byte) in self.source[self.offset..].iter().take(DIGITS_THAT_FIT).enumerate() {
            match byte {
                b'0'..=b'9' => value = value.wrapping_mul(10).wrapping_add(i64::from(byte - b'0')),
                _ if byte == b'.' || is_word_byte(byte) => break,
                _ => {
                    self.offset += index;
                    return self.found(Token::Number(Number::Int(value)));
                }
            }
        }
        self.numeral()
    }

    /// Takes everything that could belong to a numeral, so that `3x` and `1..2` are errors and not two tokens.
    #[inline(never)]
    fn numeral(&mut self) -> Result<()> {
        self.offset += usize::from(self.source[self.start] == b'.');
        let is_hex = self.source[self.offset - 1] == b'0' && (self.eat(b'x') || self.eat(b'X'));
        let exponent_mark = if is_hex { b'p' } else { b'e' };
        while let Some(byte) = self.byte() {
            if byte.to_ascii_lowercase() == exponent_mark {
                self.offset += 1;
                self.offset += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            } else if byte.is_ascii_hexdigit() || byte == b'.' {
                self.offset += 1;
            } else {
                self.offset += usize::from(is_word_byte(byte));
                break;
            }
        }
        let numeral = &self.source[self.start..self.offset];
        let number = number::parse(numeral).ok_or_else(|| self.fault("malformed number").near(numeral))?;
        self.found(Token::Number(number))
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

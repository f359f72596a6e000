//! Bytes to tokens. The lexer holds one token, and its position is that token's end.

use bumpalo::Bump;

use super::error::{Fault, FaultKind, Result};
use super::symbol::Symbols;
use super::token::Token;
use crate::bytes::clip;
use crate::number;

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

pub struct Lexer<'a> {
    pub token: Token,
    /// The line on which the token ends.
    pub line: u32,
    /// Where the token before it ended.
    pub previous: Position,
    pub symbols: Symbols<'a>,
    source: &'a [u8],
    start: usize,
    offset: usize,
    arena: &'a Bump,
    /// A string literal being decoded.
    buffer: Vec<u8>,
    tokens_left: usize,
}

impl<'a> Lexer<'a> {
    /// A lexer just before the first token.
    pub fn new(source: &'a [u8], arena: &'a Bump, max_tokens: usize) -> Self {
        let previous = Position { offset: 0, line: 1 };
        let (symbols, buffer) = Default::default();
        Self {
            token: Token::Eof,
            line: 1,
            previous,
            symbols,
            source,
            start: 0,
            offset: 0,
            arena,
            buffer,
            tokens_left: max_tokens,
        }
    }

    pub fn advance(&mut self) -> Result<()> {
        self.previous = Position { offset: self.offset, line: self.line };
        let exhausted = || self.fault("not enough memory").of_kind(FaultKind::Exhausted);
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or_else(exhausted)?;
        self.token = self.scan()?;
        Ok(())
    }

    /// Counts a construct that takes more memory than its own tokens pay for.
    pub fn charge(&mut self, tokens: usize) {
        self.tokens_left = self.tokens_left.saturating_sub(tokens);
    }

    /// The token after the current one.
    pub fn peek(&mut self) -> Result<Token> {
        let current = (self.start, self.offset, self.line);
        let token = self.scan();
        (self.start, self.offset, self.line) = current;
        token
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

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.offset += self.source[self.offset..].iter().take_while(|&&byte| wanted(byte)).count();
    }

    /// Skips a line break in any of its four spellings.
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

    fn skip_space(&mut self) {
        loop {
            self.skip_while(|byte| matches!(byte, b' ' | b'\t' | 0x0b | 0x0c));
            if !self.eat_newline() {
                return;
            }
        }
    }

    #[inline(always)]
    fn scan(&mut self) -> Result<Token> {
        loop {
            self.skip_space();
            self.start = self.offset;
            let Some(byte) = self.byte() else { return Ok(Token::Eof) };
            self.offset += 1;
            return Ok(match byte {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.word(),
                b'0'..=b'9' => self.numeral()?,
                b'"' | b'\'' => self.quoted_string(byte)?,
                b'-' if self.eat(b'-') => {
                    self.skip_comment()?;
                    continue;
                }
                b'[' if matches!(self.byte(), Some(b'[' | b'=')) => self.long_string()?,
                b'.' if self.byte().is_some_and(|next| next.is_ascii_digit()) => self.numeral()?,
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
            });
        }
    }

    fn either(&mut self, second: u8, long: Token, short: Token) -> Token {
        if self.eat(second) { long } else { short }
    }

    fn word(&mut self) -> Token {
        self.skip_while(is_word_byte);
        let word = &self.source[self.start..self.offset];
        Token::keyword(word).unwrap_or_else(|| Token::Name(self.symbols.intern(word)))
    }

    /// Takes everything that could belong to a numeral, so that `3x` and `1..2` are errors and not two tokens.
    fn numeral(&mut self) -> Result<Token> {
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
        number::parse(numeral).map(Token::Number).ok_or_else(|| self.fault("malformed number").near(numeral))
    }

    fn skip_comment(&mut self) -> Result<()> {
        match self.bracket_level(self.offset) {
            Some(level) => {
                self.offset += level + 2;
                self.long_bracket_body(level, "comment")?;
            }
            None => {
                let rest = &self.source[self.offset..];
                self.offset += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            }
        }
        Ok(())
    }

    /// The number of `=` in the opening long bracket at `offset`.
    fn bracket_level(&self, offset: usize) -> Option<usize> {
        let rest = self.source[offset..].strip_prefix(b"[")?;
        rest.iter().position(|&byte| byte != b'=').filter(|&level| rest[level] == b'[')
    }

    fn long_string(&mut self) -> Result<Token> {
        let Some(level) = self.bracket_level(self.start) else {
            self.skip_while(|byte| byte == b'=');
            return Err(self.fault("invalid long string delimiter").near(&self.source[self.start..self.offset]));
        };
        self.offset += level + 1;
        let mut text = self.long_bracket_body(level, "string")?;
        if text.contains(&b'\r') {
            text = self.arena.alloc_slice_copy(&normalize_newlines(text));
        }
        Ok(Token::Str(self.symbols.intern(text)))
    }

    fn long_bracket_body(&mut self, level: usize, what: &str) -> Result<&'a [u8]> {
        let first_line = self.line;
        self.eat_newline();
        let first = self.offset;
        while let Some(distance) = memchr::memchr3(b']', b'\n', b'\r', &self.source[self.offset..]) {
            self.offset += distance;
            let end = self.offset;
            if !self.eat_newline() && self.eat(b']') {
                self.skip_while(|byte| byte == b'=');
                if self.offset == end + 1 + level && self.eat(b']') {
                    return Ok(&self.source[first..end]);
                }
            }
        }
        self.offset = self.source.len();
        Err(self.fault(&format!("unfinished long {what} (starting at line {first_line})")).near_end())
    }

    fn quoted_string(&mut self, quote: u8) -> Result<Token> {
        self.buffer.clear();
        loop {
            let first = self.offset;
            self.skip_while(|byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r'));
            let plain = &self.source[first..self.offset];
            if first == self.start + 1 && self.eat(quote) {
                return Ok(Token::Str(self.symbols.intern(plain)));
            }
            self.buffer.extend_from_slice(plain);
            if self.eat(quote) {
                return Ok(Token::Str(self.symbols.intern(self.arena.alloc_slice_copy(&self.buffer))));
            }
            let escape_start = self.offset;
            match self.byte() {
                Some(b'\\') => self.escape().map_err(|text| {
                    self.offset = self.source.len().min(self.offset + 1);
                    self.string_fault(text, escape_start)
                })?,
                Some(_) => return Err(self.string_fault("unfinished string", self.offset)),
                None => return Err(self.fault("unfinished string").near_end()),
            }
        }
    }

    /// Quotes the string as decoded so far, then the source from `undecoded` on.
    #[cold]
    fn string_fault(&self, text: &str, undecoded: usize) -> Box<Fault> {
        let quote = &self.source[self.start..=self.start];
        self.fault(text).near(&[quote, clip(&self.buffer), clip(&self.source[undecoded..self.offset])].concat())
    }

    /// Decodes one escape sequence. On failure the position is at the offending byte.
    fn escape(&mut self) -> std::result::Result<(), &'static str> {
        self.offset += 1;
        if self.eat_newline() {
            self.buffer.push(b'\n');
            return Ok(());
        }
        let Some(letter) = self.byte() else { return Ok(()) };
        self.offset += 1;
        let byte = match letter {
            b'a' => 0x07,
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0b,
            b'\\' | b'"' | b'\'' => letter,
            b'x' => (self.hex_digit()? << 4 | self.hex_digit()?) as u8,
            b'0'..=b'9' => {
                let rest = (0..2).map_while(|_| self.digit(10));
                let value = rest.fold(u32::from(letter - b'0'), |value, digit| value * 10 + digit);
                u8::try_from(value).or(Err("decimal escape too large"))?
            }
            b'u' => {
                let code_point = self.code_point()?;
                push_utf8(code_point, &mut self.buffer);
                return Ok(());
            }
            b'z' => {
                self.skip_space();
                return Ok(());
            }
            _ => {
                self.offset -= 1;
                return Err("invalid escape sequence");
            }
        };
        self.buffer.push(byte);
        Ok(())
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = char::from(self.byte()?).to_digit(radix)?;
        self.offset += 1;
        Some(digit)
    }

    fn hex_digit(&mut self) -> std::result::Result<u32, &'static str> {
        self.digit(16).ok_or("hexadecimal digit expected")
    }

    fn code_point(&mut self) -> std::result::Result<u32, &'static str> {
        if !self.eat(b'{') {
            return Err("missing '{'");
        }
        let mut value = self.hex_digit()?;
        while self.byte().is_some_and(|byte| byte.is_ascii_hexdigit()) {
            if value >> 27 != 0 {
                return Err("UTF-8 value too large");
            }
            value = value << 4 | self.hex_digit()?;
        }
        if self.eat(b'}') { Ok(value) } else { Err("missing '}'") }
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn normalize_newlines(mut text: &[u8]) -> Vec<u8> {
    let mut normal = Vec::with_capacity(text.len());
    loop {
        let (byte, rest) = match text {
            [b'\n', b'\r', rest @ ..] | [b'\r', b'\n', rest @ ..] | [b'\r', rest @ ..] => (b'\n', rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => return normal,
        };
        normal.push(byte);
        text = rest;
    }
}

/// Appends the original form of UTF-8, which has room for 31 bits and does not exclude surrogates.
pub fn push_utf8(code_point: u32, out: &mut Vec<u8>) {
    if code_point < 0x80 {
        return out.push(code_point as u8);
    }
    let continuations = (code_point.ilog2() - 1) / 5;
    out.push(!(0x7f >> continuations) | (code_point >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|index| 0x80 | (code_point >> (6 * index)) as u8 & 0x3f));
}

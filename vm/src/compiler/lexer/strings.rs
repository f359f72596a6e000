//! String literals, and comments, which share their long brackets.

use wide::u8x16;

use super::Lexer;
use super::window::{any_of, end_of_run, short_run};
use crate::bytes::{clip, push_utf8};
use crate::compiler::error::{Fault, Result};
use crate::compiler::token::Token;

impl<'s> Lexer<'s> {
    pub(super) fn skip_comment(&mut self) -> Result<()> {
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
    pub(super) fn bracket_level(&self, offset: usize) -> Option<usize> {
        let rest = self.source[offset..].strip_prefix(b"[")?;
        rest.iter().position(|&byte| byte != b'=').filter(|&level| rest[level] == b'[')
    }

    fn skip_equal_signs(&mut self) {
        while self.eat(b'=') {}
    }

    #[inline(never)]
    pub(super) fn long_string(&mut self) -> Result<()> {
        let Some(level) = self.bracket_level(self.start) else {
            self.skip_equal_signs();
            return Err(self.fault("invalid long string delimiter").near(&self.source[self.start..self.offset]));
        };
        self.offset += level + 1;
        let mut text = self.long_bracket_body(level, "string")?;
        if text.contains(&b'\r') {
            text = self.arena.alloc_slice_copy(&normalize_newlines(text));
        }
        self.found_string(text)
    }

    fn found_string(&mut self, text: &'s [u8]) -> Result<()> {
        self.token = Token::Str(self.symbols.intern(text));
        Ok(())
    }

    fn long_bracket_body(&mut self, level: usize, what: &str) -> Result<&'s [u8]> {
        let first_line = self.line;
        self.eat_newline();
        let first = self.offset;
        while let Some(distance) = memchr::memchr3(b']', b'\n', b'\r', &self.source[self.offset..]) {
            self.offset += distance;
            let end = self.offset;
            if !self.eat_newline() && self.eat(b']') {
                self.skip_equal_signs();
                if self.offset == end + 1 + level && self.eat(b']') {
                    return Ok(&self.source[first..end]);
                }
            }
        }
        self.offset = self.source.len();
        Err(self.fault(&format!("unfinished long {what} (starting at line {first_line})")).near_end())
    }

    #[inline(never)]
    pub(super) fn quoted_string(&mut self, quote: u8) -> Result<()> {
        match short_run(self.source, self.offset, ends_plain_text(quote)) {
            Some(plain) if self.source.get(self.offset + plain.text.len()) == Some(&quote) => {
                self.offset += plain.text.len() + 1;
                self.token = Token::Str(self.symbols.intern_spelling(plain));
                Ok(())
            }
            _ => self.any_quoted_string(quote),
        }
    }

    #[inline(never)]
    fn any_quoted_string(&mut self, quote: u8) -> Result<()> {
        self.buffer.clear();
        loop {
            let first = self.offset;
            self.offset = end_of_run(self.source, first, ends_plain_text(quote));
            let plain = &self.source[first..self.offset];
            if first == self.start + 1 && self.eat(quote) {
                return self.found_string(plain);
            }
            self.buffer.extend_from_slice(plain);
            if self.eat(quote) {
                return self.found_string(self.arena.alloc_slice_copy(&self.buffer));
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

fn ends_plain_text(quote: u8) -> impl Fn(u8x16) -> u8x16 {
    move |bytes| any_of(bytes, [quote, b'\\', b'\n', b'\r'])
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

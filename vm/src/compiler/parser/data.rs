//! Reading a large constructor of literals straight into records, with no tree.
//!
//! Anything else ends the attempt, errors included, and the ordinary rules then read the same text.

use super::{MAX_LEVELS, Parser};
use crate::bytecode::Record;
use crate::compiler::token::Token;
use crate::number::Number;

/// Smaller constructors get instructions, which are faster when they run often and which a line hook can follow.
const MIN_SOURCE_BYTES: usize = 32 << 10;

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
    /// Reads the constructor that starts at the current token, if it is a large one of literals.
    pub(super) fn data_constructor(&mut self) -> Option<Vec<u8>> {
        let start = self.lexer.previous.offset;
        if start < self.small_data_end || self.lexer.bytes_left() < MIN_SOURCE_BYTES {
            return None;
        }
        let (mark, mut records) = (self.lexer.mark(), Vec::with_capacity(256));
        if self.data_table(self.levels, &mut records).is_some() {
            if self.lexer.previous.offset - start >= MIN_SOURCE_BYTES {
                return Some(records);
            }
            self.small_data_end = self.lexer.previous.offset;
        }
        self.lexer.reset(mark);
        None
    }

    fn data_table(&mut self, level: u32, out: &mut Vec<u8>) -> Option<()> {
        // A negative number in it is two levels further down.
        (level + 2 <= MAX_LEVELS).then(|| self.lexer.advance().ok())??;
        let (position, mut items, mut keyed) = (out.len(), 0u32, 0u32);
        Record::Open { items, keyed }.write(out);
        let mut more = true;
        while more && self.lexer.token != Token::CloseBrace {
            let count = if self.data_key(out)? { &mut keyed } else { &mut items };
            *count = count.checked_add(1)?;
            match self.lexer.token {
                Token::OpenBrace => self.data_table(level + 1, out)?,
                _ => self.data_literal()?.write(out),
            }
            more = self.eat(Token::Comma).ok()? || self.eat(Token::Semicolon).ok()?;
        }
        self.skip(Token::CloseBrace)?;
        Record::Close.write(out);
        Record::set_counts(out, position, items, keyed);
        Some(())
    }

    /// Reads a field up to its `=`, and returns whether it has one.
    fn data_key(&mut self, out: &mut Vec<u8>) -> Option<bool> {
        let key = match self.lexer.token {
            Token::Name(name) => self.lexer.advance().ok().map(|()| Record::Str(self.lexer.symbols.text(name)))?,
            Token::OpenBracket => {
                self.lexer.advance().ok()?;
                let key = self.data_literal().filter(|&key| key != Record::Nil)?;
                self.skip(Token::CloseBracket).map(|()| key)?
            }
            _ => return Some(false),
        };
        Record::Key.write(out);
        key.write(out);
        self.skip(Token::Assign).map(|()| true)
    }

    #[inline]
    fn data_literal(&mut self) -> Option<Record<'s>> {
        let record = match (self.eat(Token::Minus).ok()?, self.lexer.token) {
            (false, Token::Nil) => Record::Nil,
            (false, Token::True) => Record::Bool(true),
            (false, Token::False) => Record::Bool(false),
            (false, Token::Str(text)) => Record::Str(self.lexer.symbols.text(text)),
            (false, Token::Number(number)) => Record::Number(number),
            (true, Token::Number(Number::Int(int))) => Record::Number(Number::Int(int.wrapping_neg())),
            (true, Token::Number(Number::Float(float))) => Record::Number(Number::Float(-float)),
            _ => return None,
        };
        self.lexer.advance().ok().map(|()| record)
    }

    #[inline]
    fn skip(&mut self, token: Token) -> Option<()> {
        self.eat(token).ok()?.then_some(())
    }
}

//! The main function, which is parsed in batches of statements so that a huge chunk never has its whole tree.

use bumpalo::Bump;

use super::{List, Parser};
use crate::compiler;
use crate::compiler::error::Result;
use crate::compiler::lexer::Lexer;
use crate::compiler::scope::Scopes;
use crate::compiler::symbol::{Symbol, Symbols};
use crate::compiler::token::Token;
use crate::compiler::tree::{Attribute, Block, Variable};
use crate::compiler::types::Annotation;

/// Nearly all programs are one batch, and so get code that is fitted to how each variable is used.
const BATCH_SOURCE_BYTES: usize = 256 << 10;

pub struct ChunkParser<'s> {
    pub lexer: Lexer<'s>,
    pub scopes: Scopes<'s>,
    /// For variables, literals that have escapes, and the tree of a chunk that is one batch.
    pub lasting: &'s Bump,
    environment: Symbol,
    defer: Symbol,
}

pub struct Batch<'a> {
    pub block: Block<'a>,
    pub is_last: bool,
}

impl<'s> ChunkParser<'s> {
    /// For a REPL entry, `outer` gives the variables of earlier entries.
    #[inline(always)]
    pub fn new(source: &'s [u8], lasting: &'s Bump, outer: Option<&'s [compiler::Variable]>) -> Self {
        let expected_symbols = (source.len() / 24).clamp(14, 896);
        let mut symbols = Symbols::with_capacity(expected_symbols);
        let (environment, defer) = (symbols.intern(b"_ENV"), symbols.intern(b"defer"));
        let mut variable = |outer: &'s compiler::Variable| {
            let name = symbols.intern(outer.name.as_bytes());
            let annotation = Annotation::from_type(&outer.annotation, &mut symbols);
            let attribute = if outer.is_const { Attribute::Const } else { Attribute::None };
            &*lasting.alloc(Variable::new(name, 1, annotation, attribute))
        };
        let outer = outer.map(|outer| outer.iter().map(&mut variable).collect());
        let first_upvalue = lasting.alloc(Variable::new(environment, 1, Annotation::Any, Attribute::None));
        let scopes = Scopes::new(first_upvalue, outer, expected_symbols);
        Self { lexer: Lexer::new(source, lasting, symbols), scopes, lasting, environment, defer }
    }

    /// Reads the first token.
    pub fn start(&mut self) -> Result<()> {
        self.lexer.advance()?;
        if self.lexer.has_utf16_mark() {
            return Err(self.lexer.fault("source is UTF-16; save it as UTF-8"));
        }
        Ok(())
    }

    pub fn is_one_batch(&self) -> bool {
        self.lexer.source.len() < BATCH_SOURCE_BYTES
    }

    /// About how much memory it holds, a batch's tree aside.
    pub fn bytes(&self) -> usize {
        self.lasting.allocated_bytes() + self.lexer.symbols.bytes()
    }

    /// Parses the next statements into `arena`.
    pub fn batch<'a>(&mut self, arena: &'a Bump) -> Result<Batch<'a>>
    where
        's: 'a,
    {
        let Self { ref mut lexer, ref mut scopes, lasting, environment, defer } = *self;
        Parser { lexer, scopes, arena, lasting, levels: 0, small_data_end: 0, environment, defer }.batch()
    }
}

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
    fn batch(&mut self) -> Result<Batch<'a>> {
        let (mut statements, end) = (List::new(), self.lexer.previous.offset + BATCH_SOURCE_BYTES);
        let mut is_last = true;
        while self.has_statement_after(&statements) {
            if self.lexer.previous.offset >= end && self.scopes.jumps_are_resolved() {
                self.scopes.locals().for_each(|variable| variable.unsettled.set(true));
                is_last = false;
                break;
            }
            self.add_statement(&mut statements)?;
        }
        if is_last {
            if self.lexer.token != Token::Eof {
                return Err(self.expected(Token::Eof));
            }
            self.check_jumps()?;
        }
        Ok(Batch { block: self.finish_block(&statements), is_last })
    }
}

//! Tokens to a tree, by recursive descent. This file has the chunk, functions and what every rule needs.

mod data;
mod declaration;
mod expression;
mod statement;

use std::cell::Cell;

use bumpalo::Bump;
use smallvec::SmallVec;

use super::error::{Fault, FaultKind, Result};
use super::lexer::Lexer;
use super::scope::Scopes;
use super::symbol::Symbol;
use super::token::Token;
use super::tree::{Attribute, Block, Chunk, Function, Storage, Variable};
use super::types::Annotation;

const MAX_LEVELS: u32 = 200;

/// A list being gathered before it moves to the arena.
type List<T> = SmallVec<[T; 4]>;

pub struct Parser<'a> {
    lexer: Lexer<'a>,
    arena: &'a Bump,
    scopes: Scopes<'a>,
    levels: u32,
    /// The end of the last constructor that was too small to be data, as are those inside it.
    small_data_end: usize,
    environment: Symbol,
    defer: Symbol,
}

impl<'a> Parser<'a> {
    pub fn new(source: &'a [u8], arena: &'a Bump, max_tokens: usize) -> Self {
        let mut lexer = Lexer::new(source, arena, max_tokens);
        let (environment, defer) = (lexer.symbols.intern(b"_ENV"), lexer.symbols.intern(b"defer"));
        Self { lexer, arena, scopes: Scopes::default(), levels: 0, small_data_end: 0, environment, defer }
    }

    /// Parses the whole source, and hands back the lexer for its symbols.
    pub fn chunk(mut self, outer: Option<&'a [super::Variable]>) -> Result<(Chunk<'a>, Lexer<'a>)> {
        let environment = self.variable(self.environment, Annotation::Any, Attribute::None);
        let outer = outer.map(|outer| outer.iter().map(|variable| self.outer_variable(variable)).collect());
        self.scopes.open_chunk(environment, outer);
        self.lexer.advance()?;
        self.refuse_utf16()?;
        let body = self.statements()?;
        if self.lexer.token != Token::Eof {
            return Err(self.expected(Token::Eof));
        }
        let main = self.finish_function(0, &[], body)?;
        Ok((Chunk { main, declared: self.scopes.declared }, self.lexer))
    }

    fn refuse_utf16(&self) -> Result<()> {
        if self.lexer.has_utf16_mark() {
            return Err(self.lexer.fault("source is UTF-16; save it as UTF-8"));
        }
        Ok(())
    }

    fn outer_variable(&mut self, outer: &'a super::Variable) -> &'a Variable {
        let name = self.lexer.symbols.intern(outer.name.as_bytes());
        let annotation = Annotation::from_type(&outer.annotation, &mut self.lexer.symbols);
        self.variable(name, annotation, if outer.is_const { Attribute::Const } else { Attribute::None })
    }

    /// Parses from the parameter list to `end`.
    fn function(&mut self, line: u32, is_method: bool) -> Result<&'a Function<'a>> {
        self.lexer.charge(8);
        self.scopes.open_function(line);
        self.expect(Token::OpenParen)?;
        let params = self.parameters(is_method)?;
        self.expect(Token::CloseParen)?;
        let body = self.block()?;
        self.expect_closing(Token::End, Token::Function, line)?;
        self.finish_function(line, params, body)
    }

    fn finish_function(
        &mut self,
        first_line: u32,
        params: &'a [&'a Variable],
        body: Block<'a>,
    ) -> Result<&'a Function<'a>> {
        let is_vararg = self.scopes.is_vararg();
        let upvalues = self.scopes.close_function(&self.lexer.symbols).map_err(|text| self.lexer.fault(&text))?;
        let (upvalues, last_line) = (self.keep(&upvalues), self.last_line());
        Ok(self.arena.alloc(Function { first_line, last_line, params, is_vararg, upvalues, body }))
    }

    fn variable(&self, name: Symbol, annotation: Annotation, attribute: Attribute) -> &'a Variable {
        let (line, storage) = (self.last_line(), Cell::new(Storage::Undecided));
        let (captured, reassigned) = Default::default();
        self.arena.alloc(Variable { name, line, annotation, attribute, storage, captured, reassigned })
    }

    fn keep<T: Copy>(&self, items: &[T]) -> &'a [T] {
        self.arena.alloc_slice_copy(items)
    }

    /// The line of the last token consumed.
    fn last_line(&self) -> u32 {
        self.lexer.previous.line
    }

    fn descend(&mut self) -> Result<()> {
        self.levels += 1;
        if self.levels > MAX_LEVELS {
            return Err(self.lexer.fault("C stack overflow").of_kind(FaultKind::Exhausted));
        }
        Ok(())
    }

    #[inline]
    fn eat(&mut self, token: Token) -> Result<bool> {
        let found = self.lexer.token == token;
        if found {
            self.lexer.advance()?;
        }
        Ok(found)
    }

    #[inline]
    fn expect(&mut self, token: Token) -> Result<()> {
        if self.eat(token)? { Ok(()) } else { Err(self.expected(token)) }
    }

    #[inline]
    fn expect_closing(&mut self, closing: Token, opening: Token, line: u32) -> Result<()> {
        if self.eat(closing)? { Ok(()) } else { Err(self.unclosed(closing, opening, line)) }
    }

    fn name(&mut self) -> Result<Symbol> {
        let Token::Name(name) = self.lexer.token else { return Err(self.lexer.fault_near_token("<name> expected")) };
        self.lexer.advance()?;
        Ok(name)
    }

    #[cold]
    fn expected(&self, token: Token) -> Box<Fault> {
        self.lexer.fault_near_token(&format!("{} expected", token.describe()))
    }

    #[cold]
    fn unclosed(&self, closing: Token, opening: Token, line: u32) -> Box<Fault> {
        if line == self.lexer.line {
            return self.expected(closing);
        }
        let (closing, opening) = (closing.describe(), opening.describe());
        self.lexer.fault_near_token(&format!("{closing} expected (to close {opening} at line {line})"))
    }

    /// An error in text that is well formed, so that the REPL should not wait for more of it.
    #[cold]
    fn reject(&self, text: &str) -> Box<Fault> {
        self.lexer.fault_near_token(text).of_kind(FaultKind::Invalid)
    }
}

//! Tokens to a tree, by recursive descent. This file has functions and what every rule needs.

mod chunk;
mod data;
mod declaration;
mod expression;
mod statement;

use bumpalo::Bump;
use smallvec::SmallVec;

use super::error::{Fault, FaultKind, Result};
use super::lexer::Lexer;
use super::scope::Scopes;
use super::symbol::Symbol;
use super::token::Token;
use super::tree::{Attribute, Block, Function, Variable};
use super::types::Annotation;
pub use chunk::{Batch, ChunkParser};

const MAX_LEVELS: u32 = 200;

/// A list being gathered before it moves to the arena.
type List<T> = SmallVec<[T; 8]>;

/// `'s` is the life of the source, and `'a` that of the tree.
struct Parser<'s, 'a, 'p> {
    lexer: &'p mut Lexer<'s>,
    scopes: &'p mut Scopes<'s>,
    arena: &'a Bump,
    /// For what the scopes refer to.
    lasting: &'s Bump,
    levels: u32,
    /// The end of the last constructor that was too small to be data, as are those inside it.
    small_data_end: usize,
    environment: Symbol,
    defer: Symbol,
}

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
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
        self.check_jumps()?;
        let (is_vararg, upvalues) = (self.scopes.is_vararg(), self.keep(self.scopes.upvalues()));
        self.scopes.close_function();
        Ok(self.arena.alloc(Function { first_line, last_line: self.last_line(), params, is_vararg, upvalues, body }))
    }

    fn check_jumps(&self) -> Result<()> {
        self.scopes.check_jumps(&self.lexer.symbols).map_err(|text| self.lexer.fault(&text))
    }

    #[inline]
    fn variable(&self, name: Symbol, annotation: Annotation, attribute: Attribute) -> &'s Variable {
        self.lasting.alloc_with(|| Variable::new(name, self.last_line(), annotation, attribute))
    }

    #[inline]
    fn keep<T: Copy>(&self, items: &[T]) -> &'a [T] {
        match *items {
            [item] => std::slice::from_ref(self.arena.alloc(item)),
            _ => self.arena.alloc_slice_copy(items),
        }
    }

    /// The line of the last token consumed.
    fn last_line(&self) -> u32 {
        self.lexer.previous.line
    }

    fn descend(&mut self) -> Result<()> {
        self.levels += 1;
        if self.levels > MAX_LEVELS {
            return Err(self.lexer.exhausted("C stack overflow"));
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

    #[inline]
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

//! Expressions.

use super::declaration::adopt_constructor;
use super::{List, Parser};
use crate::compiler::error::Result;
use crate::compiler::operators::{self, Precedence};
use crate::compiler::symbol::Symbol;
use crate::compiler::token::Token;
use crate::compiler::tree::{Call, Constructor, Expr, ExprKind, Field, Index, Literal};
use crate::compiler::types::{Annotation, Fit, StaticType};

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Result<Expr<'a>> {
        self.expression_above(Precedence::Lowest)
    }

    pub(super) fn expression_list(&mut self) -> Result<&'a [Expr<'a>]> {
        Ok(self.checked_list(|_, _, _| Ok(()))?)
    }

    /// Parses a list, showing each expression and its index to `check` before reading on.
    pub(super) fn checked_list(
        &mut self,
        check: impl Fn(&Self, usize, &mut Expr<'a>) -> Result<()>,
    ) -> Result<&'a mut [Expr<'a>]> {
        let mut values = List::new();
        loop {
            let mut value = self.expression()?;
            check(self, values.len(), &mut value)?;
            let more = self.eat(Token::Comma)?;
            values.push(self.delivered_here(value));
            if !more {
                return Ok(self.arena.alloc_slice_copy(&values));
            }
        }
    }

    /// An expression that ends with the last token consumed.
    pub(super) fn node(&self, kind: ExprKind<'a>, static_type: StaticType) -> Expr<'a> {
        let end = self.lexer.previous;
        Expr { kind, static_type, line: end.line, end: end.offset as u32 }
    }

    pub(super) fn literal(&self, literal: Literal) -> Expr<'a> {
        self.node(ExprKind::Literal(literal), StaticType::of_literal(literal))
    }

    /// Charges the delivery of `value` to the last token consumed.
    pub(super) fn delivered_here(&self, value: Expr<'a>) -> Expr<'a> {
        Expr { line: self.last_line(), ..value }
    }

    fn expression_above(&mut self, floor: Precedence) -> Result<Expr<'a>> {
        self.descend()?;
        let mut value = self.operand()?;
        while let Some((op, precedence)) = operators::binary_operator(self.lexer.token)
            && precedence > floor
        {
            self.lexer.advance()?;
            let lhs = self.delivered_here(value);
            let rhs = self.expression_above(precedence.of_right_operand())?;
            value = operators::binary(self.arena, op, lhs, rhs, lhs.line);
        }
        self.levels -= 1;
        Ok(value)
    }

    #[inline(always)]
    fn operand(&mut self) -> Result<Expr<'a>> {
        let literal = match self.lexer.token {
            Token::Nil => Literal::Nil,
            Token::True => Literal::Bool(true),
            Token::False => Literal::Bool(false),
            Token::Number(number) => Literal::Number(number),
            Token::Str(text) => Literal::Str(text),
            Token::Name(_) | Token::OpenParen => return self.suffixed_expression(),
            Token::OpenBrace => return self.constructor(),
            Token::Ellipsis => return self.vararg(),
            Token::Function => return self.function_expression(),
            Token::At => return self.assertion(),
            _ => return self.unary(),
        };
        self.lexer.advance()?;
        Ok(self.literal(literal))
    }

    fn vararg(&mut self) -> Result<Expr<'a>> {
        if !self.scopes.is_vararg() {
            return Err(self.reject("cannot use '...' outside a vararg function"));
        }
        self.lexer.advance()?;
        Ok(self.node(ExprKind::Vararg, StaticType::Unknown))
    }

    fn function_expression(&mut self) -> Result<Expr<'a>> {
        self.lexer.advance()?;
        let function = self.function(self.lexer.line, false)?;
        Ok(self.node(ExprKind::Function(function), StaticType::Closure))
    }

    fn unary(&mut self) -> Result<Expr<'a>> {
        let Some(op) = operators::unary_operator(self.lexer.token) else { return self.unexpected_symbol() };
        let line = self.lexer.line;
        self.lexer.advance()?;
        let operand = self.expression_above(Precedence::Unary)?;
        Ok(operators::unary(self.arena, op, operand, line))
    }

    fn assertion(&mut self) -> Result<Expr<'a>> {
        if !matches!(self.lexer.peek(), Ok(Token::Name(_))) {
            return self.unexpected_symbol();
        }
        self.lexer.advance()?;
        let target = self.annotation()?;
        let mut operand = self.expression_above(Precedence::Unary)?;
        adopt_constructor(&mut operand, target);
        let between_numbers = matches!((target, operand.static_type), (Annotation::Number(_), StaticType::Number(_)));
        if target.fit(operand.static_type) == Fit::Never && !between_numbers {
            return Err(self.reject("invalid type assertion"));
        }
        Ok(operators::convert(self.arena, operand, target))
    }

    fn unexpected_symbol(&self) -> Result<Expr<'a>> {
        Err(self.lexer.fault_near_token("unexpected symbol"))
    }

    pub(super) fn suffixed_expression(&mut self) -> Result<Expr<'a>> {
        let mut value = match self.lexer.token {
            Token::Name(_) => self.named_value()?,
            Token::OpenParen => self.parenthesized()?,
            _ => return self.unexpected_symbol(),
        };
        loop {
            value = match self.lexer.token {
                Token::Dot => self.field(value)?,
                Token::OpenBracket => {
                    let key = self.bracketed_key()?;
                    self.index(value, key)
                }
                Token::Colon => {
                    self.lexer.advance()?;
                    let method = self.name()?;
                    self.call(self.delivered_here(value), Some(method))?
                }
                Token::OpenParen | Token::OpenBrace | Token::Str(_) => self.call(value, None)?,
                _ => return Ok(value),
            };
        }
    }

    pub(super) fn named_value(&mut self) -> Result<Expr<'a>> {
        let name = self.name()?;
        if let Some(variable) = self.variable_named(name)? {
            return Ok(variable);
        }
        let environment = self.variable_named(self.environment)?.expect("every chunk has an environment");
        let global = self.index(environment, self.literal(Literal::Str(name)));
        Ok(Expr { static_type: StaticType::Unknown, ..global })
    }

    #[inline]
    fn variable_named(&mut self, name: Symbol) -> Result<Option<Expr<'a>>> {
        let resolved = self.scopes.resolve(name).map_err(|text| self.reject(&text))?;
        Ok(resolved.map(|(variable, kind)| self.node(kind, variable.annotation.static_type())))
    }

    fn parenthesized(&mut self) -> Result<Expr<'a>> {
        let line = self.lexer.line;
        self.lexer.advance()?;
        let inner = self.expression()?;
        self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
        Ok(operators::single(self.arena, self.node(inner.kind, inner.static_type)))
    }

    /// Parses a `.` or `:` and the name after it.
    pub(super) fn field(&mut self, table: Expr<'a>) -> Result<Expr<'a>> {
        self.lexer.advance()?;
        let name = self.name()?;
        Ok(self.index(table, self.literal(Literal::Str(name))))
    }

    fn bracketed_key(&mut self) -> Result<Expr<'a>> {
        self.lexer.advance()?;
        let key = self.expression()?;
        self.expect(Token::CloseBracket)?;
        Ok(key)
    }

    fn index(&self, table: Expr<'a>, key: Expr<'a>) -> Expr<'a> {
        self.node(ExprKind::Index(self.arena.alloc(Index { table, key })), StaticType::of_element(table.static_type))
    }

    fn call(&mut self, callee: Expr<'a>, method: Option<Symbol>) -> Result<Expr<'a>> {
        let line = self.lexer.line;
        let args = match self.lexer.token {
            Token::OpenParen => self.parenthesized_arguments(line)?,
            Token::OpenBrace | Token::Str(_) => std::slice::from_ref(self.arena.alloc(self.operand()?)),
            _ => return Err(self.lexer.fault_near_token("function arguments expected")),
        };
        Ok(self.node(ExprKind::Call(self.arena.alloc(Call { callee, method, args, line })), StaticType::Unknown))
    }

    fn parenthesized_arguments(&mut self, line: u32) -> Result<&'a [Expr<'a>]> {
        self.lexer.advance()?;
        if self.eat(Token::CloseParen)? {
            return Ok(&[]);
        }
        let args = self.checked_list(|_, _, _| Ok(()))?;
        self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
        if let Some(last) = args.last_mut().filter(|last| !last.is_multi_valued()) {
            last.line = self.last_line();
        }
        Ok(args)
    }

    fn constructor(&mut self) -> Result<Expr<'a>> {
        let first_line = self.last_line();
        let data = self.data_constructor().map(|records| self.keep(&records));
        let fields = if data.is_some() { &[] } else { self.constructor_fields()? };
        let constructor = Constructor { fields, data, first_line, last_line: self.last_line() };
        Ok(self.node(ExprKind::Constructor(self.arena.alloc(constructor)), StaticType::Table))
    }

    fn constructor_fields(&mut self) -> Result<&'a [Field<'a>]> {
        let brace_line = self.lexer.line;
        self.lexer.advance()?;
        let mut fields = List::new();
        let mut more = true;
        while more && self.lexer.token != Token::CloseBrace {
            let mut field = self.constructor_field()?;
            more = self.eat(Token::Comma)? || self.eat(Token::Semicolon)?;
            if let Field::Item(item) = &mut field
                && !item.is_multi_valued()
            {
                item.line = if self.lexer.token == Token::CloseBrace { self.lexer.line } else { self.last_line() };
            }
            fields.push(field);
        }
        self.expect_closing(Token::CloseBrace, Token::OpenBrace, brace_line)?;
        Ok(self.keep(&fields))
    }

    fn constructor_field(&mut self) -> Result<Field<'a>> {
        let token = self.lexer.token;
        let key = match token {
            Token::OpenBracket => self.bracketed_key()?,
            Token::Name(name) if self.lexer.peek()? == Token::Assign => {
                self.lexer.advance()?;
                self.literal(Literal::Str(name))
            }
            _ => return Ok(Field::Item(self.expression()?)),
        };
        self.expect(Token::Assign)?;
        let value = self.expression()?;
        Ok(Field::Keyed { key: self.arena.alloc(key), value: self.arena.alloc(value) })
    }
}

//! Expressions.

use super::declaration::adopt_constructor;
use super::{List, Parser};
use crate::compiler::error::Result;
use crate::compiler::operators::{self, Precedence};
use crate::compiler::symbol::Symbol;
use crate::compiler::token::Token;
use crate::compiler::tree::{Call, Constructor, Expr, ExprKind, Field, Index, Literal, Node, Storage, Variable};
use crate::compiler::types::{Annotation, Fit, StaticType};

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
    pub(super) fn expression(&mut self) -> Result<Node<'a>> {
        self.expression_above(Precedence::Lowest)
    }

    pub(super) fn expression_list(&mut self) -> Result<&'a [&'a Expr<'a>]> {
        self.checked_list(|_, _, _| Ok(()))
    }

    /// Parses a list, showing each expression and its index to `check` before reading on.
    #[inline(always)]
    pub(super) fn checked_list(
        &mut self,
        check: impl Fn(&Self, usize, &mut Expr<'a>) -> Result<()>,
    ) -> Result<&'a [&'a Expr<'a>]> {
        let mut values = List::new();
        loop {
            let value = self.expression()?;
            check(self, values.len(), value)?;
            let more = self.eat(Token::Comma)?;
            values.push(self.delivered_here(value));
            if !more {
                return Ok(self.keep(&values));
            }
        }
    }

    /// An expression that ends with the last token consumed.
    #[inline(always)]
    pub(super) fn node(&self, kind: ExprKind<'a>, static_type: StaticType) -> Node<'a> {
        let end = self.lexer.previous;
        self.arena.alloc(Expr { kind, static_type, line: end.line, end: end.offset as u32 })
    }

    #[inline(always)]
    pub(super) fn literal(&self, literal: Literal) -> Node<'a> {
        self.node(ExprKind::Literal(literal), StaticType::of_literal(literal))
    }

    /// Charges the delivery of `value` to the last token consumed.
    #[inline(always)]
    pub(super) fn delivered_here(&self, value: Node<'a>) -> &'a Expr<'a> {
        value.line = self.last_line();
        value
    }

    fn expression_above(&mut self, floor: Precedence) -> Result<Node<'a>> {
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
    fn operand(&mut self) -> Result<Node<'a>> {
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

    fn vararg(&mut self) -> Result<Node<'a>> {
        if !self.scopes.is_vararg() {
            return Err(self.reject("cannot use '...' outside a vararg function"));
        }
        self.lexer.advance()?;
        Ok(self.node(ExprKind::Vararg, StaticType::Unknown))
    }

    fn function_expression(&mut self) -> Result<Node<'a>> {
        self.lexer.advance()?;
        let function = self.function(self.lexer.line, false)?;
        Ok(self.node(ExprKind::Function(function), StaticType::Closure))
    }

    fn unary(&mut self) -> Result<Node<'a>> {
        let Some(op) = operators::unary_operator(self.lexer.token) else { return self.unexpected_symbol() };
        let line = self.lexer.line;
        self.lexer.advance()?;
        let operand = self.expression_above(Precedence::Unary)?;
        Ok(operators::unary(self.arena, op, operand, line))
    }

    fn assertion(&mut self) -> Result<Node<'a>> {
        if !matches!(self.lexer.peek(), Ok(Token::Name(_))) {
            return self.unexpected_symbol();
        }
        self.lexer.advance()?;
        let target = self.annotation()?;
        let operand = self.expression_above(Precedence::Unary)?;
        adopt_constructor(operand, target);
        let between_numbers = matches!((target, operand.static_type), (Annotation::Number(_), StaticType::Number(_)));
        if target.fit(operand.static_type) == Fit::Never && !between_numbers {
            return Err(self.reject("invalid type assertion"));
        }
        Ok(operators::convert(self.arena, operand, target))
    }

    fn unexpected_symbol(&self) -> Result<Node<'a>> {
        Err(self.lexer.fault_near_token("unexpected symbol"))
    }

    pub(super) fn suffixed_expression(&mut self) -> Result<Node<'a>> {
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

    #[inline(always)]
    pub(super) fn named_value(&mut self) -> Result<Node<'a>> {
        let name = self.name()?;
        if let Some((variable, distance)) = self.scopes.resolve(name) {
            return self.use_of(variable, distance);
        }
        let (environment, distance) = self.scopes.resolve(self.environment).expect("every chunk has an environment");
        let (table, key) = (self.use_of(environment, distance)?, self.literal(Literal::Str(name)));
        Ok(self.node(ExprKind::Index(self.arena.alloc(Index { table, key })), StaticType::Unknown))
    }

    /// A variable that is declared `distance` functions out from this one.
    #[inline(always)]
    fn use_of(&mut self, variable: &'s Variable, distance: u32) -> Result<Node<'a>> {
        let static_type = variable.annotation.static_type();
        Ok(match variable.storage.get() {
            Storage::Register(reg) if distance == 0 => self.node(ExprKind::Local(reg, variable), static_type),
            Storage::Constant(literal) => self.node(ExprKind::Literal(literal), static_type),
            _ => {
                let upvalue = self.scopes.upvalue(variable, distance).map_err(|text| self.reject(&text))?;
                self.node(ExprKind::Upvalue(upvalue, variable), static_type)
            }
        })
    }

    fn parenthesized(&mut self) -> Result<Node<'a>> {
        let line = self.lexer.line;
        self.lexer.advance()?;
        let inner = self.expression()?;
        self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
        let inner = self.node(inner.kind, inner.static_type);
        let static_type = inner.static_type;
        Ok(self.node(operators::single(inner), static_type))
    }

    /// Parses a `.` or `:` and the name after it.
    #[inline(always)]
    pub(super) fn field(&mut self, table: &'a Expr<'a>) -> Result<Node<'a>> {
        self.lexer.advance()?;
        let name = self.name()?;
        Ok(self.index(table, self.literal(Literal::Str(name))))
    }

    fn bracketed_key(&mut self) -> Result<Node<'a>> {
        self.lexer.advance()?;
        let key = self.expression()?;
        self.expect(Token::CloseBracket)?;
        Ok(key)
    }

    #[inline(always)]
    fn index(&self, table: &'a Expr<'a>, key: &'a Expr<'a>) -> Node<'a> {
        self.node(ExprKind::Index(self.arena.alloc(Index { table, key })), StaticType::of_element(table.static_type))
    }

    fn call(&mut self, callee: &'a Expr<'a>, method: Option<Symbol>) -> Result<Node<'a>> {
        let line = self.lexer.line;
        let args = match self.lexer.token {
            Token::OpenParen => self.parenthesized_arguments(line)?,
            Token::OpenBrace | Token::Str(_) => self.literal_argument()?,
            _ => return Err(self.lexer.fault_near_token("function arguments expected")),
        };
        Ok(self.node(ExprKind::Call(self.arena.alloc(Call { callee, method, args, line })), StaticType::Unknown))
    }

    fn literal_argument(&mut self) -> Result<&'a [&'a Expr<'a>]> {
        let argument = &*self.operand()?;
        Ok(self.keep(&[argument]))
    }

    fn parenthesized_arguments(&mut self, line: u32) -> Result<&'a [&'a Expr<'a>]> {
        self.lexer.advance()?;
        if self.eat(Token::CloseParen)? {
            return Ok(&[]);
        }
        let (mut args, mut last) = (List::new(), self.expression()?);
        while self.eat(Token::Comma)? {
            args.push(self.delivered_here(last));
            last = self.expression()?;
        }
        last.line = if last.is_multi_valued() { self.last_line() } else { self.lexer.line };
        args.push(last);
        self.expect_closing(Token::CloseParen, Token::OpenParen, line)?;
        Ok(self.keep(&args))
    }

    fn constructor(&mut self) -> Result<Node<'a>> {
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
            let (key, value) = (self.field_key()?, self.expression()?);
            more = self.eat(Token::Comma)? || self.eat(Token::Semicolon)?;
            if key.is_none() && !value.is_multi_valued() {
                value.line = if self.lexer.token == Token::CloseBrace { self.lexer.line } else { self.last_line() };
            }
            fields.push(key.map_or(Field::Item(value), |key| Field::Keyed { key, value }));
        }
        self.expect_closing(Token::CloseBrace, Token::OpenBrace, brace_line)?;
        Ok(self.keep(&fields))
    }

    /// Parses a field up to its `=`, if it has one.
    #[inline(always)]
    fn field_key(&mut self) -> Result<Option<&'a Expr<'a>>> {
        let token = self.lexer.token;
        let key = match token {
            Token::OpenBracket => self.bracketed_key()?,
            Token::Name(name) if self.lexer.is_before_assign()? => {
                self.lexer.advance()?;
                self.literal(Literal::Str(name))
            }
            _ => return Ok(None),
        };
        self.expect(Token::Assign)?;
        Ok(Some(key))
    }
}

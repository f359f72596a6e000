//! Blocks, control flow and assignment.

use std::cell::Cell;

use super::{List, Parser};
use crate::compiler::error::Result;
use crate::compiler::token::Token;
use crate::compiler::tree::{Attribute, Block, Conditional, Expr, ExprKind, ForLoop, Literal, Statement, Variable};
use crate::compiler::types::{Annotation, Fit, StaticType};
use crate::number::Number;

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
    pub(super) fn block(&mut self) -> Result<Block<'a>> {
        self.scopes.open_block();
        let block = self.statements()?;
        self.scopes.close_block();
        Ok(block)
    }

    /// Parses to the end of the block that is open.
    pub(super) fn statements(&mut self) -> Result<Block<'a>> {
        let mut statements = List::new();
        while self.has_statement_after(&statements) {
            self.add_statement(&mut statements)?;
        }
        Ok(self.finish_block(&statements))
    }

    #[inline(always)]
    pub(super) fn has_statement_after(&self, statements: &[Statement]) -> bool {
        !self.at_block_end() && !matches!(statements.last(), Some(Statement::Return { .. }))
    }

    #[inline(always)]
    pub(super) fn add_statement(&mut self, statements: &mut List<Statement<'a>>) -> Result<()> {
        self.descend()?;
        match self.lexer.token {
            Token::Semicolon => self.lexer.advance()?,
            Token::DoubleColon => self.labels(statements)?,
            _ => statements.push(self.statement()?),
        }
        self.levels -= 1;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn finish_block(&self, statements: &[Statement<'a>]) -> Block<'a> {
        Block { statements: self.keep(statements), last_line: self.last_line() }
    }

    fn at_block_end(&self) -> bool {
        matches!(self.lexer.token, Token::End | Token::Else | Token::Elseif | Token::Until | Token::Eof)
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let line = self.lexer.line;
        let rule: fn(&mut Self, u32) -> Result<Statement<'a>> = match self.lexer.token {
            Token::If => Self::if_statement,
            Token::While => Self::while_statement,
            Token::Do => Self::do_statement,
            Token::For => Self::for_statement,
            Token::Repeat => Self::repeat_statement,
            Token::Function => Self::function_statement,
            Token::Local => Self::declaration,
            Token::Return => Self::return_statement,
            Token::Break => Self::break_statement,
            Token::Goto => Self::goto_statement,
            _ => return if self.at_defer() { self.defer_statement(line) } else { self.call_or_assignment() },
        };
        self.lexer.advance()?;
        rule(self, line)
    }

    /// `defer` is a keyword only where the name would be a syntax error.
    fn at_defer(&mut self) -> bool {
        use Token::{Assign, Colon, Comma, Dot, OpenBrace, OpenBracket, OpenParen, Str};
        self.lexer.token == Token::Name(self.defer)
            && !matches!(
                self.lexer.peek(),
                Ok(Assign | Comma | Dot | Colon | OpenBracket | OpenParen | OpenBrace | Str(_))
            )
    }

    fn declaration(&mut self, _line: u32) -> Result<Statement<'a>> {
        if self.eat(Token::Function)? { self.local_function() } else { self.local_statement() }
    }

    fn do_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        let body = self.block()?;
        self.expect_closing(Token::End, Token::Do, line)?;
        Ok(Statement::Do(body))
    }

    fn if_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        let mut arms = List::new();
        while arms.is_empty() || self.eat(Token::Elseif)? {
            let condition = self.expression()?;
            self.expect(Token::Then)?;
            arms.push(Conditional { condition: self.delivered_here(condition), body: self.block()? });
        }
        let otherwise = if self.eat(Token::Else)? { Some(self.block()?) } else { None };
        self.expect_closing(Token::End, Token::If, line)?;
        Ok(Statement::If { arms: self.keep(&arms), otherwise })
    }

    fn while_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        let condition = self.expression()?;
        self.expect(Token::Do)?;
        self.scopes.open_loop();
        let body = self.statements()?;
        self.scopes.close_loop();
        self.expect_closing(Token::End, Token::While, line)?;
        Ok(Statement::While(self.arena.alloc(Conditional { condition, body })))
    }

    fn repeat_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        self.scopes.open_loop();
        let body = self.statements()?;
        self.expect_closing(Token::Until, Token::Repeat, line)?;
        let condition = self.expression()?;
        self.scopes.close_loop();
        Ok(Statement::Repeat(self.arena.alloc(Conditional { condition, body })))
    }

    fn for_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        let name = self.name()?;
        let is_numeric = match self.lexer.token {
            Token::Assign => true,
            Token::Comma | Token::In => false,
            _ => return Err(self.lexer.fault_near_token("'=' or 'in' expected")),
        };
        let state = self.loop_state(is_numeric);
        let mut variables = List::from_slice(&[self.plain_local(name, state.len())?]);
        while self.eat(Token::Comma)? {
            let name = self.name()?;
            variables.push(self.plain_local(name, state.len() + variables.len())?);
        }
        self.expect(if is_numeric { Token::Assign } else { Token::In })?;
        let step_line = if is_numeric { line } else { self.lexer.line };
        let values = if is_numeric { self.numeric_range()? } else { self.expression_list()? };
        self.expect(Token::Do)?;
        let entry_line = self.last_line();
        self.scopes.open_loop();
        self.bind_all(state)?;
        self.bind_all(&variables)?;
        let body = self.block()?;
        self.scopes.close_loop();
        self.expect_closing(Token::End, Token::For, line)?;
        let (variables, exit_line) = (self.keep(&variables), self.last_line());
        let node = self.arena.alloc(ForLoop { state, variables, values, body, entry_line, step_line, exit_line });
        Ok(if is_numeric { Statement::NumericFor(node) } else { Statement::GenericFor(node) })
    }

    fn loop_state(&mut self, is_numeric: bool) -> &'a [&'s Variable] {
        self.lexer.charge(12);
        let name = self.lexer.symbols.intern(b"(for state)");
        let attributes = [Attribute::None, Attribute::None, Attribute::None, Attribute::Close];
        let attributes = &attributes[..if is_numeric { 3 } else { 4 }];
        self.arena
            .alloc_slice_fill_iter(attributes.iter().map(|&attribute| self.variable(name, Annotation::Any, attribute)))
    }

    fn numeric_range(&mut self) -> Result<&'a [&'a Expr<'a>]> {
        let start = self.expression()?;
        self.expect(Token::Comma)?;
        let limit = self.expression()?;
        let step =
            if self.eat(Token::Comma)? { self.expression()? } else { self.literal(Literal::Number(Number::Int(1))) };
        Ok(self.keep(&[&*start, limit, step]))
    }

    fn return_statement(&mut self, _line: u32) -> Result<Statement<'a>> {
        let is_bare = self.at_block_end() || self.lexer.token == Token::Semicolon;
        let values = if is_bare { &[] } else { self.expression_list()? };
        let line = self.last_line();
        self.eat(Token::Semicolon)?;
        Ok(Statement::Return { values, line })
    }

    fn break_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        self.scopes.note_break(line);
        Ok(Statement::Break { line })
    }

    fn goto_statement(&mut self, _line: u32) -> Result<Statement<'a>> {
        let name = self.name()?;
        let (label, line) = (&*self.lasting.alloc(Cell::default()), self.last_line());
        self.scopes.note_goto(name, line, label);
        Ok(Statement::Goto { label, line })
    }

    /// Parses a run of labels and empty statements, since what follows the run decides the labels' scope.
    fn labels(&mut self, statements: &mut List<Statement<'a>>) -> Result<()> {
        let mut names = List::new();
        while self.eat(Token::DoubleColon)? {
            names.push((self.last_line(), self.name()?));
            self.expect(Token::DoubleColon)?;
            while self.eat(Token::Semicolon)? {}
        }
        let ends_block = self.at_block_end() && self.lexer.token != Token::Until;
        for (line, name) in names.into_iter().rev() {
            let label = self.scopes.declare_label(name, line, ends_block, &self.lexer.symbols);
            statements.push(Statement::Label { label: label.map_err(|text| self.lexer.fault(&text))?, line });
        }
        Ok(())
    }

    fn function_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        let first_token = self.lexer.token;
        let mut target = self.named_value()?;
        let mut is_method = false;
        while !is_method && matches!(self.lexer.token, Token::Dot | Token::Colon) {
            is_method = self.lexer.token == Token::Colon;
            target = self.field(target)?;
        }
        let function = self.function(line, is_method)?;
        let value = self.node(ExprKind::Function(function), StaticType::Closure);
        self.check_target(target, first_token)?;
        self.check_assignment(target, value)?;
        Ok(Statement::Assign { targets: self.keep(&[&*target]), values: self.keep(&[&*value]), line })
    }

    fn call_or_assignment(&mut self) -> Result<Statement<'a>> {
        let mut first_token = self.lexer.token;
        let mut target = self.suffixed_expression()?;
        if !matches!(self.lexer.token, Token::Assign | Token::Comma) {
            return match target.kind {
                ExprKind::Call(_) => Ok(Statement::Call(target)),
                _ => Err(self.lexer.fault_near_token("syntax error")),
            };
        }
        let levels = self.levels;
        let mut targets = List::new();
        loop {
            self.check_target(target, first_token)?;
            targets.push(&*target);
            if !self.eat(Token::Comma)? {
                break;
            }
            first_token = self.lexer.token;
            target = self.suffixed_expression()?;
            self.descend()?;
        }
        self.expect(Token::Assign)?;
        let values = self.checked_list(|parser, index, value| {
            targets.get(index).map_or(Ok(()), |target| parser.check_assignment(target, value))
        })?;
        self.levels = levels;
        Ok(Statement::Assign { targets: self.keep(&targets), values, line: self.last_line() })
    }

    /// Checks that `target` can be assigned to, and notes that it is.
    fn check_target(&self, target: &Expr, first_token: Token) -> Result<()> {
        match (target.kind, first_token) {
            (ExprKind::Index(_), _) => Ok(()),
            (ExprKind::Local(_, variable) | ExprKind::Upvalue(_, variable), _) if !variable.is_const() => {
                variable.reassigned.set(true);
                Ok(())
            }
            (ExprKind::Local(..) | ExprKind::Upvalue(..) | ExprKind::Literal(_), Token::Name(name)) => Err(self
                .lexer
                .fault(&format!("attempt to assign to const variable '{}'", self.lexer.symbols.name(name)))),
            _ => Err(self.lexer.fault_near_token("syntax error")),
        }
    }

    fn check_assignment(&self, target: &Expr, value: &Expr) -> Result<()> {
        match target.kind {
            ExprKind::Local(_, variable) if variable.annotation.fit(value.static_type) == Fit::Never => {
                let expected = variable.annotation.describe(&self.lexer.symbols);
                Err(self.reject(&format!("Invalid assignment: {expected} expected")))
            }
            _ => Ok(()),
        }
    }
}

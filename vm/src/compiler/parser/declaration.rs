//! Locals, parameters and their annotations.

use super::{List, Parser};
use crate::bytecode::NumKind;
use crate::compiler::error::Result;
use crate::compiler::symbol::Symbol;
use crate::compiler::token::Token;
use crate::compiler::tree::{Attribute, Expr, ExprKind, Literal, Statement, Storage, Variable};
use crate::compiler::types::{Annotation, Fit, StaticType};

impl<'s: 'a, 'a> Parser<'s, 'a, '_> {
    pub(super) fn local_statement(&mut self) -> Result<Statement<'a>> {
        let variables = self.local_names()?;
        let mut values: &[&Expr] = &[];
        if self.eat(Token::Assign)? {
            values = self.checked_list(|parser, index, value| {
                let Some(variable) = variables.get(index) else { return Ok(()) };
                adopt_constructor(value, variable.annotation);
                match variable.annotation.fit(value.static_type) {
                    Fit::Never => Err(parser.reject("Invalid local assignment")),
                    _ => Ok(()),
                }
            })?;
        }
        self.check_defaults(&variables, values)?;
        let (last, others) = variables.split_last().expect("a declaration has a name");
        self.bind_all(others)?;
        let constant = values.last().filter(|value| {
            let fits = last.annotation.fit(value.static_type) == Fit::Always;
            values.len() == variables.len() && last.attribute == Attribute::Const && fits
        });
        self.bind(last, constant.and_then(|value| value.literal()))?;
        let (variables, values) = match last.storage.get() {
            Storage::Constant(_) => (others, &values[..others.len()]),
            _ => (&variables[..], values),
        };
        Ok(Statement::Local { variables: self.keep(variables), values, line: self.last_line() })
    }

    fn local_names(&mut self) -> Result<List<&'s Variable>> {
        let mut variables = List::<&Variable>::new();
        loop {
            let name = self.name()?;
            self.check_room(variables.len() + 1)?;
            let before = self.optional_annotation()?;
            let attribute = self.attribute()?;
            let annotation = if before.is_none() { self.optional_annotation()? } else { before };
            if attribute == Attribute::Close && variables.iter().any(|other| other.attribute == Attribute::Close) {
                return Err(self.lexer.fault("multiple to-be-closed variables in local list"));
            }
            variables.push(self.variable(name, annotation.unwrap_or(Annotation::Any), attribute));
            if !self.eat(Token::Comma)? {
                return Ok(variables);
            }
        }
    }

    fn attribute(&mut self) -> Result<Attribute> {
        if !self.eat(Token::Less)? {
            return Ok(Attribute::None);
        }
        let name = self.name()?;
        self.expect(Token::Greater)?;
        match self.lexer.symbols.name(name) {
            "const" => Ok(Attribute::Const),
            "close" => Ok(Attribute::Close),
            other => Err(self.lexer.fault(&format!("unknown attribute '{other}'"))),
        }
    }

    /// Checks that each variable with no expression has a default.
    fn check_defaults(&self, variables: &[&Variable], values: &[&Expr]) -> Result<()> {
        if values.last().is_some_and(|last| last.is_multi_valued()) {
            return Ok(());
        }
        let mut unset = variables.iter().skip(values.len()).map(|variable| variable.annotation);
        unset.find(|annotation| matches!(annotation, Annotation::Table | Annotation::Array(_))).map_or(
            Ok(()),
            |annotation| {
                Err(self
                    .reject(&format!("uninitialized {} in local variable", annotation.describe(&self.lexer.symbols))))
            },
        )
    }

    pub(super) fn local_function(&mut self) -> Result<Statement<'a>> {
        let name = self.name()?;
        let variable = self.plain_local(name, 0)?;
        self.bind(variable, None)?;
        Ok(Statement::LocalFunction { variable, function: self.function(self.lexer.line, false)? })
    }

    pub(super) fn defer_statement(&mut self, line: u32) -> Result<Statement<'a>> {
        self.lexer.advance()?;
        self.check_room(1)?;
        let name = self.lexer.symbols.intern(b"(deferred function)");
        let variable = self.variable(name, Annotation::Any, Attribute::Deferred);
        self.scopes.open_function(line);
        let body = self.block()?;
        if self.lexer.token != Token::End && self.lexer.line != line {
            return Err(self.lexer.fault_near_token(&format!("'end' expected (to close 'defer' at line {line})")));
        }
        self.expect(Token::End)?;
        let function = self.finish_function(line, &[], body)?;
        self.bind(variable, None)?;
        Ok(Statement::Defer { variable, function })
    }

    pub(super) fn parameters(&mut self, is_method: bool) -> Result<&'a [&'a Variable]> {
        let mut params = List::new();
        if is_method {
            let name = self.lexer.symbols.intern(b"self");
            params.push(self.plain_local(name, 0)?);
        }
        let mut more = self.lexer.token != Token::CloseParen;
        while more {
            if self.eat(Token::Ellipsis)? {
                self.scopes.make_vararg();
                break;
            }
            if !matches!(self.lexer.token, Token::Name(_)) {
                return Err(self.lexer.fault_near_token("<name> or '...' expected"));
            }
            let name = self.name()?;
            self.check_room(params.len() + 1)?;
            let annotation = self.optional_annotation()?.unwrap_or(Annotation::Any);
            params.push(self.variable(name, annotation, Attribute::None));
            more = self.eat(Token::Comma)?;
        }
        self.bind_all(&params)?;
        Ok(self.keep(&params))
    }

    fn optional_annotation(&mut self) -> Result<Option<Annotation>> {
        if self.eat(Token::Colon)? { self.annotation().map(Some) } else { Ok(None) }
    }

    pub(super) fn annotation(&mut self) -> Result<Annotation> {
        let name = self.name()?;
        if self.lexer.token == Token::Dot {
            return self.dotted_name(name).map(Annotation::User);
        }
        let kind = match self.lexer.symbols.name(name) {
            "integer" => NumKind::Int,
            "number" => NumKind::Float,
            "table" => return Ok(Annotation::Table),
            "string" => return Ok(Annotation::String),
            "closure" => return Ok(Annotation::Closure),
            "any" => return Ok(Annotation::Any),
            _ => return Ok(Annotation::User(name)),
        };
        if !self.eat(Token::OpenBracket)? {
            return Ok(Annotation::Number(kind));
        }
        self.expect(Token::CloseBracket)?;
        Ok(Annotation::Array(kind))
    }

    fn dotted_name(&mut self, first: Symbol) -> Result<Symbol> {
        let mut text = self.lexer.symbols.text(first).to_vec();
        while self.eat(Token::Dot)? {
            let part = self.name()?;
            text.push(b'.');
            text.extend_from_slice(self.lexer.symbols.text(part));
        }
        let text = self.lasting.alloc_slice_copy(&text);
        Ok(self.lexer.symbols.intern(text))
    }

    /// A variable with no annotation or attribute, to be bound after `pending` others.
    pub(super) fn plain_local(&self, name: Symbol, pending: usize) -> Result<&'s Variable> {
        self.check_room(pending + 1)?;
        Ok(self.variable(name, Annotation::Any, Attribute::None))
    }

    fn check_room(&self, count: usize) -> Result<()> {
        self.scopes.check_room(count).map_err(|text| self.reject(&text))
    }

    fn bind(&mut self, variable: &'s Variable, constant: Option<Literal>) -> Result<()> {
        self.scopes.bind(variable, constant).map_err(|text| self.reject(&text))
    }

    pub(super) fn bind_all(&mut self, variables: &[&'s Variable]) -> Result<()> {
        variables.iter().try_for_each(|variable| self.bind(variable, None))
    }
}

/// Makes a constructor build the typed array that `annotation` asks for, if it asks for one.
pub(super) fn adopt_constructor(value: &mut Expr, annotation: Annotation) {
    if let (ExprKind::Constructor(_), StaticType::Table, Annotation::Array(kind)) =
        (value.kind, value.static_type, annotation)
    {
        value.static_type = StaticType::Array(kind);
    }
}

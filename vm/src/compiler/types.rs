//! Annotations, and the static types that the dialect gives to expressions.

use super::symbol::{Symbol, Symbols};
use super::tree::Literal;
use crate::bytecode::{ArithOp, NumKind, Type, UnaryOp};
use crate::number::Number;

/// A [`Type`] that can live in the arena.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Annotation {
    Any,
    Number(NumKind),
    Array(NumKind),
    Table,
    String,
    Closure,
    User(Symbol),
}

/// `String` and `Closure` include nil, as those annotations do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StaticType {
    Unknown,
    Nil,
    Bool,
    Number(NumKind),
    Array(NumKind),
    Table,
    String,
    Closure,
}

/// Whether values of a static type may go where an annotation applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Always,
    Checked,
    Never,
}

impl Annotation {
    pub fn fit(self, value: StaticType) -> Fit {
        match (self, value) {
            (Self::Any, _) | (Self::String | Self::Closure | Self::User(_), StaticType::Nil) => Fit::Always,
            (_, StaticType::Unknown) | (Self::User(_), StaticType::Table | StaticType::Array(_)) => Fit::Checked,
            _ if self.static_type() == value => Fit::Always,
            _ => Fit::Never,
        }
    }

    pub fn static_type(self) -> StaticType {
        match self {
            Self::Any | Self::User(_) => StaticType::Unknown,
            Self::Number(kind) => StaticType::Number(kind),
            Self::Array(kind) => StaticType::Array(kind),
            Self::Table => StaticType::Table,
            Self::String => StaticType::String,
            Self::Closure => StaticType::Closure,
        }
    }

    pub fn admits_nil(self) -> bool {
        self.fit(StaticType::Nil) == Fit::Always
    }

    /// The name that compile errors use.
    pub fn describe(self, symbols: &Symbols) -> String {
        match self {
            Self::Any => "any".into(),
            Self::Number(NumKind::Int) => "integer".into(),
            Self::Number(NumKind::Float) => "number".into(),
            Self::Array(kind) => Self::Number(kind).describe(symbols) + "[]",
            Self::Table => "table".into(),
            Self::String => "string".into(),
            Self::Closure => "function".into(),
            Self::User(name) => format!("usertype {}", symbols.name(name)),
        }
    }

    pub fn to_type(self, symbols: &Symbols) -> Type {
        match self {
            Self::Any => Type::Any,
            Self::Number(kind) => Type::Number(kind),
            Self::Array(kind) => Type::Array(kind),
            Self::Table => Type::Table,
            Self::String => Type::String,
            Self::Closure => Type::Closure,
            Self::User(name) => Type::User(symbols.name(name).into()),
        }
    }

    pub fn from_type<'a>(annotation: &'a Type, symbols: &mut Symbols<'a>) -> Self {
        match annotation {
            Type::Any => Self::Any,
            Type::Number(kind) => Self::Number(*kind),
            Type::Array(kind) => Self::Array(*kind),
            Type::Table => Self::Table,
            Type::String => Self::String,
            Type::Closure => Self::Closure,
            Type::User(name) => Self::User(symbols.intern(name.as_bytes())),
        }
    }
}

impl StaticType {
    pub const INTEGER: Self = Self::Number(NumKind::Int);
    const FLOAT: Self = Self::Number(NumKind::Float);

    pub fn num_kind(self) -> Option<NumKind> {
        match self {
            Self::Number(kind) => Some(kind),
            _ => None,
        }
    }

    pub fn of_literal(literal: Literal) -> Self {
        match literal {
            Literal::Nil => Self::Nil,
            Literal::Bool(_) => Self::Bool,
            Literal::Number(Number::Int(_)) => Self::INTEGER,
            Literal::Number(Number::Float(_)) => Self::FLOAT,
            Literal::Str(_) => Self::String,
        }
    }

    pub fn of_element(table: Self) -> Self {
        match table {
            Self::Array(kind) => Self::Number(kind),
            _ => Self::Unknown,
        }
    }

    /// The length of a `table` is not here: it is an integer only once it has been converted.
    pub fn of_unary(op: UnaryOp, operand: Self) -> Self {
        match (op, operand) {
            (UnaryOp::Not, _) => Self::Bool,
            (UnaryOp::Neg, Self::Number(_)) | (UnaryOp::BitNot | UnaryOp::BitNotInt, Self::INTEGER) => operand,
            (UnaryOp::Len, Self::Array(_)) => Self::INTEGER,
            _ => Self::Unknown,
        }
    }

    pub fn of_arith(op: ArithOp, lhs: Self, rhs: Self) -> Self {
        match (op, lhs, rhs) {
            (ArithOp::Div | ArithOp::Pow, Self::Number(_), Self::Number(_)) => Self::FLOAT,
            (_, Self::INTEGER, Self::INTEGER) => Self::INTEGER,
            (_, Self::Number(_), Self::Number(_)) if !op.is_bitwise() => Self::FLOAT,
            _ => Self::Unknown,
        }
    }
}

//! Operators: how tightly they bind, the nodes they make, and what they fold to.

use bumpalo::Bump;

use super::token::Token;
use super::tree::{Binary, Comparison, Conversion, Expr, ExprKind, Literal, LogicalOp, Node, Unary};
use super::types::{Annotation, Fit, StaticType};
use crate::bytecode::{ArithOp, CompareOp, NumKind, UnaryOp};
use crate::number::{self, Number};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Lowest,
    Or,
    And,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Concat,
    Sum,
    Product,
    Unary,
    Power,
}

impl Precedence {
    /// The operators that a right operand may contain are those above this.
    pub fn of_right_operand(self) -> Self {
        match self {
            Self::Concat => Self::Shift,
            Self::Power => Self::Unary,
            left_associative => left_associative,
        }
    }
}

#[derive(Clone, Copy)]
pub enum BinaryOp {
    Arith(ArithOp),
    Compare(Comparison),
    Concat,
    Logical(LogicalOp),
}

pub fn binary_operator(token: Token) -> Option<(BinaryOp, Precedence)> {
    let compare =
        |op, swapped, negated| (BinaryOp::Compare(Comparison { op, swapped, negated }), Precedence::Comparison);
    Some(match token {
        Token::Or => (BinaryOp::Logical(LogicalOp::Or), Precedence::Or),
        Token::And => (BinaryOp::Logical(LogicalOp::And), Precedence::And),
        Token::Equal | Token::NotEqual => compare(CompareOp::Eq, false, token == Token::NotEqual),
        Token::Less | Token::Greater => compare(CompareOp::Lt, token == Token::Greater, false),
        Token::LessEqual | Token::GreaterEqual => compare(CompareOp::Le, token == Token::GreaterEqual, false),
        Token::Bar => (BinaryOp::Arith(ArithOp::BitOr), Precedence::BitOr),
        Token::Tilde => (BinaryOp::Arith(ArithOp::BitXor), Precedence::BitXor),
        Token::Ampersand => (BinaryOp::Arith(ArithOp::BitAnd), Precedence::BitAnd),
        Token::ShiftLeft => (BinaryOp::Arith(ArithOp::Shl), Precedence::Shift),
        Token::ShiftRight => (BinaryOp::Arith(ArithOp::Shr), Precedence::Shift),
        Token::Concat => (BinaryOp::Concat, Precedence::Concat),
        Token::Plus => (BinaryOp::Arith(ArithOp::Add), Precedence::Sum),
        Token::Minus => (BinaryOp::Arith(ArithOp::Sub), Precedence::Sum),
        Token::Star => (BinaryOp::Arith(ArithOp::Mul), Precedence::Product),
        Token::Slash => (BinaryOp::Arith(ArithOp::Div), Precedence::Product),
        Token::DoubleSlash => (BinaryOp::Arith(ArithOp::FloorDiv), Precedence::Product),
        Token::Percent => (BinaryOp::Arith(ArithOp::Mod), Precedence::Product),
        Token::Caret => (BinaryOp::Arith(ArithOp::Pow), Precedence::Power),
        _ => return None,
    })
}

pub fn unary_operator(token: Token) -> Option<UnaryOp> {
    match token {
        Token::Minus => Some(UnaryOp::Neg),
        Token::Tilde => Some(UnaryOp::BitNot),
        Token::Not => Some(UnaryOp::Not),
        Token::Hash => Some(UnaryOp::Len),
        _ => None,
    }
}

/// `line` is the operator's.
pub fn binary<'a>(arena: &'a Bump, op: BinaryOp, lhs: &'a Expr<'a>, rhs: &'a Expr<'a>, line: u32) -> Node<'a> {
    let node = |line| &*arena.alloc(Binary { lhs, rhs, line });
    let literals = lhs.literal().zip(rhs.literal());
    let (kind, static_type) = match op {
        BinaryOp::Arith(op) => {
            let folded = literals.and_then(|(lhs, rhs)| fold_arith(op, lhs, rhs));
            let kind = folded.map_or_else(|| ExprKind::Arith(op, node(line)), ExprKind::Literal);
            (kind, StaticType::of_arith(op, lhs.static_type, rhs.static_type))
        }
        BinaryOp::Compare(comparison) => (ExprKind::Compare(comparison, node(rhs.line)), StaticType::Bool),
        BinaryOp::Concat => (ExprKind::Concat(node(line)), StaticType::Unknown),
        BinaryOp::Logical(op) => match literals {
            Some((lhs, _)) if lhs.is_truthy() != op.decisive() => (rhs.kind, StaticType::Unknown),
            _ => (ExprKind::Logical(op, node(line)), StaticType::Unknown),
        },
    };
    arena.alloc(Expr { kind, static_type, ..*rhs })
}

pub fn unary<'a>(arena: &'a Bump, op: UnaryOp, operand: &'a Expr<'a>, line: u32) -> Node<'a> {
    let op = match (op, operand.num_kind()) {
        (UnaryOp::BitNot, Some(NumKind::Int)) => UnaryOp::BitNotInt,
        _ => op,
    };
    let folded = operand.literal().and_then(|literal| fold_unary(op, literal));
    let kind = folded.map_or_else(|| ExprKind::Unary(op, arena.alloc(Unary { operand, line })), ExprKind::Literal);
    let result = arena.alloc(Expr { kind, static_type: StaticType::of_unary(op, operand.static_type), ..*operand });
    match (op, operand.static_type, operand.kind) {
        // A new table has no `__len`.
        (UnaryOp::Len, _, ExprKind::Constructor(_)) => result.static_type = StaticType::INTEGER,
        (UnaryOp::Len, StaticType::Table, _) => {
            result.line = line;
            let length = convert(arena, result, Annotation::Number(NumKind::Int));
            length.line = operand.line;
            return length;
        }
        _ => {}
    }
    result
}

/// The first value of `operand`, converted to `target`.
pub fn convert<'a>(arena: &'a Bump, operand: &'a Expr<'a>, target: Annotation) -> Node<'a> {
    let kind = match (target, operand.literal()) {
        _ if target.fit(operand.static_type) == Fit::Always => single(operand),
        (Annotation::Number(NumKind::Float), Some(Literal::Number(number))) => {
            ExprKind::Literal(Literal::Number(Number::Float(number.to_float())))
        }
        _ => ExprKind::Convert(arena.alloc(Conversion { operand, target })),
    };
    arena.alloc(Expr { kind, static_type: target.static_type(), ..*operand })
}

/// What parentheses make of an expression.
pub fn single<'a>(inner: &'a Expr<'a>) -> ExprKind<'a> {
    match inner.kind {
        ExprKind::Vararg | ExprKind::Call(_) | ExprKind::Local(..) | ExprKind::Upvalue(..) | ExprKind::Index(_) => {
            ExprKind::Single(inner)
        }
        kind => kind,
    }
}

fn fold_arith(op: ArithOp, lhs: Literal, rhs: Literal) -> Option<Literal> {
    let (Literal::Number(lhs), Literal::Number(rhs)) = (lhs, rhs) else { return None };
    // As in generated code, `-0.0 - 0` is the reference's 0.0.
    let op = if op == ArithOp::Sub && matches!(rhs, Number::Int(0)) { ArithOp::Add } else { op };
    // The sign of a NaN is the processor's choice, so it is left to run time.
    number::arith(op, lhs, rhs).ok().filter(|result| !result.to_float().is_nan()).map(Literal::Number)
}

fn fold_unary(op: UnaryOp, operand: Literal) -> Option<Literal> {
    let minus_one = Literal::Number(Number::Int(-1));
    match op {
        UnaryOp::Not => Some(Literal::Bool(!operand.is_truthy())),
        UnaryOp::Neg => fold_arith(ArithOp::Mul, operand, minus_one),
        UnaryOp::BitNot | UnaryOp::BitNotInt => fold_arith(ArithOp::BitXor, operand, minus_one),
        UnaryOp::Len => None,
    }
}

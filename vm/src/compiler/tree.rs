//! The syntax tree, with names resolved and constants folded. It lives in an arena, so nothing in it is dropped.

use std::cell::Cell;

use super::symbol::Symbol;
use super::types::{Annotation, StaticType};
use crate::bytecode::{ArithOp, CompareOp, NumKind, Reg, UnaryOp, UpvalueId, UpvalueSource};
use crate::number::Number;

pub struct Function<'a> {
    pub first_line: u32,
    /// The line of `end`.
    pub last_line: u32,
    pub params: &'a [&'a Variable],
    pub is_vararg: bool,
    pub upvalues: &'a [Capture<'a>],
    pub body: Block<'a>,
}

#[derive(Clone, Copy)]
pub struct Capture<'a> {
    pub variable: &'a Variable,
    pub source: UpvalueSource,
}

impl Capture<'_> {
    pub fn find(upvalues: &[Self], variable: &Variable) -> Option<UpvalueId> {
        let index = upvalues.iter().position(|capture| std::ptr::eq(capture.variable, variable))?;
        Some(UpvalueId(index as u8))
    }
}

pub struct Variable {
    pub name: Symbol,
    pub line: u32,
    pub annotation: Annotation,
    pub attribute: Attribute,
    pub storage: Cell<Storage>,
    pub captured: Cell<bool>,
    pub reassigned: Cell<bool>,
    /// Code is generated for it before the parser has seen all its uses.
    pub unsettled: Cell<bool>,
    /// What it is to the last function that captured it.
    pub latest_upvalue: Cell<UpvalueId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    None,
    Const,
    Close,
    /// The hidden variable of a `defer`.
    Deferred,
}

#[derive(Clone, Copy)]
pub enum Storage {
    /// The variable is not yet in scope.
    Undecided,
    Register(Reg),
    /// None: each use is replaced by the value.
    Constant(Literal),
    /// The first upvalue of the main function.
    Environment,
    /// A cell that the REPL keeps, by its index there.
    Entry(usize),
}

impl Variable {
    #[inline]
    pub fn new(name: Symbol, line: u32, annotation: Annotation, attribute: Attribute) -> Self {
        let (storage, (captured, reassigned, unsettled, latest_upvalue)) =
            (Cell::new(Storage::Undecided), Default::default());
        Self { name, line, annotation, attribute, storage, captured, reassigned, unsettled, latest_upvalue }
    }

    pub fn may_be_captured(&self) -> bool {
        self.captured.get() | self.unsettled.get()
    }

    /// Whether a call can change it.
    pub fn may_be_volatile(&self) -> bool {
        self.captured.get() & self.reassigned.get() | self.unsettled.get()
    }

    pub fn is_const(&self) -> bool {
        self.attribute != Attribute::None
    }

    pub fn entry_index(&self) -> Option<usize> {
        match self.storage.get() {
            Storage::Entry(index) => Some(index),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub statements: &'a [Statement<'a>],
    /// The line of its last token.
    pub last_line: u32,
}

#[derive(Clone, Copy)]
pub enum Statement<'a> {
    Call(&'a Expr<'a>),
    /// Variables that are compile-time constants are left out, and so are their values.
    Local {
        variables: &'a [&'a Variable],
        values: &'a [&'a Expr<'a>],
        line: u32,
    },
    LocalFunction {
        variable: &'a Variable,
        function: &'a Function<'a>,
    },
    Defer {
        variable: &'a Variable,
        function: &'a Function<'a>,
    },
    Assign {
        targets: &'a [&'a Expr<'a>],
        values: &'a [&'a Expr<'a>],
        line: u32,
    },
    Do(Block<'a>),
    If {
        arms: &'a [Conditional<'a>],
        otherwise: Option<Block<'a>>,
    },
    While(&'a Conditional<'a>),
    Repeat(&'a Conditional<'a>),
    NumericFor(&'a ForLoop<'a>),
    GenericFor(&'a ForLoop<'a>),
    Return {
        values: &'a [&'a Expr<'a>],
        line: u32,
    },
    Break {
        line: u32,
    },
    Goto {
        label: &'a Cell<Label>,
        line: u32,
    },
    Label {
        label: Label,
        line: u32,
    },
}

#[derive(Clone, Copy)]
pub struct Conditional<'a> {
    pub condition: &'a Expr<'a>,
    pub body: Block<'a>,
}

pub struct ForLoop<'a> {
    /// The hidden variables, and those that the source names.
    pub state: &'a [&'a Variable],
    pub variables: &'a [&'a Variable],
    pub values: &'a [&'a Expr<'a>],
    pub body: Block<'a>,
    /// The lines charged with entering, stepping and leaving the loop.
    pub entry_line: u32,
    pub step_line: u32,
    pub exit_line: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Label {
    /// Counts from 0 in each function.
    pub index: u32,
    /// The first register that holds no local here. A label that ends a block is outside the scope of its locals.
    pub level: Reg,
}

#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub static_type: StaticType,
    /// The line charged with delivering the value. Reference Lua puts that off until it has read the token that says
    /// where the value goes, and hooks and messages show it, so the parser moves this on to that token's line.
    pub line: u32,
    /// The offset just past the last token.
    pub end: u32,
}

/// An expression that the parser may still adjust. It is written once, where it stays: copies would stall on the narrow
/// stores that made it.
pub type Node<'a> = &'a mut Expr<'a>;

#[derive(Clone, Copy)]
pub enum ExprKind<'a> {
    Literal(Literal),
    Vararg,
    Local(Reg, &'a Variable),
    Upvalue(UpvalueId, &'a Variable),
    Index(&'a Index<'a>),
    Call(&'a Call<'a>),
    /// Exactly one value, which cannot be assigned to.
    Single(&'a Expr<'a>),
    Function(&'a Function<'a>),
    /// Builds a typed array if the static type is one.
    Constructor(&'a Constructor<'a>),
    Convert(&'a Conversion<'a>),
    Unary(UnaryOp, &'a Unary<'a>),
    Arith(ArithOp, &'a Binary<'a>),
    Compare(Comparison, &'a Binary<'a>),
    Concat(&'a Binary<'a>),
    Logical(LogicalOp, &'a Binary<'a>),
}

#[derive(Clone, Copy)]
pub enum Literal {
    Nil,
    Bool(bool),
    Number(Number),
    Str(Symbol),
}

pub struct Index<'a> {
    pub table: &'a Expr<'a>,
    pub key: &'a Expr<'a>,
}

pub struct Call<'a> {
    /// The function, or the receiver of a method.
    pub callee: &'a Expr<'a>,
    pub method: Option<Symbol>,
    pub args: &'a [&'a Expr<'a>],
    pub line: u32,
}

pub struct Constructor<'a> {
    pub fields: &'a [Field<'a>],
    /// Records that stand in for the fields of a large constructor of literals.
    pub data: Option<&'a [u8]>,
    pub first_line: u32,
    pub last_line: u32,
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Item(&'a Expr<'a>),
    Keyed { key: &'a Expr<'a>, value: &'a Expr<'a> },
}

pub struct Conversion<'a> {
    pub operand: &'a Expr<'a>,
    pub target: Annotation,
}

pub struct Unary<'a> {
    pub operand: &'a Expr<'a>,
    pub line: u32,
}

pub struct Binary<'a> {
    pub lhs: &'a Expr<'a>,
    pub rhs: &'a Expr<'a>,
    pub line: u32,
}

/// One of the six comparisons in terms of the three that the VM has.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub op: CompareOp,
    pub swapped: bool,
    pub negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogicalOp {
    And,
    Or,
}

impl LogicalOp {
    /// The truth of a left operand that settles the result.
    pub fn decisive(self) -> bool {
        self == Self::Or
    }
}

impl Literal {
    pub fn is_truthy(self) -> bool {
        !matches!(self, Self::Nil | Self::Bool(false))
    }
}

impl<'a> Expr<'a> {
    pub fn is_multi_valued(&self) -> bool {
        matches!(self.kind, ExprKind::Call(_) | ExprKind::Vararg)
    }

    pub fn literal(&self) -> Option<Literal> {
        match self.kind {
            ExprKind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    pub fn string(&self) -> Option<Symbol> {
        match self.kind {
            ExprKind::Literal(Literal::Str(symbol)) => Some(symbol),
            _ => None,
        }
    }

    /// The kind of number that this is sure to be. A `<const>` without annotation has one, yet no static type.
    pub fn num_kind(&self) -> Option<NumKind> {
        self.literal().map_or(self.static_type, StaticType::of_literal).num_kind()
    }

    /// The operand that is evaluated first, for the expressions that form chains of values.
    pub fn chained_operand(&self) -> Option<&'a Expr<'a>> {
        match self.kind {
            ExprKind::Index(index) => Some(index.table),
            ExprKind::Call(call) => Some(call.callee),
            ExprKind::Arith(_, binary) | ExprKind::Compare(_, binary) => Some(binary.lhs),
            _ => None,
        }
    }
}

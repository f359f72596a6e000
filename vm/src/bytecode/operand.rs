//! The operands of instructions.

use std::rc::Rc;

macro_rules! index_types {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl $name {
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            pub const fn plus(self, offset: $raw) -> Self {
                Self(self.0 + offset)
            }
        }
    )*};
}

index_types! {
    /// A register of the running function.
    Reg(u8);
    /// An index into a function's constants. Without padding, an instruction that has two fits 16 bytes.
    #[repr(Rust, packed)]
    ConstId(u32);
    /// An index into a function's upvalues.
    UpvalueId(u8);
    /// The position of an instruction in its function, from 0.
    Pc(u32);
}

/// A register or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rk {
    Reg(Reg),
    Const(ConstId),
}

/// How many values an instruction takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Fixed(u8),
    /// As many as there are. The instruction that gives them comes directly before the one that takes them.
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumKind {
    Int,
    Float,
}

/// An annotation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Any,
    Number(NumKind),
    Array(NumKind),
    Table,
    String,
    Closure,
    User(Rc<str>),
}

/// A [`Type`] that an instruction converts to, with a user type's name held as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Number(NumKind),
    Array(NumKind),
    Table,
    String,
    Closure,
    User(ConstId),
}

/// What the compiler proved about the two operands of an arithmetic or comparison instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKinds {
    Unknown,
    Known(NumKind, NumKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithOp {
    Add,
    Sub,
    Mul,
    Mod,
    Pow,
    Div,
    FloorDiv,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

impl ArithOp {
    pub const fn is_bitwise(self) -> bool {
        matches!(self, Self::BitAnd | Self::BitOr | Self::BitXor | Self::Shl | Self::Shr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    BitNot,
    /// `BitNot` of a proven integer.
    BitNotInt,
    Not,
    Len,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Lt,
    Le,
}

/// What the compiler proved about an indexing. It selects the instruction's name, never its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Any,
    IntKey,
    /// A constant string key.
    Field,
    /// A constant string key of a value annotated `table`.
    TableField,
    /// An integer key of a typed array.
    Array(NumKind),
    /// The same, storing a value of the element type.
    ArrayExact(NumKind),
}

/// What the compiler proved about a numeric `for` loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopStep {
    Unknown,
    /// An integer loop with step 1.
    One,
    /// An integer loop with a larger constant step.
    Positive,
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet([u64; 4]);

impl RegSet {
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub fn insert(&mut self, reg: Reg) {
        self.0[reg.index() / 64] |= 1 << (reg.0 % 64);
    }

    pub fn remove(&mut self, reg: Reg) {
        self.0[reg.index() / 64] &= !(1 << (reg.0 % 64));
    }

    pub fn contains(&self, reg: Reg) -> bool {
        self.0[reg.index() / 64] & (1 << (reg.0 % 64)) != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// The members below `limit`.
    pub fn below(self, limit: Reg) -> Self {
        Self(std::array::from_fn(|word| {
            self.0[word] & !u64::MAX.unbounded_shl(limit.index().saturating_sub(word * 64) as u32)
        }))
    }

    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&bits| bits != 0)?;
            let bit = self.0[word].trailing_zeros();
            self.0[word] &= self.0[word] - 1;
            Some(Reg(word as u8 * 64 + bit as u8))
        })
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

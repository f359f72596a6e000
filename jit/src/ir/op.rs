//! The operations.

use mihir_vm::{Flag, Pool, Tag};

use super::{BlockId, Heaps, Repr, Val};
use crate::helpers::Helper;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IntOp {
    Add,
    Sub,
    Mul,
    /// The high half of the unsigned product.
    MulHigh,
    /// These two round down, as Lua does. The divisor is not 0, nor -1 under the least integer.
    FloorDiv,
    Mod,
    And,
    Or,
    Xor,
    /// The count of a shift or rotation is taken modulo the width.
    Shl,
    Shr,
    Sar,
    Rotate,
    /// These work on the low halves, and clear the high half of the result.
    Add32,
    Sub32,
    Mul32,
    Shl32,
    Rotate32,
}

impl IntOp {
    pub fn commutes(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::MulHigh | Self::And | Self::Or | Self::Xor | Self::Add32 | Self::Mul32
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    /// The first operand if it is less, or greater, and otherwise the second.
    Min,
    Max,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
}

/// A relation between two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Eq,
    Less,
    /// Unsigned less.
    Below,
    /// The first has the bit that the second numbers.
    HasBit,
    FloatEq,
    FloatLess,
    FloatLessEq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cond {
    pub test: Test,
    pub expect: bool,
}

impl std::ops::Not for Cond {
    type Output = Self;

    fn not(self) -> Self {
        Self { expect: !self.expect, ..self }
    }
}

/// Narrow loads zero-extend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    U8,
    U16,
    U32,
    Word,
    /// A word that is the length of a string or of a typed array.
    Length,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The first operand.
    Pointer,
    /// The first operand, an object with this tag that owns what is read there, or what that points to.
    Owner(Tag),
    /// Where the upvalue cell that is the first operand keeps its value.
    Cell,
    /// The frame's base: the Lua stack.
    Frame,
    /// The slots above the spills, where calls are set up.
    Out,
    Vm,
}

/// A location in memory: the base, plus the next operand times `scale` unless that is 0, plus the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub base: Base,
    pub scale: u8,
    pub offset: i32,
    pub width: Width,
    /// Empty if it never changes.
    pub heap: Heaps,
    /// It is in an object that has just been allocated, so a store changes nothing that has been read.
    pub is_new: bool,
}

impl Place {
    pub fn operands(self) -> usize {
        usize::from(matches!(self.base, Base::Pointer | Base::Owner(_) | Base::Cell)) + usize::from(self.scale != 0)
    }
}

/// What a function finds in registers when it is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryValue {
    Closure,
    /// A byte for each of the arguments in registers.
    Tags,
    Payload(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// Any value.
    Unknown,
    /// A Lua function.
    Closure,
    /// A closure of the function being compiled.
    Recursive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Results {
    /// The value is the payload of the first. The others follow it in the out slots, padded with nil.
    Fixed(u8),
    /// The value is their number, and they are all in the out slots.
    All,
}

/// The operands are the callee's payload and tag, the number of arguments, and unless `spread` the tags and payloads
/// of those that go in registers. The others are in the out slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub target: Target,
    /// The out slot of the callee.
    pub at: u16,
    pub spread: bool,
}

/// What a `Retain` and its `Release`s have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hold {
    /// The owner when the pair was made. Two owners may later prove to be one, and their pairs must stay apart.
    pub name: Val,
    pub tag: Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Param(Repr),
    Entry(EntryValue),
    Int(IntOp),
    Float(FloatOp),
    IntToFloat,
    /// Truncates, giving the least integer for what does not fit.
    FloatToInt,
    /// The same for a whole number, where a guard follows that it fits.
    WholeToInt,
    /// The float for a number with this tag and payload.
    NumberToFloat,
    /// The same bits in the other kind of register.
    Cast(Repr),
    /// The third operand if the condition holds of the first two, and otherwise the fourth.
    Select(Cond),
    Load(Place),
    /// The last operand is the value.
    Store(Place),
    /// The address of a place in the stack, which is good until the next poll or call.
    Address(Place),
    /// Leaves unless the condition holds.
    Guard(Cond, &'static str),
    Poll,
    /// From here to a `Release`, the code relies on memory that the operand owns. Neither has any machine code.
    Retain(Hold),
    Release(Hold),
    /// An uninitialised object.
    Allocate(Pool),
    /// The border of an array part, given with its end, whose last element is not nil; otherwise it leaves.
    Length,
    /// Not zero if a table has no metatable, or one with this flag.
    MetatableAllows(Flag),
    /// Stores a table, index, tag and payload, in the array part or past it, or leaves.
    SetElement {
        may_be_draining: bool,
    },
    /// The address of the value that a table's hash part has for a tag and payload, or of a nil. The key is not a
    /// float, a long string or a boolean.
    FindNode {
        string_key: bool,
    },
    /// Copies the function's variable arguments to the out slots, and gives their number. Leaves if they do not fit.
    CopyVarargs {
        at: u16,
    },
    /// Fills the out slots with nil, from `at` plus the operand up to `at + wanted`.
    PadOut {
        at: u16,
        wanted: u8,
    },
    /// Runs the function's kernel with this index. The operands are a number of elements, the kernel's pointers and its
    /// scalars. Gives the number of elements that it has done.
    Vector(u32),
    Helper(Helper),
    Call(Call, Results),
    /// The tag of the value that the instruction just before gave.
    ResultTag,
    DebugStr(u32),
    /// Does nothing, until it is removed.
    Nop,

    /// The operands are for the target's parameters.
    Jump(BlockId),
    Branch(Cond, BlockId, BlockId),
    Exit(&'static str),
    /// The operands are the number of results and, unless `spread`, the payload and tag of the first. The others are in
    /// the out slots from `at`.
    Return {
        at: u16,
        spread: bool,
    },
    TailCall(Call),
}

impl Op {
    pub fn result(self) -> Option<Repr> {
        match self {
            Self::Param(repr) | Self::Cast(repr) => Some(repr),
            Self::Float(_) | Self::IntToFloat | Self::NumberToFloat | Self::Load(Place { width: Width::Float, .. }) => {
                Some(Repr::Float)
            }
            Self::Entry(_)
            | Self::Int(_)
            | Self::FloatToInt
            | Self::WholeToInt
            | Self::Select(_)
            | Self::Load(_)
            | Self::Address(_)
            | Self::Allocate(_)
            | Self::Length
            | Self::MetatableAllows(_)
            | Self::FindNode { .. }
            | Self::CopyVarargs { .. }
            | Self::Vector(_)
            | Self::Call(..)
            | Self::ResultTag => Some(Repr::Word),
            Self::Helper(helper) => helper.result(),
            Self::Store(_)
            | Self::Guard(..)
            | Self::Poll
            | Self::Retain(_)
            | Self::Release(_)
            | Self::SetElement { .. }
            | Self::PadOut { .. }
            | Self::DebugStr(_)
            | Self::Nop
            | Self::Jump(_)
            | Self::Branch(..)
            | Self::Exit(_)
            | Self::Return { .. }
            | Self::TailCall(_) => None,
        }
    }

    pub fn hold(self) -> Option<Hold> {
        if let Self::Retain(hold) | Self::Release(hold) = self { Some(hold) } else { None }
    }

    pub fn commutes(self) -> bool {
        matches!(self, Self::Int(op) if op.commutes()) || matches!(self, Self::Float(FloatOp::Add | FloatOp::Mul))
    }

    pub fn is_terminator(self) -> bool {
        matches!(self, Self::Jump(_) | Self::Branch(..) | Self::Exit(_) | Self::Return { .. } | Self::TailCall(_))
    }
}

/// The body of an element-wise loop, for several elements at once. A step names earlier ones by their index.
#[derive(Clone)]
pub struct Kernel {
    pub pointers: usize,
    pub steps: Vec<KernelStep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelStep {
    /// The scalar operand with this index, in every lane.
    Broadcast(usize),
    Load {
        pointer: usize,
    },
    Store {
        pointer: usize,
        value: usize,
    },
    /// Ends the kernel unless all the elements have this tag.
    CheckTags {
        pointer: usize,
        tag: u8,
    },
    StoreTags {
        pointer: usize,
        tag: u8,
    },
    Int(IntOp, [usize; 2]),
    Float(FloatOp, [usize; 2]),
}

impl KernelStep {
    pub fn stored_stream(self) -> Option<usize> {
        if let Self::Store { pointer, .. } | Self::StoreTags { pointer, .. } = self { Some(pointer) } else { None }
    }
}

impl Kernel {
    pub const LANES: i64 = 4;
    pub const MAX_POINTERS: usize = 10;
    /// One register for each.
    pub const MAX_STEPS: usize = 15;
}

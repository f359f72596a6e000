//! The instruction set, with the registers that each instruction uses and where control goes next.

use std::ops::Range;

use super::encoding::encode_enum;
use super::verify::Operand;
use super::{
    Access, ArithOp, Check, CompareOp, ConstId, Count, Function, LoopStep, NumKind, OperandKinds, Pc, Reg, Rk, UnaryOp,
    UpvalueId,
};

macro_rules! opcodes {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Instr {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        encode_enum!(Instr { $($name { $($field),* }),* });

        impl Instr {
            /// Whether each operand, taken alone, refers to something that `function` has.
            pub(super) fn operands_exist_in(self, function: &Function) -> bool {
                match self {
                    $(Self::$name { $($field),* } => $($field.exists_in(function))&&*,)*
                }
            }
        }
    };
}

opcodes! {
    Move { dst: Reg, src: Reg }
    /// Copies with conversion: `MOVEI` and its kin. A failure leaves `dst` unchanged.
    MoveAs { dst: Reg, src: Reg, check: Check }
    /// Converts in place: `TOINT` and its kin.
    Convert { reg: Reg, check: Check }
    LoadK { dst: Reg, constant: ConstId }
    /// With `skip`, also skips the next instruction.
    LoadBool { dst: Reg, value: bool, skip: bool }
    LoadNil { first: Reg, count: u8 }
    LoadZero { dst: Reg, kind: NumKind }
    GetUpval { dst: Reg, upvalue: UpvalueId }
    SetUpval { src: Reg, upvalue: UpvalueId }
    /// Stores with conversion to a number, array or table, leaving `src` unchanged: `SETUPVALI` and its kin.
    SetUpvalAs { src: Reg, upvalue: UpvalueId, check: Check }
    /// The key of this and of `SetTabUp` is a string.
    GetTabUp { dst: Reg, upvalue: UpvalueId, key: ConstId }
    SetTabUp { upvalue: UpvalueId, key: ConstId, value: Rk }
    GetTable { dst: Reg, table: Reg, key: Rk, access: Access }
    SetTable { table: Reg, key: Rk, value: Rk, access: Access }
    /// Starts a constructor that has `items` positional items, an open last one aside, and exactly `fields` keyed
    /// ones, each a `SetTable` on `dst`.
    NewTable { dst: Reg, items: u32, fields: u32 }
    /// Starts the constructor of a dynamic typed array.
    NewArray { dst: Reg, kind: NumKind }
    /// Stores the `count` registers after `table` at the indices after `offset`.
    SetList { table: Reg, count: Count, offset: u32 }
    /// Puts a method in `dst` and its receiver in the next register. The key is a string.
    Method { dst: Reg, table: Reg, key: ConstId, access: Access }
    Arith { op: ArithOp, kinds: OperandKinds, dst: Reg, lhs: Rk, rhs: Rk }
    Unary { op: UnaryOp, dst: Reg, src: Reg }
    /// Joins the temporaries `first` to `last`, which it may overwrite.
    Concat { dst: Reg, first: Reg, last: Reg }
    /// The only instruction, beside the ends of `for` loops, that may go backwards.
    Jump { target: Pc }
    /// Closes upvalues and to-be-closed variables from `first` up.
    Close { first: Reg }
    /// Skips the next instruction, which is a `Jump`, unless the comparison gives `expect`.
    Compare { op: CompareOp, kinds: OperandKinds, expect: bool, lhs: Rk, rhs: Rk }
    /// Skips the next instruction, which is a `Jump`, unless the truth of `src` is `expect`.
    Test { src: Reg, expect: bool }
    /// As `Test`, and copies `src` to `dst` when it does not skip.
    TestSet { dst: Reg, src: Reg, expect: bool }
    /// Arguments follow `func`, and results replace it. No register above `func` survives.
    Call { func: Reg, args: Count, results: Count }
    /// Closes the frame's upvalues. An open `Return` from `func` follows, for native callees.
    TailCall { func: Reg, args: Count }
    /// Closes the frame's upvalues and to-be-closed variables.
    Return { first: Reg, count: Count }
    /// Checks the start, limit and step at `base`. Sets the variable at `base + 3`, or skips the loop by going to
    /// `exit`, which follows the loop's `ForLoop`.
    ForPrep { base: Reg, step: LoopStep, exit: Pc }
    /// Steps, and unless the loop is over sets the variable and goes to `body`, which follows the loop's `ForPrep`.
    ForLoop { base: Reg, step: LoopStep, body: Pc }
    /// Marks `base + 3` as to be closed and goes to the loop's `TForCall`. The loop's exit has a `Close`.
    TForPrep { base: Reg, call: Pc }
    /// Calls `base` with the next two registers, in the three from `base + 4`, where the results go.
    TForCall { base: Reg, results: u8 }
    /// Follows `TForCall`. Unless `base + 4` is nil, copies it to `base + 2` and goes to `body`.
    TForLoop { base: Reg, body: Pc }
    /// A `local function` that refers to itself captures `dst`, whose scope starts at the next instruction.
    Closure { dst: Reg, function: u32 }
    Vararg { first: Reg, count: Count }
    /// Marks the local in `reg`, whose scope has started, as to be closed.
    ToClose { reg: Reg }
    /// Marks `reg`, which the `Closure` that follows fills, as a deferred function.
    Defer { reg: Reg }
}

const _: () = assert!(size_of::<Instr>() == 16);

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Goto(Pc),
    /// To the next instruction or to this one.
    Branch(Pc),
    Leave,
}

impl Instr {
    pub fn flow(self, pc: Pc) -> Flow {
        match self {
            Self::Jump { target } | Self::TForPrep { call: target, .. } => Flow::Goto(target),
            Self::LoadBool { skip: true, .. } => Flow::Goto(pc.plus(2)),
            Self::Compare { .. } | Self::Test { .. } | Self::TestSet { .. } => Flow::Branch(pc.plus(2)),
            Self::ForPrep { exit: target, .. }
            | Self::ForLoop { body: target, .. }
            | Self::TForLoop { body: target, .. } => Flow::Branch(target),
            Self::Return { .. } => Flow::Leave,
            _ => Flow::Next,
        }
    }

    /// The register at which this instruction leaves an open list of values.
    pub fn open_results(self) -> Option<Reg> {
        match self {
            Self::Call { func, results: Count::Open, .. } | Self::TailCall { func, .. } => Some(func),
            Self::Vararg { first, count: Count::Open } => Some(first),
            _ => None,
        }
    }

    /// Visits the registers that this instruction reads, those that `Closure` captures aside. An open list that it
    /// takes starts at `open`, and is not visited.
    pub fn for_each_read(self, open: Option<Reg>, mut visit: impl FnMut(Reg)) {
        let list = |first: usize, count| match count {
            Count::Fixed(count) => first + usize::from(count),
            Count::Open => open.map_or(first, Reg::index),
        };
        let (operands, run): ([Option<Rk>; 3], Range<usize>) = match self {
            Self::Move { src, .. }
            | Self::MoveAs { src, .. }
            | Self::Convert { reg: src, .. }
            | Self::SetUpval { src, .. }
            | Self::SetUpvalAs { src, .. }
            | Self::Method { table: src, .. }
            | Self::Unary { src, .. }
            | Self::Test { src, .. }
            | Self::TestSet { src, .. }
            | Self::ToClose { reg: src } => ([None; 3], span(src, 1)),
            Self::SetTabUp { value, .. } => ([Some(value), None, None], 0..0),
            Self::GetTable { table, key, .. } => ([Some(key), None, None], span(table, 1)),
            Self::SetTable { table, key, value, .. } => ([Some(key), Some(value), None], span(table, 1)),
            Self::Arith { lhs, rhs, .. } | Self::Compare { lhs, rhs, .. } => ([Some(lhs), Some(rhs), None], 0..0),
            Self::Concat { first, last, .. } => ([None; 3], first.index()..last.index() + 1),
            Self::SetList { table: head, count, .. }
            | Self::Call { func: head, args: count, .. }
            | Self::TailCall { func: head, args: count } => ([None; 3], head.index()..list(head.index() + 1, count)),
            Self::Return { first, count } => ([None; 3], first.index()..list(first.index(), count)),
            Self::ForPrep { base, .. } | Self::ForLoop { base, .. } => ([None; 3], span(base, 3)),
            Self::TForPrep { base, .. } | Self::TForCall { base, .. } => ([None; 3], span(base, 4)),
            Self::TForLoop { base, .. } => ([None; 3], span(base, 5)),
            Self::LoadK { .. }
            | Self::LoadBool { .. }
            | Self::LoadNil { .. }
            | Self::LoadZero { .. }
            | Self::GetUpval { .. }
            | Self::GetTabUp { .. }
            | Self::NewTable { .. }
            | Self::NewArray { .. }
            | Self::Jump { .. }
            | Self::Close { .. }
            | Self::Closure { .. }
            | Self::Vararg { .. }
            | Self::Defer { .. } => ([None; 3], 0..0),
        };
        run.for_each(|index| visit(Reg(index as u8)));
        for operand in operands {
            if let Some(Rk::Reg(reg)) = operand {
                visit(reg);
            }
        }
    }

    /// The registers that this instruction may write, an open list aside. `TestSet` and the `for` instructions write
    /// theirs on one of their two paths only.
    pub fn writes(self) -> Range<usize> {
        match self {
            Self::Move { dst, .. }
            | Self::MoveAs { dst, .. }
            | Self::Convert { reg: dst, .. }
            | Self::LoadK { dst, .. }
            | Self::LoadBool { dst, .. }
            | Self::LoadZero { dst, .. }
            | Self::GetUpval { dst, .. }
            | Self::GetTabUp { dst, .. }
            | Self::GetTable { dst, .. }
            | Self::NewTable { dst, .. }
            | Self::NewArray { dst, .. }
            | Self::Arith { dst, .. }
            | Self::Unary { dst, .. }
            | Self::Concat { dst, .. }
            | Self::TestSet { dst, .. }
            | Self::Closure { dst, .. } => span(dst, 1),
            Self::Method { dst, .. } => span(dst, 2),
            Self::LoadNil { first, count }
            | Self::Call { func: first, results: Count::Fixed(count), .. }
            | Self::Vararg { first, count: Count::Fixed(count) } => span(first, count),
            Self::ForPrep { base, .. } | Self::ForLoop { base, .. } => span(base, 4),
            Self::TForCall { base, results } => span(base.plus(4), results),
            Self::TForLoop { base, .. } => span(base.plus(2), 1),
            Self::Call { results: Count::Open, .. }
            | Self::Vararg { count: Count::Open, .. }
            | Self::SetUpval { .. }
            | Self::SetUpvalAs { .. }
            | Self::SetTabUp { .. }
            | Self::SetTable { .. }
            | Self::SetList { .. }
            | Self::Jump { .. }
            | Self::Close { .. }
            | Self::Compare { .. }
            | Self::Test { .. }
            | Self::TailCall { .. }
            | Self::Return { .. }
            | Self::TForPrep { .. }
            | Self::ToClose { .. }
            | Self::Defer { .. } => 0..0,
        }
    }
}

fn span(first: Reg, count: u8) -> Range<usize> {
    first.index()..first.index() + usize::from(count)
}

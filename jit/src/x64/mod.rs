//! The x86-64 back end.
//!
//! `rbx` is the frame's base and `rbp` the VM. `rsp` does not move while Lua runs: a callee pops its return address into
//! its frame's link, and pushes it back to return. No register survives a call. `rax`, `rcx` and `xmm15` are scratch.
//!
//! | | registers |
//! |---|---|
//! | call | closure `r11`, payloads `rdi rsi r8 r9`, their tags a byte each in `r10d`, number of arguments `edx` |
//! | return | first payload `rax`, its tag `ecx`, number of results `edx` |
//!
//! A frame has the Lua slots that are needed, then spills, then the out slots, where a callee's frame starts.

#![expect(clippy::useless_conversion, reason = "`dynasm!` converts every register number")]

/// `dynasm!` for this architecture, with the fixed registers named.
macro_rules! x64 {
    ($assembler:expr; $($code:tt)*) => {
        dynasmrt::dynasm!($assembler; .arch x64; .alias base, rbx; .alias vm, rbp; $($code)*)
    };
}

/// Emits an instruction with a memory operand, in its shortest form: `[before] operand [after]`.
macro_rules! x64_mem {
    ($assembler:expr, $mem:expr, [$($before:tt)*] [$($after:tt)*]) => {{
        let Mem { base: from, index, offset } = $mem;
        match (index, i8::try_from(offset)) {
            (None, Ok(short)) => x64!($assembler; $($before)* [BYTE Rq(from.0) + short] $($after)*),
            (None, Err(_)) => x64!($assembler; $($before)* [Rq(from.0) + offset] $($after)*),
            (Some((index, 8)), Ok(short)) => x64!($assembler; $($before)* [BYTE Rq(from.0) + Rq(index.0) * 8 + short] $($after)*),
            (Some((index, 8)), Err(_)) => x64!($assembler; $($before)* [Rq(from.0) + Rq(index.0) * 8 + offset] $($after)*),
            (Some((index, 1)), _) => x64!($assembler; $($before)* [BYTE Rq(from.0) + Rq(index.0) * 1 + offset.try_into().expect("bytes are indexed from nearby")] $($after)*),
            (Some(_), _) => unreachable!("the IR indexes bytes and words"),
        }
    }};
}

/// A field's offset as a one-byte displacement, which is checked when Mihir is built.
macro_rules! short {
    ($offset:expr) => {
        const {
            assert!($offset <= i8::MAX as i32);
            $offset as i8
        }
    };
}

mod arithmetic;
mod calls;
mod conditions;
mod emitter;
mod listing;
mod memory;
mod moves;
mod objects;
mod stubs;
mod vectors;

pub use emitter::{Emitted, emit};
pub use listing::disassemble;
pub use memory::{CodeBlock, CodeSpace};
pub use stubs::{POP_LINK_BYTES, Stubs};

use crate::helpers::Helper;
use crate::ir::{EntryValue, Op, Repr};

type Assembler = dynasmrt::VecAssembler<dynasmrt::x64::X64Relocation>;

/// A general register by its number, or 16 plus that of an `xmm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub u8);

const RAX: Reg = Reg(0);
const RCX: Reg = Reg(1);
const RDX: Reg = Reg(2);
const BASE: Reg = Reg(3);
const VM: Reg = Reg(5);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);
const TAGS: Reg = Reg(10);
const CLOSURE: Reg = Reg(11);
const XMM0: Reg = Reg(16);
const XMM15: Reg = Reg(31);
const ARGUMENTS: [Reg; mihir_vm::compiled::REGISTER_ARGS] = [RDI, RSI, Reg(8), Reg(9)];

impl Reg {
    pub const COUNT: usize = 32;

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn bit(self) -> u32 {
        1 << self.0
    }

    pub fn repr(self) -> Repr {
        if self.0 < 16 { Repr::Word } else { Repr::Float }
    }

    /// Its number in an instruction.
    fn code(self) -> u8 {
        self.0 % 16
    }

    pub fn name(self) -> String {
        match self.0 {
            ..8 => ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"][self.index()].into(),
            8..16 => format!("r{}", self.0),
            _ => format!("xmm{}", self.code()),
        }
    }

    pub fn all_in(bits: u32) -> impl Iterator<Item = Self> + Clone {
        let remaining = std::iter::successors(Some(bits), |&bits| Some(bits & bits.wrapping_sub(1)));
        remaining.take_while(|&bits| bits != 0).map(|bits| Self(bits.trailing_zeros() as u8))
    }
}

/// A base, an index with its scale, and an offset.
#[derive(Clone, Copy)]
struct Mem {
    base: Reg,
    index: Option<(Reg, u8)>,
    offset: i32,
}

impl Mem {
    fn at(base: Reg, offset: i32) -> Self {
        Self { base, index: None, offset }
    }
}

/// In order of preference: those that a helper preserves come first.
pub fn allocatable(repr: Repr) -> &'static [Reg] {
    const WORDS: [Reg; 11] = [Reg(12), Reg(13), Reg(14), Reg(15), Reg(9), Reg(8), RSI, RDI, RDX, TAGS, CLOSURE];
    const FLOATS: [Reg; 15] = {
        let (mut floats, mut index) = ([XMM0; 15], 0);
        while index < floats.len() {
            floats[index].0 += index as u8;
            index += 1;
        }
        floats
    };
    if repr == Repr::Word { &WORDS } else { &FLOATS }
}

pub fn entry_register(what: EntryValue) -> Reg {
    match what {
        EntryValue::Closure => CLOSURE,
        EntryValue::Tags => TAGS,
        EntryValue::Payload(index) => ARGUMENTS[usize::from(index)],
    }
}

/// Where an operation can take an operand from.
pub enum Operand {
    Anywhere,
    RegisterOrConstant,
    Register,
}

pub fn operand(op: Op, position: usize) -> Operand {
    match op {
        Op::Helper(Helper::GetField) if position == 1 => Operand::Register,
        Op::Jump(_)
        | Op::Call(..)
        | Op::TailCall(_)
        | Op::Return { .. }
        | Op::Helper(_)
        | Op::Vector(_)
        | Op::ResultTag => Operand::Anywhere,
        Op::Load(place) | Op::Store(place) if place.scale != 0 && position + 1 == place.operands() => Operand::Register,
        Op::SetElement { .. } if position < 2 => Operand::Register,
        Op::FindNode { .. } if position != 1 => Operand::Register,
        Op::Length | Op::NumberToFloat => Operand::Register,
        _ => Operand::RegisterOrConstant,
    }
}

/// Whether an operation may write its result while its operands or its frame state are still needed.
pub fn writes_result_early(op: Op) -> bool {
    matches!(op, Op::Length | Op::FindNode { .. } | Op::CopyVarargs { .. })
}

/// Whether an operation may call Rust, and so keeps only the registers that are declared live.
pub fn calls_out(op: Op) -> bool {
    matches!(op, Op::Helper(_) | Op::Vector(_) | Op::Allocate(_) | Op::SetElement { .. } | Op::Poll | Op::Call(..))
}

/// Whether this processor has what the code uses beyond the base set.
pub fn is_supported() -> bool {
    is_x86_feature_detected!("sse4.1")
}

pub fn has_vectors() -> bool {
    is_x86_feature_detected!("avx2")
}

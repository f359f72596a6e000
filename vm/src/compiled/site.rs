//! Frame states: how to rebuild the interpreter's frames at each exit and call of compiled code.
//!
//! They also serve tracing, error positions and the debug library, so they cover every local in scope.

use super::CodeId;
use crate::bytecode::{Instr, Pc, Reg};
use crate::table::TableLayout;
use crate::{Proto, ShapeId, Tag};

/// Where 64 bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Bits(u64),
    /// So many words from the frame's base.
    Word(i32),
    /// Among the registers that an exit saves.
    Register(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    /// Only the lowest byte of the tag counts.
    Value { tag: Source, payload: Source },
    /// The site's object with this index.
    Object(u32),
    /// A captured local, which lives where the interpreter keeps it.
    InSlot,
}

/// A slot of the rebuilt frames, counted from the compiled frame's base.
#[derive(Clone, Copy, Debug)]
pub struct Saved {
    pub slot: i16,
    pub parts: Parts,
}

/// An object that the code has done without so far.
#[derive(Clone, Debug)]
pub enum Virtual {
    /// `items` start at index 1.
    Table {
        layout: TableLayout,
        shape: ShapeId,
        fields: Box<[Parts]>,
        items: Box<[Parts]>,
    },
    /// A cell is an `Object`, or has its address as the payload.
    Closure {
        proto: Proto,
        cells: Box<[Parts]>,
    },
    Cell {
        value: Parts,
        open_at: Option<i16>,
    },
    /// A string, as [`Vm::concat`](crate::Vm::concat) takes it.
    Text {
        pieces: Box<[Parts]>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedFrame {
    /// `None` for `pcall` or `xpcall`.
    pub position: Option<(Proto, Pc)>,
    pub base: u16,
    /// For an inlined function with `...`, how many values that has. They lie below its function slot.
    pub inlined_varargs: Option<u16>,
    pub is_tail_call: bool,
    /// It is `xpcall`, whose first slot has the message handler.
    pub has_handler: bool,
    /// In a concatenation that has begun, the last operand that is left.
    pub last_unjoined: Option<Reg>,
}

impl SavedFrame {
    /// The slot that holds the link.
    pub fn link_slot(&self) -> i16 {
        let params = self.position.map_or(0, |(proto, _)| u16::from(proto.function().params));
        (self.base - self.inlined_varargs.map_or(0, |count| count + params + 1)) as i16 - 1
    }

    /// The register of a call instruction, or `None` for an instruction that calls a metamethod.
    pub fn call_register(proto: Proto, pc: Pc) -> Option<Reg> {
        match proto.function().code[pc.index()] {
            Instr::Call { func, .. } | Instr::TailCall { func, .. } => Some(func),
            Instr::TForCall { base, .. } => Some(base.plus(4)),
            _ => None,
        }
    }

    /// If the instruction is a concatenation, its destination and the first and last of the operands that are left.
    pub fn concatenation(&self) -> Option<[Reg; 3]> {
        let (proto, pc) = self.position?;
        let Instr::Concat { dst, first, last } = proto.function().code[pc.index()] else { return None };
        Some([dst, first, self.last_unjoined.unwrap_or(last)])
    }

    /// The link of the function that `pcall` or `xpcall` has called.
    pub(crate) fn protected_link(&self) -> crate::Link {
        crate::Link::new(crate::stack::Target::Protected(1 + u32::from(self.has_handler)))
    }

    /// Where the interpreter puts a function that this frame calls.
    pub fn callee_slot(&self) -> u16 {
        let offset = |(proto, pc): (Proto, Pc)| {
            Self::call_register(proto, pc).map_or(u16::from(proto.function().frame_slots) + 1, |reg| reg.0.into())
        };
        self.base + self.position.map_or(self.has_handler.into(), offset)
    }
}

/// The rest of an open list, whose length is known only at run time.
#[derive(Clone, Copy)]
pub struct OpenRest {
    pub count: Source,
    /// Where it starts in the compiled frame.
    pub slot: u16,
}

/// An exit or a call.
pub struct Site {
    pub code: CodeId,
    /// The return address of a call; 0 for an exit.
    pub return_address: usize,
    /// From the compiled frame's base to the callee's, in slots.
    pub callee_distance: u16,
    /// Whether the callee's results are for the innermost frame. Otherwise its instruction has yet to run.
    pub takes_results: bool,
    /// Whether the callee has replaced an inlined frame.
    pub is_tail_call: bool,
    /// How many of `values` are the start of the open list that the instruction takes.
    pub open_length: Option<u16>,
    pub open_rest: Option<OpenRest>,
    /// Outermost first.
    pub frames: Box<[SavedFrame]>,
    /// In order of slot.
    pub values: Box<[Saved]>,
    pub objects: Box<[Virtual]>,
    /// At a poll, the objects beyond those values whose memory the code has read or points into, and will not read again.
    pub retained: Box<[(Tag, Source)]>,
}

impl Site {
    pub(crate) fn entry_at(&self, slot: i16) -> Option<usize> {
        self.values.binary_search_by_key(&slot, |saved| saved.slot).ok()
    }
}

/// A speculation that can fail. Its site may be at an earlier instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ExitPoint {
    pub(super) site: u32,
    pub(super) proto: Proto,
    pub(super) pc: Pc,
    /// Empty if leaving here is no failure.
    pub(super) reason: &'static str,
    /// What the instruction's feedback was when the code was compiled.
    pub(super) feedback_version: u64,
    pub(super) failures: u32,
}

impl ExitPoint {
    /// The reason of an exit towards an instruction that had not run.
    pub const UNREACHED: &str = "new path";
    /// That of an exit from cheap code whose patience has run out.
    pub const HOT: &str = "hot";
    pub const SHAPE: &str = "shape";

    pub fn new(site: u32, proto: Proto, pc: Pc, reason: &'static str) -> Self {
        Self { site, proto, pc, reason, feedback_version: proto.feedback_version(pc), failures: 0 }
    }
}

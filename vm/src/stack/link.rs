//! Links: how a frame returns to its caller.
//!
//! The slot below a frame's base holds the function's address where a payload would be, and the link where a tag would
//! be. A link to compiled code is its bare return address; every other link is negative, so one test tells them apart.

use crate::Value;
use crate::interpreter::Exec;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Link(pub u64);

/// The caller. A distance is from the caller's base to the callee's, in slots.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// Compiled code, at this return address.
    Machine(usize),
    /// The interpreter, at the instruction after a call.
    Call(*mut Exec),
    /// Whatever the [`Continuation`] below the function's slot says.
    Continue(u32),
    /// Not a caller: the function has moved above its variable arguments, and its link is this far below.
    Vararg(u32),
    /// A native function that waits in a task.
    Task(u32),
    /// `pcall`, at distance 1, or `xpcall`, at distance 2, whose first slot holds the handler.
    Protected(u32),
    /// The bottom frame of a coroutine, which at distance 0 is this frame.
    Bottom(u32),
}

const KIND_SHIFT: u32 = 56;
const PAYLOAD_MASK: u64 = (1 << KIND_SHIFT) - 1;

impl Link {
    const SPECIAL: u64 = 1 << 63;
    /// Set on the link of a function that was tail called.
    pub const TAIL_BITS: u64 = Self::SPECIAL | 1 << 62;
    /// Set on a link to compiled code that must not run again.
    pub const LEAVE_BITS: u64 = Self::SPECIAL | 1 << 61;
    pub(crate) const BOTTOM: Self = Self::new(Target::Bottom(0));
    /// A link of a frame that has moved above its variable arguments is this plus the distance.
    pub const VARARG_BITS: u64 = Self::new(Target::Vararg(0)).0;
    const CALL_KIND: u64 = 1;

    #[inline(always)]
    pub(crate) const fn new(target: Target) -> Self {
        let (kind, distance) = match target {
            Target::Continue(distance) => (2, distance),
            Target::Vararg(distance) => (3, distance),
            Target::Task(distance) => (4, distance),
            Target::Protected(distance) => (5, distance),
            Target::Bottom(distance) => (6, distance),
            Target::Machine(_) | Target::Call(_) => panic!("a link to an address has its own constructor"),
        };
        Self(Self::SPECIAL | kind << KIND_SHIFT | distance as u64)
    }

    #[inline(always)]
    pub(crate) fn after_call(next: *mut Exec) -> Self {
        Self(Self::SPECIAL | Self::CALL_KIND << KIND_SHIFT | next as u64)
    }

    #[inline(always)]
    fn kind(self) -> u64 {
        self.0 >> KIND_SHIFT & 7
    }

    #[inline(always)]
    pub(crate) fn is_bare_address(self) -> bool {
        self.0 & Self::SPECIAL == 0
    }

    #[inline(always)]
    pub(crate) fn as_call(self) -> Option<*mut Exec> {
        (self.kind() == Self::CALL_KIND).then_some((self.0 & PAYLOAD_MASK) as *mut Exec)
    }

    #[inline(always)]
    pub(crate) fn target(self) -> Target {
        match self.kind() {
            0 => Target::Machine((self.0 & PAYLOAD_MASK) as usize),
            Self::CALL_KIND => Target::Call((self.0 & PAYLOAD_MASK) as *mut Exec),
            2 => Target::Continue(self.0 as u32),
            3 => Target::Vararg(self.0 as u32),
            4 => Target::Task(self.0 as u32),
            5 => Target::Protected(self.0 as u32),
            _ => Target::Bottom(self.0 as u32),
        }
    }

    #[inline(always)]
    pub(crate) fn with(self, bits: u64) -> Self {
        Self(self.0 | bits)
    }

    #[inline(always)]
    pub(crate) fn has(self, bits: u64) -> bool {
        self.0 & bits == bits
    }

    /// # Safety
    /// `slot` must be the function slot of a frame.
    #[inline(always)]
    pub(crate) unsafe fn load(slot: *const Value) -> Self {
        // SAFETY: the caller's promise.
        unsafe { slot.cast::<Self>().add(1).read() }
    }

    /// Turns a slot that holds a function into the function slot of a frame.
    ///
    /// # Safety
    /// `slot` must be in a stack.
    #[inline(always)]
    pub(crate) unsafe fn store(self, slot: *mut Value) {
        // SAFETY: the caller's promise.
        unsafe { slot.cast::<Self>().add(1).write(self) }
    }

    /// # Safety
    /// `slot` must be in a stack.
    #[inline(always)]
    pub(crate) unsafe fn store_with(self, slot: *mut Value, function: u64) {
        // SAFETY: the caller's promise.
        unsafe { slot.cast::<[u64; 2]>().write([function, self.0]) }
    }
}

/// What a frame does when a function that the VM called on its behalf returns.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub(crate) enum Resume {
    /// Gives the result of a metamethod to the instruction.
    Finish,
    /// Starts on the instruction, hooks first.
    Execute,
    /// The same, once the count hook has run.
    AfterCountHook,
    /// Runs the instruction, whose hooks have run.
    AfterHooks,
    /// Runs the native function, whose call hook has run.
    CallNative,
    /// Returns the `count` values below the continuation, or from `first` in a Lua function; the hook has run.
    Return,
}

/// The slot between a frame and a function that the VM calls on its behalf.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Continuation {
    /// Null if the frame is native.
    pub(crate) pc: *mut Exec,
    pub(crate) resume: Resume,
    /// For `Finish` of a concatenation, the operands that are left. Otherwise the frame also holds `count` values from
    /// register `first`.
    pub(crate) first: u8,
    pub(crate) count: u32,
}

const _: () = assert!(size_of::<Continuation>() == size_of::<Value>());

//! Walking the frames of a stack, and tracing them. A dead slot may hold any bits, so tracing goes by maps.

use std::ops::Range;

use super::{Continuation, Link, Resume, Target, Thread};
use crate::bytecode::{Pc, RegSet};
use crate::compiled::{CodeStore, Site};
use crate::heap::Marker;
use crate::{Closure, Native, Proto, Value, Vm};

/// A frame as it lies in the stack. It is valid until the stack changes.
#[derive(Clone, Copy)]
pub(crate) struct RawFrame {
    pub(crate) base: *mut Value,
    pub(crate) kind: RawKind,
}

#[derive(Clone, Copy)]
pub(crate) enum RawKind {
    Native {
        top: *mut Value,
    },
    /// Waiting for a call instruction, or else as the continuation says.
    Interpreted {
        pc: Pc,
        continuation: Option<Continuation>,
    },
    /// `callee` is the function slot whose link returns here.
    Compiled {
        site: &'static Site,
        callee: *mut Value,
    },
}

/// The function of a frame that is not compiled.
///
/// # Safety
/// `base` must be the base of such a frame.
#[inline(always)]
pub(crate) unsafe fn function_of(base: *const Value) -> Value {
    // SAFETY: the function slot holds a closure or a native function, and only a closure starts with a prototype.
    unsafe {
        let address = base.sub(1).cast::<u64>().read();
        match (address as *const Option<Proto>).read() {
            Some(_) => Closure::from_address(address).into(),
            None => Native::from_address(address).into(),
        }
    }
}

/// The function slot that holds a frame's real link, which is below its variable arguments.
///
/// # Safety
/// `base` must be the base of a frame.
#[inline(always)]
pub(crate) unsafe fn link_slot_of(base: *mut Value) -> *mut Value {
    // SAFETY: the caller's promise.
    unsafe {
        match Link::load(base.sub(1)).target() {
            Target::Vararg(distance) => base.sub(1 + distance as usize),
            _ => base.sub(1),
        }
    }
}

/// The slots of the variable arguments of a frame with so many parameters.
///
/// # Safety
/// `base` must be the base of a frame.
#[inline(always)]
pub(crate) unsafe fn varargs_of(base: *mut Value, params: u8) -> Range<*mut Value> {
    // SAFETY: the caller's promise.
    let end = unsafe { base.sub(1) };
    // SAFETY: the same.
    unsafe { link_slot_of(base) }.wrapping_add(1 + usize::from(params)).min(end)..end
}

impl RawFrame {
    /// The function of a frame that is not compiled.
    pub(crate) fn function(self) -> Value {
        debug_assert!(!matches!(self.kind, RawKind::Compiled { .. }));
        // SAFETY: a `RawFrame` is a frame.
        unsafe { function_of(self.base) }
    }

    pub(crate) fn link_slot(self) -> *mut Value {
        // SAFETY: a `RawFrame` is a frame.
        unsafe { link_slot_of(self.base) }
    }

    pub(crate) fn link(self) -> Link {
        // SAFETY: `link_slot` is a function slot.
        unsafe { Link::load(self.link_slot()) }
    }

    pub(crate) fn varargs(self, params: u8) -> Range<*mut Value> {
        // SAFETY: a `RawFrame` is a frame.
        unsafe { varargs_of(self.base, params) }
    }

    #[inline(always)]
    pub(crate) fn caller(self, code: &CodeStore) -> Option<Self> {
        let callee = self.link_slot();
        let below = |distance: u32| callee.wrapping_add(1).wrapping_sub(distance as usize);
        let interpreted = |base: *mut Value, exec: *mut crate::interpreter::Exec, continuation| {
            // SAFETY: only an interpreted frame makes these links.
            let closure = unsafe { function_of(base) }.as_closure().expect("an interpreted frame has a closure");
            Self { base, kind: RawKind::Interpreted { pc: closure.proto().pc_of(exec), continuation } }
        };
        Some(match self.link().target() {
            Target::Bottom(0) => return None,
            Target::Task(distance) | Target::Protected(distance) | Target::Bottom(distance) => {
                Self { base: below(distance), kind: RawKind::Native { top: callee } }
            }
            // SAFETY: the link follows a call instruction.
            Target::Call(next) => unsafe { interpreted(callee.byte_sub((*next.sub(1)).a.into()), next.sub(1), None) },
            Target::Continue(distance) => {
                // SAFETY: such a link has a continuation below it.
                let (slot, continuation) = unsafe { (callee.sub(1), callee.sub(1).cast::<Continuation>().read()) };
                if continuation.pc.is_null() {
                    Self { base: below(distance), kind: RawKind::Native { top: slot } }
                } else {
                    interpreted(below(distance), continuation.pc, Some(continuation))
                }
            }
            Target::Machine(address) => {
                let site = code.site(address);
                Self { base: below(site.callee_distance.into()), kind: RawKind::Compiled { site, callee } }
            }
            Target::Vararg(_) => unreachable!("a frame moves once"),
        })
    }
}

/// The registers of an interpreted frame that hold values, and the offsets of any list that it holds beside them.
pub(super) fn live_slots(proto: Proto, pc: Pc, continuation: Option<Continuation>) -> (RegSet, Range<usize>) {
    let (function, liveness) = (proto.function(), proto.liveness());
    match continuation {
        None => (liveness.during(function, pc), 0..0),
        Some(Continuation { resume: Resume::Finish, .. }) => (liveness.before(function, pc), 0..0),
        Some(Continuation { first, count, .. }) => {
            (liveness.before(function, pc), first.into()..usize::from(first) + count as usize)
        }
    }
}

impl Vm {
    /// The top frame of a thread, which is native whenever Rust code can ask.
    pub(crate) fn top_frame(&self, thread: Thread) -> RawFrame {
        let (base, top) =
            if thread == self.thread { (self.base, self.top) } else { (thread.state().base, thread.state().top) };
        RawFrame { base, kind: RawKind::Native { top } }
    }

    pub(crate) fn raw_frames(&self, thread: Thread) -> impl Iterator<Item = RawFrame> {
        std::iter::successors(Some(self.top_frame(thread)), |frame| frame.caller(&self.code))
    }
}

impl Marker<'_, '_> {
    pub(super) fn trace_frames(&mut self, thread: Thread) {
        let mut next = Some(self.vm.top_frame(thread));
        while let Some(frame) = next {
            match frame.kind {
                RawKind::Native { top } => {
                    self.mark(frame.function());
                    self.mark_slots(frame.base..top);
                }
                RawKind::Interpreted { pc, continuation } => {
                    let closure = frame.function().as_closure().expect("an interpreted frame has a closure");
                    self.mark(closure);
                    let (registers, list) = live_slots(closure.proto(), pc, continuation);
                    for offset in registers.iter().map(|reg| reg.index()).chain(list) {
                        // SAFETY: the map lists only slots that hold values.
                        self.mark(unsafe { Value::load(frame.base.add(offset)) });
                    }
                    self.mark_slots(frame.varargs(closure.proto().state().params));
                }
                RawKind::Compiled { site, .. } => self.trace_compiled_frame(thread, frame, site),
            }
            next = frame.caller(&self.vm.code);
        }
    }

    pub(crate) fn mark_slots(&mut self, Range { mut start, end }: Range<*mut Value>) {
        while start < end {
            // SAFETY: callers pass slots that hold values.
            self.mark(unsafe { Value::load(start) });
            start = start.wrapping_add(1);
        }
    }
}

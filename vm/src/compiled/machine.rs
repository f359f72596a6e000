//! Crossing between Rust and machine code.
//!
//! Compiled code passes its first arguments and its first result in registers. The stubs move those to and from the
//! stack, so on this side every call and return has the interpreter's form.

use std::mem::offset_of;

use super::{CodeId, CodeStore};
use crate::call::{self, Step};
use crate::stack::{Link, Target, copy_down, fill_nil};
use crate::{Intrinsic, NativeResult, Return, Value, Vm};

/// Arguments that travel in registers.
pub const REGISTER_ARGS: usize = 4;

/// What machine code asks of Rust, or Rust of machine code, about the frame at the VM's `base`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Exit {
    /// `CALL`, `DIVERTED`, or the link through which to return.
    pub link: u64,
    /// The arguments or results.
    pub count: u64,
}

impl Exit {
    pub const CALL: u64 = 0;
    /// The VM has noted what comes next.
    pub const DIVERTED: u64 = 1;
}

pub type Enter = unsafe extern "C" fn(vm: &mut Vm, target: usize, count: u64) -> Exit;

#[derive(Clone, Copy)]
pub struct Stubs {
    /// Jumps to `target` as a call of the frame at `base`, whose register arguments are padded with nil.
    pub call: Enter,
    /// Jumps to `target` as a return from the frame at `base`, whose first result is padded with nil.
    pub resume: Enter,
}

impl Vm {
    pub const EXIT_REGISTERS_OFFSET: i32 = (offset_of!(Vm, code) + offset_of!(CodeStore, registers)) as i32;
    pub const DEPARTURES_OFFSET: i32 = offset_of!(Vm, code.departures) as i32;

    #[inline(always)]
    fn stubs(&self) -> Stubs {
        self.code.stubs.expect("compiled code comes from a JIT")
    }

    #[inline(always)]
    pub(super) fn call_machine(&mut self, entry: usize) -> Step {
        self.check_invalidations();
        let count = self.arg_count();
        // SAFETY: the padding is within the stack's slack, and `entry` is that of the function in the frame.
        unsafe {
            fill_nil(self.base, count..REGISTER_ARGS);
            let exit = (self.stubs().call)(self, entry, count as u64);
            self.step_after(exit)
        }
    }

    /// Goes on at a return address, or at the entry of a loop. Frames of invalid code must have been marked.
    #[inline(always)]
    pub(super) fn resume_machine(&mut self, address: usize, count: u32) -> Step {
        // SAFETY: the frame is as the code at `address` expects.
        unsafe {
            let exit = (self.stubs().resume)(self, address, count.into());
            self.step_after(exit)
        }
    }

    /// # Safety
    /// Machine code must have just left this frame.
    #[inline(always)]
    unsafe fn step_after(&mut self, exit: Exit) -> Step {
        match exit.link {
            Exit::CALL => {
                self.top = self.base.wrapping_add(exit.count as usize);
                Step::Call
            }
            Exit::DIVERTED => self.next_step,
            link => {
                self.top = self.base.wrapping_add(exit.count as usize).wrapping_sub(1);
                Step::Return(Link(link))
            }
        }
    }

    /// The link, marked if the code that it returns to has become invalid, and ready to be used.
    #[inline(always)]
    fn checked_link(&mut self, link: Link, count: u32) -> Link {
        let slot = self.base.wrapping_sub(1);
        // SAFETY: the results start in the function slot.
        unsafe {
            fill_nil(slot, count as usize..1);
            if self.thread.state().seen_invalidations == self.code.invalidations {
                link
            } else {
                self.recheck_link(link)
            }
        }
    }

    /// # Safety
    /// The function slot below `base` must hold a value.
    #[cold]
    unsafe fn recheck_link(&mut self, link: Link) -> Link {
        let slot = self.base.wrapping_sub(1);
        // SAFETY: the caller's promise. A walk of the frames needs the link in its place for a moment.
        unsafe {
            let tag_word = Link::load(slot);
            link.store(slot);
            self.check_invalidations();
            let link = Link::load(slot);
            tag_word.store(slot);
            link
        }
    }

    #[inline(always)]
    pub(crate) fn return_to_machine(&mut self, link: Link, address: usize, count: u32) -> Step {
        if self.checked_link(link, count).has(Link::LEAVE_BITS) {
            return self.leave_after_call(address, count);
        }
        self.resume_machine(address, count)
    }

    /// Calls the value in the function slot, which is not a Lua function, for compiled code. If the result can go
    /// straight back to compiled code, of this thread or another, the link is a bare address.
    ///
    /// # Safety
    /// `base` must be above a function slot with the callee's payload and a link, and have `count` arguments.
    pub unsafe extern "C" fn call_from_machine(&mut self, tag: crate::Tag, count: u64) -> Exit {
        self.top = self.base.wrapping_add(count as usize);
        // SAFETY: the caller's promise.
        let callee = unsafe { Value::from_parts(tag, self.base.sub(1).cast::<u64>().read()) };
        let Some(native) = callee.as_native() else { return self.call_callable(callee) };
        match native.intrinsic() {
            Some(Intrinsic::Resume) => self.switch_for_machine(call::resume),
            Some(Intrinsic::ResumeWrapped) => self.switch_for_machine(call::resume_wrapped),
            Some(Intrinsic::Yield) => self.switch_for_machine(call::yield_all),
            _ => {
                let result = native.function()(self);
                self.return_simply(&result).unwrap_or_else(|| self.return_by_step(result))
            }
        }
    }

    #[inline(never)]
    fn call_callable(&mut self, callee: Value) -> Exit {
        self.resolve_callable(callee);
        self.exit_for(Step::Call)
    }

    /// Each kind of switch gets a copy of its own, from the call to the other side's return address.
    #[inline(never)]
    fn switch_for_machine(&mut self, switch: impl FnOnce(&mut Self) -> NativeResult) -> Exit {
        match switch(self) {
            Ok(Return::DIVERTED) => self.exit_for(self.next_step),
            result => self.return_by_step(result),
        }
    }

    /// Returns from a native function to its compiled caller, unless anything else has to happen.
    #[inline(always)]
    fn return_simply(&mut self, result: &NativeResult) -> Option<Exit> {
        let count = result.as_ref().ok()?.count()? as usize;
        let (slot, is_current) =
            (self.base.wrapping_sub(1), self.thread.state().seen_invalidations == self.code.invalidations);
        // SAFETY: a native frame has its link in its function slot, and ends with its results.
        unsafe {
            let link = Link::load(slot);
            if !link.is_bare_address()
                || !is_current
                || self.is_hooked()
                || self.wants_sample()
                || count > self.arg_count()
            {
                return None;
            }
            Value::NIL.store(slot);
            copy_down(self.top.sub(count), slot, count);
            Some(Exit { link: link.0, count: count as u64 })
        }
    }

    #[inline(never)]
    fn return_by_step(&mut self, result: NativeResult) -> Exit {
        let step = match self.after_native(result) {
            // Compiled code that catches it can then go on without a trip through the VM's loop.
            Step::Raise if !self.is_nested => self.unwind(),
            step => step,
        };
        self.exit_for(step)
    }

    #[inline(always)]
    fn exit_for(&mut self, step: Step) -> Exit {
        self.next_step = match step {
            Step::Return(link) if let Target::Machine(address) = link.target() => {
                let count = self.result_count();
                let link = self.checked_link(link, count);
                if !link.has(Link::LEAVE_BITS) {
                    return Exit { link: address as u64, count: count.into() };
                }
                Step::Return(link)
            }
            _ => step,
        };
        Exit { link: Exit::DIVERTED, count: 0 }
    }

    /// Rebuilds the compiled frame at `base`, which has left through a site with its registers saved.
    ///
    /// # Safety
    /// That must be so.
    pub unsafe extern "C" fn exit_from_machine(&mut self, code: u32, exit: u32) -> Exit {
        let compiled = &self.code.all[&CodeId(code)].compiled;
        let site = std::ptr::from_ref(&compiled.sites[compiled.exits[exit as usize].site as usize]);
        self.note_exit(CodeId(code), exit as usize);
        // SAFETY: code is freed only by a collection.
        self.next_step = self.leave_at_exit(unsafe { &*site });
        Exit { link: Exit::DIVERTED, count: 0 }
    }
}

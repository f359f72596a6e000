//! Calls and returns between every kind of frame.
//!
//! Nothing here recurses: whatever one kind of frame cannot do by itself, it hands over as a [`Step`]. So the VM can
//! yield, or leave the arena to collect, at any depth.

mod builtins;
mod coroutine;
mod fiber;
mod hook;
mod task;
mod unwind;

pub(crate) use builtins::Builtins;
pub use builtins::{next, pcall, xpcall};
pub(crate) use coroutine::Resumption;
pub use coroutine::{Delivery, ResumeError, resume, resume_wrapped, yield_all};
pub(crate) use fiber::Exchange;
pub use fiber::FiberFrames;
pub(crate) use hook::Hook;
pub use hook::HookSettings;
pub(crate) use task::{Role, TaskRecord};
pub use task::{Task, Wait};

use crate::interpreter::Exec;
use crate::poll::Request;
use crate::stack::{Continuation, Link, Resume, Target, copy_down, fill_nil, function_of, link_slot_of};
use crate::{Closure, Event, Native, NativeResult, Raised, Value, Vm};

/// The reference's limit on nested C calls, which here are protected calls, calls from tasks and resumes.
pub const MAX_DEPTH: u32 = 200;
const MAX_CALL_CHAIN: usize = 20_000;

/// What the VM does next, in the frame at `base`. Each variant has at most one word, so that it travels in registers.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Starts the function, whose slot is complete and whose arguments end at `top`.
    Call,
    /// Leaves the frame, whose results go from its function slot to `top`.
    Return(Link),
    Interpret(*mut Exec),
    /// Continues the task of this native frame.
    PollTask,
    /// Unwinds from this native frame.
    Raise,
    Stop(Stop),
}

/// Why the VM hands control back to the host.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub(crate) enum Stop {
    Collect,
    /// An error has been raised while Lua was running on a fiber.
    Unwind,
    Finished,
}

impl From<Raised> for Step {
    fn from(_: Raised) -> Self {
        Self::Raise
    }
}

impl Vm {
    /// Takes steps until the interpreter's fast loop can go on, at the instruction returned.
    #[inline(never)]
    pub(crate) fn advance(&mut self, mut step: Step) -> Result<*mut Exec, Stop> {
        loop {
            step = match step {
                Step::Interpret(pc) if self.poll.has_requests() && self.needs_service() => {
                    self.interrupt(pc, Resume::Execute, self.builtins().service, &[])
                }
                Step::Interpret(pc) if self.is_hooked() => self.step_hooked(pc, Resume::Execute),
                Step::Interpret(pc) => return Ok(pc),
                Step::Call => self.start_function(),
                Step::Return(link) => self.return_to(link),
                Step::PollTask => self.poll_task(),
                Step::Raise if self.is_nested => return Err(Stop::Unwind),
                Step::Raise => self.unwind(),
                Step::Stop(stop) => return Err(stop),
            }
        }
    }

    fn needs_service(&self) -> bool {
        self.poll.withdraw(Request::Hook);
        self.poll.has_requests()
    }

    /// Begins a call of the value in `func`, with the arguments from there to `top`.
    ///
    /// # Safety
    /// Those slots must hold values, above everything that the frame which `link` leads to still needs.
    #[inline(always)]
    pub(crate) unsafe fn begin_call(&mut self, func: *mut Value, link: Link) -> Step {
        self.base = func.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe {
            let callee = Value::load(func);
            link.store(func);
            if !callee.is_function() {
                self.resolve_callable(callee);
            }
        }
        Step::Call
    }

    /// Puts the `__call` of `callee` in the function slot, or a function that raises the error.
    #[inline(never)]
    pub(crate) fn resolve_callable(&mut self, mut callee: Value) {
        for _ in 0..MAX_CALL_CHAIN {
            self.insert_arg(1, callee);
            callee = self.metamethod(callee, Event::Call);
            if callee.is_function() || callee.is_nil() {
                break;
            }
        }
        self.replace_function(if callee.is_function() {
            callee.payload()
        } else {
            self.builtins().not_callable.address()
        });
    }

    fn replace_function(&mut self, address: u64) {
        // SAFETY: `base` is above a function slot.
        unsafe { self.base.sub(1).cast::<u64>().write(address) }
    }

    #[inline(always)]
    pub(crate) fn start_function(&mut self) -> Step {
        // SAFETY: the function slot is complete.
        let function = unsafe { function_of(self.base) };
        match (function.as_closure(), function.as_native()) {
            (Some(closure), _) => self.start_closure(closure),
            (_, Some(native)) if self.is_hooked() && !native.is_hidden() => self.hook_native_call(),
            (_, native) => self.run_native(native.expect("a function")),
        }
    }

    #[inline(always)]
    fn start_closure(&mut self, closure: Closure) -> Step {
        let proto = closure.proto();
        let (params, is_vararg) = (usize::from(proto.state().params), proto.function().is_vararg);
        let moved_by = if is_vararg { self.arg_count().max(params) + 1 } else { 0 };
        let slots = moved_by + usize::from(proto.state().frame_slots).max(proto.state().tiering.frame_slots());
        if self.poll.is_due(self.base.wrapping_add(slots))
            && let Some(step) = self.prepare_entry(closure, slots)
        {
            return step;
        }
        if let Some(step) = self.try_compiled_call(proto) {
            return step;
        }
        // SAFETY: the stack has room for the frame.
        unsafe {
            fill_nil(self.base, self.arg_count()..params);
            if is_vararg {
                let moved = self.base.add(moved_by);
                Link::new(Target::Vararg(moved_by as u32)).store_with(moved.sub(1), closure.address());
                copy_down(self.base, moved, params);
                self.base = moved;
            }
        }
        let start = proto.state().start.get();
        if self.is_hooked() { self.hook_lua_call(start) } else { Step::Interpret(start) }
    }

    /// Grows the stack and serves requests before a function starts. Returns a step if it cannot start just yet.
    #[cold]
    fn prepare_entry(&mut self, closure: Closure, slots: usize) -> Option<Step> {
        // The frame is nobody's for now, so that an error is the caller's.
        self.replace_function(self.builtins().service_then_call.address());
        self.review_bounded_code(closure.proto());
        if let Err(raised) = self.ensure_stack(self.base.wrapping_add(slots)) {
            return Some(raised.into());
        }
        if self.needs_service() {
            self.insert_arg(1, closure);
            return Some(Step::Call);
        }
        self.replace_function(closure.address());
        None
    }

    #[inline(always)]
    pub(crate) fn run_native(&mut self, native: Native) -> Step {
        let result = native.function()(self);
        self.after_native(result)
    }

    #[inline(always)]
    pub(crate) fn after_native(&mut self, result: NativeResult) -> Step {
        match result.map(|done| done.count()) {
            Ok(Some(count)) => self.return_from_native(count),
            Ok(None) => self.next_step,
            Err(raised) => raised.into(),
        }
    }

    /// Returns the last `count` values of a native frame.
    #[inline(always)]
    pub(crate) fn return_from_native(&mut self, count: u32) -> Step {
        assert!(count as usize <= self.arg_count(), "a native function returns values that it has");
        if self.wants_sample() {
            self.take_sample();
        }
        if self.is_hooked() && !self.callee().is_hidden() {
            return self.hook_native_return(count);
        }
        // SAFETY: the values are in the frame.
        unsafe { self.leave_frame(self.top.sub(count as usize), count) }
    }

    /// Returns values from the frame at `base`, whose variables are closed.
    ///
    /// # Safety
    /// There must be `count` values from `first`, in the frame.
    #[inline(always)]
    pub(crate) unsafe fn leave_frame(&mut self, first: *const Value, count: u32) -> Step {
        // SAFETY: the caller's promise, and the function slot is below the frame.
        unsafe {
            let slot = link_slot_of(self.base);
            let link = Link::load(slot);
            copy_down(first, slot, count as usize);
            (self.base, self.top) = (slot.add(1), slot.add(count as usize));
            Step::Return(link)
        }
    }

    /// The number of results of a `Step::Return`.
    #[inline(always)]
    pub(crate) fn result_count(&self) -> u32 {
        ((self.top.addr() + size_of::<Value>() - self.base.addr()) / size_of::<Value>()) as u32
    }

    #[inline(always)]
    pub(crate) fn return_to(&mut self, link: Link) -> Step {
        let (results, count) = (self.base.wrapping_sub(1), self.result_count());
        match link.target() {
            Target::Call(next) => {
                self.return_to_call(next);
                if self.is_hooked() {
                    self.note_hooked_return(next.wrapping_sub(1));
                }
                Step::Interpret(next)
            }
            Target::Machine(address) => self.return_to_machine(link, address, count),
            Target::Continue(distance) => {
                self.base = self.base.wrapping_sub(distance as usize);
                // SAFETY: such a link has a continuation below it, and the first result, if any, is a value.
                let (continuation, result) = unsafe {
                    (
                        results.sub(1).cast::<Continuation>().read(),
                        if count == 0 { Value::NIL } else { Value::load(results) },
                    )
                };
                self.top = results.wrapping_sub(1);
                self.resume(continuation, result)
            }
            Target::Task(distance) => self.return_to_task(distance, count),
            Target::Protected(distance) => {
                self.leave_nesting();
                self.base = self.base.wrapping_sub(distance as usize);
                self.insert_arg(distance as usize, true);
                self.return_from_native(count + 1)
            }
            Target::Bottom(distance) => {
                self.base = self.base.wrapping_sub(distance as usize);
                self.finish_coroutine(count)
            }
            Target::Vararg(_) => unreachable!("`leave_frame` goes past this link"),
        }
    }

    /// Gives the results to the call instruction before `next`, which a link names.
    #[inline(always)]
    pub(crate) fn return_to_call(&mut self, next: *mut Exec) {
        let results = self.base.wrapping_sub(1);
        // SAFETY: the link follows a call instruction, whose frame has room for the results that it wants.
        unsafe {
            let call = next.sub(1).read();
            fill_nil(results, self.result_count() as usize..call.wanted_results());
            self.base = results.byte_sub(call.a.into());
        }
    }

    fn resume(&mut self, continuation: Continuation, result: Value) -> Step {
        let Continuation { pc, resume, first, count } = continuation;
        if !pc.is_null() && resume != Resume::Finish {
            self.top = self.base.wrapping_add(usize::from(first) + count as usize);
        }
        match resume {
            Resume::Finish => self.finish_instruction(pc, result, count),
            Resume::Execute => Step::Interpret(pc),
            Resume::AfterCountHook | Resume::AfterHooks => self.step_hooked(pc, resume),
            Resume::CallNative => self.run_native(self.callee()),
            // SAFETY: the continuation kept the values.
            Resume::Return => unsafe { self.leave_frame(self.top.sub(count as usize), count) },
        }
    }

    /// Calls `function` on behalf of the frame at `base`, whose slots end at `end`.
    ///
    /// # Safety
    /// `continuation` must describe that frame, and `args` be few enough for the stack's slack.
    #[inline(always)]
    pub(crate) unsafe fn call_for_frame(
        &mut self,
        end: *mut Value,
        continuation: Continuation,
        function: Value,
        args: &[Value],
    ) -> Step {
        let distance = (end.addr() - self.base.addr()) / size_of::<Value>() + 2;
        if end > self.stack_limit {
            self.force_stack(end);
        }
        // SAFETY: the slots are in the slack.
        unsafe {
            let func = self.base.add(distance - 1);
            func.sub(1).cast::<Continuation>().write(continuation);
            function.store(func);
            copy_down(args.as_ptr(), func.add(1), args.len());
            self.top = func.add(1 + args.len());
            self.begin_call(func, Link::new(Target::Continue(distance as u32)))
        }
    }

    /// Counts one more nested call, or raises `C stack overflow`. Handlers of that error get a few more.
    #[inline(always)]
    fn enter_nesting(&mut self) -> Result<(), Raised> {
        if self.depth + 1 >= MAX_DEPTH {
            self.check_depth()?;
        }
        self.count_nesting();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn count_nesting(&mut self) {
        self.depth += 1;
    }

    pub(crate) fn is_handling_error(&self) -> bool {
        self.thread.state().tasks.iter().any(|task| task.role == Role::MessageHandler)
    }

    #[cold]
    fn check_depth(&mut self) -> Result<(), Raised> {
        match self.depth + 1 {
            depth if depth >= MAX_DEPTH / 10 * 11 => Err(self.raise_handler_failure()),
            _ if self.is_handling_error() => Ok(()),
            _ => Err(self.raise_here("C stack overflow")),
        }
    }

    #[inline(always)]
    fn leave_nesting(&mut self) {
        self.depth -= 1;
    }
}

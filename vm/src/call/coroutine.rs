//! Switching between coroutines. Each side waits in a native frame, so a switch is a return from the other side's.

use super::{MAX_DEPTH, Step, Task};
use crate::stack::{Link, Target, copy_down};
use crate::{ErrorKind, NativeResult, Raised, Return, Status, Thread, Value, Vm};

/// How the resumer learns what became of a coroutine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Its function returns true and the values, or false and the error, as `coroutine.resume` does.
    Status,
    /// Its function returns the values, or closes the coroutine and raises the error, as one from `coroutine.wrap` does.
    Values,
    /// Its task goes on with the values pushed, or fails.
    Task,
}

#[derive(Clone, Copy)]
pub(crate) struct Resumption {
    pub(crate) resumer: Thread,
    delivery: Delivery,
    closing: bool,
    /// The VM's depth before the resume.
    depth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[repr(u64)]
pub enum ResumeError {
    #[error("cannot resume dead coroutine")]
    Dead,
    #[error("cannot resume non-suspended coroutine")]
    Active,
    #[error("C stack overflow")]
    TooDeep,
    #[error("too many arguments to resume")]
    TooManyArguments,
}

/// `coroutine.resume`, to be registered as [`Intrinsic::Resume`](crate::Intrinsic::Resume).
#[inline(always)]
pub fn resume(vm: &mut Vm) -> NativeResult {
    let thread = vm.check_thread(1)?;
    vm.resume_thread(thread, vm.arg_count() - 1, Delivery::Status)
}

#[inline(always)]
pub fn resume_wrapped(vm: &mut Vm) -> NativeResult {
    let thread = vm.upvalue(0).get().as_thread().ok_or_else(|| vm.error(ResumeError::Dead))?;
    vm.resume_thread(thread, vm.arg_count(), Delivery::Values)
}

#[inline(always)]
pub fn yield_all(vm: &mut Vm) -> NativeResult {
    vm.yield_values(vm.arg_count())
}

impl Vm {
    /// A coroutine that will run `function`.
    pub fn new_coroutine(&mut self, function: Value) -> Result<Thread, Raised> {
        let compiled_slots = function.as_closure().map_or(0, |closure| closure.proto().state().tiering.frame_slots());
        let thread = self.new_thread_for(compiled_slots)?;
        self.with_thread(thread, |vm| vm.push(function));
        Ok(thread)
    }

    /// What `coroutine.status` says.
    pub fn status_name(&self, thread: Thread) -> &'static str {
        let state = thread.state();
        match state.status {
            _ if thread == self.thread => "running",
            Status::Active => "normal",
            Status::Yielded => "suspended",
            Status::Idle if state.top > state.base => "suspended",
            Status::Idle | Status::Failed(_) => "dead",
        }
    }

    pub fn is_yieldable(&self, thread: Thread) -> bool {
        thread != self.main_thread() && thread.state().unyieldable == 0
    }

    /// Ends the running native function by resuming `thread` with its last `args` values.
    #[inline(always)]
    pub fn resume_thread(&mut self, thread: Thread, args: usize, delivery: Delivery) -> NativeResult {
        match self.begin_resume(thread, args, delivery) {
            Ok(step) => self.divert(step),
            Err(error) => self.refuse_resume(error, delivery),
        }
    }

    #[cold]
    fn refuse_resume(&mut self, error: ResumeError, delivery: Delivery) -> NativeResult {
        if delivery != Delivery::Status {
            return Err(self.error(error));
        }
        let message = self.name(&error.to_string());
        self.ret_all([false.into(), message.into()])
    }

    #[inline(always)]
    fn begin_resume(&mut self, thread: Thread, args: usize, delivery: Delivery) -> Result<Step, ResumeError> {
        let (resumer, state) = (self.thread, thread.state());
        let is_too_deep = self.depth + state.depth + 1 >= MAX_DEPTH;
        if matches!(state.status, Status::Yielded)
            && !state.yielded_from_task
            && !is_too_deep
            && let Some(step) = self.switch_and_return(thread, args, false)
        {
            self.activate(Resumption { resumer, delivery, closing: false, depth: self.depth });
            return Ok(step);
        }
        self.resume_in_frame(thread, args, delivery, is_too_deep)
    }

    #[inline(never)]
    fn resume_in_frame(
        &mut self,
        thread: Thread,
        args: usize,
        delivery: Delivery,
        is_too_deep: bool,
    ) -> Result<Step, ResumeError> {
        let (resumer, state) = (self.thread, thread.state());
        let status = state.status;
        match status {
            Status::Yielded => {}
            Status::Idle if state.top > state.base => {}
            Status::Active => return Err(ResumeError::Active),
            Status::Idle | Status::Failed(_) => return Err(ResumeError::Dead),
        }
        if is_too_deep {
            return Err(ResumeError::TooDeep);
        }
        if !self.switch_with_values(thread, args) {
            self.load_thread(resumer);
            return Err(ResumeError::TooManyArguments);
        }
        self.activate(Resumption { resumer, delivery, closing: false, depth: self.depth });
        Ok(match status {
            Status::Yielded if std::mem::take(&mut thread.state().yielded_from_task) => Step::PollTask,
            Status::Yielded => self.return_from_native(args as u32),
            _ => {
                let distance = self.arg_count() - args;
                // SAFETY: the function and its arguments are the last values of the bottom frame.
                unsafe { self.begin_call(self.base.add(distance - 1), Link::new(Target::Bottom(distance as u32))) }
            }
        })
    }

    #[inline(always)]
    fn activate(&mut self, resumption: Resumption) {
        let state = self.thread.state();
        (state.status, state.resumption) = (Status::Active, Some(resumption));
        self.depth += state.depth + 1;
    }

    /// Makes `thread` the running one, and returns the last `count` values, perhaps after a `true`, straight from its top
    /// frame. Does nothing if they may not fit, or anything has to see them in that frame.
    #[inline(always)]
    fn switch_and_return(&mut self, thread: Thread, count: usize, after_true: bool) -> Option<Step> {
        let other = thread.state();
        let (slot, values) = (other.base.wrapping_sub(1), self.top.wrapping_sub(count));
        let first = slot.wrapping_add(after_true.into());
        if other.hook.is_some()
            || self.poll.has_requests()
            || first.wrapping_add(count) > other.limit()
            || values < self.base
        {
            return None;
        }
        // SAFETY: the frame that waits is native, so its link is in its function slot. There is room for the values.
        let link = unsafe {
            let link = Link::load(slot);
            Value::from(true).store(slot);
            copy_down(values, first, count);
            link
        };
        self.top = values;
        self.save_running_thread();
        self.load_thread_with_top(thread, first.wrapping_add(count));
        Some(Step::Return(link))
    }

    /// Makes `thread` the running one, and moves the last `count` values to its top frame if they fit.
    #[inline(always)]
    fn switch_with_values(&mut self, thread: Thread, count: usize) -> bool {
        assert!(count <= self.arg_count());
        let values = self.top.wrapping_sub(count);
        self.top = values;
        self.save_running_thread();
        self.load_thread(thread);
        let fits = self.try_reserve(count + 1);
        if fits {
            // SAFETY: the values were the last of the other stack, and there is room.
            unsafe { copy_down(values, self.top, count) };
            self.top = self.top.wrapping_add(count);
        }
        fits
    }

    /// Ends the running native function by yielding its last `count` values. It returns what the next resume passes.
    #[inline(always)]
    pub fn yield_values(&mut self, count: usize) -> NativeResult {
        let step = self.begin_yield(count)?;
        self.divert(step)
    }

    #[inline(always)]
    fn begin_yield(&mut self, count: usize) -> Result<Step, Raised> {
        match self.thread.state() {
            state if state.resumption.is_none() => Err(self.raise_message("attempt to yield from outside a coroutine")),
            state if state.unyieldable > 0 => Err(self.raise_message("attempt to yield across a C-call boundary")),
            state => {
                state.yields = state.yields.wrapping_add(1);
                Ok(self.deliver_values(Status::Yielded, count))
            }
        }
    }

    pub(super) fn finish_coroutine(&mut self, count: u32) -> Step {
        self.deliver_values(Status::Idle, count as usize)
    }

    #[inline(always)]
    fn deactivate(&mut self, status: Status) -> Resumption {
        let state = self.thread.state();
        let resumption = state.resumption.take().expect("a coroutine has a resumer");
        (state.status, state.depth, self.depth) = (status, self.depth - resumption.depth - 1, resumption.depth);
        resumption
    }

    #[inline(always)]
    fn deliver_values(&mut self, status: Status, count: usize) -> Step {
        let Resumption { resumer, delivery, .. } = self.deactivate(status);
        if delivery != Delivery::Task
            && let Some(step) = self.switch_and_return(resumer, count, delivery == Delivery::Status)
        {
            return step;
        }
        self.deliver_in_frame(resumer, delivery, count)
    }

    #[inline(never)]
    fn deliver_in_frame(&mut self, resumer: Thread, delivery: Delivery, count: usize) -> Step {
        if !self.switch_with_values(resumer, count) {
            let message = self.name("too many results to resume");
            return self.deliver_error(delivery, ErrorKind::Runtime, message.into());
        }
        match delivery {
            Delivery::Task => Step::PollTask,
            Delivery::Values => self.return_from_native(count as u32),
            Delivery::Status => {
                // The slot below the values is one of the resumer's arguments, the coroutine at least.
                self.set_arg(self.arg_count() - count, true);
                self.return_from_native(count as u32 + 1)
            }
        }
    }

    /// Whether an error that ends the running coroutine also closes its variables.
    pub(super) fn closes_on_failure(&self) -> bool {
        let closes = |resumption: Resumption| resumption.closing || resumption.delivery == Delivery::Values;
        self.error.kind == ErrorKind::Termination || self.thread.state().resumption.is_some_and(closes)
    }

    /// Ends the running coroutine with the error in flight.
    pub(super) fn fail_coroutine(&mut self) -> Step {
        let (closed, error) = (self.closes_on_failure(), std::mem::take(&mut self.error));
        let Resumption { resumer, delivery, .. } =
            self.deactivate(if closed { Status::Idle } else { Status::Failed(error.kind) });
        if closed {
            self.base = self.thread.state().slot_at(1);
            self.top = self.base;
        } else {
            self.thread.state().failure = error.value;
        }
        self.switch_with_values(resumer, 0);
        self.deliver_error(delivery, error.kind, error.value)
    }

    fn deliver_error(&mut self, delivery: Delivery, kind: ErrorKind, error: Value) -> Step {
        let result = match (delivery, kind, error.as_str()) {
            (_, ErrorKind::Termination, _) => Err(self.raise_as(kind, error)),
            (Delivery::Status, ..) => self.ret_all([false.into(), error]),
            (Delivery::Values, ErrorKind::Runtime | ErrorKind::Handler, Some(message)) => {
                Err(self.error_at(1, &message))
            }
            (Delivery::Values, ..) => Err(self.raise_as(kind, error)),
            (Delivery::Task, ..) => {
                _ = self.raise_as(kind, error);
                self.running_task().failed = true;
                self.divert(Step::PollTask)
            }
        };
        self.after_native(result)
    }

    /// Ends the running native function by closing `thread`, which is not active, as `coroutine.close` does.
    pub fn close_thread(&mut self, thread: Thread) -> NativeResult {
        self.push(thread);
        let step = self.begin_close(thread, Delivery::Status)?;
        self.divert(step)
    }

    fn begin_close(&mut self, thread: Thread, delivery: Delivery) -> Result<Step, Raised> {
        let state = thread.state();
        assert!(state.status != Status::Active, "only a suspended or dead coroutine can be closed");
        if self.depth + 2 >= MAX_DEPTH {
            return Err(self.raise_here("C stack overflow"));
        }
        let failure = std::mem::replace(&mut state.failure, Value::NIL);
        let error = if let Status::Failed(kind) = state.status { Some((kind, failure)) } else { None };
        let resumer = self.thread;
        self.switch_with_values(thread, 0);
        let depth = self.depth;
        self.activate(Resumption { resumer, delivery, closing: true, depth });
        let variables = self.cut_stack_at(thread.state().slot_at(1), Link::new(Target::Bottom(1)));
        let state = thread.state();
        self.depth = depth + 1;
        (state.yielded_from_task, state.overflowed) = (false, false);
        Ok(self.close_unwound(variables, error, false))
    }
}

impl Task {
    /// Resumes `thread`, the value at that position, with the last `args` values. What it yields or returns replaces
    /// them. If it fails, or cannot be resumed, the error comes back here.
    pub fn resume(&mut self, thread: usize, args: usize) -> impl Future<Output = Result<(), Raised>> + Send {
        self.wait_for(move |vm| {
            let thread = vm.check_thread(thread)?;
            vm.begin_resume(thread, args, Delivery::Task).map_err(|error| vm.raise_message(error.to_string()))
        })
    }

    /// Closes the coroutine at a position, which is not active. Its error, if any, comes back here.
    pub fn close_thread(&mut self, thread: usize) -> impl Future<Output = Result<(), Raised>> + Send {
        self.wait_for(move |vm| {
            let thread = vm.check_thread(thread)?;
            vm.begin_close(thread, Delivery::Task)
        })
    }

    /// Yields the last `count` values, which those of the next resume replace.
    pub async fn yield_values(&mut self, count: usize) -> Result<Return, Raised> {
        let below = self.vm().arg_count() - count;
        self.wait_for(move |vm| {
            let thread = vm.thread;
            vm.begin_yield(count).inspect(|_| thread.state().yielded_from_task = true)
        })
        .await?;
        Ok(Return::values(self.vm().arg_count() - below))
    }
}

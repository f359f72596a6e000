//! Tasks: native functions that wait, for Lua code that they call or for a collection.
//!
//! A task is a Rust future. It must be `Send` and values are not, so the compiler rejects one that holds a value across
//! an `await`, where the collector would not see it. It keeps values in its frame instead.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::{Step, Stop};
use crate::bytecode::CompareOp;
use crate::operation::{Outcome, pad_operands};
use crate::stack::{Link, Target};
use crate::{ErrorKind, Event, NativeResult, Operation, Raised, Return, Value, Vm};

/// Why the VM made a call of its own, which shows in how the callee is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    Hook,
    Finalizer,
    MessageHandler,
}

/// The call that a task is waiting for.
#[derive(Clone, Copy)]
pub struct Wait {
    results: Option<u32>,
    pub(super) protected: bool,
    /// The position in the task's frame of a message handler.
    pub(super) handler: Option<NonZeroU32>,
    pub(super) yieldable: bool,
    pub(super) catches_termination: bool,
}

impl Wait {
    #[inline(always)]
    pub fn plain(results: Option<usize>) -> Self {
        let results = results.map(|count| count as u32);
        Self { results, protected: false, handler: None, yieldable: false, catches_termination: false }
    }

    #[inline(always)]
    pub fn protected(results: Option<usize>, handler: Option<usize>) -> Self {
        let handler = handler.and_then(|position| NonZeroU32::new(position as u32));
        Self { protected: true, handler, ..Self::plain(results) }
    }

    /// A protected call that even a termination returns to.
    #[inline(always)]
    pub fn by_host(results: Option<usize>, handler: Option<usize>) -> Self {
        Self { catches_termination: true, ..Self::protected(results, handler) }
    }

    #[inline(always)]
    pub fn yielding(self, yieldable: bool) -> Self {
        Self { yieldable, ..self }
    }
}

pub(crate) struct TaskRecord {
    /// `None` for the host, with a sequel, for a fiber that has never had to wait, and while it is being polled.
    pub(super) future: Option<Pin<Box<dyn Future<Output = NativeResult>>>>,
    /// What ends a native function that waits for one call, and so has no future.
    sequel: Option<fn(&mut Vm) -> NativeResult>,
    pub(crate) base: u32,
    pub(crate) wait: Option<Wait>,
    pub(crate) role: Role,
    /// Whether what it waited for failed, with the error in the VM.
    pub(super) failed: bool,
}

thread_local! {
    /// The VM that is polling a task.
    pub(super) static POLLING: Cell<*mut Vm> = const { Cell::new(std::ptr::null_mut()) };
}

/// A native function's hold on the VM once it has suspended.
pub struct Task(());

impl Task {
    /// The VM, with this function's frame as the current one.
    #[inline(always)]
    pub fn vm(&mut self) -> &mut Vm {
        // SAFETY: the VM lends itself for the length of a poll, to the one task that it polls.
        unsafe { POLLING.get().as_mut() }.expect("a task runs only while its VM polls it")
    }

    /// Calls the function below the last `args` values, which its results replace, adjusted to `results` if given. It
    /// cannot yield. If it raises an error, the task is dropped.
    pub fn call(&mut self, args: usize, results: Option<usize>) -> impl Future<Output = Result<(), Raised>> + Send {
        self.call_as(args, Wait::plain(results))
    }

    /// As [`Task::call`], for a function that may yield.
    pub fn call_yieldable(
        &mut self,
        args: usize,
        results: Option<usize>,
    ) -> impl Future<Output = Result<(), Raised>> + Send {
        self.call_as(args, Wait { yieldable: true, ..Wait::plain(results) })
    }

    /// As [`Task::call`], but an error, once through the message handler at position `handler`, comes back here, for
    /// [`Vm::take_error`]. The function and its arguments are gone from the frame.
    pub fn protected_call(
        &mut self,
        args: usize,
        results: Option<usize>,
        handler: Option<usize>,
        yieldable: bool,
    ) -> impl Future<Output = Result<(), Raised>> + Send {
        self.call_as(args, Wait { yieldable, ..Wait::protected(results, handler) })
    }

    #[inline(always)]
    pub(super) fn call_as(&mut self, args: usize, wait: Wait) -> impl Future<Output = Result<(), Raised>> + Send {
        self.wait_for(move |vm| vm.begin_task_call(args, wait))
    }

    /// Hands the VM the step that `begin` makes, and continues when the VM polls this task again.
    #[inline(always)]
    pub(super) fn wait_for(
        &mut self,
        begin: impl FnOnce(&mut Vm) -> Result<Step, Raised> + Send,
    ) -> impl Future<Output = Result<(), Raised>> + Send {
        let mut begin = Some(begin);
        std::future::poll_fn(move |_| {
            let vm = self.vm();
            if let Some(begin) = begin.take() {
                vm.next_step = begin(vm)?;
                return Poll::Pending;
            }
            Poll::Ready(vm.outcome_of_wait())
        })
    }

    /// Does an operation, with metamethods, on the last values of the frame. Its result replaces them; that of a
    /// comparison is a boolean, and `SetIndex` has none.
    pub async fn operate(&mut self, operation: Operation) -> Result<(), Raised> {
        if !self.vm().begin_operation(operation)? {
            self.call(operation.handler_args(), Some(1)).await?;
        }
        let vm = self.vm();
        let result = vm.pop();
        match operation {
            Operation::SetIndex => {}
            Operation::Compare(CompareOp::Eq | CompareOp::Lt | CompareOp::Le) => vm.push(result.is_truthy()),
            _ => vm.push(result),
        }
        Ok(())
    }

    /// Replaces the last value of the frame with what `tostring` gives for it.
    pub async fn stringify(&mut self) -> Result<(), Raised> {
        if self.vm().begin_stringify() {
            self.call(1, Some(1)).await?;
            return self.vm().end_stringify();
        }
        let vm = self.vm();
        let value = vm.pop();
        let string = vm.plain_string(value)?;
        vm.push(string);
        Ok(())
    }

    /// Runs a whole collection, and then the finalizers that are due.
    pub async fn collect_garbage(&mut self) -> Result<(), Raised> {
        self.collect_and_finalize().await.map(drop)
    }

    /// Returns whether any finalizer ran.
    pub(super) async fn collect_and_finalize(&mut self) -> Result<bool, Raised> {
        self.collect_only().await?;
        let vm = self.vm();
        if vm.gc.to_finalize.is_empty() || vm.gc.in_finalizer {
            return Ok(false);
        }
        vm.push(vm.builtins().run_finalizers);
        self.call(0, Some(0)).await?;
        // Finalized objects count as live until another cycle frees them.
        let vm = self.vm();
        if vm.memory_room() < vm.heap_bytes() {
            self.collect_only().await?;
        }
        Ok(true)
    }

    fn collect_only(&mut self) -> impl Future<Output = Result<(), Raised>> + Send {
        self.wait_for(|_| Ok(Step::Stop(Stop::Collect)))
    }

    /// Does what a poll does: collects if that is due, and raises for an interrupt. A task that allocates in a long
    /// loop without calling Lua calls this.
    pub async fn poll(&mut self) -> Result<(), Raised> {
        let vm = self.vm();
        if vm.poll.has_requests() {
            vm.push(vm.builtins().service);
            self.call(0, Some(0)).await?;
        }
        Ok(())
    }
}

impl Vm {
    /// Continues the running native function as a task: `return vm.suspend(async |mut task| { ... })`.
    #[inline]
    pub fn suspend<F>(&mut self, body: impl FnOnce(Task) -> F) -> NativeResult
    where
        F: Future<Output = NativeResult> + Send + 'static,
    {
        self.suspend_as(Role::Plain, body)
    }

    #[inline]
    pub(super) fn suspend_as<F>(&mut self, role: Role, body: impl FnOnce(Task) -> F) -> NativeResult
    where
        F: Future<Output = NativeResult> + Send + 'static,
    {
        let future = Box::pin(body(Task(())));
        self.push_task(Some(future), role);
        self.divert(Step::PollTask)
    }

    /// Does as [`Task::call`] for one result, and then ends the running native function with `sequel`. It is quicker than
    /// a task.
    #[inline]
    pub fn call_then(&mut self, args: usize, sequel: fn(&mut Self) -> NativeResult) -> NativeResult {
        self.push_task(None, Role::Plain);
        self.running_task().sequel = Some(sequel);
        let step = self.begin_task_call(args, Wait::plain(Some(1))).inspect_err(|_| self.pop_bare_task())?;
        self.divert(step)
    }

    #[inline(always)]
    pub(super) fn outcome_of_wait(&mut self) -> Result<(), Raised> {
        let failed = std::mem::take(&mut self.running_task().failed);
        if failed { Err(self.raise_as(self.error.kind, self.error.value)) } else { Ok(()) }
    }

    /// Removes the running task, which has no future to drop.
    #[inline(always)]
    pub(super) fn pop_bare_task(&mut self) {
        std::mem::forget(self.thread.state().tasks.pop());
    }

    #[inline(always)]
    pub(super) fn push_task(&mut self, future: Option<Pin<Box<dyn Future<Output = NativeResult>>>>, role: Role) {
        let state = self.thread.state();
        let base = state.offset_of(self.base);
        state.tasks.push(TaskRecord { future, sequel: None, base, wait: None, role, failed: false });
    }

    #[inline(always)]
    pub(crate) fn divert(&mut self, step: Step) -> NativeResult {
        self.next_step = step;
        Ok(Return::DIVERTED)
    }

    /// Ends the running native function by calling its first value with the rest, in its place.
    pub fn tail_call(&mut self) -> NativeResult {
        let callee = self.arg(1);
        self.args_mut().rotate_left(1);
        self.pop();
        // SAFETY: the function slot is below the frame, whose values are now the arguments.
        let step = unsafe {
            let slot = self.base.sub(1);
            let link = Link::load(slot);
            callee.store(slot);
            self.begin_call(slot, link)
        };
        self.divert(step)
    }

    #[inline(always)]
    pub(super) fn running_task(&mut self) -> &mut TaskRecord {
        self.thread.state().tasks.last_mut().expect("the frame has a task")
    }

    #[inline(always)]
    pub(super) fn poll_task(&mut self) -> Step {
        let Some(mut future) = self.running_task().future.take() else {
            let Some(sequel) = self.running_task().sequel else { return Step::Stop(Stop::Finished) };
            self.pop_bare_task();
            let result = sequel(self);
            return self.after_native(result);
        };
        // The task may switch threads, or start another task in its frame, before it hands control back.
        let (thread, index) = (self.thread, self.thread.state().tasks.len() - 1);
        let outer = POLLING.replace(self);
        let polled = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        POLLING.set(outer);
        match polled {
            Poll::Pending => {
                thread.state().tasks[index].future = Some(future);
                self.next_step
            }
            Poll::Ready(result) => {
                let role = thread.state().tasks.remove(index).role;
                self.end_role(thread, role);
                self.after_native(result)
            }
        }
    }

    #[inline(always)]
    pub(super) fn begin_task_call(&mut self, args: usize, wait: Wait) -> Result<Step, Raised> {
        let distance =
            self.arg_count().checked_sub(args).filter(|&below| below > 0).expect("a function and its arguments");
        if let Err(raised) = self.enter_nesting() {
            self.set_arg_count(distance - 1);
            return Err(raised);
        }
        self.thread.state().unyieldable += u16::from(!wait.yieldable);
        self.running_task().wait = Some(wait);
        // SAFETY: the function and its arguments are the last values of the frame.
        Ok(unsafe { self.begin_call(self.base.add(distance - 1), Link::new(Target::Task(distance as u32))) })
    }

    /// Undoes what beginning the call of the running task did.
    #[inline(always)]
    pub(super) fn end_task_call(&mut self) -> Wait {
        let wait = self.running_task().wait.take().expect("the task made a call");
        self.leave_nesting();
        self.thread.state().unyieldable -= u16::from(!wait.yieldable);
        wait
    }

    #[inline(always)]
    pub(super) fn return_to_task(&mut self, distance: u32, count: u32) -> Step {
        self.base = self.base.wrapping_sub(distance as usize);
        let wait = self.end_task_call();
        self.set_arg_count(distance as usize - 1 + wait.results.unwrap_or(count) as usize);
        Step::PollTask
    }

    #[inline(always)]
    pub(crate) fn begin_host_call(&mut self, args: usize, wait: Wait) -> Step {
        self.push_task(None, Role::Plain);
        self.begin_task_call(args, wait).unwrap_or_else(|_| {
            self.running_task().failed = true;
            Step::PollTask
        })
    }

    #[inline(always)]
    pub(crate) fn end_host_call(&mut self) -> Result<(), ErrorKind> {
        let failed = self.running_task().failed;
        self.pop_bare_task();
        if !failed {
            return Ok(());
        }
        let error = std::mem::take(&mut self.error);
        self.push(error.value);
        Err(error.kind)
    }

    /// Replaces the operands with the result and returns true, or with the call of a metamethod.
    pub fn begin_operation(&mut self, operation: Operation) -> Result<bool, Raised> {
        let below = self.arg_count() - operation.operands();
        let operands = pad_operands(&self.args()[below..]);
        let outcome = self.operate(operation, operands).map_err(|fault| self.raise_fault(fault, None))?;
        self.set_arg_count(below);
        match outcome {
            Outcome::Done(result) => self.push(result),
            Outcome::Call { handler, receiver } => {
                let call: [Value; 4] = [handler, receiver, operands[1], operands[2]];
                call[..=operation.handler_args()].iter().for_each(|&value| self.push(value));
            }
        }
        Ok(matches!(outcome, Outcome::Done(_)))
    }

    /// Replaces the last value of the frame, which a `__tostring` has returned, with its string.
    #[inline]
    pub fn end_stringify(&mut self) -> Result<(), Raised> {
        let position = self.arg_count();
        if !crate::concat::is_text(self.arg(position)) {
            return Err(self.error("'__tostring' must return a string"));
        }
        self.check_str(position).map(drop)
    }

    fn begin_stringify(&mut self) -> bool {
        let handler = self.metamethod(self.arg(self.arg_count()), Event::ToString);
        if !handler.is_nil() {
            self.insert_arg(self.arg_count(), handler);
        }
        !handler.is_nil()
    }
}

//! Fibers: native functions that call Lua from the middle of ordinary code, as C functions and a host's closures do.
//!
//! Such a function runs on a stack of its own, and so does the Lua code that it calls, as long as that simply returns.
//! The VM keeps nothing on the machine's stack between steps. So before a collection, an error or a yield, each fiber
//! can hand its step outwards, suspend, and wait as a task; the host's loop then takes the step with no fiber running.

use std::cell::Cell;
use std::convert::Infallible;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::task::POLLING;
use super::{Role, Step, Stop, Wait};
use crate::{NativeResult, Raised, Return, Thread, Vm};

/// What C code can count on in a process's main thread. Only the pages that it touches take memory.
const STACK_BYTES: usize = 8 << 20;
/// Enough for the deepest nesting of calls.
const MAX_IDLE_FIBERS: u32 = super::MAX_DEPTH;

/// What becomes of a fiber's frames when an error passes the call that they wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FiberFrames {
    /// They are C's, and expect to be jumped over.
    Disposable,
    /// They may have destructors, so their stack is never reused. Calls made with [`Wait::by_host`] always return.
    Pinned,
}

/// Why a fiber has switched back.
#[derive(Clone, Copy)]
enum Signal {
    Returned,
    Abandoned,
    /// Its task waits for a call, which goes on with the VM's `next_step`.
    Waiting,
}

/// Takes a closure from an address, and runs it.
type Starter = unsafe fn(*mut ()) -> NativeResult;

/// What the two sides of a switch tell each other.
pub(crate) struct Exchange {
    yielder: Cell<*const Yielder<(), Signal>>,
    job: Cell<Option<(Starter, *mut ())>>,
    result: Cell<NativeResult>,
    thread: Cell<Option<Thread>>,
    /// The place among its thread's tasks, from the first time that it waits.
    task: Cell<Option<usize>>,
}

impl Exchange {
    /// Runs on the fiber.
    #[inline(always)]
    fn switch_back(&self, signal: Signal) {
        // SAFETY: the fiber stored its yielder when it started, and the yielder lives as long as it does.
        unsafe { &*self.yielder.get() }.suspend(signal);
    }

    #[inline(always)]
    fn take_result(&self) -> NativeResult {
        self.result.replace(Ok(Return::NOTHING))
    }
}

struct FiberData {
    /// `None` only while it is being replaced.
    coroutine: Option<Coroutine<(), Signal, Infallible>>,
    exchange: Box<Exchange>,
    next_idle: Option<Box<FiberData>>,
    idle_below: u32,
}

thread_local! {
    static IDLE: Cell<Option<Box<FiberData>>> = const { Cell::new(None) };
}

impl FiberData {
    #[cold]
    fn new() -> Option<Box<Self>> {
        let exchange = Box::new(Exchange {
            yielder: Cell::new(ptr::null()),
            job: Cell::new(None),
            result: Cell::new(Ok(Return::NOTHING)),
            thread: Cell::new(None),
            task: Cell::new(None),
        });
        let mut fiber = Box::new(Self { coroutine: None, exchange, next_idle: None, idle_below: 0 });
        fiber.start_on(DefaultStack::new(STACK_BYTES).ok()?);
        Some(fiber)
    }

    fn start_on(&mut self, stack: DefaultStack) {
        let exchange = NonNull::from(&*self.exchange);
        self.coroutine = Some(Coroutine::with_stack(stack, move |yielder, ()| {
            // SAFETY: the exchange is boxed, and outlives the coroutine.
            let exchange = unsafe { exchange.as_ref() };
            exchange.yielder.set(yielder);
            loop {
                let (start, closure) = exchange.job.get().expect("an idle fiber is resumed with a job");
                // SAFETY: `run_on_fiber` pairs the two, and gives up the closure.
                exchange.result.set(unsafe { start(closure) });
                exchange.switch_back(Signal::Returned);
            }
        }));
    }

    /// Forgets the frames, which are disposable or only the idle loop.
    fn take_stack(&mut self) -> Option<DefaultStack> {
        let mut coroutine = self.coroutine.take()?;
        if coroutine.started() {
            // SAFETY: such frames have no destructors, and nothing else refers to them.
            unsafe { coroutine.force_reset() };
        } else {
            coroutine.force_unwind();
        }
        Some(coroutine.into_stack())
    }

    #[inline(always)]
    fn resume(&mut self, vm: &mut Vm) -> Signal {
        vm.fiber = Some(NonNull::from(&*self.exchange));
        // The fiber changes the VM through a pointer of its own.
        std::hint::black_box(ptr::from_mut(vm));
        let CoroutineResult::Yield(signal) = self.coroutine.as_mut().expect("a fiber has a stack").resume(());
        vm.fiber = None;
        signal
    }

    #[inline(always)]
    fn retire(mut self: Box<Self>) {
        // While its thread ends, the fiber is simply dropped.
        _ = IDLE.try_with(|idle| {
            let next = idle.take();
            self.idle_below = next.as_ref().map_or(0, |next| next.idle_below + 1);
            if self.idle_below >= MAX_IDLE_FIBERS {
                return idle.set(next);
            }
            mem::forget(mem::replace(&mut self.next_idle, next));
            mem::forget(idle.replace(Some(self)));
        });
    }

    #[inline(never)]
    fn become_task(self: Box<Self>, frames: FiberFrames) -> NativeResult {
        let (thread, task) = self.exchange.thread.get().zip(self.exchange.task.get()).expect("it waits for a call");
        thread.state().tasks[task].future = Some(Box::pin(Suspended { fiber: Some(self), frames }));
        Ok(Return::DIVERTED)
    }

    #[cold]
    fn discard_frames(mut self: Box<Self>) {
        let stack = self.take_stack().expect("a fiber has a stack");
        self.start_on(stack);
        self.retire();
    }
}

impl Drop for FiberData {
    fn drop(&mut self) {
        self.take_stack();
    }
}

/// A fiber that waits for a call.
struct Suspended {
    fiber: Option<Box<FiberData>>,
    frames: FiberFrames,
}

impl Future for Suspended {
    type Output = NativeResult;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<NativeResult> {
        let (vm, fiber) = (POLLING.get(), self.fiber.as_mut().expect("kept until the function ends"));
        // SAFETY: the VM lends itself to the task that it polls.
        let signal = fiber.resume(unsafe { &mut *vm });
        let result = fiber.exchange.take_result();
        match signal {
            Signal::Waiting => return Poll::Pending,
            Signal::Returned => self.fiber.take().into_iter().for_each(FiberData::retire),
            Signal::Abandoned => {}
        }
        Poll::Ready(result)
    }
}

impl Drop for Suspended {
    fn drop(&mut self) {
        match (self.fiber.take(), self.frames) {
            (Some(fiber), FiberFrames::Disposable) => fiber.discard_frames(),
            (fiber, _) => mem::forget(fiber),
        }
    }
}

impl Vm {
    /// Continues the running native function as `body`, which reaches this VM through a pointer and may use
    /// [`Vm::call_from_fiber`].
    #[inline(always)]
    pub fn run_on_fiber<F: FnOnce() -> NativeResult + 'static>(
        &mut self,
        frames: FiberFrames,
        body: F,
    ) -> NativeResult {
        let idle = IDLE.try_with(|idle| {
            let mut fiber = idle.take()?;
            mem::forget(idle.replace(fiber.next_idle.take()));
            Some(fiber)
        });
        let Some(mut fiber) = idle.ok().flatten().or_else(FiberData::new) else { return Err(self.out_of_memory()) };
        let mut body = ManuallyDrop::new(body);
        // SAFETY: the fiber reads the closure once, before this function goes on.
        let start: Starter = |body| unsafe { body.cast::<F>().read()() };
        fiber.exchange.job.set(Some((start, (&raw mut body).cast())));
        fiber.exchange.thread.set(Some(self.thread));
        fiber.exchange.task.set(None);
        let polling = POLLING.get();
        let signal = fiber.resume(self);
        let result = fiber.exchange.take_result();
        match signal {
            Signal::Returned => fiber.retire(),
            Signal::Abandoned => fiber.discard_frames(),
            Signal::Waiting => {
                // It may have switched back from inside a task of another VM.
                POLLING.set(polling);
                return fiber.become_task(frames);
            }
        }
        result
    }

    /// The thread whose native function is running on a fiber, if one is.
    #[inline(always)]
    pub fn fiber_thread(&self) -> Option<Thread> {
        // SAFETY: the pointer is set only while its fiber runs.
        unsafe { self.fiber?.as_ref() }.thread.get()
    }

    /// Calls the function below the last `args` values of the frame, as [`Task::call`] and its variants do.
    ///
    /// # Safety
    /// A fiber of `vm` must be running, with its own thread current. Afterwards, no reference to the VM from before may
    /// be used, nor any value that nothing kept alive.
    #[inline(always)]
    pub unsafe fn call_from_fiber(vm: *mut Self, args: usize, wait: Wait) -> Result<(), Raised> {
        // SAFETY: the caller's promise. While the fiber is suspended, `this` is not in use.
        let (this, exchange) = unsafe { (&mut *vm, (*vm).fiber.expect("a fiber is running").as_ref()) };
        let (is_task, tasks) = (exchange.task.get().is_some(), &this.thread.state().tasks);
        let place = tasks.len() - usize::from(is_task);
        if !is_task {
            this.push_task(None, Role::Plain);
        }
        let outcome = match this.begin_task_call(args, wait) {
            Ok(step) if let Some(step) = if wait.yieldable { Some(step) } else { this.run_nested(step) } => {
                this.next_step = step;
                exchange.task.set(Some(place));
                // SAFETY: the same.
                return unsafe { Self::wait_on_fiber(vm, exchange) };
            }
            outcome => outcome.map(|_| ()),
        };
        if !is_task {
            this.pop_bare_task();
        }
        outcome
    }

    /// Runs until the fiber's call returns, or else up to a step that no fiber may be running for.
    #[inline(always)]
    fn run_nested(&mut self, step: Step) -> Option<Step> {
        let (fiber, was_nested) = (self.fiber.take(), mem::replace(&mut self.is_nested, true));
        let stop = self.run(step);
        (self.fiber, self.is_nested) = (fiber, was_nested);
        match stop {
            Stop::Finished => None,
            Stop::Unwind => Some(Step::Raise),
            Stop::Collect => Some(Step::Stop(stop)),
        }
    }

    /// # Safety
    /// As for [`Vm::call_from_fiber`].
    #[inline(never)]
    unsafe fn wait_on_fiber(vm: *mut Self, exchange: &Exchange) -> Result<(), Raised> {
        let polling = POLLING.get();
        exchange.switch_back(Signal::Waiting);
        POLLING.set(polling);
        // SAFETY: the VM is polling the fiber's task.
        unsafe { (*vm).outcome_of_wait() }
    }

    /// Ends the native function with `result` from anywhere on its fiber, as `longjmp` would.
    ///
    /// # Safety
    /// A fiber of `vm` must be running, whose frames are [`FiberFrames::Disposable`].
    pub unsafe fn abandon_fiber(vm: *mut Self, result: NativeResult) -> ! {
        // SAFETY: the caller's promise.
        let exchange = unsafe { (*vm).fiber.expect("a fiber is running").as_ref() };
        exchange.result.set(result);
        exchange.switch_back(Signal::Abandoned);
        unreachable!("an abandoned fiber starts afresh")
    }
}

//! Fibers: native functions that call Lua from the middle of ordinary code, as C functions and a host's closures do.
//!
//! Such a function runs on a stack of its own. To call Lua it suspends that stack and continues as a task, so the VM
//! can still leave the arena to collect. One that never calls Lua costs two switches of stack and no allocation.

use std::cell::Cell;
use std::convert::Infallible;
use std::mem::{self, ManuallyDrop};
use std::ptr::{self, NonNull};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::task::POLLING;
use super::{Task, Wait};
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
enum Signal {
    Returned(NativeResult),
    Abandoned(NativeResult),
    Call { args: usize, wait: Wait },
}

/// Takes a closure from an address, and runs it.
type Starter = unsafe fn(*mut ()) -> NativeResult;

/// What the two sides of a switch tell each other.
pub(crate) struct Exchange {
    yielder: Cell<*const Yielder<(), ()>>,
    job: Cell<Option<(Starter, *mut ())>>,
    signal: Cell<Signal>,
    reply: Cell<Result<(), Raised>>,
    thread: Cell<Option<Thread>>,
}

impl Exchange {
    /// Runs on the fiber.
    #[inline(always)]
    fn switch_back(&self, signal: Signal) {
        self.signal.set(signal);
        // SAFETY: the fiber stored its yielder when it started, and the yielder lives as long as it does.
        unsafe { &*self.yielder.get() }.suspend(());
    }
}

struct FiberData {
    /// `None` only while it is being replaced.
    coroutine: Option<Coroutine<(), (), Infallible>>,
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
            signal: Cell::new(Signal::Returned(Ok(Return::NOTHING))),
            reply: Cell::new(Ok(())),
            thread: Cell::new(None),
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
                exchange.switch_back(Signal::Returned(unsafe { start(closure) }));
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
        // The fiber may switch back from inside a task of another VM.
        let polling = POLLING.get();
        vm.fiber = Some(NonNull::from(&*self.exchange));
        // The fiber changes the VM through a pointer of its own.
        std::hint::black_box(ptr::from_mut(vm));
        self.coroutine.as_mut().expect("a fiber has a stack").resume(());
        vm.fiber = None;
        POLLING.set(polling);
        self.exchange.signal.replace(Signal::Returned(Ok(Return::NOTHING)))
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

// SAFETY: a task must be `Send` only so that it holds no values, and `Vm::call_from_fiber` asks that of the frames.
unsafe impl Send for Suspended {}

impl Suspended {
    async fn serve(mut self, mut task: Task, mut args: usize, mut wait: Wait) -> NativeResult {
        loop {
            let reply = task.call_as(args, wait).await;
            let fiber = self.fiber.as_mut().expect("kept until the function ends");
            fiber.exchange.reply.set(reply);
            (args, wait) = match fiber.resume(task.vm()) {
                Signal::Call { args, wait } => (args, wait),
                Signal::Abandoned(result) => return result,
                Signal::Returned(result) => {
                    self.fiber.take().into_iter().for_each(FiberData::retire);
                    return result;
                }
            };
        }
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
        match fiber.resume(self) {
            Signal::Returned(result) => {
                fiber.retire();
                result
            }
            Signal::Abandoned(result) => {
                fiber.discard_frames();
                result
            }
            Signal::Call { args, wait } => self.suspend_fiber(Suspended { fiber: Some(fiber), frames }, args, wait),
        }
    }

    #[inline(never)]
    fn suspend_fiber(&mut self, fiber: Suspended, args: usize, wait: Wait) -> NativeResult {
        self.suspend(move |task| fiber.serve(task, args, wait))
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
        // SAFETY: the caller's promise.
        let exchange = unsafe { (*vm).fiber.expect("a fiber is running").as_ref() };
        let polling = POLLING.get();
        exchange.switch_back(Signal::Call { args, wait });
        POLLING.set(polling);
        exchange.reply.replace(Ok(()))
    }

    /// Ends the native function with `result` from anywhere on its fiber, as `longjmp` would.
    ///
    /// # Safety
    /// A fiber of `vm` must be running, whose frames are [`FiberFrames::Disposable`].
    pub unsafe fn abandon_fiber(vm: *mut Self, result: NativeResult) -> ! {
        // SAFETY: the caller's promise.
        unsafe { (*vm).fiber.expect("a fiber is running").as_ref() }.switch_back(Signal::Abandoned(result));
        unreachable!("an abandoned fiber starts afresh")
    }
}

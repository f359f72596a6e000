//! The poll: one compare, at function entries and loop back edges, that serves stack growth, collection and interrupts.
//!
//! Code compares a stack address with `limit`. That is the end of the stack, or 0 while a request is waiting.

use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use crate::sample::Ticks;
use crate::{Value, Vm};

#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Request {
    Collect = 1,
    /// A hook was set, so the interpreter must leave its fast loop.
    Hook = 2,
    /// Raises `interrupted!` once.
    Interrupt = 4,
    /// Raises an error that nothing in Lua can catch.
    Terminate = 8,
    /// Calls the profiler.
    Sample = 16,
}

#[derive(Default)]
pub(crate) struct Poll {
    limit: AtomicUsize,
    requests: AtomicU32,
    stack_limit: AtomicUsize,
}

impl Poll {
    #[inline(always)]
    pub(crate) fn is_due(&self, stack_address: *const Value) -> bool {
        stack_address as usize > self.limit.load(Relaxed)
    }

    #[cold]
    pub(crate) fn request(&self, request: Request) {
        if !self.is_requested(request) {
            self.requests.fetch_or(request as u32, SeqCst);
        }
        self.limit.store(0, Relaxed);
    }

    #[inline]
    pub(crate) fn is_requested(&self, request: Request) -> bool {
        self.requests.load(Relaxed) & request as u32 != 0
    }

    #[inline]
    pub(crate) fn has_requests(&self) -> bool {
        self.requests.load(Relaxed) != 0
    }

    /// Drops a request, and returns whether it was waiting.
    pub(crate) fn withdraw(&self, request: Request) -> bool {
        let waiting = self.is_requested(request);
        if waiting {
            self.requests.fetch_and(!(request as u32), SeqCst);
        }
        self.rearm();
        waiting
    }

    #[inline]
    pub(crate) fn set_stack_limit(&self, limit: *const Value) {
        self.stack_limit.store(limit as usize, Relaxed);
        self.rearm();
    }

    /// Reads the requests last, so that one made by a signal handler meanwhile is not lost.
    #[inline]
    fn rearm(&self) {
        self.limit.store(self.stack_limit.load(Relaxed), Relaxed);
        std::sync::atomic::compiler_fence(SeqCst);
        if self.has_requests() {
            self.limit.store(0, Relaxed);
        }
    }
}

/// Reaches a VM from a signal handler or another thread. It does nothing once the VM is gone.
#[derive(Clone, Default)]
pub struct Interrupter(Arc<Target>);

#[derive(Default)]
struct Target {
    vm: AtomicPtr<Vm>,
    users: AtomicUsize,
    ticks: Ticks,
}

impl Interrupter {
    /// Makes the running code raise the error `interrupted!`.
    pub fn interrupt(&self) {
        self.send(Request::Interrupt);
    }

    /// Stops the running code with an error that reaches the host past every `pcall`, handler and finalizer. It keeps
    /// stopping code until [`Vm::cancel_interrupts`]. From another thread, repeat it until the code has stopped: a
    /// request that races with a coroutine switch is seen only at the next one.
    pub fn terminate(&self) {
        self.send(Request::Terminate);
    }

    /// Counts a tick of a profiler's timer, which interrupted the instruction at `address`. The running code hands it to
    /// the sampler at its next poll.
    pub fn tick(&self, address: usize) {
        self.with_vm(|vm| {
            // SAFETY: the VM is alive, and its `base` is a word that is only compared.
            let (base, poll) = unsafe { (AtomicPtr::from_ptr(&raw mut (*vm).base).load(Relaxed), &(*vm).poll) };
            self.0.ticks.note(address, base.addr());
            poll.request(Request::Sample);
        });
    }

    pub(crate) fn ticks(&self) -> &Ticks {
        &self.0.ticks
    }

    fn send(&self, request: Request) {
        // SAFETY: the VM is alive, and its poll is atomic.
        self.with_vm(|vm| unsafe { &(*vm).poll }.request(request));
    }

    /// The VM lives for as long as `work` runs, since `detach` waits for every user that saw the pointer.
    fn with_vm(&self, work: impl FnOnce(*mut Vm)) {
        self.0.users.fetch_add(1, SeqCst);
        let vm = self.0.vm.load(SeqCst);
        if !vm.is_null() {
            work(vm);
        }
        self.0.users.fetch_sub(1, SeqCst);
    }

    pub(crate) fn detach(&self) {
        self.0.vm.store(ptr::null_mut(), SeqCst);
        while self.0.users.load(SeqCst) != 0 {
            std::hint::spin_loop();
        }
    }
}

impl Vm {
    pub const POLL_LIMIT_OFFSET: i32 = (offset_of!(Vm, poll) + offset_of!(Poll, limit)) as i32;

    pub fn interrupter(&mut self) -> Interrupter {
        let vm = ptr::from_mut(self);
        self.interrupter.0.vm.store(vm, SeqCst);
        self.interrupter.clone()
    }

    /// Forgets interrupts and terminations that have been asked for.
    pub fn cancel_interrupts(&mut self) {
        self.poll.withdraw(Request::Interrupt);
        self.poll.withdraw(Request::Terminate);
    }

    /// Whether a library function in a long loop should stop and call [`Vm::check_interrupt`].
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.poll.is_requested(Request::Interrupt) || self.poll.is_requested(Request::Terminate)
    }
}

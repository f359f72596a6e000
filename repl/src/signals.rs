//! Ctrl-C while Lua code runs.

use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

use mihir_vm::Interrupter;

/// The VM that is running, for the handlers to reach.
static TARGET: AtomicPtr<Interrupter> = AtomicPtr::new(ptr::null_mut());

/// Runs `work`. As in `lua`, the first Ctrl-C raises an error and a second ends the process.
pub fn interruptible<R>(interrupter: &Interrupter, work: impl FnOnce() -> R) -> R {
    TARGET.store(ptr::from_ref(interrupter).cast_mut(), Ordering::SeqCst);
    let previous = install(libc::SIGINT, interrupt, libc::SA_RESETHAND);
    let result = work();
    restore(libc::SIGINT, &previous);
    TARGET.store(ptr::null_mut(), Ordering::SeqCst);
    result
}

extern "C" fn interrupt(_: c_int) {
    with_target(Interrupter::interrupt);
}

fn with_target(action: fn(&Interrupter)) {
    // SAFETY: the pointer is set only while its target is borrowed, by the thread that handles signals.
    unsafe { TARGET.load(Ordering::SeqCst).as_ref() }.inspect(|interrupter| action(interrupter));
}

/// Returns the previous action. There is no `SA_RESTART`, so a blocked read gives way to the interrupt.
fn install(signal: c_int, handler: extern "C" fn(c_int), flags: c_int) -> libc::sigaction {
    // SAFETY: zeroes make a valid action, and the handlers only touch atomics and call what a handler may.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        let mut previous = action;
        (action.sa_sigaction, action.sa_flags) = (handler as usize, flags);
        libc::sigaction(signal, &action, &mut previous);
        previous
    }
}

fn restore(signal: c_int, action: &libc::sigaction) {
    // SAFETY: the action is one that `sigaction` gave.
    unsafe { libc::sigaction(signal, action, ptr::null_mut()) };
}

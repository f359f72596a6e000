//! Signals that stop Lua code: Ctrl-C, and the one that ends a wait at the time limit.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::{mem, ptr};

use mihir_vm::Interrupter;

/// The VM that is running, for the handlers to reach.
static TARGET: AtomicPtr<Interrupter> = AtomicPtr::new(ptr::null_mut());

/// Whether the process has a REPL, whose state no Ctrl-C may destroy.
static OUTLASTS: AtomicBool = AtomicBool::new(false);
/// Whether the running code has had its chance to stop.
static WARNED: AtomicBool = AtomicBool::new(false);
/// How long code may take to handle an interrupt in the REPL before it is stopped by force.
const GRACE_SECONDS: u32 = 1;

/// From now on Ctrl-C stops the running code, even code that catches the error, but never the process.
pub fn outlast_ctrl_c() {
    OUTLASTS.store(true, Ordering::SeqCst);
    install(libc::SIGINT, insist, 0);
    install(libc::SIGALRM, insist, 0);
    mihir_lualib::share_interrupts_of_commands();
}

/// Runs `work`, in which Ctrl-C raises an error. Outside the REPL a second one ends the process, as in `lua`.
pub fn interruptible<R>(interrupter: &Interrupter, work: impl FnOnce() -> R) -> R {
    TARGET.store(ptr::from_ref(interrupter).cast_mut(), Ordering::SeqCst);
    let previous = (!OUTLASTS.load(Ordering::SeqCst)).then(|| install(libc::SIGINT, interrupt, libc::SA_RESETHAND));
    let result = work();
    previous.inspect(|previous| restore(libc::SIGINT, previous));
    TARGET.store(ptr::null_mut(), Ordering::SeqCst);
    if WARNED.swap(false, Ordering::SeqCst) {
        set_alarm(0);
    }
    result
}

/// Gives a function for other threads, which makes a system call that this thread waits in fail.
pub fn waker() -> impl Fn() + Send {
    extern "C" fn do_nothing(_: c_int) {}
    // SAFETY: no preconditions.
    let thread = unsafe { libc::pthread_self() };
    move || {
        install(libc::SIGURG, do_nothing, 0);
        // SAFETY: only the main thread runs Lua, and it lasts as long as the process.
        unsafe { libc::pthread_kill(thread, libc::SIGURG) };
    }
}

extern "C" fn interrupt(_: c_int) {
    with_target(Interrupter::interrupt);
}

extern "C" fn insist(_: c_int) {
    with_target(|interrupter| {
        if WARNED.swap(true, Ordering::SeqCst) {
            interrupter.terminate();
        } else {
            interrupter.interrupt();
            set_alarm(GRACE_SECONDS);
        }
    });
}

/// Zero cancels it.
fn set_alarm(seconds: u32) {
    // SAFETY: `alarm` has no preconditions, and a signal handler may call it.
    unsafe { libc::alarm(seconds) };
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

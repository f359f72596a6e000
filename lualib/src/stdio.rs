//! The process's standard streams, shared with C code through C's own buffers.
//!
//! A line that `print` writes must reach its reader even if the program then spins or blocks, but one system call per
//! line would dominate a program that prints a lot. So lines are flushed one by one until they come in a burst. The
//! rest of a burst stays in the buffer, which a helper thread flushes a moment later. Whatever could reveal the delay
//! by overtaking those lines, such as standard error or a child process, calls [`flush_printed_lines`] first.

use std::cell::Cell;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::io::CFile;

/// This many lines within `BURST_WINDOW` make a burst.
const BURST_LINES: u32 = 32;
const BURST_WINDOW: Duration = Duration::from_millis(2);
/// The longest that a printed line waits in the buffer.
const FLUSH_DELAY: Duration = Duration::from_millis(5);

/// Whether the helper thread owes standard output a flush.
static FLUSH_OWED: AtomicBool = AtomicBool::new(false);
/// Whether the helper thread is out of use: a forked child has none, and `exit` flushes without taking the lock.
static RETIRED: AtomicBool = AtomicBool::new(false);

/// Writes to standard output's buffer. As in Lua, only `io.write` reports failures.
pub fn write_stdout(bytes: &[u8]) {
    let _ = CFile::stdout().write(bytes);
}

pub fn flush_stdout() {
    let _ = CFile::stdout().flush();
}

/// Flushes standard output and every open file.
pub fn flush_all_streams() {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Writes to standard error, after any lines that were printed before.
pub fn write_stderr(bytes: &[u8]) {
    let _ = CFile::stderr().write(bytes);
}

/// Appends the next line of standard input, with its line break, to `line`. Returns false at the end of the input.
pub fn read_stdin_line(line: &mut Vec<u8>) -> io::Result<bool> {
    CFile::stdin().read_line(usize::MAX, |bytes| {
        line.extend_from_slice(bytes);
        !bytes.is_empty()
    })
}

/// Sends the lines written so far to their reader, at once or within `FLUSH_DELAY`.
pub(crate) fn deliver_line() {
    if FLUSH_OWED.load(Ordering::SeqCst) {
        return;
    }
    match ends_burst_window().then(flusher).flatten() {
        Some(flusher) => {
            FLUSH_OWED.store(true, Ordering::SeqCst);
            flusher.unpark();
        }
        None => flush_stdout(),
    }
}

/// Flushes printed lines that are still waiting in the buffer.
#[inline]
pub extern "C" fn flush_printed_lines() {
    if FLUSH_OWED.load(Ordering::SeqCst) {
        flush_stdout();
    }
}

/// Counts a line, and tells whether it completes a burst.
fn ends_burst_window() -> bool {
    thread_local! {
        static WINDOW: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
    }
    let (start, lines) = WINDOW.take().unwrap_or_else(|| (Instant::now(), 0));
    if lines + 1 < BURST_LINES {
        WINDOW.set(Some((start, lines + 1)));
        return false;
    }
    start.elapsed() < BURST_WINDOW
}

/// The helper thread, started on first use.
fn flusher() -> Option<&'static Thread> {
    extern "C" fn retire() {
        RETIRED.store(true, Ordering::SeqCst);
        settle_flush();
    }
    static FLUSHER: OnceLock<Option<Thread>> = OnceLock::new();
    if RETIRED.load(Ordering::SeqCst) {
        return None;
    }
    let start = || {
        // SAFETY: the handlers are plain functions that live as long as the process.
        unsafe {
            libc::pthread_atfork(Some(flush_printed_lines), None, Some(retire));
            libc::atexit(retire);
        }
        let spawned = thread::Builder::new().stack_size(64 * 1024).spawn(flush_when_owed);
        spawned.ok().map(|handle| handle.thread().clone())
    };
    FLUSHER.get_or_init(start).as_ref()
}

fn flush_when_owed() {
    // A signal must interrupt the thread that runs Lua.
    // SAFETY: the set is filled before it is read.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        libc::sigdelset(&mut signals, libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
    loop {
        thread::park();
        thread::sleep(FLUSH_DELAY);
        settle_flush();
    }
}

/// Under the stream's lock no line can be written between the flush and the clearing of the flag.
fn settle_flush() {
    CFile::stdout().while_locked(|| {
        flush_printed_lines();
        FLUSH_OWED.store(false, Ordering::SeqCst);
    });
}

//! `--timeout`. The VM stops Lua code; a signal ends a wait in a system call, and a process that is stuck
//! in C code is ended from outside.

use std::thread;
use std::time::Duration;

use mihir_lualib::Watchdog;
use mihir_lualib::stdio::{flush_all_streams, flush_stdout};
use mihir_vm::Interrupter;

use crate::failure::Failure;
use crate::signals;

/// How long the VM has to stop by itself, and then once its waits fail.
const PATIENCE: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_millis(300);
const FLUSH_TIME: Duration = Duration::from_millis(100);

pub struct Timer {
    watchdog: Watchdog,
    limit: Duration,
}

impl Timer {
    pub fn new(interrupter: Interrupter, limit: Duration, program: &[u8]) -> Result<Self, Failure> {
        let last_words = [program, b": ", message(limit).as_bytes(), b"\n"].concat();
        let wake = signals::waker();
        let watchdog = Watchdog::new(interrupter, move |overrun| {
            if overrun > GRACE {
                end_process(&last_words);
            } else if overrun > PATIENCE {
                wake();
            }
        });
        let watchdog = watchdog.map_err(|error| Failure::new(format!("cannot start the timer: {error}")))?;
        Ok(Self { watchdog, limit })
    }

    pub fn start(&self) {
        self.watchdog.arm(self.limit);
    }

    pub fn stop(&self) {
        self.watchdog.disarm();
    }

    /// Fails if the time has run out.
    pub fn check(&self) -> Result<(), Failure> {
        if self.watchdog.has_expired() { Err(Failure::new(message(self.limit))) } else { Ok(()) }
    }
}

fn message(limit: Duration) -> String {
    format!("time limit of {} s exceeded", limit.as_secs_f64())
}

/// The stuck thread may hold the lock of any stream, so nothing here waits for one.
fn end_process(last_words: &[u8]) -> ! {
    _ = thread::Builder::new().spawn(|| {
        flush_stdout();
        flush_all_streams();
    });
    thread::sleep(FLUSH_TIME);
    // SAFETY: the pointer and the length are those of a slice.
    unsafe {
        libc::write(libc::STDERR_FILENO, last_words.as_ptr().cast(), last_words.len());
        libc::_exit(libc::EXIT_FAILURE)
    }
}

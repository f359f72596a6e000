//! Time limits. A thread sleeps until the deadline and then terminates the VM, so running code pays nothing.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use mihir_vm::Interrupter;

/// A termination is repeated this often until the code has stopped.
const REPEAT_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Plan {
    deadline: Option<Instant>,
    has_expired: bool,
    /// When the thread will next look by itself. Only an earlier deadline has to wake it.
    next_check: Option<Instant>,
    is_dropped: bool,
}

#[derive(Default)]
struct Shared {
    plan: Mutex<Plan>,
    changed: Condvar,
}

impl Shared {
    fn plan(&self) -> MutexGuard<'_, Plan> {
        self.plan.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn watch(&self, interrupter: &Interrupter, on_overrun: impl Fn(Duration)) {
        let mut plan = self.plan();
        while !plan.is_dropped {
            let now = Instant::now();
            plan.next_check = plan.deadline;
            if let Some(overrun) = plan.deadline.and_then(|deadline| now.checked_duration_since(deadline)) {
                (plan.has_expired, plan.next_check) = (true, Some(now + REPEAT_INTERVAL));
                interrupter.terminate();
                on_overrun(overrun);
            }
            let pause = plan.next_check.map_or(Duration::MAX, |check| check - now);
            (plan, _) = self.changed.wait_timeout(plan, pause).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

pub struct Watchdog(Arc<Shared>);

impl Watchdog {
    /// For as long as code runs past a deadline, the thread calls `on_overrun` with how late it is.
    pub fn new(interrupter: Interrupter, on_overrun: impl Fn(Duration) + Send + 'static) -> io::Result<Self> {
        let watchdog = Self(Arc::default());
        let shared = watchdog.0.clone();
        thread::Builder::new().name("mihir-watchdog".into()).spawn(move || shared.watch(&interrupter, on_overrun))?;
        Ok(watchdog)
    }

    /// Terminates whatever runs once `limit` has passed.
    pub fn arm(&self, limit: Duration) {
        let mut plan = self.0.plan();
        plan.deadline = Instant::now().checked_add(limit);
        if plan.next_check.is_none_or(|check| plan.deadline < Some(check)) {
            plan.next_check = plan.deadline;
            self.0.changed.notify_one();
        }
    }

    pub fn has_expired(&self) -> bool {
        self.0.plan().has_expired
    }

    /// Returns whether the limit was reached, in which case the VM needs `cancel_interrupts` before it runs again.
    pub fn disarm(&self) -> bool {
        let mut plan = self.0.plan();
        plan.deadline = None;
        std::mem::take(&mut plan.has_expired)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.0.plan().is_dropped = true;
        self.0.changed.notify_one();
    }
}

//! The interpreter.
//!
//! Every instruction has one general implementation, which also records feedback. Having run, it *quickens* the
//! instruction: it picks a fast form that handles just what has been seen, and that falls back on the general one
//! otherwise. So the fast forms record nothing, and yet the feedback is complete.

mod exec;
mod fast;
mod feedback;
mod field_cache;
mod forms;
mod frames;
mod general;
mod handlers;
mod idioms;
mod loops;
mod observe;
mod quicken;

pub(crate) use exec::{Body, Exec};
pub use feedback::{Callee, Feedback, Seen};
pub use loops::last_index;

//! Source to bytecode, values, the heap, frames and the interpreter.
//!
//! This crate runs without a JIT and without a standard library, and knows nothing of either beyond
//! [`compiled::Jit`] and [`Intrinsic`].
//!
//! A host owns a [`State`]. A native function gets the [`Vm`]: `stack/native.rs` has its frame, `native.rs` the checks
//! of arguments, `error.rs` raising, and `call/task.rs` how to call Lua.

pub mod bytecode;
pub mod bytes;
mod call;
pub mod compiled;
pub mod compiler;
mod concat;
mod error;
mod heap;
mod interpreter;
mod native;
pub mod number;
mod object;
mod operation;
mod poll;
mod sample;
mod stack;
mod state;
mod table;
mod value;

pub use call::{
    Delivery, FiberFrames, HookSettings, MAX_DEPTH, ResumeError, Task, Wait, next, pcall, resume, resume_wrapped,
    xpcall, yield_all,
};
pub use compiled::{JitMode, JitSettings, Report};
pub use concat::MAX_UNMADE_BYTES;
pub use error::{ErrorKind, Raised};
pub use heap::{Anchor, FreeLists, GcMode, GcSettings, Pool, PoolKind, SizeClass, address_space_bytes};
pub use interpreter::{Callee, Feedback, Seen, last_index};
pub use native::{NativeResult, Return};
pub use object::{
    ArrayError, Closure, Intrinsic, Native, NativeFn, Proto, SearchKind, Searcher, Str, TypedArray, UpvalueCell,
    Userdata, Variable,
};
pub use operation::Operation;
pub use poll::Interrupter;
pub use sample::{Activity, Sample, SampledFrame, SourceMap};
pub use stack::{Frame, Frames, Link, MAX_STACK_SLOTS, STACK_SLACK_SLOTS, Status, Thread};
pub use state::{State, Vm};
pub use table::{
    ConstructorSite, Cursor, Dependent, Event, Family, Flag, HashPart, Inherited, Meta, SetError, Shape, ShapeId,
    SlotCache, Table, TableLayout,
};
pub use value::{Tag, TagSet, Value, View};

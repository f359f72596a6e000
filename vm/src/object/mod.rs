//! The objects on the heap, tables and coroutines aside.

mod array;
mod closure;
mod data;
mod interner;
mod native;
mod proto;
mod string;
mod userdata;
mod variable;

pub use array::{ArrayError, TypedArray};
pub use closure::{Closure, UpvalueCell};
pub(crate) use closure::{ClosureData, UpvalueData};
pub(crate) use interner::Interner;
pub use native::{Intrinsic, Native, NativeFn, SearchKind, Searcher};
pub use proto::Proto;
pub use string::Str;
pub use userdata::Userdata;
pub use variable::Variable;

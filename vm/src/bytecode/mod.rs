//! Plain bytecode: what the compiler produces, `ravi.dumplua` lists and `string.dump` stores.
//!
//! Nothing here refers to the heap. The interpreter runs a private lowering of it, instruction for instruction.

mod data;
mod dump;
mod encoding;
mod function;
mod instruction;
mod listing;
mod liveness;
mod operand;
mod origin;
mod source;
mod verify;

pub(crate) use data::Record;
pub use dump::{SIGNATURE, UndumpError, dump, undump, undump_within};
pub use function::{Constant, Function, Local, Upvalue, UpvalueSource};
pub use instruction::{Flow, Instr};
pub(crate) use listing::ITEMS_PER_BATCH;
pub use listing::{describe, listing};
pub use liveness::Liveness;
pub use operand::{
    Access, ArithOp, Check, CompareOp, ConstId, Count, LoopStep, NumKind, OperandKinds, Pc, Reg, RegSet, Rk, Type,
    UnaryOp, UpvalueId,
};
pub use origin::{Origin, callee_origin, register_origin};
pub use source::short_source;
pub use verify::verify;

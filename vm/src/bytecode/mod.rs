//! Plain bytecode: what the compiler produces, `ravi.dumplua` lists and `string.dump` stores.
//!
//! Nothing here refers to the heap. The interpreter runs a private lowering of it, instruction for instruction.

mod function;
mod instruction;
mod operand;
mod origin;
mod source;

pub use function::{Constant, Function, Local, Upvalue, UpvalueSource};
pub use instruction::{Flow, Instr};
pub use operand::{
    Access, ArithOp, Check, CompareOp, ConstId, Count, LoopStep, NumKind, OperandKinds, Pc, Reg, RegSet, Rk, Type,
    UnaryOp, UpvalueId,
};
pub use origin::{Origin, callee_origin, register_origin};
pub use source::short_source;

//! Source to bytecode, values, the heap, frames and the interpreter.

pub mod bytecode;
pub mod compiler;
pub mod number;

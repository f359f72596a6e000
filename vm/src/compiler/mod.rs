//! Source text to bytecode.
//!
//! The parser builds a tree in an arena, resolving names and static types as it goes, so that errors come in source
//! order. Code generation then knows which locals are captured or reassigned. The two take turns on a huge chunk,
//! where the code assumes the worst of top-level locals.
//!
//! Only nesting that the parser counts towards its limit may recurse: chains such as `a + b + c` and `a.b.c` can be
//! any length.

mod codegen;
mod error;
mod lexer;
mod operators;
mod parser;
mod scope;
mod symbol;
mod token;
mod tree;
mod types;

use std::rc::Rc;

use bumpalo::Bump;

use crate::bytecode::{self, Function, Type};
pub use error::SyntaxError;
use parser::ChunkParser;
pub use token::KEYWORDS;
use tree::Attribute;

/// Compiles a chunk. Its main function is vararg and has one upvalue, `_ENV`.
pub fn compile(source: &[u8], chunk_name: &[u8]) -> Result<Rc<Function>, SyntaxError> {
    compile_within(source, chunk_name, usize::MAX)
}

/// As [`compile`], but fails with `not enough memory` if that would take much more than `max_bytes`.
pub fn compile_within(source: &[u8], chunk_name: &[u8], max_bytes: usize) -> Result<Rc<Function>, SyntaxError> {
    // The name and the literals are copied.
    let max_bytes = max_bytes.saturating_sub(chunk_name.len().saturating_add(source.len()));
    generate(&mut ChunkParser::new(source, &lasting_arena(source), None), chunk_name, max_bytes)
}

/// Compiles a REPL entry, whose top-level locals outlive it. `outer` holds those of earlier entries, and later ones
/// shadow earlier ones.
pub fn compile_entry(source: &[u8], chunk_name: &[u8], outer: &[Variable]) -> Result<Entry, SyntaxError> {
    let lasting = lasting_arena(source);
    let mut parser = ChunkParser::new(source, &lasting, Some(outer));
    let function = generate(&mut parser, chunk_name, usize::MAX)?;
    let (symbols, variables) = (&parser.lexer.symbols, &parser.scopes.declared);
    let declared = variables.iter().map(|variable| Variable {
        name: symbols.name(variable.name).into(),
        annotation: variable.annotation.to_type(symbols),
        is_const: variable.is_const(),
    });
    let upvalues = parser.scopes.upvalues().iter().filter_map(|capture| capture.variable.entry_index()).collect();
    let to_close = (0..variables.len()).filter(|&index| variables[index].attribute == Attribute::Close).collect();
    Ok(Entry { function, upvalues, declared: declared.collect(), to_close })
}

/// A top-level local of a REPL entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: Rc<str>,
    pub annotation: Type,
    pub is_const: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub function: Rc<Function>,
    /// The variable behind each upvalue after `_ENV`, as an index into `outer` followed by `declared`.
    pub upvalues: Vec<usize>,
    /// The entry's top-level locals. Each needs a fresh cell, which should start with a value of its type in case the
    /// entry fails before reaching the declaration.
    pub declared: Vec<Variable>,
    /// The indices in `declared` of the `<close>` locals. Their scope outlasts the entry, so the REPL must close them.
    pub to_close: Vec<usize>,
}

/// Large enough for most trees.
fn lasting_arena(source: &[u8]) -> Bump {
    const TREE_BYTES_PER_SOURCE_BYTE: usize = 12;
    Bump::with_capacity(source.len().clamp(256, 32 << 10) * TREE_BYTES_PER_SOURCE_BYTE)
}

fn generate(parser: &mut ChunkParser, chunk_name: &[u8], max_bytes: usize) -> Result<Rc<Function>, SyntaxError> {
    let function = codegen::generate(parser, chunk_name, max_bytes).map_err(|fault| fault.in_chunk(chunk_name))?;
    debug_assert_eq!(bytecode::verify(&function), Ok(()));
    Ok(function)
}

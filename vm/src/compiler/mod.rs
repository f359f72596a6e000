//! Source text to bytecode.
//!
//! The parser builds a tree in an arena, resolving names and static types as it goes, so that errors come in source
//! order. Code generation then knows which locals are captured or reassigned. Only nesting that the parser counts
//! towards its limit may recurse: chains such as `a + b + c` and `a.b.c` can be any length.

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
pub use lexer::push_utf8;
use parser::Parser;
use tree::Attribute;

/// The tree and the code of the densest source, such as a long list of numbers.
const BYTES_PER_TOKEN: usize = 80;

/// Compiles a chunk. Its main function is vararg and has one upvalue, `_ENV`.
pub fn compile(source: &[u8], chunk_name: &[u8]) -> Result<Rc<Function>, SyntaxError> {
    compile_within(source, chunk_name, usize::MAX)
}

/// As [`compile`], but fails with `not enough memory` if that would take much more than `max_bytes`.
pub fn compile_within(source: &[u8], chunk_name: &[u8], max_bytes: usize) -> Result<Rc<Function>, SyntaxError> {
    // The name and the literals are copied.
    let max_bytes = max_bytes.saturating_sub(chunk_name.len().saturating_add(source.len()));
    compile_chunk(source, chunk_name, None, max_bytes).map(|entry| entry.function)
}

/// Compiles a REPL entry, whose top-level locals outlive it. `outer` holds those of earlier entries, and later ones
/// shadow earlier ones.
pub fn compile_entry(source: &[u8], chunk_name: &[u8], outer: &[Variable]) -> Result<Entry, SyntaxError> {
    compile_chunk(source, chunk_name, Some(outer), usize::MAX)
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

fn compile_chunk(
    source: &[u8],
    chunk_name: &[u8],
    outer: Option<&[Variable]>,
    max_bytes: usize,
) -> Result<Entry, SyntaxError> {
    let arena = Bump::new();
    let compile = || {
        let (chunk, mut lexer) = Parser::new(source, &arena, max_bytes / BYTES_PER_TOKEN).chunk(outer)?;
        let function = codegen::generate(chunk.main, &mut lexer, chunk_name)?;
        debug_assert_eq!(bytecode::verify(&function), Ok(()));
        let declared = chunk.declared.iter().map(|variable| Variable {
            name: lexer.symbols.name(variable.name).into(),
            annotation: variable.annotation.to_type(&lexer.symbols),
            is_const: variable.is_const(),
        });
        let upvalues = chunk.main.upvalues.iter().filter_map(|capture| capture.variable.entry_index()).collect();
        let to_close = (0..chunk.declared.len()).filter(|&index| chunk.declared[index].attribute == Attribute::Close);
        Ok(Entry { function, upvalues, declared: declared.collect(), to_close: to_close.collect() })
    };
    compile().map_err(|fault: Box<error::Fault>| fault.in_chunk(chunk_name))
}

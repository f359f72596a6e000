//! The compiler and the bytecode tools, through their public interface.

mod code;
mod dump;
mod entries;
mod errors;
mod origins;

use std::rc::Rc;

use mihir_vm::bytecode::{Function, Pc, describe};
use mihir_vm::compiler::compile;

fn compiled(source: &str) -> Rc<Function> {
    compile(source.as_bytes(), b"=t").unwrap_or_else(|error| panic!("{error}"))
}

/// The instructions of a function, numbered as jumps number them, without their addresses.
fn instructions(function: &Function) -> String {
    let row = |index| {
        let text = describe(function, Pc(index)).replace('\t', " ");
        format!("{:>2} {}\n", index + 1, text.split(" ; 0x").next().unwrap())
    };
    (0..function.code.len() as u32).map(row).collect()
}

//! Interactive mode as `lua` has it, for when input or output is no terminal.

use std::io::{self, IsTerminal};

use mihir_lualib::stdio::{flush_stdout, read_stdin_line, write_stdout};
use mihir_vm::{NativeResult, Return, Vm, compiler};

use crate::failure::Failure;
use crate::host::Host;

const CHUNK_NAME: &[u8] = b"=stdin";

pub fn run(host: &mut Host) {
    while let Some(chunk) = read_chunk(host) {
        if let Err(failure) = host.run(&chunk, CHUNK_NAME).and_then(|()| print_results(host)) {
            failure.report(None);
        }
    }
    write_stdout(b"\n");
    flush_stdout();
}

/// An expression on one line, or statements on as many as they need.
fn read_chunk(host: &mut Host) -> Option<Vec<u8>> {
    let line = read_line(host, "_PROMPT", "> ")?;
    let mut chunk =
        line.strip_prefix(b"=").map_or_else(|| line.clone(), |expression| [b"return ", expression].concat());
    let expression = [b"return ", &*chunk, b";"].concat();
    if compiler::compile(&expression, CHUNK_NAME).is_ok() {
        return Some(expression);
    }
    while compiler::compile(&chunk, CHUNK_NAME).is_err_and(|error| error.incomplete)
        && let Some(line) = read_line(host, "_PROMPT2", ">> ")
    {
        chunk.push(b'\n');
        chunk.extend(line);
    }
    Some(chunk)
}

fn read_line(host: &mut Host, variable: &str, default: &str) -> Option<Vec<u8>> {
    write_stdout(&configured_prompt(host, variable).unwrap_or_else(|| default.into()));
    flush_stdout();
    let mut line = Vec::new();
    if !read_stdin_line(&mut line).ok()? {
        return None;
    }
    line.pop_if(|last| *last == b'\n');
    // `lua` echoes what no terminal has, so that its output reads as a transcript.
    if !io::stdin().is_terminal() {
        write_stdout(&[&*line, b"\n"].concat());
    }
    Some(line)
}

/// What `tostring` gives for a global, unless that is nil or fails.
pub fn configured_prompt(host: &mut Host, variable: &str) -> Option<Vec<u8>> {
    fn stringify(vm: &mut Vm) -> NativeResult {
        vm.suspend(async |mut task| task.stringify().await.map(|()| Return::values(1)))
    }
    host.enter(|vm| {
        let prompt = Some(vm.globals().get_field(vm, variable)).filter(|prompt| !prompt.is_nil())?;
        let stringify = vm.new_function(stringify);
        vm.set_arg_count(0);
        vm.push(stringify);
        vm.push(prompt);
        Some(())
    })?;
    host.call_plainly().ok()?;
    host.enter(|vm| vm.pop().as_str().map(|prompt| prompt.to_vec()))
}

fn print_results(host: &mut Host) -> Result<(), Failure> {
    if host.enter(|vm| vm.arg_count()) == 0 {
        return Ok(());
    }
    host.enter(|vm| {
        let print = vm.globals().get_field(vm, "print");
        vm.insert_arg(1, print);
    });
    host.call_plainly().map_err(|message| Failure::Message([b"error calling 'print' (", &*message, b")"].concat()))
}

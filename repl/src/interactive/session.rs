//! Runs entries and shows their results.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mihir_lualib::stdio::{flush_stdout, write_stdout};
use mihir_vm::compiler::Entry;
use mihir_vm::{NativeResult, Return, Vm};

use super::entry::{self, Compiled};
use super::locals::{self, Locals};
use crate::display::{self, Palette, diagnostic, sources, value};
use crate::failure::Failure;
use crate::host::Host;
use crate::syntax;

pub struct Session<'h, 'a> {
    pub host: &'h mut Host<'a>,
    pub palette: Palette,
    pub locals: Locals,
    /// The entries that have succeeded, as the statements of a script.
    pub script: Vec<u8>,
    /// The files that `.save` has written, and so may replace.
    pub saved: Vec<PathBuf>,
}

impl<'h, 'a> Session<'h, 'a> {
    pub fn new(host: &'h mut Host<'a>) -> Self {
        Self {
            host,
            palette: Palette::for_terminal(),
            locals: Locals::default(),
            script: Vec::new(),
            saved: Vec::new(),
        }
    }

    /// Runs an expression or statements, shows the results, and returns how long the code ran.
    pub fn run(&mut self, text: &str) -> Result<Duration, Failure> {
        let Compiled { entry, is_expression } = self.compile(text)?;
        let elapsed = self.execute(entry, text.as_bytes())?;
        self.record(text.as_bytes(), is_expression);
        self.show_results().map(|()| elapsed)
    }

    pub fn compile(&self, text: &str) -> Result<Compiled, Failure> {
        let report = |error| Failure::Report(diagnostic::syntax_error(&error, text.as_bytes(), self.palette));
        entry::compile(text, self.locals.variables()).map_err(report)
    }

    /// Leaves the results in the host's frame.
    pub fn execute(&mut self, entry: Entry, text: &[u8]) -> Result<Duration, Failure> {
        sources::remember(&entry.function, text);
        self.host.attempt(|vm| {
            vm.set_arg_count(0);
            self.locals.load(vm, entry).map(|function| vm.push(function))
        })?;
        let start = Instant::now();
        let outcome = self.host.call();
        let elapsed = start.elapsed();
        start_fresh_line();
        self.host.attempt(|vm| self.locals.settle(vm, outcome.is_ok()))?;
        outcome.map(|()| elapsed)
    }

    /// Adds code that has just run to the script. Results go to `_` there too, since no `return` may end it early.
    pub fn record(&mut self, text: &[u8], is_expression: bool) {
        let text = text.trim_ascii();
        let has_results = self.host.enter(|vm| vm.arg_count() > 0);
        let returned = text
            .strip_prefix(b"return")
            .filter(|rest| !rest.first().is_some_and(|&next| syntax::is_name_char(next.into())));
        let parts: [&[u8]; 3] = match returned {
            _ if text.is_empty() => return,
            Some(values) if has_results => [b"_ =", values, b"\n"],
            None if has_results && is_expression => [b"_ = ", text, b"\n"],
            None if !has_results => [if text.starts_with(b"(") { b";" } else { b"" }, text, b"\n"],
            _ => [b"_ = (function(...)\n", text, b"\nend)()\n"],
        };
        self.script.extend(parts.concat());
    }

    pub fn show_results(&mut self) -> Result<(), Failure> {
        let Some(first) = self.host.enter(|vm| vm.try_arg(1)) else { return Ok(()) };
        self.host.attempt(|vm| {
            let show = vm.new_function(show_arguments);
            vm.insert_arg(1, show);
            self.locals.set_last_result(vm, first)
        })?;
        self.host.call()
    }

    /// Ends the scope of the lasting locals.
    pub fn close_locals(&mut self) {
        while let Ok(true) = self.host.attempt(locals::prepare_next_close) {
            if let Err(failure) = self.host.call() {
                failure.report(None);
            }
        }
    }

    pub fn reset(&mut self) -> Result<(), Failure> {
        self.close_locals();
        (self.locals, self.script) = Default::default();
        self.host.restart()
    }
}

fn show_arguments(vm: &mut Vm) -> NativeResult {
    let count = vm.arg_count();
    vm.suspend(async move |mut task| {
        let text = value::render(&mut task, 1..=count, Palette::for_terminal()).await;
        write_stdout((text + "\n").as_bytes());
        Ok(Return::NOTHING)
    })
}

/// Moves to a new line unless the cursor is at the start of one, or the prompt would erase what the code wrote last.
/// A row of spaces wraps only in that case.
pub fn start_fresh_line() {
    write_stdout(format!("{}\r\x1B[K", " ".repeat(display::terminal_width())).as_bytes());
    flush_stdout();
}

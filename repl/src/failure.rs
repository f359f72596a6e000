//! Errors on their way to the user: in `lua`'s words, or explained when standard error is a terminal.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use mihir_lualib::stdio::write_stderr;
use mihir_lualib::{error_message, is_text};
use mihir_vm::{ErrorKind, Event, NativeFn, NativeResult, Raised, Return, Value, Vm};

use crate::display::{Palette, Role, diagnostic, printable};

pub enum Failure {
    Message(Vec<u8>),
    /// Text that has been prepared for a terminal.
    Report(String),
}

/// What the terminal's message handler made of the last error. The error itself goes on unchanged.
#[derive(Default)]
struct LastReport(Option<String>);

static STAYS_PLAIN: AtomicBool = AtomicBool::new(false);

/// Whether errors are explained.
pub fn has_audience() -> bool {
    !STAYS_PLAIN.load(Ordering::Relaxed) && io::stderr().is_terminal()
}

/// Keeps to `lua`'s words from now on, even on a terminal.
pub fn stop_explaining() {
    STAYS_PLAIN.store(true, Ordering::Relaxed);
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Message(message.into().into_bytes())
    }

    pub fn from_raised(vm: &mut Vm, raised: Raised) -> Self {
        let (_, error) = vm.take_error(raised);
        Self::Message(error_message(vm, error))
    }

    /// The failure of a call that had [`message_handler`].
    pub fn from_call(vm: &mut Vm, kind: ErrorKind, error: Value) -> Self {
        match (kind, vm.extension::<LastReport>().0.take()) {
            (ErrorKind::Runtime, Some(report)) => Self::Report(report),
            (ErrorKind::Termination, _) => Self::new("interrupted!"),
            _ => Self::Message(error_message(vm, error)),
        }
    }

    pub fn report(&self, program: Option<&[u8]>) {
        let text = match self {
            Self::Report(report) => report.clone().into_bytes(),
            Self::Message(message) if has_audience() => {
                Palette::for_terminal().paint(Role::Error, printable(message)).into_bytes()
            }
            Self::Message(message) => message.clone(),
        };
        let prefix = program.map_or_else(Vec::new, |program| [program, b": "].concat());
        write_stderr(&[prefix, text, b"\n".to_vec()].concat());
    }
}

pub fn message_handler() -> NativeFn {
    if has_audience() { explain } else { add_traceback }
}

fn explain(vm: &mut Vm) -> NativeResult {
    vm.suspend(async |mut task| {
        let report = diagnostic::runtime_error(&mut task, Palette::for_terminal()).await;
        let vm = task.vm();
        vm.extension::<LastReport>().0 = Some(report);
        vm.ret(vm.arg(1))
    })
}

/// An object that describes itself gets no traceback.
fn add_traceback(vm: &mut Vm) -> NativeResult {
    let error = vm.arg(1);
    let describer = vm.metamethod(error, Event::ToString);
    if is_text(error) || describer.is_nil() {
        return ret_with_traceback(vm);
    }
    vm.push(describer);
    vm.push(error);
    vm.suspend(async |mut task| {
        task.call(1, Some(1)).await?;
        let vm = task.vm();
        if vm.arg(2).as_str().is_some() { Ok(Return::values(1)) } else { ret_with_traceback(vm) }
    })
}

fn ret_with_traceback(vm: &mut Vm) -> NativeResult {
    let parts = [error_message(vm, vm.arg(1)), mihir_lualib::debug::traceback(vm, vm.current_thread(), 1)];
    vm.ret_bytes(&parts.join(&b'\n'))
}

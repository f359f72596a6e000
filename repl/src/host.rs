//! The Lua state of the process, and protected calls into it.
//!
//! Between calls, the host's frame holds the results of the last one and nothing else.

use mihir_lualib::SourceFile;
use mihir_lualib::stdio::write_stderr;
use mihir_vm::{Event, GcMode, GcSettings, JitSettings, NativeResult, Raised, Return, State, Value, Vm};

use crate::options::Options;
use crate::signals;

#[derive(Default)]
pub struct Host {
    state: State,
}

pub enum Failure {
    Message(Vec<u8>),
}

impl Failure {
    fn from_value(vm: &mut Vm, error: Value) -> Self {
        Self::Message(error_message(vm, error))
    }

    pub fn report(&self, program: Option<&[u8]>) {
        let prefix = program.map_or_else(Vec::new, |program| [program, b": "].concat());
        match self {
            Self::Message(message) => write_stderr(&[&prefix, message, &b"\n"[..]].concat()),
        }
    }
}

impl Host {
    /// Applies the settings of the command line, and opens the libraries and `arg`.
    pub fn open(&mut self, options: &Options, arguments: &[Vec<u8>]) -> Result<(), Failure> {
        self.attempt(|vm| {
            let defaults = vm.jit_settings();
            vm.set_jit_settings(JitSettings {
                mode: options.jit.unwrap_or(defaults.mode),
                log: options.jit_log,
                dump_ir: options.dump_ir,
                dump_asm: options.dump_asm,
                perf_map: options.perf_map,
                escape_report: options.escape_report,
                ..defaults
            });
            if options.ignore_environment {
                mihir_lualib::ignore_environment(vm)?;
            }
            mihir_lualib::open_all(vm)?;
            vm.set_gc_settings(GcSettings {
                mode: GcMode::Generational,
                stress: options.gc_stress,
                ..vm.gc_settings()
            });
            let table = vm.new_table();
            for (index, argument) in (-(options.script.unwrap_or(0) as i64)..).zip(arguments) {
                let argument = vm.string(argument)?;
                table.set_int(vm, index, argument.into())?;
            }
            vm.globals().set_field(vm, "arg", table)
        })
    }

    /// Runs pending closes and finalizers, and lets the JIT report.
    pub fn close(&mut self) {
        self.state.close();
        self.enter(Vm::finish_jit);
    }

    /// Works with the VM. No value may be kept beyond the next call.
    pub fn enter<R>(&mut self, work: impl FnOnce(&mut Vm) -> R) -> R {
        self.state.enter_unchecked(work)
    }

    /// As [`Host::enter`], for work that may raise an error.
    pub fn attempt<R>(&mut self, work: impl FnOnce(&mut Vm) -> Result<R, Raised>) -> Result<R, Failure> {
        self.enter(|vm| {
            work(vm).map_err(|raised| {
                let (_, error) = vm.take_error(raised);
                Failure::from_value(vm, error)
            })
        })
    }

    /// Makes a chunk the only value of the frame.
    pub fn load(&mut self, chunk: &[u8], name: &[u8]) -> Result<(), Failure> {
        self.attempt(|vm| {
            vm.set_arg_count(0);
            mihir_lualib::load_chunk(vm, chunk, name).map(|function| vm.push(function))
        })
    }

    pub fn run(&mut self, chunk: &[u8], name: &[u8]) -> Result<(), Failure> {
        self.load(chunk, name)?;
        self.call()
    }

    /// Runs the file at `path`, or standard input.
    pub fn run_file(
        &mut self,
        path: Option<&[u8]>,
        push_arguments: impl FnOnce(&mut Vm) -> Result<(), Raised>,
    ) -> Result<(), Failure> {
        let file = SourceFile::read(path).map_err(Failure::Message)?;
        self.load(file.chunk(), &file.chunk_name)?;
        drop(file);
        self.attempt(push_arguments)?;
        self.call()
    }

    pub fn call_global(
        &mut self,
        name: &str,
        push_arguments: impl FnOnce(&mut Vm) -> Result<(), Raised>,
    ) -> Result<(), Failure> {
        self.attempt(|vm| {
            let function = vm.globals().get_field(vm, name);
            vm.set_arg_count(0);
            vm.push(function);
            push_arguments(vm)
        })?;
        self.call()
    }

    /// Calls the first value of the frame with the others. Ctrl-C interrupts it, and its errors get a traceback.
    pub fn call(&mut self) -> Result<(), Failure> {
        let (values, interrupter) = self.enter(|vm| {
            let (handler, base) = (vm.new_function(add_traceback), vm.new_function(call_first));
            vm.insert_arg(1, base);
            vm.insert_arg(1, handler);
            (vm.arg_count() - 2, vm.interrupter())
        });
        let outcome = signals::interruptible(&interrupter, || self.state.call(values, None, Some(1)));
        self.enter(|vm| {
            vm.cancel_interrupts();
            vm.args_mut().rotate_left(1);
            vm.pop();
            outcome.map_err(|_| {
                let error = vm.pop();
                Failure::from_value(vm, error)
            })
        })
    }

    /// Calls the first value of the frame with the others, and leaves its errors as they are.
    pub fn call_plainly(&mut self) -> Result<(), Vec<u8>> {
        let arguments = self.enter(|vm| vm.arg_count() - 1);
        self.state.call(arguments, None, None).map_err(|_| {
            self.enter(|vm| {
                let error = vm.pop();
                error_message(vm, error)
            })
        })
    }
}

/// The native function under every chunk. Programs that count stack levels expect one, as `lua` has.
fn call_first(vm: &mut Vm) -> NativeResult {
    let arguments = vm.arg_count() - 1;
    vm.suspend(async move |mut task| {
        task.call(arguments, None).await?;
        Ok(Return::values(task.vm().arg_count()))
    })
}

/// The message handler. An object that describes itself gets no traceback.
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
    let message = error_message(vm, vm.arg(1));
    vm.ret_bytes(&message)
}

fn is_text(value: Value) -> bool {
    value.as_str().is_some() || value.as_number().is_some()
}

fn error_message(vm: &mut Vm, error: Value) -> Vec<u8> {
    match is_text(error).then(|| vm.plain_string(error)) {
        Some(Ok(text)) => text.to_vec(),
        _ => format!("(error object is a {} value)", error.type_name()).into_bytes(),
    }
}

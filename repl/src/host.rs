//! The Lua state of the process, and protected calls into it.
//!
//! Between calls, the host's frame holds the results of the last one and nothing else.

use mihir_lualib::SourceFile;
use mihir_vm::bytecode::SIGNATURE;
use mihir_vm::{GcMode, GcSettings, JitSettings, NativeResult, Raised, Return, State, Vm, compiler};

use crate::display::{Palette, diagnostic, sources};
use crate::failure::{self, Failure};
use crate::options::Options;
use crate::timer::Timer;
use crate::{profiler, signals};

pub struct Host<'a> {
    state: State,
    options: &'a Options<'a>,
    arguments: &'a [Vec<u8>],
    timer: Option<Timer>,
    /// At a prompt the time limit is for each entry, and otherwise for the whole run.
    times_each_call: bool,
}

impl<'a> Host<'a> {
    pub fn new(options: &'a Options<'a>, arguments: &'a [Vec<u8>]) -> Self {
        Self { state: State::default(), options, arguments, timer: None, times_each_call: false }
    }

    /// Applies the settings of the command line, and opens the libraries and `arg`.
    pub fn open(&mut self) -> Result<(), Failure> {
        let Self { options, arguments, .. } = *self;
        if let Some(limit) = options.timeout {
            let timer = Timer::new(self.enter(Vm::interrupter), limit, &arguments[0])?;
            if !self.times_each_call {
                timer.start();
            }
            self.timer = Some(timer);
        }
        self.enter(|vm| profiler::attach(vm, options))?;
        self.attempt(|vm| {
            configure(vm, options);
            if options.ignore_environment {
                mihir_lualib::ignore_environment(vm)?;
            }
            if options.sandbox {
                mihir_lualib::open_sandboxed(vm)?;
            } else {
                // SAFETY: the binary exports the API, and without `--sandbox` its user trusts the scripts.
                unsafe { mihir_lualib::capi::enable(vm, INSTALL_JIT) };
                mihir_lualib::open_all(vm)?;
            }
            let table = vm.new_table();
            for (index, argument) in (-(options.script.unwrap_or(0) as i64)..).zip(arguments) {
                let argument = vm.string(argument)?;
                table.set_int(vm, index, argument.into())?;
            }
            vm.globals().set_field(vm, "arg", table)
        })
    }

    /// Fails if the time limit has been reached.
    pub fn check_time(&self) -> Result<(), Failure> {
        self.timer.as_ref().map_or(Ok(()), Timer::check)
    }

    /// Gives each call from now on a time limit of its own.
    pub fn time_each_call(&mut self) {
        self.times_each_call = true;
        self.timer.iter().for_each(Timer::stop);
    }

    /// Runs Lua code that Ctrl-C or the time limit can stop, and says whether it was in time.
    fn supervise<R>(&mut self, work: impl FnOnce(&mut State) -> R) -> (R, Result<(), Failure>) {
        let interrupter = self.enter(Vm::interrupter);
        let own_timer = self.timer.as_ref().filter(|_| self.times_each_call).inspect(|timer| timer.start());
        let outcome = (signals::interruptible(&interrupter, || work(&mut self.state)), self.check_time());
        own_timer.inspect(|timer| timer.stop());
        outcome
    }

    /// Runs pending closes and finalizers, and lets the JIT report.
    pub fn close(&mut self) {
        _ = self.supervise(State::close);
        self.enter(Vm::finish_jit);
    }

    /// Closes the state and opens a new one.
    pub fn restart(&mut self) -> Result<(), Failure> {
        self.close();
        self.state = State::default();
        self.open()
    }

    /// Works with the VM. No value may be kept beyond the next call.
    pub fn enter<R>(&mut self, work: impl FnOnce(&mut Vm) -> R) -> R {
        self.state.enter_unchecked(work)
    }

    /// As [`Host::enter`], for work that may raise an error.
    pub fn attempt<R>(&mut self, work: impl FnOnce(&mut Vm) -> Result<R, Raised>) -> Result<R, Failure> {
        self.enter(|vm| work(vm).map_err(|raised| Failure::from_raised(vm, raised)))
    }

    /// Makes a chunk the only value of the frame.
    pub fn load(&mut self, chunk: &[u8], name: &[u8]) -> Result<(), Failure> {
        let loaded = self.attempt(|vm| {
            let function = mihir_lualib::load_chunk(vm, chunk, name)?;
            sources::remember(function.proto().function(), chunk);
            vm.set_arg_count(0);
            vm.push(function);
            Ok(())
        });
        loaded.map_err(|failure| explain_syntax_error(chunk, name).unwrap_or(failure))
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
        let file = SourceFile::read_within(path, self.enter(|vm| vm.memory_room()));
        file.map_err(Failure::Message).and_then(|file| self.load(file.chunk(), &file.chunk_name))?;
        self.attempt(push_arguments)?;
        self.call()
    }

    /// Sets a global to what `require` gives for a module.
    pub fn require(&mut self, global: &[u8], module: &[u8]) -> Result<(), Failure> {
        self.attempt(|vm| {
            let require = vm.globals().get_field(vm, "require");
            vm.set_arg_count(0);
            vm.push(require);
            vm.string(module).map(|module| vm.push(module))
        })?;
        self.call()?;
        self.attempt(|vm| vm.string(global).and_then(|name| vm.globals().set(vm, name.into(), vm.arg(1))))
    }

    /// Calls the first value of the frame with the others. Ctrl-C interrupts it, and its errors get a traceback.
    pub fn call(&mut self) -> Result<(), Failure> {
        let values = self.enter(|vm| {
            let (handler, base) = (vm.new_function(failure::message_handler()), vm.new_function(call_first));
            vm.insert_arg(1, base);
            vm.insert_arg(1, handler);
            vm.arg_count() - 2
        });
        let (outcome, in_time) = self.supervise(|state| state.call(values, None, Some(1)));
        self.enter(|vm| {
            vm.cancel_interrupts();
            vm.args_mut().rotate_left(1);
            vm.pop();
            outcome.map_err(|kind| {
                let error = vm.pop();
                in_time.err().unwrap_or_else(|| Failure::from_call(vm, kind, error))
            })
        })
    }

    /// Calls the first value of the frame with the others, and gives only the message of an error.
    pub fn call_plainly(&mut self) -> Result<(), Vec<u8>> {
        let arguments = self.enter(|vm| vm.arg_count() - 1);
        let (outcome, _) = self.supervise(|state| state.call(arguments, None, None));
        self.enter(|vm| {
            vm.cancel_interrupts();
            outcome.map_err(|_| {
                let error = vm.pop();
                mihir_lualib::error_message(vm, error)
            })
        })
    }
}

/// For the process's own state, and for those that C modules make.
const INSTALL_JIT: fn(&mut Vm) = cfg_select! {
    all(feature = "jit", target_arch = "x86_64", unix) => mihir_jit::install,
    _ => |_| {},
};

fn configure(vm: &mut Vm, options: &Options) {
    INSTALL_JIT(vm);
    options.max_memory.inspect(|&bytes| vm.set_memory_limit(bytes));
    let defaults = vm.jit_settings();
    let calls = options.jit_threshold.map_or(defaults.call_threshold, u32::from);
    let iterations = (u64::from(calls) * u64::from(defaults.loop_threshold)).div_ceil(defaults.call_threshold.into());
    vm.set_jit_settings(JitSettings {
        mode: options.jit.unwrap_or(defaults.mode),
        call_threshold: calls,
        loop_threshold: iterations.try_into().unwrap_or(u16::MAX),
        log: options.jit_log,
        dump_ir: options.dump_ir,
        dump_asm: options.dump_asm,
        perf_map: options.perf_map,
        escape_report: options.escape_report,
    });
    vm.set_gc_settings(GcSettings { mode: GcMode::Generational, stress: options.gc_stress, ..vm.gc_settings() });
}

/// `load` gives only a message, so the place of the error is found by compiling again.
fn explain_syntax_error(chunk: &[u8], name: &[u8]) -> Option<Failure> {
    let is_explained = failure::has_audience() && !chunk.starts_with(&SIGNATURE[..1]);
    let error = is_explained.then(|| compiler::compile(chunk, name))?.err()?;
    Some(Failure::Report(diagnostic::syntax_error(&error, chunk, Palette::for_terminal())))
}

/// The native function under every chunk. Programs that count stack levels expect one, as `lua` has.
fn call_first(vm: &mut Vm) -> NativeResult {
    let arguments = vm.arg_count() - 1;
    vm.suspend(async move |mut task| {
        task.call(arguments, None).await?;
        Ok(Return::values(task.vm().arg_count()))
    })
}

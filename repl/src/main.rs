//! The `mihir` binary: a replacement for `lua`, with a REPL.

// Rust's own start-up code would ignore SIGPIPE, where `lua` ends quietly on a closed pipe.
#![cfg_attr(not(test), no_main)]

mod allocator;
mod display;
mod failure;
mod host;
mod interactive;
mod manual;
mod options;
mod profiler;
mod prompt;
mod scope;
mod signals;
mod syntax;
mod timer;

use std::env;
use std::ffi::c_int;
use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStringExt;

use mihir_lualib::SourceFile;
use mihir_lualib::stdio::{flush_stdout, write_stderr, write_stdout};
use mihir_vm::{Raised, Vm, bytecode};

use failure::Failure;
use host::Host;
use options::{Options, Step, USAGE};

// Loading the shared unwinder would add a tenth to the run time of a short script.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

mihir_lualib::export_c_api!();

/// Tools that look for a Lua read the language version from the start of this line.
const VERSION: &str = concat!("Lua 5.4 (Mihir ", env!("CARGO_PKG_VERSION"), ")\n");

/// Returning flushes every C stream.
#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> c_int {
    let arguments: Vec<_> = env::args_os().map(OsStringExt::into_vec).collect();
    let program = program_name(&arguments);
    let usage = || [b"usage: ", program, b" ", USAGE.as_bytes()].concat();
    let options = match Options::parse(&arguments) {
        Ok(options) => options,
        Err(error) => {
            write_stderr(&[program, format!(": {error}\n").as_bytes(), &usage()].concat());
            return libc::EXIT_FAILURE;
        }
    };
    if options.show_help {
        write_stdout(&usage());
        return libc::EXIT_SUCCESS;
    }
    // The system takes the heap back faster than it could be dropped.
    let mut host = ManuallyDrop::new(Host::new(&options, &arguments));
    let outcome = run(&mut host, &options, &arguments);
    let report = |failure: &Failure| failure.report(Some(program));
    let outcome = outcome.inspect_err(report);
    host.close();
    // Finalizers count towards the time limit.
    if outcome.and_then(|()| host.check_time().inspect_err(report)).is_ok() {
        libc::EXIT_SUCCESS
    } else {
        libc::EXIT_FAILURE
    }
}

fn run(host: &mut Host, options: &Options, arguments: &[Vec<u8>]) -> Result<(), Failure> {
    if options.show_version || options.interactive {
        show_version();
    }
    host.open()?;
    if let Some(path) = options.list {
        return list(host, path);
    }
    if !options.ignore_environment {
        run_initialization(host)?;
    }
    options.steps.iter().try_for_each(|step| run_step(host, step))?;
    if let Some(position) = options.script {
        let path = Some(&*arguments[position]).filter(|_| !options.script_is_stdin);
        host.run_file(path, push_script_arguments)?;
    }
    if options.interactive {
        converse(host)
    } else if !options.defaults_to_stdin() {
        Ok(())
    } else if io::stdin().is_terminal() {
        show_version();
        converse(host)
    } else {
        // As in `lua`, a program that no argument asked for does not affect the exit status.
        if let Err(failure) = host.run_file(None, |_| Ok(())) {
            failure.report(Some(program_name(arguments)));
        }
        Ok(())
    }
}

fn program_name(arguments: &[Vec<u8>]) -> &[u8] {
    arguments.first().filter(|name| !name.is_empty()).map_or(b"mihir", Vec::as_slice)
}

fn converse(host: &mut Host) -> Result<(), Failure> {
    host.time_each_call();
    if interactive::is_available() {
        return interactive::run(host);
    }
    failure::stop_explaining();
    prompt::run(host);
    Ok(())
}

fn show_version() {
    write_stdout(VERSION.as_bytes());
    flush_stdout();
}

fn list(host: &mut Host, path: &[u8]) -> Result<(), Failure> {
    let file = SourceFile::read(Some(path)).map_err(Failure::Message)?;
    host.load(file.chunk(), &file.chunk_name)?;
    host.enter(|vm| vm.pop().as_closure().map(|chunk| write_stdout(&bytecode::listing(chunk.proto().function()))));
    Ok(())
}

/// Runs the code in `LUA_INIT`, or the file that it names after an `@`.
fn run_initialization(host: &mut Host) -> Result<(), Failure> {
    let mut settings = ["LUA_INIT_5_4", "LUA_INIT"].into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
    let Some((name, setting)) = settings.next() else { return Ok(()) };
    match setting.into_vec().as_slice() {
        [b'@', path @ ..] => host.run_file(Some(path), |_| Ok(())),
        code => host.run(code, format!("={name}").as_bytes()),
    }
}

fn run_step(host: &mut Host, step: &Step) -> Result<(), Failure> {
    match *step {
        Step::Execute(code) => host.run(code, b"=(command line)"),
        Step::EnableWarnings => {
            host.enter(|vm| vm.warn(b"@on", false));
            Ok(())
        }
        Step::Require { global, module } => host.require(global, module),
    }
}

/// They come from `arg`, which `-e` may have changed.
fn push_script_arguments(vm: &mut Vm) -> Result<(), Raised> {
    let table = vm.globals().get_field(vm, "arg").as_table().ok_or_else(|| vm.raise_message("'arg' is not a table"))?;
    vm.reserve(table.length() as usize, "too many arguments to script")?;
    (1..=table.length()).for_each(|index| vm.push(table.get_int(index)));
    Ok(())
}

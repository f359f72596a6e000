//! The `os` library.

mod calendar;
mod time;

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, process, ptr};

use mihir_vm::{NativeResult, Raised, Table, Value, View, Vm};

use crate::io::{check, exit_status};
use crate::stdio::flush_printed_lines;
use crate::support::{check_option, library};
use crate::system::{c_string, os_str, ret_exit_status, ret_outcome};

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    library(
        vm,
        &[
            ("clock", time::clock),
            ("date", time::date),
            ("difftime", time::difference),
            ("execute", execute),
            ("exit", exit),
            ("getenv", get_variable),
            ("remove", remove),
            ("rename", rename),
            ("setlocale", set_locale),
            ("time", time::time),
            ("tmpname", temporary_name),
        ],
    )
}

static SHARES_INTERRUPTS: AtomicBool = AtomicBool::new(false);

/// C ignores Ctrl-C while it waits for a command, so a loop of commands could not be stopped. From now on a command
/// that `SIGINT` ends passes the signal on to this process.
pub fn share_interrupts_of_commands() {
    SHARES_INTERRUPTS.store(true, Ordering::Relaxed);
}

fn execute(vm: &mut Vm) -> NativeResult {
    let command = vm.optional(1, Vm::check_str)?.map(|command| c_string(&command));
    flush_printed_lines();
    // SAFETY: the argument is a C string, or null to ask whether there is a shell.
    let status = unsafe { libc::system(command.as_deref().map_or(ptr::null(), CStr::as_ptr)) };
    if libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGINT && SHARES_INTERRUPTS.load(Ordering::Relaxed)
    {
        // SAFETY: no preconditions.
        unsafe { libc::raise(libc::SIGINT) };
    }
    if command.is_some() { ret_exit_status(vm, exit_status(status)) } else { vm.ret(status != 0) }
}

fn exit(vm: &mut Vm) -> NativeResult {
    let code = match vm.arg(1).view() {
        View::Bool(success) => i32::from(!success),
        _ => vm.opt_int(1, 0)? as i32,
    };
    if !vm.arg(2).is_truthy() {
        end_process(vm, code);
    }
    vm.suspend(async move |mut task| {
        task.close_state().await?;
        end_process(task.vm(), code)
    })
}

/// Exiting flushes every C stream.
fn end_process(vm: &mut Vm, code: i32) -> ! {
    vm.finish_jit();
    process::exit(code)
}

fn get_variable(vm: &mut Vm) -> NativeResult {
    match env::var_os(os_str(&vm.check_str(1)?)) {
        Some(value) => vm.ret_bytes(value.as_bytes()),
        None => vm.ret(Value::NIL),
    }
}

fn remove(vm: &mut Vm) -> NativeResult {
    let path = vm.check_str(1)?;
    // SAFETY: the argument is a C string.
    let removed = check(unsafe { libc::remove(c_string(&path).as_ptr()) });
    ret_outcome(vm, removed, Some(&path))
}

fn rename(vm: &mut Vm) -> NativeResult {
    let (from, to) = (vm.check_str(1)?, vm.check_str(2)?);
    ret_outcome(vm, fs::rename(os_str(&from), os_str(&to)), None)
}

fn temporary_name(vm: &mut Vm) -> NativeResult {
    let mut path = *b"/tmp/lua_XXXXXX\0";
    // SAFETY: the template is a writable C string, and the descriptor is this function's own.
    let created = unsafe {
        let descriptor = libc::mkstemp(path.as_mut_ptr().cast());
        descriptor != -1 && libc::close(descriptor) == 0
    };
    if created { vm.ret_bytes(os_str(&path).as_bytes()) } else { Err(vm.error("unable to generate a unique filename")) }
}

fn set_locale(vm: &mut Vm) -> NativeResult {
    const CATEGORIES: &[(&str, i32)] = &[
        ("all", libc::LC_ALL),
        ("collate", libc::LC_COLLATE),
        ("ctype", libc::LC_CTYPE),
        ("monetary", libc::LC_MONETARY),
        ("numeric", libc::LC_NUMERIC),
        ("time", libc::LC_TIME),
    ];
    let locale = vm.optional(1, Vm::check_str)?.map(|locale| c_string(&locale));
    let category = check_option(vm, 2, Some("all"), CATEGORIES)?;
    // SAFETY: the argument is a C string or null, and so is the result, which is copied before any other call.
    let name = unsafe {
        let name = libc::setlocale(category, locale.as_deref().map_or(ptr::null(), CStr::as_ptr));
        (!name.is_null()).then(|| CStr::from_ptr(name))
    };
    let name = name.map(|name| vm.string(name.to_bytes())).transpose()?;
    vm.ret(name)
}

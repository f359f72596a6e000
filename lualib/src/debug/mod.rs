//! The `debug` library.

mod console;
mod hook;
mod info;
mod traceback;
mod variable;

use mihir_vm::{Frame, NativeFn, NativeResult, Raised, Table, Thread, Value, Vm};

use crate::support::{check_metatable, library};
pub(crate) use info::{active_lines, source_of};
pub use traceback::traceback;
pub(crate) use variable::{parameter_name, upvalue_address};

const FUNCTIONS: &[(&str, NativeFn)] = &[
    ("debug", console::debug),
    ("gethook", hook::gethook),
    ("getinfo", info::getinfo),
    ("getlocal", variable::getlocal),
    ("getmetatable", getmetatable),
    ("getregistry", |vm| vm.ret(vm.registry())),
    ("getupvalue", variable::getupvalue),
    ("getuservalue", getuservalue),
    ("setcstacklimit", setcstacklimit),
    ("sethook", hook::sethook),
    ("setlocal", variable::setlocal),
    ("setmetatable", setmetatable),
    ("setupvalue", variable::setupvalue),
    ("setuservalue", setuservalue),
    ("traceback", traceback::with_message),
    ("upvalueid", variable::upvalueid),
    ("upvaluejoin", variable::upvaluejoin),
];

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    library(vm, FUNCTIONS)
}

/// The thread that a function is about, and the position of the first argument after it.
fn subject_thread(vm: &Vm) -> (Thread, usize) {
    vm.arg(1).as_thread().map_or((vm.current_thread(), 1), |thread| (thread, 2))
}

fn frame_at(vm: &Vm, thread: Thread, level: i64) -> Option<Frame> {
    vm.frames(thread).nth(level.try_into().ok()?)
}

fn getmetatable(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    let metatable = vm.get_metatable(value)?;
    vm.ret(metatable)
}

fn setmetatable(vm: &mut Vm) -> NativeResult {
    let metatable = check_metatable(vm, 2)?;
    vm.set_metatable(vm.arg(1), metatable);
    vm.ret(vm.arg(1))
}

/// An index from 0 for a number from 1. Numbers below 1 give an index that nothing has.
pub(crate) fn index_of(number: impl Into<i64>) -> usize {
    number.into().wrapping_sub(1) as usize
}

fn getuservalue(vm: &mut Vm) -> NativeResult {
    let index = index_of(vm.opt_int(2, 1)?);
    match vm.arg(1).as_userdata().and_then(|userdata| userdata.user_values().get(index)) {
        Some(value) => vm.ret_all([value.get(), true.into()]),
        None => vm.ret(Value::NIL),
    }
}

fn setuservalue(vm: &mut Vm) -> NativeResult {
    let index = index_of(vm.opt_int(3, 1)?);
    let userdata = vm.arg(1).as_userdata().ok_or_else(|| vm.type_error(1, "userdata"))?;
    let value = vm.check_any(2)?;
    let stored = userdata.user_values().get(index).inspect(|slot| slot.set(value));
    vm.ret(stored.map(|_| userdata))
}

/// Deprecated, and as in the reference it only reports the fixed limit.
fn setcstacklimit(vm: &mut Vm) -> NativeResult {
    vm.check_int(1)?;
    vm.ret(200)
}

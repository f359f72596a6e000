//! Reading and writing locals and upvalues. The VM refuses a write that would break an annotation.

use std::rc::Rc;

use mihir_vm::bytecode::UpvalueId;
use mihir_vm::{Closure, Frame, NativeResult, Raised, Return, Thread, Value, View, Vm};

use super::{frame_at, index_of, subject_thread};

pub(super) fn getlocal(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    let number = vm.check_int(first + 1)?;
    if vm.arg(first).is_function() {
        let name = vm.arg(first).as_closure().and_then(|closure| parameter_name(closure, index_of(number)));
        return return_name(vm, name);
    }
    let frame = check_frame(vm, thread, first)?;
    match vm.local(&frame, number) {
        Some(variable) => return_variable(vm, variable),
        None => vm.ret(Value::NIL),
    }
}

pub(super) fn setlocal(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    vm.check_int(first)?;
    let number = vm.check_int(first + 1)?;
    let frame = check_frame(vm, thread, first)?;
    let value = vm.check_any(first + 2)?;
    let name = vm.set_local(&frame, number, value);
    return_name(vm, name)
}

pub(super) fn getupvalue(vm: &mut Vm) -> NativeResult {
    let (function, index) = check_upvalue(vm, 1)?;
    vm.get_upvalue(function, index).map_or(Ok(Return::NOTHING), |variable| return_variable(vm, variable))
}

pub(super) fn setupvalue(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(3)?;
    let (function, index) = check_upvalue(vm, 1)?;
    vm.set_upvalue(function, index, value).map_or(Ok(Return::NOTHING), |name| return_name(vm, Some(name)))
}

pub(super) fn upvalueid(vm: &mut Vm) -> NativeResult {
    let (function, index) = check_upvalue(vm, 1)?;
    vm.ret(upvalue_address(function, index).map(Value::light_userdata))
}

pub(crate) fn upvalue_address(function: Value, index: usize) -> Option<usize> {
    match function.view() {
        View::Closure(closure) if index < closure.proto().upvalue_count() => {
            Some(closure.cell(UpvalueId(index as u8)).address() as usize)
        }
        View::Native(native) => native.upvalues().get(index).map(|slot| slot.as_ptr().addr()),
        _ => None,
    }
}

pub(super) fn upvaluejoin(vm: &mut Vm) -> NativeResult {
    let (target, source) = (check_existing_upvalue(vm, 1)?, check_existing_upvalue(vm, 3)?);
    let mut of_closure = |position, (function, upvalue): (Value, UpvalueId)| {
        function
            .as_closure()
            .map(|closure| (closure, upvalue))
            .ok_or_else(|| vm.arg_error(position, "Lua function expected"))
    };
    let (target, source) = (of_closure(1, target)?, of_closure(3, source)?);
    vm.join_upvalues(target, source);
    Ok(Return::NOTHING)
}

pub(crate) fn parameter_name(closure: Closure, index: usize) -> Option<Rc<str>> {
    let function = closure.proto().function();
    function.locals.iter().take(function.params.into()).nth(index)?.name.clone()
}

fn check_frame(vm: &mut Vm, thread: Thread, position: usize) -> Result<Frame, Raised> {
    let level = vm.check_int(position)?;
    frame_at(vm, thread, level).ok_or_else(|| vm.arg_error(position, "level out of range"))
}

/// A function at `position`, and the index of the upvalue that the next argument numbers.
fn check_upvalue(vm: &mut Vm, position: usize) -> Result<(Value, usize), Raised> {
    let index = index_of(vm.check_int(position + 1)?);
    Ok((vm.check_function(position)?, index))
}

fn check_existing_upvalue(vm: &mut Vm, position: usize) -> Result<(Value, UpvalueId), Raised> {
    let (function, index) = check_upvalue(vm, position)?;
    match vm.get_upvalue(function, index) {
        Some(_) => Ok((function, UpvalueId(index as u8))),
        None => Err(vm.arg_error(position + 1, "invalid upvalue index")),
    }
}

fn return_name(vm: &mut Vm, name: Option<Rc<str>>) -> NativeResult {
    match name {
        Some(name) => vm.ret_bytes(name.as_bytes()),
        None => vm.ret(Value::NIL),
    }
}

fn return_variable(vm: &mut Vm, (name, value): (Rc<str>, Value)) -> NativeResult {
    let name = vm.string(name.as_bytes())?;
    vm.ret_all([name.into(), value])
}

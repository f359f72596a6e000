//! Raw access, metatables and iteration.

use mihir_vm::{Event, Intrinsic, NativeResult, Operation, Raised, Return, Table, Value, View, Vm};

use crate::support::check_metatable;

pub(super) fn raw_equal(vm: &mut Vm) -> NativeResult {
    let equal = vm.check_any(1)? == vm.check_any(2)?;
    vm.ret(equal)
}

pub(super) fn raw_len(vm: &mut Vm) -> NativeResult {
    match vm.arg(1).view() {
        View::Table(table) => vm.ret(table.length()),
        View::Array(array) => vm.ret(array.length()),
        View::Str(string) => vm.ret(string.len() as i64),
        _ => Err(vm.type_error(1, "table or string")),
    }
}

pub(super) fn raw_get(vm: &mut Vm) -> NativeResult {
    if let Some(array) = vm.arg(1).as_array() {
        let key = vm.check_any(2)?;
        return vm.ret(array.get(key).ok());
    }
    let (table, key) = (vm.check_table(1)?, vm.check_any(2)?);
    vm.ret(table.get(vm, key))
}

pub(super) fn raw_set(vm: &mut Vm) -> NativeResult {
    if let Some(array) = vm.arg(1).as_array() {
        let (key, value) = (vm.check_any(2)?, vm.check_any(3)?);
        array.set(vm, key, value).map_err(|error| vm.raise_array_error(error))?;
    } else {
        let (table, key, value) = (vm.check_table(1)?, vm.check_any(2)?, vm.check_any(3)?);
        table.set(vm, key, value)?;
    }
    vm.ret(vm.arg(1))
}

pub(super) fn get_metatable(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    let stand_in = vm.metamethod(value, Event::Metatable);
    let metatable = if stand_in.is_nil() { vm.get_metatable(value)?.into() } else { stand_in };
    vm.ret(metatable)
}

pub(super) fn set_metatable(vm: &mut Vm) -> NativeResult {
    let target = vm.arg(1);
    if target.as_array().is_none() {
        vm.check_table(1)?;
    }
    let metatable = check_metatable(vm, 2)?;
    if !vm.metamethod(target, Event::Metatable).is_nil() {
        return Err(vm.error("cannot change a protected metatable"));
    }
    vm.set_metatable(target, metatable);
    vm.ret(target)
}

/// `pairs` and `ipairs` each keep the iterator that they return as their upvalue.
pub(super) fn add_iterators(vm: &mut Vm, globals: Table) -> Result<(), Raised> {
    let next = vm.new_intrinsic(mihir_vm::next, Intrinsic::Next, &[]);
    let pairs = vm.new_intrinsic(pairs, Intrinsic::Pairs, &[next.into()]);
    let ipairs_next = vm.new_intrinsic(ipairs_next, Intrinsic::IpairsNext, &[]);
    let ipairs = vm.new_intrinsic(ipairs, Intrinsic::Ipairs, &[ipairs_next.into()]);
    globals.set_field(vm, "next", next)?;
    globals.set_field(vm, "pairs", pairs)?;
    globals.set_field(vm, "ipairs", ipairs)
}

fn pairs(vm: &mut Vm) -> NativeResult {
    let subject = vm.check_any(1)?;
    let handler = vm.metamethod(subject, Event::Pairs);
    if handler.is_nil() {
        return vm.ret_all([vm.upvalue(0).get(), subject, Value::NIL]);
    }
    vm.push(handler);
    vm.push(subject);
    vm.suspend(async |mut task| {
        task.call_yieldable(1, Some(3)).await?;
        Ok(Return::values(3))
    })
}

fn ipairs(vm: &mut Vm) -> NativeResult {
    let subject = vm.check_any(1)?;
    vm.ret_all([vm.upvalue(0).get(), subject, 0.into()])
}

fn ipairs_next(vm: &mut Vm) -> NativeResult {
    let (subject, index) = (vm.arg(1), vm.check_int(2)?.wrapping_add(1));
    let element = match subject.as_array() {
        Some(array) => Some(array.get_at(index).into()),
        None => vm.try_operate(Operation::Index, &[subject, index.into()])?,
    };
    if let Some(element) = element {
        return ret_element(vm, index, element);
    }
    vm.truncate_args(0);
    [index.into(), subject, index.into()].into_iter().for_each(|value: Value| vm.push(value));
    let finish = |vm: &mut Vm| Ok(Return::values(if vm.arg(2).is_nil() { 1 } else { 2 }));
    if vm.begin_operation(Operation::Index)? { finish(vm) } else { vm.call_then(2, finish) }
}

fn ret_element(vm: &mut Vm, index: i64, element: Value) -> NativeResult {
    if element.is_nil() { vm.ret(element) } else { vm.ret_all([index.into(), element]) }
}

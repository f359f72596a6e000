//! What several libraries need beyond the VM's own helpers.

use mihir_vm::bytes::clip;
use mihir_vm::{Intrinsic, NativeFn, Operation, Raised, Table, Tag, Task, Value, View, Vm};

/// A new table of functions.
pub(crate) fn library(vm: &mut Vm, functions: &[(&str, NativeFn)]) -> Result<Table, Raised> {
    let table = vm.new_table_with(0, functions.len())?;
    // Watched first, it needs no new shape for each function that it gains.
    vm.watch(table);
    add_functions(vm, table, functions)?;
    Ok(table)
}

pub(crate) fn add_functions(vm: &mut Vm, table: Table, functions: &[(&str, NativeFn)]) -> Result<(), Raised> {
    functions.iter().try_for_each(|&(name, function)| {
        let function = vm.new_function(function);
        table.set_field(vm, name, function)
    })
}

pub(crate) fn add_intrinsics(
    vm: &mut Vm,
    table: Table,
    functions: &[(&str, NativeFn, Intrinsic)],
) -> Result<(), Raised> {
    functions.iter().try_for_each(|&(name, function, intrinsic)| {
        let function = vm.new_intrinsic(function, intrinsic, &[]);
        table.set_field(vm, name, function)
    })
}

#[inline]
pub(crate) fn registry_field(vm: &mut Vm, name: &'static str) -> Value {
    let key = vm.static_name(name);
    vm.registry().get_str(vm, key)
}

/// The table that the registry has under `name`, made if there is none.
pub fn registry_table(vm: &mut Vm, name: &str) -> Result<Table, Raised> {
    if let Some(table) = vm.registry().get_field(vm, name).as_table() {
        return Ok(table);
    }
    let table = vm.new_table();
    vm.registry().set_field(vm, name, table)?;
    Ok(table)
}

/// Whether the value is a string, or a number, which passes for one.
#[inline(always)]
pub fn is_text(value: Value) -> bool {
    matches!(value.tag(), Tag::Str | Tag::Int | Tag::Float)
}

/// What `lua` says of an error value, without running its `__tostring`.
pub fn error_message(vm: &mut Vm, error: Value) -> Vec<u8> {
    match is_text(error).then(|| vm.plain_string(error)) {
        Some(Ok(text)) => text.to_vec(),
        _ => format!("(error object is a {} value)", error.type_name()).into_bytes(),
    }
}

/// A string argument, or `default` for nil.
pub(crate) fn opt_bytes<'a>(vm: &mut Vm, position: usize, default: &'a [u8]) -> Result<&'a [u8], Raised> {
    Ok(vm.optional(position, Vm::check_str)?.map_or(default, |string| string.bytes()))
}

pub(crate) fn check_metatable(vm: &mut Vm, position: usize) -> Result<Option<Table>, Raised> {
    match vm.try_arg(position).map(Value::view) {
        Some(View::Table(metatable)) => Ok(Some(metatable)),
        Some(View::Nil) => Ok(None),
        Some(View::Array(_)) => Err(vm.raise_message("Lua table expected")),
        _ => Err(vm.type_error(position, "nil or table")),
    }
}

/// The meaning of an argument that must be one of a few words.
pub(crate) fn check_option<T: Copy>(
    vm: &mut Vm,
    position: usize,
    default: Option<&str>,
    options: &[(&str, T)],
) -> Result<T, Raised> {
    let word = match default {
        Some(default) => opt_bytes(vm, position, default.as_bytes())?,
        None => vm.check_str(position)?.bytes(),
    };
    let meaning = options.iter().find(|(name, _)| name.as_bytes() == word).map(|&(_, meaning)| meaning);
    meaning.ok_or_else(|| vm.arg_error_bytes(position, &[b"invalid option '", clip(word), b"'"].concat()))
}

/// Pushes `table[key]` with metamethods, for a table at a position of the frame.
pub(crate) async fn push_entry(
    task: &mut Task,
    table: usize,
    key: impl FnOnce(&mut Vm) -> Value + Send,
) -> Result<(), Raised> {
    let vm = task.vm();
    vm.push(vm.arg(table));
    let key = key(vm);
    vm.push(key);
    task.operate(Operation::Index).await
}

/// Pops a value into `table[key]` with metamethods, for a table at a position of the frame.
pub(crate) async fn pop_into_entry(
    task: &mut Task,
    table: usize,
    key: impl FnOnce(&mut Vm) -> Value + Send,
) -> Result<(), Raised> {
    let vm = task.vm();
    let (value, key) = (vm.pop(), key(vm));
    vm.push(vm.arg(table));
    vm.push(key);
    vm.push(value);
    task.operate(Operation::SetIndex).await
}

/// A key for [`push_entry`] and [`pop_into_entry`].
pub(crate) fn named(name: &'static str) -> impl FnOnce(&mut Vm) -> Value + Send {
    move |vm| vm.static_name(name).into()
}

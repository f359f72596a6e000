//! `table.intarray`, `table.numarray` and `table.slice`.

use mihir_vm::number::Number;
use mihir_vm::{NativeFn, NativeResult, Vm};

pub(super) const FUNCTIONS: &[(&str, NativeFn)] = &[("intarray", intarray), ("numarray", numarray), ("slice", slice)];

fn intarray(vm: &mut Vm) -> NativeResult {
    let (length, element) = (vm.check_int(1)?, vm.opt_int(2, 0)?);
    filled(vm, length, Number::Int(element))
}

fn numarray(vm: &mut Vm) -> NativeResult {
    let (length, element) = (vm.check_int(1)?, vm.optional(2, Vm::check_float)?);
    filled(vm, length, Number::Float(element.unwrap_or(0.0)))
}

fn filled(vm: &mut Vm, length: i64, element: Number) -> NativeResult {
    let Some(length) = u32::try_from(length).ok().filter(|&length| length < u32::MAX) else {
        return Err(vm.raise_message("array length out of range"));
    };
    let array = vm.new_fixed_array(length, element)?;
    vm.ret(array)
}

fn slice(vm: &mut Vm) -> NativeResult {
    let Some(array) = vm.arg(1).as_array() else {
        let cause = if vm.arg(1).as_table().is_some() { "cannot create a slice of a table, " } else { "" };
        return Err(vm.raise_message(format!("{cause}integer[] or number[] expected")));
    };
    let (first, length) = (vm.check_int(2)?, vm.check_int(3)?);
    if first < 1 || length < 1 || length > array.length() - (first - 1) {
        return Err(vm.raise_message("cannot create a slice of given bounds"));
    }
    match vm.new_slice(array, first, length) {
        Some(slice) => vm.ret(slice),
        None => Err(vm.raise_message("cannot create slice from dynamic integer[] or number[] array")),
    }
}

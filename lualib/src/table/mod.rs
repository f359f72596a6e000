//! The `table` library. It works on tables, typed arrays and anything with the metamethods of a list.

mod edit;
mod list;
mod sort;

use list::Raw;
use mihir_vm::{Event, Intrinsic, NativeResult, Raised, Return, Table, Value, Vm};

use crate::buffer::{Buffer, ret_built};
use crate::support::{self, add_intrinsics};

const READ_AND_WRITE: &[Event] = &[Event::Index, Event::NewIndex, Event::Len];

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let library = support::library(vm, &[("concat", concat), ("move", edit::move_elements)])?;
    add_intrinsics(
        vm,
        library,
        &[
            ("insert", edit::insert, Intrinsic::TableInsert),
            ("pack", pack, Intrinsic::TablePack),
            ("remove", edit::remove, Intrinsic::TableRemove),
            ("unpack", unpack, Intrinsic::TableUnpack),
        ],
    )?;
    let sort = sort::new_function(vm);
    library.set_field(vm, "sort", sort)?;
    Ok(library)
}

fn pack(vm: &mut Vm) -> NativeResult {
    let count = vm.arg_count() as u32;
    let (table, key) = (vm.new_table_with(count, 1)?, vm.string(b"n")?);
    table.extend_list(vm, count)?;
    (1..count + 1).for_each(|index| table.set_element(index, vm.arg(index as usize)));
    table.set(vm, key.into(), i64::from(count).into())?;
    vm.ret(table)
}

fn unpack(vm: &mut Vm) -> NativeResult {
    vm.opt_int(2, 1)?;
    match vm.optional(3, Vm::check_int)? {
        Some(last) => unpack_to(vm, last),
        None => list::with_length(vm, unpack_to),
    }
}

#[inline(always)]
fn unpack_to(vm: &mut Vm, last: i64) -> NativeResult {
    let first = vm.opt_int(2, 1)?;
    if first > last {
        return Ok(Return::NOTHING);
    }
    let count = last.abs_diff(first).min(u32::MAX.into()) as usize + 1;
    if !vm.try_reserve(count) {
        return Err(vm.error("too many results to unpack"));
    }
    if let Some(list) = Raw::readable(vm, vm.arg(1), first..=last) {
        (0..count as i64).for_each(|offset| vm.push(list.get(first + offset)));
        return Ok(Return::values(count));
    }
    vm.suspend(async move |mut task| {
        for index in first..=last {
            list::push_element(&mut task, 1, index).await?;
        }
        Ok(Return::values(count))
    })
}

fn concat(vm: &mut Vm) -> NativeResult {
    list::check(vm, 1, &[Event::Index, Event::Len])?;
    list::with_length(vm, concat_within)
}

#[inline(always)]
fn concat_within(vm: &mut Vm, length: i64) -> NativeResult {
    let (separator, first, last) = (support::opt_bytes(vm, 2, b"")?, vm.opt_int(3, 1)?, vm.opt_int(4, length)?);
    if let Some(list) = Raw::readable(vm, vm.arg(1), first..=last) {
        return ret_built(vm, |vm, out| {
            for index in first..last {
                add_element(vm, list.get(index), index, separator, out)?;
            }
            if first <= last { add_element(vm, list.get(last), last, b"", out) } else { Ok(()) }
        });
    }
    vm.suspend(async move |mut task| {
        let mut out = Vec::new();
        for index in first..=last {
            list::push_element(&mut task, 1, index).await?;
            let vm = task.vm();
            let (element, separator) = (vm.pop(), if index == last { b"" } else { support::opt_bytes(vm, 2, b"")? });
            add_element(vm, element, index, separator, &mut out)?;
        }
        task.vm().ret_bytes(&out)
    })
}

#[inline(always)]
fn add_element(vm: &mut Vm, element: Value, index: i64, separator: &[u8], out: &mut Vec<u8>) -> Result<(), Raised> {
    if !out.add_text(vm, element)? {
        let type_name = element.type_name();
        return Err(vm.error(format_args!("invalid value ({type_name}) at index {index} in table for 'concat'")));
    }
    out.add(vm, separator)
}

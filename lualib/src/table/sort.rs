//! `table.sort`. Integers, floats or strings in their own order are sorted here, where no program can tell how.
//! Everything else goes to `sort.lua`.

use std::rc::Rc;

use mihir_vm::bytecode::NumKind;
use mihir_vm::{Closure, Native, NativeResult, Raised, Return, Str, Table, Tag, TypedArray, Value, Vm, compiler};

use super::{READ_AND_WRITE, list};

/// The upvalues of `table.sort`: the chunk of `sort.lua` once it is needed, and a table of what its copies returned.
const CHUNK: usize = 0;
const SORTERS: usize = 1;

pub(super) fn new_function(vm: &mut Vm) -> Native {
    vm.new_closure(sort, &[Value::NIL; 2])
}

fn sort(vm: &mut Vm) -> NativeResult {
    list::check(vm, 1, READ_AND_WRITE)?;
    list::with_length(vm, |vm, length| {
        if length <= 1 {
            return Ok(Return::NOTHING);
        }
        if length >= i32::MAX.into() {
            return Err(vm.arg_error(1, "array too big"));
        }
        let has_comparator = vm.optional(2, Vm::check_function)?.is_some();
        let is_sorted = !has_comparator
            && match (vm.arg(1).as_table(), vm.arg(1).as_array()) {
                (Some(table), _) => sort_table(table, length as u32),
                (_, Some(array)) => sort_array(array),
                _ => false,
            };
        if is_sorted { Ok(Return::NOTHING) } else { sort_in_lua(vm, length) }
    })
}

fn sort_table(table: Table, length: u32) -> bool {
    let tag = table.get_int(1).tag();
    let sort = match tag {
        Tag::Int => sort_integers,
        Tag::Float => sort_floats,
        Tag::Str => return sort_strings(table, length),
        _ => return false,
    };
    // SAFETY: `sort` has no way to reach the table, and the tag is that of a number.
    unsafe { table.with_uniform_payloads(length, tag, sort) }.unwrap_or(false)
}

fn sort_array(array: TypedArray) -> bool {
    let sort = if array.kind() == NumKind::Int { sort_integers } else { sort_floats };
    // SAFETY: `sort` has no way to reach any array.
    unsafe { array.with_elements(sort) }
}

fn sort_integers(bits: &mut [u64]) -> bool {
    bits.sort_unstable_by_key(|&bits| bits as i64);
    true
}

/// Declines NaN, which has no order, and `-0.0`, which can be told from the zero that it equals.
fn sort_floats(bits: &mut [u64]) -> bool {
    if bits.iter().any(|&bits| f64::from_bits(bits).is_nan() || bits == (-0.0_f64).to_bits()) {
        return false;
    }
    // With the magnitude of negative floats inverted, the bits are in the order of integers.
    let invert_negatives =
        |bits: &mut [u64]| bits.iter_mut().for_each(|bits| *bits ^= (*bits as i64 >> 63) as u64 >> 1);
    invert_negatives(bits);
    sort_integers(bits);
    invert_negatives(bits);
    true
}

fn sort_strings(table: Table, length: u32) -> bool {
    let mut keyed: Vec<(u64, Str)> = Vec::new();
    if length >= table.array_end() || keyed.try_reserve_exact(length as usize).is_err() {
        return false;
    }
    keyed.extend((1..=length).map_while(|index| Some((0, table.element(index).as_str()?))));
    if keyed.len() < length as usize {
        return false;
    }
    sort_by_words(&mut keyed, 0);
    (1..).zip(keyed).for_each(|(index, (_, string))| table.set_element(index, string.into()));
    true
}

/// Sorts strings that agree up to `offset` by their next eight bytes, which compare as one integer, and then each
/// group that still agrees.
fn sort_by_words(keyed: &mut [(u64, Str)], offset: usize) {
    const DEEPEST_OFFSET: usize = 128;
    for (key, string) in keyed.iter_mut() {
        let rest = string.get(offset..).unwrap_or_default();
        *key = match rest.first_chunk() {
            Some(word) => u64::from_be_bytes(*word),
            None => rest.iter().rfold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
        };
    }
    keyed.sort_unstable_by_key(|&(key, _)| key);
    for group in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        if group.iter().all(|(_, string)| string.address() == group[0].1.address()) {
            continue;
        }
        if offset < DEEPEST_OFFSET && group.iter().any(|(_, string)| string.len() > offset + 8) {
            sort_by_words(group, offset + 8);
        } else {
            group.sort_unstable_by_key(|(_, string)| string.bytes());
        }
    }
}

fn sort_in_lua(vm: &mut Vm, length: i64) -> NativeResult {
    vm.set_arg_count(2);
    // Each comparator's code gets a copy of the sort, whose calls then have one target to inline.
    let key = vm.arg(2).as_closure().map_or(0, |closure| closure.proto().address() as i64);
    let known = sorters(vm).get_int(key);
    let is_new = known.is_nil();
    let function = if is_new { new_chunk(vm)?.into() } else { known };
    vm.insert_arg(1, function);
    vm.suspend(async move |mut task| {
        if is_new {
            let vm = task.vm();
            vm.push(vm.arg(1));
            task.call(0, Some(1)).await?;
            remember_sorter(task.vm(), key)?;
        }
        task.vm().push(length);
        task.call(3, Some(1)).await?;
        let vm = task.vm();
        if vm.pop().is_truthy() { Ok(Return::NOTHING) } else { Err(vm.error("invalid order function for sorting")) }
    })
}

fn sorters(vm: &mut Vm) -> Table {
    let sorters = vm.upvalue(SORTERS).get().as_table().unwrap_or_else(|| vm.new_table());
    vm.upvalue(SORTERS).set(sorters.into());
    sorters
}

/// Pops a sorter into the place of its chunk. A key that outlives its comparator only makes another share the copy.
fn remember_sorter(vm: &mut Vm, key: i64) -> Result<(), Raised> {
    const MAX_SORTERS: usize = 64;
    let sorter = vm.pop();
    vm.set_arg(1, sorter);
    if sorters(vm).entries(vm).count() >= MAX_SORTERS {
        vm.upvalue(SORTERS).set(Value::NIL);
    }
    sorters(vm).set_int(vm, key, sorter)
}

fn new_chunk(vm: &mut Vm) -> Result<Closure, Raised> {
    let function = match vm.upvalue(CHUNK).get().as_closure() {
        Some(chunk) => Rc::clone(chunk.proto().function()),
        None => compiler::compile(include_bytes!("sort.lua"), b"=sort").expect("`sort.lua` is valid"),
    };
    vm.load_builtin(function).inspect(|&chunk| vm.upvalue(CHUNK).set(chunk.into()))
}

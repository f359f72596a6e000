//! The `utf8` library.

mod coding;

use coding::{MAX_CODE, Validation, decode, is_continuation};
use mihir_vm::bytes::push_utf8;
use mihir_vm::{NativeResult, Raised, Return, Table, Value, Vm};

use crate::buffer::ret_built;
use crate::support;

const INVALID: &str = "invalid UTF-8 code";

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let library = support::library(vm, &[("char", char), ("codepoint", codepoint), ("len", len), ("offset", offset)])?;
    let strict = vm.new_function(|vm| next_code(vm, Validation::Strict));
    let lax = vm.new_function(|vm| next_code(vm, Validation::Lax));
    let codes = vm.new_closure(codes, &[strict.into(), lax.into()]);
    library.set_field(vm, "codes", codes)?;
    let pattern = vm.string(b"[\0-\x7F\xC2-\xFD][\x80-\xBF]*")?;
    library.set_field(vm, "charpattern", pattern)?;
    Ok(library)
}

/// An optional byte position, from 1. One that counts back past the start is 0.
#[inline(always)]
fn position(vm: &mut Vm, argument: usize, default: i64, text: &[u8]) -> Result<usize, Raised> {
    let position = vm.opt_int(argument, default)?;
    Ok(if position < 0 { (text.len() + 1).saturating_add_signed(position as isize) } else { position as usize })
}

fn validation(vm: &Vm, lax_argument: usize) -> Validation {
    if vm.arg(lax_argument).is_truthy() { Validation::Lax } else { Validation::Strict }
}

#[inline(always)]
fn continues_at(text: &[u8], at: usize) -> bool {
    text.get(at).copied().is_some_and(is_continuation)
}

fn char(vm: &mut Vm) -> NativeResult {
    ret_built(vm, |vm, out| {
        for argument in 1..=vm.arg_count() {
            let code = u32::try_from(vm.check_int(argument)?).ok().filter(|&code| code <= MAX_CODE);
            push_utf8(code.ok_or_else(|| vm.arg_error(argument, "value out of range"))?, out);
        }
        Ok(())
    })
}

fn len(vm: &mut Vm) -> NativeResult {
    let text = vm.check_str(1)?.bytes();
    let (first, last) = (position(vm, 2, 1, text)?, position(vm, 3, -1, text)?);
    if !(1..=text.len() + 1).contains(&first) {
        return Err(vm.arg_error(2, "initial position out of bounds"));
    }
    if last > text.len() {
        return Err(vm.arg_error(3, "final position out of bounds"));
    }
    match coding::count(&text[first - 1..], last.saturating_sub(first - 1), validation(vm, 4)) {
        Ok(count) => vm.ret(count as i64),
        Err(offset) => vm.ret_all([Value::NIL, ((first + offset) as i64).into()]),
    }
}

fn codepoint(vm: &mut Vm) -> NativeResult {
    let text = vm.check_str(1)?.bytes();
    let first = position(vm, 2, 1, text)?;
    let last = position(vm, 3, first as i64, text)?;
    if first == 0 || last > text.len() {
        return Err(vm.arg_error(if first == 0 { 2 } else { 3 }, "out of bounds"));
    }
    let (validation, arguments, mut at) = (validation(vm, 4), vm.arg_count(), first - 1);
    vm.reserve(last.saturating_sub(at), "string slice too long")?;
    while at < last {
        let (code, length) = decode(&text[at..], validation).ok_or_else(|| vm.error(INVALID))?;
        vm.push(i64::from(code));
        at += length;
    }
    Ok(Return::values(vm.arg_count() - arguments))
}

fn offset(vm: &mut Vm) -> NativeResult {
    let (text, count) = (vm.check_str(1)?.bytes(), vm.check_int(2)?);
    let start = position(vm, 3, if count < 0 { text.len() as i64 + 1 } else { 1 }, text)?.wrapping_sub(1);
    if start > text.len() {
        return Err(vm.arg_error(3, "position out of bounds"));
    }
    if count != 0 && continues_at(text, start) {
        return Err(vm.error("initial position is a continuation byte"));
    }
    let starts_character = |&at: &usize| at == 0 || !continues_at(text, at);
    let found = match count {
        0 => (0..=start).rfind(starts_character),
        ..0 => (0..start).filter(starts_character).nth_back(!count as usize),
        1.. => coding::nth_start(&text[start..], count as usize - 1).map(|offset| start + offset),
    };
    vm.ret(found.map(|at| at as i64 + 1))
}

fn codes(vm: &mut Vm) -> NativeResult {
    let text = vm.check_str(1)?;
    if continues_at(&text, 0) {
        return Err(vm.arg_error(1, INVALID));
    }
    let iterator = vm.upvalue(usize::from(validation(vm, 2) == Validation::Lax)).get();
    vm.ret_all([iterator, text.into(), 0.into()])
}

#[inline(always)]
fn next_code(vm: &mut Vm, validation: Validation) -> NativeResult {
    let text = vm.check_str(1)?.bytes();
    let mut at = vm.arg(2).to_number().and_then(|previous| previous.to_int()).unwrap_or(0) as usize;
    while continues_at(text, at) {
        at += 1;
    }
    if at >= text.len() {
        return Ok(Return::NOTHING);
    }
    match decode(&text[at..], validation) {
        Some((code, length)) if !continues_at(text, at + length) => {
            vm.ret_all([at as i64 + 1, code.into()].map(Value::from))
        }
        _ => Err(vm.error(INVALID)),
    }
}

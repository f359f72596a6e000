//! The `string` library, and the metatable of strings.

mod arithmetic;
mod byte_set;
mod format;
mod pack;
mod pattern;
mod search;
mod substitute;

use std::ops::Range;

use mihir_vm::{Intrinsic, NativeResult, Raised, Return, Table, Vm, bytecode};

use crate::buffer::{Buffer, ret_built};
use crate::support::{self, add_intrinsics};

/// The most that `rep` and `packsize` allow, which is a C `int` in the reference.
const MAX_SIZE: usize = i32::MAX as usize;

pub(crate) fn open(vm: &mut Vm) -> Result<Table, Raised> {
    let library = support::library(
        vm,
        &[
            ("dump", dump),
            ("gmatch", search::gmatch),
            ("gsub", substitute::gsub),
            ("lower", |vm| transform(vm, |text, out| out.extend(text.iter().map(u8::to_ascii_lowercase)))),
            ("pack", pack::pack),
            ("packsize", pack::packsize),
            ("rep", rep),
            ("reverse", |vm| transform(vm, write_reversed)),
            ("unpack", pack::unpack),
            ("upper", |vm| transform(vm, |text, out| out.extend(text.iter().map(u8::to_ascii_uppercase)))),
        ],
    )?;
    add_intrinsics(
        vm,
        library,
        &[
            ("byte", byte, Intrinsic::StringByte),
            ("char", char, Intrinsic::StringChar),
            ("find", search::find, Intrinsic::StringFind),
            ("format", format::format, Intrinsic::StringFormat),
            ("len", len, Intrinsic::StringLen),
            ("match", search::first_match, Intrinsic::StringMatch),
            ("sub", sub, Intrinsic::StringSub),
        ],
    )?;
    vm.searchers = Some(search::searcher);
    let metatable = support::library(vm, arithmetic::METAMETHODS)?;
    metatable.set_field(vm, "__index", library)?;
    let any_string = vm.name("");
    vm.set_metatable(any_string.into(), Some(metatable));
    Ok(library)
}

/// How many bytes lie before a position, which counts from the end if it is negative. It may be more than `len`.
#[inline(always)]
fn offset_before(position: i64, len: usize) -> usize {
    if position < 0 { len.saturating_add_signed(position as isize) } else { (position as usize).saturating_sub(1) }
}

/// The bytes from one position to another, clipped to the string.
#[inline(always)]
fn span(first: i64, last: i64, len: usize) -> Range<usize> {
    let end = if last < 0 { (len + 1).saturating_add_signed(last as isize) } else { len.min(last as usize) };
    offset_before(first, len).min(end)..end
}

fn len(vm: &mut Vm) -> NativeResult {
    let string = vm.check_str(1)?;
    vm.ret(string.len() as i64)
}

fn sub(vm: &mut Vm) -> NativeResult {
    let string = vm.check_str(1)?;
    let span = span(vm.check_int(2)?, vm.opt_int(3, -1)?, string.len());
    vm.ret_bytes(&string[span])
}

fn byte(vm: &mut Vm) -> NativeResult {
    let (string, first) = (vm.check_str(1)?, vm.opt_int(2, 1)?);
    let bytes = &string[span(first, vm.opt_int(3, first)?, string.len())];
    if let [only] = *bytes {
        return vm.ret(i64::from(only));
    }
    vm.reserve(bytes.len(), "string slice too long")?;
    bytes.iter().for_each(|&byte| vm.push(i64::from(byte)));
    Ok(Return::values(bytes.len()))
}

fn char(vm: &mut Vm) -> NativeResult {
    ret_built(vm, |vm, out| {
        for position in 1..=vm.arg_count() {
            let code = vm.check_int(position)?;
            out.push(code.try_into().map_err(|_| vm.arg_error(position, "value out of range"))?);
        }
        Ok(())
    })
}

/// Returns the string, as long as the argument, that `write` makes of it.
#[inline(always)]
fn transform(vm: &mut Vm, write: impl FnOnce(&[u8], &mut Vec<u8>)) -> NativeResult {
    let string = vm.check_str(1)?;
    ret_built(vm, |vm, out| out.make_room(vm, string.len()).map(|()| write(&string, out)))
}

fn write_reversed(text: &[u8], out: &mut Vec<u8>) {
    let (head, words) = text.as_rchunks();
    out.extend(words.iter().rev().flat_map(|&word| u64::from_le_bytes(word).to_be_bytes()));
    out.extend(head.iter().rev());
}

fn rep(vm: &mut Vm) -> NativeResult {
    let (string, count) = (vm.check_str(1)?, vm.check_int(2)?.max(0) as usize);
    let separator = support::opt_bytes(vm, 3, b"")?;
    let Some(total) = (string.len() + separator.len()).checked_mul(count).filter(|&total| total <= MAX_SIZE) else {
        return Err(vm.error("resulting string too large"));
    };
    ret_built(vm, |vm, out| {
        out.make_room(vm, total)?;
        match (&*string, separator) {
            _ if total == 0 => {}
            (&[byte], []) => out.resize(total, byte),
            _ => {
                out.extend_from_slice(&string);
                out.extend_from_slice(separator);
                while out.len() < total {
                    out.extend_from_within(..out.len().min(total - out.len()));
                }
                out.truncate(total - separator.len());
            }
        }
        Ok(())
    })
}

fn dump(vm: &mut Vm) -> NativeResult {
    let closure = vm.check_function(1)?.as_closure().ok_or_else(|| vm.error("unable to dump given function"))?;
    let strip = vm.arg(2).is_truthy();
    vm.ret_bytes(&bytecode::dump(closure.proto().function(), strip))
}

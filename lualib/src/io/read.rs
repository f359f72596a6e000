//! Reading by formats, for `read` and `lines`.

use std::io;

use mihir_vm::{NativeResult, Raised, Return, Value, Vm, number};

use super::handle::Handle;
use super::{CFile, numeral};
use crate::system::{describe, ret_failure};

const MAX_LINES_FORMATS: usize = 250;

#[derive(Clone, Copy)]
enum Format {
    Line { keeps_break: bool },
    Number,
    Rest,
    Bytes(usize),
}

enum Failure {
    System(io::Error),
    Raised(Raised),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}

impl From<Raised> for Failure {
    fn from(raised: Raised) -> Self {
        Self::Raised(raised)
    }
}

/// Returns a value for each of the arguments from `first` on.
pub(super) fn read(vm: &mut Vm, file: CFile, first: usize) -> NativeResult {
    match push_values(vm, file, first) {
        Ok(count) => Ok(Return::values(count)),
        Err(Failure::System(error)) => ret_failure(vm, &error, None),
        Err(Failure::Raised(raised)) => Err(raised),
    }
}

/// Pushes an iterator over the handle and formats that are the arguments.
pub(super) fn push_iterator(vm: &mut Vm, closes_at_end: bool) -> Result<(), Raised> {
    if vm.arg_count() - 1 > MAX_LINES_FORMATS {
        return Err(vm.arg_error(MAX_LINES_FORMATS + 2, "too many arguments"));
    }
    let upvalues = vm.args().to_vec();
    let iterator = vm.new_closure(if closes_at_end { iterate::<true> } else { iterate::<false> }, &upvalues);
    vm.push(iterator);
    Ok(())
}

fn iterate<const CLOSES_AT_END: bool>(vm: &mut Vm) -> NativeResult {
    vm.set_arg_count(0);
    vm.callee().upvalues().iter().for_each(|upvalue| vm.push(upvalue.get()));
    let handle = Handle::check(vm, 1)?;
    let file = handle.file().ok_or_else(|| vm.error("file is already closed"))?;
    match push_values(vm, file, 2) {
        Ok(count) if !vm.arg(vm.arg_count() + 1 - count).is_nil() => Ok(Return::values(count)),
        Ok(_) if CLOSES_AT_END => handle.close(vm).map(|_| Return::NOTHING),
        Ok(_) => Ok(Return::NOTHING),
        Err(Failure::System(error)) if error.raw_os_error().is_none() => Err(vm.out_of_memory()),
        Err(Failure::System(error)) => Err(vm.check_interrupt().err().unwrap_or_else(|| vm.error(describe(&error)))),
        Err(Failure::Raised(raised)) => Err(raised),
    }
}

/// Returns how many values it pushed. It stops after the first nil.
fn push_values(vm: &mut Vm, file: CFile, first: usize) -> Result<usize, Failure> {
    let last = vm.arg_count();
    if last < first {
        let line = read_value(vm, file, Format::Line { keeps_break: false })?;
        vm.push(line);
        return Ok(1);
    }
    vm.reserve(last, "too many arguments")?;
    for position in first..=last {
        let format = check_format(vm, position)?;
        let value = read_value(vm, file, format)?;
        vm.push(value);
        if value.is_nil() {
            break;
        }
    }
    Ok(vm.arg_count() - last)
}

fn check_format(vm: &mut Vm, position: usize) -> Result<Format, Raised> {
    if vm.arg(position).as_number().is_some() {
        return usize::try_from(vm.check_int(position)?).map(Format::Bytes).map_err(|_| vm.out_of_memory());
    }
    let word = vm.check_str(position)?;
    match word.strip_prefix(b"*").unwrap_or(&word).first() {
        Some(b'l') => Ok(Format::Line { keeps_break: false }),
        Some(b'L') => Ok(Format::Line { keeps_break: true }),
        Some(b'n') => Ok(Format::Number),
        Some(b'a') => Ok(Format::Rest),
        _ => Err(vm.arg_error(position, "invalid format")),
    }
}

#[inline]
fn read_value(vm: &mut Vm, file: CFile, format: Format) -> Result<Value, Failure> {
    let room = vm.memory_room();
    let text = match format {
        Format::Number => return Ok(file.scan(numeral::scan)?.and_then(|text| number::parse(&text)).into()),
        Format::Line { keeps_break } => file.read_line(room, |line| {
            let text = line.strip_suffix(b"\n").filter(|_| !keeps_break).unwrap_or(line);
            (!line.is_empty()).then(|| vm.string(text))
        })?,
        Format::Rest => {
            vm.with_buffer(|vm, bytes| file.read_up_to(usize::MAX, room, bytes).map(|()| Some(vm.string(bytes))))?
        }
        Format::Bytes(0) => file.scan(|scanner| scanner.peek())?.map(|_| vm.string(b"")),
        Format::Bytes(1) => file.read_byte()?.map(|byte| vm.string(&[byte])),
        Format::Bytes(count) => vm.with_buffer(|vm, bytes| {
            file.read_up_to(count, room, bytes).map(|()| (!bytes.is_empty()).then(|| vm.string(bytes)))
        })?,
    };
    Ok(text.transpose()?.into())
}

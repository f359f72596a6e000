//! `string.pack`, `string.packsize` and `string.unpack`.

mod layout;

use layout::{Field, Kind, Layout, LayoutError, MAX_INTEGER_BYTES};
use mihir_vm::{NativeResult, Raised, Return, Value, Vm};

use super::{MAX_SIZE, offset_before};
use crate::buffer::{Buffer, ret_built};

pub(super) fn pack(vm: &mut Vm) -> NativeResult {
    let mut layout = Layout::new(vm.check_str(1)?.bytes());
    // The reference reports the first missing argument as nil.
    vm.push(Value::NIL);
    ret_built(vm, |vm, out| {
        let mut position = 1;
        while let Some(field) = next_field(vm, &mut layout, out.len())? {
            position += usize::from(field.kind != Kind::Padding);
            out.make_room(vm, 2 * MAX_INTEGER_BYTES)?;
            out.resize(out.len() + field.gap, 0);
            pack_field(vm, position, field, &layout, out)?;
        }
        Ok(())
    })
}

#[inline(always)]
fn pack_field(vm: &mut Vm, position: usize, field: Field, layout: &Layout, out: &mut Vec<u8>) -> Result<(), Raised> {
    let Field { kind, size, .. } = field;
    let require =
        |vm: &mut Vm, holds: bool, fault: &str| if holds { Ok(()) } else { Err(vm.arg_error(position, fault)) };
    let fits = |value: u64| size >= 8 || value >> (8 * size) == 0;
    match kind {
        Kind::Signed => {
            let integer = vm.check_int(position)?;
            // With the sign folded into the lowest bit, it must fit as an unsigned number.
            require(vm, fits((integer << 1 ^ integer >> 63) as u64), "integer overflow")?;
            layout.write_integer(integer.into(), size, out);
        }
        Kind::Unsigned => {
            let integer = vm.check_int(position)? as u64;
            require(vm, fits(integer), "unsigned overflow")?;
            layout.write_integer(integer.into(), size, out);
        }
        Kind::Float => layout.write_integer((vm.check_float(position)? as f32).to_bits().into(), size, out),
        Kind::Double => layout.write_integer(vm.check_float(position)?.to_bits().into(), size, out),
        Kind::FixedString => {
            let string = vm.check_str(position)?;
            require(vm, string.len() <= size, "string longer than given size")?;
            out.make_room(vm, size)?;
            out.extend_from_slice(&string);
            out.resize(out.len() + size - string.len(), 0);
        }
        Kind::CountedString => {
            let string = vm.check_str(position)?;
            require(vm, fits(string.len() as u64), "string length does not fit in given size")?;
            layout.write_integer(string.len() as i128, size, out);
            out.add(vm, &string)?;
        }
        Kind::TerminatedString => {
            let string = vm.check_str(position)?;
            require(vm, !string.contains(&0), "string contains zeros")?;
            out.add(vm, &string)?;
            out.add(vm, &[0])?;
        }
        Kind::Padding => out.resize(out.len() + size, 0),
    }
    Ok(())
}

pub(super) fn packsize(vm: &mut Vm) -> NativeResult {
    let (mut layout, mut total) = (Layout::new(vm.check_str(1)?.bytes()), 0);
    while let Some(field) = next_field(vm, &mut layout, total)? {
        total += field.gap + field.size;
        if matches!(field.kind, Kind::CountedString | Kind::TerminatedString) {
            return Err(vm.arg_error(1, "variable-length format"));
        }
        if total > MAX_SIZE {
            return Err(vm.arg_error(1, "format result too large"));
        }
    }
    vm.ret(total as i64)
}

pub(super) fn unpack(vm: &mut Vm) -> NativeResult {
    let (mut layout, data) = (Layout::new(vm.check_str(1)?.bytes()), vm.check_str(2)?.bytes());
    let start = offset_before(vm.opt_int(3, 1)?, data.len());
    let mut rest = data.get(start..).ok_or_else(|| vm.arg_error(3, "initial position out of string"))?;
    let arguments = vm.arg_count();
    while let Some(Field { kind, size, gap }) = next_field(vm, &mut layout, data.len() - rest.len())? {
        let bytes = &take(vm, &mut rest, gap + size)?[gap..];
        let value: Value = match kind {
            Kind::Padding => continue,
            Kind::Signed => read_integer(vm, &layout, bytes, true)?.into(),
            Kind::Unsigned => read_integer(vm, &layout, bytes, false)?.into(),
            Kind::Float => f64::from(f32::from_bits(read_integer(vm, &layout, bytes, false)? as u32)).into(),
            Kind::Double => f64::from_bits(read_integer(vm, &layout, bytes, false)? as u64).into(),
            Kind::FixedString => vm.string(bytes)?.into(),
            Kind::TerminatedString => {
                let length =
                    memchr::memchr(0, rest).ok_or_else(|| vm.arg_error(2, "unfinished string for format 'z'"))?;
                let text = take(vm, &mut rest, length + 1)?;
                vm.string(&text[..length])?.into()
            }
            Kind::CountedString => {
                let length = read_integer(vm, &layout, bytes, false)?;
                let text = take(vm, &mut rest, length as usize)?;
                vm.string(text)?.into()
            }
        };
        vm.reserve(2, "too many results")?;
        vm.push(value);
    }
    vm.push((data.len() - rest.len() + 1) as i64);
    Ok(Return::values(vm.arg_count() - arguments))
}

#[inline(always)]
fn read_integer(vm: &mut Vm, layout: &Layout, bytes: &[u8], signed: bool) -> Result<i64, Raised> {
    let size = bytes.len();
    let too_large = move || vm.error(format_args!("{size}-byte integer does not fit into Lua Integer"));
    layout.read_integer(bytes, signed).ok_or_else(too_large)
}

#[inline(always)]
fn take<'a>(vm: &mut Vm, data: &mut &'a [u8], bytes: usize) -> Result<&'a [u8], Raised> {
    data.split_off(..bytes).ok_or_else(|| vm.arg_error(2, "data string too short"))
}

#[inline(always)]
fn next_field(vm: &mut Vm, layout: &mut Layout, offset: usize) -> Result<Option<Field>, Raised> {
    layout.next_field(offset).map_err(|error| raise(vm, error))
}

#[cold]
fn raise(vm: &mut Vm, error: LayoutError) -> Raised {
    match error {
        LayoutError::NothingToAlignTo | LayoutError::OddAlignment => vm.arg_error(1, error),
        LayoutError::UnknownOption(option) => {
            vm.error_at(1, &[format!("{error} '").as_bytes(), &[option], b"'"].concat())
        }
        LayoutError::IntegerSize(_) | LayoutError::MissingSize => vm.error(error),
    }
}

//! Values to and from text: `tostring`, `tonumber`, `print` and `warn`.

use mihir_vm::{Event, NativeResult, Raised, Return, Value, Vm};

use crate::buffer::Buffer;
use crate::stdio::{deliver_line, write_stderr, write_stdout};

pub(super) fn to_string(vm: &mut Vm) -> NativeResult {
    let value = vm.check_any(1)?;
    let handler = vm.metamethod(value, Event::ToString);
    if handler.is_nil() {
        let string = vm.plain_string(value)?;
        return vm.ret(string);
    }
    vm.truncate_args(1);
    vm.set_arg(1, handler);
    vm.push(value);
    vm.call_then(1, |vm| vm.end_stringify().map(|()| Return::values(1)))
}

pub(super) fn to_number(vm: &mut Vm) -> NativeResult {
    let Some(base) = vm.optional(2, Vm::check_int)? else {
        let number = vm.check_any(1)?.to_number();
        return vm.ret(number);
    };
    let text = vm.arg(1).as_str().ok_or_else(|| vm.type_error(1, "string"))?;
    if !(2..=36).contains(&base) {
        return Err(vm.arg_error(2, "base out of range"));
    }
    vm.ret(parse_in_base(&text, base as u32))
}

/// Wraps around on overflow.
fn parse_in_base(text: &[u8], base: u32) -> Option<i64> {
    let is_visible = |byte: &u8| !matches!(byte, b' ' | b'\t'..=b'\r');
    let (sign, digits) = match &text[text.iter().position(is_visible)?..=text.iter().rposition(is_visible)?] {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let magnitude = digits.iter().try_fold(0_i64, |sum, &digit| {
        Some(sum.wrapping_mul(base.into()).wrapping_add(char::from(digit).to_digit(base)?.into()))
    })?;
    (!digits.is_empty()).then_some(magnitude.wrapping_mul(sign))
}

pub(super) fn print(vm: &mut Vm) -> NativeResult {
    let count = vm.arg_count();
    if vm.args().iter().all(|&value| vm.metamethod(value, Event::ToString).is_nil()) {
        return vm.with_buffer(|vm, line| {
            (1..=count).try_for_each(|position| add_field(vm, position, vm.arg(position), line))?;
            end_line(line)
        });
    }
    vm.suspend(async move |mut task| {
        for position in 1..=count {
            let vm = task.vm();
            vm.push(vm.arg(position));
            task.stringify().await?;
            let vm = task.vm();
            let text = vm.pop();
            // The next `__tostring` may print too.
            vm.with_buffer(|vm, line| add_field(vm, position, text, line).map(|()| write_stdout(line)))?;
        }
        end_line(&mut Vec::new())
    })
}

/// Adds to what is still to be written, since one write costs less than several.
#[inline(always)]
fn add_field(vm: &mut Vm, position: usize, value: Value, line: &mut Vec<u8>) -> Result<(), Raised> {
    const MAX_COPIED_BYTES: usize = 256;
    if position > 1 {
        line.push(b'\t');
    }
    if let Some(number) = value.as_number() {
        return line.add_number(vm, number);
    }
    let text = vm.plain_string(value)?;
    if text.len() <= MAX_COPIED_BYTES {
        return line.add(vm, &text);
    }
    [&line[..], &text].into_iter().for_each(write_stdout);
    line.clear();
    Ok(())
}

fn end_line(line: &mut Vec<u8>) -> NativeResult {
    line.push(b'\n');
    write_stdout(line);
    deliver_line();
    Ok(Return::NOTHING)
}

pub(super) fn warn(vm: &mut Vm) -> NativeResult {
    // A bad argument must not leave half a warning behind.
    let pieces = (1..=vm.arg_count().max(1)).map(|position| vm.check_str(position)).collect::<Result<Vec<_>, _>>()?;
    for (index, piece) in pieces.iter().enumerate() {
        vm.warn(piece, index + 1 < pieces.len());
    }
    Ok(Return::NOTHING)
}

/// Prints warnings on standard error between the control messages `@on` and `@off`.
pub(super) fn warning_printer() -> impl FnMut(&[u8], bool) {
    let (mut is_on, mut is_continuation) = (false, false);
    move |piece, more| {
        match piece {
            [b'@', control @ ..] if !is_continuation && !more => {
                is_on = control == b"on" || (is_on && control != b"off")
            }
            _ if is_on => {
                let prefix: &[u8] = if is_continuation { b"" } else { b"Lua warning: " };
                write_stderr(&[prefix, piece, if more { b"" } else { b"\n" }].concat());
            }
            _ => {}
        }
        is_continuation = more;
    }
}

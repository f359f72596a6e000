//! `string.format`.

mod directive;

use std::io::Write;

use directive::{Directive, MAX_NUMBER_BYTES};
use mihir_vm::{Event, NativeResult, Raised, Str, Task, View, Vm};

use super::byte_set::{ByteSet, Run};
use crate::buffer::Buffer;

pub(super) fn format(vm: &mut Vm) -> NativeResult {
    let mut cursor = Cursor { offset: 0, item_offset: 0, position: 1 };
    vm.with_buffer(|vm, out| match cursor.advance(vm, out)? {
        None => vm.ret_bytes(out),
        Some(directive) => {
            let out = std::mem::take(out);
            vm.suspend(|task| format_with_calls(task, cursor, directive, out))
        }
    })
}

async fn format_with_calls(mut task: Task, mut cursor: Cursor, first: Directive, mut out: Vec<u8>) -> NativeResult {
    let mut waiting = Some(first);
    while let Some(directive) = waiting {
        let vm = task.vm();
        vm.push(vm.arg(cursor.position));
        task.stringify().await?;
        let vm = task.vm();
        let text = vm.check_str(vm.arg_count())?;
        vm.pop();
        cursor.write_string(vm, directive, text, &mut out)?;
        waiting = cursor.advance(vm, &mut out)?;
    }
    task.vm().ret_bytes(&out)
}

struct Cursor {
    /// How much of the format has been read.
    offset: usize,
    /// Where the latest `%` is.
    item_offset: usize,
    /// The latest argument.
    position: usize,
}

impl Cursor {
    /// Formats to the end, or to a `%s` whose argument has a `__tostring`, which it returns.
    fn advance(&mut self, vm: &mut Vm, out: &mut Vec<u8>) -> Result<Option<Directive>, Raised> {
        let format = vm.check_str(1)?;
        while let Some(rest @ [first, ..]) = format.get(self.offset..) {
            if *first != b'%' {
                let length = rest.iter().position(|&byte| byte == b'%').unwrap_or(rest.len());
                out.add(vm, &rest[..length])?;
                self.offset += length;
                continue;
            }
            if rest.get(1) == Some(&b'%') {
                out.add(vm, b"%")?;
                self.offset += 2;
                continue;
            }
            self.position += 1;
            let value = vm.try_arg(self.position).ok_or_else(|| vm.arg_error(self.position, "no value"))?;
            let directive = Directive::parse(&rest[1..]).ok_or_else(|| vm.error("invalid format (too long)"))?;
            self.item_offset = self.offset;
            self.offset += usize::from(directive.modifier_bytes) + 2;
            if directive.conversion == b's' && !vm.metamethod(value, Event::ToString).is_nil() {
                return Ok(Some(directive));
            }
            self.write_item(vm, directive, out)?;
        }
        Ok(None)
    }

    /// Which of a bad argument and bad modifiers is reported depends on the conversion.
    #[inline(always)]
    fn write_item(&self, vm: &mut Vm, directive: Directive, out: &mut Vec<u8>) -> Result<(), Raised> {
        let (position, value) = (self.position, vm.arg(self.position));
        out.make_room(vm, MAX_NUMBER_BYTES)?;
        match directive.conversion {
            b's' => match (value.as_str(), value.as_number()) {
                (Some(text), _) => self.write_string(vm, directive, text, out)?,
                (_, Some(number)) if directive.modifier_bytes == 0 => out.add_number(vm, number)?,
                _ => vm.plain_string(value).and_then(|text| self.write_string(vm, directive, text, out))?,
            },
            b'd' if directive.modifier_bytes == 0 && value.as_int().is_some() => _ = out.add_text(vm, value)?,
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let integer = vm.check_int(position)?;
                self.validate(vm, directive)?.write_integer(integer, out);
            }
            b'e' | b'E' | b'f' | b'g' | b'G' => {
                let float = vm.check_float(position)?;
                self.validate(vm, directive)?.write_float(float, out);
            }
            b'a' | b'A' => self.validate(vm, directive)?.write_float(vm.check_float(position)?, out),
            b'c' => self.validate(vm, directive)?.write_text(&[vm.check_int(position)? as u8], out),
            b'p' => {
                let address = value.address().filter(|&address| address != 0);
                let text = address.map_or("(null)".to_owned(), |address| format!("{address:#x}"));
                self.validate(vm, directive)?.write_text(text.as_bytes(), out);
            }
            b'q' if directive.modifier_bytes == 0 => write_literal(vm, position, out)?,
            b'q' => return Err(vm.error("specifier '%q' cannot have modifiers")),
            _ => return Err(self.reject(vm, "invalid conversion '", "' to 'format'")),
        }
        Ok(())
    }

    #[inline(always)]
    fn write_string(&self, vm: &mut Vm, directive: Directive, text: Str, out: &mut Vec<u8>) -> Result<(), Raised> {
        if directive.modifier_bytes == 0 {
            return out.add(vm, &text);
        }
        if text.contains(&0) {
            return Err(vm.arg_error(self.position, "string contains zeros"));
        }
        out.make_room(vm, text.len().max(MAX_NUMBER_BYTES))?;
        self.validate(vm, directive)?.write_text(&text, out);
        Ok(())
    }

    #[inline(always)]
    fn validate(&self, vm: &mut Vm, directive: Directive) -> Result<Directive, Raised> {
        if directive.is_valid() {
            Ok(directive)
        } else {
            Err(self.reject(vm, "invalid conversion specification: '", "'"))
        }
    }

    /// Raises a message that quotes the latest item.
    #[cold]
    fn reject(&self, vm: &mut Vm, before: &str, after: &str) -> Raised {
        let format = vm.arg(1).as_str().map_or(&[][..], Str::bytes);
        let item = format.iter().take(self.offset).skip(self.item_offset).copied().take_while(|&byte| byte != 0);
        vm.error_at(1, &before.bytes().chain(item).chain(after.bytes()).collect::<Vec<u8>>())
    }
}

/// `%q`: source text that reads back as the argument.
fn write_literal(vm: &mut Vm, position: usize, out: &mut Vec<u8>) -> Result<(), Raised> {
    let value = vm.arg(position);
    match value.view() {
        View::Str(string) => write_quoted(vm, &string, out),
        // In decimal it would read back as a float.
        View::Int(i64::MIN) => out.add(vm, b"0x8000000000000000"),
        View::Float(f64::INFINITY) => out.add(vm, b"1e9999"),
        View::Float(f64::NEG_INFINITY) => out.add(vm, b"-1e9999"),
        View::Float(float) if float.is_nan() => out.add(vm, b"(0/0)"),
        View::Float(float) => {
            Directive::plain(b'a').write_float(float, out);
            Ok(())
        }
        View::Nil | View::Bool(_) | View::Int(_) => vm.plain_string(value).and_then(|text| out.add(vm, &text)),
        _ => Err(vm.arg_error(position, "value has no literal form")),
    }
}

fn write_quoted(vm: &mut Vm, mut text: &[u8], out: &mut Vec<u8>) -> Result<(), Raised> {
    const LONGEST_ESCAPE: usize = 4;
    const VERBATIM: Run = Run::avoiding(ByteSet::ranges(&[[0, 31], [127, 127], [b'"'; 2], [b'\\'; 2]]));
    out.push(b'"');
    while let (verbatim, &[byte, ref rest @ ..]) = text.split_at(VERBATIM.end(text, 0)) {
        out.add(vm, verbatim)?;
        out.make_room(vm, LONGEST_ESCAPE)?;
        text = rest;
        match (byte, text) {
            (b'"' | b'\\' | b'\n', _) => out.extend_from_slice(&[b'\\', byte]),
            (_, [b'0'..=b'9', ..]) => _ = write!(out, "\\{byte:03}"),
            _ => _ = write!(out, "\\{byte}"),
        }
    }
    out.add(vm, text)?;
    out.add(vm, b"\"")
}

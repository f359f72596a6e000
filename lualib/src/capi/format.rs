//! `lua_pushfstring` and the other functions that format. Stable Rust cannot define a variadic function, so each has an
//! entry in assembly that builds the System V `va_list`.

#![expect(non_snake_case, reason = "these are C's names")]

use std::ffi::{c_char, c_int};
use std::io::Write;

use mihir_vm::bytes::push_utf8;
use mihir_vm::number::{self, Number};
use mihir_vm::{Raised, Str, Vm};

use super::pointers::Text;
use super::state::State;

#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    on_stack: *const u64,
    /// Six integer registers, then eight vector registers.
    registers: *const u8,
}

impl VaList {
    const INTEGERS_END: u32 = 6 * 8;
    const FLOATS_END: u32 = Self::INTEGERS_END + 8 * 16;

    fn next(&mut self, is_float: bool) -> u64 {
        let (offset, size, end) = match is_float {
            true => (&mut self.float_offset, 16, Self::FLOATS_END),
            false => (&mut self.integer_offset, 8, Self::INTEGERS_END),
        };
        // SAFETY: the format describes the arguments that C passed.
        unsafe {
            if *offset < end {
                *offset += size;
                return self.registers.add((*offset - size) as usize).cast::<u64>().read();
            }
            self.on_stack = self.on_stack.add(1);
            self.on_stack.sub(1).read()
        }
    }
}

/// Defines `name(L, format, ...)` as `target(L, format, va_list)`.
macro_rules! variadic {
    ($name:ident => $target:ident) => {
        /// # Safety
        /// Only C may call it, with a state, a format and the format's arguments.
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            // The frame holds the list, then from 32 the registers.
            std::arch::naked_asm!(
                "sub rsp, 216",
                "mov [rsp + 48], rdx",
                "mov [rsp + 56], rcx",
                "mov [rsp + 64], r8",
                "mov [rsp + 72], r9",
                ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
                "movaps [rsp + 80 + 16 * \\n], xmm\\n",
                ".endr",
                "mov dword ptr [rsp], 16",
                "mov dword ptr [rsp + 4], {integers_end}",
                "lea rax, [rsp + 224]",
                "mov [rsp + 8], rax",
                "lea rax, [rsp + 32]",
                "mov [rsp + 16], rax",
                "mov rdx, rsp",
                "call {target}",
                "add rsp, 216",
                "ret",
                integers_end = const VaList::INTEGERS_END,
                target = sym $target,
            )
        }
    };
}

variadic!(lua_pushfstring => lua_pushvfstring);
variadic!(luaL_error => raise_formatted);

pub extern "C" fn lua_pushvfstring(l: State, format: Text, arguments: &mut VaList) -> Text {
    l.push_string(expand(l.vm(), format.bytes(), arguments))
}

pub extern "C" fn raise_formatted(l: State, format: Text, arguments: &mut VaList) -> c_int {
    let message = l.unwrap(expand(l.vm(), format.bytes(), arguments));
    l.throw(l.vm().error_at(1, &message))
}

fn expand(vm: &mut Vm, format: &[u8], arguments: &mut VaList) -> Result<Str, Raised> {
    vm.with_buffer(|vm, out| {
        let mut bytes = format.iter().copied();
        while let Some(byte) = bytes.next() {
            if byte != b'%' {
                out.push(byte);
                continue;
            }
            match bytes.next().unwrap_or(0) {
                b'%' => out.push(b'%'),
                b'c' => out.push(arguments.next(false) as u8),
                b'd' => number::write(Number::Int((arguments.next(false) as c_int).into()), out),
                b'I' => number::write(Number::Int(arguments.next(false) as i64), out),
                b'f' => number::write(Number::Float(f64::from_bits(arguments.next(true))), out),
                b'U' => push_utf8(arguments.next(false) as u32, out),
                b'p' => match arguments.next(false) {
                    0 => out.extend(b"(nil)"),
                    address => _ = write!(out, "{address:#x}"),
                },
                // SAFETY: the format says that the argument is a C string.
                b's' => out.extend(unsafe { Text::new(arguments.next(false) as *const c_char) }.or(b"(null)")),
                other => {
                    let message = [b"invalid conversion '%", &[other][..], b"' to 'lua_pushfstring'"].concat();
                    return Err(vm.raise_message(message));
                }
            }
        }
        vm.string(out)
    })
}

//! The code that all functions share: the crossings to and from Rust, and the uncommon kinds of call and return.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use mihir_vm::compiled::{self, Exit};
use mihir_vm::{Link, Tag, Vm};

use super::{ARGUMENTS, Assembler, CodeBlock, CodeSpace, Reg, allocatable};
use crate::ir::Repr;

/// The length of the instruction that pops the return address into the link, with which every callee starts.
pub const POP_LINK_BYTES: usize = 3;
/// The highest byte of a link to compiled code that has only been marked as tail called.
pub const TAIL_BYTE: i8 = (Link::TAIL_BITS >> 56) as u8 as i8;

pub struct Stubs {
    pub for_vm: compiled::Stubs,
    pub(super) interpreter: usize,
    /// Calls a value that is not a closure, whose tag is in `ecx`.
    pub(super) call_other: usize,
    /// Returns through the link in `rsi`, which is not a bare address.
    pub(super) return_special: usize,
    /// Returns the `edx` values at `rsi`.
    pub(super) return_list: usize,
    /// Loads the registers of a call from the `edx` arguments at `rax`.
    pub(super) load_arguments: usize,
    /// Moves a frame with `eax` parameters above its variable arguments.
    pub(super) move_frame: usize,
    /// Copies `ecx` values from `rax` to `xmm15`, which is below it or apart from it.
    pub(super) copy_values: usize,
    /// Leaves through exit `eax` of code `ecx`.
    pub(super) exit: usize,
    /// The address of a nil value.
    pub(super) nil: usize,
    _code: CodeBlock,
}

pub fn pop_link(asm: &mut Assembler) {
    let start = asm.offset().0;
    x64!(asm; pop QWORD [BYTE base - 8]);
    debug_assert_eq!(asm.offset().0 - start, POP_LINK_BYTES);
}

fn enter_from_rust(asm: &mut Assembler) {
    x64!(asm; push rbx; push rbp; push r12; push r13; push r14; push r15; push rax; mov vm, rdi; mov base, [vm + Vm::BASE_OFFSET]);
}

fn restore_for_rust(asm: &mut Assembler) {
    x64!(asm; pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx);
}

/// Puts the closure and the arguments that came in registers where the interpreter has them. Keeps `ecx` and `edx`.
fn store_arguments(asm: &mut Assembler) {
    x64!(asm; mov [base - 16], r11);
    for (offset, reg) in (0..).step_by(16).zip(ARGUMENTS) {
        x64!(asm; mov [BYTE base + offset], Rq(reg.0); mov [BYTE base + offset + 8], r10b; shr r10d, 8);
    }
}

/// From the slots at `rax`.
fn load_arguments(asm: &mut Assembler) {
    x64!(asm; xor r10d, r10d);
    for (index, reg) in ARGUMENTS.into_iter().enumerate().rev() {
        let offset = index as i8 * 16;
        x64!(asm; mov Rq(reg.0), [BYTE rax + offset]; movzx ecx, BYTE [BYTE rax + offset + 8]; shl r10d, 8; or r10d, ecx);
    }
}

impl Stubs {
    /// They must be the first code in the space.
    pub fn new(space: &CodeSpace) -> Option<Self> {
        let mut assembler = Assembler::new(0);
        let asm = &mut assembler;
        // The way to the interpreter comes first, so that its address is known before it is written.
        pop_link(asm);
        store_arguments(asm);
        x64!(asm
            ; inc QWORD [vm + Vm::DEPARTURES_OFFSET]
            ; mov eax, Exit::CALL as i32
            ; mov [vm + Vm::BASE_OFFSET], base
            ; ->leave_unreturned:
        );
        // A call by compiled code is the last that the processor has seen, so `ret` would be mispredicted.
        restore_for_rust(asm);
        x64!(asm; pop rcx; jmp rcx);

        let nil = asm.offset().0;
        asm.extend([0; 16]);

        let call = asm.offset().0;
        enter_from_rust(asm);
        x64!(asm; mov r12, rsi; mov r11, [base - 16]; mov rax, base);
        load_arguments(asm);
        x64!(asm; jmp r12);

        let resume = asm.offset().0;
        enter_from_rust(asm);
        x64!(asm; mov rax, [base - 16]; movzx ecx, BYTE [base - 8]; jmp rsi);

        let call_other = asm.offset().0;
        x64!(asm; pop r12; mov [base - 8], r12);
        store_arguments(asm);
        x64!(asm
            ; mov [vm + Vm::BASE_OFFSET], base
            ; mov rdi, vm; mov esi, ecx
            ; mov rax, QWORD Vm::call_from_machine as *const () as i64
            ; call rax
            ; cmp rax, Exit::DIVERTED as i32; je ->leave_unreturned
            ; mov rsi, rax; mov base, [vm + Vm::BASE_OFFSET]
            ; mov rax, [base - 16]; movzx ecx, BYTE [base - 8]
            // After a switch of coroutines, `ret` would be mispredicted.
            ; cmp rsi, r12; jne BYTE >switched
            ; push rsi; ret
            ; switched:
            ; jmp rsi
        );

        let return_list = asm.offset().0;
        x64!(asm
            ; lea rax, [rsi + 16]; lea ecx, [rdx - 1]; movq xmm15, base
            ; mov rdi, [rsi]; movzx esi, BYTE [rsi + 8]
            ; test edx, edx; cmovz esi, edx; cmovz ecx, edx
            ; call ->copy_values
            ; mov rax, rdi; mov ecx, esi
            ; mov rsi, [base - 8]; test rsi, rsi; js BYTE >special
            ; push rsi; ret
            ; special:
        );
        let return_special = asm.offset().0;
        x64!(asm
            ; cmp BYTE [base - 1], TAIL_BYTE; jne BYTE >to_rust
            ; shl rsi, 8; shr rsi, 8
            ; push rsi; ret
            ; to_rust:
            ; mov [base - 16], rax; mov [base - 8], cl
            ; mov rax, rsi; mov [vm + Vm::BASE_OFFSET], base
            ; ->leave:
        );
        restore_for_rust(asm);
        x64!(asm; ret);

        let copy_values = asm.offset().0;
        x64!(asm
            ; ->copy_values:
            ; test ecx, ecx; jz BYTE >done
            ; push rdi; push rsi; movq rdi, xmm15
            ; again:
            ; mov rsi, [rax]; mov [rdi], rsi; movzx esi, BYTE [rax + 8]; mov [rdi + 8], sil
            ; add rax, 16; add rdi, 16; dec ecx; jnz BYTE <again
            ; pop rsi; pop rdi
            ; done:
            ; ret
        );

        let load_stub = asm.offset().0;
        load_arguments(asm);
        x64!(asm
            ; cmp edx, ARGUMENTS.len() as i32; jae BYTE >done
            ; lea ecx, [rdx * 8]; mov eax, -1; shl eax, cl; not eax; and r10d, eax
            ; done:
            ; ret
        );

        let move_frame = asm.offset().0;
        store_arguments(asm);
        x64!(asm
            ; pad:
            ; cmp edx, eax; jae BYTE >padded
            ; mov ecx, edx; shl rcx, 4; mov BYTE [base + rcx + 8], Tag::Nil as i8; inc edx; jmp BYTE <pad
            ; padded:
            ; mov ecx, eax; mov rax, base
            ; inc edx; mov rsi, QWORD Link::VARARG_BITS as i64; or rsi, rdx
            ; shl rdx, 4; add base, rdx
            ; mov [base - 16], r11; mov [base - 8], rsi
            ; movq xmm15, base; jmp ->copy_values
        );

        let exit = asm.offset().0;
        let saved = |reg: Reg| Vm::EXIT_REGISTERS_OFFSET + 8 * i32::from(reg.0);
        allocatable(Repr::Word).iter().for_each(|&reg| x64!(asm; mov [vm + saved(reg)], Rq(reg.0)));
        allocatable(Repr::Float).iter().for_each(|&reg| x64!(asm; movsd [vm + saved(reg)], Rx(reg.code())));
        x64!(asm
            ; mov [vm + Vm::BASE_OFFSET], base
            ; inc QWORD [vm + Vm::DEPARTURES_OFFSET]
            ; mov rdi, vm; mov esi, ecx; mov edx, eax
            ; mov rax, QWORD Vm::exit_from_machine as *const () as i64
            ; call rax
            ; jmp ->leave
        );

        let bytes = assembler.finalize().expect("the stubs assemble");
        let mut code = space.allocate(bytes.len())?;
        code.write(&bytes)?;
        let start = code.start();
        // SAFETY: both stubs follow the C convention, with the arguments and result of `Enter`.
        let [call, resume] =
            [call, resume].map(|offset| unsafe { std::mem::transmute::<usize, compiled::Enter>(start + offset) });
        Some(Self {
            for_vm: compiled::Stubs { call, resume },
            interpreter: start,
            call_other: start + call_other,
            return_special: start + return_special,
            return_list: start + return_list,
            load_arguments: start + load_stub,
            move_frame: start + move_frame,
            copy_values: start + copy_values,
            exit: start + exit,
            nil: start + nil,
            _code: code,
        })
    }
}

//! Kernels in AVX2. Each step has the register with its own index. `rax` counts elements, and `rcx` counts down for tags.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::calls::{PRESERVED_BY_C, moves_to};
use super::emitter::Emitter;
use super::{RAX, RDI, RDX, RSI, Reg, XMM0};
use crate::ir::{FloatOp, IntOp, Kernel, KernelStep};
use crate::regalloc::{Loc, Placed};

const POINTERS: [Reg; Kernel::MAX_POINTERS] =
    [RDI, RSI, Reg(8), Reg(9), Reg(10), Reg(11), Reg(12), Reg(13), Reg(14), Reg(15)];

/// A tag in each byte of 32 bits.
fn in_every_lane(tag: u8) -> i32 {
    i32::from_le_bytes([tag; Kernel::LANES as usize])
}

impl Emitter<'_> {
    pub(super) fn run_kernel(&mut self, kernel: &Kernel, placed: &Placed) {
        let numbered = (0u8..).zip(kernel.steps.iter().copied());
        let broadcasts =
            numbered.clone().filter(|(_, step)| matches!(step, KernelStep::Broadcast(_))).map(|(to, _)| to);
        let pointers = POINTERS.into_iter().take(kernel.pointers);
        let changed = pointers.clone().fold(!PRESERVED_BY_C, |bits, reg| bits | reg.bit());
        let registers = [RDX].into_iter().chain(pointers).chain(broadcasts.clone().map(|to| Reg(XMM0.0 + to)));
        self.keeping(placed.live & changed, |this| {
            this.copy_in_parallel(moves_to(&placed.args, registers));
            x64!(this.asm; xor eax, eax; xor ecx, ecx; test rdx, rdx; jz >done);
            broadcasts.for_each(|to| x64!(this.asm; vbroadcastsd Ry(to), Rx(to)));
            x64!(this.asm; again:);
            numbered.for_each(|(to, step)| this.kernel_step(to, step));
            x64!(this.asm
                ; add rax, Kernel::LANES as i32; sub rcx, Kernel::LANES as i32; cmp rax, rdx; jb <again
                ; stopped:; vzeroupper
                ; done:
            );
            this.copy(Loc::Reg(RAX), Loc::Reg(placed.out.expect("the count is a result")));
        });
    }

    fn kernel_step(&mut self, to: u8, step: KernelStep) {
        macro_rules! apply {
            ($mnemonic:ident $operands:ident) => {
                x64!(self.asm; $mnemonic Ry(to), Ry($operands[0] as u8), Ry($operands[1] as u8))
            };
        }
        match step {
            KernelStep::Broadcast(_) => {}
            KernelStep::Load { pointer } => x64!(self.asm; vmovupd Ry(to), [Rq(POINTERS[pointer].0) + rax * 8]),
            KernelStep::Store { pointer, value } => {
                x64!(self.asm; vmovupd [Rq(POINTERS[pointer].0) + rax * 8], Ry(value as u8))
            }
            KernelStep::CheckTags { pointer, tag } => {
                x64!(self.asm; cmp DWORD [Rq(POINTERS[pointer].0) + rcx], in_every_lane(tag); jne >stopped)
            }
            KernelStep::StoreTags { pointer, tag } => {
                x64!(self.asm; mov DWORD [Rq(POINTERS[pointer].0) + rcx], in_every_lane(tag))
            }
            KernelStep::Int(IntOp::Add, operands) => apply!(vpaddq operands),
            KernelStep::Int(IntOp::Sub, operands) => apply!(vpsubq operands),
            KernelStep::Int(IntOp::And, operands) => apply!(vpand operands),
            KernelStep::Int(IntOp::Or, operands) => apply!(vpor operands),
            KernelStep::Int(IntOp::Xor, operands) => apply!(vpxor operands),
            KernelStep::Float(FloatOp::Add, operands) => apply!(vaddpd operands),
            KernelStep::Float(FloatOp::Sub, operands) => apply!(vsubpd operands),
            KernelStep::Float(FloatOp::Mul, operands) => apply!(vmulpd operands),
            KernelStep::Float(FloatOp::Div, operands) => apply!(vdivpd operands),
            KernelStep::Float(FloatOp::Min, operands) => apply!(vminpd operands),
            KernelStep::Float(FloatOp::Max, operands) => apply!(vmaxpd operands),
            KernelStep::Float(FloatOp::Sqrt, [operand, _]) => x64!(self.asm; vsqrtpd Ry(to), Ry(operand as u8)),
            KernelStep::Int(..) | KernelStep::Float(..) => unreachable!("no kernel has {step:?}"),
        }
    }
}

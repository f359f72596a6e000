//! Kernels in AVX2. Each step has the register with its own index.

use dynasmrt::{DynasmApi, DynasmLabelApi};

use super::calls::moves_to;
use super::emitter::Emitter;
use super::{RDI, RDX, RSI, Reg, XMM0};
use crate::ir::{FloatOp, IntOp, Kernel, KernelStep};
use crate::regalloc::Placed;

const POINTERS: [Reg; Kernel::MAX_POINTERS] = [RDI, RSI, Reg(8), Reg(9), Reg(10)];

impl Emitter<'_> {
    pub(super) fn run_kernel(&mut self, kernel: &Kernel, placed: &Placed) {
        let numbered = (0u8..).zip(kernel.steps.iter().copied());
        let broadcasts =
            numbered.clone().filter(|(_, step)| matches!(step, KernelStep::Broadcast(_))).map(|(to, _)| to);
        let registers = [RDX]
            .into_iter()
            .chain(POINTERS.into_iter().take(kernel.pointers))
            .chain(broadcasts.clone().map(|to| Reg(XMM0.0 + to)));
        self.keeping(placed.live, |this| {
            this.copy_in_parallel(moves_to(&placed.args, registers));
            x64!(this.asm; test rdx, rdx; jz >done; xor eax, eax);
            broadcasts.for_each(|to| x64!(this.asm; vbroadcastsd Ry(to), Rx(to)));
            x64!(this.asm; again:);
            numbered.for_each(|(to, step)| this.kernel_step(to, step));
            x64!(this.asm; add rax, 32; cmp rax, rdx; jb <again; vzeroupper; done:);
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
            KernelStep::Load { pointer } => x64!(self.asm; vmovupd Ry(to), [Rq(POINTERS[pointer].0) + rax]),
            KernelStep::Store { pointer, value } => {
                x64!(self.asm; vmovupd [Rq(POINTERS[pointer].0) + rax], Ry(value as u8))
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

//! Integer and float instructions. The result may be in the register of either operand.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use mihir_vm::Tag;

use super::emitter::Emitter;
use super::{Mem, RAX, RCX, RDX, Reg, XMM15};
use crate::ir::{FloatOp, IntOp};
use crate::regalloc::Loc;

impl Emitter<'_> {
    pub(super) fn int_op(&mut self, op: IntOp, out: Reg, lhs: Loc, rhs: Loc) {
        let (lhs, rhs) = if op.commutes() && (rhs == Loc::Reg(out) || matches!(lhs, Loc::Const(_))) {
            (rhs, lhs)
        } else {
            (lhs, rhs)
        };
        let to = out.0;
        match (op, lhs, rhs, self.immediate(rhs)) {
            (IntOp::MulHigh | IntOp::FloorDiv | IntOp::Mod, ..) => self.wide_op(op, out, lhs, rhs),
            (IntOp::Shl | IntOp::Shr | IntOp::Sar | IntOp::Rotate | IntOp::Shl32 | IntOp::Rotate32, ..) => {
                self.shift(op, out, lhs, rhs)
            }
            (IntOp::Add, Loc::Reg(from), _, Some(offset)) if from != out => {
                x64_mem!(self.asm, Mem::at(from, offset), [lea Rq(to),] [])
            }
            (IntOp::Add, Loc::Reg(from), Loc::Reg(index), _) if from != out => {
                x64!(self.asm; lea Rq(to), [BYTE Rq(from.0) + Rq(index.0) + 0])
            }
            (IntOp::Mul, Loc::Reg(from), _, Some(factor)) => x64!(self.asm; imul Rq(to), Rq(from.0), factor),
            (IntOp::And, Loc::Reg(from), _, Some(0xFF)) => x64!(self.asm; movzx Rd(to), Rb(from.0)),
            (IntOp::And, Loc::Reg(from), _, Some(0xFFFF)) => x64!(self.asm; movzx Rd(to), Rw(from.0)),
            (IntOp::And, Loc::Reg(from), ..) if self.bits(rhs) == Some(u32::MAX.into()) => {
                x64!(self.asm; mov Rd(to), Rd(from.0))
            }
            (IntOp::Xor, .., Some(-1)) => {
                self.copy(lhs, Loc::Reg(out));
                x64!(self.asm; not Rq(to));
            }
            _ => self.two_address(op, out, lhs, rhs),
        }
    }

    fn two_address(&mut self, op: IntOp, out: Reg, lhs: Loc, rhs: Loc) {
        let immediate = self.immediate(rhs).filter(|_| !matches!(op, IntOp::Mul | IntOp::Mul32));
        let is_in_the_way = rhs == Loc::Reg(out) && lhs != rhs;
        let from = if let (Loc::Reg(reg), false) = (rhs, is_in_the_way) { reg.0 } else { RCX.0 };
        if immediate.is_none() {
            self.copy(rhs, Loc::Reg(Reg(from)));
        }
        self.copy(lhs, Loc::Reg(out));
        macro_rules! apply {
            ($mnemonic:ident $width:ident) => {
                match immediate.map(|small| (small, i8::try_from(small))) {
                    Some((_, Ok(byte))) => x64!(self.asm; $mnemonic $width(out.0), BYTE byte),
                    Some((small, _)) => x64!(self.asm; $mnemonic $width(out.0), small),
                    None => x64!(self.asm; $mnemonic $width(out.0), $width(from)),
                }
            };
        }
        match op {
            IntOp::Add => apply!(add Rq),
            IntOp::Sub => apply!(sub Rq),
            IntOp::And => apply!(and Rq),
            IntOp::Or => apply!(or Rq),
            IntOp::Xor => apply!(xor Rq),
            IntOp::Add32 => apply!(add Rd),
            IntOp::Sub32 => apply!(sub Rd),
            IntOp::Mul => x64!(self.asm; imul Rq(out.0), Rq(from)),
            IntOp::Mul32 => x64!(self.asm; imul Rd(out.0), Rd(from)),
            _ => unreachable!("{op:?} has its own form"),
        }
    }

    fn shift(&mut self, op: IntOp, out: Reg, value: Loc, count: Loc) {
        let constant = self.bits(count).map(|count| (count % 64) as i8);
        if constant.is_none() {
            self.copy(count, Loc::Reg(RCX));
        }
        match (op, value) {
            // A 32-bit shift by 0 might leave the high half.
            (IntOp::Shl32 | IntOp::Rotate32, Loc::Reg(from)) => x64!(self.asm; mov Rd(out.0), Rd(from.0)),
            _ => self.copy(value, Loc::Reg(out)),
        }
        macro_rules! apply {
            ($mnemonic:ident $width:ident) => {
                match constant {
                    Some(count) => x64!(self.asm; $mnemonic $width(out.0), count),
                    None => x64!(self.asm; $mnemonic $width(out.0), cl),
                }
            };
        }
        match op {
            IntOp::Shl => apply!(shl Rq),
            IntOp::Shr => apply!(shr Rq),
            IntOp::Sar => apply!(sar Rq),
            IntOp::Rotate => apply!(rol Rq),
            IntOp::Shl32 => apply!(shl Rd),
            _ => apply!(rol Rd),
        }
    }

    /// These need `rdx`, whose value waits in a scratch register meanwhile.
    fn wide_op(&mut self, op: IntOp, out: Reg, lhs: Loc, rhs: Loc) {
        self.copy(lhs, Loc::Reg(RAX));
        self.copy(rhs, Loc::Reg(RCX));
        if out != RDX {
            x64!(self.asm; movq xmm15, rdx);
        }
        if op == IntOp::MulHigh {
            x64!(self.asm; mul rcx);
        } else {
            // The processor rounds towards zero. That differs when there is a remainder whose sign is not the divisor's.
            x64!(self.asm; cqo; idiv rcx; test rdx, rdx; jz BYTE >exact; xor rdx, rcx; jns BYTE >same_sign);
            x64!(self.asm; xor rdx, rcx; add rdx, rcx; dec rax; jmp BYTE >exact; same_sign:; xor rdx, rcx; exact:);
        }
        self.copy(Loc::Reg(if op == IntOp::FloorDiv { RAX } else { RDX }), Loc::Reg(out));
        if out != RDX {
            x64!(self.asm; movq rdx, xmm15);
        }
    }

    pub(super) fn float_constant(&mut self, constant: Loc) -> DynamicLabel {
        self.constant_label(self.bits(constant).expect("a register or a constant"))
    }

    pub(super) fn float_op(&mut self, op: FloatOp, out: Reg, args: &[Loc]) {
        let (to, mut lhs, mut rhs) = (out.code(), args[0], args[args.len() - 1]);
        if matches!(op, FloatOp::Add | FloatOp::Mul) && (rhs == Loc::Reg(out) || matches!(lhs, Loc::Const(_))) {
            (lhs, rhs) = (rhs, lhs);
        }
        if args.len() == 2 && rhs == Loc::Reg(out) && lhs != rhs {
            self.copy(rhs, Loc::Reg(XMM15));
            rhs = Loc::Reg(XMM15);
        }
        self.copy(lhs, Loc::Reg(out));
        macro_rules! apply {
            ($mnemonic:ident) => {
                match rhs {
                    Loc::Reg(from) => x64!(self.asm; $mnemonic Rx(to), Rx(from.code())),
                    _ => {
                        let label = self.float_constant(rhs);
                        x64!(self.asm; $mnemonic Rx(to), QWORD [=>label]);
                    }
                }
            };
        }
        const SIGN: u64 = 1 << 63;
        match op {
            FloatOp::Add => apply!(addsd),
            FloatOp::Sub => apply!(subsd),
            FloatOp::Mul => apply!(mulsd),
            FloatOp::Div => apply!(divsd),
            FloatOp::Min => apply!(minsd),
            FloatOp::Max => apply!(maxsd),
            FloatOp::Sqrt => x64!(self.asm; sqrtsd Rx(to), Rx(to)),
            FloatOp::Floor => x64!(self.asm; roundsd Rx(to), Rx(to), 9),
            FloatOp::Ceil => x64!(self.asm; roundsd Rx(to), Rx(to), 10),
            FloatOp::Neg => {
                let sign = self.constant_label(SIGN);
                x64!(self.asm; xorps Rx(to), [=>sign]);
            }
            FloatOp::Abs => {
                let magnitude = self.constant_label(!SIGN);
                x64!(self.asm; andps Rx(to), [=>magnitude]);
            }
        }
    }

    pub(super) fn int_to_float(&mut self, out: Reg, int: Loc) {
        let int = self.in_register(int, RAX);
        // Clearing it first ends the dependency on its old value.
        x64!(self.asm; xorps Rx(out.code()), Rx(out.code()); cvtsi2sd Rx(out.code()), Rq(int.0));
    }

    pub(super) fn float_to_int(&mut self, out: Reg, float: Loc) {
        let float = self.in_register(float, XMM15);
        x64!(self.asm; cvttsd2si Rq(out.0), Rx(float.code()));
    }

    pub(super) fn number_to_float(&mut self, out: Reg, tag: Loc, payload: Loc) {
        let tag = self.in_register(tag, RCX);
        self.copy(payload, Loc::Reg(out));
        x64!(self.asm; cmp Rd(tag.0), Tag::Int as i32; jne BYTE >is_float);
        self.int_to_float(out, payload);
        x64!(self.asm; is_float:);
    }
}

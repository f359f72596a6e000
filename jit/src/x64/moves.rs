//! Moving values among registers, slots and memory. No move changes the flags.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use mihir_vm::UpvalueCell;

use super::emitter::Emitter;
use super::{BASE, Mem, RAX, RCX, Reg, VM};
use crate::ir::{Base, Place, Repr, Val, Width};
use crate::regalloc::{Loc, Move};

impl Emitter<'_> {
    pub(super) fn bits(&self, loc: Loc) -> Option<u64> {
        if let Loc::Const(val) = loc { self.function.bits_of(val) } else { None }
    }

    pub(super) fn immediate(&self, loc: Loc) -> Option<i32> {
        self.bits(loc).and_then(|bits| i32::try_from(bits as i64).ok())
    }

    /// The register that an operand is in, after loading it into `scratch` if it is in none.
    pub(super) fn in_register(&mut self, loc: Loc, scratch: Reg) -> Reg {
        if let Loc::Reg(reg) = loc {
            return reg;
        }
        self.copy(loc, Loc::Reg(scratch));
        scratch
    }

    pub(super) fn load_bits(&mut self, to: Reg, bits: u64) {
        match (to.repr(), u32::try_from(bits), i32::try_from(bits as i64)) {
            (Repr::Float, Ok(0), _) => x64!(self.asm; xorps Rx(to.code()), Rx(to.code())),
            (Repr::Float, ..) => {
                let label = self.constant_label(bits);
                x64!(self.asm; movsd Rx(to.code()), QWORD [=>label]);
            }
            (_, Ok(small), _) => x64!(self.asm; mov Rd(to.0), small as i32),
            (_, _, Ok(negative)) => x64!(self.asm; mov Rq(to.0), DWORD negative),
            _ => x64!(self.asm; mov Rq(to.0), QWORD bits as i64),
        }
    }

    pub(super) fn load_register(&mut self, to: Reg, mem: Mem) {
        match to.repr() {
            Repr::Word => x64_mem!(self.asm, mem, [mov Rq(to.0),] []),
            Repr::Float => x64_mem!(self.asm, mem, [movsd Rx(to.code()), QWORD] []),
        }
    }

    pub(super) fn store_register(&mut self, mem: Mem, from: Reg) {
        match from.repr() {
            Repr::Word => x64_mem!(self.asm, mem, [mov] [, Rq(from.0)]),
            Repr::Float => x64_mem!(self.asm, mem, [movsd QWORD] [, Rx(from.code())]),
        }
    }

    /// May use `rcx`.
    pub(super) fn store_word(&mut self, mem: Mem, from: Loc) {
        match self.immediate(from) {
            Some(small) => x64_mem!(self.asm, mem, [mov QWORD] [, small]),
            None => {
                let from = self.in_register(from, RCX);
                self.store_register(mem, from);
            }
        }
    }

    pub(super) fn store_byte(&mut self, mem: Mem, from: Loc) {
        match from {
            Loc::Reg(from) => x64_mem!(self.asm, mem, [mov] [, Rb(from.0)]),
            _ => {
                let byte = self.bits(from).expect("a register or a constant") as i8;
                x64_mem!(self.asm, mem, [mov BYTE] [, byte]);
            }
        }
    }

    /// A copy into a slot may use `rcx`, unless it is from a register.
    pub(super) fn copy(&mut self, from: Loc, to: Loc) {
        match (from, to) {
            _ if from == to || from == Loc::Const(Val::UNDEFINED) => {}
            (_, Loc::Slot(word)) => self.store_word(self.spill(word), from),
            (Loc::Slot(word), Loc::Reg(to)) => self.load_register(to, self.spill(word)),
            (Loc::Const(val), Loc::Reg(to)) => self.load_bits(to, self.function.bits_of(val).expect("a constant")),
            (Loc::Reg(from), Loc::Reg(to)) => match (from.repr(), to.repr()) {
                (Repr::Word, Repr::Word) => x64!(self.asm; mov Rq(to.0), Rq(from.0)),
                (Repr::Float, Repr::Float) => x64!(self.asm; movaps Rx(to.code()), Rx(from.code())),
                (Repr::Word, Repr::Float) => x64!(self.asm; movq Rx(to.code()), Rq(from.0)),
                (Repr::Float, Repr::Word) => x64!(self.asm; movq Rq(to.0), Rx(from.code())),
            },
            (_, Loc::Const(_)) => unreachable!("a constant is no destination"),
        }
    }

    /// Breaks cycles through `rax`.
    pub(super) fn copy_in_parallel(&mut self, mut copies: Vec<Move>) {
        copies.retain(|copy| copy.from != copy.to);
        while let Some(&first) = copies.first() {
            match copies.iter().position(|copy| copies.iter().all(|other| other.from != copy.to)) {
                Some(ready) => {
                    let Move { from, to } = copies.swap_remove(ready);
                    self.copy(from, to);
                }
                None => {
                    self.copy(first.to, Loc::Reg(RAX));
                    copies.iter_mut().filter(|copy| copy.from == first.to).for_each(|copy| copy.from = Loc::Reg(RAX));
                }
            }
        }
    }

    /// May use `rax`.
    pub(super) fn address(&mut self, place: Place, args: &[Loc]) -> Mem {
        let (base, start) = match place.base {
            Base::Pointer | Base::Owner(_) => (self.in_register(args[0], RAX), 0),
            Base::Cell => {
                let cell = self.in_register(args[0], RAX);
                self.load_register(RAX, Mem::at(cell, UpvalueCell::LOCATION_OFFSET));
                (RAX, 0)
            }
            Base::Frame => (BASE, 0),
            Base::Out => (BASE, self.out_offset(0)),
            Base::Vm => (VM, 0),
        };
        let index = (place.scale != 0).then(|| (self.in_register(args[place.operands() - 1], RCX), place.scale));
        Mem { base, index, offset: start + place.offset }
    }

    pub(super) fn load(&mut self, place: Place, out: Reg, args: &[Loc]) {
        let mem = self.address(place, args);
        match place.width {
            Width::U8 => x64_mem!(self.asm, mem, [movzx Rd(out.0), BYTE] []),
            Width::U16 => x64_mem!(self.asm, mem, [movzx Rd(out.0), WORD] []),
            Width::U32 => x64_mem!(self.asm, mem, [mov Rd(out.0),] []),
            Width::Word | Width::Length | Width::Float => self.load_register(out, mem),
        }
    }

    pub(super) fn store(&mut self, place: Place, args: &[Loc]) {
        let (mem, value) = (self.address(place, args), args[place.operands()]);
        match (place.width, self.immediate(value)) {
            (Width::U8, _) => self.store_byte(mem, value),
            (Width::U32, Some(small)) => x64_mem!(self.asm, mem, [mov DWORD] [, small]),
            (Width::U16 | Width::U32, _) => {
                let value = self.in_register(value, RCX);
                match place.width {
                    Width::U16 => x64_mem!(self.asm, mem, [mov] [, Rw(value.0)]),
                    _ => x64_mem!(self.asm, mem, [mov] [, Rd(value.0)]),
                }
            }
            (Width::Word | Width::Length | Width::Float, _) => self.store_word(mem, value),
        }
    }
}

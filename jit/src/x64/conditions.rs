//! Comparing, and branching or selecting on the result.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

use super::emitter::Emitter;
use super::{RAX, RCX, Reg, XMM15};
use crate::ir::{Cond, Test};
use crate::regalloc::Loc;

macro_rules! condition_codes {
    ($($name:ident $opposite:ident $jump:ident $select:ident;)*) => {
        #[derive(Clone, Copy)]
        enum Flags { $($name),* }

        impl Flags {
            fn expecting(self, expect: bool) -> Self {
                if expect { self } else { match self { $(Self::$name => Self::$opposite,)* } }
            }
        }

        impl Emitter<'_> {
            fn jump_on(&mut self, flags: Flags, label: DynamicLabel) {
                match flags { $(Flags::$name => x64!(self.asm; $jump =>label),)* }
            }

            fn move_on(&mut self, flags: Flags, to: Reg, from: Reg) {
                match flags { $(Flags::$name => x64!(self.asm; $select Rq(to.0), Rq(from.0)),)* }
            }
        }
    };
}

condition_codes! {
    Equal NotEqual je cmove;
    NotEqual Equal jne cmovne;
    Less GreaterEq jl cmovl;
    GreaterEq Less jge cmovge;
    Greater LessEq jg cmovg;
    LessEq Greater jle cmovle;
    Below AboveEq jb cmovb;
    AboveEq Below jae cmovae;
    Above BelowEq ja cmova;
    BelowEq Above jbe cmovbe;
}

impl Emitter<'_> {
    fn compare_words(&mut self, lhs: Loc, rhs: Loc) {
        let lhs = self.in_register(lhs, RAX);
        match self.immediate(rhs).map(|small| (small, i8::try_from(small))) {
            Some((0, _)) => x64!(self.asm; test Rq(lhs.0), Rq(lhs.0)),
            // dynasm has no way to ask for this short form.
            Some((_, Ok(byte))) => self.asm.extend([0x48 | lhs.0 >> 3, 0x83, 0xF8 | lhs.0 & 7, byte as u8]),
            Some((small, _)) => x64!(self.asm; cmp Rq(lhs.0), small),
            None => {
                let rhs = self.in_register(rhs, RCX);
                x64!(self.asm; cmp Rq(lhs.0), Rq(rhs.0));
            }
        }
    }

    fn compare_floats(&mut self, lhs: Loc, rhs: Loc) {
        let lhs = self.in_register(lhs, XMM15).code();
        match rhs {
            Loc::Reg(rhs) => x64!(self.asm; ucomisd Rx(lhs), Rx(rhs.code())),
            _ => {
                let label = self.float_constant(rhs);
                x64!(self.asm; ucomisd Rx(lhs), QWORD [=>label]);
            }
        }
    }

    /// Returns the flags that are set if the test holds. Equal floats must also have the parity flag clear.
    fn test(&mut self, test: Test, lhs: Loc, rhs: Loc) -> Flags {
        let swaps = matches!(lhs, Loc::Const(_));
        match test {
            Test::Eq | Test::Less | Test::Below if swaps => self.compare_words(rhs, lhs),
            Test::Eq | Test::Less | Test::Below => self.compare_words(lhs, rhs),
            Test::HasBit => {
                let (bits, number) = (self.in_register(lhs, RAX), self.in_register(rhs, RCX));
                x64!(self.asm; bt Rd(bits.0), Rd(number.0));
            }
            // With the operands reversed, a NaN reads as the test failing.
            Test::FloatEq | Test::FloatLess | Test::FloatLessEq => self.compare_floats(rhs, lhs),
        }
        match (test, swaps) {
            (Test::Eq | Test::FloatEq, _) => Flags::Equal,
            (Test::Less, false) => Flags::Less,
            (Test::Less, true) => Flags::Greater,
            (Test::Below, false) | (Test::HasBit, _) => Flags::Below,
            (Test::Below, true) | (Test::FloatLess, _) => Flags::Above,
            (Test::FloatLessEq, _) => Flags::AboveEq,
        }
    }

    pub(super) fn jump_if(&mut self, cond: Cond, args: &[Loc], label: DynamicLabel) {
        let flags = self.test(cond.test, args[0], args[1]);
        match (cond.test, cond.expect) {
            (Test::FloatEq, true) => x64!(self.asm; jp BYTE >unordered; je =>label; unordered:),
            (Test::FloatEq, false) => x64!(self.asm; jp =>label; jne =>label),
            _ => self.jump_on(flags.expecting(cond.expect), label),
        }
    }

    pub(super) fn select(&mut self, cond: Cond, out: Reg, args: &[Loc]) {
        let flags = self.test(cond.test, args[0], args[1]).expecting(cond.expect);
        if cond.test == Test::FloatEq {
            x64!(self.asm; setp al; setne cl; or al, cl);
        }
        let (flags, chosen, other) = if args[2] == Loc::Reg(out) {
            (flags.expecting(false), args[3], args[2])
        } else {
            (flags, args[2], args[3])
        };
        let chosen = self.in_register(chosen, RAX);
        self.copy(other, Loc::Reg(out));
        self.move_on(flags, out, chosen);
    }
}

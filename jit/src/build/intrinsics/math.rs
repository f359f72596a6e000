//! The `math` library.

use mihir_vm::{Intrinsic, Tag, TagSet};

use crate::build::Builder;
use crate::build::value::{Check, List, Lua};
use crate::helpers::Helper;
use crate::ir::{FloatOp, IntOp, Op, Test};

impl Builder<'_> {
    /// The functions that treat integers and floats apart.
    pub(super) fn math_by_kind(&mut self, intrinsic: Intrinsic, x: Lua) -> Option<()> {
        let likely = self.likely_argument(x, 0, TagSet::NUMBER)?;
        self.for_each_tag(x, likely, |this, x| {
            let is_int = x.is(Tag::Int);
            let (tag, payload) = match intrinsic {
                Intrinsic::MathAbs if is_int => {
                    let zero = this.int(0);
                    let negated = this.int_op(IntOp::Sub, zero, x.payload);
                    (Tag::Int, this.select(Check::new(Test::Less, x.payload, zero), negated, x.payload))
                }
                Intrinsic::MathAbs => {
                    let float = this.float_of(x);
                    (Tag::Float, this.float_op(FloatOp::Abs, &[float]))
                }
                Intrinsic::MathFloor => (Tag::Int, this.round_to_int(x, FloatOp::Floor)),
                Intrinsic::MathCeil => (Tag::Int, this.round_to_int(x, FloatOp::Ceil)),
                Intrinsic::MathToInteger => (Tag::Int, this.exact_int_of(x)),
                _ => {
                    let name = this.vm.name(if is_int { "integer" } else { "float" });
                    (Tag::Str, this.constant(name).payload)
                }
            };
            this.deliver_typed(tag, payload);
        });
        Some(())
    }

    pub(super) fn math_on_float(&mut self, intrinsic: Intrinsic, x: Lua) -> Option<()> {
        let likely = self.likely_argument(x, 0, TagSet::NUMBER)?;
        let x = self.expect_tags(x, likely);
        let x = [self.float_of(x)];
        let result = match intrinsic {
            Intrinsic::MathSqrt => self.float_op(FloatOp::Sqrt, &x),
            Intrinsic::MathSin => self.helper(Helper::Sin, &x),
            Intrinsic::MathCos => self.helper(Helper::Cos, &x),
            Intrinsic::MathTan => self.helper(Helper::Tan, &x),
            Intrinsic::MathAsin => self.helper(Helper::Asin, &x),
            Intrinsic::MathAcos => self.helper(Helper::Acos, &x),
            Intrinsic::MathAtan => {
                let one = self.function.float(1.0);
                self.helper(Helper::Atan, &[x[0], one])
            }
            Intrinsic::MathExp => self.helper(Helper::Exp, &x),
            _ => self.helper(Helper::Log, &x),
        };
        self.deliver_typed(Tag::Float, result)
    }

    pub(super) fn math_on_floats(&mut self, function: Helper, a: Lua, b: Lua) -> Option<()> {
        let (a, b) = self.two_numbers(a, b)?;
        let operands = [self.float_of(a), self.float_of(b)];
        let result = self.helper(function, &operands);
        self.deliver_typed(Tag::Float, result)
    }

    /// Leaves if the whole part is not an integer.
    pub(super) fn math_modf(&mut self, x: Lua) -> Option<()> {
        let (likely, zero) = (self.likely_argument(x, 0, TagSet::NUMBER)?, self.function.float(0.0));
        self.for_each_tag(x, likely, |this, x| {
            let (mut whole, mut fraction) = (x.payload, zero);
            if x.is(Tag::Float) {
                let float = this.float_of(x);
                whole = this.op(Op::FloatToInt, &[float]);
                let overflows = this.equals(whole, i64::MIN);
                this.guard(!overflows, "not an integer");
                let rounded = this.op(Op::IntToFloat, &[whole]);
                let difference = this.float_op(FloatOp::Sub, &[float, rounded]);
                // The fraction of -0.0 is 0.0.
                fraction = this.float_op(FloatOp::Add, &[difference, zero]);
            }
            let results = [this.typed(Tag::Int, whole), this.typed(Tag::Float, fraction)];
            this.deliver(List::of(&results));
        });
        Some(())
    }

    fn two_numbers(&mut self, a: Lua, b: Lua) -> Option<(Lua, Lua)> {
        let likely = self.likely_argument(a, 0, TagSet::NUMBER).zip(self.likely_argument(b, 1, TagSet::NUMBER))?;
        Some((self.expect_tags(a, likely.0), self.expect_tags(b, likely.1)))
    }

    /// The second number wins only if it is strictly beyond the first.
    pub(super) fn math_extreme(&mut self, intrinsic: Intrinsic, a: Lua, b: Lua) -> Option<()> {
        let (a, b) = self.two_numbers(a, b)?;
        let is_max = intrinsic == Intrinsic::MathMax;
        let second_wins = |test, a, b| if is_max { Check::new(test, a, b) } else { Check::new(test, b, a) };
        self.split_off_ints(a, b, |this, a, b| {
            let result = this.select(second_wins(Test::Less, a, b), b, a);
            this.deliver_typed(Tag::Int, result);
        });
        let (x, y) = (self.exact_float_of(a), self.exact_float_of(b));
        if a.is(Tag::Float) && b.is(Tag::Float) {
            let result = self.float_op(if is_max { FloatOp::Max } else { FloatOp::Min }, &[y, x]);
            return self.deliver_typed(Tag::Float, result);
        }
        self.when(second_wins(Test::FloatLess, x, y), |this| this.deliver_one(b));
        self.deliver_one(a);
        Some(())
    }

    /// Takes the numbers to be all of one kind.
    pub(super) fn math_extreme_of_many(&mut self, intrinsic: Intrinsic, numbers: &[Lua]) -> Option<()> {
        let tag = self.likely_argument(numbers[0], 0, TagSet::NUMBER)?.only().filter(|_| self.may_guess())?;
        numbers.iter().all(|number| number.may_be(tag)).then_some(())?;
        let is_max = intrinsic == Intrinsic::MathMax;
        let mut best = None;
        for &number in numbers {
            let number = self.expect(number, tag);
            let next = if tag == Tag::Int { number.payload } else { self.float_of(number) };
            best = Some(best.map_or(next, |best| match (tag, is_max) {
                (Tag::Int, true) => self.select(Check::new(Test::Less, best, next), next, best),
                (Tag::Int, false) => self.select(Check::new(Test::Less, next, best), next, best),
                _ => self.float_op(if is_max { FloatOp::Max } else { FloatOp::Min }, &[next, best]),
            }));
        }
        self.deliver_typed(tag, best?)
    }

    /// For operands that are not negative, it is `%`.
    pub(super) fn math_fmod(&mut self, a: Lua, b: Lua) -> Option<()> {
        let (a, b) = self.two_numbers(a, b).filter(|(a, b)| a.is(Tag::Int) && b.is(Tag::Int) && self.may_guess())?;
        let (either, zero) = (self.int_op(IntOp::Or, a.payload, b.payload), self.int(0));
        self.guard(!Check::new(Test::Less, either, zero), "negative");
        let remainder = self.divide(IntOp::Mod, a.payload, b.payload);
        self.deliver_typed(Tag::Int, remainder)
    }

    pub(super) fn math_random(&mut self, range: &[Lua]) -> Option<()> {
        let (low, high) = match *range {
            [] => {
                let float = self.helper(Helper::RandomFloat, &[]);
                return self.deliver_typed(Tag::Float, float);
            }
            _ if !self.may_guess() => return None,
            [high] => (self.int(1), self.int_argument(high, 0)?),
            [low, high] => (self.int_argument(low, 0)?, self.int_argument(high, 1)?),
            _ => return None,
        };
        self.guard(!Check::new(Test::Less, high, low), "empty interval");
        let int = self.helper(Helper::RandomBetween, &[low, high]);
        self.deliver_typed(Tag::Int, int)
    }

    pub(super) fn math_ult(&mut self, a: Lua, b: Lua) -> Option<()> {
        let is_below = Check::new(Test::Below, self.int_argument(a, 0)?, self.int_argument(b, 1)?);
        let result = self.boolean(is_below);
        self.deliver_one(result);
        Some(())
    }
}

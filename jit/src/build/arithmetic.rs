//! Arithmetic and bitwise operators.

use mihir_vm::bytecode::ArithOp;
use mihir_vm::{Operation, Seen, Tag, TagSet};

use super::Builder;
use super::value::{Check, Lua};
use crate::helpers::Helper;
use crate::ir::{FloatOp, IntOp, Op, Repr, Test, Val};

const INT: TagSet = TagSet::of(Tag::Int);

impl Builder<'_> {
    /// The tags to plan for in an operand of an operator that is mostly used on numbers.
    pub(super) fn likely_operand(&self, value: Lua, seen: TagSet) -> TagSet {
        let likely = self.likely_tags(value, seen);
        let is_a_guess =
            likely.intersection(seen).is_empty() && self.may_guess() && !likely.intersection(TagSet::NUMBER).is_empty();
        if is_a_guess { likely.intersection(TagSet::NUMBER) } else { likely }
    }

    pub(super) fn likely_operands(&self, [lhs, rhs]: [Lua; 2]) -> [TagSet; 2] {
        [self.likely_operand(lhs, self.feedback().lhs), self.likely_operand(rhs, self.feedback().rhs)]
    }

    /// Goes on with two numbers, and has `otherwise` deal with any other operands that are likely.
    pub(super) fn numbers_or(
        &mut self,
        lhs: Lua,
        rhs: Lua,
        mut otherwise: impl FnMut(&mut Self, Lua, Lua),
    ) -> (Lua, Lua) {
        let likely = self.likely_operands([lhs, rhs]);
        if likely.iter().any(|tags| tags.intersection(TagSet::NUMBER).is_empty())
            || self.feedback().has(Seen::ExitedAgain)
        {
            otherwise(self, lhs, rhs);
        }
        let mut narrow = |this: &mut Self, value, tags: TagSet| match tags.is_within(TagSet::NUMBER) {
            true => this.expect_tags(value, tags),
            false => this.narrow_or(value, TagSet::NUMBER, |this, _| otherwise(this, lhs, rhs)),
        };
        let first = narrow(self, lhs, likely[0]);
        (first, if lhs.is_same_as(rhs) { first } else { narrow(self, rhs, likely[1]) })
    }

    /// Has `on_ints` deal with two integers, and goes on with the numbers of which at least one is a float.
    pub(super) fn split_off_ints(&mut self, lhs: Lua, rhs: Lua, on_ints: impl FnOnce(&mut Self, Val, Val)) {
        if !lhs.may_be(Tag::Int) || !rhs.may_be(Tag::Int) {
            return;
        }
        // Of the tags of numbers, only that of integers is odd.
        const _: () = assert!(Tag::Int as u8 & Tag::Float as u8 == 0);
        let (first, second) = (self.tag_of(lhs), self.tag_of(rhs));
        let common = match (lhs.is(Tag::Int), rhs.is(Tag::Int)) {
            (true, _) => second,
            (_, true) => first,
            _ => self.int_op(IntOp::And, first, second),
        };
        let are_ints = self.equals(common, Tag::Int as i64);
        self.when(are_ints, |this| {
            let (lhs, rhs) = (this.refine(lhs, INT), this.refine(rhs, INT));
            on_ints(this, lhs.payload, rhs.payload);
        });
    }

    pub(super) fn arith(&mut self, op: ArithOp, lhs: Lua, rhs: Lua) {
        let operands = [lhs, rhs];
        let [lhs, rhs] = match op.is_bitwise() {
            true => operands,
            false => self.split_lanes(operands, self.likely_operands(operands), |this, lhs, rhs| {
                this.arith_on_numbers(op, lhs, rhs)
            }),
        };
        let (lhs, rhs) = self.numbers_or(lhs, rhs, |this, lhs, rhs| this.operate(Operation::Arith(op), lhs, rhs));
        if op.is_bitwise() {
            let (lhs, rhs) = (self.exact_int_of(lhs), self.exact_int_of(rhs));
            return self.complete_ints(op, lhs, rhs);
        }
        self.arith_on_numbers(op, lhs, rhs);
    }

    fn arith_on_numbers(&mut self, op: ArithOp, lhs: Lua, rhs: Lua) {
        if !matches!(op, ArithOp::Div | ArithOp::Pow) {
            self.split_off_ints(lhs, rhs, |this, lhs, rhs| this.complete_ints(op, lhs, rhs));
        }
        let (lhs, rhs) = (self.float_of(lhs), self.float_of(rhs));
        let result = match op {
            ArithOp::Add => self.float_op(FloatOp::Add, &[lhs, rhs]),
            ArithOp::Sub => self.float_op(FloatOp::Sub, &[lhs, rhs]),
            ArithOp::Mul => self.float_op(FloatOp::Mul, &[lhs, rhs]),
            ArithOp::Div => self.float_op(FloatOp::Div, &[lhs, rhs]),
            ArithOp::Pow if self.function.as_float(rhs) == Some(2.0) => self.float_op(FloatOp::Mul, &[lhs, lhs]),
            ArithOp::Pow => self.helper(Helper::Pow, &[lhs, rhs]),
            ArithOp::Mod => self.float_mod(lhs, rhs),
            _ => {
                let quotient = self.float_op(FloatOp::Div, &[lhs, rhs]);
                self.float_op(FloatOp::Floor, &[quotient])
            }
        };
        let result = self.typed(Tag::Float, result);
        self.complete(result);
    }

    /// Completes the instruction with `a - floor(a / b) * b` where that is exact, and gives the remainder elsewhere. With
    /// a whole divisor and operands from 0 to 2^52, no quotient rounds up to a whole number, and no product rounds.
    fn float_mod(&mut self, dividend: Val, divisor: Val) -> Val {
        let (limit, one) = (self.int(((1_u64 << 52) as f64).to_bits() as i64), self.function.float(1.0));
        let [dividend_bits, divisor_bits] = [dividend, divisor].map(|float| self.op(Op::Cast(Repr::Word), &[float]));
        let whole = self.float_op(FloatOp::Floor, &[divisor]);
        let checks = [
            Check::new(Test::FloatEq, whole, divisor),
            Check::new(Test::FloatLessEq, one, divisor),
            Check::new(Test::Below, divisor_bits, limit),
            Check::new(Test::Below, dividend_bits, limit),
        ];
        let others = checks.into_iter().filter_map(|check| self.fork(check)).collect();
        let quotient = self.float_op(FloatOp::Div, &[dividend, divisor]);
        let quotient = self.float_op(FloatOp::Floor, &[quotient]);
        let product = self.float_op(FloatOp::Mul, &[quotient, divisor]);
        let remainder = self.float_op(FloatOp::Sub, &[dividend, product]);
        let remainder = self.typed(Tag::Float, remainder);
        self.complete(remainder);
        self.join_forks(others);
        self.mark_rare();
        self.helper(Helper::FloatMod, &[dividend, divisor])
    }

    /// The integer with a number's value; leaves if there is none.
    pub(super) fn exact_int_of(&mut self, number: Lua) -> Val {
        if number.is(Tag::Int) {
            return number.payload;
        }
        let float = self.float_of(number);
        let int = self.op(Op::FloatToInt, &[float]);
        let back = self.op(Op::IntToFloat, &[int]);
        if number.is(Tag::Float) {
            self.guard(Check::new(Test::FloatEq, back, float), "not an integer");
            return int;
        }
        // A large integer does not survive the trip, and need not.
        let (is_int, one, zero) = (self.has_tag(number, INT), self.int(1), self.int(0));
        let is_exact = self.select(Check::new(Test::FloatEq, back, float), one, zero);
        let is_fine = self.select(is_int, one, is_exact);
        self.guard(Check::new(Test::Eq, is_fine, one), "not an integer");
        self.select(is_int, number.payload, int)
    }

    fn complete_ints(&mut self, op: ArithOp, lhs: Val, rhs: Val) {
        let result = match op {
            ArithOp::Add => self.int_op(IntOp::Add, lhs, rhs),
            ArithOp::Sub => self.int_op(IntOp::Sub, lhs, rhs),
            ArithOp::Mul => self.int_op(IntOp::Mul, lhs, rhs),
            ArithOp::BitAnd => self.int_op(IntOp::And, lhs, rhs),
            ArithOp::BitOr => self.int_op(IntOp::Or, lhs, rhs),
            ArithOp::BitXor => self.int_op(IntOp::Xor, lhs, rhs),
            ArithOp::Shl => self.shift(IntOp::Shl, IntOp::Shr, lhs, rhs),
            ArithOp::Shr => self.shift(IntOp::Shr, IntOp::Shl, lhs, rhs),
            ArithOp::Mod => self.divide(IntOp::Mod, lhs, rhs),
            ArithOp::FloorDiv => self.divide(IntOp::FloorDiv, lhs, rhs),
            ArithOp::Div | ArithOp::Pow => unreachable!("these work on floats"),
        };
        let result = self.typed(Tag::Int, result);
        self.complete(result);
    }

    /// A negative count shifts the other way, and a large one gives 0.
    fn shift(&mut self, forwards: IntOp, backwards: IntOp, value: Val, count: Val) -> Val {
        let (zero, width) = (self.int(0), self.int(64));
        let shifted = self.int_op(forwards, value, count);
        let is_plain = Check::new(Test::Below, count, width);
        if count.is_inst() && self.may_guess() {
            self.guard(is_plain, "shift count");
            return shifted;
        }
        let opposite = self.int_op(IntOp::Sub, zero, count);
        let reversed = self.int_op(backwards, value, opposite);
        let otherwise = self.select(Check::new(Test::Below, opposite, width), reversed, zero);
        self.select(is_plain, shifted, otherwise)
    }

    pub(super) fn divide(&mut self, op: IntOp, dividend: Val, divisor: Val) -> Val {
        let Some(constant @ 1..) = self.function.as_int(divisor) else {
            let (successor, two) = (self.int_op_with(IntOp::Add, divisor, 1), self.int(2));
            self.guard(!Check::new(Test::Below, successor, two), "divisor");
            return self.int_op(op, dividend, divisor);
        };
        if constant.count_ones() == 1 {
            let (op, operand) = if op == IntOp::Mod {
                (IntOp::And, constant - 1)
            } else {
                (IntOp::Sar, constant.trailing_zeros().into())
            };
            return self.int_op_with(op, dividend, operand);
        }
        self.int_op(op, dividend, divisor)
    }

    pub(super) fn negate(&mut self, operand: Lua) {
        let (number, _) =
            self.numbers_or(operand, operand, |this, operand, _| this.operate(Operation::Neg, operand, operand));
        self.for_each_tag(number, number.tags, |this, number| {
            let result = if number.is(Tag::Int) {
                let zero = this.int(0);
                this.int_op(IntOp::Sub, zero, number.payload)
            } else {
                let float = this.float_of(number);
                this.float_op(FloatOp::Neg, &[float])
            };
            let result = Lua { tag: this.tag_of(number), payload: result, ..number };
            this.complete(result);
        });
    }

    pub(super) fn bit_not(&mut self, operand: Lua) {
        let (number, _) =
            self.numbers_or(operand, operand, |this, operand, _| this.operate(Operation::BitNot, operand, operand));
        let (int, ones) = (self.exact_int_of(number), self.int(-1));
        self.complete_ints(ArithOp::BitXor, int, ones);
    }
}

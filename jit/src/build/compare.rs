//! Comparisons.

use mihir_vm::bytecode::CompareOp;
use mihir_vm::{Operation, Seen, Str, Tag, TagSet};

use super::value::{Check, Lua, UNIT_TAGS};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::{IntOp, Op, Place, Test, Val};

const STRING: TagSet = TagSet::of(Tag::Str);
/// The tags whose values are equal exactly when they are identical, unless `__eq` has a say.
const BY_IDENTITY: TagSet = TagSet::ALL.without(Tag::Float).without(Tag::Str);
const MAY_HAVE_EQ: TagSet = TagSet::of(Tag::Table).with(Tag::Userdata).with(Tag::IntArray).with(Tag::FloatArray);

fn int_check(op: CompareOp, lhs: Val, rhs: Val) -> Check {
    match op {
        CompareOp::Eq => Check::new(Test::Eq, lhs, rhs),
        CompareOp::Lt => Check::new(Test::Less, lhs, rhs),
        CompareOp::Le => !Check::new(Test::Less, rhs, lhs),
    }
}

impl Builder<'_> {
    pub(super) fn compare(&mut self, op: CompareOp, lhs: Lua, rhs: Lua) {
        if op == CompareOp::Eq {
            return self.equal(lhs, rhs);
        }
        let likely = self.likely_operands([lhs, rhs]);
        let [lhs, rhs] = self.split_lanes([lhs, rhs], likely, |this, lhs, rhs| this.compare_in_lane(op, lhs, rhs));
        let (lhs, rhs) = self.numbers_or(lhs, rhs, |this, lhs, rhs| {
            let feedback = this.feedback();
            if this.likely_tags(lhs, feedback.lhs) != STRING || this.likely_tags(rhs, feedback.rhs) != STRING {
                return this.operate(Operation::Compare(op), lhs, rhs);
            }
            let (lhs, rhs) = (this.expect(lhs, Tag::Str), this.expect(rhs, Tag::Str));
            let (order, zero) = (this.helper(Helper::CompareStrings, &[lhs.payload, rhs.payload]), this.int(0));
            this.complete_comparison(int_check(op, order, zero));
        });
        self.compare_in_lane(op, lhs, rhs);
    }

    fn compare_numbers(&mut self, op: CompareOp, lhs: Lua, rhs: Lua) {
        let [lhs, rhs] =
            self.split_lanes([lhs, rhs], [lhs.tags, rhs.tags], |this, lhs, rhs| this.compare_in_lane(op, lhs, rhs));
        self.compare_in_lane(op, lhs, rhs);
    }

    fn compare_in_lane(&mut self, op: CompareOp, lhs: Lua, rhs: Lua) {
        self.split_off_ints(lhs, rhs, |this, lhs, rhs| this.complete_comparison(int_check(op, lhs, rhs)));
        if (lhs.may_be(Tag::Int) || rhs.may_be(Tag::Int)) && !self.may_guess() {
            return self.operate_in_vm(Operation::Compare(op), &[lhs, rhs]);
        }
        let (lhs, rhs) = (self.exact_float_of(lhs), self.exact_float_of(rhs));
        let test = match op {
            CompareOp::Eq => Test::FloatEq,
            CompareOp::Lt => Test::FloatLess,
            CompareOp::Le => Test::FloatLessEq,
        };
        self.complete_comparison(Check::new(test, lhs, rhs));
    }

    /// The float with a number's value; leaves for an integer that may have none.
    pub(super) fn exact_float_of(&mut self, number: Lua) -> Val {
        if number.may_be(Tag::Int) {
            let (is_int, zero) = (self.has_tag(number, TagSet::of(Tag::Int)), self.int(0));
            let int = self.select(is_int, number.payload, zero);
            let (biased, limit) = (self.int_op_with(IntOp::Add, int, 1 << 53), self.int(1 << 54));
            self.guard(Check::new(Test::Below, biased, limit), "large integer");
        }
        self.float_of(number)
    }

    fn equal(&mut self, lhs: Lua, rhs: Lua) {
        let feedback = self.feedback();
        let widened = |tags: TagSet| {
            let families = [TagSet::NUMBER, TagSet::of(Tag::Table).with(Tag::IntArray).with(Tag::FloatArray)];
            families.into_iter().filter(|&family| !tags.intersection(family).is_empty()).fold(tags, TagSet::union)
        };
        if widened(lhs.tags).intersection(rhs.tags).is_empty() {
            let never = self.known_check(false);
            return self.complete_comparison(never);
        }
        for (value, other, seen) in [(lhs, rhs, feedback.lhs), (rhs, lhs, feedback.rhs)] {
            match self.as_constant(other) {
                Some(constant) if let Some((typed, name)) = self.argument_of_type(value).zip(constant.as_str()) => {
                    let tags = Tag::ALL
                        .into_iter()
                        .filter(|tag| tag.type_name().as_bytes() == &*name)
                        .fold(TagSet::EMPTY, TagSet::with);
                    return self.equal_to_unit(typed, tags);
                }
                Some(_) if other.tags.is_within(UNIT_TAGS) => return self.equal_to_unit(value, other.tags),
                Some(constant) if constant.as_str().is_some_and(Str::is_short) || constant.is_function() => {
                    return self.equal_by_identity(value, seen, other);
                }
                Some(_) if other.is(Tag::Int) && !self.likely_tags(value, seen).contains(Tag::Float) => {
                    let value = match self.likely_tags(value, seen) == other.tags && self.trusts_sampled_tags(other) {
                        true => value,
                        false => self.expect_tags(value, TagSet::ALL.without(Tag::Float)),
                    };
                    return self.equal_by_identity(value, seen, other);
                }
                _ => {}
            }
        }
        let likely = [self.likely_tags(lhs, feedback.lhs), self.likely_tags(rhs, feedback.rhs)];
        let both = likely[0].union(likely[1]);
        let is_raw = !feedback.has(Seen::Handler)
            && self.may_guess()
            && both.intersection(MAY_HAVE_EQ).is_within(TagSet::of(Tag::Table));
        if !is_raw && !both.intersection(MAY_HAVE_EQ).is_empty() {
            return self.equal_with_handler(lhs, rhs, both);
        }
        let (lhs, rhs) = (self.expect_tags(lhs, likely[0]), self.expect_tags(rhs, likely[1]));
        if both.is_within(TagSet::NUMBER) {
            return self.compare_numbers(CompareOp::Eq, lhs, rhs);
        }
        if lhs.may_be(Tag::Table) && rhs.may_be(Tag::Table) {
            [lhs, rhs].into_iter().for_each(|value| self.expect_no_eq(value));
        }
        self.raw_equal(lhs, rhs, Self::complete_comparison);
    }

    fn equal_with_handler(&mut self, lhs: Lua, rhs: Lua, likely: TagSet) {
        if likely != TagSet::of(Tag::Table) || self.trust() == Trust::None {
            return self.operate_in_vm(Operation::Compare(CompareOp::Eq), &[lhs, rhs]);
        }
        let (lhs, rhs) = (self.expect(lhs, Tag::Table), self.expect(rhs, Tag::Table));
        let (is_same, always) = (self.is_same_object(lhs, rhs), self.known_check(true));
        self.when(is_same, |this| this.complete_comparison(always));
        self.operate(Operation::Compare(CompareOp::Eq), lhs, rhs);
    }

    /// Leaves if the value is a table that may have `__eq`.
    fn expect_no_eq(&mut self, value: Lua) {
        let known = self
            .known_shape(value)
            .and_then(|shape| self.vm.constant_metamethod(shape, mihir_vm::Event::Eq, self.dependent()));
        if known.is_some_and(|handler| handler.is_nil()) {
            return;
        }
        // A value of another type is replaced by some table that has no metatable.
        let (is_table, payload) = (self.has_tag(value, TagSet::of(Tag::Table)), self.word_of(value));
        let stand_in = if value.is(Tag::Table) { payload } else { self.constant(self.vm.plain_table()).payload };
        let table = self.select(is_table, payload, stand_in);
        let lacks = self.op(Op::MetatableAllows(mihir_vm::Flag::LacksEq), &[table]);
        let may_have = self.equals(lacks, 0);
        self.guard(!may_have, "__eq");
    }

    /// The `x` of a value that is `type(x)`, so that comparing it is a test of the tag.
    fn argument_of_type(&self, name: Lua) -> Option<Lua> {
        let (Op::Load(place), &[tag]) = self.function.definition(name.payload)? else { return None };
        let is_type_name = place.base == crate::ir::Base::Vm && place.offset == mihir_vm::Vm::TYPE_NAMES_OFFSET;
        let held = self.path.as_ref()?.values().find(|value| value.tag == tag && !value.is_dead());
        is_type_name.then(|| held.unwrap_or(Lua { tag, payload: Val::UNDEFINED, tags: TagSet::ALL }))
    }

    /// A comparison that holds exactly when a value's tag is one of `unit`.
    fn equal_to_unit(&mut self, value: Lua, unit: TagSet) {
        let is_equal = self.has_tag(value, unit);
        self.complete_comparison_learning(is_equal, |this, is_equal| {
            _ = this.refine(value, if is_equal { unit } else { TagSet::ALL.minus(unit) })
        });
    }

    /// The fast form of a comparison with a constant records no tags. What is compared with an integer nearly always is
    /// one, and code that follows gains from knowing it.
    fn trusts_sampled_tags(&self, constant: Lua) -> bool {
        constant.is(Tag::Int) && self.may_guess() && self.request.failures.count < 2
    }

    /// Compares with a constant that equals only itself.
    fn equal_by_identity(&mut self, value: Lua, seen: TagSet, constant: Lua) {
        let never = self.known_check(false);
        let value = match self.likely_tags(value, seen) == constant.tags && self.trusts_sampled_tags(constant) {
            true => self.expect_tags(value, constant.tags),
            false => self.narrow_or(value, constant.tags, |this, _| this.complete_comparison(never)),
        };
        let is_same = self.is_same_object(value, constant);
        self.complete_comparison(is_same);
    }

    /// Whether two values with the same tag have the same payload.
    fn is_same_object(&mut self, lhs: Lua, rhs: Lua) -> Check {
        let (lhs, rhs) = (self.current(lhs), self.current(rhs));
        if lhs.is_virtual() || rhs.is_virtual() {
            return self.known_check(lhs.payload == rhs.payload);
        }
        Check::new(Test::Eq, self.word_of(lhs), self.word_of(rhs))
    }

    /// Gives `finish`, on each path, whether two values are equal without `__eq`.
    pub(super) fn raw_equal(&mut self, lhs: Lua, rhs: Lua, finish: impl Fn(&mut Self, Check)) {
        let (always, never) = (self.known_check(true), self.known_check(false));
        let common = lhs.tags.intersection(rhs.tags);
        if lhs.tags.union(rhs.tags).contains(Tag::Float) || !(common.is_within(BY_IDENTITY) || common == STRING) {
            let args = [self.packed_tags(&[lhs, rhs]), self.word_of(lhs), self.word_of(rhs)];
            let equal = self.helper(Helper::RawEqual, &args);
            let is_different = self.equals(equal, 0);
            return finish(self, !is_different);
        }
        let same_tag = Check::new(Test::Eq, self.tag_of(lhs), self.tag_of(rhs));
        if common.is_within(UNIT_TAGS) {
            return finish(self, same_tag);
        }
        self.unless(same_tag, |this| finish(this, never));
        let (lhs, rhs) = (self.refine(lhs, common), self.refine(rhs, common));
        let lhs = self.narrow_or(lhs, TagSet::ALL.minus(UNIT_TAGS), |this, _| finish(this, always));
        let is_same = self.is_same_object(lhs, rhs);
        if common != STRING {
            return finish(self, is_same);
        }
        self.when(is_same, |this| finish(this, always));
        let (length, longest) =
            (self.load(Place::STRING_LENGTH, &[lhs.payload]), self.int(Str::MAX_SHORT_BYTES as i64));
        self.unless(Check::new(Test::Less, longest, length), |this| finish(this, never));
        let order = self.helper(Helper::CompareStrings, &[lhs.payload, rhs.payload]);
        let is_equal = self.equals(order, 0);
        finish(self, is_equal);
    }
}

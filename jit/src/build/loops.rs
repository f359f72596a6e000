//! The instructions of `for` loops.

use mihir_vm::bytecode::{Pc, Reg};
use mihir_vm::compiled::ExitPoint;
use mihir_vm::{Callee, Cursor, HashPart, Intrinsic, Native, Seen, Tag, TagSet};

use super::merge::Header;
use super::path::Path;
use super::value::{Check, List, Lua, PRESENT};
use super::{Builder, Trust};
use crate::helpers::{Helper, UNKNOWN_CURSOR};
use crate::ir::{FloatOp, Heaps, Induction, IntOp, Op, Place, Test, Val, Width};

impl Builder<'_> {
    pub(super) fn prepare_numeric_for(&mut self, base: Reg, exit: Pc) {
        let feedback = self.feedback();
        let [start, limit, step] = [0, 1, 2].map(|offset| self.get(base.plus(offset)));
        let limit = self.expect_tags(limit, self.likely_operand(limit, feedback.rhs).intersection(TagSet::NUMBER));
        let has_been_float = self.trust() == Trust::None || feedback.lhs != TagSet::of(Tag::Int);
        let wanted = if has_been_float || !start.may_be(Tag::Int) || !step.may_be(Tag::Int) {
            TagSet::NUMBER
        } else {
            TagSet::of(Tag::Int)
        };
        let (start, step) = (self.expect_tags(start, wanted), self.expect_tags(step, wanted));
        self.split_off_ints(start, step, |this, start, step| this.prepare_int_loop(base, exit, start, limit, step));

        let [start, limit, step] = [start, limit, step].map(|value| self.float_of(value));
        let zero = self.function.float(0.0);
        self.guard(!Check::new(Test::FloatEq, step, zero), "zero step");
        let state = [start, limit, step].map(|float| self.typed(Tag::Float, float));
        self.when(Check::new(Test::FloatLess, zero, step), |this| {
            this.enter_for(base, exit, Check::new(Test::FloatLess, limit, start), |_| state)
        });
        self.enter_for(base, exit, Check::new(Test::FloatLess, start, limit), |_| state);
    }

    fn prepare_int_loop(&mut self, base: Reg, exit: Pc, start: Val, limit: Lua, step: Val) {
        let zero = self.int(0);
        self.guard(!Check::new(Test::Eq, step, zero), "zero step");
        let prepare = |this: &mut Self, goes_up: bool| {
            this.for_each_tag(limit, limit.tags, |this, limit| {
                let limit = this.round_to_int(limit, if goes_up { FloatOp::Floor } else { FloatOp::Ceil });
                let (low, high) = if goes_up { (start, limit) } else { (limit, start) };
                this.enter_for(base, exit, Check::new(Test::Less, high, low), |this| {
                    let last = match this.function.as_int(step) {
                        Some(1 | -1) => limit,
                        _ if this.may_guess() => {
                            let span = this.int_op(IntOp::Sub, high, low);
                            this.guard(!Check::new(Test::Less, span, zero), "wide loop");
                            let distance = this.int_op(IntOp::Sub, limit, start);
                            let beyond = match step.is_inst() {
                                true => this.int_op(IntOp::Mod, distance, step),
                                false => this.divide(IntOp::Mod, distance, step),
                            };
                            this.int_op(IntOp::Sub, limit, beyond)
                        }
                        _ => this.helper(Helper::LastIndex, &[start, limit, step]),
                    };
                    // The loop's test needs this, and finds it done.
                    this.int_op(IntOp::Add, last, step);
                    [start, last, step].map(|int| this.typed(Tag::Int, int))
                });
            });
        };
        self.when(Check::new(Test::Less, zero, step), |this| prepare(this, true));
        prepare(self, false);
    }

    /// A number as an integer, rounded if it is a float. Leaves if that does not fit.
    pub(super) fn round_to_int(&mut self, number: Lua, rounding: FloatOp) -> Val {
        if number.is(Tag::Int) {
            return number.payload;
        }
        let float = self.float_of(number);
        let rounded = self.float_op(rounding, &[float]);
        let clips = matches!(self.instr(), mihir_vm::bytecode::Instr::ForPrep { .. }) && rounding == FloatOp::Floor;
        let int = self.op(if clips { Op::FloatToInt } else { Op::WholeToInt }, &[rounded]);
        let overflows = self.equals(int, i64::MIN);
        if !clips {
            self.guard(!overflows, "not an integer");
            return int;
        }
        // `math.huge` is a common limit.
        let (zero, highest, lowest) = (self.function.float(0.0), self.int(i64::MAX), self.int(i64::MIN));
        let clipped = self.select(Check::new(Test::FloatLess, zero, float), highest, lowest);
        let limit = self.select(overflows, clipped, int);
        self.guard(!Check::new(Test::Eq, limit, lowest), "not an integer");
        limit
    }

    fn enter_for(&mut self, base: Reg, exit: Pc, is_skipped: Check, state: impl FnOnce(&mut Self) -> [Lua; 3]) {
        if !self.is_reached(self.pc().plus(1)) {
            self.guard(is_skipped, ExitPoint::UNREACHED);
            return self.goto(exit);
        }
        self.leave_loop_when(is_skipped, exit);
        let [start, last, step] = state(self);
        (0..).zip([start, last, step, start]).for_each(|(offset, value)| self.set(base.plus(offset), value));
        self.goto_next();
    }

    fn leave_loop_when(&mut self, is_over: Check, exit: Pc) {
        self.when(is_over, |this| this.goto(exit));
    }

    pub(super) fn step_numeric_for(&mut self, base: Reg, body: Pc) {
        let index = self.get(base);
        let likely = self.likely_tags(index, self.feedback().lhs).intersection(TagSet::NUMBER);
        self.for_each_tag(index, if likely.is_empty() { TagSet::NUMBER } else { likely }, |this, index| {
            let [last, step] = [1, 2].map(|offset| {
                let value = this.get(base.plus(offset));
                this.expect_tags(value, index.tags)
            });
            let go_on = |this: &mut Self, is_over, next: Lua| {
                this.leave_loop_when(is_over, this.pc().plus(1));
                [base, base.plus(3)].into_iter().for_each(|reg| this.set(reg, next));
                this.goto(body);
            };
            if index.is(Tag::Int) {
                // Testing the new index lets it take over the old one's register.
                let (stop, next) = (
                    this.int_op(IntOp::Add, last.payload, step.payload),
                    this.int_op(IntOp::Add, index.payload, step.payload),
                );
                let next = this.typed(Tag::Int, next);
                return go_on(this, Check::new(Test::Eq, next.payload, stop), next);
            }
            let [index, limit, step] = [index, last, step].map(|value| this.float_of(value));
            let (sum, zero) = (this.float_op(FloatOp::Add, &[index, step]), this.function.float(0.0));
            let next = this.typed(Tag::Float, sum);
            this.when(Check::new(Test::FloatLess, zero, step), |this| {
                go_on(this, !Check::new(Test::FloatLessEq, sum, limit), next)
            });
            go_on(this, !Check::new(Test::FloatLessEq, limit, sum), next);
        });
    }

    /// Tells range analysis between which values the index of the loop that has just been opened stays.
    pub(super) fn note_induction(&mut self, base: Reg, header: &Header) {
        let slot = self.slot_of(base);
        let [index, last, step] = [0, 1, 2].map(|offset| header.path.get(slot + offset));
        let first = header.entry.get(slot);
        if [index, last, first].iter().all(|value| value.is(Tag::Int)) {
            let step = self.as_constant(step).and_then(|step| step.as_int());
            self.function.inductions.push(Induction {
                index: index.payload,
                first: first.payload,
                last: last.payload,
                step,
            });
        }
    }

    pub(super) fn prepare_generic_for(&mut self, base: Reg, call: Pc) {
        let closing = self.get(base.plus(3));
        let is_unused = closing.is(Tag::Nil)
            || (self.feedback().lhs.is_within(TagSet::of(Tag::Nil)) && self.may_guess() && closing.may_be(Tag::Nil));
        if is_unused {
            self.expect(closing, Tag::Nil);
            let is_at_start = self.get(base.plus(2)).is(Tag::Nil);
            self.set_cursor(base, if is_at_start { Cursor::START.0 } else { UNKNOWN_CURSOR });
        } else {
            self.mark_to_close(base.plus(3), false);
        }
        self.goto(call);
    }

    pub(super) fn call_iterator(&mut self, base: Reg) {
        let [iterator, state, control, closing] = [0, 1, 2, 3].map(|offset| self.get(base.plus(offset)));
        let seen = match self.proto().callees_seen(self.pc()) {
            Some(&[Callee::Native(native)]) if self.trust() > Trust::None => Some(native),
            _ => None,
        };
        let native = self
            .as_constant(iterator)
            .and_then(|iterator| iterator.as_native())
            .or(seen.filter(|_| !iterator.is_virtual()));
        let has_cursor = closing.is(Tag::Nil) && !closing.tag.is_inst() && closing.payload != Val::UNDEFINED;
        let is_on_table = self.likely_tags(state, self.feedback().rhs) == TagSet::of(Tag::Table)
            && !self.feedback().has(Seen::ExitedAgain);
        if let Some(next) =
            native.filter(|native| native.intrinsic() == Some(Intrinsic::Next) && has_cursor && is_on_table)
        {
            self.expect_native(iterator, next);
            return self.traverse(base, state, control, closing.payload);
        }
        if has_cursor {
            self.set_cursor(base, UNKNOWN_CURSOR);
        }
        self.call_from_instruction(iterator, List::of(&[state, control]));
    }

    pub(super) fn expect_native(&mut self, value: Lua, native: Native) {
        let (value, wanted) = (self.expect(value, Tag::Native), self.constant(native));
        self.guard(Check::new(Test::Eq, value.payload, wanted.payload), "callee");
    }

    /// One step of `next` from a cursor. Within the array part, the cursor is the next index.
    fn traverse(&mut self, base: Reg, table: Lua, control: Lua, cursor: Val) {
        let table = self.expect(table, Tag::Table);
        let table = self.word_of(table);
        let deliver = |this: &mut Self, cursor: Val, key: Lua, value: Lua| {
            let closing = this.typed(Tag::Nil, cursor);
            this.set(base.plus(3), closing);
            this.deliver(List::of(&[key, value]));
        };
        let is_inside = self.is_in_array(table, cursor);
        let mut others = Vec::from_iter(self.fork(is_inside));
        let element = self.element(table, cursor);
        let value = self.element_tag(element);
        let is_present = self.has_tag(value, PRESENT);
        others.extend(self.fork(is_present));
        let value = self.element_payload(element, Lua { tags: PRESENT, ..value });
        let (next, key) = (self.int_op_with(IntOp::Add, cursor, 1), self.typed(Tag::Int, cursor));
        deliver(self, next, key, value);

        self.join_forks(others);
        let others = self.traverse_nodes(table, cursor, deliver);
        self.join_forks(others);
        self.reserve_out(2);
        let args = [table, cursor, self.packed_tags(&[control]), self.word_of(control), self.address_of(Place::out(0))];
        let next = self.helper(Helper::Next, &args);
        let (is_over, is_lost) = (self.equals(next, 0), self.equals(next, UNKNOWN_CURSOR as i64));
        self.when(is_over, |this| this.deliver(List::default()));
        self.guard(!is_lost, "refused");
        let [key, value] = [0, 1].map(|slot| self.load_value(Place::out(slot), &[], PRESENT));
        deliver(self, next, key, value);
    }

    /// Delivers the node of the hash part that a cursor names, and returns the forks on which it names none with a value.
    fn traverse_nodes(&mut self, table: Val, cursor: Val, deliver: impl Fn(&mut Self, Val, Lua, Lua)) -> Vec<Path> {
        let lacks_hash = self.is_null(Place::HASH, table);
        let mut others = Vec::from_iter(self.fork(!lacks_hash));
        let (hash, position) =
            (self.load(Place::HASH, &[table]), self.int_op_with(IntOp::Sub, cursor, Cursor::FIRST_NODE.0 as i64));
        let used = self.load(Place::field(HashPart::USED_OFFSET, Width::U32, Heaps::HASH), &[hash]);
        others.extend(self.fork(Check::new(Test::Below, position, used)));
        let offset = self.int_op_with(IntOp::Mul, position, HashPart::NODE_BYTES.into());
        let node = [self.int_op(IntOp::Add, hash, offset)];
        let field = |offset, width| Place::field(HashPart::NODES_OFFSET + offset, width, Heaps::HASH);
        let value = self.load_value(field(0, Width::Word), &node, TagSet::ALL);
        let is_present = self.has_tag(value, PRESENT);
        others.extend(self.fork(is_present));
        let key = self.load_tag(field(HashPart::NODE_KEY_TAG_OFFSET, Width::U8), &node, PRESENT);
        let key = self.load_payload(key, field(HashPart::NODE_KEY_OFFSET, Width::Word), &node);
        let next = self.int_op_with(IntOp::Add, cursor, 1);
        deliver(self, next, key, Lua { tags: PRESENT, ..value });
        others
    }

    pub(super) fn step_generic_for(&mut self, base: Reg, body: Pc) {
        let control = self.get(base.plus(4));
        let control = self.narrow_or(control, PRESENT, |this, _| this.goto_next());
        self.set(base.plus(2), control);
        self.goto(body);
    }
}

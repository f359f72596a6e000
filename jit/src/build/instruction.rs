//! The instructions, each of which ends the current path, and what happens to their results.

use mihir_vm::bytecode::{self, Count, Instr, NumKind, Reg, UnaryOp};
use mihir_vm::compiled::ExitPoint;
use mihir_vm::{Tag, TagSet, Value};

use super::path::Open;
use super::value::{Check, List, Lua};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::{Base, Heaps, IntOp, Op, Place, Test, Val, Width};

impl Builder<'_> {
    pub(super) fn build_instruction(&mut self) {
        if self.consume_text().is_some() {
            return;
        }
        let instr = self.instr();
        match instr {
            Instr::GetTabUp { upvalue, key, .. } => {
                let (table, key) = (self.get_upvalue(upvalue), self.constant(self.proto().constant(key)));
                self.index(table, key);
            }
            Instr::GetTable { table, key, .. } => {
                let (table, key) = (self.get(table), self.rk(key));
                self.index(table, key);
            }
            Instr::Method { table, key, .. } => {
                let (table, key) = (self.get(table), self.constant(self.proto().constant(key)));
                self.index(table, key);
            }
            Instr::SetTabUp { upvalue, key, value } => {
                let (table, key, value) =
                    (self.get_upvalue(upvalue), self.constant(self.proto().constant(key)), self.rk(value));
                self.set_index(table, key, value);
            }
            Instr::SetTable { table, key, value, .. } => {
                let (table, key, value) = (self.get(table), self.rk(key), self.rk(value));
                self.set_index(table, key, value);
            }
            Instr::Arith { op, lhs, rhs, .. } => {
                let (lhs, rhs) = (self.rk(lhs), self.rk(rhs));
                self.arith(op, lhs, rhs);
            }
            Instr::Unary { op, src, .. } => {
                let operand = self.get(src);
                self.unary(op, operand);
            }
            Instr::Compare { op, lhs, rhs, .. } => {
                let (lhs, rhs) = (self.rk(lhs), self.rk(rhs));
                self.compare(op, lhs, rhs);
            }
            Instr::Concat { dst, first, last } => {
                let parts: Vec<_> = (first.0..=last.0).map(|reg| self.get(Reg(reg))).collect();
                self.concat(dst, &parts);
            }
            Instr::MoveAs { src, check, .. }
            | Instr::Convert { reg: src, check }
            | Instr::SetUpvalAs { src, check, .. } => {
                let value = self.get(src);
                self.convert(value, check);
            }
            Instr::Jump { target } => self.goto(target),
            Instr::LoadBool { dst, value, skip } => {
                let value = self.constant(value);
                self.set(dst, value);
                self.goto(self.pc().plus(1 + u32::from(skip)));
            }
            Instr::Test { src, expect } | Instr::TestSet { src, expect, .. } => self.test(src, expect),
            Instr::Call { func, args, .. } | Instr::TailCall { func, args } => {
                let args = self.take_list(func.index() + 1, args);
                let callee = self.get(func);
                self.call_from_instruction(callee, args);
            }
            Instr::Return { first, count } => {
                let results = self.take_list(first.index(), count);
                self.return_from_function(results);
            }
            Instr::Vararg { .. } => self.vararg(),
            Instr::ForPrep { base, exit, .. } => self.prepare_numeric_for(base, exit),
            Instr::ForLoop { base, body, .. } => self.step_numeric_for(base, body),
            Instr::TForPrep { base, call } => self.prepare_generic_for(base, call),
            Instr::TForCall { base, .. } => self.call_iterator(base),
            Instr::TForLoop { base, body } => self.step_generic_for(base, body),
            _ => {
                self.build_straight(instr);
                self.goto_next();
            }
        }
    }

    /// The instructions that never fork.
    fn build_straight(&mut self, instr: Instr) {
        let (dst, value) = match instr {
            Instr::Move { dst, src } => {
                let value = self.get(src);
                return self.assign(dst, value);
            }
            Instr::LoadK { dst, constant } => (dst, self.constant(self.proto().constant(constant))),
            Instr::LoadNil { first, count } => {
                let nil = self.nil();
                return (0..count).for_each(|index| self.set(first.plus(index), nil));
            }
            Instr::LoadZero { dst, kind } => {
                (dst, self.constant(if kind == NumKind::Int { Value::from(0) } else { 0.0.into() }))
            }
            Instr::GetUpval { dst, upvalue } => (dst, self.get_upvalue(upvalue)),
            Instr::SetUpval { src, upvalue } => {
                let value = self.get(src);
                return self.set_upvalue(upvalue, value);
            }
            Instr::NewTable { dst, .. } => {
                self.limit_objects();
                (dst, self.new_table())
            }
            Instr::NewArray { dst, kind } => (dst, self.new_array(kind)),
            Instr::SetList { table, count, offset } => {
                let items = self.take_list(table.index() + 1, count);
                self.set_list(table, offset, &items);
                return self.path.iter_mut().for_each(|path| path.open = None);
            }
            Instr::Closure { dst, function } => {
                self.limit_objects();
                let closure = self.new_closure(self.proto().child(function));
                // After `Defer`, the register is in the Lua stack.
                return self.assign(dst, closure);
            }
            Instr::Close { first } => return self.close_from(self.slot_of(first)),
            Instr::ToClose { reg } => return self.mark_to_close(reg, false),
            Instr::Defer { reg } => {
                let nil = self.nil();
                self.set(reg, nil);
                return self.mark_to_close(reg, true);
            }
            _ => unreachable!("{instr:?} may fork"),
        };
        self.set(dst, value);
    }

    /// Ends the path with the result of the current instruction, which is an operation or a conversion.
    pub(super) fn complete(&mut self, result: Lua) {
        match self.instr() {
            // A metamethod may have run, so this cannot be a guard, whose exit would run it again.
            Instr::Compare { expect, .. } => {
                let is_taken =
                    self.has_tag(result, if expect { TagSet::ALL.minus(TagSet::FALSY) } else { TagSet::FALSY });
                self.when(is_taken, Self::goto_next);
                return self.goto(self.pc().plus(2));
            }
            Instr::Method { dst, table, .. } => {
                let receiver = self.get(table);
                self.set(dst.plus(1), receiver);
                self.set(dst, result);
            }
            Instr::Concat { .. } => return self.continue_concat(result),
            Instr::MoveAs { dst, .. } => self.assign(dst, result),
            Instr::SetUpvalAs { upvalue, .. } => self.set_upvalue(upvalue, result),
            instr => instr.writes().for_each(|dst| self.set(Reg(dst as u8), result)),
        }
        self.goto_next();
    }

    pub(super) fn complete_comparison(&mut self, holds: Check) {
        self.complete_comparison_learning(holds, |_, _| {});
    }

    /// As `complete_comparison`, with `learn` told on each side whether the comparison held.
    pub(super) fn complete_comparison_learning(&mut self, holds: Check, learn: impl Fn(&mut Self, bool)) {
        let Instr::Compare { expect, .. } = self.instr() else { unreachable!("not a comparison") };
        self.branch(if expect { holds } else { !holds }, |this, is_taken| learn(this, is_taken == expect));
    }

    /// Ends a test, which takes its `Jump` if the check holds. `arrive` is run on each side.
    fn branch(&mut self, is_taken: Check, arrive: impl Fn(&mut Self, bool)) {
        let pc = self.pc();
        let go = |this: &mut Self, is_taken| {
            arrive(this, is_taken);
            this.goto(pc.plus(if is_taken { 1 } else { 2 }));
        };
        match (self.decided(is_taken), self.is_reached(pc.plus(1)), self.is_reached(pc.plus(2))) {
            (None, takes, skips) if takes != skips => {
                self.guard(if takes { is_taken } else { !is_taken }, ExitPoint::UNREACHED);
                go(self, takes);
            }
            _ => {
                self.when(is_taken, |this| go(this, true));
                go(self, false);
            }
        }
    }

    fn test(&mut self, src: Reg, expect: bool) {
        let (value, truthy) = (self.get(src), TagSet::ALL.minus(TagSet::FALSY));
        let is_taken = self.has_tag(value, if expect { truthy } else { TagSet::FALSY });
        self.branch(is_taken, |this, is_taken| {
            let value = this.refine(value, if is_taken == expect { truthy } else { TagSet::FALSY });
            if let (Instr::TestSet { dst, .. }, true) = (this.instr(), is_taken) {
                this.set(dst, value);
            }
        });
    }

    fn unary(&mut self, op: UnaryOp, operand: Lua) {
        match op {
            UnaryOp::Not => {
                let is_falsy = self.has_tag(operand, TagSet::FALSY);
                let result = self.boolean(is_falsy);
                self.complete(result);
            }
            UnaryOp::Len => self.length(operand),
            UnaryOp::Neg => self.negate(operand),
            UnaryOp::BitNot | UnaryOp::BitNotInt => self.bit_not(operand),
        }
    }

    fn convert(&mut self, value: Lua, check: bytecode::Check) {
        match check {
            bytecode::Check::Number(kind) => {
                let likely = self.likely_tags(value, self.feedback().lhs).intersection(TagSet::NUMBER);
                self.for_each_tag(value, if likely.is_empty() { TagSet::NUMBER } else { likely }, |this, number| {
                    let payload = if kind == NumKind::Int { this.exact_int_of(number) } else { this.float_of(number) };
                    let converted = this.typed(Tag::of_number(kind), payload);
                    this.complete(converted);
                });
            }
            bytecode::Check::User(name) => {
                let (tags, payload, name) =
                    (self.packed_tags(&[value]), self.word_of(value), self.constant(self.proto().constant(name)));
                self.fallible_helper(Helper::HasUserType, &[tags, payload, name.payload]);
                self.complete(value);
            }
            _ => {
                let value = self.expect_tags(value, check.tags());
                self.complete(value);
            }
        }
    }

    /// Guards that a loaded tag is the only one that the instruction has given, if there has been only one.
    pub(super) fn expect_seen_result(&mut self, value: Lua) -> Lua {
        let likely = self.likely_tags(value, self.feedback().result);
        if (likely.only().is_some() || likely == TagSet::BOOLEAN) && self.request.failures.count < 2 {
            self.expect_tags(value, likely)
        } else {
            value
        }
    }

    /// The values that the current instruction takes, from a register on.
    pub(super) fn take_list(&mut self, first: usize, count: Count) -> List {
        let start = self.frame().saved.base as i16 + first as i16;
        let end = match count {
            Count::Fixed(count) => start + i16::from(count),
            Count::Open => self.settle_open_list(start),
        };
        let rest = self.path.as_ref().and_then(|path| path.open?.rest);
        // Only a `return` of one local names a register that is not a temporary.
        let tags = |this: &Self| {
            u8::try_from(first)
                .ok()
                .filter(|_| end == start + 1)
                .map_or(TagSet::ALL, |reg| this.annotation_of(Reg(reg)))
        };
        List { values: (start..end).map(|slot| self.get_slot(slot, tags(self))).collect(), rest }
    }

    /// Moves an open list to the slots, if it has always had the same length. Returns the slot after its last value there.
    fn settle_open_list(&mut self, start: i16) -> i16 {
        let Some(Open { end, rest }) = self.path.as_ref().and_then(|path| path.open) else { return start };
        let is_final_return = self.frames.len() == 1
            && matches!(self.instr(), Instr::Return { .. })
            && self.path.as_ref().is_some_and(|path| path.in_slot.is_empty());
        let length = self.feedback().only_length().filter(|_| self.trust() > Trust::None && !is_final_return);
        let (Some((count, at)), Some(more @ 0..)) = (rest, length.map(|length| start + i16::from(length) - end)) else {
            return end;
        };
        let has_that_length = self.equals(count, more.into());
        self.guard(has_that_length, "number of values");
        for index in 0..more {
            let value = self.load_value(Place::out(at + index as u16), &[], TagSet::ALL);
            self.set_slot(end + index, value);
        }
        self.path.iter_mut().for_each(|path| path.open = Some(Open { end: end + more, rest: None }));
        end + more
    }

    /// The out slot at which an open list that starts in `first` must go, so that the instruction at `consumer` finds it
    /// right after the values that it puts there itself.
    pub(super) fn out_slot_for(&self, first: Reg, consumer: bytecode::Pc) -> u16 {
        match self.proto().function().code[consumer.index()] {
            Instr::Return { first: start, .. } => self.frame().context.results_at + u16::from(first.0 - start.0),
            Instr::SetList { table, .. } => u16::from(first.0 - table.0 - 1),
            Instr::Call { func, .. } | Instr::TailCall { func, .. } => {
                self.out_slot_of_call(consumer) + u16::from(first.0 - func.0)
            }
            other => unreachable!("{other:?} takes no open list"),
        }
    }

    /// The out slot of the callee of the instruction at `pc`.
    pub(super) fn out_slot_of_call(&self, pc: bytecode::Pc) -> u16 {
        self.proto().function().code[pc.index()].open_results().map_or(0, |first| self.out_slot_for(first, pc.plus(1)))
    }

    fn vararg(&mut self) {
        let saved = self.frame().saved;
        if let Some(count) = saved.inlined_varargs {
            let end = saved.base as i16 - 1;
            let values = (end - count as i16..end).map(|slot| self.get_slot(slot, TagSet::ALL)).collect();
            return self.deliver(List { values, rest: None });
        }
        if let Some(usual) = self.usual_open_length() {
            let count = self.vararg_count();
            let is_usual = self.equals(count, usual.into());
            self.guard(is_usual, "number of values");
            let values = (-1 - usual..-1)
                .map(|slot| self.load_value(Place::slot(Base::Frame, slot, Heaps::STACK), &[], TagSet::ALL))
                .collect();
            return self.deliver(List { values, rest: None });
        }
        if let Instr::Vararg { count: Count::Fixed(wanted @ ..=4), .. } = self.instr() {
            let values = (0..wanted).map(|index| self.vararg_at(index)).collect();
            return self.deliver(List { values, rest: None });
        }
        let at = self.out_slot_of_call(self.pc());
        self.reserve_out(at.into());
        let count = self.leaving_op(Op::CopyVarargs { at }, &[]);
        self.deliver(List { values: Default::default(), rest: Some((count, at)) });
    }

    fn vararg_count(&mut self) -> Val {
        let distance = self.load(Place { width: Width::U32, ..Place::slot(Base::Frame, -1, Heaps::STACK).tag() }, &[]);
        self.int_op_with(IntOp::Sub, distance, i64::from(self.proto().function().params) + 1)
    }

    /// One that is missing is read from the slots that follow, and taken for nil.
    fn vararg_at(&mut self, index: u8) -> Lua {
        let (count, position, nil) = (self.vararg_count(), self.int(index.into()), self.nil());
        let words = self.int_op_with(IntOp::Mul, count, -2);
        let value = self.load_value(
            Place::slot(Base::Frame, i32::from(index) - 1, Heaps::STACK).indexed(8),
            &[words],
            TagSet::ALL,
        );
        Lua { tag: self.select(Check::new(Test::Below, position, count), value.tag, nil.tag), ..value }
    }

    /// How many values the open list that the current instruction gives has always had.
    pub(super) fn usual_open_length(&self) -> Option<i32> {
        let first = self.instr().open_results()?;
        let start = match self.proto().function().code[self.pc().index() + 1] {
            Instr::Return { first, .. } => first.index(),
            Instr::SetList { table: head, .. }
            | Instr::Call { func: head, .. }
            | Instr::TailCall { func: head, .. } => head.index() + 1,
            _ => return None,
        };
        let length = self.proto().feedback(self.pc().plus(1)).only_length().filter(|_| self.trust() == Trust::Full)?;
        (start + usize::from(length)).checked_sub(first.index()).map(|count| count as i32)
    }
}

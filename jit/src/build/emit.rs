//! Adding instructions to the current path, and forking and ending it.

use mihir_vm::{Str, Table, Tag, TagSet, Value};

use super::Builder;
use super::path::Path;
use super::value::{Check, Lua, UNIT_TAGS};
use crate::helpers::Helper;
use crate::ir::{Args, Base, BlockId, FloatOp, Heaps, Inst, IntOp, Op, Origin, Place, Repr, StateId, Test, Val, Width};

const VALUE_BYTES: i32 = size_of::<Value>() as i32;

impl Place {
    /// A field of what the first operand points at.
    pub const fn field(offset: i32, width: Width, heap: Heaps) -> Self {
        Self { base: Base::Pointer, scale: 0, offset, width, heap, is_new: false }
    }

    /// The value in a slot of the stack.
    pub fn slot(base: Base, slot: i32, heap: Heaps) -> Self {
        Self { base, ..Self::field(slot * VALUE_BYTES, Width::Word, heap) }
    }

    pub fn out(slot: u16) -> Self {
        Self::slot(Base::Out, slot.into(), Heaps::STACK)
    }

    pub const fn indexed(self, scale: u8) -> Self {
        Self { scale, ..self }
    }

    pub const fn owned_by(self, tag: Tag) -> Self {
        Self { base: Base::Owner(tag), ..self }
    }

    pub fn in_new_object(self) -> Self {
        Self { is_new: true, ..self }
    }

    /// The tag of the value at this place.
    pub fn tag(self) -> Self {
        Self { offset: self.offset + Value::TAG_OFFSET, width: Width::U8, ..self }
    }

    pub fn holding(self, repr: Repr) -> Self {
        Self { width: if repr == Repr::Float { Width::Float } else { Width::Word }, ..self }
    }

    pub const SHAPE: Self = Self::field(Table::SHAPE_OFFSET, Width::U32, Heaps::SHAPE);
    pub const METATABLE: Self = Self::field(Table::METATABLE_OFFSET, Width::Word, Heaps::METATABLE);
    pub const SLOTS: Self = Self::field(Table::SLOTS_OFFSET, Width::Word, Heaps::SLOTS).owned_by(Tag::Table);
    pub const SLOT_CAPACITY: Self = Self::field(Table::SLOT_CAPACITY_OFFSET, Width::U16, Heaps::SLOTS);
    pub const ARRAY: Self = Self::field(Table::ARRAY_OFFSET, Width::Word, Heaps::ARRAY).owned_by(Tag::Table);
    pub const ARRAY_END: Self = Self::field(Table::ARRAY_END_OFFSET, Width::U32, Heaps::ARRAY).owned_by(Tag::Table);
    pub const ARRAY_CAPACITY: Self = Self::field(Table::ARRAY_CAPACITY_OFFSET, Width::U32, Heaps::ARRAY);
    pub const HASH: Self = Self::field(Table::HASH_OFFSET, Width::Word, Heaps::HASH).owned_by(Tag::Table);
    pub const STRING_LENGTH: Self = Self::field(Str::LEN_OFFSET, Width::Length, Heaps::NONE);
}

impl Builder<'_> {
    pub(super) fn int(&mut self, int: i64) -> Val {
        self.function.int(int)
    }

    fn origin(&mut self) -> u32 {
        let (proto, pc) = self.position();
        if self.function.origins.last() != Some(&Origin { proto, pc }) {
            self.function.origins.push(Origin { proto, pc });
        }
        if self.vm.is_sampled() {
            let stack = || self.frames.iter().filter_map(|frame| frame.saved.position).collect();
            self.function.origin_stacks.resize_with(self.function.origins.len(), stack);
        }
        self.function.origins.len() as u32 - 1
    }

    pub(super) fn add_to(&mut self, block: BlockId, op: Op, args: Args, state: Option<StateId>) -> Val {
        let origin = self.origin();
        let val = self.function.add_inst(Inst { op, args, state, origin });
        self.function[block].insts.push(val);
        if op.is_terminator() {
            self.function.order.push(block);
        }
        val
    }

    pub(super) fn op_with_state(&mut self, op: Op, args: &[Val], state: Option<StateId>) -> Val {
        let Some(block) = self.path.as_ref().map(|path| path.block) else { return Val::UNDEFINED };
        if op.effects().writes.overlaps(Heaps::SHAPE) && !matches!(op, Op::Store(_)) {
            self.forget_shapes(None);
        }
        if op.effects().writes != Heaps::NONE
            || matches!(op, Op::Helper(Helper::CloseCells | Helper::MarkToClose | Helper::Capture))
        {
            self.path.iter_mut().for_each(|path| (path.snapshot, path.has_acted) = (None, true));
            self.acts_built += 1;
        }
        if op.is_terminator() {
            self.path = None;
        }
        self.add_to(block, op, Args::from_slice(args), state)
    }

    pub(super) fn op(&mut self, mut op: Op, args: &[Val]) -> Val {
        if self.path.is_none() {
            return Val::UNDEFINED;
        }
        let mut args = Args::from_slice(args);
        self.function.fold(&mut op, &mut args).unwrap_or_else(|| self.op_with_state(op, &args, None))
    }

    /// An operation that may leave, to run the current instruction in the interpreter.
    pub(super) fn leaving_op(&mut self, op: Op, args: &[Val]) -> Val {
        let state = self.exit_state();
        self.op_with_state(op, args, state)
    }

    pub(super) fn int_op(&mut self, op: IntOp, lhs: Val, rhs: Val) -> Val {
        self.op(Op::Int(op), &[lhs, rhs])
    }

    pub(super) fn int_op_with(&mut self, op: IntOp, lhs: Val, constant: i64) -> Val {
        let rhs = self.int(constant);
        self.int_op(op, lhs, rhs)
    }

    pub(super) fn float_op(&mut self, op: FloatOp, args: &[Val]) -> Val {
        self.op(Op::Float(op), args)
    }

    pub(super) fn select(&mut self, check: Check, yes: Val, no: Val) -> Val {
        self.op(Op::Select(check.cond), &[check.lhs, check.rhs, yes, no])
    }

    pub(super) fn helper(&mut self, helper: Helper, args: &[Val]) -> Val {
        self.op(Op::Helper(helper), args)
    }

    /// The value of the call or helper that has just been emitted.
    pub(super) fn result_of(&mut self, payload: Val) -> Lua {
        Lua { tag: self.op(Op::ResultTag, &[payload]), payload, tags: TagSet::ALL }
    }

    pub(super) fn value_helper(&mut self, helper: Helper, args: &[Val]) -> Lua {
        let payload = self.helper(helper, args);
        self.result_of(payload)
    }

    /// A helper that gives 0 when it refuses.
    pub(super) fn fallible_helper(&mut self, helper: Helper, args: &[Val]) -> Val {
        let result = self.helper(helper, args);
        let is_zero = self.equals(result, 0);
        self.guard(!is_zero, "refused");
        result
    }

    pub(super) fn load(&mut self, place: Place, operands: &[Val]) -> Val {
        self.op(Op::Load(place), operands)
    }

    pub(super) fn store(&mut self, place: Place, operands: &[Val], value: Val) {
        let mut args = Args::from_slice(operands);
        args.push(value);
        self.op(Op::Store(place), &args);
    }

    /// Loads the payload that goes with a tag, as a float if it is one.
    pub(super) fn load_payload(&mut self, value: Lua, place: Place, operands: &[Val]) -> Lua {
        if value.tags.is_within(UNIT_TAGS) {
            return value;
        }
        let repr = if value.is(Tag::Float) { Repr::Float } else { Repr::Word };
        Lua { tag: self.tag_of(value), payload: self.load(place.holding(repr), operands), ..value }
    }

    /// Loads just a tag, which is known to be among `tags`.
    pub(super) fn load_tag(&mut self, place: Place, operands: &[Val], tags: TagSet) -> Lua {
        match tags.only() {
            Some(tag) => self.typed(tag, Val::UNDEFINED),
            None => Lua { tag: self.load(place, operands), payload: Val::UNDEFINED, tags },
        }
    }

    pub(super) fn load_value(&mut self, place: Place, operands: &[Val], tags: TagSet) -> Lua {
        let value = self.load_tag(place.tag(), operands, tags);
        self.load_payload(value, place, operands)
    }

    pub(super) fn store_parts(
        &mut self,
        value: Lua,
        (place, operands): (Place, &[Val]),
        (tag_place, tag_operands): (Place, &[Val]),
    ) {
        let value = self.materialize(value);
        if !value.tags.is_within(UNIT_TAGS) {
            self.store(place.holding(self.function.repr(value.payload)), operands, value.payload);
        }
        let tag = self.tag_of(value);
        self.store(tag_place, tag_operands, tag);
    }

    pub(super) fn store_value(&mut self, place: Place, operands: &[Val], value: Lua) {
        self.store_parts(value, (place, operands), (place.tag(), operands));
    }

    /// Makes sure that the frame has out slots below `end`.
    pub(super) fn reserve_out(&mut self, end: usize) {
        self.function.out_slots = self.function.out_slots.max(end as u16);
    }

    pub(super) fn store_out(&mut self, first: u16, values: &[Lua]) {
        self.reserve_out(usize::from(first) + values.len());
        (first..).zip(values).for_each(|(slot, &value)| self.store_value(Place::out(slot), &[], value));
    }

    pub(super) fn address_of(&mut self, place: Place) -> Val {
        self.op(Op::Address(place), &[])
    }

    pub(super) fn equals(&mut self, val: Val, constant: i64) -> Check {
        Check::new(Test::Eq, val, self.int(constant))
    }

    pub(super) fn is_null(&mut self, place: Place, object: Val) -> Check {
        let pointer = self.load(place, &[object]);
        self.equals(pointer, 0)
    }

    pub(super) fn decided(&self, check: Check) -> Option<bool> {
        self.function.decide(check.cond, check.lhs, check.rhs)
    }

    pub(super) fn guard(&mut self, check: Check, reason: &'static str) {
        match self.decided(check) {
            Some(true) => {}
            Some(false) => self.exit(reason),
            None => _ = self.leaving_op(Op::Guard(check.cond, reason), &[check.lhs, check.rhs]),
        }
    }

    pub(super) fn exit(&mut self, reason: &'static str) {
        self.leaving_op(Op::Exit(reason), &[]);
    }

    /// Goes on where the check holds, and returns the path on which it does not.
    pub(super) fn fork(&mut self, check: Check) -> Option<Path> {
        match self.decided(check) {
            Some(true) => return None,
            Some(false) => return self.path.take(),
            None => {}
        }
        let mut path = self.path.take()?;
        let [holds, fails] = [(); 2].map(|()| self.function.add_block_after([path.block]));
        self.add_to(path.block, Op::Branch(check.cond, holds, fails), [check.lhs, check.rhs][..].into(), None);
        path.block = fails;
        let other = path.clone();
        path.block = holds;
        self.path = Some(path);
        Some(other)
    }

    /// Takes the current path to be the slow one, if the instruction has forked.
    pub(super) fn mark_rare(&mut self) {
        if let Some(path) = self.path.as_ref().filter(|path| path.block.index() >= self.blocks_before_instruction) {
            self.function[path.block].is_rare = true;
        }
    }

    /// Makes `path` the current one, and returns the one that was.
    pub(super) fn resume(&mut self, path: Option<Path>) -> Option<Path> {
        std::mem::replace(&mut self.path, path)
    }

    /// Builds `work`, which must end its path, on a fork where the check holds, and goes on where it does not.
    pub(super) fn when(&mut self, check: Check, work: impl FnOnce(&mut Self)) {
        let other = self.fork(check);
        if self.path.is_some() {
            work(self);
        }
        let unfinished = self.resume(other);
        debug_assert!(unfinished.is_none(), "a fork ends its path");
    }

    pub(super) fn unless(&mut self, check: Check, work: impl FnOnce(&mut Self)) {
        self.when(!check, work);
    }
}

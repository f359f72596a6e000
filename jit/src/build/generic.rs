//! Operations on values of any type: metamethods that shapes make known, and the VM's own implementation for the rest.

use mihir_vm::{Operation, Seen, Table, Tag, TagSet, Vm};

use super::value::{Check, List, Lua};
use super::{Builder, Trust};
use crate::helpers::{HANDLER, Helper, OPERATIONS};
use crate::ir::{Base, Heaps, IntOp, Place, Test, Width};

impl Builder<'_> {
    /// Does an operation that is not an indexing, on operands that are not simply numbers or strings.
    pub(super) fn operate(&mut self, operation: Operation, lhs: Lua, rhs: Lua) {
        let feedback = self.feedback();
        let is_table = |this: &Self, value, seen| this.likely_tags(value, seen) == TagSet::of(Tag::Table);
        // The first operand's metatable decides, unless it is a number and so has none.
        let deciding = if is_table(self, lhs, feedback.lhs) {
            Some(self.expect(lhs, Tag::Table))
        } else if is_table(self, rhs, feedback.rhs)
            && self.likely_tags(lhs, feedback.lhs).is_within(TagSet::NUMBER)
            && self.vm.type_metatable(Tag::Int).is_none()
        {
            self.expect_type_metatable(Tag::Int);
            self.expect_tags(lhs, TagSet::NUMBER);
            Some(self.expect(rhs, Tag::Table))
        } else {
            None
        };
        let Some((table, shapes)) = deciding.and_then(|table| Some((table, self.likely_shapes(table)?))) else {
            return self.operate_in_vm(operation, &[lhs, rhs]);
        };
        let refreshed = |value: Lua, table: Lua| if value.is_same_as(table) { table } else { value };
        let (lhs, rhs) = (refreshed(lhs, table), refreshed(rhs, table));
        self.for_each_shape(table, &shapes, |this, _, shape| {
            match this
                .vm
                .constant_metamethod(shape, operation.event(), this.dependent())
                .filter(|handler| handler.is_function())
            {
                Some(handler) => {
                    let handler = this.constant(handler);
                    this.call(handler, List::of(&[lhs, rhs]));
                }
                None => this.operate_in_vm(operation, &[lhs, rhs]),
            }
        });
    }

    /// The metatable that all values with a tag share, after a guard that it still is.
    pub(super) fn expect_type_metatable(&mut self, tag: Tag) -> Option<Table> {
        let metatable = self.vm.type_metatable(tag);
        let place = Place::field(Vm::TYPE_METATABLES_OFFSET + 8 * tag as i32, Width::Word, Heaps::TYPE_METATABLES);
        let wanted = metatable.map_or(self.int(0), |metatable| self.constant(metatable).payload);
        let actual = self.load(Place { base: Base::Vm, ..place }, &[]);
        self.guard(Check::new(Test::Eq, actual, wanted), "metatable of a type");
        metatable
    }

    /// Has the VM do an operation, and makes the call that it may ask for.
    pub(super) fn operate_in_vm(&mut self, operation: Operation, operands: &[Lua]) {
        if self.path.is_none() {
            return;
        }
        self.mark_rare();
        let mut args = vec![self.packed_tags(operands)];
        operands.iter().for_each(|&operand| args.push(self.word_of(operand)));
        self.reserve_out(1);
        args.push(self.address_of(Place::out(0)));
        let has_field_key = self.proto().field_key(self.instr()).is_some();
        let helper = match operation {
            Operation::Index if has_field_key => Helper::GetField,
            Operation::Index => Helper::Index,
            Operation::SetIndex if has_field_key => Helper::SetField,
            Operation::SetIndex => Helper::SetIndex,
            _ => {
                args.push(
                    self.int(OPERATIONS.iter().position(|&listed| listed == operation).expect("all others are listed")
                        as i64),
                );
                Helper::Operate
            }
        };
        let outcome = self.value_helper(helper, &args);
        let below = |this: &mut Self, limit: u64| Check::new(Test::Below, outcome.tag, this.int(limit as i64));
        let is_done = below(self, HANDLER);
        if self.feedback().has(Seen::Handler) || self.trust() == Trust::None {
            self.unless(is_done, |this| {
                let is_handler = below(this, 2 * HANDLER);
                this.guard(is_handler, "refused");
                let handler = Lua { tag: this.int_op_with(IntOp::Sub, outcome.tag, HANDLER as i64), ..outcome };
                let mut args = List::of(operands);
                args.values[0] = this.load_value(Place::out(0), &[], TagSet::ALL);
                this.call(handler, args);
            });
        } else {
            self.guard(is_done, "metamethod or error");
        }
        self.complete(outcome);
    }
}

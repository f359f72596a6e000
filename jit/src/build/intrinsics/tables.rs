//! The `table` library, on tables whose metatables play no part.

use mihir_vm::{ShapeId, TableLayout, Tag, TagSet, Value};

use crate::build::Builder;
use crate::build::value::{List, Lua};
use crate::helpers::{Helper, REFUSED};
use crate::ir::{IntOp, Results};

impl Builder<'_> {
    fn plain_table_argument(&mut self, table: Lua) -> Option<Lua> {
        let table = self.argument(table, 0, Tag::Table).filter(|_| self.may_guess())?;
        self.expect_no_metatable(table);
        Some(table)
    }

    /// A table that may have a class, if that has no say in its length or its stores.
    fn list_argument(&mut self, table: Lua) -> Option<Lua> {
        let table = self.argument(table, 0, Tag::Table).filter(|_| self.may_guess())?;
        let is_raw = self.is_raw_list(table);
        self.guard(is_raw, "metatable");
        Some(table)
    }

    pub(super) fn table_insert(&mut self, table: Lua, value: Lua) -> Option<()> {
        let table = self.list_argument(table)?;
        let length = self.border(table);
        let index = self.int_op_with(IntOp::Add, length, 1);
        let key = self.typed(Tag::Int, index);
        if !self.set_virtual_item(table, key, value) {
            self.set_element(table, index, value);
        }
        self.deliver(List::default());
        Some(())
    }

    pub(super) fn table_remove(&mut self, table: Lua) -> Option<()> {
        let table = self.list_argument(table)?;
        let table = self.word_of(table);
        let last = self.value_helper(Helper::Pop, &[table]);
        let is_refused = self.equals(last.tag, REFUSED as i64);
        self.guard(!is_refused, "refused");
        self.deliver_one(last);
        Some(())
    }

    pub(super) fn table_pack(&mut self, values: &[Lua]) -> Option<()> {
        const MAX_VALUES: usize = 16;
        (values.len() <= MAX_VALUES).then_some(())?;
        let name = self.vm.name("n");
        let shape = self.vm.shape_with_key(ShapeId::EMPTY, name);
        let (table, count) = (
            self.virtual_table(TableLayout::holding(values.len() as u32, 1), shape),
            self.constant(values.len() as i64),
        );
        self.edit_table(table, shape, |contents, _| {
            contents[0] = count;
            contents.extend_from_slice(values);
        });
        self.deliver_one(table);
        Some(())
    }

    pub(super) fn table_unpack(&mut self, table: Lua, range: &[Lua]) -> Option<()> {
        const MAX_VALUES: i64 = 32;
        let bound = |this: &Self, position: usize| {
            range.get(position).map(|&bound| this.as_constant(bound).and_then(Value::as_int))
        };
        let first = bound(self, 0).unwrap_or(Some(1)).filter(|first| (1..MAX_VALUES).contains(first))?;
        let table = self.plain_table_argument(table)?;
        let last = match bound(self, 1) {
            Some(last) => last?,
            None => {
                let length = self.border(table);
                let last = self
                    .function
                    .as_int(length)
                    .or_else(|| self.usual_result_count().map(|count| first + count - 1))?;
                let has_that_length = self.equals(length, last);
                self.guard(has_that_length, "number of values");
                last
            }
        };
        (last <= MAX_VALUES).then_some(())?;
        let mut results = List::default();
        for index in first..=last {
            results.values.push(self.item_at(table, index));
        }
        self.deliver(results);
        Some(())
    }

    /// How many results the call is likely to have, going by what uses them.
    pub(super) fn usual_result_count(&self) -> Option<i64> {
        match self.wanted_results() {
            Results::Fixed(count) => Some(count.into()),
            Results::All => self.usual_open_length().map(i64::from),
        }
    }

    fn item_at(&mut self, table: Lua, index: i64) -> Lua {
        if let Some(items) = self.virtual_items(table) {
            let item = items.get(index as usize - 1).copied();
            self.note_used(table.payload);
            return item.unwrap_or_else(|| self.nil());
        }
        let (table, index) = (self.word_of(table), self.int(index));
        let is_inside = self.is_in_array(table, index);
        self.guard(is_inside, "bounds");
        let element = self.element(table, index);
        let value = self.element_tag(element);
        self.element_payload(element, Lua { tags: TagSet::ALL, ..value })
    }
}

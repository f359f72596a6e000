//! Indexing with a computed key, and lengths.

use mihir_vm::bytecode::NumKind;
use mihir_vm::compiled::ExitPoint;
use mihir_vm::{Event, Flag, Meta, Operation, Seen, Tag, TagSet, TypedArray, Value};

use super::value::{Check, List, Lua, PRESENT};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::{Heaps, IntOp, Op, Place, Repr, Test, Val, Width};

const INT: TagSet = TagSet::of(Tag::Int);
const TABLE: TagSet = TagSet::of(Tag::Table);

const PAYLOADS: Place = Place::field(0, Width::Word, Heaps::ELEMENTS).indexed(8);
const TAGS: Place = Place::field(0, Width::U8, Heaps::ELEMENTS).indexed(1);

/// An element of an array part.
#[derive(Clone, Copy)]
pub struct Element {
    payload: [Val; 2],
    tag: [Val; 2],
}

fn array_kind(tags: TagSet) -> Option<NumKind> {
    [NumKind::Int, NumKind::Float].into_iter().find(|&kind| tags == TagSet::of(Tag::of_array(kind)))
}

impl Builder<'_> {
    pub(super) fn is_in_array(&mut self, table: Val, index: Val) -> Check {
        Check::new(Test::Below, index, self.load(Place::ARRAY_END, &[table]))
    }

    pub(super) fn element(&mut self, table: Val, index: Val) -> Element {
        let array = self.load(Place::ARRAY, &[table]);
        Element { payload: [array, index], tag: [array, self.int_op_with(IntOp::Xor, index, -1)] }
    }

    pub(super) fn element_tag(&mut self, element: Element) -> Lua {
        self.load_tag(TAGS, &element.tag, TagSet::ALL)
    }

    pub(super) fn element_payload(&mut self, element: Element, value: Lua) -> Lua {
        self.load_payload(value, PAYLOADS, &element.payload)
    }

    pub(super) fn store_element(&mut self, element: Element, value: Lua) {
        self.store_parts(value, (PAYLOADS, &element.payload), (TAGS, &element.tag));
    }

    pub(super) fn expect_no_metatable(&mut self, table: Lua) {
        if self.known_shape(table).is_none_or(|shape| self.vm.shape(shape).family().meta != Meta::None) {
            let table = self.word_of(table);
            let is_plain = self.is_null(Place::METATABLE, table);
            self.guard(is_plain, "metatable");
        }
    }

    /// Whether `#` and stores are sure to be raw, whatever the table's shape.
    pub(super) fn is_raw_list(&mut self, table: Lua) -> Check {
        if self.known_shape(table).is_some_and(|shape| self.vm.shape(shape).family().meta == Meta::None) {
            return self.known_check(true);
        }
        let table = self.word_of(table);
        let allows = self.op(Op::MetatableAllows(Flag::LacksListEvents), &[table]);
        !self.equals(allows, 0)
    }

    /// A key as an integer, if it is likely to be a number that is one.
    fn likely_index(&mut self, key: Lua) -> Option<Val> {
        let likely = self.likely_operand(key, self.feedback().rhs);
        let is_whole = likely == INT || (likely.is_within(TagSet::NUMBER) && self.trust() == Trust::Full);
        is_whole.then(|| {
            let key = self.expect_tags(key, likely);
            self.exact_int_of(key)
        })
    }

    /// Has `access` deal with an integer where a key is likely to be either kind of number, and goes on with the rest.
    fn split_off_int_key(&mut self, key: Lua, access: impl FnOnce(&mut Self, Lua)) -> Lua {
        if self.likely_tags(key, self.feedback().rhs) != TagSet::NUMBER {
            return key;
        }
        self.narrow_or(key, TagSet::ALL.without(Tag::Int), access)
    }

    pub(super) fn index_by_value(&mut self, receiver: Lua, key: Lua) {
        let key = self.split_off_int_key(key, |this, index| this.index_by_value(receiver, index));
        let likely = self.likely_tags(receiver, self.feedback().lhs);
        if let Some(kind) = array_kind(likely).filter(|_| !self.feedback().has(Seen::ExitedAgain)) {
            let (place, operands) = self.typed_element(receiver, kind, key);
            let element = self.load(place, &operands);
            let element = self.typed(Tag::of_number(kind), element);
            return self.complete(element);
        }
        if likely != TABLE || self.feedback().has(Seen::ExitedAgain) {
            return self.operate_in_vm(Operation::Index, &[receiver, key]);
        }
        let table = self.expect(receiver, Tag::Table);
        self.raw_get(table, key, &|this, value| this.finish_index(table, key, value));
    }

    /// Gives `finish`, on each path, the raw value of a key.
    pub(super) fn raw_get(&mut self, table: Lua, key: Lua, finish: &dyn Fn(&mut Self, Lua)) {
        let constant_index = self.as_constant(key).and_then(Value::as_int);
        if let Some((items, index)) = self.virtual_items(table).zip(constant_index) {
            let item = usize::try_from(index).ok().and_then(|index| items.get(index.wrapping_sub(1))).copied();
            self.note_used(table.payload);
            let item = item.unwrap_or_else(|| self.nil());
            return finish(self, item);
        }
        let (table, feedback) = (self.materialize(table), self.feedback());
        let is_index = matches!(self.instr(), mihir_vm::bytecode::Instr::GetTable { .. });
        let index = if is_index { self.likely_index(key) } else { key.is(Tag::Int).then_some(key.payload) };
        let Some(index) = index else {
            let likely = if is_index { self.likely_tags(key, feedback.rhs) } else { key.tags };
            return self.get_hashed(table, key, likely, finish);
        };
        let is_inside = self.is_in_array(table.payload, index);
        let may_be_hashed = feedback.has(Seen::Hashed) || self.trust() < Trust::Full || !is_index;
        if may_be_hashed || feedback.has(Seen::PastArray) {
            self.unless(is_inside, |this| {
                let key = this.typed(Tag::Int, index);
                let missing = if may_be_hashed {
                    let node = this.find_node(table, key);
                    this.load_value(Place::field(0, Width::Word, Heaps::HASH), &[node], TagSet::ALL)
                } else {
                    let lacks_hash = this.is_null(Place::HASH, table.payload);
                    this.guard(lacks_hash, "hash part");
                    this.nil()
                };
                finish(this, missing);
            });
        } else {
            self.guard(is_inside, "bounds");
        }
        let element = self.element(table.payload, index);
        let value = self.element_tag(element);
        let value = if is_index && !feedback.has(Seen::Inherited) { self.expect_seen_result(value) } else { value };
        let value = self.element_payload(element, value);
        finish(self, value);
    }

    /// Ends an indexing with the raw value, or with what the metatable makes of a nil.
    fn finish_index(&mut self, table: Lua, key: Lua, raw: Lua) {
        let feedback = self.feedback();
        let may_inherit = feedback.has(Seen::Inherited) || self.trust() < Trust::Full;
        let value = if !raw.may_be(Tag::Nil) {
            raw
        } else if may_inherit {
            self.narrow_or(raw, PRESENT, |this, _| {
                this.mark_rare();
                this.index_missing(table, key);
            })
        } else if !feedback.result.contains(Tag::Nil) {
            self.expect_tags(
                raw,
                self.likely_tags(raw, feedback.result)
                    .only()
                    .filter(|&tag| tag != Tag::Nil)
                    .map_or(PRESENT, TagSet::of),
            )
        } else if self.has_seen_metatables() {
            self.narrow_or(raw, PRESENT, |this, nil| {
                this.expect_no_metatable(table);
                this.complete(nil);
            })
        } else {
            self.expect_no_metatable(table);
            raw
        };
        self.complete(value);
    }

    fn has_seen_metatables(&self) -> bool {
        self.proto().shapes_seen(self.pc()).is_none_or(|shapes| !shapes.is_empty())
    }

    fn index_missing(&mut self, table: Lua, key: Lua) {
        let (table, nil) = (self.current(table), self.nil());
        if !table.is_virtual() {
            let is_plain = self.is_null(Place::METATABLE, table.payload);
            self.when(is_plain, |this| this.complete(nil));
        }
        let Some(shapes) = self.likely_shapes(table).filter(|_| table.is_virtual() || self.trust() == Trust::Full)
        else {
            return self.operate_in_vm(Operation::Index, &[table, key]);
        };
        self.for_each_shape(table, &shapes, |this, table, shape| {
            match this.vm.constant_metamethod(shape, Event::Index, this.dependent()) {
                Some(handler) if handler.is_nil() => this.complete(nil),
                Some(handler) if handler.is_function() => {
                    let handler = this.constant(handler);
                    this.call(handler, List::of(&[table, key]));
                }
                _ => this.operate_in_vm(Operation::Index, &[table, key]),
            }
        });
    }

    /// The place of an element of a typed array, which the index has been checked against.
    fn typed_element(&mut self, array: Lua, kind: NumKind, key: Lua) -> (Place, [Val; 2]) {
        let array = self.expect(array, Tag::of_array(kind));
        let key = self.expect_tags(key, self.likely_operand(key, self.feedback().rhs).intersection(TagSet::NUMBER));
        let (index, length) = (self.exact_int_of(key), self.typed_length(array));
        self.guard(!Check::new(Test::Below, length, index), "bounds");
        let slots = self.load(
            Place::field(TypedArray::SLOTS_OFFSET, Width::Word, Heaps::TYPED_ARRAY).owned_by(Tag::of_array(kind)),
            &[array.payload],
        );
        let (repr, heap) = if kind == NumKind::Int { (Repr::Word, Heaps::INTS) } else { (Repr::Float, Heaps::FLOATS) };
        (Place::field(0, Width::Word, heap).indexed(8).holding(repr), [slots, index])
    }

    fn typed_length(&mut self, array: Lua) -> Val {
        self.load(Place::field(TypedArray::LEN_OFFSET, Width::Length, Heaps::TYPED_ARRAY), &[array.payload])
    }

    pub(super) fn set_by_value(&mut self, receiver: Lua, key: Lua, value: Lua) {
        let key = self.split_off_int_key(key, |this, index| this.set_by_value(receiver, index, value));
        let feedback = self.feedback();
        let likely = self.likely_tags(receiver, feedback.lhs);
        if let Some(kind) =
            array_kind(likely).filter(|_| !feedback.has(Seen::ExitedAgain) && !feedback.has(Seen::PastArray))
        {
            let (place, operands) = self.typed_element(receiver, kind, key);
            let number = self.expect_tags(value, TagSet::NUMBER);
            let element = if kind == NumKind::Int { self.exact_int_of(number) } else { self.float_of(number) };
            self.store(place, &operands, element);
            return self.goto_next();
        }
        if likely != TABLE || feedback.has(Seen::Handler) || feedback.has(Seen::ExitedAgain) {
            return self.operate_in_vm(Operation::SetIndex, &[receiver, key, value]);
        }
        let table = self.expect(receiver, Tag::Table);
        if self.set_virtual_item(table, key, value) {
            return self.goto_next();
        }
        let table = self.materialize(table);
        let index = self.likely_index(key);
        let is_dense = index.is_some()
            && !feedback.has(Seen::Hashed)
            && !feedback.has(Seen::PastArray)
            && self.trust() == Trust::Full;
        if let (Some(index), true) = (index, is_dense) {
            let is_inside = self.is_in_array(table.payload, index);
            self.guard(is_inside, "bounds");
            if self.vm.has_drained_arrays() {
                let is_draining = self.has_flag(table.payload, Flag::Draining);
                self.guard(!is_draining, "draining");
            }
            let element = self.element(table.payload, index);
            if self.has_seen_metatables() && !feedback.has(Seen::Inherited) {
                let old = self.element_tag(element);
                self.expect_tags(old, PRESENT);
            } else if !self.expect_raw_stores(table) {
                return self.operate_in_vm(Operation::SetIndex, &[table, key, value]);
            }
            self.store_element(element, value);
        } else if !self.expect_raw_stores(table) {
            return self.operate_in_vm(Operation::SetIndex, &[table, key, value]);
        } else if let Some(index) = index {
            self.set_element(table, index, value);
        } else {
            return self.set_hashed(table, key, self.likely_tags(key, feedback.rhs), value);
        }
        self.goto_next();
    }

    /// Guards that a table has no `__newindex`, if that can be done cheaply.
    fn expect_raw_stores(&mut self, table: Lua) -> bool {
        if let Some(shape) = self.known_shape(table) {
            return self.lacks_new_index(shape);
        }
        if !self.has_seen_metatables() && self.may_guess() {
            self.expect_no_metatable(table);
            return true;
        }
        let Some(&[shape]) = self.likely_shapes(table).as_deref().filter(|_| self.may_guess()) else {
            let is_raw = self.may_guess().then(|| self.is_raw_list(table));
            return is_raw.map(|is_raw| self.guard(is_raw, "metatable")).is_some();
        };
        let is_raw = self.lacks_new_index(shape);
        if is_raw {
            let has_shape = Check::new(Test::Eq, self.load(Place::SHAPE, &[table.payload]), self.shape_constant(shape));
            self.guard(has_shape, ExitPoint::SHAPE);
        }
        is_raw
    }

    pub(super) fn set_virtual_item(&mut self, table: Lua, key: Lua, value: Lua) -> bool {
        /// A loop would otherwise make the table differ at every iteration.
        const MAX_APPENDED_ITEMS: usize = 4;
        let Some((count, shape)) = self.virtual_items(table).map(<[Lua]>::len).zip(self.known_shape(table)) else {
            return false;
        };
        let Some(index @ 1..) =
            self.as_constant(key).and_then(Value::as_int).and_then(|index| usize::try_from(index).ok())
        else {
            return false;
        };
        let appends = index == count + 1 && count < MAX_APPENDED_ITEMS && !value.may_be(Tag::Nil);
        (index <= count || appends)
            && self.lacks_new_index(shape)
            && self.edit_table(table, shape, |contents, fields| {
                if appends { contents.push(value) } else { contents[fields + index - 1] = value }
            })
    }

    /// A raw store with an integer key, anywhere.
    pub(super) fn set_element(&mut self, table: Lua, index: Val, value: Lua) {
        let args = [self.word_of(table), index, self.tag_of(value), self.word_of(value)];
        self.leaving_op(Op::SetElement { may_be_draining: self.vm.has_drained_arrays() }, &args);
    }

    pub(super) fn raw_set(&mut self, table: Lua, key: Lua, value: Lua) {
        let args = [self.word_of(table), self.packed_tags(&[key, value]), self.word_of(key), self.word_of(value)];
        self.fallible_helper(if key.may_be(Tag::Str) { Helper::RawSet } else { Helper::RawSetOther }, &args);
    }

    pub(super) fn length(&mut self, operand: Lua) {
        let feedback = self.feedback();
        let likely = self.likely_tags(operand, feedback.lhs);
        let is_simple = likely.is_within(TABLE.with(Tag::Str).with(Tag::IntArray).with(Tag::FloatArray));
        if !is_simple || feedback.has(Seen::Handler) || feedback.has(Seen::ExitedAgain) {
            return self.operate(Operation::Len, operand, operand);
        }
        self.for_each_tag(operand, likely, |this, value| {
            if !value.is(Tag::Table) || (!this.has_seen_metatables() && this.may_guess() && !value.is_virtual()) {
                if value.is(Tag::Table) {
                    this.expect_no_metatable(value);
                }
                let length = this.raw_length(value);
                return this.complete(length);
            }
            let Some(shapes) = this.likely_shapes(value).filter(|shapes| this.may_guess() && shapes.len() == 1) else {
                let is_raw = this.is_raw_list(value);
                this.unless(is_raw, |this| this.operate_in_vm(Operation::Len, &[value, value]));
                let length = this.raw_length(value);
                return this.complete(length);
            };
            this.for_each_shape(value, &shapes, |this, table, shape| {
                if this
                    .vm
                    .constant_metamethod(shape, Event::Len, this.dependent())
                    .is_none_or(|handler| !handler.is_nil())
                {
                    return this.operate(Operation::Len, table, table);
                }
                let length = this.raw_length(table);
                this.complete(length);
            });
        });
    }

    /// The length of a value that is known to be a string, a table or a typed array.
    pub(super) fn raw_length(&mut self, value: Lua) -> Lua {
        let length = match value.tags.only() {
            Some(Tag::Str) => self.string_length(value),
            Some(Tag::Table) => self.border(value),
            _ => self.typed_length(value),
        };
        self.typed(Tag::Int, length)
    }

    pub(super) fn string_length(&mut self, string: Lua) -> Val {
        match self.as_constant(string).and_then(Value::as_str) {
            Some(string) => self.int(string.len() as i64),
            None => self.load(Place::STRING_LENGTH, &[string.payload]),
        }
    }

    pub(super) fn border(&mut self, table: Lua) -> Val {
        let is_simple = self.may_guess() && !self.feedback().has(Seen::PastArray);
        if let Some(items) = self.virtual_items(table)
            && let (count, last) = (items.len(), items.last().copied())
            && last.is_none_or(|last| !last.may_be(Tag::Nil) || (is_simple && !last.is(Tag::Nil)))
        {
            self.note_used(table.payload);
            last.inspect(|&last| _ = self.expect_tags(last, PRESENT));
            return self.int(count as i64);
        }
        let table = self.word_of(table);
        if !is_simple {
            return self.helper(Helper::Border, &[table]);
        }
        let args = [self.load(Place::ARRAY, &[table]), self.load(Place::ARRAY_END, &[table])];
        self.leaving_op(Op::Length, &args)
    }
}

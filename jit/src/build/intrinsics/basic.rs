//! The basic library.

use mihir_vm::{Event, Family, Flag, Meta, Native, ShapeId, Table, Tag, TagSet, Value, Vm};

use crate::build::Builder;
use crate::build::path::Path;
use crate::build::value::{Check, List, Lua, PRESENT};
use crate::helpers::{Helper, REFUSED, UNKNOWN_CURSOR};
use crate::ir::{Base, Heaps, IntOp, Op, Place, Results, Test, Width};

impl Builder<'_> {
    pub(super) fn debug_str(&mut self, text: Lua) -> Option<()> {
        let constant = self.as_constant(text).and_then(Value::as_str).map(|text| text.to_vec());
        let text = constant.or_else(|| self.proto().last_debug_text(self.pc())).unwrap_or_default();
        self.function.debug_strings.push(String::from_utf8_lossy(&text).escape_debug().to_string());
        self.op(Op::DebugStr(self.function.debug_strings.len() as u32 - 1), &[]);
        self.deliver(List::default());
        Some(())
    }

    pub(in crate::build) fn assert(&mut self, args: &List) -> Option<()> {
        // The rest of an open list would have to move down a slot.
        (self.may_guess() && (args.rest.is_none() || self.wanted_results() != Results::All)).then_some(())?;
        let mut results = args.clone();
        results.values[0] = self.expect_tags(args.values[0], TagSet::ALL.minus(TagSet::FALSY));
        self.deliver(results);
        Some(())
    }

    pub(super) fn select_values(&mut self, args: &List) -> Option<()> {
        let (selector, others) = (args.values[0], List { values: args.values[1..].into(), rest: args.rest });
        let constant = self.as_constant(selector);
        if constant.and_then(Value::as_str).is_some_and(|text| *text == *b"#") {
            let count = self.length_of_list(&others);
            return self.deliver_typed(Tag::Int, count);
        }
        let count = others.values.len() as i64;
        if let (Some(index), None) = (constant.and_then(Value::as_int), args.rest) {
            let first =
                if index < 0 { count.checked_add(index).filter(|&first| first >= 0)? } else { (index - 1).min(count) };
            self.deliver(List::of(others.values.get(usize::try_from(first).ok()?..)?));
            return Some(());
        }
        // With a computed index, only the first result is cheap.
        (self.wanted_results() == Results::Fixed(1) && self.may_guess()).then_some(())?;
        let index = self.int_argument(selector, 0)?;
        let (offset, length) = (self.int_op_with(IntOp::Sub, index, 1), self.length_of_list(&others));
        self.guard(Check::new(Test::Below, offset, length), "bounds");
        let first = args.rest.map_or(0, |(_, at)| at - count as u16);
        self.store_out(first, &others.values);
        let words = self.int_op_with(IntOp::Shl, offset, 1);
        let value = self.load_value(Place::out(first).indexed(8), &[words], TagSet::ALL);
        self.deliver_one(value);
        Some(())
    }

    pub(super) fn type_of(&mut self, value: Lua) -> Option<()> {
        let name = value.tags.iter().next()?.type_name();
        if value.tags.iter().all(|tag| tag.type_name() == name) {
            let name = self.vm.name(name);
            let name = self.constant(name);
            self.deliver_one(name);
            return Some(());
        }
        let names =
            Place { base: Base::Vm, ..Place::field(Vm::TYPE_NAMES_OFFSET, Width::Word, Heaps::NONE).indexed(8) };
        let name = self.load(names, &[value.tag]);
        self.deliver_typed(Tag::Str, name)
    }

    /// Makes sure that strings or numbers with these tags have no `__tostring`.
    pub(super) fn expect_plain_text(&mut self, tags: TagSet) -> Option<()> {
        let metatables: Vec<_> = tags.iter().filter_map(|tag| self.expect_type_metatable(tag)).collect();
        metatables.into_iter().all(|metatable| self.lacks(metatable, Event::ToString)).then_some(())
    }

    pub(super) fn stringify(&mut self, value: Lua) -> Option<()> {
        let likely = self.likely_argument(value, 0, TagSet::NUMBER.with(Tag::Str)).filter(|_| self.may_guess())?;
        self.expect_plain_text(likely)?;
        let value = self.expect_tags(value, likely);
        let args = [self.packed_tags(&[value]), self.word_of(value)];
        let string = if value.is(Tag::Str) { value.payload } else { self.fallible_helper(Helper::PlainString, &args) };
        self.deliver_typed(Tag::Str, string)
    }

    pub(super) fn numberify(&mut self, value: Lua) -> Option<()> {
        let likely = self.likely_argument(value, 0, TagSet::NUMBER.with(Tag::Str)).filter(|_| self.may_guess())?;
        let value = self.expect_tags(value, likely);
        let string = self.narrow_or(value, TagSet::of(Tag::Str), Self::deliver_one);
        let number = self.value_helper(Helper::ParseNumber, &[string.payload]);
        self.deliver_one(Lua { tags: TagSet::NUMBER.with(Tag::Nil), ..number });
        Some(())
    }

    pub(super) fn raw_equal_call(&mut self, a: Lua, b: Lua) -> Option<()> {
        self.raw_equal(a, b, |this, is_equal| {
            let result = this.boolean(is_equal);
            this.deliver_one(result);
        });
        Some(())
    }

    pub(super) fn raw_length_call(&mut self, value: Lua) -> Option<()> {
        let likely = self.likely_argument(value, 0, TagSet::of(Tag::Table).with(Tag::Str))?;
        self.for_each_tag(value, likely, |this, value| {
            let length = this.raw_length(value);
            this.deliver_one(length);
        });
        Some(())
    }

    pub(super) fn raw_get_call(&mut self, table: Lua, key: Lua) -> Option<()> {
        let table = self.argument(table, 0, Tag::Table)?;
        self.raw_get(table, key, &Self::deliver_one);
        Some(())
    }

    pub(super) fn raw_set_call(&mut self, table: Lua, key: Lua, value: Lua) -> Option<()> {
        let table = self.argument(table, 0, Tag::Table)?;
        if key.is(Tag::Int) {
            self.set_element(table, key.payload, value)
        } else {
            self.raw_set(table, key, value)
        }
        self.deliver_one(table);
        Some(())
    }

    /// Whether `event` is known to be absent from a watched metatable.
    fn lacks(&mut self, metatable: Table, event: Event) -> bool {
        self.vm
            .constant_field(metatable, self.vm.event_name(event), self.dependent())
            .is_some_and(|value| value.is_nil())
    }

    /// The shape that the first argument is known to have, or that it had when it was sampled.
    fn likely_shape_of_argument(&mut self, table: Lua) -> Option<ShapeId> {
        let certain = self.certain_shape(table);
        let sampled = || {
            let seen = self.proto().shapes_seen(self.pc()).filter(|_| self.may_guess())?;
            let mut shared = seen.iter().copied().filter(|&shape| self.vm.shape(shape).owner().is_none());
            shared.next().filter(|_| shared.next().is_none())
        };
        certain.or_else(sampled).filter(|&shape| self.vm.shape(shape).owner().is_none())
    }

    pub(super) fn get_metatable(&mut self, value: Lua) -> Option<()> {
        let shown = match self.known_shape(value).map(|shape| self.vm.shape(shape).family().meta) {
            Some(Meta::None) => Some(Value::NIL),
            Some(Meta::Shared(metatable))
                if !metatable.has(Flag::Template) && self.lacks(metatable, Event::Metatable) =>
            {
                Some(metatable.into())
            }
            _ => None,
        };
        let result = match shown {
            Some(shown) => self.constant(shown),
            None => {
                let others = self.get_shown_metatable(value);
                self.join_forks(others);
                let args = [self.packed_tags(&[value]), self.word_of(value)];
                let result = self.value_helper(Helper::GetMetatable, &args);
                let is_refused = self.equals(result.tag, REFUSED as i64);
                self.guard(!is_refused, "refused");
                result
            }
        };
        self.deliver_one(result);
        Some(())
    }

    /// Delivers the metatable of a table that has none or shows its own, and returns the forks for other values.
    fn get_shown_metatable(&mut self, value: Lua) -> Vec<Path> {
        let value = self.materialize(value);
        let is_table = self.has_tag(value, TagSet::of(Tag::Table));
        let mut others = Vec::from_iter(self.fork(is_table));
        let metatable = self.load(Place::METATABLE, &[value.payload]);
        let (is_plain, nil) = (self.equals(metatable, 0), self.nil());
        self.when(is_plain, |this| this.deliver_one(nil));
        let is_shown = self.has_flag(metatable, Flag::IsShown);
        others.extend(self.fork(is_shown));
        self.deliver_typed(Tag::Table, metatable);
        others
    }

    pub(super) fn set_metatable(&mut self, table: Lua, metatable: Lua) -> Option<()> {
        let table = self.argument(table, 0, Tag::Table)?;
        let likely = self.likely_argument(metatable, 1, TagSet::of(Tag::Table).with(Tag::Nil))?;
        let metatable = self.expect_tags(metatable, likely);
        let class = self.class_of_literal(metatable);
        let target = class.unwrap_or(metatable);
        let shared = self
            .likely_watched(target)
            .and_then(|watched| if class.is_some() { self.vm.template_for(watched) } else { Some(watched) });
        if shared.and_then(|shared| self.attach_shared(table, shared)).is_none() {
            let (is_nil, payload, zero) =
                (self.has_tag(target, TagSet::of(Tag::Nil)), self.word_of(target), self.int(0));
            let args = [self.word_of(table), self.select(is_nil, zero, payload), self.int(class.is_some().into())];
            self.fallible_helper(Helper::SetMetatable, &args);
        }
        self.deliver_one(table);
        Some(())
    }

    /// The `Class` of a metatable `{__index = Class}` that is made for this call alone.
    fn class_of_literal(&mut self, metatable: Lua) -> Option<Lua> {
        let object =
            self.virtual_object(metatable).filter(|_| self.vm.has_literal_metatable(self.proto(), self.pc()))?;
        let (id, class) = (object.id, object.contents[0]);
        (class.is(Tag::Table) || (class.may_be(Tag::Table) && self.feedback().has(mihir_vm::Seen::LiteralMetatable)))
            .then_some(())?;
        self.note_used(id);
        Some(self.expect(class, Tag::Table))
    }

    /// The watched table that a value is, after a guard if it only was when it was sampled.
    fn likely_watched(&mut self, value: Lua) -> Option<Table> {
        if let Some(constant) = self.as_constant_table(value) {
            return constant.has(Flag::Watched).then_some(constant);
        }
        let seen = self
            .proto()
            .shapes_seen(self.pc())
            .filter(|_| self.may_guess() && value.is(Tag::Table) && !value.is_virtual())?;
        let mut owners = seen.iter().filter_map(|&shape| self.vm.shape(shape).owner());
        let owner = owners.next().filter(|&first| owners.all(|other| other == first))?;
        let wanted = self.constant(owner);
        self.guard(Check::new(Test::Eq, value.payload, wanted.payload), "metatable");
        Some(owner)
    }

    /// Gives a table with no metatable a watched one, if nothing but its shape has to change.
    fn attach_shared(&mut self, table: Lua, metatable: Table) -> Option<()> {
        let old = self.likely_shape_of_argument(table)?;
        let family = self.vm.shape(old).family();
        (family.meta == Meta::None && self.lacks(metatable, Event::Gc)).then_some(())?;
        let new = self.vm.shape_in_family(old, Family { meta: Meta::Shared(metatable), ..family });
        let pointer = self.constant(metatable).payload;
        if table.is_virtual() && self.lacks(metatable, Event::Mode) && self.edit_table(table, new, |_, _| {}) {
            return Some(());
        }
        let table = self.materialize(table);
        self.for_each_shape(table, &[old], |this, table, _| {
            this.store(Place::METATABLE, &[table.payload], pointer);
            this.change_shape(table, old, new);
            this.deliver_one(table);
        });
        Some(())
    }

    pub(super) fn ipairs(&mut self, ipairs: Native, table: Lua) -> Option<()> {
        let results = [self.constant(ipairs.upvalues().first()?.get()), table, self.constant(0)];
        self.deliver(List::of(&results));
        Some(())
    }

    pub(super) fn ipairs_next(&mut self, table: Lua, index: Lua) -> Option<()> {
        let feedback = self.feedback();
        let likely = self.likely_tags(table, feedback.rhs);
        (likely == TagSet::of(Tag::Table)).then_some(())?;
        let (table, index) = (self.expect(table, Tag::Table), self.expect(index, Tag::Int));
        let next = self.int_op_with(IntOp::Add, index.payload, 1);
        let key = self.typed(Tag::Int, next);
        let at_nil = |this: &mut Self| {
            if feedback.has(mihir_vm::Seen::Inherited) || !this.may_guess() {
                let args = [this.word_of(table), next];
                this.fallible_helper(Helper::EndsSequence, &args);
            } else {
                this.expect_no_metatable(table);
            }
            let nil = this.nil();
            this.deliver_one(nil);
        };
        let deliver = |this: &mut Self, value| {
            let value = this.narrow_or(value, PRESENT, |this, _| at_nil(this));
            this.deliver(List::of(&[key, value]));
        };
        if self.virtual_items(table).is_some() && !next.is_inst() {
            self.raw_get(table, key, &deliver);
            return Some(());
        }
        // The hash part never has the key that follows the array part.
        let pointer = self.word_of(table);
        let (is_inside, end) = (self.is_in_array(pointer, next), self.load(Place::ARRAY_END, &[pointer]));
        self.unless(is_inside, |this| {
            let (one, has_array) = (this.int(1), !this.equals(end, 0));
            let follower = this.select(has_array, end, one);
            this.guard(Check::new(Test::Eq, next, follower), "bounds");
            at_nil(this);
        });
        let element = self.element(pointer, next);
        let value = self.element_tag(element);
        let value = self.element_payload(element, value);
        deliver(self, value);
        Some(())
    }

    pub(super) fn pairs(&mut self, pairs: Native, table: Lua) -> Option<()> {
        let table = self.argument(table, 0, Tag::Table)?;
        let has_metatables =
            self.proto().shapes_seen(self.pc())?.iter().any(|&shape| self.vm.shape(shape).family().meta != Meta::None);
        if has_metatables || !self.may_guess() {
            let table = self.word_of(table);
            self.fallible_helper(Helper::LacksPairs, &[table]);
        } else {
            self.expect_no_metatable(table);
        }
        let results = [self.constant(pairs.upvalues().first()?.get()), table, self.nil()];
        self.deliver(List::of(&results));
        Some(())
    }

    pub(super) fn next(&mut self, table: Lua, key: Option<Lua>) -> Option<()> {
        let (table, key) = (self.argument(table, 0, Tag::Table)?, key.unwrap_or_else(|| self.nil()));
        self.reserve_out(2);
        let args = [
            self.word_of(table),
            self.int(UNKNOWN_CURSOR as i64),
            self.packed_tags(&[key]),
            self.word_of(key),
            self.address_of(Place::out(0)),
        ];
        let cursor = self.helper(Helper::Next, &args);
        let (is_over, is_lost, nil) = (self.equals(cursor, 0), self.equals(cursor, UNKNOWN_CURSOR as i64), self.nil());
        self.when(is_over, |this| this.deliver_one(nil));
        self.guard(!is_lost, "refused");
        let entry = [0, 1].map(|slot| self.load_value(Place::out(slot), &[], PRESENT));
        self.deliver(List::of(&entry));
        Some(())
    }
}

//! Indexing with a constant name, through shapes.

use mihir_vm::compiled::ExitPoint;
use mihir_vm::{Event, Flag, Inherited, Meta, Operation, Seen, ShapeId, Str, Table, Tag, TagSet, Value};
use smallvec::SmallVec;

use super::value::{Check, List, Lua, PRESENT};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::{Heaps, Op, Place, Test, Val, Width};

const TABLE: TagSet = TagSet::of(Tag::Table);

pub type Shapes = SmallVec<[ShapeId; 4]>;

/// Where a table of some shape has a key.
#[derive(Clone, Copy, PartialEq)]
enum Location {
    Slot { slot: u32, is_inline: bool },
    Hash,
    Nowhere,
}

impl Builder<'_> {
    pub(super) fn index(&mut self, receiver: Lua, key: Lua) {
        let Some(name) = self.as_constant(key).and_then(Value::as_str).filter(|name| name.is_short()) else {
            return self.index_by_value(receiver, key);
        };
        let likely = self.likely_tags(receiver, self.feedback().lhs);
        if likely == TagSet::of(Tag::Str)
            && self.trust() > Trust::None
            && let Some(method) = self.vm.constant_string_method(name, self.dependent())
        {
            self.expect(receiver, Tag::Str);
            self.expect_type_metatable(Tag::Str);
            let method = self.constant(method);
            return self.complete(method);
        }
        // The shapes seen where a method of a userdata is called are those of its class.
        if likely == TagSet::of(Tag::Userdata)
            && self.may_guess()
            && let Some(shapes) = self.likely_shapes(receiver)
        {
            let userdata = self.expect(receiver, Tag::Userdata);
            let class = self.fallible_helper(Helper::Class, &[userdata.payload]);
            let class = self.typed(Tag::Table, class);
            return self.get_field(class, &shapes, name);
        }
        let Some((table, shapes)) = self.table_with_shapes(receiver, likely) else {
            return self.operate_in_vm(Operation::Index, &[receiver, key]);
        };
        self.get_field(table, &shapes, name);
    }

    /// The receiver as a table, with the shapes to plan for, if it is likely to be one of few shapes.
    fn table_with_shapes(&mut self, receiver: Lua, likely: TagSet) -> Option<(Lua, Shapes)> {
        let shapes = self.likely_shapes(receiver).filter(|_| likely == TABLE)?;
        Some((self.expect(receiver, Tag::Table), shapes))
    }

    /// The shapes that a table is known, or has been seen, to have.
    pub(super) fn likely_shapes(&mut self, table: Lua) -> Option<Shapes> {
        if let Some(shape) = self.certain_shape(table) {
            return Some([shape][..].into());
        }
        if let Some(constant) = self.as_constant_table(table).filter(|_| self.may_guess()) {
            return Some([constant.shape()][..].into());
        }
        let seen = self.proto().shapes_seen(self.pc()).filter(|_| self.trust() > Trust::None)?;
        let current: Shapes = seen.iter().copied().filter(|&shape| self.vm.is_current_shape(shape)).collect();
        (!current.is_empty()).then_some(current)
    }

    pub(super) fn certain_shape(&mut self, table: Lua) -> Option<ShapeId> {
        let watched = self.as_constant_table(table).filter(|table| table.has(Flag::Watched));
        watched
            .inspect(|&table| _ = self.vm.constant_metatable(table, self.dependent()))
            .map(Table::shape)
            .or_else(|| self.known_shape(table))
    }

    /// Runs `each` on a fork for each shape, and leaves for any other.
    pub(super) fn for_each_shape(
        &mut self,
        table: Lua,
        shapes: &[ShapeId],
        mut each: impl FnMut(&mut Self, Lua, ShapeId),
    ) {
        let groups: Vec<Shapes> = shapes.iter().map(|&shape| [shape][..].into()).collect();
        self.for_each_group(table, &groups, false, |this, table, group| each(this, table, group[0]));
    }

    /// With `is_open`, the path goes on with the tables that have none of the shapes.
    fn for_each_group(
        &mut self,
        table: Lua,
        groups: &[Shapes],
        is_open: bool,
        mut each: impl FnMut(&mut Self, Lua, &Shapes),
    ) {
        if self.certain_shape(table).is_some() {
            return each(self, table, &groups[0]);
        }
        let actual = self.load(Place::SHAPE, &[table.payload]);
        for (index, group) in groups.iter().enumerate() {
            let mut matched = Vec::new();
            for (position, &shape) in group.iter().enumerate() {
                let has_shape = Check::new(Test::Eq, actual, self.shape_constant(shape));
                let is_last = !is_open && index + 1 == groups.len() && position + 1 == group.len();
                let others = if is_last { None } else { self.fork(has_shape) };
                if is_last {
                    self.guard(has_shape, ExitPoint::SHAPE);
                }
                matched.extend(self.resume(others));
            }
            let others = self.resume(None);
            self.join_forks(matched);
            if self.path.is_some() {
                let table = if let &[shape] = &group[..] { self.assume_shape(table, shape) } else { table };
                each(self, table, group);
            }
            self.resume(others);
        }
    }

    /// Whether a site that has seen these shapes is likely to see another, which should then not cost a compile.
    fn expects_more(&self, shapes: &[ShapeId]) -> bool {
        let failures = self.request.failures;
        shapes.len() + usize::from(failures.count) >= 3 && (shapes.len() > 1 || failures.has_missed_shape)
    }

    /// Notes a shape that has been checked. Only one table has a private shape, so that makes the table a constant.
    fn assume_shape(&mut self, table: Lua, shape: ShapeId) -> Lua {
        let Some(owner) = self.vm.shape(shape).owner() else {
            self.learn_shape(table.payload, shape);
            return table;
        };
        let constant = self.constant(owner);
        self.replace_on_path(|value| value.is_same_as(table).then_some(constant));
        constant
    }

    fn locate(&self, shape: ShapeId, name: Str) -> Location {
        let shape = self.vm.shape(shape);
        match shape.slot_of(name) {
            Some(slot) => Location::Slot { slot, is_inline: shape.family().inline },
            None if shape.family().open => Location::Hash,
            None => Location::Nowhere,
        }
    }

    fn field_heap(&mut self, name: Str) -> Heaps {
        let number = self.field_names.iter().position(|&known| known == name).unwrap_or_else(|| {
            self.field_names.push(name);
            self.field_names.len() - 1
        });
        Heaps::field(number)
    }

    pub(super) fn inline_slot(&mut self, name: Str, slot: u32) -> Place {
        Place::field(
            Table::INLINE_SLOTS_OFFSET + (slot as usize * size_of::<Value>()) as i32,
            Width::Word,
            self.field_heap(name),
        )
        .owned_by(Tag::Table)
    }

    /// The place of a field, and its operand.
    fn place_of_field(&mut self, table: Lua, name: Str, location: Location) -> Option<(Place, Val)> {
        Some(match location {
            Location::Slot { slot, is_inline: true } => (self.inline_slot(name, slot), table.payload),
            Location::Slot { slot, is_inline: false } => {
                let place = self.inline_slot(name, slot);
                (
                    Place::field(place.offset - Table::INLINE_SLOTS_OFFSET, place.width, place.heap),
                    self.load(Place::SLOTS, &[table.payload]),
                )
            }
            Location::Hash => {
                let key = self.constant(name);
                (Place::field(0, Width::Word, Heaps::HASH), self.find_node(table, key))
            }
            Location::Nowhere => return None,
        })
    }

    pub(super) fn find_node(&mut self, table: Lua, key: Lua) -> Val {
        let (hash, tag) = (self.load(Place::HASH, &[table.payload]), self.tag_of(key));
        self.op(Op::FindNode { string_key: key.is(Tag::Str) }, &[hash, tag, key.payload])
    }

    /// Puts shapes together that have the same plan, so that they share code.
    fn group_shapes<P: PartialEq>(
        &mut self,
        shapes: &[ShapeId],
        plan: impl Fn(&mut Self, ShapeId) -> Option<P>,
    ) -> Vec<Shapes> {
        let mut groups: Vec<(Option<P>, Shapes)> = Vec::new();
        for &shape in shapes {
            let plan =
                (shapes.len() > 1 && self.vm.shape(shape).owner().is_none()).then(|| plan(self, shape)).flatten();
            match groups.iter_mut().find(|(other, _)| plan.is_some() && *other == plan) {
                Some((_, group)) => group.push(shape),
                None => groups.push((plan, [shape][..].into())),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// The place that serves every shape of a group: through the pointer to the slots, unless all are inline.
    fn locate_group(&self, group: &Shapes, name: Str) -> Location {
        match self.locate(group[0], name) {
            Location::Slot { slot, .. } => {
                Location::Slot { slot, is_inline: group.iter().all(|&shape| self.vm.shape(shape).family().inline) }
            }
            other => other,
        }
    }

    fn get_field(&mut self, table: Lua, shapes: &[ShapeId], name: Str) {
        let groups = self.group_shapes(shapes, |this, shape| {
            let Inherited::Value(inherited) = this.vm.resolve_inherited(shape, name, this.dependent()) else {
                return None;
            };
            Some((
                this.vm.shape(shape).slot_of(name),
                this.vm.shape(shape).family().open,
                inherited.tag(),
                inherited.payload(),
            ))
        });
        self.for_each_group(table, &groups, self.expects_more(shapes), |this, table, group| {
            let location = this.locate_group(group, name);
            this.get_located(table, group[0], name, location);
        });
        let key = self.constant(name);
        self.operate_in_vm(Operation::Index, &[table, key]);
    }

    fn get_located(&mut self, table: Lua, shape: ShapeId, name: Str, location: Location) {
        if let Some(object) = self.virtual_object(table) {
            let own =
                if let Location::Slot { slot, .. } = location { Some(object.contents[slot as usize]) } else { None };
            self.note_used(table.payload);
            let own = own.unwrap_or_else(|| self.nil());
            return self.finish_field(table, shape, name, own, |_, value| value);
        }
        let constant = self.as_constant_table(table).filter(|&table| !self.is_state_of_object(table, name));
        let constant = constant.and_then(|table| self.vm.constant_field(table, name, self.dependent()));
        match (constant, constant.is_none().then(|| self.place_of_field(table, name, location)).flatten()) {
            (_, Some((place, base))) => {
                let own = self.load_tag(place.tag(), &[base], TagSet::ALL);
                self.finish_field(table, shape, name, own, |this, value| this.load_payload(value, place, &[base]));
            }
            // A private shape gains keys in place.
            (None, None) if self.vm.shape(shape).owner().is_some() => {
                let key = self.constant(name);
                self.operate_in_vm(Operation::Index, &[table, key]);
            }
            (constant, None) => {
                let own = self.constant(constant.unwrap_or(Value::NIL));
                self.finish_field(table, shape, name, own, |_, value| value);
            }
        }
    }

    /// Whether a field is plain data in an instance, which a method is likely to replace at the cost of a compile.
    fn is_state_of_object(&self, table: Table, name: Str) -> bool {
        let is_data = |value: Table| !value.has(Flag::Watched) && value.metatable().is_none();
        table.metatable().is_some()
            && table != self.vm.globals()
            && table.get_str(self.vm, name).as_table().is_some_and(is_data)
    }

    /// Ends a load with the table's own value, whose payload `fill` fetches, or with what a nil there falls back on.
    fn finish_field(
        &mut self,
        table: Lua,
        shape: ShapeId,
        name: Str,
        own: Lua,
        fill: impl FnOnce(&mut Self, Lua) -> Lua,
    ) {
        let own = if own.may_be(Tag::Nil) {
            let inherited = self.vm.resolve_inherited(shape, name, self.dependent());
            let is_plain = matches!(inherited, Inherited::Value(value) if value.is_nil());
            let has_been_inherited =
                self.feedback().has(Seen::Inherited) || self.trust() < Trust::Full || own.is(Tag::Nil);
            match (is_plain, has_been_inherited) {
                (true, _) => own,
                (_, true) => self.narrow_or(own, PRESENT, |this, _| this.inherit(table, shape, name, inherited)),
                _ => self.expect_tags(
                    own,
                    self.likely_tags(own, self.feedback().result)
                        .only()
                        .filter(|&tag| tag != Tag::Nil)
                        .map_or(PRESENT, TagSet::of),
                ),
            }
        } else {
            own
        };
        let own = if own.payload == Val::UNDEFINED { self.expect_seen_result(own) } else { own };
        let value = fill(self, own);
        self.complete(value);
    }

    fn inherit(&mut self, table: Lua, shape: ShapeId, name: Str, inherited: Inherited) {
        let key = self.constant(name);
        match inherited {
            Inherited::Value(value) => {
                let value = self.constant(value);
                self.complete(value);
            }
            Inherited::From(holder) if !self.is_inheriting => {
                let holder = self.constant(holder);
                // The holders may form a cycle.
                self.is_inheriting = true;
                self.index(holder, key);
                self.is_inheriting = false;
            }
            Inherited::Call { handler, receiver } => {
                let (handler, receiver) =
                    (self.constant(handler), receiver.map_or(table, |receiver| self.constant(receiver)));
                self.call(handler, List::of(&[receiver, key]));
            }
            Inherited::Unknown if self.vm.shape(shape).family().meta == Meta::PerObject && self.may_guess() => {
                self.inherit_from_own_metatable(table, key)
            }
            Inherited::From(_) | Inherited::Unknown => self.operate_in_vm(Operation::Index, &[table, key]),
        }
    }

    /// Takes the first step of the chain apart, so that the cache of slots can answer both lookups without a call.
    fn inherit_from_own_metatable(&mut self, table: Lua, key: Lua) {
        let pointer = self.word_of(table);
        let (metatable, name) =
            (self.load(Place::METATABLE, &[pointer]), self.constant(self.vm.event_name(Event::Index)));
        let metatable = self.typed(Tag::Table, metatable);
        self.expect_no_metatable(metatable);
        self.reserve_out(1);
        let args =
            [self.packed_tags(&[metatable, name]), metatable.payload, name.payload, self.address_of(Place::out(0))];
        let handler = self.value_helper(Helper::GetField, &args);
        let class = self.narrow_or(handler, TABLE, |this, _| this.operate_in_vm(Operation::Index, &[table, key]));
        self.operate_in_vm(Operation::Index, &[class, key]);
    }

    pub(super) fn set_index(&mut self, receiver: Lua, key: Lua, value: Lua) {
        let Some(name) = self.as_constant(key).and_then(Value::as_str).filter(|name| name.is_short()) else {
            return self.set_by_value(receiver, key, value);
        };
        let likely = self.likely_tags(receiver, self.feedback().lhs);
        let Some((table, shapes)) = self.table_with_shapes(receiver, likely) else {
            return self.operate_in_vm(Operation::SetIndex, &[receiver, key, value]);
        };
        let groups = self.group_shapes(&shapes, |this, shape| {
            this.vm.shape(shape).slot_of(name).filter(|_| this.lacks_new_index(shape))
        });
        self.for_each_group(table, &groups, self.expects_more(&shapes), |this, checked, group| {
            let value = if value.is_same_as(table) { checked } else { value };
            if this.set_located(checked, group, name, value).is_none() {
                this.operate_in_vm(Operation::SetIndex, &[checked, key, value]);
            }
        });
        self.operate_in_vm(Operation::SetIndex, &[table, key, value]);
    }

    pub(super) fn lacks_new_index(&mut self, shape: ShapeId) -> bool {
        self.vm.constant_metamethod(shape, Event::NewIndex, self.dependent()).is_some_and(|handler| handler.is_nil())
    }

    /// Builds the store, or nothing but guards if it is one for the VM.
    fn set_located(&mut self, table: Lua, group: &Shapes, name: Str, value: Lua) -> Option<()> {
        let (shape, location) = (group[0], self.locate_group(group, name));
        if let Some(owner) = self.vm.shape(shape).owner().filter(|_| !self.vm.is_volatile_field(shape, name)) {
            // `self.__index = self` in a constructor changes nothing after the first time.
            let stored = self
                .as_constant(value)
                .filter(|stored| !stored.is_nil() && stored.is_identical(owner.get_str(self.vm, name)))?;
            self.vm.constant_field(owner, name, self.dependent()).filter(|held| held.is_identical(stored))?;
            self.goto_next();
            return Some(());
        }
        let is_raw = self.lacks_new_index(shape);
        match location {
            Location::Slot { slot, .. } if let Some(object) = self.virtual_object(table) => {
                (is_raw || !object.contents[slot as usize].may_be(Tag::Nil)).then_some(())?;
                self.edit_table(table, shape, |contents, _| contents[slot as usize] = value);
            }
            Location::Slot { .. } | Location::Hash => {
                let must_be_present = !is_raw || location == Location::Hash;
                (!must_be_present || (self.may_guess() && !self.feedback().has(Seen::Handler))).then_some(())?;
                let (place, base) = self.place_of_field(table, name, location)?;
                if must_be_present {
                    let old = self.load_tag(place.tag(), &[base], TagSet::ALL);
                    let key = self.constant(name);
                    self.narrow_or(old, PRESENT, |this, _| {
                        this.operate_in_vm(Operation::SetIndex, &[table, key, value])
                    });
                }
                self.store_value(place, &[base], value);
            }
            Location::Nowhere if is_raw => self.add_field(table, shape, name, value)?,
            Location::Nowhere => {
                let handler = self
                    .vm
                    .constant_metamethod(shape, Event::NewIndex, self.dependent())
                    .filter(|handler| handler.is_function())?;
                self.vm.shape(shape).owner().is_none().then_some(())?;
                let (handler, key) = (self.constant(handler), self.constant(name));
                self.call(handler, List::of(&[table, key, value]));
            }
        }
        self.goto_next();
        Some(())
    }

    fn add_field(&mut self, table: Lua, shape: ShapeId, name: Str, value: Lua) -> Option<()> {
        let next = self.vm.field_transition(shape, name)?;
        if table.is_virtual() {
            return self.edit_table(table, next, |contents, fields| contents.insert(fields, value)).then_some(());
        }
        let slot = self.vm.shape(shape).keys().len() as u32;
        let (capacity, used) = (self.load(Place::SLOT_CAPACITY, &[table.payload]), self.int(slot.into()));
        let (key, lacks_hash) = (self.constant(name), self.is_null(Place::HASH, table.payload));
        for has_room in [Check::new(Test::Below, used, capacity), lacks_hash] {
            if self.feedback().has(Seen::Overflow) || !self.may_guess() {
                self.unless(has_room, |this| this.operate_in_vm(Operation::SetIndex, &[table, key, value]));
            } else {
                self.guard(has_room, "no room for a field");
            }
        }
        let (place, base) =
            self.place_of_field(table, name, Location::Slot { slot, is_inline: self.vm.shape(next).family().inline })?;
        self.store_value(place, &[base], value);
        self.change_shape(table, shape, next);
        Some(())
    }

    pub(super) fn change_shape(&mut self, table: Lua, old: ShapeId, new: ShapeId) {
        let constant = self.shape_constant(new);
        self.store(Place::SHAPE, &[table.payload], constant);
        self.forget_shapes(Some(old));
        self.learn_shape(table.payload, new);
    }
}

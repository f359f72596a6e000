//! Tables that are not allocated until they escape, and allocating objects when they do.

use mihir_vm::bytecode::{NumKind, Reg, UpvalueId};
use mihir_vm::{Closure, Meta, Pool, PoolKind, ShapeId, SizeClass, Table, TableLayout, Tag, UpvalueCell};

use super::Builder;
use super::escape::Cause;
use super::path::{InSlot, Kind, Object};
use super::value::{List, Lua};
use crate::helpers::Helper;
use crate::ir::{Base, Heaps, IntOp, Op, Place, Val, Width};

/// More would cost more in frame states than they save.
const MAX_VIRTUAL_OBJECTS: usize = 24;
const MAX_VIRTUAL_FIELDS: usize = 32;
const MAX_VIRTUAL_ITEMS: usize = 32;

impl Builder<'_> {
    pub(super) fn add_object(&mut self, tag: Tag, object: Object) -> Lua {
        let value = self.typed(tag, object.id);
        self.path.iter_mut().for_each(|path| path.objects.push(object.clone()));
        value
    }

    /// Makes room for another virtual object, by allocating the oldest.
    pub(super) fn limit_objects(&mut self) {
        if let Some(path) = self.path.as_mut().filter(|path| path.objects.len() >= MAX_VIRTUAL_OBJECTS) {
            path.order_objects();
            if let Some(oldest) = path
                .objects
                .iter()
                .filter(|object| !matches!(object.kind, Kind::Text))
                .map(|object| object.id)
                .min()
                .filter(|_| path.objects.len() >= MAX_VIRTUAL_OBJECTS)
            {
                self.allocate(oldest, Cause::Use);
            }
        }
    }

    pub(super) fn new_table(&mut self) -> Lua {
        let (proto, pc) = self.position();
        let site = self.vm.constructor_site(proto, pc);
        self.virtual_table(site.layout(self.vm), site.shape())
    }

    pub(super) fn virtual_table(&mut self, layout: TableLayout, shape: ShapeId) -> Lua {
        self.shape_constant(shape);
        let id = self.note_allocation(|| "table".into(), true);
        let contents = std::iter::repeat_n(self.nil(), self.vm.shape(shape).keys().len()).collect();
        self.add_object(Tag::Table, Object { id, kind: Kind::Table { layout, shape }, contents })
    }

    pub(super) fn new_array(&mut self, kind: NumKind) -> Lua {
        let is_float = self.int((kind == NumKind::Float).into());
        let array = self.fallible_helper(Helper::NewArray, &[is_float]);
        self.typed(Tag::of_array(kind), array)
    }

    /// The items of a virtual table, from index 1.
    pub(super) fn virtual_items(&self, table: Lua) -> Option<&[Lua]> {
        let object = self.virtual_object(table)?;
        let Kind::Table { shape, .. } = object.kind else { return None };
        Some(&object.contents[self.vm.shape(shape).keys().len()..])
    }

    /// Changes a virtual table: its shape, and its contents as `edit` says, which is given the number of its fields.
    /// Returns false, having done nothing, if it would get too large.
    pub(super) fn edit_table(
        &mut self,
        table: Lua,
        shape: ShapeId,
        edit: impl FnOnce(&mut smallvec::SmallVec<[Lua; 4]>, usize),
    ) -> bool {
        let Some(Object { kind: Kind::Table { layout, shape: old }, contents, .. }) = self.virtual_object(table) else {
            return false;
        };
        let (mut contents, fields) = (contents.clone(), self.vm.shape(shape).keys().len());
        edit(&mut contents, self.vm.shape(*old).keys().len());
        let items = contents.len() - fields;
        if fields > MAX_VIRTUAL_FIELDS || items > MAX_VIRTUAL_ITEMS {
            return false;
        }
        let layout = layout.or_larger(TableLayout::holding(items as u32, fields));
        contents.iter_mut().for_each(|value| *value = self.current(*value));
        self.shape_constant(shape);
        if let Some(path) = self.path.as_mut() {
            *path.object_mut(table.payload) =
                Object { id: table.payload, kind: Kind::Table { layout, shape }, contents };
        }
        true
    }

    pub(super) fn set_list(&mut self, table: Reg, offset: u32, items: &List) {
        let target = self.get(table);
        if let (Some(shape), None) = (self.known_shape(target), items.rest)
            && self.virtual_items(target).is_some_and(|held| held.len() == offset as usize)
            && self.edit_table(target, shape, |contents, _| contents.extend_from_slice(&items.values))
        {
            return;
        }
        let (tags, target) = (self.packed_tags(&[target]), self.word_of(target));
        self.store_out(0, &items.values);
        let (first, count, offset) =
            (self.address_of(Place::out(0)), self.length_of_list(items), self.int(offset.into()));
        self.fallible_helper(Helper::SetList, &[tags, target, offset, first, count]);
    }

    pub(super) fn length_of_list(&mut self, list: &List) -> Val {
        let rest = list.rest.map_or_else(|| self.int(0), |(count, _)| count);
        self.int_op_with(IntOp::Add, rest, list.values.len() as i64)
    }

    /// The value, with its object allocated if it has one.
    pub(super) fn materialize(&mut self, value: Lua) -> Lua {
        let value = self.current(value);
        if value.is_virtual() { Lua { payload: self.allocate(value.payload, Cause::Use), ..value } } else { value }
    }

    pub(super) fn allocate(&mut self, id: Val, cause: Cause) -> Val {
        let Some(path) = self.path.as_mut() else { return Val::UNDEFINED };
        let Some(index) = path.objects.iter().position(|object| object.id == id) else {
            return path
                .allocated
                .iter()
                .find(|&&(known, _)| known == id)
                .expect("an object is virtual or allocated")
                .1;
        };
        let Object { kind, contents, .. } = path.objects.remove(index);
        self.note_escape(id, cause);
        let pool = |kind, class| Op::Allocate(Pool { kind, class });
        let object = match &kind {
            Kind::Table { layout, .. } => self.op(pool(PoolKind::Table, layout.class), &[]),
            Kind::Text => {
                let operands = self.pass_pieces(&contents);
                self.helper(Helper::MakeText, &operands)
            }
            Kind::Closure(_) => self.op(pool(PoolKind::Closure, SizeClass::holding(contents.len())), &[]),
            Kind::Cell { open_at: None, .. } => self.op(pool(PoolKind::Upvalue, SizeClass::holding(0)), &[]),
            Kind::Cell { open_at: Some(slot), variable } => {
                let (address, variable) = (
                    self.address_of(Place::slot(Base::Frame, (*slot).into(), Heaps::STACK)),
                    self.variable_constant(variable),
                );
                self.helper(Helper::Capture, &[address, variable])
            }
        };
        // From here on it is real, so a cycle through it ends.
        self.replace_on_path(|value| (value.payload == id).then_some(Lua { payload: object, ..value }));
        self.path.iter_mut().for_each(|path| path.allocated.push((id, object)));
        let contents: Vec<_> = contents.into_iter().map(|value| self.materialize_for(value, cause)).collect();
        match kind {
            Kind::Table { layout, shape } => self.initialize_table(object, layout, shape, &contents),
            Kind::Text => {}
            Kind::Closure(proto) => {
                let proto = self.proto_constant(proto);
                self.initialize(object, Place::field(Closure::PROTO_OFFSET, Width::Word, Heaps::NONE), proto);
                for (upvalue, cell) in (0..=u8::MAX).map(UpvalueId).zip(contents) {
                    self.initialize(
                        object,
                        Place::field(Closure::cell_offset(upvalue), Width::Word, Heaps::NONE),
                        cell.payload,
                    );
                }
            }
            Kind::Cell { open_at: None, .. } => {
                let location = self.int_op_with(IntOp::Add, object, UpvalueCell::CLOSED_OFFSET.into());
                self.initialize(object, Place::field(UpvalueCell::LOCATION_OFFSET, Width::Word, Heaps::NONE), location);
                self.store_value(
                    Place::field(UpvalueCell::CLOSED_OFFSET, Width::Word, Heaps::VARIABLES).in_new_object(),
                    &[object],
                    contents[0],
                );
            }
            Kind::Cell { open_at: Some(slot), variable } => {
                self.move_to_slot(InSlot { slot, variable: Some(variable), is_to_close: false })
            }
        }
        object
    }

    fn materialize_for(&mut self, value: Lua, cause: Cause) -> Lua {
        if value.is_virtual() { Lua { payload: self.allocate(value.payload, cause), ..value } } else { value }
    }

    fn initialize(&mut self, object: Val, place: Place, value: Val) {
        self.store(place.in_new_object(), &[object], value);
    }

    fn initialize_table(&mut self, table: Val, layout: TableLayout, shape: ShapeId, contents: &[Lua]) {
        let keys = self.vm.shape(shape).keys().to_vec();
        let (fields, items) = contents.split_at(keys.len());
        let zero = self.int(0);
        let metatable = match self.vm.shape(shape).family().meta {
            Meta::Shared(metatable) => self.constant(metatable).payload,
            _ => zero,
        };
        let has_array = layout.array_capacity > 0;
        let array = if has_array { self.int_op_with(IntOp::Add, table, layout.array_offset() as i64) } else { zero };
        let header = [
            (Place::SHAPE, self.shape_constant(shape)),
            (Place::field(Table::FLAGS_OFFSET, Width::U16, Heaps::SHAPE), zero),
            (Place::SLOT_CAPACITY, self.int(layout.slots.into())),
            (Place::SLOTS, self.int_op_with(IntOp::Add, table, Table::INLINE_SLOTS_OFFSET.into())),
            (Place::ARRAY, array),
            (Place::ARRAY_END, self.int(items.len() as i64 + i64::from(has_array))),
            (Place::ARRAY_CAPACITY, self.int(layout.array_capacity.into())),
            (Place::HASH, zero),
            (Place::METATABLE, metatable),
        ];
        header.into_iter().for_each(|(place, value)| self.initialize(table, place, value));
        for (slot, (key, &value)) in (0..).zip(keys.into_iter().zip(fields)) {
            let place = self.inline_slot(key, slot).in_new_object();
            self.store_value(place, &[table], value);
        }
        let nil = self.nil();
        for (index, value) in (0..).zip(has_array.then_some(nil).into_iter().chain(items.iter().copied())) {
            let payload = Place::field(index * 8, Width::Word, Heaps::ELEMENTS).in_new_object();
            self.store_parts(
                value,
                (payload, &[array]),
                (Place { offset: !index, width: Width::U8, ..payload }, &[array]),
            );
        }
        self.learn_shape(table, shape);
    }
}

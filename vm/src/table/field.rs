//! Fields: the slots of short string keys, and how a table gains one.

use super::{Family, Flag, ShapeId, Table};
use crate::{Raised, Str, Value, Vm};

/// A table with more fields gets a private shape.
pub(super) const MAX_SHARED_FIELDS: usize = 64;
/// Further keys of a watched table go to its hash part.
const MAX_PRIVATE_FIELDS: usize = 2048;

/// Whether the source spells a key out. Computed keys suggest a dictionary, whose shapes would never be used again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Constant,
    Computed,
}

impl Table {
    #[inline(always)]
    pub(crate) fn slot_capacity(self) -> u32 {
        self.data().slot_capacity.get().into()
    }

    #[inline(always)]
    pub(super) fn slot_of(self, vm: &Vm, key: Str) -> Option<u32> {
        if self.slot_capacity() == 0 { None } else { vm.shapes.cached_slot(self.shape(), key) }
    }

    /// The shape must have this slot.
    #[inline(always)]
    pub(crate) fn slot(self, slot: u32) -> Value {
        debug_assert!(slot < self.slot_capacity());
        // SAFETY: a table has an initialised slot for each key of its shape.
        unsafe { Value::load(self.data().slots.get().add(slot as usize)) }
    }

    /// The shape must have this slot, and nothing may be watching it.
    #[inline(always)]
    pub(crate) fn set_slot(self, slot: u32, value: Value) {
        debug_assert!(slot < self.slot_capacity());
        // SAFETY: as for `slot`.
        unsafe { value.store(self.data().slots.get().add(slot as usize)) }
    }

    /// Takes a known transition to `shape`, whose last slot is `slot`, if that needs no allocation.
    #[inline(always)]
    pub(crate) fn try_add_slot(self, shape: ShapeId, slot: u32, value: Value) -> bool {
        let fits = slot < self.slot_capacity() && self.hash().is_none();
        if fits {
            self.data().shape.set(shape);
            self.set_slot(slot, value);
        }
        fits
    }

    /// Whether storing `key` would take more than a change of shape.
    pub(crate) fn would_overflow(self, vm: &Vm, key: Str) -> bool {
        let is_full = vm.shapes[self.shape()].keys.len() >= self.slot_capacity() as usize;
        (is_full || self.has_hash_part()) && self.slot_of(vm, key).is_none()
    }

    #[inline(always)]
    pub(crate) fn set_short(self, vm: &mut Vm, key: Str, value: Value, kind: KeyKind) -> Result<(), Raised> {
        if self.has(Flag::Watched) {
            vm.note_watched_write(self, key, value);
        }
        match self.slot_of(vm, key) {
            Some(slot) => self.set_slot(slot, value),
            None if self.hash().is_some() && vm.shapes[self.shape()].family.open => {
                self.set_hashed(vm, key.into(), value)?
            }
            // `self.next = nil` in an initialiser gets a slot, so that the object keeps its shape later.
            None if value.is_nil() && (kind == KeyKind::Computed || self.has(Flag::Watched)) => {}
            None => self.add_field(vm, key, value, kind)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn add_field(self, vm: &mut Vm, key: Str, value: Value, kind: KeyKind) -> Result<(), Raised> {
        let shape = &vm.shapes[self.shape()];
        let (count, family) = (shape.keys.len(), shape.family);
        if family.open || self.hash().is_some() || count == MAX_PRIVATE_FIELDS {
            vm.change_family(self, Family { open: true, ..family });
            return self.set_hashed(vm, key.into(), value);
        }
        if kind == KeyKind::Computed && !self.has(Flag::Watched) && !vm.is_worth_a_shape(self.shape(), key) {
            self.become_dictionary(vm)?;
            return self.set_hashed(vm, key.into(), value);
        }
        if count == self.slot_capacity() as usize {
            self.grow_slots(vm, count)?;
        }
        if count == MAX_SHARED_FIELDS {
            vm.watch(self);
        }
        if self.has(Flag::Watched) {
            vm.add_private_key(self, key);
        } else {
            self.data().shape.set(vm.shape_with_key(self.shape(), key));
        }
        self.set_slot(count as u32, value);
        Ok(())
    }

    fn grow_slots(self, vm: &mut Vm, used: usize) -> Result<(), Raised> {
        let capacity = (used * 2).clamp(4, MAX_PRIVATE_FIELDS);
        let slots = vm.allocate_buffer(capacity * size_of::<Value>())?.cast::<Value>().as_ptr();
        // SAFETY: the new buffer is larger than the `used` slots.
        unsafe { slots.copy_from_nonoverlapping(self.data().slots.get(), used) };
        self.replace_slots(vm, slots, capacity);
        vm.change_family(self, Family { inline: false, ..vm.shapes[self.shape()].family });
        Ok(())
    }

    fn replace_slots(self, vm: &mut Vm, slots: *mut Value, capacity: usize) {
        if let Some((buffer, bytes)) = self.slot_buffer() {
            // SAFETY: the table owned its old slots.
            unsafe { vm.free_buffer(buffer, bytes) }
        }
        self.data().slots.set(slots);
        self.data().slot_capacity.set(capacity as u16);
        self.set_flag(Flag::OwnsSlots, capacity > 0);
    }

    #[inline(always)]
    pub(super) fn slot_buffer(self) -> Option<(*mut u8, usize)> {
        self.has(Flag::OwnsSlots)
            .then(|| (self.data().slots.get().cast(), self.slot_capacity() as usize * size_of::<Value>()))
    }

    /// Moves the fields to the hash part, which does not exist yet.
    fn become_dictionary(self, vm: &mut Vm) -> Result<(), Raised> {
        let hash = self.rebuild_hash(vm, vm.shapes[self.shape()].keys.len() as u32 + 1)?;
        let shape = &vm.shapes[self.shape()];
        for (slot, &key) in (0..).zip(shape.keys()).filter(|&(slot, _)| !self.slot(slot).is_nil()) {
            hash.push(key.into(), self.slot(slot));
        }
        let family = Family { inline: false, open: true, ..shape.family };
        self.data().shape.set(vm.shape_in_family(ShapeId::EMPTY, family));
        self.replace_slots(vm, std::ptr::dangling_mut(), 0);
        Ok(())
    }
}

impl Vm {
    /// Whether a table that gains a computed key still looks like a record.
    fn is_worth_a_shape(&mut self, id: ShapeId, key: Str) -> bool {
        const MAX_FIELDS: usize = 8;
        if self.shapes.existing_child(id, key).is_some() {
            return true;
        }
        let shape = &self.shapes[id];
        let max_children = if shape.keys.is_empty() { 128 } else { 8 };
        shape.keys.len() < MAX_FIELDS && shape.children < max_children && self.shapes.computed_allowance.spend()
    }

    /// The shape that a table of `shape` gets by gaining the constant `key`, if it has a free slot and no hash part.
    pub fn field_transition(&mut self, shape: ShapeId, key: Str) -> Option<ShapeId> {
        let from = &self.shapes[shape];
        let shared = from.private.is_none() && !from.family.open && from.keys.len() < MAX_SHARED_FIELDS;
        shared.then(|| self.shape_with_key(shape, key))
    }

    #[inline(always)]
    pub(super) fn change_family(&mut self, table: Table, family: Family) {
        if self.shapes[table.shape()].family != family {
            let shape = if table.has(Flag::Watched) {
                self.renew_private_shape(table.shape(), family)
            } else {
                self.shape_in_family(table.shape(), family)
            };
            table.data().shape.set(shape);
        }
    }
}

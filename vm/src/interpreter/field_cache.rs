//! The inline caches of instructions with a constant string key. Each remembers the last shape for each outcome; a
//! miss goes to the global cache by shape and key.

use super::feedback::OperandSite;
use crate::table::{Flag, ShapeId};
use crate::{Dependent, Event, Str, Table, Value, Vm};

#[repr(C)]
pub(super) struct FieldCache {
    /// A shape that has the key, in `slot`. For a store, nothing watches it.
    pub(super) own: ShapeId,
    pub(super) slot: u32,
    /// A shape that lacks the key, while the VM's epoch is `epoch`. A load gives `inherited`. A store has no
    /// `__newindex` to call, and goes to `next_slot` of `next`.
    pub(super) lacking: ShapeId,
    pub(super) next: ShapeId,
    pub(super) epoch: u64,
    pub(super) inherited: Value,
    pub(super) next_slot: u32,
}

impl FieldCache {
    pub(super) const EMPTY: Self = Self {
        own: ShapeId::NONE,
        slot: 0,
        lacking: ShapeId::NONE,
        next: ShapeId::NONE,
        epoch: 0,
        inherited: Value::NIL,
        next_slot: 0,
    };

    pub(super) fn retain(&mut self, keep: impl FnMut(ShapeId) -> bool) {
        if ![self.own, self.lacking, self.next].into_iter().all(keep) {
            *self = Self::EMPTY;
        }
    }
}

impl OperandSite {
    #[inline(always)]
    fn key(&self) -> Str {
        // SAFETY: these instructions are quickened only with a short string key, which their function keeps alive.
        unsafe { Str::from_address(self.first.payload()) }
    }

    /// Loads the field, unless that takes more than lookups.
    #[inline(always)]
    pub(super) fn load(&mut self, vm: &mut Vm, table: Table) -> Option<Value> {
        if table.shape() == self.cache.own {
            let value = table.slot(self.cache.slot);
            if !value.is_nil() || table.metatable().is_none() {
                return Some(value);
            }
        } else if table.shape() == self.cache.lacking && self.cache.epoch == vm.epoch {
            return Some(self.cache.inherited);
        }
        self.load_after_miss(vm, table)
    }

    /// Loads the field from the table that is the `__index` of a userdata.
    #[inline(never)]
    pub(super) fn load_from_class(&mut self, vm: &mut Vm, userdata: Value) -> Option<Value> {
        let class = userdata.as_userdata()?.class(vm)?;
        self.load(vm, class)
    }

    #[inline(never)]
    pub(super) fn load_after_miss(&mut self, vm: &mut Vm, table: Table) -> Option<Value> {
        let (shape, key) = (table.shape(), self.key());
        self.shapes.note(shape);
        if let Some(slot) = vm.shapes.cached_slot(shape, key) {
            (self.cache.own, self.cache.slot) = (shape, slot);
            let value = table.slot(slot);
            return if value.is_nil() && table.metatable().is_some() {
                vm.cached_inherited(shape, key)
            } else {
                Some(value)
            };
        }
        if vm.shapes[shape].family().open {
            let value = table.get_str(vm, key);
            return if value.is_nil() && table.metatable().is_some() {
                vm.cached_inherited(shape, key)
            } else {
                Some(value)
            };
        }
        let inherited = vm.cached_inherited(shape, key)?;
        // A private shape gains keys in place.
        if !table.has(Flag::Watched) || vm.constant_field(table, key, Dependent::Cache).is_some() {
            (self.cache.lacking, self.cache.epoch, self.cache.inherited) = (shape, vm.epoch, inherited);
        }
        Some(inherited)
    }

    /// Stores the field, unless that takes a metamethod, an allocation or telling a watcher.
    #[inline(always)]
    pub(super) fn store(&mut self, vm: &mut Vm, table: Table, value: Value) -> bool {
        let cache = &self.cache;
        if table.shape() == cache.own && (!table.slot(cache.slot).is_nil() || table.metatable().is_none()) {
            table.set_slot(cache.slot, value);
            return true;
        }
        if table.shape() == cache.lacking && cache.epoch == vm.epoch {
            return table.try_add_slot(cache.next, cache.next_slot, value);
        }
        self.store_after_miss(vm, table, value)
    }

    #[inline(never)]
    fn store_after_miss(&mut self, vm: &mut Vm, table: Table, value: Value) -> bool {
        let (shape, key) = (table.shape(), self.key());
        self.shapes.note(shape);
        if table.has(Flag::Watched) && !vm.is_volatile_field(shape, key) {
            return false;
        }
        let has_no_handler = |vm: &Vm| vm.metamethod(table.into(), Event::NewIndex).is_nil();
        if let Some(slot) = vm.shapes.cached_slot(shape, key) {
            (self.cache.own, self.cache.slot) = (shape, slot);
            let is_raw = !table.slot(slot).is_nil() || has_no_handler(vm);
            if is_raw {
                table.set_slot(slot, value);
            }
            return is_raw;
        }
        if vm.shapes[shape].family().open {
            return has_no_handler(vm) && table.try_set(vm, key.into(), value).is_ok();
        }
        let next_slot = vm.shapes[shape].keys().len() as u32;
        if next_slot >= table.slot_capacity() || !has_no_handler(vm) {
            return false;
        }
        let Some(next) = vm.field_transition(shape, key) else { return false };
        if vm.constant_metamethod(shape, Event::NewIndex, Dependent::Cache).is_some() {
            let cache = &mut self.cache;
            (cache.lacking, cache.epoch, cache.next, cache.next_slot) = (shape, vm.epoch, next, next_slot);
        }
        table.try_add_slot(next, next_slot, value)
    }
}

//! What a shape says about a key: its slot, and what the metatable chain supplies when it is nil.

use std::cell::Cell;

use super::{Dependent, Event, Flag, Meta, ShapeId, Shapes, Table};
use crate::{Str, Value, Vm};

const ENTRIES: usize = 1024;
/// Resolving what is inherited is slow, so this many answers that collide all stay.
const WAYS: usize = 4;
/// In place of a slot. The other bits are the shape that adding the key leads to, or `ShapeId::NONE`.
const NO_SLOT: u32 = 1 << 31;
/// Longer chains are looked up each time.
const MAX_CHAIN: usize = 32;

/// A global cache by shape and key, for sites that see many of either.
pub(crate) struct LookupCache {
    slots: Box<[SlotEntry; ENTRIES]>,
    inherited: Box<[InheritedEntry; ENTRIES]>,
}

#[repr(C)]
struct SlotEntry {
    key: Cell<u64>,
    shape: Cell<u32>,
    slot: Cell<u32>,
}

#[derive(Clone, Copy)]
struct InheritedEntry {
    key: u64,
    shape: ShapeId,
    epoch: u64,
    inherited: Inherited,
}

#[inline(always)]
fn index(shape: ShapeId, key: Str) -> usize {
    (key.short_hash() ^ shape.0.wrapping_mul(SlotCache::SHAPE_MULTIPLIER)) as usize % ENTRIES
}

/// How compiled code probes the cache of slots.
pub struct SlotCache;

impl SlotCache {
    pub const SHAPE_MULTIPLIER: u32 = 73;
    pub const INDEX_MASK: i64 = ENTRIES as i64 - 1;
    pub const ENTRY_BYTES: i64 = size_of::<SlotEntry>() as i64;
    pub const KEY_OFFSET: i32 = std::mem::offset_of!(SlotEntry, key) as i32;
    pub const SHAPE_OFFSET: i32 = std::mem::offset_of!(SlotEntry, shape) as i32;
    pub const SLOT_OFFSET: i32 = std::mem::offset_of!(SlotEntry, slot) as i32;
    pub const NO_SLOT: u32 = NO_SLOT;

    /// Where in the `Vm` the address of the first entry is.
    pub const OFFSET: i32 = std::mem::offset_of!(Vm, shapes.cache.slots) as i32;

    /// The first entry, which does not move while the VM lives.
    pub fn address(vm: &Vm) -> usize {
        vm.shapes.cache.slots.as_ptr() as usize
    }
}

impl LookupCache {
    pub(super) fn new() -> Self {
        // SAFETY: zeros are entries that match no key. Pages that stay zero cost a short script nothing.
        unsafe { Self { slots: Box::new_zeroed().assume_init(), inherited: Box::new_zeroed().assume_init() } }
    }

    pub(super) fn forget(&self, shape: ShapeId, key: Str) {
        self.slots[index(shape, key)].key.set(0);
    }

    /// An entry may outlive its key. That is harmless: a new string at the same address is just as absent.
    pub(super) fn retain(&mut self, alive: impl Fn(ShapeId) -> bool) {
        let is_stale = |entry: &&SlotEntry| {
            !alive(ShapeId(entry.shape.get()))
                || entry.slot.get().checked_sub(NO_SLOT).is_some_and(|child| !alive(ShapeId(child)))
        };
        self.slots.iter().filter(is_stale).for_each(|entry| entry.key.set(0));
        self.inherited.iter_mut().for_each(|entry| entry.key = 0);
    }
}

impl Shapes {
    #[inline(always)]
    pub(crate) fn cached_slot(&self, shape: ShapeId, key: Str) -> Option<u32> {
        let entry = &self.cache.slots[index(shape, key)];
        if entry.key.get() != key.address() || entry.shape.get() != shape.0 {
            self.fill(entry, shape, key);
        }
        Some(entry.slot.get()).filter(|&slot| slot < NO_SLOT)
    }

    /// The shape that has one more key than `shape`, which lacks it, if there is one yet.
    #[inline]
    pub(super) fn existing_child(&self, shape: ShapeId, key: Str) -> Option<ShapeId> {
        let entry = &self.cache.slots[index(shape, key)];
        let is_cached = entry.key.get() == key.address() && entry.shape.get() == shape.0;
        if is_cached && entry.slot.get() > NO_SLOT {
            return Some(ShapeId(entry.slot.get() - NO_SLOT));
        }
        self.find_child(shape, key).inspect(|child| {
            entry.key.set(key.address());
            entry.shape.set(shape.0);
            entry.slot.set(NO_SLOT + child.0);
        })
    }

    #[inline(never)]
    fn fill(&self, entry: &SlotEntry, shape: ShapeId, key: Str) {
        entry.key.set(key.address());
        entry.shape.set(shape.0);
        entry.slot.set(self[shape].slot_of(key).unwrap_or(NO_SLOT));
    }
}

/// What indexing gives when the table itself has no value.
#[derive(Clone, Copy, Debug)]
#[repr(u64)]
pub enum Inherited {
    /// This constant, which may be nil.
    Value(Value),
    /// Whatever indexing this watched table gives; the field changes.
    From(Table),
    /// The result of calling `handler` on `receiver`, or on the table itself for `None`.
    Call {
        handler: Value,
        receiver: Option<Table>,
    },
    Unknown,
}

impl Vm {
    /// The handler of an event for every table of this shape, which may be nil, if `dependent` may assume it.
    pub fn constant_metamethod(&mut self, shape: ShapeId, event: Event, dependent: Dependent) -> Option<Value> {
        match self.shapes[shape].family.meta {
            Meta::None => Some(Value::NIL),
            Meta::Shared(metatable) => self.constant_field(metatable, self.event_name(event), dependent),
            Meta::PerObject => None,
        }
    }

    /// The method that every string has under `key`, if `dependent` may assume it while strings keep their metatable.
    pub fn constant_string_method(&mut self, key: Str, dependent: Dependent) -> Option<Value> {
        let library =
            self.constant_field(self.type_metatable(crate::Tag::Str)?, self.event_name(Event::Index), dependent)?;
        self.constant_field(library.as_table()?, key, dependent).filter(|method| !method.is_nil())
    }

    pub fn resolve_inherited(&mut self, mut shape: ShapeId, key: Str, dependent: Dependent) -> Inherited {
        let mut receiver = None;
        for _ in 0..MAX_CHAIN {
            let Some(handler) = self.constant_metamethod(shape, Event::Index, dependent) else { break };
            if handler.is_nil() {
                return Inherited::Value(handler);
            }
            if handler.is_function() {
                return Inherited::Call { handler, receiver };
            }
            let Some(table) = handler.as_table().filter(|table| table.has(Flag::Watched)) else { break };
            match self.constant_field(table, key, dependent) {
                None => return Inherited::From(table),
                Some(value) if !value.is_nil() => return Inherited::Value(value),
                Some(_) => self.constant_metatable(table, dependent),
            };
            (shape, receiver) = (table.shape(), Some(table));
        }
        Inherited::Unknown
    }

    /// What the cache knows that a table of this shape inherits.
    #[inline(always)]
    pub(crate) fn known_inherited(&self, shape: ShapeId, key: Str) -> Option<&Inherited> {
        self.inherited_index(shape, key).map(|index| &self.shapes.cache.inherited[index].inherited)
    }

    #[inline(always)]
    fn inherited_index(&self, shape: ShapeId, key: Str) -> Option<usize> {
        (0..WAYS).map(|way| index(shape, key) ^ way).find(|&index| {
            let entry = &self.shapes.cache.inherited[index];
            entry.key == key.address() && entry.shape == shape && entry.epoch == self.epoch
        })
    }

    /// What a table of this shape inherits, valid until the epoch changes, as it does when the key is freed.
    #[inline(always)]
    pub(crate) fn inherited(&mut self, shape: ShapeId, key: Str) -> &Inherited {
        let index = self.inherited_index(shape, key).unwrap_or_else(|| self.fill_inherited(shape, key));
        &self.shapes.cache.inherited[index].inherited
    }

    /// The same, if it is a constant.
    #[inline]
    pub(crate) fn cached_inherited(&mut self, shape: ShapeId, key: Str) -> Option<Value> {
        match *self.inherited(shape, key) {
            Inherited::Value(value) => Some(value),
            _ => None,
        }
    }

    #[inline(never)]
    fn fill_inherited(&mut self, shape: ShapeId, key: Str) -> usize {
        let inherited = self.resolve_inherited(shape, key, Dependent::Cache);
        (1..WAYS)
            .rev()
            .for_each(|way| self.shapes.cache.inherited.swap(index(shape, key) ^ way, index(shape, key) ^ (way - 1)));
        self.shapes.cache.inherited[index(shape, key)] =
            InheritedEntry { key: key.address(), shape, epoch: self.epoch, inherited };
        index(shape, key)
    }
}

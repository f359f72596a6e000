//! Tables, and raw access to them.
//!
//! A table has three parts. Integer keys from 0 up to some end are in the *array part*. Short string keys are *fields*:
//! the shape lists them and the table holds their slots. All other keys are in the *hash part*, and once that exists
//! new strings go there too, so that traversal follows insertion. A nil value reads as absent in every part.

mod array;
mod drain;
mod field;
mod hash;
mod lookup;
mod metatable;
mod shape;
mod site;
mod traversal;
mod watch;

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::{self, NonNull};

pub(crate) use field::KeyKind;
pub use hash::HashPart;
pub(crate) use lookup::LookupCache;
pub use lookup::{Inherited, SlotCache};
pub use metatable::Event;
pub(crate) use shape::Shapes;
pub use shape::{Family, Meta, Shape, ShapeId};
pub use site::{ConstructorSite, TableLayout};
pub use traversal::Cursor;
pub use watch::Dependent;

use crate::heap::{self, Marker, Object, handle};
use crate::number::float_to_int;
use crate::{Raised, Str, Tag, Value, View, Vm};

handle!(Table(TableData) by identity);

/// Field slots follow, and then room for a small array part.
#[repr(C)]
pub(crate) struct TableData {
    shape: Cell<ShapeId>,
    flags: Cell<u16>,
    slot_capacity: Cell<u16>,
    slots: Cell<*mut Value>,
    /// Payloads go up from here and one-byte tags go down.
    array: Cell<*mut u64>,
    /// Indices below this are in the array part. The hash part never has the key that would be appended.
    array_end: Cell<u32>,
    array_capacity: Cell<u32>,
    hash: Cell<Option<HashPart>>,
    metatable: Cell<Option<Table>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u16)]
pub enum Flag {
    OwnsSlots = 1,
    OwnsArray = 2,
    /// It has a private shape, and changes to its fields are tracked.
    Watched = 4,
    /// It stands for the many metatables `{__index = Class}` that were never built. No program sees it.
    Template = 8,
    Finalizable = 16,
    /// It is watched, and has no `__eq`.
    LacksEq = 32,
    /// It is watched, and is what `getmetatable` gives for the objects that have it.
    IsShown = 64,
    /// Its array part starts with many nils, which `next` skips. See `drain.rs`.
    Draining = 128,
    /// It is watched, and has neither `__len` nor `__newindex`.
    LacksListEvents = 256,
    /// It is watched, and has no `__gc`.
    LacksGc = 512,
}

/// The bits of the flags from here up count how often the table has been given as a metatable or as its `__index`.
const USES_SHIFT: u32 = 12;

impl TableData {
    pub(crate) const fn unused() -> Self {
        Self {
            shape: Cell::new(ShapeId::EMPTY),
            flags: Cell::new(0),
            slot_capacity: Cell::new(0),
            slots: Cell::new(ptr::null_mut()),
            array: Cell::new(ptr::null_mut()),
            array_end: Cell::new(0),
            array_capacity: Cell::new(0),
            hash: Cell::new(None),
            metatable: Cell::new(None),
        }
    }
}

impl Object for TableData {
    #[inline(always)]
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let table = Table(this);
        if table.shape() != ShapeId::EMPTY || table.has_hash_part() {
            table.trace_all_parts(marker);
        } else if table.array_end() > 0 {
            table.trace_list(marker);
        }
    }

    #[inline(always)]
    unsafe fn release(this: NonNull<Self>) {
        let table = Table(this);
        if table.has(Flag::OwnsSlots) | table.has(Flag::OwnsArray) | table.has_hash_part() {
            // SAFETY: the caller's promise.
            unsafe { table.release_buffers() }
        }
    }
}

impl Table {
    #[inline(never)]
    fn trace_all_parts(self, marker: &mut Marker) {
        marker.mark_shape(self.shape());
        let fields = marker.vm.shapes[self.shape()].keys().len();
        if let Some(metatable) = self.metatable() {
            marker.mark(metatable);
            if let Some(weakness) = marker.vm.weakness_from(metatable) {
                return marker.trace_weak(self, weakness);
            }
        }
        (0..fields).for_each(|slot| marker.mark(self.slot(slot as u32)));
        if self.array_end() > 0 {
            self.trace_list(marker);
        }
        if let Some(hash) = self.hash() {
            hash.retain(|key, value| {
                marker.mark(key);
                marker.mark(value);
                true
            });
        }
    }

    #[inline(always)]
    fn trace_list(self, marker: &mut Marker) {
        if self.array_end() < 32 || self.has_object_elements() {
            self.trace_elements(marker);
        }
    }

    /// Rules out a long array of numbers, many tags at a time.
    #[inline(never)]
    fn has_object_elements(self) -> bool {
        self.array_tags().iter().fold(Tag::Nil as u8, |most, &tag| most.max(tag as u8)) >= Tag::Str as u8
    }

    #[inline(always)]
    fn trace_elements(self, marker: &mut Marker) {
        self.elements().for_each(|element| marker.mark(element));
    }
}

/// Why a table cannot take a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetError {
    #[error("table index is nil")]
    NilKey,
    #[error("table index is NaN")]
    NanKey,
    #[error("not enough memory")]
    Memory,
}

impl From<Raised> for SetError {
    fn from(_: Raised) -> Self {
        Self::Memory
    }
}

impl Table {
    pub const SHAPE_OFFSET: i32 = offset_of!(TableData, shape) as i32;
    pub const FLAGS_OFFSET: i32 = offset_of!(TableData, flags) as i32;
    pub const SLOT_CAPACITY_OFFSET: i32 = offset_of!(TableData, slot_capacity) as i32;
    pub const SLOTS_OFFSET: i32 = offset_of!(TableData, slots) as i32;
    pub const ARRAY_OFFSET: i32 = offset_of!(TableData, array) as i32;
    pub const ARRAY_END_OFFSET: i32 = offset_of!(TableData, array_end) as i32;
    pub const ARRAY_CAPACITY_OFFSET: i32 = offset_of!(TableData, array_capacity) as i32;
    pub const HASH_OFFSET: i32 = offset_of!(TableData, hash) as i32;
    pub const METATABLE_OFFSET: i32 = offset_of!(TableData, metatable) as i32;
    pub const INLINE_SLOTS_OFFSET: i32 = size_of::<TableData>() as i32;

    #[inline(always)]
    pub fn shape(self) -> ShapeId {
        self.data().shape.get()
    }

    #[inline(always)]
    pub fn has(self, flag: Flag) -> bool {
        self.data().flags.get() & flag as u16 != 0
    }

    #[inline]
    pub(crate) fn set_flag(self, flag: Flag, on: bool) {
        self.data().flags.update(|flags| if on { flags | flag as u16 } else { flags & !(flag as u16) });
    }

    #[inline(always)]
    fn hash(self) -> Option<HashPart> {
        self.data().hash.get()
    }

    #[inline(always)]
    pub fn has_hash_part(self) -> bool {
        self.hash().is_some()
    }

    /// Reads without metamethods.
    #[inline(always)]
    pub fn get(self, vm: &Vm, key: Value) -> Value {
        match key.tag() {
            Tag::Int => self.get_int(key.payload() as i64),
            Tag::Str if let Some(key) = key.as_str() => self.get_str(vm, key),
            _ => self.get_other(key),
        }
    }

    #[inline(always)]
    pub fn get_int(self, index: i64) -> Value {
        if (index as u64) < self.array_end().into() {
            return self.element(index as u32);
        }
        if let Some(hash) = self.hash() { hash.get(index.into()) } else { Value::NIL }
    }

    #[inline(always)]
    pub fn get_str(self, vm: &Vm, key: Str) -> Value {
        match self.slot_of(vm, key) {
            Some(slot) => self.slot(slot),
            None if let Some(hash) = self.hash() => hash.get(key.into()),
            None => Value::NIL,
        }
    }

    #[inline(never)]
    fn get_other(self, key: Value) -> Value {
        match key.as_float().and_then(float_to_int) {
            Some(index) => self.get_int(index),
            None => self.hash().map_or(Value::NIL, |hash| hash.get(key)),
        }
    }

    pub fn get_field(self, vm: &mut Vm, name: &str) -> Value {
        let key = vm.name(name);
        self.get_str(vm, key)
    }

    /// Writes without metamethods.
    #[inline(always)]
    pub fn try_set(self, vm: &mut Vm, key: Value, value: Value) -> Result<(), SetError> {
        match key.view() {
            View::Int(index) => Ok(self.set_int(vm, index, value)?),
            View::Str(name) if name.is_short() => Ok(self.set_short(vm, name, value, KeyKind::Computed)?),
            View::Nil => Err(SetError::NilKey),
            View::Float(float) if float.is_nan() => Err(SetError::NanKey),
            View::Float(float) if let Some(index) = float_to_int(float) => Ok(self.set_int(vm, index, value)?),
            _ => Ok(self.set_hashed(vm, key, value)?),
        }
    }

    /// Writes without metamethods, and raises as `rawset` does.
    pub fn set(self, vm: &mut Vm, key: Value, value: Value) -> Result<(), Raised> {
        self.try_set(vm, key, value).map_err(|error| vm.raise_fault(error.into(), None))
    }

    pub fn set_field(self, vm: &mut Vm, name: &str, value: impl Into<Value>) -> Result<(), Raised> {
        let key = vm.name(name);
        if key.is_short() {
            return self.set_short(vm, key, value.into(), KeyKind::Constant);
        }
        self.set_hashed(vm, key.into(), value.into())
    }

    /// # Safety
    /// The table is being swept.
    #[inline(never)]
    unsafe fn release_buffers(self) {
        // SAFETY: the table owns its buffers.
        let release = |(buffer, bytes)| unsafe { heap::release_buffer(buffer, bytes) };
        self.slot_buffer().into_iter().for_each(release);
        self.array_buffer().into_iter().for_each(release);
        self.hash().map(HashPart::buffer).into_iter().for_each(release);
    }

    /// The most of the table's memory that so many entries can have made it ask for.
    pub(crate) fn bytes_taken_by(self, entries: usize) -> usize {
        let buffers = self.array_buffer().into_iter().chain(self.hash().map(HashPart::buffer));
        buffers.map(|(_, bytes)| bytes).sum::<usize>().min(entries * HashPart::MAX_BYTES_PER_ENTRY)
    }

    /// Visits each entry, given the number of fields, and removes those for which `keep` returns false. A field's key
    /// is given as nil.
    pub(crate) fn retain(self, fields: usize, mut keep: impl FnMut(Value, Value) -> bool) {
        for slot in (0..fields as u32).filter(|&slot| !keep(Value::NIL, self.slot(slot))) {
            self.set_slot(slot, Value::NIL);
        }
        for index in 0..self.array_end() {
            if !keep(Value::NIL, self.element(index)) {
                self.set_element(index, Value::NIL);
            }
        }
        self.hash().inspect(|hash| hash.retain(keep));
    }
}

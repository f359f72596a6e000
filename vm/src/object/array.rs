//! The typed arrays `integer[]` and `number[]`: plain memory, with a slot 0 before the counted elements.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use crate::bytecode::NumKind;
use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::{Raised, Table, Tag, Value, Vm};

handle!(TypedArray(ArrayData) by identity);

#[repr(C)]
pub(crate) struct ArrayData {
    slots: Cell<*mut u64>,
    len: Cell<usize>,
    capacity: Cell<usize>,
    storage: Storage,
    metatable: Cell<Option<Table>>,
    kind: NumKind,
    finalizable: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Dynamic,
    Fixed,
    Slice(TypedArray),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArrayError {
    #[error("attempt to incorrectly index a table value")]
    Key,
    #[error("integer expected")]
    NotInteger,
    #[error("number expected")]
    NotNumber,
    #[error("array out of bounds")]
    Bounds,
    #[error("array cannot be resized")]
    Fixed,
    #[error("not enough memory")]
    Memory,
}

impl Object for ArrayData {
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let array = TypedArray(this);
        marker.mark_all(array.metatable());
        if let Storage::Slice(parent) = array.data().storage {
            marker.mark(parent);
        }
    }

    unsafe fn release(this: NonNull<Self>) {
        let data = TypedArray(this).data();
        if !matches!(data.storage, Storage::Slice(_)) {
            // SAFETY: the array owns its slots.
            unsafe { heap::release_buffer(data.slots.get().cast(), data.capacity.get() * 8) }
        }
    }
}

impl TypedArray {
    pub const SLOTS_OFFSET: i32 = offset_of!(ArrayData, slots) as i32;
    pub const LEN_OFFSET: i32 = offset_of!(ArrayData, len) as i32;

    pub fn kind(self) -> NumKind {
        self.data().kind
    }

    /// The highest index.
    #[inline]
    pub fn length(self) -> i64 {
        self.data().len.get() as i64
    }

    pub fn is_dynamic(self) -> bool {
        self.data().storage == Storage::Dynamic
    }

    pub fn metatable(self) -> Option<Table> {
        self.data().metatable.get()
    }

    pub(crate) fn set_metatable(self, metatable: Option<Table>) {
        self.data().metatable.set(metatable);
    }

    pub(crate) fn finalizable<'a>(self) -> &'a Cell<bool> {
        &self.data().finalizable
    }

    #[inline]
    fn slots<'a>(self) -> &'a [Cell<u64>] {
        // SAFETY: slots 0 to `len` are initialised, and callers let go of them before the array can grow.
        unsafe { std::slice::from_raw_parts(self.data().slots.get().cast(), self.data().len.get() + 1) }
    }

    /// Runs `work` on the bits of the counted elements.
    ///
    /// # Safety
    /// `work` may not use any array: another may be a view of the same memory.
    pub unsafe fn with_elements<R>(self, work: impl FnOnce(&mut [u64]) -> R) -> R {
        // SAFETY: slots 1 to `len` are initialised, any bits are a number, and the caller leaves them to `work`.
        work(unsafe { std::slice::from_raw_parts_mut(self.data().slots.get().add(1), self.data().len.get()) })
    }

    #[inline]
    pub fn get_at(self, index: i64) -> Option<Value> {
        let bits = self.slots().get(index as usize)?.get();
        // SAFETY: the tag is that of a number.
        Some(unsafe { Value::from_parts(Tag::of_number(self.kind()), bits) })
    }

    #[inline]
    pub fn get(self, key: Value) -> Result<Value, ArrayError> {
        self.get_at(index_of(key)?).ok_or(ArrayError::Bounds)
    }

    /// The element that storing `value` would leave.
    #[inline]
    pub fn convert(self, value: Value) -> Result<Value, ArrayError> {
        match self.kind() {
            NumKind::Int => value.as_number().and_then(|n| n.to_int()).map(Value::from).ok_or(ArrayError::NotInteger),
            NumKind::Float => value.as_number().map(|n| n.to_float().into()).ok_or(ArrayError::NotNumber),
        }
    }

    #[inline]
    pub fn set(self, vm: &mut Vm, key: Value, value: Value) -> Result<(), ArrayError> {
        let index = index_of(key)?;
        let bits = self.convert(value)?.payload();
        if index == self.length() + 1 {
            self.lengthen(vm)?;
        }
        self.slots().get(index as usize).map(|slot| slot.set(bits)).ok_or(ArrayError::Bounds)
    }

    /// Stores an element that needs no conversion and no growth.
    #[inline(always)]
    pub(crate) fn try_set_at(self, index: i64, value: Value) -> bool {
        let slot = self.slots().get(index as usize).filter(|_| value.tag() == Tag::of_number(self.kind()));
        slot.inspect(|slot| slot.set(value.payload())).is_some()
    }

    fn lengthen(self, vm: &mut Vm) -> Result<(), ArrayError> {
        if !self.is_dynamic() {
            return Err(ArrayError::Fixed);
        }
        let data = self.data();
        let used = data.len.get() + 1;
        if used == data.capacity.get() {
            let slots = vm.allocate_buffer(used * 16).map_err(|_| ArrayError::Memory)?.cast::<u64>().as_ptr();
            // SAFETY: the old buffer is full and the new one twice its size. A dynamic array has no slices.
            unsafe {
                slots.copy_from_nonoverlapping(data.slots.get(), used);
                vm.free_buffer(data.slots.replace(slots).cast(), used * 8);
            }
            data.capacity.set(used * 2);
        }
        // SAFETY: `used` is below the capacity.
        unsafe { data.slots.get().add(used).write(0) };
        data.len.set(used);
        Ok(())
    }

    /// The entry that `next` gives after `key`.
    pub fn next(self, key: Value) -> Option<(Value, Value)> {
        let index =
            if key.is_nil() { 0 } else { index_of(key).ok().filter(|index| (0..self.length()).contains(index))? };
        Some(((index + 1).into(), self.get_at(index + 1)?))
    }
}

#[inline]
fn index_of(key: Value) -> Result<i64, ArrayError> {
    key.as_number().and_then(|number| number.to_int()).ok_or(ArrayError::Key)
}

impl Vm {
    pub fn new_dynamic_array(&mut self, kind: NumKind) -> Result<TypedArray, Raised> {
        self.new_owning_array(kind, 0, 4, Storage::Dynamic)
    }

    /// A fixed array of `len` copies of `element`, which gives it its kind.
    pub fn new_fixed_array(&mut self, len: u32, element: crate::number::Number) -> Result<TypedArray, Raised> {
        let element = Value::from(element);
        let kind = if element.tag() == Tag::Int { NumKind::Int } else { NumKind::Float };
        let array = self.new_owning_array(kind, len as usize, len as usize + 1, Storage::Fixed)?;
        array.slots()[1..].iter().for_each(|slot| slot.set(element.payload()));
        Ok(array)
    }

    /// A view of `len` elements of a fixed array from index `first`; `None` if it has no such elements or is dynamic.
    pub fn new_slice(&mut self, parent: TypedArray, first: i64, len: i64) -> Option<TypedArray> {
        if parent.is_dynamic() || first < 1 || len < 1 || len > parent.length() - (first - 1) {
            return None;
        }
        let slots = parent.slots()[first as usize - 1].as_ptr();
        Some(self.new_array(parent.kind(), slots, len as usize, 0, Storage::Slice(parent)))
    }

    fn new_owning_array(
        &mut self,
        kind: NumKind,
        len: usize,
        capacity: usize,
        storage: Storage,
    ) -> Result<TypedArray, Raised> {
        let slots = self.allocate_buffer(capacity * 8)?.cast::<u64>().as_ptr();
        // SAFETY: the capacity is above `len`.
        unsafe { slots.write_bytes(0, len + 1) };
        Ok(self.new_array(kind, slots, len, capacity, storage))
    }

    fn new_array(
        &mut self,
        kind: NumKind,
        slots: *mut u64,
        len: usize,
        capacity: usize,
        storage: Storage,
    ) -> TypedArray {
        let head = ArrayData {
            slots: Cell::new(slots),
            len: Cell::new(len),
            capacity: Cell::new(capacity),
            storage,
            metatable: Cell::new(None),
            kind,
            finalizable: Cell::new(false),
        };
        TypedArray(self.allocate(SizeClass::holding(0), head))
    }
}

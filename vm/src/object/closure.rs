//! Lua functions, and the cells through which they share variables.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use crate::bytecode::UpvalueId;
use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::{Proto, Value, Vm};

handle!(Closure(ClosureData) by identity);

/// The cells follow.
#[repr(C)]
pub(crate) struct ClosureData {
    proto: Proto,
}

impl Object for ClosureData {
    #[inline]
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let closure = Closure(this);
        marker.mark_part(closure.proto());
        closure.cells().iter().for_each(|cell| marker.mark_part(cell.get()));
    }
}

impl Closure {
    pub const PROTO_OFFSET: i32 = offset_of!(ClosureData, proto) as i32;

    pub const fn cell_offset(upvalue: UpvalueId) -> i32 {
        (size_of::<ClosureData>() + upvalue.index() * size_of::<UpvalueCell>()) as i32
    }

    #[inline(always)]
    pub fn proto(self) -> Proto {
        self.data().proto
    }

    #[inline]
    pub(crate) fn cells<'a>(self) -> &'a [Cell<UpvalueCell>] {
        // SAFETY: the tail holds a cell for each upvalue of the prototype.
        unsafe { std::slice::from_raw_parts(heap::tail(self.0), self.proto().upvalue_count()) }
    }

    /// Its identity is what `debug.upvalueid` returns.
    pub fn cell(self, upvalue: UpvalueId) -> UpvalueCell {
        self.cells()[upvalue.index()].get()
    }

    /// # Safety
    /// The prototype must have this upvalue.
    #[inline(always)]
    pub(crate) unsafe fn cell_unchecked(self, index: usize) -> UpvalueCell {
        // SAFETY: the caller's promise.
        unsafe { heap::tail::<_, UpvalueCell>(self.0).add(index).read() }
    }
}

handle! {
    /// A captured variable. While it is open, the value is in a stack slot of the function that declared it.
    UpvalueCell(UpvalueData) by identity
}

#[repr(C)]
pub(crate) struct UpvalueData {
    location: Cell<*mut Value>,
    /// The value once closed. Until then the payload is the thread's next open cell, further down the stack.
    closed: Cell<Value>,
}

impl Object for UpvalueData {
    #[inline]
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        marker.mark(UpvalueCell(this).get());
    }
}

impl UpvalueCell {
    pub const LOCATION_OFFSET: i32 = offset_of!(UpvalueData, location) as i32;
    pub const CLOSED_OFFSET: i32 = offset_of!(UpvalueData, closed) as i32;

    #[inline(always)]
    pub fn get(self) -> Value {
        // SAFETY: the location is this cell, or a slot that closes the cell before it is reused or moved.
        unsafe { Value::load(self.location()) }
    }

    /// The caller tells the variable about the assignment.
    #[inline(always)]
    pub(crate) fn set(self, value: Value) {
        // SAFETY: as for `get`.
        unsafe { value.store(self.location()) }
    }

    #[inline(always)]
    pub(crate) fn location(self) -> *mut Value {
        self.data().location.get()
    }

    pub fn is_closed(self) -> bool {
        self.location() == self.data().closed.as_ptr()
    }

    pub(crate) fn relocate(self, slot: *mut Value) {
        self.data().location.set(slot);
    }

    /// The link to the next open cell.
    #[inline(always)]
    pub(crate) fn next_open<'a>(self) -> &'a Cell<Option<Self>> {
        // SAFETY: a value starts with its payload, which has the layout of the link.
        unsafe { &*self.data().closed.as_ptr().cast() }
    }

    #[inline(always)]
    pub(crate) fn close(self) {
        let value = self.get();
        self.relocate(self.data().closed.as_ptr());
        self.set(value);
    }
}

impl Vm {
    /// Makes a closure whose cells `cell` gives, in order.
    #[inline(always)]
    pub(crate) fn new_lua_closure(
        &mut self,
        proto: Proto,
        mut cell: impl FnMut(&mut Vm, usize) -> UpvalueCell,
    ) -> Closure {
        let count = proto.upvalue_count();
        let closure = Closure(self.allocate(SizeClass::holding(count), ClosureData { proto }));
        for index in 0..count {
            let cell = cell(self, index);
            // SAFETY: the tail has a word for each cell.
            unsafe { heap::tail::<_, UpvalueCell>(closure.0).add(index).write(cell) };
        }
        closure
    }

    #[inline]
    pub(crate) fn new_open_cell(&mut self, slot: *mut Value, next: Option<UpvalueCell>) -> UpvalueCell {
        let head = UpvalueData { location: Cell::new(slot), closed: Cell::new(Value::NIL) };
        let cell = UpvalueCell(self.allocate(SizeClass::holding(0), head));
        cell.next_open().set(next);
        cell
    }

    pub(crate) fn new_closed_cell(&mut self, mut value: Value) -> UpvalueCell {
        let cell = self.new_open_cell(&raw mut value, None);
        cell.close();
        cell
    }
}

//! Full userdata: a block of memory for C, or a Rust value.

use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;

use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::{Event, Raised, Table, Value, Vm};

/// C's strictest alignment.
const BLOCK_ALIGN: usize = 16;

handle!(Userdata(UserdataData) by identity);

pub(crate) struct UserdataData {
    metatable: Cell<Option<Table>>,
    buffer: NonNull<u8>,
    size: usize,
    user_values: Box<[Cell<Value>]>,
    rust: Option<Box<dyn Any>>,
    finalizable: Cell<bool>,
}

impl UserdataData {
    fn owned_bytes(&self) -> usize {
        size_of_val(&*self.user_values) + self.rust.as_deref().map_or(0, size_of_val)
    }
}

impl Object for UserdataData {
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let data = Userdata(this).data();
        marker.mark_all(data.metatable.get());
        marker.mark_all(data.user_values.iter().map(Cell::get));
    }
}

impl Drop for UserdataData {
    fn drop(&mut self) {
        heap::note_freed(self.owned_bytes());
        // SAFETY: the userdata owns its block.
        unsafe { heap::release_buffer(self.buffer.as_ptr(), self.size + BLOCK_ALIGN / 2) }
    }
}

impl Userdata {
    pub fn metatable(self) -> Option<Table> {
        self.data().metatable.get()
    }

    pub(crate) fn set_metatable(self, metatable: Option<Table>) {
        self.data().metatable.set(metatable);
    }

    /// Its `__index`, if that is a table.
    #[inline(always)]
    pub fn class(self, vm: &Vm) -> Option<Table> {
        self.metatable()?.get_str(vm, vm.event_name(Event::Index)).as_table()
    }

    pub(crate) fn finalizable<'a>(self) -> &'a Cell<bool> {
        &self.data().finalizable
    }

    /// The block, which starts zeroed, is aligned for any C type and never moves.
    pub fn block(self) -> NonNull<[u8]> {
        let start = self.data().buffer.map_addr(|address| address.saturating_add(address.get() % BLOCK_ALIGN));
        NonNull::slice_from_raw_parts(start, self.data().size)
    }

    pub fn user_values<'a>(self) -> &'a [Cell<Value>] {
        &self.data().user_values
    }

    /// The Rust value, if it is a `T`. Like the userdata, it is valid until the next collection.
    pub fn downcast<'a, T: Any>(self) -> Option<&'a T> {
        self.data().rust.as_deref()?.downcast_ref()
    }
}

impl Vm {
    pub fn new_userdata(&mut self, size: usize, user_values: u16) -> Result<Userdata, Raised> {
        self.new_userdata_holding(size, user_values, None)
    }

    /// Wraps a Rust value, which is dropped when the userdata is freed. It must not hold Lua values: the collector
    /// does not see them.
    pub fn new_rust_userdata(&mut self, value: impl Any, user_values: u16) -> Result<Userdata, Raised> {
        self.new_userdata_holding(0, user_values, Some(Box::new(value)))
    }

    fn new_userdata_holding(
        &mut self,
        size: usize,
        user_values: u16,
        rust: Option<Box<dyn Any>>,
    ) -> Result<Userdata, Raised> {
        // Buffers are aligned to half of what a block needs.
        let bytes = size.saturating_add(BLOCK_ALIGN / 2);
        let buffer = self.allocate_buffer(bytes)?;
        // SAFETY: the buffer has this size.
        unsafe { buffer.write_bytes(0, bytes) };
        let user_values = (0..user_values).map(|_| Cell::new(Value::NIL)).collect();
        let head =
            UserdataData { metatable: Cell::new(None), buffer, size, user_values, rust, finalizable: Cell::new(false) };
        self.count_bytes(head.owned_bytes());
        Ok(Userdata(self.allocate(SizeClass::holding(0), head)))
    }
}

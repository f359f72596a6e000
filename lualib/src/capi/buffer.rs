//! `luaL_Buffer`, whose fields C's macros use directly.
//!
//! A buffer has one stack slot. When it outgrows its own bytes that slot holds a userdata, so an error leaks nothing.

#![expect(non_snake_case, reason = "these are C's names")]

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;

use bstr::ByteSlice;
use mihir_vm::Value;

use super::access::lua_tolstring;
use super::pointers::{Out, Text};
use super::stack::lua_pushlstring;
use super::state::State;

const INITIAL_BYTES: usize = 1024;

#[repr(C)]
struct Header {
    bytes: *mut u8,
    capacity: usize,
    len: usize,
    l: State,
}

#[repr(C)]
struct Storage {
    header: Header,
    initial: [MaybeUninit<u8>; INITIAL_BYTES],
}

/// `luaL_Buffer *`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Buffer(*mut Storage);

impl Buffer {
    #[inline(always)]
    fn header<'a>(self) -> &'a mut Header {
        // SAFETY: C has called `luaL_buffinit`, and the reference is gone before C goes on.
        unsafe { &mut (*self.0).header }
    }

    /// Makes room for `extra` bytes and returns where they go. `slot` is the index of the buffer's slot.
    #[inline(always)]
    fn reserve(self, extra: usize, slot: c_int) -> *mut u8 {
        if extra > self.header().capacity - self.header().len {
            self.grow(extra, slot);
        }
        self.header().bytes.wrapping_add(self.header().len)
    }

    #[cold]
    fn grow(self, extra: usize, slot: c_int) {
        let Header { bytes, capacity, len, l } = *self.header();
        let capacity = len.saturating_add(extra).max(capacity * 2);
        let userdata = l.unwrap(l.vm().new_userdata(capacity, 0));
        let block = userdata.block().cast::<u8>().as_ptr();
        // SAFETY: the new block is the larger, and the old one is not yet collected.
        unsafe { block.copy_from_nonoverlapping(bytes, len) };
        *self.header() = Header { bytes: block, capacity, len, l };
        l.set(slot, userdata.into());
    }

    #[inline(always)]
    fn append(self, bytes: &[u8], slot: c_int) {
        // SAFETY: `reserve` made the room.
        unsafe { self.reserve(bytes.len(), slot).copy_from(bytes.as_ptr(), bytes.len()) };
        self.header().len += bytes.len();
    }
}

pub extern "C" fn luaL_buffinit(l: State, buffer: Buffer) {
    // SAFETY: C passes room for a buffer.
    unsafe {
        let bytes = (&raw mut (*buffer.0).initial).cast();
        (&raw mut (*buffer.0).header).write(Header { bytes, capacity: INITIAL_BYTES, len: 0, l });
    }
    l.push(Value::light_userdata(buffer.0 as usize));
}

pub extern "C" fn luaL_buffinitsize(l: State, buffer: Buffer, size: usize) -> *mut c_char {
    luaL_buffinit(l, buffer);
    luaL_prepbuffsize(buffer, size)
}

pub extern "C" fn luaL_prepbuffsize(buffer: Buffer, size: usize) -> *mut c_char {
    buffer.reserve(size, -1).cast()
}

pub extern "C" fn luaL_addlstring(buffer: Buffer, text: Text, len: usize) {
    buffer.append(text.counted(len), -1);
}

pub extern "C" fn luaL_addstring(buffer: Buffer, text: Text) {
    buffer.append(text.bytes(), -1);
}

pub extern "C" fn luaL_addvalue(buffer: Buffer) {
    let l = buffer.header().l;
    lua_tolstring(l, -1, Out::UNWANTED);
    if let Some(string) = l.at(-1).as_str() {
        buffer.append(&string, -2);
    }
    l.pop();
}

pub extern "C" fn luaL_addgsub(buffer: Buffer, text: Text, pattern: Text, replacement: Text) {
    let mut rest = text.bytes();
    while let Some((before, after)) = rest.split_once_str(pattern.bytes()).filter(|_| !pattern.bytes().is_empty()) {
        buffer.append(before, -1);
        luaL_addstring(buffer, replacement);
        rest = after;
    }
    buffer.append(rest, -1);
}

pub extern "C" fn luaL_pushresult(buffer: Buffer) {
    let Header { bytes, len, l, .. } = *buffer.header();
    // The bytes are copied before anything can collect them.
    l.pop();
    // SAFETY: it is used only with its length.
    lua_pushlstring(l, unsafe { Text::new(bytes.cast()) }, len);
}

pub extern "C" fn luaL_pushresultsize(buffer: Buffer, size: usize) {
    buffer.header().len += size;
    luaL_pushresult(buffer);
}

pub extern "C" fn luaL_gsub(l: State, text: Text, pattern: Text, replacement: Text) -> Text {
    let mut storage = MaybeUninit::uninit();
    let buffer = Buffer(storage.as_mut_ptr());
    luaL_buffinit(l, buffer);
    luaL_addgsub(buffer, text, pattern, replacement);
    luaL_pushresult(buffer);
    lua_tolstring(l, -1, Out::UNWANTED)
}

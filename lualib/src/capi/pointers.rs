//! The pointers that C passes, each of which is what the manual says it must be.

use std::ffi::{CStr, c_char};
use std::{ptr, slice};

use mihir_vm::{Raised, Str, Vm};

/// `const char *`, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub(super) const NULL: Self = Self(ptr::null());

    /// # Safety
    /// `start` must be null or a C string, for as long as it is used.
    #[inline(always)]
    pub(super) unsafe fn new(start: *const c_char) -> Self {
        Self(start)
    }

    #[inline(always)]
    pub(super) fn intern(self, vm: &mut Vm) -> Result<Str, Raised> {
        // SAFETY: a pointer that is not null is to a C string.
        unsafe { vm.c_name(if self.is_null() { c"".as_ptr() } else { self.0 }) }
    }

    pub(super) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The bytes before the NUL.
    #[inline(always)]
    pub(super) fn get<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: a pointer that is not null is to a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    #[inline(always)]
    pub(super) fn or(self, default: &[u8]) -> &[u8] {
        self.get().unwrap_or(default)
    }

    #[inline(always)]
    pub(super) fn bytes<'a>(self) -> &'a [u8] {
        self.or(b"")
    }

    /// The bytes of a pointer that came with their number.
    #[inline(always)]
    pub(super) fn counted<'a>(self, len: usize) -> &'a [u8] {
        // SAFETY: C vouches for the length. With none, the pointer may be anything.
        if len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0.cast(), len) } }
    }
}

/// Text that C code may use for as long as whatever owns it lives.
impl From<&CStr> for Text {
    fn from(text: &CStr) -> Self {
        Self(text.as_ptr())
    }
}

/// Where C wants an extra result, if it does.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(super) const UNWANTED: Self = Self(ptr::null_mut());

    #[inline(always)]
    pub(super) fn set(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: C passes null or a place for a `T`.
            unsafe { self.0.write(value) }
        }
    }
}

/// An array that ends with an item which says so.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T: Copy> List<T> {
    pub(super) fn until(self, is_end: impl Fn(&T) -> bool) -> impl Iterator<Item = T> {
        // SAFETY: nothing is read past the item that ends the array.
        (0..).map(move |index| unsafe { self.0.add(index).read() }).take_while(move |item| !is_end(item))
    }
}

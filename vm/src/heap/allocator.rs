//! The global allocator through which gc-arena's objects come from their VM's own blocks.
//!
//! gc-arena takes no allocator. So just before it allocates or frees an object, the VM leaves a note for the global one.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::{huge, pages};

thread_local! {
    /// The block for the next allocation, if that is an object.
    static OFFERED: Cell<*mut u8> = const { Cell::new(ptr::null_mut()) };
    static IS_OBJECT_FREED_NEXT: Cell<bool> = const { Cell::new(false) };
}

/// Offers `block` for the one allocation that `allocate` makes. Returns also whether it was used, as it is when
/// [`FreeLists`] is installed.
///
/// # Safety
/// The block must be free, and fit that allocation.
#[inline(always)]
pub(super) unsafe fn offer_block<R>(block: NonNull<u8>, allocate: impl FnOnce() -> R) -> (R, bool) {
    OFFERED.set(block.as_ptr());
    let result = allocate();
    (result, OFFERED.replace(ptr::null_mut()).is_null())
}

/// # Safety
/// What this thread frees next must have been allocated under [`offer_block`].
#[inline(always)]
pub(super) unsafe fn expect_dead_object() {
    IS_OBJECT_FREED_NEXT.set(true);
}

/// A global allocator that makes Lua programs faster: Lua's objects come from their state's own free lists, and all
/// else from `A`. Install it over mimalloc:
/// `#[global_allocator] static ALLOCATOR: FreeLists<MiMalloc> = FreeLists(MiMalloc);`
pub struct FreeLists<A>(pub A);

impl<A: GlobalAlloc> FreeLists<A> {
    /// It is out of line so that allocating an object needs no call.
    ///
    /// # Safety
    /// As for [`GlobalAlloc::alloc`].
    #[inline(never)]
    unsafe fn allocate_other(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { self.0.alloc(layout) };
        if layout.size() >= huge::MIN_BYTES { huge::note_allocated(block, layout.size()) } else { block }
    }

    /// It is out of line so that freeing an object saves no registers.
    ///
    /// # Safety
    /// As for [`GlobalAlloc::dealloc`], of a block that is not an object.
    #[inline(never)]
    unsafe fn free_other(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if layout.size() >= huge::MIN_BYTES {
                huge::free(&self.0, block, layout)
            } else {
                self.0.dealloc(block, layout)
            }
        }
    }
}

// SAFETY: an object is announced both when it is allocated and when it is freed, so each block goes back to its source.
// gc-arena never resizes one.
unsafe impl<A: GlobalAlloc> GlobalAlloc for FreeLists<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let offered = OFFERED.get();
        if offered.is_null() {
            // SAFETY: the caller's promise.
            return unsafe { self.allocate_other(layout) };
        }
        OFFERED.set(ptr::null_mut());
        offered
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the promises of `expect_dead_object` and of the caller.
        unsafe { if IS_OBJECT_FREED_NEXT.take() { pages::mark_free(block) } else { self.free_other(block, layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { self.0.alloc_zeroed(layout) };
        if layout.size() >= huge::MIN_BYTES { huge::note_allocated(block, layout.size()) } else { block }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe {
            if layout.size().max(size) >= huge::MIN_BYTES {
                huge::resize(&self.0, block, layout, size)
            } else {
                self.0.realloc(block, layout, size)
            }
        }
    }
}

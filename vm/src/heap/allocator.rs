//! The global allocator through which gc-arena's objects come from their VM's own blocks.
//!
//! gc-arena takes no allocator. So just before it allocates or frees an object, the VM leaves a note for the global one.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::blocks::Blocks;
use super::huge;
use super::pages::Page;

thread_local! {
    /// Where the next allocation comes from, if it is an object.
    static NEXT_SOURCE: Cell<*mut Blocks> = const { Cell::new(ptr::null_mut()) };
    static IS_OBJECT_FREED_NEXT: Cell<bool> = const { Cell::new(false) };
}

/// # Safety
/// This thread's next allocation must be a small one, made while `blocks` is still valid and not otherwise borrowed.
#[inline(always)]
pub(super) unsafe fn expect_object(blocks: *mut Blocks) {
    NEXT_SOURCE.set(blocks);
}

/// # Safety
/// What this thread frees next must have been announced with [`expect_object`].
#[inline(always)]
pub(super) unsafe fn expect_dead_object() {
    IS_OBJECT_FREED_NEXT.set(true);
}

/// A global allocator that makes Lua programs faster: Lua's objects come from their state's own free lists, and all
/// else from `A`. Install it over mimalloc:
/// `#[global_allocator] static ALLOCATOR: FreeLists<MiMalloc> = FreeLists(MiMalloc);`
pub struct FreeLists<A>(pub A);

impl<A: GlobalAlloc> FreeLists<A> {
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
        // SAFETY: the promises of `expect_object` and of the caller.
        unsafe {
            match NonNull::new(NEXT_SOURCE.get()) {
                Some(mut blocks) => {
                    NEXT_SOURCE.set(ptr::null_mut());
                    blocks.as_mut().take(layout.size())
                }
                None if layout.size() >= huge::MIN_BYTES => huge::note_allocated(self.0.alloc(layout), layout.size()),
                None => self.0.alloc(layout),
            }
        }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the promises of `expect_dead_object` and of the caller.
        unsafe { if IS_OBJECT_FREED_NEXT.take() { Page::mark_free(block) } else { self.free_other(block, layout) } }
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

//! The global allocator through which gc-arena's objects come from their VM's own blocks.
//!
//! gc-arena takes no allocator. So just before it allocates or frees an object, the VM leaves a note for the global one.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::blocks::Blocks;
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
                None => self.0.alloc(layout),
            }
        }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the promises of `expect_dead_object` and of the caller.
        unsafe { if IS_OBJECT_FREED_NEXT.take() { Page::mark_free(block) } else { self.0.dealloc(block, layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { self.0.realloc(block, layout, size) }
    }
}

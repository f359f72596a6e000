//! Free lists by size in front of a general allocator.
//!
//! A sweep frees many small objects, and the program then allocates the same sizes again. Blocks that a whole cycle
//! left unused go back to the allocator behind.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

const STEP_BYTES: usize = 16;
const CLASSES: usize = 16;

struct Lists {
    heads: [Cell<*mut u8>; CLASSES],
    /// The largest size that is kept; 0 on a thread that runs no VM, since nothing would empty its lists.
    kept_bytes: Cell<usize>,
    states: Cell<usize>,
}

thread_local! {
    static LISTS: Lists = const {
        Lists { heads: [const { Cell::new(ptr::null_mut()) }; CLASSES], kept_bytes: Cell::new(0), states: Cell::new(0) }
    };
}

/// A global allocator that makes Lua programs faster. Install it over mimalloc:
/// `#[global_allocator] static ALLOCATOR: FreeLists<MiMalloc> = FreeLists(MiMalloc);`
pub struct FreeLists<A>(pub A);

#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    let class = layout.size().wrapping_sub(1) / STEP_BYTES;
    (class < CLASSES && layout.align() <= 8).then_some(class)
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    Layout::from_size_align((class + 1) * STEP_BYTES, 8).expect("a small size")
}

// SAFETY: every block of a class has that class's layout, and is on a list only between `dealloc` and `alloc`.
unsafe impl<A: GlobalAlloc> GlobalAlloc for FreeLists<A> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a free block starts with the address of the next, and the sizes passed on are not zero.
        unsafe {
            let Some(class) = class_of(layout) else { return self.0.alloc(layout) };
            LISTS.with(|lists| {
                let block = lists.heads[class].get();
                if block.is_null() {
                    return self.0.alloc(layout_of(class));
                }
                lists.heads[class].set(block.cast::<*mut u8>().read());
                block
            })
        }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` gave the block the same class, and every class has room for an address.
        unsafe {
            let Some(class) = class_of(layout) else { return self.0.dealloc(block, layout) };
            LISTS.with(|lists| {
                if layout.size() > lists.kept_bytes.get() {
                    return self.0.dealloc(block, layout_of(class));
                }
                block.cast::<*mut u8>().write(lists.heads[class].replace(block));
            });
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the block gets the layout that `dealloc` expects.
        unsafe { self.0.alloc_zeroed(class_of(layout).map_or(layout, layout_of)) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the size, and both layouts are the ones that the allocator behind sees.
        unsafe {
            let real = |layout| class_of(layout).map_or(layout, layout_of);
            self.0.realloc(block, real(layout), real(Layout::from_size_align_unchecked(size, layout.align())).size())
        }
    }
}

/// Keeps this thread's lists in use for as long as it lives.
pub(crate) struct Caching(());

impl Caching {
    pub(crate) fn start() -> Self {
        LISTS.with(|lists| {
            lists.states.update(|states| states + 1);
            lists.kept_bytes.set(CLASSES * STEP_BYTES);
        });
        Self(())
    }

    /// Gives every block on this thread's lists back.
    pub(crate) fn trim(&self) {
        LISTS.with(|lists| {
            let kept_bytes = lists.kept_bytes.replace(0);
            for (class, head) in lists.heads.iter().enumerate() {
                let mut block = head.replace(ptr::null_mut());
                while !block.is_null() {
                    // SAFETY: only the global allocator fills the lists, and it now passes blocks on.
                    unsafe {
                        let next = block.cast::<*mut u8>().read();
                        std::alloc::dealloc(std::mem::replace(&mut block, next), layout_of(class));
                    }
                }
            }
            lists.kept_bytes.set(kept_bytes);
        });
    }
}

impl Drop for Caching {
    fn drop(&mut self) {
        self.trim();
        LISTS.with(|lists| {
            // C code may close a state on another thread than the one that made it.
            lists.states.update(|states| states.saturating_sub(1));
            if lists.states.get() == 0 {
                lists.kept_bytes.set(0);
            }
        });
    }
}

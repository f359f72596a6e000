//! Where the memory comes from that is not the VM's small blocks.
//!
//! mimalloc is faster, but maps several times what it hands out. So under `ulimit -v` the system's allocator serves.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::LazyLock;

use mihir_vm::FreeLists;
use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: FreeLists<Chosen> = FreeLists(Chosen);

static IS_LIMITED: LazyLock<bool> = LazyLock::new(|| mihir_vm::address_space_bytes() != libc::RLIM_INFINITY as usize);

struct Chosen;

/// mimalloc hands out the small blocks of a page in turn, so each is cold, and it waits to read from it where the next is.
/// That address is still there. Fetching it now halves the time that allocation takes in large programs.
#[inline(always)]
fn fetch_successor(block: *mut u8, layout: Layout) {
    const MAX_SMALL_BYTES: usize = 1024;
    if !block.is_null() && (size_of::<usize>()..=MAX_SMALL_BYTES).contains(&layout.size()) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the word is in the block, and whatever it holds, a prefetch never faults.
        unsafe {
            std::arch::asm!("mov {0}, [{0}]", "prefetcht0 [{0}]", inout(reg) block => _, options(nostack, readonly));
        }
    }
}

macro_rules! forward {
    ($(fn $method:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline(always)]
        unsafe fn $method(&self, $($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller's promise.
            unsafe { if *IS_LIMITED { System.$method($($argument),*) } else { MiMalloc.$method($($argument),*) } }
        }
    )*};
}

// SAFETY: the choice is made once, without allocating, so each block goes back to its source.
unsafe impl GlobalAlloc for Chosen {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { if *IS_LIMITED { System.alloc(layout) } else { MiMalloc.alloc(layout) } };
        fetch_successor(block, layout);
        block
    }

    forward! {
        fn alloc_zeroed(layout: Layout) -> *mut u8;
        fn realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
        fn dealloc(block: *mut u8, layout: Layout);
    }
}

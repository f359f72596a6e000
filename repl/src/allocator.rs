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
    forward! {
        fn alloc(layout: Layout) -> *mut u8;
        fn alloc_zeroed(layout: Layout) -> *mut u8;
        fn realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
        fn dealloc(block: *mut u8, layout: Layout);
    }
}

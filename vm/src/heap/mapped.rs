//! Blocks that have a mapping to themselves, so that the system can grow them without copying.

use std::alloc::Layout;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// Few things grow huge at the same time. Any more than these make do with the allocator.
static BLOCKS: [AtomicPtr<u8>; 16] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

/// Holds a place in `BLOCKS` while its block has no address, or one that another may be about to get.
const IN_FLUX: *mut u8 = ptr::dangling_mut();

pub(super) struct Mapped(&'static AtomicPtr<u8>);

impl Mapped {
    /// A new block, or null.
    pub(super) fn allocate(layout: Layout) -> *mut u8 {
        const MIN_PAGE_BYTES: usize = 4096;
        let places = BLOCKS.iter().filter(|_| cfg!(target_os = "linux") && layout.align() <= MIN_PAGE_BYTES);
        let mut claimed =
            places.filter(|place| place.compare_exchange(ptr::null_mut(), IN_FLUX, AcqRel, Acquire).is_ok());
        let Some(place) = claimed.next() else { return ptr::null_mut() };
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this asks for new memory.
        let block = null_if_failed(unsafe { libc::mmap(ptr::null_mut(), layout.size(), access, flags, -1, 0) });
        place.store(block, Release);
        block
    }

    pub(super) fn find(block: *mut u8) -> Option<Self> {
        BLOCKS.iter().find(|place| place.load(Acquire) == block).map(Self)
    }

    /// # Safety
    /// The block must have `bytes`, and is not used again.
    pub(super) unsafe fn free(self, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(self.0.swap(ptr::null_mut(), AcqRel).cast(), bytes) };
    }

    /// Returns the block's new address, or null if it has to stay as it is.
    ///
    /// # Safety
    /// The block must have `bytes`.
    pub(super) unsafe fn resize(self, bytes: usize, new_bytes: usize) -> *mut u8 {
        let old = self.0.swap(IN_FLUX, AcqRel);
        #[cfg(target_os = "linux")]
        // SAFETY: the caller's promise.
        let new = null_if_failed(unsafe { libc::mremap(old.cast(), bytes, new_bytes, libc::MREMAP_MAYMOVE) });
        #[cfg(not(target_os = "linux"))]
        let new: *mut u8 = unreachable!("only Linux has such blocks");
        self.0.store(if new.is_null() { old } else { new }, Release);
        new
    }
}

fn null_if_failed(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { ptr::null_mut() } else { mapping.cast() }
}

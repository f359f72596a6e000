//! Giving the memory of outgrown blocks back to the system.
//!
//! An allocator keeps what is freed, since new pages are slow. That suits a program which makes large things again and
//! again, but a table that doubles its way up once would take twice its size. So a huge block gives up its pages if it
//! is freed just as such blocks have reached a new total, which a program that repeats itself soon stops doing.
//! One that grows to a new total gets a mapping of its own, which never has to be copied again.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::mapped::Mapped;
use super::residence::discard;

pub(super) const MIN_BYTES: usize = 512 << 10;

static TOTAL_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_AT_PEAK: AtomicBool = AtomicBool::new(false);

/// Counts a block that has been allocated, unless it is null.
#[inline(never)]
pub(super) fn note_allocated(block: *mut u8, bytes: usize) -> *mut u8 {
    if !block.is_null() {
        let total = TOTAL_BYTES.fetch_add(bytes, Relaxed) + bytes;
        IS_AT_PEAK.store(PEAK_BYTES.fetch_max(total, Relaxed) < total, Relaxed);
    }
    block
}

/// # Safety
/// As for [`GlobalAlloc::dealloc`], of a block that has been counted.
#[inline(never)]
pub(super) unsafe fn free(source: &impl GlobalAlloc, block: *mut u8, layout: Layout) {
    TOTAL_BYTES.fetch_sub(layout.size(), Relaxed);
    // SAFETY: the caller's promise.
    unsafe {
        let is_at_peak = IS_AT_PEAK.swap(false, Relaxed);
        if let Some(mapped) = Mapped::find(block) {
            return mapped.free(layout.size());
        }
        if is_at_peak {
            discard(block, layout.size());
        }
        source.dealloc(block, layout);
    }
}

/// # Safety
/// As for [`GlobalAlloc::realloc`], of a block that has been counted if it is huge.
#[inline(never)]
pub(super) unsafe fn resize(source: &impl GlobalAlloc, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
    let counted = |bytes| if bytes < MIN_BYTES { 0 } else { bytes };
    let (old, new) = (counted(layout.size()), counted(size));
    // SAFETY: the caller's promise. A block that changes its source is copied as far as both sizes go.
    unsafe {
        let (new_layout, mapped) = (Layout::from_size_align_unchecked(size, layout.align()), Mapped::find(block));
        let moved = match mapped {
            Some(_) if new == 0 => source.alloc(new_layout),
            None if (1..new).contains(&old) && TOTAL_BYTES.load(Relaxed) + new > PEAK_BYTES.load(Relaxed) => {
                Mapped::allocate(new_layout)
            }
            _ => std::ptr::null_mut(),
        };
        if !moved.is_null() {
            note_allocated(moved, new);
            // A piece at a time, so that the two never take up memory together.
            for start in (0..old.min(size)).step_by(MIN_BYTES) {
                let bytes = MIN_BYTES.min(old.min(size) - start);
                moved.add(start).copy_from_nonoverlapping(block.add(start), bytes);
                discard(block.add(start), bytes);
            }
            free(source, block, layout);
            return moved;
        }
        let resized = match mapped {
            Some(_) if new == 0 => return moved,
            Some(mapped) => mapped.resize(old, new),
            None => source.realloc(block, layout, size),
        };
        if !resized.is_null() {
            TOTAL_BYTES.fetch_sub(old, Relaxed);
        }
        note_allocated(resized, new)
    }
}

#[cfg(test)]
mod tests {
    use std::alloc::System;

    use super::*;
    use crate::FreeLists;

    #[test]
    fn resizing_keeps_the_contents_and_the_count() {
        let allocator = FreeLists(System);
        let layout = |bytes| Layout::from_size_align(bytes, 8).unwrap();
        let pattern = |bytes| (0..bytes).map(|index: usize| (index % 251) as u8 + 1).collect::<Vec<_>>();
        let sizes = [100, MIN_BYTES, 3 * MIN_BYTES + 5, 7 * MIN_BYTES + 9, 2 * MIN_BYTES, 4 * MIN_BYTES, 100];
        // SAFETY: each call is given the size that the block has.
        unsafe {
            let mut block = allocator.alloc(layout(sizes[0]));
            for &[old, new] in sizes.array_windows() {
                block.copy_from_nonoverlapping(pattern(old).as_ptr(), old);
                block = allocator.realloc(block, layout(old), new);
                assert!(std::slice::from_raw_parts(block, old.min(new)) == pattern(old.min(new)), "{old} to {new}");
            }
            allocator.dealloc(block, layout(100));
        }
        assert_eq!(TOTAL_BYTES.load(Relaxed), 0);
    }
}

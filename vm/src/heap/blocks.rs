//! Small blocks of memory, for objects and for what they own.
//!
//! Blocks of a size are handed out in order of address, from bitmaps. So allocation reads no cold memory, and both it
//! and the sweep, which follows the order of allocation, make streams that the processor can fetch ahead.

use std::collections::VecDeque;
use std::ptr::{self, NonNull};

use super::pages::{MIN_BLOCK_BYTES, Page, Pages, mark_free};

pub(super) const MAX_BLOCK_BYTES: usize = 2048;
const CLASSES: usize = 41;

/// Each size is at most a quarter more than the last.
const BLOCK_BYTES: [usize; CLASSES] = {
    let (mut sizes, mut class) = ([MIN_BLOCK_BYTES; CLASSES], 1);
    while class < CLASSES {
        let size = sizes[class - 1];
        sizes[class] = size
            + (1 << size.ilog2())
                / if size < 64 {
                    4
                } else if size < 1024 {
                    8
                } else {
                    4
                };
        class += 1;
    }
    assert!(sizes[CLASSES - 1] == MAX_BLOCK_BYTES);
    sizes
};

#[inline(always)]
const fn class_of(bytes: usize) -> usize {
    const BY_WORDS: [u8; MAX_BLOCK_BYTES / 8 + 1] = {
        let (mut classes, mut words, mut class) = ([0; MAX_BLOCK_BYTES / 8 + 1], 0, 0);
        while words < classes.len() {
            class += (BLOCK_BYTES[class] < words * 8) as usize;
            classes[words] = class as u8;
            words += 1;
        }
        classes
    };
    BY_WORDS[bytes.div_ceil(8)] as usize
}

/// Free blocks of one size, which their page no longer lists.
#[derive(Clone, Copy)]
pub(super) struct Hand {
    /// A bit for each block from `first` on.
    free: u64,
    first: *mut u8,
}

impl Hand {
    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.free == 0
    }

    /// The next block in order, which stays free. The hand is not empty.
    #[inline(always)]
    pub(super) fn peek(self, bytes: usize) -> NonNull<u8> {
        let block = self.first.wrapping_add(self.free.trailing_zeros() as usize * BLOCK_BYTES[class_of(bytes)]);
        super::prefetch(block, super::AHEAD_BYTES);
        // SAFETY: a block is in a page.
        unsafe { NonNull::new_unchecked(block) }
    }

    /// Takes the block that `peek` gives.
    #[inline(always)]
    pub(super) fn advance(&mut self) {
        self.free &= self.free - 1;
    }
}

struct Class {
    hand: Hand,
    /// Blocks that were given up between sweeps. Each starts with the address of the next.
    returned: *mut u8,
    /// The pages that have free blocks.
    pages: VecDeque<&'static Page>,
    has_filled_page: bool,
}

pub(super) struct Blocks {
    classes: [Class; CLASSES],
    pages: Pages,
}

impl Blocks {
    pub(super) fn new() -> Self {
        let empty = |_| Class {
            hand: Hand { free: 0, first: ptr::null_mut() },
            returned: ptr::null_mut(),
            pages: VecDeque::new(),
            has_filled_page: false,
        };
        Self { classes: std::array::from_fn(empty), pages: Pages::default() }
    }

    /// Some free blocks of at most `MAX_BLOCK_BYTES`; `None` if the system has no memory.
    #[inline(always)]
    pub(super) fn hand(&mut self, bytes: usize) -> Option<&mut Hand> {
        let index = class_of(bytes);
        if self.classes[index].hand.is_empty() {
            self.restock(index)?;
        }
        Some(&mut self.classes[index].hand)
    }

    #[inline(always)]
    fn take(&mut self, bytes: usize) -> *mut u8 {
        let Some(hand) = self.hand(bytes) else { return ptr::null_mut() };
        let block = hand.peek(bytes);
        hand.advance();
        block.as_ptr()
    }

    /// First uses up what has been given back, as the buffers of a growing table are. Null if the system has no memory.
    #[inline(always)]
    pub(super) fn take_any(&mut self, bytes: usize) -> *mut u8 {
        let returned = &mut self.classes[class_of(bytes)].returned;
        match NonNull::new(*returned) {
            // SAFETY: a returned block starts with the address of the next.
            Some(block) => std::mem::replace(returned, unsafe { block.cast().read() }),
            None => self.take(bytes),
        }
    }

    /// # Safety
    /// `block` must have been taken with this size, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn give_back(&mut self, block: *mut u8, bytes: usize) {
        // SAFETY: every block has room for an address.
        unsafe { block.cast::<*mut u8>().write(std::mem::replace(&mut self.classes[class_of(bytes)].returned, block)) }
    }

    #[cold]
    fn restock(&mut self, index: usize) -> Option<()> {
        let class = &mut self.classes[index];
        loop {
            let Some(&page) = class.pages.front() else {
                class.pages.push_back(self.pages.take(BLOCK_BYTES[index], class.has_filled_page)?);
                continue;
            };
            if let Some(word) = page.free.iter().position(|bits| bits.get() != 0) {
                let first = page.start.get().wrapping_add(word * 64 * BLOCK_BYTES[index]);
                class.hand = Hand { free: page.free[word].take(), first };
                return Some(());
            }
            class.pages.pop_front();
            class.has_filled_page = true;
        }
    }

    pub(super) fn mapped_bytes(&self) -> usize {
        self.pages.mapped_bytes()
    }

    /// Makes what a sweep has freed available, and lets the system have what goes beyond `spare_bytes`.
    pub(super) fn reclaim(&mut self, spare_bytes: usize) {
        for (index, &bytes) in BLOCK_BYTES.iter().enumerate() {
            while !self.classes[index].hand.is_empty() || !self.classes[index].returned.is_null() {
                // SAFETY: the block has just been taken.
                unsafe { mark_free(self.take_any(bytes)) }
            }
            self.classes[index].pages.clear();
        }
        self.pages.reclaim(spare_bytes, |page| self.classes[class_of(page.block_bytes())].pages.push_back(page));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_frees_exactly_the_blocks_that_it_names() {
        for bytes in (8..=MAX_BLOCK_BYTES).step_by(8) {
            let mut blocks = Blocks::new();
            let taken: Vec<_> = (0..3000).map(|_| blocks.take(bytes)).collect();
            assert!(taken.windows(2).all(|pair| pair[0].addr().abs_diff(pair[1].addr()) >= bytes));
            let freed: Vec<_> = taken.iter().copied().step_by(3).collect();
            // SAFETY: these were taken above.
            freed.iter().for_each(|&block| unsafe { mark_free(block) });
            blocks.reclaim(usize::MAX);
            assert_eq!(freed.iter().map(|_| blocks.take(bytes)).collect::<Vec<_>>(), freed, "{bytes} bytes");
        }
    }
}

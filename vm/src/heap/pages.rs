//! Pages for small blocks, mapped from the system a chunk at a time.
//!
//! A chunk is aligned to its size and starts with the records of its pages, so a block's address leads to its record.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::residence::{discard, populate};

const PAGE_BYTES: usize = 32 << 10;
const CHUNK_BYTES: usize = 2 << 20;
const PAGES: usize = CHUNK_BYTES / PAGE_BYTES;
/// Every page but the first, which holds the records.
const ALL_PAGES: u64 = !1;
pub(super) const MIN_BLOCK_BYTES: usize = 32;
const WORDS: usize = PAGE_BYTES / MIN_BLOCK_BYTES / 64;

/// What a chunk starts with.
struct Records {
    /// A bit for each `MIN_BLOCK_BYTES` in which a block starts that the running sweep has freed. Finding a block's bit
    /// here takes no load and no multiplication.
    swept: [[Cell<u64>; WORDS]; PAGES],
    pages: [Page; PAGES],
}

/// Frees a block, as of the next [`Pages::reclaim`].
///
/// # Safety
/// `block` must be in a page that is in use.
#[inline(always)]
pub(super) unsafe fn mark_free(block: *mut u8) {
    // SAFETY: the caller's promise puts the block in a chunk.
    let records = unsafe { &*block.map_addr(|address| address & !(CHUNK_BYTES - 1)).cast::<Records>() };
    let index = block.addr() % CHUNK_BYTES / MIN_BLOCK_BYTES;
    records.swept.as_flattened()[index / 64].update(|bits| bits | 1 << (index % 64));
}

/// The record of a page that is divided into equal blocks.
pub(super) struct Page {
    /// A bit for each block that is free.
    pub(super) free: [Cell<u64>; WORDS],
    pub(super) start: Cell<*mut u8>,
    block_bytes: Cell<u32>,
}

impl Page {
    pub(super) fn block_bytes(&self) -> usize {
        self.block_bytes.get() as usize
    }

    /// Moves what has been swept to the free blocks, and counts those. A page that is empty needs only the count.
    fn gather_free_blocks(&self, swept: &[Cell<u64>; WORDS]) -> usize {
        let swept = swept.each_ref().map(Cell::take);
        let free = self.free.iter().map(Cell::get);
        let count = free.chain(swept).map(|bits| bits.count_ones() as usize).sum();
        if count < PAGE_BYTES / self.block_bytes() {
            let reciprocal = (u32::MAX / self.block_bytes.get() + 1) as usize;
            for (word, bits) in swept.into_iter().enumerate() {
                for bit in set_bits(bits) {
                    let last_byte = (word * 64 + bit as usize + 1) * MIN_BLOCK_BYTES - 1;
                    let index = (last_byte * reciprocal) >> 32;
                    self.free[index / 64 % WORDS].update(|bits| bits | 1 << (index % 64));
                }
            }
        }
        count
    }

    fn divide(&self, block_bytes: usize) {
        self.block_bytes.set(block_bytes as u32);
        for (word, bits) in self.free.iter().enumerate() {
            let blocks = (PAGE_BYTES / block_bytes).saturating_sub(word * 64);
            bits.set(!u64::MAX.unbounded_shl(blocks as u32));
        }
    }
}

struct Chunk {
    start: NonNull<u8>,
    /// A bit for each page that has no blocks.
    unused: u64,
    /// A bit for each page that may take up memory.
    resident: u64,
}

impl Chunk {
    fn map() -> Option<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this asks for new memory, and gives back what lies either side of its aligned middle.
        unsafe {
            let wide = libc::mmap(ptr::null_mut(), 2 * CHUNK_BYTES, access, flags, -1, 0);
            if wide == libc::MAP_FAILED {
                return None;
            }
            let before = CHUNK_BYTES - wide.addr() % CHUNK_BYTES;
            libc::munmap(wide, before);
            // Unmapping nothing would set `errno`, which a C function that allocates may be about to read.
            if before < CHUNK_BYTES {
                libc::munmap(wide.byte_add(before + CHUNK_BYTES), CHUNK_BYTES - before);
            }
            Some(Self { start: NonNull::new(wide.byte_add(before).cast())?, unused: ALL_PAGES, resident: 0 })
        }
    }

    fn records<'a>(&self) -> &'a Records {
        // SAFETY: the records fit the first page, zeros are valid ones, and users let go of them before a sweep.
        unsafe { self.start.cast().as_ref() }
    }

    fn page_start(&self, index: u32) -> *mut u8 {
        self.start.as_ptr().wrapping_add(index as usize * PAGE_BYTES)
    }

    /// Lets the system have the memory of the unused pages.
    fn purge(&mut self) {
        for index in set_bits(self.unused & self.resident) {
            // SAFETY: the page is in this chunk, and holds no blocks.
            unsafe { discard(self.page_start(index), PAGE_BYTES) };
        }
        self.resident &= !self.unused;
    }
}

const _: () = assert!(size_of::<Records>() <= PAGE_BYTES && PAGES == u64::BITS as usize);

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: a chunk is dropped once it has no blocks, or after the arena.
        unsafe { libc::munmap(self.start.as_ptr().cast(), CHUNK_BYTES) };
    }
}

fn set_bits(bits: u64) -> impl Iterator<Item = u32> {
    let without_lowest = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
    std::iter::successors(Some(bits), without_lowest).take_while(|&bits| bits != 0).map(u64::trailing_zeros)
}

#[derive(Default)]
pub(super) struct Pages {
    chunks: Vec<Chunk>,
    /// The chunks before this one have no unused page.
    first_with_room: usize,
}

impl Pages {
    /// A page whose blocks are all free; `None` if the system has no memory.
    pub(super) fn take<'a>(&mut self, block_bytes: usize, will_fill: bool) -> Option<&'a Page> {
        self.first_with_room +=
            self.chunks[self.first_with_room..].iter().take_while(|chunk| chunk.unused == 0).count();
        if self.first_with_room == self.chunks.len() {
            self.chunks.push(Chunk::map()?);
        }
        let chunk = &mut self.chunks[self.first_with_room];
        let index = chunk.unused.trailing_zeros();
        chunk.unused &= !(1 << index);
        let page = &chunk.records().pages[index as usize];
        page.start.set(chunk.page_start(index));
        if will_fill && chunk.resident & 1 << index == 0 {
            populate(page.start.get(), PAGE_BYTES);
        }
        chunk.resident |= 1 << index;
        page.divide(block_bytes);
        Some(page)
    }

    pub(super) fn mapped_bytes(&self) -> usize {
        self.chunks.len() * CHUNK_BYTES
    }

    /// Takes back the pages that a sweep has emptied, and gives `reuse` those that have some room, lowest first. About
    /// `spare_bytes` of unused pages keep their memory.
    pub(super) fn reclaim<'a>(&mut self, spare_bytes: usize, mut reuse: impl FnMut(&'a Page)) {
        let mut spare_pages = spare_bytes / PAGE_BYTES;
        self.first_with_room = 0;
        self.chunks.retain_mut(|chunk| {
            for index in set_bits(ALL_PAGES & !chunk.unused) {
                let Records { pages, swept } = chunk.records();
                let page = &pages[index as usize];
                match page.gather_free_blocks(&swept[index as usize]) {
                    0 => {}
                    free if free == PAGE_BYTES / page.block_bytes() => chunk.unused |= 1 << index,
                    _ => reuse(page),
                }
            }
            let is_surplus = spare_pages == 0;
            spare_pages = spare_pages.saturating_sub(chunk.unused.count_ones() as usize);
            if is_surplus && chunk.unused != ALL_PAGES {
                chunk.purge();
            }
            !is_surplus || chunk.unused != ALL_PAGES
        });
    }
}

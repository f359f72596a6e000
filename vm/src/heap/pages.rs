//! Pages for small blocks, mapped from the system a chunk at a time.
//!
//! A chunk is aligned to its size and starts with the records of its pages, so a block's address leads to its record.

use std::cell::Cell;
use std::ptr::{self, NonNull};

const PAGE_BYTES: usize = 32 << 10;
const CHUNK_BYTES: usize = 2 << 20;
const PAGES: usize = CHUNK_BYTES / PAGE_BYTES;
/// Every page but the first, which holds the records.
const ALL_PAGES: u64 = !1;
pub(super) const MIN_BLOCK_BYTES: usize = 32;
const WORDS: usize = PAGE_BYTES / MIN_BLOCK_BYTES / 64;

/// The record of a page that is divided into equal blocks.
pub(super) struct Page {
    /// A bit for each block that is free.
    pub(super) free: [Cell<u64>; WORDS],
    block_bytes: Cell<u32>,
    /// Turns the division by `block_bytes` into a multiplication.
    reciprocal: Cell<u32>,
}

impl Page {
    /// # Safety
    /// `block` must be in a page that is in use.
    #[inline(always)]
    pub(super) unsafe fn mark_free(block: *mut u8) {
        let records = block.map_addr(|address| address & !(CHUNK_BYTES - 1)).cast::<Self>();
        // SAFETY: the caller's promise puts the block in a chunk.
        let page = unsafe { &*records.add(block.addr() / PAGE_BYTES % PAGES) };
        let index = (block.addr() % PAGE_BYTES * page.reciprocal.get() as usize) >> 32;
        page.free[index / 64 % WORDS].update(|bits| bits | 1 << (index % 64));
    }

    pub(super) fn start(&self) -> *mut u8 {
        let offset = ptr::from_ref(self).addr() % CHUNK_BYTES;
        ptr::from_ref(self)
            .cast::<u8>()
            .cast_mut()
            .wrapping_sub(offset)
            .wrapping_add(offset / size_of::<Self>() * PAGE_BYTES)
    }

    pub(super) fn block_bytes(&self) -> usize {
        self.block_bytes.get() as usize
    }

    fn free_blocks(&self) -> usize {
        self.free.iter().map(|bits| bits.get().count_ones() as usize).sum()
    }

    fn divide(&self, block_bytes: usize) {
        self.block_bytes.set(block_bytes as u32);
        self.reciprocal.set(u32::MAX / block_bytes as u32 + 1);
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

    fn page<'a>(&self, index: u32) -> &'a Page {
        // SAFETY: the records fit the first page, zeros are a valid record, and users let go of one before a sweep.
        unsafe { self.start.cast::<Page>().add(index as usize).as_ref() }
    }

    /// Lets the system have the memory of the unused pages.
    fn purge(&mut self) {
        // SAFETY: this only returns a number. The system would clear the rest of a larger page of its own too.
        if unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize > PAGE_BYTES {
            return;
        }
        for index in set_bits(self.unused & self.resident) {
            // SAFETY: the page is in this chunk, and holds no blocks.
            unsafe { libc::madvise(self.page(index).start().cast(), PAGE_BYTES, libc::MADV_DONTNEED) };
        }
        self.resident &= !self.unused;
    }
}

const _: () = assert!(PAGES * size_of::<Page>() <= PAGE_BYTES && PAGES == u64::BITS as usize);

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
    pub(super) fn take<'a>(&mut self, block_bytes: usize) -> Option<&'a Page> {
        self.first_with_room +=
            self.chunks[self.first_with_room..].iter().take_while(|chunk| chunk.unused == 0).count();
        if self.first_with_room == self.chunks.len() {
            self.chunks.push(Chunk::map()?);
        }
        let chunk = &mut self.chunks[self.first_with_room];
        let index = chunk.unused.trailing_zeros();
        chunk.unused &= !(1 << index);
        chunk.resident |= 1 << index;
        let page = chunk.page(index);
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
                let page = chunk.page(index);
                match page.free_blocks() {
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

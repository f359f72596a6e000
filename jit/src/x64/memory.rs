//! Executable memory: one reserved region with a free list. No page is ever writable and executable at once.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

/// Jumps within it reach with 32 bits. Only the pages that are used take memory.
const MAX_REGION_BYTES: usize = 64 << 20;
const PAGE_BYTES: usize = 4096;
/// A cache line.
const ALIGNMENT: usize = 64;

struct Region {
    start: usize,
    bytes: usize,
    /// The end of each free stretch, by its start.
    free: RefCell<BTreeMap<usize, usize>>,
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the region was mapped with this size, and each block keeps it alive.
        unsafe { libc::munmap(self.start as *mut _, self.bytes) };
    }
}

pub struct CodeSpace(Rc<Region>);

/// A stretch of the region, which is freed when this is dropped.
pub struct CodeBlock {
    region: Rc<Region>,
    addresses: Range<usize>,
}

impl CodeSpace {
    /// `None` if the system has no address space for it.
    pub fn reserve() -> Option<Self> {
        let bytes = (mihir_vm::address_space_bytes() / 16 / PAGE_BYTES * PAGE_BYTES).min(MAX_REGION_BYTES);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: this asks for new memory, anywhere.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        let start = (start != libc::MAP_FAILED).then_some(start as usize)?;
        Some(Self(Rc::new(Region { start, bytes, free: RefCell::new([(start, start + bytes)].into()) })))
    }

    /// Where the first block goes.
    pub fn start(&self) -> usize {
        self.0.start
    }

    /// `None` when the region is full.
    pub fn allocate(&self, bytes: usize) -> Option<CodeBlock> {
        let (bytes, mut free) = (bytes.next_multiple_of(ALIGNMENT), self.0.free.borrow_mut());
        let (&start, &end) = free.iter().find(|&(start, end)| end - start >= bytes)?;
        free.remove(&start);
        if start + bytes < end {
            free.insert(start + bytes, end);
        }
        Some(CodeBlock { region: self.0.clone(), addresses: start..start + bytes })
    }
}

impl CodeBlock {
    pub fn start(&self) -> usize {
        self.addresses.start
    }

    /// Fills the block. `None` if the system forbids executable memory.
    pub fn write(&mut self, code: &[u8]) -> Option<()> {
        assert!(code.len() <= self.addresses.len());
        let first_page = self.start() / PAGE_BYTES * PAGE_BYTES;
        // SAFETY: the pages are in the region. Their other code cannot run meanwhile, since its VM is compiling.
        unsafe {
            let protect = |access| {
                (libc::mprotect(first_page as *mut _, self.addresses.end - first_page, libc::PROT_READ | access) == 0)
                    .then_some(())
            };
            protect(libc::PROT_WRITE)?;
            (self.start() as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len());
            protect(libc::PROT_EXEC)
        }
    }
}

impl Drop for CodeBlock {
    fn drop(&mut self) {
        let mut free = self.region.free.borrow_mut();
        let end = free.remove(&self.addresses.end).unwrap_or(self.addresses.end);
        let before = free.range(..self.start()).next_back().filter(|&(_, &end)| end == self.start());
        let start = before.map_or(self.start(), |(&start, _)| start);
        free.insert(start, end);
    }
}

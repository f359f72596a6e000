//! Compiled patterns by their text. They hold nothing of any VM, so the VMs of a thread share them.

use std::cell::RefCell;

use hashbrown::HashTable;

use super::{Pattern, PatternError};

/// The cache starts afresh at this size, which only programs that compute their patterns reach.
const MAX_BYTES: usize = 1 << 20;

struct Entry {
    hash: u64,
    source: Vec<u8>,
    pattern: Pattern,
}

struct Cache {
    entries: HashTable<Entry>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = const { RefCell::new(Cache { entries: HashTable::new(), bytes: 0 }) };
}

/// Lends the pattern for `source`, whose hash is `hash`. `work` may not ask for another.
#[inline(always)]
pub fn with_compiled<R>(source: &[u8], hash: u64, work: impl FnOnce(Result<&Pattern, PatternError>) -> R) -> R {
    CACHE.with_borrow_mut(|cache| {
        let found = cache.entries.find(hash, |entry| mihir_vm::bytes::same(&entry.source, source));
        work(match found {
            Some(entry) => Ok(&entry.pattern),
            None => cache.insert(source, hash),
        })
    })
}

impl Cache {
    #[inline(never)]
    fn insert(&mut self, text: &[u8], hash: u64) -> Result<&Pattern, PatternError> {
        if self.bytes > MAX_BYTES {
            self.entries.clear();
            self.bytes = 0;
        }
        let (pattern, source) = (Pattern::compile(text)?, super::try_copy(text)?);
        self.bytes += pattern.footprint_bytes() + 2 * source.len();
        Ok(&self.entries.insert_unique(hash, Entry { hash, source, pattern }, |entry| entry.hash).into_mut().pattern)
    }
}

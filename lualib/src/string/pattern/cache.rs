//! Compiled patterns by their text. They hold nothing of any VM, so the VMs of a thread share them.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashTable};
use mihir_vm::bytes;

use super::{Pattern, PatternError};

/// The cache starts afresh at this size, which only programs that compute their patterns reach.
const MAX_BYTES: usize = 1 << 20;
const RECENT_SLOTS: usize = 256;

struct Entry {
    source: Vec<u8>,
    pattern: Pattern,
}

struct Cache {
    /// The latest entry used for each hint.
    recent: [Option<Rc<Entry>>; RECENT_SLOTS],
    all: HashTable<Rc<Entry>>,
    hasher: Option<DefaultHashBuilder>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = const { RefCell::new(Cache::EMPTY) };
}

/// Lends the pattern for `source` to `work`, which may not ask for another. Any `hint` is right, but one that follows
/// from the text saves hashing it.
#[inline(always)]
pub fn with_compiled<R>(source: &[u8], hint: u32, work: impl FnOnce(Result<&Pattern, PatternError>) -> R) -> R {
    let slot = hint as usize % RECENT_SLOTS;
    CACHE.with_borrow_mut(|cache| {
        work(match &cache.recent[slot] {
            Some(entry) if bytes::same(&entry.source, source) => Ok(&entry.pattern),
            _ => cache.find_or_compile(source).map(|entry| &cache.recent[slot].insert(entry).pattern),
        })
    })
}

impl Cache {
    const EMPTY: Self = Self { recent: [const { None }; RECENT_SLOTS], all: HashTable::new(), hasher: None, bytes: 0 };

    #[inline(never)]
    fn find_or_compile(&mut self, source: &[u8]) -> Result<Rc<Entry>, PatternError> {
        let hasher = self.hasher.get_or_insert_default();
        let hash = hasher.hash_one(source);
        if let Some(entry) = self.all.find(hash, |entry| entry.source == source) {
            return Ok(Rc::clone(entry));
        }
        if self.bytes > MAX_BYTES {
            self.recent.fill(None);
            self.all.clear();
            self.bytes = 0;
        }
        let entry = Rc::new(Entry { pattern: Pattern::compile(source)?, source: super::try_copy(source)? });
        self.bytes += entry.pattern.footprint_bytes() + 2 * source.len();
        self.all.insert_unique(hash, Rc::clone(&entry), |entry| hasher.hash_one(&*entry.source));
        Ok(entry)
    }
}

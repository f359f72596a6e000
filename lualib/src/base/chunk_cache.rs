//! The bytecode of small chunks that are loaded again and again, as templates and formulas are. It never changes, so the
//! functions can share it, even between the VMs of a thread.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::DefaultHashBuilder;
use mihir_vm::bytecode::Function;

const SLOTS: usize = 32;
const MAX_BYTES: usize = 8 << 10;

struct Entry {
    chunk: Box<[u8]>,
    name: Box<[u8]>,
    function: Rc<Function>,
}

#[derive(Default)]
struct Slot {
    /// That of the last chunk. Most are loaded once, so only one that comes again is kept.
    hash: u64,
    entry: Option<Entry>,
}

#[derive(Default)]
struct Cache {
    slots: [Slot; SLOTS],
    hasher: DefaultHashBuilder,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

pub(super) fn find_or_make<E>(
    chunk: &[u8],
    name: &[u8],
    make: impl FnOnce() -> Result<Rc<Function>, E>,
) -> Result<Rc<Function>, E> {
    if chunk.len().max(name.len()) > MAX_BYTES {
        return make();
    }
    CACHE.with_borrow_mut(|cache| {
        let hash = cache.hasher.hash_one(chunk);
        let slot = &mut cache.slots[hash as usize % SLOTS];
        if let Some(entry) = slot.entry.as_ref().filter(|entry| *entry.chunk == *chunk && *entry.name == *name) {
            return Ok(entry.function.clone());
        }
        let function = make()?;
        if std::mem::replace(&mut slot.hash, hash) == hash {
            slot.entry = Some(Entry { chunk: chunk.into(), name: name.into(), function: function.clone() });
        }
        Ok(function)
    })
}

//! Finding the one string that has some short contents, and the caches in front of that.

use std::ffi::{CStr, c_char};
use std::hash::BuildHasher;
use std::mem::offset_of;
use std::ptr;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::string::hash_bytes;
use crate::{Raised, Str, Vm, bytes};

/// A tiny string is padded with zeros to two words, so it is joined, hashed and compared in registers.
pub(super) const MAX_TINY_BYTES: usize = 15;

/// The bytes of a tiny string, the first lowest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tiny {
    pub(super) bits: u128,
    pub(super) len: usize,
}

impl Tiny {
    /// Reads pieces that may overlap, so as not to loop.
    #[inline(always)]
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let len = bytes.len();
        let bits = match (bytes.first_chunk().zip(bytes.last_chunk()), bytes.first_chunk().zip(bytes.last_chunk())) {
            _ if len > MAX_TINY_BYTES => return None,
            (Some((&first, &last)), _) => {
                u128::from(u64::from_le_bytes(first))
                    | u128::from(u64::from_le_bytes(last) >> 8 >> (8 * (15 - len))) << 64
            }
            (_, Some((&first, &last))) => {
                (u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))).into()
            }
            _ if len == 0 => 0,
            _ => [0, len / 2, len - 1].into_iter().fold(0, |bits, at| bits | u32::from(bytes[at]) << (8 * at)).into(),
        };
        Some(Self { bits, len })
    }

    /// Digits that were written to memory could not be read back as words until all earlier stores were done, and the
    /// interner's last one has often missed the cache.
    #[inline(always)]
    pub(super) fn of_digits(int: i64) -> Option<Self> {
        const EIGHT_DIGITS: u64 = 100_000_000;
        let int = u64::try_from(int).ok().filter(|&int| int < 10_u64.pow(MAX_TINY_BYTES as u32))?;
        let high = if int < EIGHT_DIGITS { 0 } else { spread_digits(int / EIGHT_DIGITS) };
        let digits = u128::from(high) | u128::from(spread_digits(int % EIGHT_DIGITS)) << 64;
        let zeros = (digits | 1 << 120).trailing_zeros() as usize / 8;
        Some(Self { bits: (digits | u128::from_le_bytes([b'0'; 16])) >> (8 * zeros), len: 16 - zeros })
    }

    #[inline(always)]
    pub(super) fn followed_by(self, next: Self) -> Option<Self> {
        let len = self.len + next.len;
        (len <= MAX_TINY_BYTES).then(|| Self { bits: self.bits | next.bits << (8 * self.len), len })
    }
}

/// The eight digits of a number, one to a byte, the first lowest. Each step divides all the lanes of a word at once.
#[inline(always)]
fn spread_digits(int: u64) -> u64 {
    let fours = (int / 10_000) | (int % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (pairs - tens * 10) << 8
}

/// hashbrown takes bits from both ends.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// The short strings. It holds them weakly: a string removes itself when it is swept.
pub(crate) struct Interner {
    table: HashTable<Interned>,
    /// Entries whose strings the running sweep has freed.
    swept: SmallVec<[Interned; SWEPT_BATCH]>,
    tiny_hasher: RandomState,
    /// The tiny strings that were asked for last, until the next collection. Finding one here takes a third of the time.
    recent: Box<[(u128, Option<Str>); RECENT_SLOTS]>,
    single_bytes: [Option<Str>; 256],
    /// A cache by address for [`Vm::static_name`].
    static_names: [Option<(&'static str, Str)>; STATIC_NAME_SLOTS],
    /// The same for [`Vm::c_name`], whose text may have changed.
    c_names: [Option<Str>; STATIC_NAME_SLOTS],
}

/// The hash is repeated here so that growing the table need not read every string.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Interned {
    string: Str,
    hash: u32,
}

impl Interned {
    fn wide_hash(&self) -> u64 {
        widen(self.hash)
    }
}

const STATIC_NAME_SLOTS: usize = 128;
const SWEPT_BATCH: usize = 64;
const RECENT_SLOTS: usize = 256;

impl Interner {
    pub(crate) fn new() -> Self {
        Self {
            table: HashTable::with_capacity(800),
            swept: SmallVec::new(),
            tiny_hasher: RandomState::default(),
            recent: Box::new([(0, None); RECENT_SLOTS]),
            single_bytes: [None; 256],
            static_names: [None; STATIC_NAME_SLOTS],
            c_names: [None; STATIC_NAME_SLOTS],
        }
    }

    #[inline(always)]
    fn insert(&mut self, string: Str) -> Str {
        let entry = Interned { string, hash: string.short_hash() };
        self.table.insert_unique(entry.wide_hash(), entry, Interned::wide_hash);
        string
    }

    /// The string is gone by the end of the sweep.
    #[inline]
    pub(super) fn remove(&mut self, string: Str) {
        if self.swept.len() == SWEPT_BATCH {
            self.remove_swept();
        }
        self.swept.push(Interned { string, hash: string.short_hash() });
    }

    /// In a loop that does nothing else, the processor waits for several cache misses at once.
    #[inline(never)]
    fn remove_swept(&mut self) {
        for swept in self.swept.drain(..) {
            if let Ok(entry) = self.table.find_entry(swept.wide_hash(), |other| { other.string }.is(swept.string)) {
                entry.remove();
            }
        }
    }

    pub(crate) fn after_sweep(&mut self) {
        self.remove_swept();
        self.recent.fill((0, None));
        // The next cycle may well make as many strings as this one freed.
        const KEPT_ENTRIES: usize = 16 << 10;
        let wanted = (self.table.len() * 2).max(KEPT_ENTRIES);
        if self.table.capacity() > 4 * wanted {
            self.table.shrink_to(wanted, Interned::wide_hash);
        }
    }

    /// The strings that the interner itself keeps alive.
    pub(crate) fn roots(&self) -> Vec<Str> {
        let static_names = self.static_names.iter().flatten().map(|&(_, string)| string);
        self.single_bytes.iter().chain(&self.c_names).flatten().copied().chain(static_names).collect()
    }
}

impl Vm {
    /// Where in the `Vm` the addresses of the 256 one-byte strings are.
    pub const SINGLE_BYTES_OFFSET: i32 = (offset_of!(Vm, strings) + offset_of!(Interner, single_bytes)) as i32;

    pub(crate) fn intern_single_bytes(&mut self) {
        self.strings.single_bytes = std::array::from_fn(|byte| Some(self.intern(&[byte as u8])));
    }

    #[inline(always)]
    pub(super) fn single_byte(&self, byte: u8) -> Str {
        self.strings.single_bytes[usize::from(byte)].expect("made with the VM")
    }

    /// As [`Vm::name`], for a name that a library needs on every call. It is usually found without hashing.
    #[inline]
    pub fn static_name(&mut self, name: &'static str) -> Str {
        let slot = name.as_ptr().addr() % STATIC_NAME_SLOTS;
        match self.strings.static_names[slot] {
            Some((cached, string)) if ptr::eq(cached, name) => string,
            _ => {
                let string = self.name(name);
                self.strings.static_names[slot] = Some((name, string));
                string
            }
        }
    }

    /// The string for a C string that is likely to be passed again.
    ///
    /// # Safety
    /// `text` must be a C string.
    #[inline(always)]
    pub unsafe fn c_name(&mut self, text: *const c_char) -> Result<Str, Raised> {
        let slot = (text.addr() ^ text.addr() >> 7) % STATIC_NAME_SLOTS;
        // SAFETY: the caller's promise, and a short string ends with a NUL.
        unsafe {
            match self.strings.c_names[slot] {
                Some(known) if libc::strcmp(known.as_ptr().cast(), text) == 0 => Ok(known),
                _ => self.remember_c_name(slot, CStr::from_ptr(text)),
            }
        }
    }

    #[inline(never)]
    fn remember_c_name(&mut self, slot: usize, text: &CStr) -> Result<Str, Raised> {
        let string = self.string(text.to_bytes())?;
        self.strings.c_names[slot] = Some(string).filter(|string| string.is_short());
        Ok(string)
    }

    #[inline(always)]
    pub(super) fn intern(&mut self, bytes: &[u8]) -> Str {
        match Tiny::of(bytes) {
            Some(tiny) => self.intern_tiny(tiny),
            None => self.intern_bytes(bytes),
        }
    }

    #[inline(always)]
    pub(super) fn intern_tiny(&mut self, tiny: Tiny) -> Str {
        let key = tiny.bits | (tiny.len as u128) << 120;
        let slot = ((key as u64 ^ (key >> 64) as u64).wrapping_mul(crate::HashPart::MULTIPLIER)
            >> (64 - RECENT_SLOTS.ilog2())) as usize;
        if let (true, Some(string)) = (self.strings.recent[slot].0 == key, self.strings.recent[slot].1) {
            return string;
        }
        let string = self.find_or_make_tiny(tiny, key);
        self.strings.recent[slot] = (key, Some(string));
        string
    }

    #[inline(never)]
    fn find_or_make_tiny(&mut self, tiny: Tiny, key: u128) -> Str {
        let hash = self.strings.tiny_hasher.hash_one(key) as u32;
        let is_same = |entry: &Interned| entry.hash == hash && entry.string.tiny() == Some(tiny);
        if let Some(found) = self.strings.table.find(widen(hash), is_same) {
            return found.string;
        }
        let string = self.tiny_string(tiny, hash);
        self.strings.insert(string)
    }

    #[inline(never)]
    fn intern_bytes(&mut self, bytes: &[u8]) -> Str {
        let hash = hash_bytes(bytes);
        if let Some(found) =
            self.strings.table.find(widen(hash), |entry| entry.hash == hash && bytes::same(entry.string.bytes(), bytes))
        {
            return found.string;
        }
        let string = self.inline_string(&[bytes], bytes.len(), hash);
        self.strings.insert(string)
    }
}

//! The distinct names and string literals of a chunk.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub const HEAD_BYTES: usize = size_of::<u128>();

/// A text with its first bytes as a number, which for nearly all names is all there is to hash and compare.
#[derive(Clone, Copy)]
pub struct Spelling<'s> {
    pub head: u128,
    pub text: &'s [u8],
}

impl<'s> Spelling<'s> {
    /// `window` starts with the text, and has anything after it.
    #[inline(always)]
    pub fn new(text: &'s [u8], window: &[u8; HEAD_BYTES]) -> Self {
        const MASKS: [u128; HEAD_BYTES + 1] = {
            let (mut masks, mut length) = ([u128::MAX; HEAD_BYTES + 1], 0);
            while length < HEAD_BYTES {
                masks[length] = (1 << (8 * length)) - 1;
                length += 1;
            }
            masks
        };
        Self { head: u128::from_le_bytes(*window) & MASKS[text.len().min(HEAD_BYTES)], text }
    }

    #[inline(always)]
    fn is_short(self) -> bool {
        self.text.len() <= HEAD_BYTES
    }

    #[inline(always)]
    fn hash(self, hasher: &RandomState) -> u64 {
        if self.is_short() { hasher.hash_one(self.head) } else { hasher.hash_one(self.text) }
    }

    #[inline(always)]
    fn is(self, other: Self) -> bool {
        self.head == other.head && self.text.len() == other.text.len() && (self.is_short() || self.text == other.text)
    }
}

pub struct Symbols<'s> {
    by_spelling: HashTable<Symbol>,
    spellings: Vec<Spelling<'s>>,
    hasher: RandomState,
}

impl<'s> Symbols<'s> {
    #[inline(always)]
    pub fn with_capacity(count: usize) -> Self {
        let (by_spelling, spellings) = (HashTable::with_capacity(count), Vec::with_capacity(count));
        Self { by_spelling, spellings, hasher: RandomState::default() }
    }

    #[inline(always)]
    pub fn intern(&mut self, text: &'s [u8]) -> Symbol {
        let (mut window, length) = ([0; HEAD_BYTES], text.len().min(HEAD_BYTES));
        window[..length].copy_from_slice(&text[..length]);
        self.intern_spelling(Spelling::new(text, &window))
    }

    #[inline(always)]
    pub fn intern_spelling(&mut self, spelling: Spelling<'s>) -> Symbol {
        let hash = spelling.hash(&self.hasher);
        let known = self.by_spelling.find(hash, |known| self.spellings[known.index()].is(spelling));
        known.copied().unwrap_or_else(|| self.add(spelling.head, spelling.text, hash))
    }

    /// The parts of the spelling come apart, so that they travel in registers.
    #[inline(never)]
    fn add(&mut self, head: u128, text: &'s [u8], hash: u64) -> Symbol {
        let Self { by_spelling, spellings, hasher } = self;
        let symbol = Symbol(spellings.len() as u32);
        spellings.push(Spelling { head, text });
        by_spelling.insert_unique(hash, symbol, |known| spellings[known.index()].hash(hasher));
        symbol
    }

    pub fn len(&self) -> usize {
        self.spellings.len()
    }

    pub fn bytes(&self) -> usize {
        self.by_spelling.allocation_size() + self.spellings.capacity() * size_of::<Spelling>()
    }

    pub fn text(&self, symbol: Symbol) -> &'s [u8] {
        self.spellings[symbol.index()].text
    }

    /// The text of a symbol that names a variable, label or type.
    pub fn name(&self, symbol: Symbol) -> &'s str {
        str::from_utf8(self.text(symbol)).expect("names are ASCII")
    }
}

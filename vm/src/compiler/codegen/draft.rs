//! The lists of a function while they grow. Their memory is used again, and each function gets copies that just fit.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::bytecode::{ConstId, Constant, Function, Instr, Local, Pc};

/// Longer lists are handed over and not copied, so no large draft is kept.
const MAX_KEPT_ITEMS: usize = 1024;
const MAX_KEPT_BYTES: usize = 128 << 10;
const MAX_SPARE_DRAFTS: usize = 8;

thread_local! {
    #[expect(clippy::vec_box, reason = "a draft changes hands for every function")]
    static SPARE: RefCell<Vec<Box<Draft>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub struct Draft {
    pub code: Vec<Instr>,
    pub lines: Vec<u32>,
    pub constants: Vec<Constant>,
    pub locals: Vec<Local>,
    pub functions: Vec<Rc<Function>>,
    /// Where jumps were emitted.
    pub jumps: Vec<Pc>,
    constant_ids: HashTable<ConstId>,
    hasher: RandomState,
}

/// A constant by its bits, since `0`, `0.0` and `-0.0` are equal but not interchangeable. Equal strings of a chunk are
/// one allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ConstantKey {
    kind: u8,
    bits: u64,
}

impl ConstantKey {
    pub fn of_string(text: &Rc<[u8]>) -> Self {
        Self { kind: b's', bits: text.as_ptr().addr() as u64 }
    }

    #[inline(always)]
    pub fn of(constant: &Constant) -> Self {
        match *constant {
            Constant::Nil => Self { kind: b'n', bits: 0 },
            Constant::Bool(value) => Self { kind: b'b', bits: value.into() },
            Constant::Int(int) => Self { kind: b'i', bits: int as u64 },
            Constant::Float(float) => Self { kind: b'f', bits: float.to_bits() },
            Constant::Str(ref text) | Constant::Data(ref text) => Self::of_string(text),
        }
    }
}

impl Draft {
    pub fn new() -> Box<Self> {
        SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default()
    }

    #[inline(always)]
    pub fn constant(&mut self, key: ConstantKey, make: impl FnOnce() -> Constant) -> ConstId {
        let Self { constants, constant_ids, hasher, .. } = self;
        let hash = hasher.hash_one(key.bits);
        if let Some(&id) = constant_ids.find(hash, |id| ConstantKey::of(&constants[id.index()]) == key) {
            return id;
        }
        let id = ConstId(constants.len() as u32);
        push_with(constants, make);
        constant_ids.insert_unique(hash, id, |id| hasher.hash_one(ConstantKey::of(&constants[id.index()]).bits));
        id
    }

    /// The size of the lists, with the room that they have to grow.
    pub fn bytes(&self) -> usize {
        self.code.capacity() * (size_of::<Instr>() + size_of::<u32>())
            + self.constants.capacity() * size_of::<Constant>()
            + self.locals.capacity() * size_of::<Local>()
            + self.jumps.capacity() * size_of::<Pc>()
            + self.constant_ids.allocation_size()
    }

    /// Makes room for `factor` times as much again, which saves copying it again and again.
    pub fn expect_growth(&mut self, factor: usize) {
        // Memory that is refused now may not be needed.
        _ = self.code.try_reserve_exact(self.code.len() * factor);
        _ = self.lines.try_reserve_exact(self.lines.len() * factor);
        _ = self.constants.try_reserve_exact(self.constants.len() * factor);
    }

    /// Lets constants be repeated if they are so many that finding one would miss the caches.
    pub fn limit_constant_search(&mut self) {
        const MAX_SEARCHED: usize = 32 << 10;
        if self.constant_ids.len() > MAX_SEARCHED {
            self.constant_ids.clear();
        }
    }

    /// Keeps the memory of a draft whose lists have been taken.
    pub fn recycle(mut self: Box<Self>) {
        if self.constant_ids.capacity() <= MAX_KEPT_ITEMS && self.bytes() <= MAX_KEPT_BYTES {
            self.constant_ids.clear();
            self.jumps.clear();
            // A finalizer may compile while its thread ends.
            _ = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MAX_SPARE_DRAFTS {
                    spare.push(self);
                }
            });
        }
    }
}

/// Makes an item in its place. One that is made first and then copied stalls on the narrow stores of its fields.
#[inline(always)]
pub fn push_with<T>(list: &mut Vec<T>, make: impl FnOnce() -> T) {
    list.extend(std::iter::once_with(make));
}

/// Empties a list of a draft into one with no room to spare.
#[inline]
pub fn take<T>(list: &mut Vec<T>) -> Vec<T> {
    if list.len() > MAX_KEPT_ITEMS {
        list.shrink_to_fit();
        return std::mem::take(list);
    }
    let mut exact = Vec::with_capacity(list.len());
    exact.append(list);
    exact
}

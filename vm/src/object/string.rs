//! Strings. Short ones are interned, so two of them are equal only if they are the same object.
//!
//! The bytes of a string follow its head, unless they are too many. Then it is a prefix of a shared buffer, and a
//! concatenation that starts with the whole of a buffer extends it in place: `s = s .. x` is amortised linear.

use std::cell::Cell;
use std::cmp::Ordering;
use std::hash::{BuildHasher, Hasher};
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use foldhash::fast::RandomState;

use super::interner::{MAX_TINY_BYTES, Tiny};
use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::{Raised, Value, Vm, bytes};

const MAX_INLINE_BYTES: usize = 191;

handle! {
    /// A Lua string, which derefs to its bytes.
    Str(StrData)
}

#[repr(C)]
pub(crate) struct StrData {
    bytes: Cell<*const u8>,
    len: usize,
    /// Computed on demand for a long string, where 0 means not yet.
    hash: Cell<u32>,
    /// False for a short string that no hash part has had as a key, which saves a new one a search through cold memory.
    may_be_hashed: Cell<bool>,
}

impl StrData {
    #[inline(always)]
    fn new(bytes: *const u8, len: usize, hash: u32) -> Self {
        Self {
            bytes: Cell::new(bytes),
            len,
            hash: Cell::new(hash),
            may_be_hashed: Cell::new(len > Str::MAX_SHORT_BYTES),
        }
    }
}

/// The head of a shared buffer; `capacity` bytes and one for a NUL follow it.
struct Buffer {
    strings: Cell<usize>,
    used: Cell<usize>,
    capacity: usize,
    /// Whether it came from a concatenation, in which case another is likely.
    joined: bool,
    /// C code holds a pointer and relies on the NUL at `used`.
    sealed: Cell<bool>,
}

impl Buffer {
    const fn allocation_bytes(capacity: usize) -> usize {
        capacity.saturating_add(size_of::<Self>() + 1)
    }
}

impl Object for StrData {
    fn trace(_: NonNull<Self>, _: &mut Marker) {}

    #[inline]
    unsafe fn release(this: NonNull<Self>) {
        let string = Str(this);
        if string.is_short() {
            Vm::while_sweeping(|vm| vm.strings.remove(string));
        } else if let Some(buffer) = string.buffer() {
            buffer.strings.update(|strings| strings - 1);
            if buffer.strings.get() == 0 {
                let (start, bytes) = (string.buffer_start(), Buffer::allocation_bytes(buffer.capacity));
                // SAFETY: this was the buffer's last string.
                unsafe { heap::release_buffer(start, bytes) }
            }
        }
    }
}

impl Str {
    pub const MAX_SHORT_BYTES: usize = 40;
    pub const BYTES_OFFSET: i32 = offset_of!(StrData, bytes) as i32;
    pub const LEN_OFFSET: i32 = offset_of!(StrData, len) as i32;
    pub const MAY_BE_HASHED_OFFSET: i32 = offset_of!(StrData, may_be_hashed) as i32;
    pub const HASH_OFFSET: i32 = offset_of!(StrData, hash) as i32;

    #[inline(always)]
    pub fn is_short(self) -> bool {
        self.data().len <= Self::MAX_SHORT_BYTES
    }

    /// The bytes, which like the string are valid until the next collection.
    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: a string owns, or shares, `len` bytes that never change.
        unsafe { slice::from_raw_parts(self.data().bytes.get(), self.data().len) }
    }

    #[inline(always)]
    pub(crate) fn is(self, other: Self) -> bool {
        self.0 == other.0
    }

    #[inline(always)]
    pub(crate) fn may_be_hashed<'a>(self) -> &'a Cell<bool> {
        &self.data().may_be_hashed
    }

    /// The hash of a short string.
    #[inline(always)]
    pub fn short_hash(self) -> u32 {
        self.data().hash.get()
    }

    #[inline]
    pub(crate) fn hash(self) -> u32 {
        if self.short_hash() == 0 && !self.is_short() {
            self.data().hash.set(hash_bytes(&self));
        }
        self.short_hash()
    }

    #[inline(always)]
    pub(super) fn tiny(self) -> Option<Tiny> {
        // SAFETY: the tail of a tiny string has two words.
        let read = || unsafe { heap::tail::<_, u128>(self.0).read_unaligned() };
        (self.data().len <= MAX_TINY_BYTES).then(|| Tiny { bits: u128::from_le(read()), len: self.data().len })
    }

    fn buffer_start(self) -> *mut u8 {
        self.data().bytes.get().wrapping_sub(size_of::<Buffer>()).cast_mut()
    }

    fn buffer<'a>(self) -> Option<&'a Buffer> {
        // SAFETY: a string that is too long to be inline starts at the first byte of a buffer.
        (self.data().len > MAX_INLINE_BYTES).then(|| unsafe { &*self.buffer_start().cast() })
    }
}

impl std::ops::Deref for Str {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

impl PartialEq for Str {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.is(*other) || (!self.is_short() && self.bytes() == other.bytes())
    }
}

impl Eq for Str {}

/// By bytes, which is the order of the C locale.
impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.tiny(), other.tiny()) {
            (Some(a), Some(b)) => (a.bits.swap_bytes() | a.len as u128).cmp(&(b.bits.swap_bytes() | b.len as u128)),
            _ => self.bytes().cmp(other.bytes()),
        }
    }
}

impl PartialOrd for Str {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::hash::Hash for Str {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(Str::hash(*self));
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

#[inline]
pub(super) fn hash_bytes(bytes: &[u8]) -> u32 {
    static SEED: std::sync::LazyLock<RandomState> = std::sync::LazyLock::new(RandomState::default);
    let mut hasher = SEED.build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}

impl Vm {
    #[inline]
    pub fn string(&mut self, bytes: &[u8]) -> Result<Str, Raised> {
        match *bytes {
            [byte] => Ok(self.single_byte(byte)),
            _ if bytes.len() <= Str::MAX_SHORT_BYTES => Ok(self.intern(bytes)),
            _ => self.join_long(&[bytes], bytes.len(), false),
        }
    }

    /// The string for a name that the program spells out, which is never large.
    pub fn name(&mut self, name: &str) -> Str {
        if name.len() <= Str::MAX_SHORT_BYTES {
            return self.intern(name.as_bytes());
        }
        assert!(name.len() <= MAX_INLINE_BYTES, "a name is short");
        self.inline_string(&[name.as_bytes()], name.len(), 0)
    }

    /// `first` followed by `rest`.
    #[inline]
    pub fn append(&mut self, first: Str, rest: &[u8]) -> Result<Str, Raised> {
        if let Some(tiny) = first.tiny().and_then(|first| first.followed_by(Tiny::of(rest)?)) {
            return Ok(self.intern_tiny(tiny));
        }
        let len = first.len() + rest.len();
        if len <= Str::MAX_SHORT_BYTES {
            let mut bytes = [0; Str::MAX_SHORT_BYTES + 1];
            // SAFETY: there is room for `len` bytes and a NUL.
            unsafe { write_parts(bytes.as_mut_ptr(), &[&first, rest]) };
            return Ok(self.intern(&bytes[..len]));
        }
        match first.buffer() {
            Some(buffer) if buffer.used.get() == first.len() && len <= buffer.capacity && !buffer.sealed.get() => {
                // SAFETY: the bytes past `used` belong to no string, and there is room.
                unsafe { write_parts(first.data().bytes.get().add(first.len()).cast_mut(), &[rest]) };
                buffer.used.set(len);
                Ok(self.buffered_string(first.data().bytes.get(), len))
            }
            Some(buffer) if buffer.joined => self.join_long(&[&first, rest], len + len / 2, true),
            _ => self.join_long(&[&first, rest], len, true),
        }
    }

    /// The concatenation of values that are all strings or unsigned integers, if it is tiny.
    #[inline(always)]
    pub(crate) fn join_tiny(&mut self, parts: &[Value]) -> Option<Str> {
        let mut joined = Tiny { bits: 0, len: 0 };
        for part in parts {
            joined = joined.followed_by(match part.as_str() {
                Some(string) => string.tiny()?,
                None => Tiny::of_digits(part.as_int()?)?,
            })?;
        }
        Some(self.intern_tiny(joined))
    }

    /// The bytes of `string` followed by a NUL, for as long as the string lives.
    #[inline(always)]
    pub fn c_string(&mut self, string: Str) -> Result<*const u8, Raised> {
        if string.buffer().is_some() { self.seal(string) } else { Ok(string.as_ptr()) }
    }

    #[inline(never)]
    fn seal(&mut self, string: Str) -> Result<*const u8, Raised> {
        if let Some(buffer) = string.buffer()
            && buffer.used.get() != string.len()
        {
            // The copy takes over this string's share of the old buffer, and gives it up when it is swept.
            let copy = self.join_long(&[&string], string.len(), false)?;
            string.data().bytes.swap(&copy.data().bytes);
        }
        string.buffer().inspect(|buffer| buffer.sealed.set(true));
        Ok(string.as_ptr())
    }

    #[inline(always)]
    pub(super) fn tiny_string(&mut self, tiny: Tiny, hash: u32) -> Str {
        let string = self.new_inline_string(SizeClass::holding(2), tiny.len, hash);
        // SAFETY: the tail has two words.
        unsafe { heap::tail::<_, u128>(string.0).write_unaligned(tiny.bits.to_le()) };
        string
    }

    /// The caller fills in the bytes.
    #[inline(always)]
    fn new_inline_string(&mut self, class: SizeClass, len: usize, hash: u32) -> Str {
        let string = Str(self.allocate(class, StrData::new(ptr::null(), len, hash)));
        string.data().bytes.set(heap::tail(string.0));
        string
    }

    #[inline(never)]
    pub(super) fn inline_string(&mut self, parts: &[&[u8]], len: usize, hash: u32) -> Str {
        let string = self.new_inline_string(SizeClass::holding(len / 8 + 1), len, hash);
        // SAFETY: the tail has room for `len` bytes and a NUL.
        unsafe { write_parts(heap::tail(string.0), parts) };
        string
    }

    fn join_long(&mut self, parts: &[&[u8]], capacity: usize, joined: bool) -> Result<Str, Raised> {
        let len = parts.iter().map(|part| part.len()).sum();
        if len <= MAX_INLINE_BYTES {
            return Ok(self.inline_string(parts, len, 0));
        }
        let buffer = self.allocate_buffer(Buffer::allocation_bytes(capacity))?.cast::<Buffer>();
        // SAFETY: the allocation has room for the head, `capacity >= len` bytes and a NUL.
        unsafe {
            buffer.write(Buffer {
                strings: Cell::new(0),
                used: Cell::new(len),
                capacity,
                joined,
                sealed: Cell::new(false),
            });
            let bytes = buffer.add(1).cast().as_ptr();
            write_parts(bytes, parts);
            Ok(self.buffered_string(bytes, len))
        }
    }

    fn buffered_string(&mut self, bytes: *const u8, len: usize) -> Str {
        let string = Str(self.allocate(SizeClass::holding(0), StrData::new(bytes, len, 0)));
        string.buffer().expect("too long to be inline").strings.update(|strings| strings + 1);
        string
    }
}

/// # Safety
/// `target` must have room for the parts and a NUL, and overlap none of them.
#[inline]
unsafe fn write_parts(mut target: *mut u8, parts: &[&[u8]]) {
    // SAFETY: the caller's promise.
    unsafe {
        for part in parts {
            bytes::copy(part, target);
            target = target.add(part.len());
        }
        target.write(0);
    }
}

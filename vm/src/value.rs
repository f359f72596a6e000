//! Lua values: a payload and a tag.
//!
//! A value does not keep its object alive. It is valid until the next collection, which happens only while no Rust
//! frame holds one: values are not `Send`, and everything that outlives a collection must be.

use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr::NonNull;

use strum::VariantArray;

use crate::bytecode::NumKind;
use crate::number::{self, Number};
use crate::{Closure, Native, Str, Table, Thread, TypedArray, Userdata};

/// The representation of a value. Everything from `Str` on is an object on the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
#[repr(u8)]
pub enum Tag {
    Nil,
    False,
    True,
    Int,
    Float,
    LightUserdata,
    Str,
    Table,
    Closure,
    Native,
    Userdata,
    Thread,
    IntArray,
    FloatArray,
}

impl Tag {
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.first_chunk().expect("the same length");

    /// Whether the payload means anything. That of nil and of booleans may hold any bits.
    #[inline]
    pub const fn has_payload(self) -> bool {
        self as u8 > Self::True as u8
    }

    #[inline]
    pub const fn is_object(self) -> bool {
        self as u8 >= Self::Str as u8
    }

    pub const fn of_number(kind: NumKind) -> Self {
        match kind {
            NumKind::Int => Self::Int,
            NumKind::Float => Self::Float,
        }
    }

    pub const fn of_array(kind: NumKind) -> Self {
        match kind {
            NumKind::Int => Self::IntArray,
            NumKind::Float => Self::FloatArray,
        }
    }

    /// What `type` returns.
    pub const fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::False | Self::True => "boolean",
            Self::Int | Self::Float => "number",
            Self::Str => "string",
            Self::Table | Self::IntArray | Self::FloatArray => "table",
            Self::Closure | Self::Native => "function",
            Self::LightUserdata | Self::Userdata => "userdata",
            Self::Thread => "thread",
        }
    }
}

/// A set of tags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct TagSet(pub u16);

impl TagSet {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self((1 << Tag::ALL.len()) - 1);
    pub const BOOLEAN: Self = Self::of(Tag::False).with(Tag::True);
    pub const FALSY: Self = Self::of(Tag::Nil).with(Tag::False);
    pub const NUMBER: Self = Self::of(Tag::Int).with(Tag::Float);

    pub const fn of(tag: Tag) -> Self {
        Self(1 << tag as u8)
    }

    pub const fn with(self, tag: Tag) -> Self {
        self.union(Self::of(tag))
    }

    pub const fn without(self, tag: Tag) -> Self {
        self.minus(Self::of(tag))
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn minus(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub const fn contains(self, tag: Tag) -> bool {
        self.0 as u32 & (1 << tag as u8) != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn is_within(self, other: Self) -> bool {
        self.minus(other).is_empty()
    }

    /// The member of a set of one.
    pub const fn only(self) -> Option<Tag> {
        if self.0.is_power_of_two() { Some(Tag::ALL[self.0.trailing_zeros() as usize]) } else { None }
    }

    pub fn iter(self) -> impl Iterator<Item = Tag> {
        Tag::ALL.into_iter().filter(move |&tag| self.contains(tag))
    }
}

/// Any Lua value. `==` is raw equality.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Value {
    payload: u64,
    tag: Tag,
    not_send: PhantomData<*const ()>,
}

const _: () = assert!(size_of::<Value>() == 16);

/// A [`Value`] taken apart for matching.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    LightUserdata(usize),
    Str(Str),
    Table(Table),
    Closure(Closure),
    Native(Native),
    Userdata(Userdata),
    Thread(Thread),
    Array(TypedArray),
}

impl Value {
    pub const TAG_OFFSET: i32 = offset_of!(Self, tag) as i32;
    pub const NIL: Self = Self::plain(Tag::Nil, 0);

    #[inline(always)]
    const fn plain(tag: Tag, payload: u64) -> Self {
        Self { payload, tag, not_send: PhantomData }
    }

    /// # Safety
    /// If `tag` is that of an object, `payload` must be the address of a live object of that kind.
    #[inline(always)]
    pub const unsafe fn from_parts(tag: Tag, payload: u64) -> Self {
        Self::plain(tag, payload)
    }

    pub fn light_userdata(address: usize) -> Self {
        Self::plain(Tag::LightUserdata, address as u64)
    }

    /// Reads the two parts separately: one wide load after narrow stores would defeat store forwarding.
    ///
    /// # Safety
    /// `slot` must hold a value.
    #[inline(always)]
    pub(crate) unsafe fn load(slot: *const Self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::plain((*slot).tag, (*slot).payload) }
    }

    /// # Safety
    /// `slot` must be writable.
    #[inline(always)]
    pub(crate) unsafe fn store(self, slot: *mut Self) {
        // SAFETY: the caller's promise.
        unsafe {
            (*slot).payload = self.payload;
            (*slot).tag = self.tag;
        }
    }

    #[inline(always)]
    pub const fn tag(self) -> Tag {
        self.tag
    }

    #[inline(always)]
    pub const fn payload(self) -> u64 {
        self.payload
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.tag == Tag::Nil
    }

    #[inline(always)]
    pub fn is_truthy(self) -> bool {
        self.tag > Tag::False
    }

    #[inline]
    pub fn is_function(self) -> bool {
        matches!(self.tag, Tag::Closure | Tag::Native)
    }

    pub const fn type_name(self) -> &'static str {
        self.tag.type_name()
    }

    #[inline(always)]
    pub fn as_int(self) -> Option<i64> {
        (self.tag == Tag::Int).then_some(self.payload as i64)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        (self.tag == Tag::Float).then_some(f64::from_bits(self.payload))
    }

    #[inline(always)]
    pub fn as_number(self) -> Option<Number> {
        match self.tag {
            Tag::Int => Some(Number::Int(self.payload as i64)),
            Tag::Float => Some(Number::Float(f64::from_bits(self.payload))),
            _ => None,
        }
    }

    /// A number, or the number that a string spells.
    #[inline]
    pub fn to_number(self) -> Option<Number> {
        self.as_number().or_else(|| number::parse(&self.as_str()?))
    }

    #[inline]
    pub fn as_array(self) -> Option<TypedArray> {
        // SAFETY: the tag says that the payload is a typed array.
        matches!(self.tag, Tag::IntArray | Tag::FloatArray).then(|| unsafe { TypedArray::from_address(self.payload) })
    }

    /// The address that `%p` prints.
    pub fn address(self) -> Option<usize> {
        (self.tag >= Tag::LightUserdata).then_some(self.payload as usize)
    }

    #[inline(always)]
    pub(crate) fn object(self) -> Option<NonNull<()>> {
        // SAFETY: the payload of an object is its address.
        self.tag.is_object().then(|| unsafe { NonNull::new_unchecked(self.payload as *mut ()) })
    }

    /// Whether the two have the same representation. Unlike `==`, this tells `1` from `1.0`, and NaN is itself.
    #[inline(always)]
    pub fn is_identical(self, other: Self) -> bool {
        self.tag == other.tag && (self.payload == other.payload || !self.tag.has_payload())
    }

    #[inline]
    pub fn view(self) -> View {
        let bits = self.payload;
        // SAFETY: each tag says which kind of object the payload is.
        unsafe {
            match self.tag {
                Tag::Nil => View::Nil,
                Tag::False | Tag::True => View::Bool(self.is_truthy()),
                Tag::Int => View::Int(bits as i64),
                Tag::Float => View::Float(f64::from_bits(bits)),
                Tag::LightUserdata => View::LightUserdata(bits as usize),
                Tag::Str => View::Str(Str::from_address(bits)),
                Tag::Table => View::Table(Table::from_address(bits)),
                Tag::Closure => View::Closure(Closure::from_address(bits)),
                Tag::Native => View::Native(Native::from_address(bits)),
                Tag::Userdata => View::Userdata(Userdata::from_address(bits)),
                Tag::Thread => View::Thread(Thread::from_address(bits)),
                Tag::IntArray | Tag::FloatArray => View::Array(TypedArray::from_address(bits)),
            }
        }
    }
}

impl PartialEq for Value {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (*self, *other);
        if a.tag != b.tag {
            return matches!((a.as_number(), b.as_number()), (Some(x), Some(y)) if number::compare(x, y).is_some_and(|order| order.is_eq()));
        }
        match a.tag {
            Tag::Float => a.as_float() == b.as_float(),
            Tag::Str => a.as_str() == b.as_str(),
            _ => a.is_identical(b),
        }
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.view().fmt(formatter)
    }
}

macro_rules! object_conversions {
    ($($kind:ident $accessor:ident)*) => {$(
        impl From<$kind> for Value {
            #[inline(always)]
            fn from(object: $kind) -> Self {
                Self::plain(Tag::$kind, object.address())
            }
        }

        impl Value {
            #[inline(always)]
            pub fn $accessor(self) -> Option<$kind> {
                // SAFETY: the tag says that the payload is this kind of object.
                (self.tag == Tag::$kind).then(|| unsafe { $kind::from_address(self.payload) })
            }
        }
    )*};
}

object_conversions! {
    Str as_str
    Table as_table
    Closure as_closure
    Native as_native
    Userdata as_userdata
    Thread as_thread
}

impl From<TypedArray> for Value {
    fn from(array: TypedArray) -> Self {
        Self::plain(Tag::of_array(array.kind()), array.address())
    }
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(value: bool) -> Self {
        Self::plain(if value { Tag::True } else { Tag::False }, 0)
    }
}

impl From<i64> for Value {
    #[inline(always)]
    fn from(int: i64) -> Self {
        Self::plain(Tag::Int, int as u64)
    }
}

impl From<f64> for Value {
    #[inline(always)]
    fn from(float: f64) -> Self {
        Self::plain(Tag::Float, float.to_bits())
    }
}

impl From<Number> for Value {
    #[inline(always)]
    fn from(number: Number) -> Self {
        match number {
            Number::Int(int) => int.into(),
            Number::Float(float) => float.into(),
        }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    #[inline(always)]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NIL, Into::into)
    }
}

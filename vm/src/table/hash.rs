//! The hash part: nodes in insertion order, chained from a power-of-two array of buckets.
//!
//! Removing a key leaves its node, with a nil value, until the next rebuild, so `next` can still find its place. The
//! collector does not trace such a key; it is only ever compared by address.

use std::cell::Cell;
use std::mem::offset_of;
use std::ptr::NonNull;

use super::Table;
use crate::heap::MIN_BYTES_GROWN_IN_PLACE;
use crate::{Raised, Tag, Value, Vm, heap};

const MAX_NODES: u32 = 1 << 27;
const MAX_RESCANNED_NODES: u32 = 64;
const NODES_AHEAD: usize = 24;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct HashPart(NonNull<Head>);

/// The nodes follow. The buckets, twice as many, come before it, going down.
#[repr(C)]
struct Head {
    /// The number of buckets less one.
    mask: u32,
    used: Cell<u32>,
    /// No node before this has a value, so that draining a table with `next` is linear.
    first_live: Cell<u32>,
    capacity: u32,
}

/// It starts as a `Value` does. Links are byte offsets from the head, with 0 for none.
#[repr(C)]
struct Node {
    value: Cell<u64>,
    value_tag: Cell<Tag>,
    /// Nil once the key has moved elsewhere, so that `next` does not take this for its place.
    key_tag: Cell<Tag>,
    next: u32,
    key: u64,
}

const _: () = assert!(offset_of!(Node, value_tag) as i32 == Value::TAG_OFFSET);

impl Node {
    #[inline(always)]
    fn value(&self) -> Value {
        // SAFETY: the two parts were stored together, and a value that is not nil is traced.
        unsafe { Value::from_parts(self.value_tag.get(), self.value.get()) }
    }

    #[inline(always)]
    fn set_value(&self, value: Value) {
        self.value.set(value.payload());
        self.value_tag.set(value.tag());
    }

    #[inline(always)]
    fn entry(&self) -> Option<(Value, Value)> {
        // SAFETY: the key of a value that is not nil is traced.
        (!self.value().is_nil()).then(|| (unsafe { Value::from_parts(self.key_tag.get(), self.key) }, self.value()))
    }
}

#[inline(always)]
fn key_bits(key: Value) -> u64 {
    if key.tag().has_payload() { key.payload() } else { 0 }
}

#[inline(always)]
fn hash_of(key: Value) -> u32 {
    if let Some(string) = key.as_str() {
        return string.hash();
    }
    let product = key_bits(key).wrapping_mul(HashPart::MULTIPLIER);
    ((product ^ product >> 32).wrapping_mul(HashPart::MULTIPLIER) >> 32) as u32
}

impl HashPart {
    pub const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
    pub const MASK_OFFSET: i32 = offset_of!(Head, mask) as i32;
    pub const USED_OFFSET: i32 = offset_of!(Head, used) as i32;
    pub const NODES_OFFSET: i32 = size_of::<Head>() as i32;
    pub const NODE_BYTES: i32 = size_of::<Node>() as i32;
    pub const NODE_KEY_OFFSET: i32 = offset_of!(Node, key) as i32;
    pub const NODE_KEY_TAG_OFFSET: i32 = offset_of!(Node, key_tag) as i32;
    pub const NODE_NEXT_OFFSET: i32 = offset_of!(Node, next) as i32;
    /// A rebuild leaves at least a third of the nodes in use.
    pub(super) const MAX_BYTES_PER_ENTRY: usize = 3 * (size_of::<Node>() + Self::bucket_bytes(1));

    const fn bucket_bytes(capacity: u32) -> usize {
        capacity as usize * 2 * size_of::<u32>()
    }

    const fn bytes(capacity: u32) -> usize {
        Self::bucket_bytes(capacity) + size_of::<Head>() + capacity as usize * size_of::<Node>()
    }

    fn new(vm: &mut Vm, capacity: u32) -> Result<Self, Raised> {
        let buffer = vm.allocate_buffer(Self::bytes(capacity))?;
        // SAFETY: that is its size.
        Ok(unsafe { Self::empty_in(buffer, capacity) })
    }

    /// Leaves the memory of the nodes as it is.
    ///
    /// # Safety
    /// `buffer` must have the size for `capacity`.
    unsafe fn empty_in(buffer: NonNull<u8>, capacity: u32) -> Self {
        // SAFETY: the buffer has room for the buckets and the head.
        unsafe {
            buffer.write_bytes(0, Self::bucket_bytes(capacity));
            let head = buffer.add(Self::bucket_bytes(capacity)).cast();
            head.write(Head { mask: capacity * 2 - 1, used: Cell::new(0), first_live: Cell::new(0), capacity });
            Self(head)
        }
    }

    /// Drops the removed keys, in the same memory or an extension of it.
    ///
    /// # Safety
    /// The part must be large, and `capacity` at least its own. It is gone unless this fails.
    unsafe fn rebuild_in_place(self, vm: &mut Vm, capacity: u32) -> Result<Self, Raised> {
        let nodes_offset = |capacity| Self::bucket_bytes(capacity) + size_of::<Head>();
        let (old_capacity, used) = (self.head().capacity, self.nodes().len());
        let (buffer, bytes) = self.buffer();
        // SAFETY: the nodes move clear of the new buckets and head first, and each is read before `push` reaches it.
        unsafe {
            let buffer = vm.grow_buffer(buffer, bytes, Self::bytes(capacity))?;
            let nodes = buffer.add(nodes_offset(capacity)).cast::<Node>();
            nodes.copy_from(buffer.add(nodes_offset(old_capacity)).cast(), used);
            let hash = Self::empty_in(buffer, capacity);
            for index in 0..used {
                // Buckets are met in no order, and each would be a wait for memory.
                if index + NODES_AHEAD < used
                    && let Some((key, _)) = nodes.add(index + NODES_AHEAD).as_ref().entry()
                {
                    heap::prefetch(hash.bucket(hash_of(key)), 0);
                }
                nodes.add(index).read().entry().inspect(|&(key, value)| hash.push(key, value));
            }
            Ok(hash)
        }
    }

    #[inline]
    pub(super) fn buffer(self) -> (*mut u8, usize) {
        let capacity = self.head().capacity;
        (self.0.as_ptr().cast::<u8>().wrapping_sub(Self::bucket_bytes(capacity)), Self::bytes(capacity))
    }

    #[inline(always)]
    fn head<'a>(self) -> &'a Head {
        // SAFETY: callers let go of a part before its table replaces it.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn nodes<'a>(self) -> &'a [Node] {
        // SAFETY: `used` nodes follow the head.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(1).cast(), self.head().used.get() as usize) }
    }

    #[inline(always)]
    fn bucket<'a>(self, hash: u32) -> &'a Cell<u32> {
        // SAFETY: the mask keeps the index among the buckets.
        unsafe { &*self.0.as_ptr().cast::<Cell<u32>>().offset(!((hash & self.head().mask) as isize)) }
    }

    #[inline(always)]
    fn search<'a>(self, hash: u32, matches: impl Fn(&Node) -> bool) -> Option<&'a Node> {
        let mut link = self.bucket(hash).get();
        while link != 0 {
            // SAFETY: a link is the offset of a node in use.
            let node = unsafe { &*self.0.as_ptr().byte_add(link as usize).cast::<Node>() };
            if matches(node) {
                return Some(node);
            }
            link = node.next;
        }
        None
    }

    /// `key` is not a float with an integer value.
    #[inline(always)]
    fn find<'a>(self, key: Value) -> Option<&'a Node> {
        match key.as_str() {
            Some(string) if !string.may_be_hashed().get() => return None,
            Some(string) if !string.is_short() => return self.find_long(key),
            _ => {}
        }
        self.search(hash_of(key), |node| node.key == key_bits(key) && node.key_tag.get() == key.tag())
    }

    #[inline(never)]
    fn find_long<'a>(self, key: Value) -> Option<&'a Node> {
        self.search(hash_of(key), |node| match node.entry() {
            Some((other, _)) => other == key,
            None => node.key == key.payload() && node.key_tag.get() == Tag::Str,
        })
    }

    #[inline(always)]
    pub(super) fn get(self, key: Value) -> Value {
        self.find(key).map_or(Value::NIL, Node::value)
    }

    /// Removes a key that is moving to the array part.
    pub(super) fn take(self, key: Value) -> Value {
        let Some(node) = self.find(key) else { return Value::NIL };
        let value = node.value();
        node.set_value(Value::NIL);
        node.key_tag.set(Tag::Nil);
        value
    }

    /// Sets the value of a key that has a node, unless that is far among the removed ones that `next` skips, and is dropped.
    #[inline(always)]
    pub(super) fn update(self, key: Value, value: Value) -> bool {
        let Some(node) = self.find(key) else { return false };
        if node.value().is_nil() {
            if self.position(node) + MAX_RESCANNED_NODES < self.head().first_live.get() {
                node.key_tag.set(Tag::Nil);
                return false;
            }
            self.head().first_live.update(|first| first.min(self.position(node)));
        }
        node.set_value(value);
        true
    }

    /// Adds a key that has no node. There must be room.
    #[inline(always)]
    pub(super) fn push(self, key: Value, value: Value) {
        let used = self.head().used.get();
        assert!(used < self.head().capacity);
        key.as_str().inspect(|string| string.may_be_hashed().set(true));
        let link = (size_of::<Head>() + used as usize * size_of::<Node>()) as u32;
        let node = Node {
            value: Cell::new(value.payload()),
            value_tag: Cell::new(value.tag()),
            key_tag: Cell::new(key.tag()),
            next: self.bucket(hash_of(key)).replace(link),
            key: key_bits(key),
        };
        // SAFETY: the node is within the capacity.
        unsafe { self.0.as_ptr().byte_add(link as usize).cast::<Node>().write(node) };
        self.head().used.set(used + 1);
    }

    #[inline(always)]
    fn position(self, node: &Node) -> u32 {
        ((std::ptr::from_ref(node).addr() - self.nodes().as_ptr().addr()) / size_of::<Node>()) as u32
    }

    pub(super) fn position_of(self, key: Value) -> Option<u32> {
        self.find(key).map(|node| self.position(node))
    }

    /// The first entry at or after `position`.
    #[inline(always)]
    pub(super) fn entry_from(self, position: u32) -> Option<(u32, Value, Value)> {
        let first_live = &self.head().first_live;
        let mut rest = self.nodes().iter().enumerate().skip(position.max(first_live.get()) as usize);
        let found = rest.find_map(|(index, node)| node.entry().map(|(key, value)| (index as u32, key, value)));
        if position == 0 {
            first_live.set(found.map_or(self.head().used.get(), |(index, ..)| index));
        }
        found
    }

    pub(super) fn entries(self) -> impl Iterator<Item = (Value, Value)> {
        self.nodes().iter().filter_map(Node::entry)
    }

    /// Visits each entry, and removes those for which `keep` returns false.
    #[inline(always)]
    pub(super) fn retain(self, mut keep: impl FnMut(Value, Value) -> bool) {
        for node in self.nodes() {
            if node.entry().is_some_and(|(key, value)| !keep(key, value)) {
                node.set_value(Value::NIL);
            }
        }
    }
}

impl Table {
    /// Sets a key that belongs in the hash part, unless a rebuild finds that it now belongs in the array part.
    #[inline(always)]
    pub(super) fn set_hashed(self, vm: &mut Vm, key: Value, value: Value) -> Result<(), Raised> {
        match self.hash() {
            Some(hash) if hash.update(key, value) => {}
            _ if value.is_nil() => {}
            Some(hash) if hash.head().used.get() < hash.head().capacity => hash.push(key, value),
            _ => return self.grow_and_set(vm, key, value),
        }
        Ok(())
    }

    #[inline(never)]
    fn grow_and_set(self, vm: &mut Vm, key: Value, value: Value) -> Result<(), Raised> {
        if let Some(index) = key.as_int()
            && let Some(end) = self.dense_end(index)
        {
            self.extend_absorbing(vm, end)?;
            let in_array = (index as u64) <= self.array_end().into();
            self.rebuild_hash_or_drop(vm, (!in_array).into())?;
            return self.set_int(vm, index, value);
        }
        self.rebuild_hash(vm, 1)?.push(key, value);
        Ok(())
    }

    /// The furthest end up to which the integer keys past the array part, with `new`, fill over half of the indices.
    fn dense_end(self, new: i64) -> Option<u32> {
        let first = self.array_end().max(1);
        // Bin n has the keys whose distance from `first` takes n bits: their number, and the highest.
        let mut bins = [(0u32, 0u32); 31];
        let keys = self.hash().into_iter().flat_map(HashPart::entries).filter_map(|(key, _)| key.as_int());
        for distance in keys.chain([new]).filter_map(|key| u32::try_from(key.checked_sub(first.into())?).ok()) {
            if let Some((count, highest)) = bins.get_mut((u32::BITS - distance.leading_zeros()) as usize) {
                *count += 1;
                *highest = distance.max(*highest);
            }
        }
        let mut total = 0;
        let dense = bins.iter().filter(|(count, highest)| {
            total += count;
            *count > 0 && total * 2 > highest + 1
        });
        dense.last().map(|(_, highest)| first + highest + 1)
    }

    fn rebuild_hash_or_drop(self, vm: &mut Vm, extra: u32) -> Result<(), Raised> {
        if extra == 0 && self.hash().is_none_or(|hash| hash.entries().next().is_none()) {
            self.replace_hash(vm, None);
            return Ok(());
        }
        self.rebuild_hash(vm, extra).map(drop)
    }

    /// Replaces the hash part with one that has no removed keys and room for `extra` more.
    pub(super) fn rebuild_hash(self, vm: &mut Vm, extra: u32) -> Result<HashPart, Raised> {
        let entries = || self.hash().into_iter().flat_map(HashPart::entries);
        let live = entries().count() as u32;
        // The spare third keeps a table whose keys come and go from being rebuilt at every insertion.
        let capacity = (live + live / 2 + extra).max(4).next_power_of_two();
        if capacity > MAX_NODES {
            return Err(vm.out_of_memory());
        }
        if let Some(old) = self.hash()
            && (MIN_BYTES_GROWN_IN_PLACE..=HashPart::bytes(capacity)).contains(&old.buffer().1)
        {
            // SAFETY: the sizes have just been checked, and the table lets go of the old part.
            let hash = unsafe { old.rebuild_in_place(vm, capacity) }?;
            self.data().hash.set(Some(hash));
            return Ok(hash);
        }
        let hash = HashPart::new(vm, capacity)?;
        entries().for_each(|(key, value)| hash.push(key, value));
        self.replace_hash(vm, Some(hash));
        Ok(hash)
    }

    fn replace_hash(self, vm: &mut Vm, hash: Option<HashPart>) {
        if let Some((buffer, bytes)) = self.data().hash.replace(hash).map(HashPart::buffer) {
            // SAFETY: the table owned the old part.
            unsafe { vm.free_buffer(buffer, bytes) }
        }
    }
}

//! The array part, and the border that `#` finds.
//!
//! Where a key goes depends on the part's end and never on its capacity, so learned sizes change no border or order.

use super::{Flag, HashPart, Table};
use crate::heap::MIN_BYTES_GROWN_IN_PLACE;
use crate::{Raised, Tag, Value, Vm};

const MAX_CAPACITY: u32 = 1 << 31;
/// Nothing can interrupt the filling of a run.
const MAX_RUN_END: u64 = 1 << 26;

/// From this size on, an array that would grow moves to the hash part if it is mostly nil, as a queue's becomes.
const SPARSE_CHECK_CAPACITY: u32 = 1024;

const LINE_BYTES: usize = 64;

pub(super) const fn tag_bytes(capacity: u32) -> usize {
    (capacity as usize).next_multiple_of(8)
}

pub(super) const fn array_bytes(capacity: u32) -> usize {
    tag_bytes(capacity) + capacity as usize * 8
}

/// How far an array may start into its buffer. Buffers of one size lie a round number of cache lines apart, so a column
/// of a matrix would otherwise crowd into a few sets of the cache. It fits in what the allocator rounds the size up by.
const fn stagger_bytes(capacity: u32) -> usize {
    let slack = capacity.saturating_sub(64) as usize;
    (if slack < 4096 { slack } else { 4096 }) / LINE_BYTES * LINE_BYTES
}

const fn buffer_bytes(capacity: u32) -> usize {
    array_bytes(capacity) + stagger_bytes(capacity)
}

impl Table {
    /// One past the highest index of the array part.
    #[inline(always)]
    pub fn array_end(self) -> u32 {
        self.data().array_end.get()
    }

    #[inline(always)]
    pub(super) fn array_capacity(self) -> u32 {
        self.data().array_capacity.get()
    }

    #[inline(always)]
    fn tag_at(self, index: u32) -> *mut Tag {
        self.data().array.get().cast::<Tag>().wrapping_offset(!(index as isize))
    }

    /// Reads the array part, which must hold `index`.
    #[inline(always)]
    pub fn element(self, index: u32) -> Value {
        assert!(index < self.array_end());
        // SAFETY: elements below the end are initialised.
        unsafe { Value::from_parts(*self.tag_at(index), *self.data().array.get().add(index as usize)) }
    }

    /// Writes the array part, which must hold `index`.
    #[inline(always)]
    pub fn set_element(self, index: u32, value: Value) {
        if self.has(Flag::Draining) { self.set_while_draining(index, value) } else { self.write_element(index, value) }
    }

    #[inline(always)]
    pub(super) fn write_element(self, index: u32, value: Value) {
        assert!(index < self.array_end());
        // SAFETY: the end is within the capacity.
        unsafe {
            let (tag, payload) = (self.tag_at(index), self.data().array.get().add(index as usize));
            *tag = value.tag();
            *payload = value.payload();
        }
    }

    /// The tags of the array part, from the highest index down. They are valid until the table changes.
    #[inline]
    pub fn array_tags<'a>(self) -> &'a [Tag] {
        let Some(last) = self.array_end().checked_sub(1) else { return &[] };
        // SAFETY: tags below the end are initialised.
        unsafe { std::slice::from_raw_parts(self.tag_at(last), self.array_end() as usize) }
    }

    /// The array part from index 0 up. The table may not change meanwhile.
    #[inline(always)]
    pub(super) fn elements(self) -> impl Iterator<Item = Value> {
        let payloads = self.data().array.get();
        // SAFETY: elements below the end are initialised.
        (0..self.array_end() as usize).map(move |index| unsafe {
            Value::from_parts(*payloads.cast::<Tag>().sub(index + 1), *payloads.add(index))
        })
    }

    /// Runs `work` on the payloads of elements 1 to `count`, if they are in the array part and all have the tag `tag`.
    ///
    /// # Safety
    /// `work` may not use the table, and if `tag` is that of an object it may only permute the payloads.
    pub unsafe fn with_uniform_payloads<R>(
        self,
        count: u32,
        tag: Tag,
        work: impl FnOnce(&mut [u64]) -> R,
    ) -> Option<R> {
        let uniform = count < self.array_end()
            && self.array_tags().iter().rev().skip(1).take(count as usize).all(|&other| other == tag);
        // SAFETY: the elements are initialised, and the caller keeps them valid.
        uniform.then(|| work(unsafe { std::slice::from_raw_parts_mut(self.data().array.get().add(1), count as usize) }))
    }

    /// Copies `count` elements from the array part of `source`, which may be this table. The parts must hold the ranges.
    pub fn copy_elements(self, source: Self, from: u32, to: u32, count: u32) {
        let Some(last) = count.checked_sub(1) else { return };
        let holds = |table: Self, first: u32| u64::from(first) + u64::from(last) < table.array_end().into();
        assert!(holds(source, from) && holds(self, to));
        self.set_flag(Flag::Draining, false);
        // SAFETY: both ranges are below the end.
        unsafe {
            self.data()
                .array
                .get()
                .add(to as usize)
                .copy_from(source.data().array.get().add(from as usize), count as usize);
            self.tag_at(to + last).copy_from(source.tag_at(from + last), count as usize);
        }
    }

    /// Appends without a call, if `index` is the end, there is room and no later key can be in the hash part.
    #[inline(always)]
    pub(crate) fn try_append(self, index: i64, value: Value) -> bool {
        let end = self.array_end();
        let fits = index == end.into() && end < self.array_capacity() && self.hash().is_none() && !value.is_nil();
        if fits {
            self.data().array_end.set(end + 1);
            self.write_element(end, value);
        }
        fits
    }

    #[inline(always)]
    pub fn set_int(self, vm: &mut Vm, index: i64, value: Value) -> Result<(), Raised> {
        if (index as u64) < self.array_end().into() {
            self.set_element(index as u32, value);
            return Ok(());
        }
        if self.try_append(index, value) { Ok(()) } else { self.set_past_end(vm, index, value) }
    }

    #[inline(never)]
    fn set_past_end(self, vm: &mut Vm, index: i64, value: Value) -> Result<(), Raised> {
        let end = self.array_end();
        // A long array may skip a few indices. A short one may not, or `#` would count what the reference does not.
        let reach = end.max(1) + if self.hash().is_none() { (end / 8).min(16) } else { 0 };
        if value.is_nil()
            || index as u64 > reach.min(MAX_CAPACITY - 1).into()
            || self.shed_if_sparse(vm, index as u32)?
        {
            return self.set_hashed(vm, index.into(), value);
        }
        self.extend_to(vm, index as u32 + 1)?;
        self.set_element(index as u32, value);
        self.absorb_followers(vm)
    }

    /// Makes room for the items of a constructor, up to index `last`, which then is the border if it is not nil.
    #[inline]
    pub fn extend_list(self, vm: &mut Vm, last: u32) -> Result<(), Raised> {
        if last < self.array_end() {
            return Ok(());
        }
        self.reserve_elements(vm, last)?;
        self.extend_absorbing(vm, last + 1)
    }

    /// Extends the array part over keys that the hash part may hold.
    pub(super) fn extend_absorbing(self, vm: &mut Vm, end: u32) -> Result<(), Raised> {
        let added = self.array_end()..end;
        self.extend_to(vm, end)?;
        if let Some(hash) = self.hash() {
            added.for_each(|index| self.set_element(index, hash.take(i64::from(index).into())));
            self.absorb_followers(vm)?;
        }
        Ok(())
    }

    fn absorb_followers(self, vm: &mut Vm) -> Result<(), Raised> {
        let Some(hash) = self.hash() else { return Ok(()) };
        loop {
            let end = self.array_end();
            let key = Value::from(i64::from(end));
            if hash.get(key).is_nil() {
                // It may be appended next.
                hash.take(key);
                return Ok(());
            }
            self.extend_to(vm, end + 1)?;
            self.set_element(end, hash.take(key));
        }
    }

    /// Moves the end up, over nils.
    #[inline]
    fn extend_to(self, vm: &mut Vm, end: u32) -> Result<(), Raised> {
        if end > self.array_capacity() {
            let doubled = (self.array_capacity().max(3) - 1).saturating_mul(2).saturating_add(1).min(MAX_CAPACITY);
            self.reallocate_array(vm, end.max(doubled))?;
        }
        let added = self.data().array_end.replace(end)..end;
        added.for_each(|index| self.write_element(index, Value::NIL));
        Ok(())
    }

    fn shorten_to(self, end: u32) {
        if self.first_live() > end {
            self.set_flag(Flag::Draining, false);
        }
        self.data().array_end.set(end);
    }

    /// Readies the array part for values that are not nil at every index from `first` to `last`. Returns whether they
    /// can be written in place, after which the end must be moved past them.
    pub fn prepare_run(self, vm: &mut Vm, first: u64, last: u64) -> bool {
        let end = u64::from(self.array_end());
        let fits = last < MAX_RUN_END && 2 * array_bytes(last as u32) < vm.memory_room();
        let may_append = first <= end && fits && self.hash().is_none();
        first <= last
            && (last < end
                || (may_append
                    && self.shed_if_sparse(vm, last as u32).is_ok_and(|has_shed| !has_shed)
                    && self.reserve_elements(vm, last as u32).is_ok()))
    }

    /// Makes room for indices up to `last`.
    pub fn reserve_elements(self, vm: &mut Vm, last: u32) -> Result<(), Raised> {
        if last >= self.array_capacity() {
            let capacity = last.saturating_add(1).max(self.array_end().saturating_mul(2).min(MAX_CAPACITY));
            self.reallocate_array(vm, capacity)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn reallocate_array(self, vm: &mut Vm, capacity: u32) -> Result<(), Raised> {
        if capacity > MAX_CAPACITY {
            return Err(vm.out_of_memory());
        }
        let (old_offset, end) = (self.payload_offset(self.array_capacity()), self.array_end() as usize);
        let old = self.array_buffer();
        // SAFETY: the new buffer holds at least `end` elements, and the old one is not used again.
        unsafe {
            let (buffer, source, to_free) =
                match old.filter(|&(_, bytes)| bytes >= MIN_BYTES_GROWN_IN_PLACE && capacity > self.array_capacity()) {
                    Some((buffer, bytes)) => {
                        let buffer = vm.grow_buffer(buffer, bytes, buffer_bytes(capacity))?.as_ptr();
                        (buffer, buffer.add(old_offset), None)
                    }
                    None => (vm.allocate_buffer(buffer_bytes(capacity))?.as_ptr(), self.data().array.get().cast(), old),
                };
            let payloads = buffer.add(self.payload_offset(capacity));
            if end > 0 {
                // The tags lie just below the payloads.
                payloads.sub(end).copy_from(source.sub(end), end * 9);
            }
            self.data().array.set(payloads.cast());
            to_free.inspect(|&(buffer, bytes)| vm.free_buffer(buffer, bytes));
        }
        self.data().array_capacity.set(capacity);
        self.set_flag(Flag::OwnsArray, true);
        // Index 0 counts as present from the start, so that index 1 is an append.
        if end == 0 { self.extend_to(vm, 1) } else { Ok(()) }
    }

    #[inline(always)]
    pub(super) fn array_buffer(self) -> Option<(*mut u8, usize)> {
        let capacity = self.array_capacity();
        let start = self.data().array.get().cast::<u8>().wrapping_sub(self.payload_offset(capacity));
        self.has(Flag::OwnsArray).then_some((start, buffer_bytes(capacity)))
    }

    /// Where the payloads start in this table's buffer of some capacity.
    #[inline(always)]
    fn payload_offset(self, capacity: u32) -> usize {
        let (scatter, choices) =
            (self.address().wrapping_mul(HashPart::MULTIPLIER) >> 32, stagger_bytes(capacity) / LINE_BYTES + 1);
        tag_bytes(capacity) + ((scatter * choices as u64) >> 32) as usize * LINE_BYTES
    }

    /// Moves all but the leading sequence to the hash part, if taking `index` would grow an array that is mostly nil.
    fn shed_if_sparse(self, vm: &mut Vm, index: u32) -> Result<bool, Raised> {
        let end = self.array_end();
        if index < self.array_capacity().max(SPARSE_CHECK_CAPACITY) {
            return Ok(false);
        }
        let present = self.array_tags().iter().filter(|&&tag| tag != Tag::Nil).count();
        if present >= end as usize / 4 {
            return Ok(false);
        }
        let kept = (1..end).find(|&index| self.element(index).is_nil()).unwrap_or(end);
        let hash = self.rebuild_hash(vm, present as u32 + 1)?;
        for index in (kept..end).filter(|&index| !self.element(index).is_nil()) {
            let key = Value::from(i64::from(index));
            hash.push(key, self.element(index));
        }
        self.shorten_to(kept);
        self.reallocate_array(vm, kept + 1)?;
        Ok(true)
    }

    /// A border: what `#` gives without metamethods.
    #[inline(always)]
    pub fn length(self) -> i64 {
        match self.array_end() {
            0 | 1 => 0,
            end if !self.element(end - 1).is_nil() => (end - 1).into(),
            _ => self.find_border().into(),
        }
    }

    /// Whether the array part ends at the border, so that `#` has nothing to search for.
    #[inline(always)]
    pub(crate) fn ends_at_border(self) -> bool {
        self.array_end() <= 1 || !self.element(self.array_end() - 1).is_nil()
    }

    /// Removes the element at the border and returns it, as `table.remove` does.
    #[inline]
    pub fn pop(self) -> Value {
        let border = self.length() as u32;
        if self.array_end() == 0 {
            return Value::NIL;
        }
        let last = self.element(border);
        self.set_element(border, Value::NIL);
        if border > 0 && border + 1 == self.array_end() {
            self.data().array_end.set(border);
        }
        last
    }

    /// Finds a border when the last element is nil, and moves the end down to it so that the next search is quick.
    #[inline(never)]
    fn find_border(self) -> u32 {
        const LONGEST_CONSTRUCTOR_WITH_HOLES: u32 = 256;
        let last = self.array_end() - 1;
        let highest = (1..last).rev().find(|&index| !self.element(index).is_nil()).unwrap_or(0);
        if highest + 1 < last && last <= LONGEST_CONSTRUCTOR_WITH_HOLES {
            // Programs rely on the border that the reference finds in `{1, nil, 3, nil, nil}`, which is by bisection.
            let (mut present, mut absent) = (0, last);
            while absent - present > 1 {
                let middle = present.midpoint(absent);
                *(if self.element(middle).is_nil() { &mut absent } else { &mut present }) = middle;
            }
            if present != highest {
                return present;
            }
        }
        self.shorten_to(highest + 1);
        highest
    }
}

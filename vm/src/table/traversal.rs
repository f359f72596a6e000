//! `next`: the sequence, index 0, the fields and the hash part, in that order.

use super::Table;
use crate::number::float_to_int;
use crate::{Raised, Str, Tag, Value, Vm};

/// Where a traversal goes on: a part of the table in the high half, and a position in it in the low half.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Cursor(pub u64);

const ZERO: u64 = 1 << 32;
const FIELDS: u64 = 2 << 32;
const NODES: u64 = 3 << 32;

impl Cursor {
    /// Stands for the place of a key that has yet to be looked up.
    pub const UNKNOWN: Self = Self(0);
    /// Within the array part, a cursor is the next index.
    pub const START: Self = Self(1);
    /// Within the hash part, a cursor is this plus the next node's position.
    pub const FIRST_NODE: Self = Self(NODES);
}

impl Table {
    /// The first entry from `cursor` on, with the cursor after it.
    #[inline(always)]
    pub fn advance(self, vm: &Vm, Cursor(mut at): Cursor) -> Option<(Cursor, Value, Value)> {
        if at <= ZERO {
            while at < self.array_end().into() {
                let value = self.element(at as u32);
                if !value.is_nil() {
                    return Some((Cursor(at + 1), (at as i64).into(), value));
                }
                at = self.skip_nils((at as u32 + 1).max(self.first_live())).into();
            }
            if self.array_end() > 0 && !self.element(0).is_nil() {
                return Some((Cursor(FIELDS), 0.into(), self.element(0)));
            }
            at = FIELDS;
        }
        if at < NODES {
            for (slot, &key) in vm.shapes[self.shape()].keys().iter().enumerate().skip(at as u32 as usize) {
                let value = self.slot(slot as u32);
                if !value.is_nil() {
                    return Some((Cursor(FIELDS + slot as u64 + 1), key.into(), value));
                }
            }
            at = NODES;
        }
        let (position, key, value) = self.hash()?.entry_from(at as u32)?;
        Some((Cursor(NODES + u64::from(position) + 1), key, value))
    }

    /// An index from `index` up, with only nils between.
    #[inline(never)]
    fn skip_nils(self, index: u32) -> u32 {
        const RUN: usize = 256;
        let tags = self.array_tags();
        let rest = &tags[..tags.len() - index as usize];
        if rest.last() != Some(&Tag::Nil) {
            return index;
        }
        let is_all_nil = |run: &&[Tag; RUN]| run.iter().fold(0, |any, &tag| any | tag as u8) == Tag::Nil as u8;
        let in_runs = rest.as_rchunks().1.iter().rev().take_while(is_all_nil).count() * RUN;
        let singly = rest[..rest.len() - in_runs].iter().rev().take_while(|&&tag| tag == Tag::Nil).count();
        index + (in_runs + singly) as u32
    }

    /// Where a traversal that has just visited `key` goes on; `None` if the table never had the key.
    pub fn cursor_after(self, vm: &Vm, key: Value) -> Option<Cursor> {
        let key = key.as_float().and_then(float_to_int).map_or(key, Value::from);
        let in_array = |end: u32| match key.as_int().filter(|&index| (index as u64) < end.into())? {
            0 => Some(Cursor(FIELDS)),
            index => Some(Cursor(index as u64 + 1)),
        };
        if key.is_nil() {
            return Some(Cursor::START);
        }
        in_array(self.array_end())
            .or_else(|| Some(Cursor(FIELDS + u64::from(self.slot_of(vm, key.as_str()?)?) + 1)))
            .or_else(|| Some(Cursor(NODES + u64::from(self.hash()?.position_of(key)?) + 1)))
            // `#` may have moved the end down past a key that was cleared meanwhile.
            .or_else(|| in_array(self.array_capacity()))
    }

    pub fn next(self, vm: &mut Vm, key: Value) -> Result<Option<(Value, Value)>, Raised> {
        let Some(cursor) = self.cursor_after(vm, key) else { return Err(vm.raise_message("invalid key to 'next'")) };
        let found = self.advance(vm, cursor);
        if !self.note_step(vm, cursor, found.map(|(after, ..)| after)) {
            vm.allow_draining();
        }
        Ok(found.map(|(_, key, value)| (key, value)))
    }

    /// Visits the entries that have a string key and a value that `is_wanted`, in the order of `next`.
    #[inline]
    pub(crate) fn for_each_named(self, vm: &Vm, is_wanted: impl Fn(Value) -> bool, mut visit: impl FnMut(Str, Value)) {
        let fields = (0..).zip(vm.shapes[self.shape()].keys()).map(|(slot, &key)| (key.into(), self.slot(slot)));
        fields.chain(self.hash().into_iter().flat_map(|hash| hash.entries())).for_each(|(key, value): (Value, _)| {
            if is_wanted(value)
                && !value.is_nil()
                && let Some(key) = key.as_str()
            {
                visit(key, value);
            }
        });
    }

    /// The entries, in the order of `next`.
    pub fn entries(self, vm: &Vm) -> impl Iterator<Item = (Value, Value)> {
        std::iter::successors(self.advance(vm, Cursor::START), move |&(cursor, ..)| self.advance(vm, cursor))
            .map(|(_, key, value)| (key, value))
    }
}

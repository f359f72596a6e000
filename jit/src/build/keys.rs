//! Finding the value of a computed key that is not an index, without a call.

use mihir_vm::{Flag, SlotCache, Str, Table, Tag, TagSet, Value};

use super::Builder;
use super::path::Path;
use super::value::{Check, Lua, PRESENT, UNIT_TAGS};
use crate::helpers::Helper;
use crate::ir::{Heaps, IntOp, Place, Test, Val, Width};

const STRING: TagSet = TagSet::of(Tag::Str);
/// The keys that the hash part finds by their bits.
const PLAIN_KEYS: TagSet = TagSet::ALL.minus(UNIT_TAGS).minus(TagSet::NUMBER).without(Tag::Str);
/// The value of a key that may be any field.
const ANY_VALUE: Heaps = Heaps::FIELDS.with(Heaps::HASH);

impl Builder<'_> {
    /// Gives `finish`, on each path, the raw value of a key whose tags are `likely` to be these.
    pub(super) fn get_hashed(&mut self, table: Lua, key: Lua, likely: TagSet, finish: &dyn Fn(&mut Self, Lua)) {
        let others = self.find_value(table, key, likely, |this, place, found, tags| {
            let value = this.load_value(place, &[found], tags);
            finish(this, value);
            None
        });
        self.join_forks(others);
        self.mark_rare();
        let args = [table.payload, self.packed_tags(&[key]), self.word_of(key)];
        let value = self.value_helper(Helper::RawGet, &args);
        finish(self, value);
    }

    /// A raw store that ends the path, inline if the key has a value already.
    pub(super) fn set_hashed(&mut self, table: Lua, key: Lua, likely: TagSet, value: Lua) {
        let (key, value) = (self.materialize(key), self.materialize(value));
        let mut others = Vec::new();
        if likely == STRING {
            let is_watched = self.has_flag(table.payload, Flag::Watched);
            others.extend(self.fork(!is_watched));
        }
        others.extend(self.find_value(table, key, likely, |this, place, found, tags| {
            let old = this.load_tag(place.tag(), &[found], tags);
            let is_present = this.has_tag(old, PRESENT);
            let absent = this.fork(is_present);
            this.store_value(place, &[found], value);
            this.goto_next();
            absent
        }));
        self.join_forks(others);
        self.mark_rare();
        let key = if likely.contains(Tag::Str) { key } else { self.expect_tags(key, likely) };
        self.raw_set(table, key, value);
        self.goto_next();
    }

    pub(super) fn has_flag(&mut self, table: Val, flag: Flag) -> Check {
        let heap = if let Flag::Draining = flag { Heaps::STACK } else { Heaps::SHAPE };
        let flags = self.load(Place::field(Table::FLAGS_OFFSET, Width::U16, heap), &[table]);
        Check::new(Test::HasBit, flags, self.int((flag as u16).trailing_zeros().into()))
    }

    /// Runs `found` on the address of a key's value, or of a nil, with the tags that it may have, on each path that finds one. Returns the other forks,
    /// with any that `found` returns.
    fn find_value(
        &mut self,
        table: Lua,
        key: Lua,
        likely: TagSet,
        found: impl Fn(&mut Self, Place, Val, TagSet) -> Option<Path>,
    ) -> Vec<Path> {
        let node = Place::field(0, Width::Word, Heaps::HASH);
        if likely != STRING && !likely.is_within(PLAIN_KEYS) {
            return Vec::from_iter(self.resume(None));
        }
        let key = self.expect_tags(key, likely);
        let key = self.materialize(key);
        if likely != STRING {
            let address = self.find_node(table, key);
            return Vec::from_iter(found(self, node, address, TagSet::ALL));
        }
        // Looking here first, on every path, lets a store find the node that a load has just found.
        let address = self.find_node(table, key);
        let value = self.load_tag(node.tag(), &[address], TagSet::ALL);
        let is_present = self.has_tag(value, PRESENT);
        let missing = self.fork(is_present);
        let mut others = Vec::from_iter(found(self, node, address, PRESENT));

        self.resume(missing);
        let capacity = self.load(Place::SLOT_CAPACITY, &[table.payload]);
        let has_no_fields = self.equals(capacity, 0);
        let with_fields = self.fork(has_no_fields);
        let (length, longest) = (self.string_length(key), self.int(Str::MAX_SHORT_BYTES as i64));
        others.extend(self.fork(!Check::new(Test::Less, longest, length)));
        others.extend(found(self, node, address, TagSet::of(Tag::Nil)));

        // The cache has only short keys.
        self.resume(with_fields);
        let (slot, misses) = self.cached_slot(table.payload, key.payload);
        others.extend(misses);
        let (slots, offset) =
            (self.load(Place::SLOTS, &[table.payload]), self.int_op_with(IntOp::Mul, slot, size_of::<Value>() as i64));
        let address = self.int_op(IntOp::Add, slots, offset);
        others.extend(found(self, Place { heap: ANY_VALUE, ..node }, address, TagSet::ALL));
        others
    }

    /// Goes on with the slot that the VM's cache has for a table's shape and a key, and returns the forks where it has none.
    fn cached_slot(&mut self, table: Val, key: Val) -> (Val, Vec<Path>) {
        let (shape, hash) = (
            self.load(Place::SHAPE, &[table]),
            self.load(Place::field(Str::HASH_OFFSET, Width::U32, Heaps::NONE), &[key]),
        );
        let spread = self.int_op_with(IntOp::Mul, shape, SlotCache::SHAPE_MULTIPLIER.into());
        let mixed = self.int_op(IntOp::Xor, hash, spread);
        let index = self.int_op_with(IntOp::And, mixed, SlotCache::INDEX_MASK);
        let offset = self.int_op_with(IntOp::Mul, index, SlotCache::ENTRY_BYTES);
        let entry = self.int_op_with(IntOp::Add, offset, SlotCache::address(self.vm) as i64);
        let fields = [
            (SlotCache::KEY_OFFSET, Width::Word),
            (SlotCache::SHAPE_OFFSET, Width::U32),
            (SlotCache::SLOT_OFFSET, Width::U32),
        ];
        let [cached_key, cached_shape, slot] =
            fields.map(|(offset, width)| self.load(Place::field(offset, width, Heaps::CACHES), &[entry]));
        let checks = [
            Check::new(Test::Eq, cached_key, key),
            Check::new(Test::Eq, cached_shape, shape),
            Check::new(Test::Below, slot, self.int(SlotCache::NO_SLOT.into())),
        ];
        (slot, checks.into_iter().filter_map(|check| self.fork(check)).collect())
    }
}

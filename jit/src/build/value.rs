//! Lua values while building, and what is known of their types.

use mihir_vm::{Proto, ShapeId, Table, Tag, TagSet, UpvalueCell, Value};
use smallvec::SmallVec;

use super::{Builder, Trust};
use crate::ir::{Cond, IntOp, Op, Repr, Test, Val};

/// The tags that have no payload.
pub const UNIT_TAGS: TagSet = TagSet::BOOLEAN.with(Tag::Nil);
pub const PRESENT: TagSet = TagSet::ALL.without(Tag::Nil);

/// A Lua value. Learning its type narrows `tags` and keeps the two parts, so paths that have learned different things
/// still agree on which value it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lua {
    pub tag: Val,
    /// A float only if the value has always been known to be one.
    pub payload: Val,
    pub tags: TagSet,
}

impl Lua {
    /// In a register that holds nothing.
    pub const DEAD: Self = Self { tag: Val::UNDEFINED, payload: Val::UNDEFINED, tags: TagSet::EMPTY };

    pub fn is(self, tag: Tag) -> bool {
        self.tags == TagSet::of(tag)
    }

    pub fn may_be(self, tag: Tag) -> bool {
        self.tags.contains(tag)
    }

    pub fn is_dead(self) -> bool {
        self.tags.is_empty()
    }

    pub fn is_virtual(self) -> bool {
        self.payload.is_object()
    }

    pub fn is_same_as(self, other: Self) -> bool {
        (self.tag, self.payload) == (other.tag, other.payload)
    }
}

/// Arguments or results.
#[derive(Clone, Default)]
pub struct List {
    pub values: SmallVec<[Lua; 4]>,
    /// The number of further values, known only at run time, and the out slot of the first.
    pub rest: Option<(Val, u16)>,
}

impl List {
    pub fn of(values: &[Lua]) -> Self {
        Self { values: values.into(), rest: None }
    }
}

/// A condition with its operands.
#[derive(Clone, Copy)]
pub struct Check {
    pub cond: Cond,
    pub lhs: Val,
    pub rhs: Val,
}

impl Check {
    pub fn new(test: Test, lhs: Val, rhs: Val) -> Self {
        Self { cond: Cond { test, expect: true }, lhs, rhs }
    }
}

impl std::ops::Not for Check {
    type Output = Self;

    fn not(self) -> Self {
        Self { cond: !self.cond, ..self }
    }
}

impl Builder<'_> {
    pub(super) fn typed(&mut self, tag: Tag, payload: Val) -> Lua {
        Lua { tag: self.int(tag as i64), payload, tags: TagSet::of(tag) }
    }

    pub(super) fn nil(&mut self) -> Lua {
        self.typed(Tag::Nil, Val::UNDEFINED)
    }

    pub(super) fn boolean(&mut self, check: Check) -> Lua {
        let (yes, no) = (self.int(Tag::True as i64), self.int(Tag::False as i64));
        let tag = self.select(check, yes, no);
        self.dynamic(tag, Val::UNDEFINED, TagSet::BOOLEAN)
    }

    pub(super) fn dynamic(&self, tag: Val, payload: Val, tags: TagSet) -> Lua {
        let known = self.function.as_int(tag).and_then(|tag| Tag::ALL.get(tag as usize));
        Lua { tag, payload, tags: known.map_or(tags, |&tag| TagSet::of(tag)) }
    }

    pub(super) fn constant(&mut self, value: impl Into<Value>) -> Lua {
        let value = value.into();
        if value.tag().is_object() && self.held.values.last().is_none_or(|last| !last.is_identical(value)) {
            self.held.values.push(value);
        }
        let payload = match value.tag() {
            Tag::Float => self.function.constant(value.payload(), Repr::Float),
            tag if tag.has_payload() => self.int(value.payload() as i64),
            _ => Val::UNDEFINED,
        };
        self.typed(value.tag(), payload)
    }

    pub(super) fn as_constant(&self, value: Lua) -> Option<Value> {
        let tag = value.tags.only()?;
        let payload = if tag.has_payload() {
            self.function.bits_of(value.payload).filter(|_| value.payload != Val::UNDEFINED)?
        } else {
            0
        };
        // SAFETY: a constant payload comes from `constant`, with its tag.
        Some(unsafe { Value::from_parts(tag, payload) })
    }

    pub(super) fn as_constant_table(&self, value: Lua) -> Option<Table> {
        self.as_constant(value)?.as_table()
    }

    pub(super) fn proto_constant(&mut self, proto: Proto) -> Val {
        self.held.protos.push(proto);
        self.int(proto.address() as i64)
    }

    pub(super) fn cell_constant(&mut self, cell: UpvalueCell) -> Val {
        self.held.cells.push(cell);
        self.int(cell.address() as i64)
    }

    pub(super) fn shape_constant(&mut self, shape: ShapeId) -> Val {
        if !self.held.shapes.contains(&shape) {
            self.held.shapes.push(shape);
        }
        self.int(shape.0.into())
    }

    pub(super) fn tag_of(&mut self, value: Lua) -> Val {
        value.tags.only().map_or(value.tag, |tag| self.int(tag as i64))
    }

    /// The payload as a word. The object, if it is one, has to exist.
    pub(super) fn word_of(&mut self, value: Lua) -> Val {
        if value.tags.is_within(UNIT_TAGS) {
            return Val::UNDEFINED;
        }
        let payload = self.materialize(value).payload;
        self.op(Op::Cast(Repr::Word), &[payload])
    }

    /// A number as a float.
    pub(super) fn float_of(&mut self, value: Lua) -> Val {
        if value.is(Tag::Float) {
            return self.op(Op::Cast(Repr::Float), &[value.payload]);
        }
        let tag = self.tag_of(value);
        self.op(Op::NumberToFloat, &[tag, value.payload])
    }

    /// The tags of some values, a byte each.
    pub(super) fn packed_tags(&mut self, values: &[Lua]) -> Val {
        let known =
            (0..).zip(values).filter_map(|(position, value)| Some((value.tags.only()? as i64) << (8 * position)));
        let mut packed = self.int(known.sum());
        for (position, value) in (0..).zip(values).filter(|(_, value)| value.tags.only().is_none()) {
            let shifted = self.int_op_with(IntOp::Shl, value.tag, 8 * position);
            packed = self.int_op(IntOp::Or, shifted, packed);
        }
        packed
    }

    /// The cheapest check that a value's tag is one of `wanted`.
    pub(super) fn has_tag(&mut self, value: Lua, wanted: TagSet) -> Check {
        let (inside, outside) = (value.tags.intersection(wanted), value.tags.minus(wanted));
        if inside.is_empty() || outside.is_empty() {
            return self.known_check(outside.is_empty());
        }
        let first = |tags: TagSet| i64::from(tags.0.trailing_zeros());
        let is_below = |low: TagSet, high: TagSet| i64::from(low.0) < 1 << first(high);
        let (check, constant) = match (inside.only(), outside.only()) {
            (Some(tag), _) => (Check::new(Test::Eq, value.tag, value.tag), tag as i64),
            (_, Some(tag)) => (!Check::new(Test::Eq, value.tag, value.tag), tag as i64),
            _ if is_below(inside, outside) => (Check::new(Test::Below, value.tag, value.tag), first(outside)),
            _ if is_below(outside, inside) => (!Check::new(Test::Below, value.tag, value.tag), first(inside)),
            _ => return Check::new(Test::HasBit, self.int(inside.0.into()), value.tag),
        };
        Check { rhs: self.int(constant), ..check }
    }

    pub(super) fn known_check(&mut self, holds: bool) -> Check {
        let zero = self.int(0);
        Check { cond: Cond { test: Test::Eq, expect: holds }, lhs: zero, rhs: zero }
    }

    /// Notes, wherever the path has `value`, that its tag is one of `tags`.
    pub(super) fn refine(&mut self, value: Lua, tags: TagSet) -> Lua {
        let refined = Lua { tags: value.tags.intersection(tags), ..value };
        if refined.is_dead() {
            // The path has ended, and what is built on it only has to be well formed.
            let tag = tags.iter().next().unwrap_or(Tag::Nil);
            return self.typed(tag, Val::UNDEFINED);
        }
        if refined != value {
            self.replace_on_path(|other| {
                // If the path knows better than `value` did, it cannot be taken, and must not lose the value for others.
                Some(Lua { tags: other.tags.intersection(tags), ..other })
                    .filter(|new| new.is_same_as(value) && !new.is_dead())
            });
        }
        refined
    }

    /// Leaves unless the value's tag is one of `tags`.
    pub(super) fn expect_tags(&mut self, value: Lua, tags: TagSet) -> Lua {
        let check = self.has_tag(value, tags);
        self.guard(check, "type");
        self.refine(value, tags)
    }

    pub(super) fn expect(&mut self, value: Lua, tag: Tag) -> Lua {
        self.expect_tags(value, TagSet::of(tag))
    }

    /// The tags to plan for, given those that the interpreter has seen.
    pub(super) fn likely_tags(&self, value: Lua, seen: TagSet) -> TagSet {
        let likely = value.tags.intersection(seen);
        if likely.is_empty() || self.trust() == Trust::None { value.tags } else { likely }
    }

    /// Goes on with the value's tag in `tags`, and runs `otherwise` on a fork where it is not.
    pub(super) fn narrow_or(&mut self, value: Lua, tags: TagSet, otherwise: impl FnOnce(&mut Self, Lua)) -> Lua {
        let check = self.has_tag(value, tags);
        self.unless(check, |this| {
            let other = this.refine(value, TagSet::ALL.minus(tags));
            otherwise(this, other);
        });
        self.refine(value, tags)
    }

    /// Runs `each` on a fork for each of the tags, and leaves for any other.
    pub(super) fn for_each_tag(&mut self, value: Lua, tags: TagSet, mut each: impl FnMut(&mut Self, Lua)) {
        let (mut value, mut remaining) = (value, tags);
        for tag in tags.iter() {
            remaining = remaining.without(tag);
            if remaining.is_empty() {
                let last = self.expect(value, tag);
                return each(self, last);
            }
            value = self.narrow_or(value, TagSet::ALL.without(tag), &mut each);
        }
    }
}

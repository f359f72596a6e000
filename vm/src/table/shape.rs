//! Shapes: the ordered field names of a table and what its metatable is, shared by all tables that agree on them.
//!
//! A shape is named by a 32-bit index, so that a guard is one compare with an immediate. The index of a dead shape is
//! reused, so whatever holds one either marks it in each collection or lets go of it.

use std::ops::Index;

use hashbrown::HashMap;

use super::watch::Private;
use super::{LookupCache, Table};
use crate::heap::{Marker, Verdict};
use crate::{Str, Value, Vm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ShapeId(pub u32);

impl ShapeId {
    /// No table has this shape, so an empty cache can hold it.
    pub const NONE: Self = Self(0);
    pub const EMPTY: Self = Self(1);
}

/// What a shape says about the metatable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meta {
    None,
    /// This watched table.
    Shared(Table),
    /// One that only the table itself names.
    PerObject,
}

/// All that a shape says beside its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    pub meta: Meta,
    /// The slots directly follow the table's head.
    pub inline: bool,
    /// The hash part may hold more short strings.
    pub open: bool,
}

impl Family {
    const PLAIN: Self = Self { meta: Meta::None, inline: true, open: false };
}

pub struct Shape {
    pub(super) keys: Vec<Str>,
    pub(super) family: Family,
    parent: ShapeId,
    /// The last change of family from here since the last sweep, which the next object is likely to repeat.
    last_twin: Option<(Edge, ShapeId)>,
    marked: bool,
    in_use: bool,
    pub(super) may_have_mode: bool,
    pub(super) children: u16,
    /// How many tables of this shape have been watched on their first use as a metatable.
    pub(super) promotions: u8,
    pub(super) private: Option<Box<Private>>,
}

impl Shape {
    fn new(keys: Vec<Str>, family: Family, parent: ShapeId) -> Self {
        let may_have_mode = family.open || keys.iter().any(|key| key.bytes() == b"__mode");
        Self {
            keys,
            family,
            parent,
            last_twin: None,
            marked: false,
            in_use: true,
            may_have_mode,
            children: 0,
            promotions: 0,
            private: None,
        }
    }

    #[inline(always)]
    pub fn keys(&self) -> &[Str] {
        &self.keys
    }

    #[inline]
    pub fn family(&self) -> Family {
        self.family
    }

    /// The one table that has this shape, if it is private.
    pub fn owner(&self) -> Option<Table> {
        self.private.as_ref().map(|private| private.owner)
    }

    pub fn slot_of(&self, key: Str) -> Option<u32> {
        match &self.private {
            Some(private) => key.is_short().then(|| private.keys.get(&key)?.slot)?,
            None => self.keys.iter().position(|other| other.is(key)).map(|slot| slot as u32),
        }
    }

    #[inline(always)]
    pub(crate) fn is_marked(&self) -> bool {
        self.marked
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Edge(u64);

/// An edge is one word, which is quick to hash: the address of a key, or an odd number for a family.
impl Edge {
    fn with_key(key: Str) -> Self {
        Self(key.address())
    }

    #[inline(always)]
    fn to_family(Family { meta, inline, open }: Family) -> Self {
        let metatable = match meta {
            Meta::None => 0,
            Meta::PerObject => 8,
            Meta::Shared(table) => table.address(),
        };
        Self(metatable | u64::from(inline) << 2 | u64::from(open) << 1 | 1)
    }

    fn adds_key(self) -> bool {
        self.0 & 1 == 0
    }
}

/// How often a guess that is costly when wrong may be made at a stretch. Each collection gives a little back.
pub(super) struct Allowance(u32);

impl Allowance {
    const FULL: Self = Self(2048);
    const PER_CYCLE: u32 = 16;

    /// Returns whether there was any left.
    pub(super) fn spend(&mut self) -> bool {
        self.0.checked_sub(1).map(|left| self.0 = left).is_some()
    }

    fn replenish(&mut self) {
        self.0 = (self.0 + Self::PER_CYCLE).min(Self::FULL.0);
    }
}

/// What a shape is counted as, with its entry among the transitions.
const SHAPE_BYTES: usize = 160;

pub(crate) struct Shapes {
    all: Vec<Shape>,
    unused: Vec<ShapeId>,
    transitions: HashMap<(ShapeId, Edge), ShapeId>,
    pub(super) cache: LookupCache,
    freed_bytes: usize,
    /// For shapes that computed keys make. Small sets of ever-changing names never use theirs again.
    pub(super) computed_allowance: Allowance,
    /// For tables that are watched on their first use as a class. Each in a chain of scopes has a shape of its own.
    pub(super) promotion_allowance: Allowance,
}

impl Index<ShapeId> for Shapes {
    type Output = Shape;

    #[inline(always)]
    fn index(&self, shape: ShapeId) -> &Shape {
        &self.all[shape.0 as usize]
    }
}

impl std::ops::IndexMut<ShapeId> for Shapes {
    fn index_mut(&mut self, shape: ShapeId) -> &mut Shape {
        &mut self.all[shape.0 as usize]
    }
}

impl Shapes {
    pub(crate) fn new() -> Self {
        let permanent = || Shape { marked: true, ..Shape::new(Vec::new(), Family::PLAIN, ShapeId::EMPTY) };
        Self {
            all: vec![permanent(), permanent()],
            unused: Vec::new(),
            transitions: HashMap::new(),
            cache: LookupCache::new(),
            freed_bytes: 0,
            computed_allowance: Allowance::FULL,
            promotion_allowance: Allowance::FULL,
        }
    }

    #[inline(never)]
    pub(super) fn find_child(&self, shape: ShapeId, key: Str) -> Option<ShapeId> {
        self.transitions.get(&(shape, Edge::with_key(key))).copied()
    }

    /// Marks a shape and its ancestors, and gives `mark` the objects that they hold. The metatable is not among them:
    /// each table marks its own.
    #[cold]
    pub(crate) fn mark(&mut self, mut id: ShapeId, mut mark: impl FnMut(Value)) {
        while !std::mem::replace(&mut self[id].marked, true) {
            let shape = &self[id];
            shape.keys.last().inspect(|&&key| mark(key.into()));
            if let Some(private) = &shape.private {
                private.strong_keys().for_each(|key| mark(key.into()));
                private.template.inspect(|&template| mark(template.into()));
            }
            id = shape.parent;
        }
    }

    pub(super) fn marked_privates(&mut self) -> impl Iterator<Item = &mut Private> {
        self.all.iter_mut().filter(|shape| shape.marked).filter_map(|shape| shape.private.as_deref_mut())
    }

    pub(crate) fn sweep(&mut self) {
        self.computed_allowance.replenish();
        self.promotion_allowance.replenish();
        let all = &mut self.all;
        if all.iter().any(|shape| shape.in_use && !shape.marked) {
            self.transitions.retain(|&(from, edge), to| {
                let alive = all[from.0 as usize].marked && all[to.0 as usize].marked;
                if !alive && edge.adds_key() {
                    all[from.0 as usize].children = all[from.0 as usize].children.saturating_sub(1);
                }
                alive
            });
            self.cache.retain(|shape| all[shape.0 as usize].marked);
        }
        all[ShapeId::EMPTY.0 as usize].last_twin = None;
        for (index, shape) in all.iter_mut().enumerate().skip(ShapeId::EMPTY.0 as usize + 1) {
            shape.last_twin = None;
            if !std::mem::take(&mut shape.marked) && shape.in_use {
                *shape = Shape { in_use: false, ..Shape::new(Vec::new(), Family::PLAIN, ShapeId::EMPTY) };
                self.unused.push(ShapeId(index as u32));
                self.freed_bytes += SHAPE_BYTES;
            }
        }
    }

    /// The part of the heap's byte count that is for shapes. The two permanent ones are free.
    pub(crate) fn counted_bytes(&self) -> usize {
        (self.all.len() - self.unused.len() - 2) * SHAPE_BYTES
    }

    pub(crate) fn take_freed_bytes(&mut self) -> usize {
        std::mem::take(&mut self.freed_bytes)
    }
}

impl Marker<'_, '_> {
    /// Keeps a shape for a cache, unless that would keep garbage that a program could notice.
    pub(crate) fn keep_shape(&mut self, verdict: Verdict, id: ShapeId) -> bool {
        let shape = &self.vm.shapes[id];
        let doomed =
            shape.private.is_some() || matches!(shape.family.meta, Meta::Shared(table) if verdict.is_dead(table));
        if !doomed {
            self.mark_shape(id);
        }
        self.vm.shapes[id].marked
    }
}

impl Vm {
    pub fn shape(&self, shape: ShapeId) -> &Shape {
        &self.shapes[shape]
    }

    fn add_shape(&mut self, shape: Shape) -> ShapeId {
        self.count_bytes(SHAPE_BYTES);
        let Some(id) = self.shapes.unused.pop() else {
            self.shapes.all.push(shape);
            return ShapeId(self.shapes.all.len() as u32 - 1);
        };
        self.shapes[id] = shape;
        id
    }

    pub(super) fn add_private_shape(&mut self, keys: Vec<Str>, family: Family, private: Box<Private>) -> ShapeId {
        // The slots of a watched table may move without a change of shape.
        let shape = Shape::new(keys, Family { inline: false, ..family }, ShapeId::EMPTY);
        self.add_shape(Shape { private: Some(private), ..shape })
    }

    /// The shared shape that has one more key than `parent`.
    #[inline]
    pub fn shape_with_key(&mut self, parent: ShapeId, key: Str) -> ShapeId {
        self.shapes.existing_child(parent, key).unwrap_or_else(|| self.add_child(parent, key))
    }

    #[cold]
    fn add_child(&mut self, parent: ShapeId, key: Str) -> ShapeId {
        let shape = &mut self.shapes[parent];
        shape.children = shape.children.saturating_add(1);
        let child = Shape::new([shape.keys(), &[key]].concat(), shape.family, parent);
        let child = self.add_shape(child);
        self.shapes.transitions.insert((parent, Edge::with_key(key)), child);
        child
    }

    /// The shared shape that has the keys of `shape` and this family.
    #[inline(always)]
    pub fn shape_in_family(&mut self, shape: ShapeId, family: Family) -> ShapeId {
        if self.shapes[shape].family == family {
            return shape;
        }
        match self.shapes[shape].last_twin {
            Some((edge, twin)) if edge == Edge::to_family(family) => twin,
            _ => self.find_twin(shape, family),
        }
    }

    #[inline(never)]
    fn find_twin(&mut self, shape: ShapeId, family: Family) -> ShapeId {
        let edge = Edge::to_family(family);
        let twin = self
            .shapes
            .transitions
            .get(&(shape, edge))
            .copied()
            .unwrap_or_else(|| self.replay_in_family(shape, family));
        self.shapes[shape].last_twin = Some((edge, twin));
        twin
    }

    /// Builds a shape from its family's root, so that every route to the same contents ends at the same shape.
    #[cold]
    fn replay_in_family(&mut self, shape: ShapeId, family: Family) -> ShapeId {
        let twin = if shape == ShapeId::EMPTY {
            self.add_shape(Shape::new(Vec::new(), family, ShapeId::EMPTY))
        } else {
            let root = self.shape_in_family(ShapeId::EMPTY, family);
            self.shapes[shape].keys.clone().into_iter().fold(root, |parent, key| self.shape_with_key(parent, key))
        };
        self.shapes.transitions.insert((shape, Edge::to_family(family)), twin);
        twin
    }
}

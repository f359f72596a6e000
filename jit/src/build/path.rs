//! What the builder knows along one path.

use std::rc::Rc;

use mihir_vm::{Proto, ShapeId, TableLayout, Variable};
use smallvec::SmallVec;

use super::Builder;
use super::text::BOUND;
use super::value::Lua;
use crate::ir::{BlockId, StateId, Val};

#[derive(Clone)]
pub struct Path {
    /// The block being filled, which has no terminator yet.
    pub block: BlockId,
    /// The slots as the interpreter would have them, from the outermost function slot up.
    slots: Vec<Lua>,
    /// The locals that live in the Lua stack.
    pub in_slot: SmallVec<[InSlot; 2]>,
    pub objects: Vec<Object>,
    /// Where the objects allocated since the last merge are, for the values that still name them.
    pub allocated: SmallVec<[(Val, Val); 2]>,
    pub shapes: SmallVec<[(Val, ShapeId); 4]>,
    pub open: Option<Open>,
    /// A frame state since which the path has had no side effect. Exits share it, and the interpreter redoes the work
    /// that lies between.
    pub snapshot: Option<StateId>,
    /// Whether the current instruction has had a side effect, so that a state from before it must not outlast it.
    pub has_acted: bool,
    /// Whether it has met an integer where there may have been a float. See `lanes.rs`.
    pub is_mixed: bool,
}

/// The open list that the next instruction takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Open {
    /// The slot after its last value that is in a slot.
    pub end: i16,
    pub rest: Option<(Val, u16)>,
}

/// A local that a real cell may point at, or that is to be closed. Unless it is immutable, its slot on the path is dead.
#[derive(Clone)]
pub struct InSlot {
    pub slot: i16,
    pub variable: Option<Rc<Variable>>,
    pub is_to_close: bool,
}

/// An object that has not been allocated.
#[derive(Clone)]
pub struct Object {
    pub id: Val,
    pub kind: Kind,
    /// A table's fields and then its items, a closure's cells, a closed cell's value, or a text's pieces.
    pub contents: SmallVec<[Lua; 4]>,
}

#[derive(Clone)]
pub enum Kind {
    Table {
        layout: TableLayout,
        shape: ShapeId,
    },
    Closure(Proto),
    Text,
    /// While it is open, its value is the slot's.
    Cell {
        variable: Rc<Variable>,
        open_at: Option<i16>,
    },
}

impl Object {
    /// Whether one object could stand for both.
    pub fn is_like(&self, other: &Self) -> bool {
        self.contents.len() == other.contents.len()
            && match (&self.kind, &other.kind) {
                (Kind::Table { shape: a, .. }, Kind::Table { shape: b, .. }) => a == b,
                (Kind::Closure(a), Kind::Closure(b)) => a == b,
                (Kind::Text, Kind::Text) => {
                    self.contents.iter().zip(&other.contents).all(|(a, b)| a.is(BOUND) == b.is(BOUND))
                }
                (Kind::Cell { variable: a, open_at: at }, Kind::Cell { variable: b, open_at }) => {
                    Rc::ptr_eq(a, b) && at == open_at
                }
                _ => false,
            }
    }

    pub fn open_at(&self) -> Option<i16> {
        if let Kind::Cell { open_at, .. } = self.kind { open_at } else { None }
    }
}

impl Path {
    pub fn new(block: BlockId) -> Self {
        Self {
            block,
            slots: Vec::new(),
            in_slot: SmallVec::new(),
            objects: Vec::new(),
            allocated: SmallVec::new(),
            shapes: SmallVec::new(),
            open: None,
            snapshot: None,
            has_acted: false,
            is_mixed: false,
        }
    }

    pub fn get(&self, slot: i16) -> Lua {
        self.slots.get((slot + 1) as usize).copied().unwrap_or(Lua::DEAD)
    }

    pub fn set(&mut self, slot: i16, value: Lua) {
        let index = (slot + 1) as usize;
        if index >= self.slots.len() {
            self.slots.resize(index + 1, Lua::DEAD);
        }
        self.slots[index] = value;
    }

    /// One past the last slot that may hold a value.
    pub fn end(&self) -> i16 {
        self.slots.len() as i16 - 1
    }

    pub fn truncate(&mut self, end: i16) {
        self.slots.truncate((end + 1) as usize);
    }

    pub fn in_slot(&self, slot: i16) -> Option<&InSlot> {
        self.in_slot.iter().find(|local| local.slot == slot)
    }

    pub fn object(&self, id: Val) -> Option<&Object> {
        self.objects.iter().find(|object| object.id == id)
    }

    pub fn object_mut(&mut self, id: Val) -> &mut Object {
        self.objects.iter_mut().find(|object| object.id == id).expect("the object is virtual on this path")
    }

    pub fn open_cell(&self, slot: i16) -> Option<Val> {
        self.objects.iter().find(|object| object.open_at() == Some(slot)).map(|object| object.id)
    }

    /// Every value that the path holds: the slots, and then the contents of each object.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Lua> {
        self.slots.iter_mut().chain(self.objects.iter_mut().flat_map(|object| &mut object.contents))
    }

    pub fn values(&self) -> impl Iterator<Item = Lua> {
        self.slots.iter().chain(self.objects.iter().flat_map(|object| &object.contents)).copied()
    }

    /// Drops the objects that no slot leads to, and puts the rest in the order in which they are reached. Two paths whose
    /// objects are alike then hold their values in the same order.
    pub fn order_objects(&mut self) {
        if self.objects.is_empty() {
            return;
        }
        let mut unreached = std::mem::take(&mut self.objects);
        let mut reach = |value: &Lua, reached: &mut Vec<Object>| {
            if let Some(index) =
                value.is_virtual().then(|| unreached.iter().position(|object| object.id == value.payload)).flatten()
            {
                reached.push(unreached.swap_remove(index));
            }
        };
        self.slots.iter().for_each(|value| reach(value, &mut self.objects));
        let mut next = 0;
        while let Some(object) = self.objects.get(next) {
            object.contents.clone().iter().for_each(|value| reach(value, &mut self.objects));
            next += 1;
        }
    }

    /// Makes the slots as many as another path's.
    pub fn pad_to(&mut self, end: i16) {
        self.slots.resize((end + 1) as usize, Lua::DEAD);
    }
}

impl Builder<'_> {
    pub(super) fn replace_on_path(&mut self, replacement: impl Fn(Lua) -> Option<Lua>) {
        self.path
            .iter_mut()
            .flat_map(Path::values_mut)
            .for_each(|value| *value = replacement(*value).unwrap_or(*value));
    }

    pub(super) fn set_slot(&mut self, slot: i16, value: Lua) {
        let value = self.current(value);
        self.function.rebuilt_slots = self.function.rebuilt_slots.max((slot + 1) as u16);
        self.path.iter_mut().for_each(|path| path.set(slot, value));
    }

    /// A value that was read earlier, now that its object may have been allocated.
    pub(super) fn current(&self, value: Lua) -> Lua {
        let allocated = self.path.iter().filter(|_| value.is_virtual()).flat_map(|path| &path.allocated);
        allocated.copied().find(|&(id, _)| id == value.payload).map_or(value, |(_, payload)| Lua { payload, ..value })
    }

    pub(super) fn virtual_object(&self, value: Lua) -> Option<&Object> {
        self.path.as_ref().filter(|_| value.is_virtual())?.object(value.payload)
    }

    pub(super) fn known_shape(&self, table: Lua) -> Option<ShapeId> {
        match self.virtual_object(table) {
            Some(&Object { kind: Kind::Table { shape, .. }, .. }) => Some(shape),
            _ => self
                .path
                .as_ref()?
                .shapes
                .iter()
                .find(|&&(known, _)| known == self.current(table).payload)
                .map(|&(_, shape)| shape),
        }
    }

    pub(super) fn learn_shape(&mut self, table: Val, shape: ShapeId) {
        const MAX_KNOWN_SHAPES: usize = 16;
        if let Some(path) = &mut self.path {
            if path.shapes.len() == MAX_KNOWN_SHAPES {
                path.shapes.remove(0);
            }
            path.shapes.push((table, shape));
        }
    }

    /// Forgets the tables that were known to have `shape`, or any shape.
    pub(super) fn forget_shapes(&mut self, shape: Option<ShapeId>) {
        self.path
            .iter_mut()
            .for_each(|path| path.shapes.retain(|&mut (_, known)| shape.is_some_and(|shape| shape != known)));
    }
}

//! Making tables, and learning at each constructor how large its tables get.

use std::cell::Cell;

use smallvec::SmallVec;

use super::array::{array_bytes, tag_bytes};
use super::field::MAX_SHARED_FIELDS;
use super::{ShapeId, Table, TableData};
use crate::heap::{self, Marker, SizeClass, Verdict};
use crate::{Raised, Str, Value, Vm};

const MAX_INLINE_ELEMENTS: u32 = 33;
const SAMPLES: usize = 4;
/// The first tables of a site have room to spare, so that they end up with the same shapes as the later ones.
const SPARE_SLOTS_WHILE_LEARNING: u16 = 12;

/// How the tail of a table's one allocation is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableLayout {
    pub class: SizeClass,
    pub slots: u16,
    /// Counts index 0.
    pub array_capacity: u16,
}

impl TableLayout {
    /// Room for at least so many fields, and for so many items if they are few.
    #[inline]
    pub fn holding(items: u32, fields: usize) -> Self {
        let array_capacity = if (1..MAX_INLINE_ELEMENTS).contains(&items) { items + 1 } else { 0 };
        let array_words = array_bytes(array_capacity) / 8;
        let class = SizeClass::holding(fields.min(MAX_SHARED_FIELDS / 2 + 12) * 2 + array_words);
        Self { class, slots: ((class.words() - array_words) / 2) as u16, array_capacity: array_capacity as u16 }
    }

    /// A layout with as much room as each of the two.
    pub fn or_larger(self, other: Self) -> Self {
        if self.slots >= other.slots && self.array_capacity >= other.array_capacity {
            return self;
        }
        Self::holding(
            self.array_capacity.max(other.array_capacity).saturating_sub(1).into(),
            self.slots.max(other.slots).into(),
        )
    }

    /// Where element 0's payload is, from the start of the table.
    #[inline]
    pub fn array_offset(self) -> usize {
        size_of::<TableData>() + usize::from(self.slots) * size_of::<Value>() + tag_bytes(self.array_capacity.into())
    }
}

#[derive(Clone, Copy)]
struct Needs {
    items: u32,
    fields: usize,
}

/// A table constructor. Its tables start with a nil slot for each of its leading constant keys.
pub struct ConstructorSite {
    shape: ShapeId,
    fields: u32,
    /// The most that the constructor or the samples have called for. The layout has room to spare beyond that.
    needs: Needs,
    layout: TableLayout,
    samples: SmallVec<[Table; SAMPLES]>,
    made: u32,
}

impl ConstructorSite {
    pub(crate) fn new(vm: &mut Vm, keys: impl IntoIterator<Item = Str>, items: u32) -> Self {
        let mut shape = ShapeId::EMPTY;
        for key in keys.into_iter().take(MAX_SHARED_FIELDS / 2) {
            if vm.shapes[shape].slot_of(key).is_none() {
                shape = vm.shape_with_key(shape, key);
            }
        }
        let fields = vm.shapes[shape].keys().len();
        Self {
            shape,
            fields: fields as u32,
            needs: Needs { items, fields },
            layout: TableLayout::holding(items, fields),
            samples: SmallVec::new(),
            made: 0,
        }
    }

    pub fn shape(&self) -> ShapeId {
        self.shape
    }

    /// The layout that the site's tables have needed so far.
    pub fn layout(&self, vm: &Vm) -> TableLayout {
        let Needs { items, fields } = self.needs_now(vm);
        TableLayout::holding(items, fields)
    }

    fn needs_now(&self, vm: &Vm) -> Needs {
        let shapes = self.samples.iter().map(|table| &vm.shapes[table.shape()]).filter(|shape| shape.owner().is_none());
        let fields = shapes.map(|shape| shape.keys().len()).fold(self.needs.fields, usize::max);
        let lengths = self.samples.iter().map(|table| table.array_end().saturating_sub(1));
        // Small arrays are worth some waste, but not for the one table in several that has any, such as the root of a
        // tree. Those that outgrow the table would leave all of its room unused.
        let learned = match (lengths.clone().min().unwrap_or(0), lengths.clone().max().unwrap_or(0)) {
            (0, 3..) if lengths.filter(|&length| length > 0).count() == 1 => 0,
            (_, longest @ ..=8) => longest,
            (shortest @ ..MAX_INLINE_ELEMENTS, _) => shortest.max(4),
            _ => 0,
        };
        Needs { items: self.needs.items.max(learned), fields }
    }

    fn learn(&mut self, vm: &Vm) {
        self.needs = self.needs_now(vm);
        self.layout = TableLayout::holding(self.needs.items, self.needs.fields);
    }

    #[inline(always)]
    pub(crate) fn construct(&mut self, vm: &mut Vm) -> Table {
        if self.made < 128 {
            return self.construct_and_learn(vm);
        }
        vm.new_table_in(self.layout, self.shape, self.fields)
    }

    #[inline(never)]
    fn construct_and_learn(&mut self, vm: &mut Vm) -> Table {
        self.made += 1;
        if self.made as usize > SAMPLES {
            self.learn(vm);
            return vm.new_table_in(self.layout, self.shape, self.fields);
        }
        let roomy = TableLayout::holding(self.needs.items, usize::from(self.layout.slots + SPARE_SLOTS_WHILE_LEARNING));
        let table = vm.new_table_in(roomy, self.shape, self.fields);
        self.samples.push(table);
        table
    }

    /// Keeps the shape, and learns from the samples before it lets go of the dead ones.
    pub(crate) fn purge(&mut self, marker: &mut Marker, verdict: Verdict) {
        marker.mark_shape(self.shape);
        if self.samples.iter().any(|&table| verdict.is_dead(table)) {
            self.learn(marker.vm);
            self.samples.retain(|table| !verdict.is_dead(*table));
        }
    }
}

impl Vm {
    pub fn new_table(&mut self) -> Table {
        self.new_table_in(TableLayout::holding(0, 0), ShapeId::EMPTY, 0)
    }

    /// A table with room for a sequence of `items` and for `fields` names.
    #[inline]
    pub fn new_table_with(&mut self, items: u32, fields: usize) -> Result<Table, Raised> {
        let table = self.new_table_in(TableLayout::holding(items, fields), ShapeId::EMPTY, 0);
        if items > 0 {
            table.reserve_elements(self, items)?;
        }
        Ok(table)
    }

    /// A table of `shape`, whose `fields` slots start as nil and fit the layout.
    #[inline(always)]
    pub(crate) fn new_table_in(&mut self, layout: TableLayout, shape: ShapeId, fields: u32) -> Table {
        assert!(fields <= layout.slots.into());
        let head = TableData {
            shape: Cell::new(shape),
            slot_capacity: Cell::new(layout.slots),
            array_capacity: Cell::new(layout.array_capacity.into()),
            ..TableData::unused()
        };
        let table = Table(self.allocate(layout.class, head));
        table.data().slots.set(heap::tail(table.0));
        (0..fields).for_each(|slot| table.set_slot(slot, Value::NIL));
        if layout.array_capacity > 0 {
            table.data().array.set(table.0.as_ptr().wrapping_byte_add(layout.array_offset()).cast());
            table.data().array_end.set(1);
            table.set_element(0, Value::NIL);
        }
        table
    }

    /// Builds a table that compiled code did without.
    pub(crate) fn rebuild_table(&mut self, layout: TableLayout, shape: ShapeId, items: u32) -> Table {
        let table = self.new_table_in(layout, shape, self.shapes[shape].keys().len() as u32);
        if items > 0 {
            assert!(items < layout.array_capacity.into());
            table.data().array_end.set(items + 1);
        }
        if let super::Meta::Shared(metatable) = self.shapes[shape].family.meta {
            table.data().metatable.set(Some(metatable));
        }
        table
    }
}

//! The table library's access to an argument: directly where no metamethod can apply, and from a task otherwise.

use std::ops::RangeInclusive;

use mihir_vm::{Event, NativeResult, Operation, Raised, Table, Tag, Task, TypedArray, Value, Vm};

use crate::support;

/// A list, reached without metamethods. A typed array reads as nil where indexing it would raise.
#[derive(Clone, Copy, PartialEq)]
pub enum Raw {
    Table(Table),
    Array(TypedArray),
}

impl Raw {
    /// `list`, unless `event` applies to it.
    #[inline(always)]
    pub fn without(vm: &Vm, list: Value, event: Event) -> Option<Self> {
        match list.as_table() {
            Some(table) if table.metatable().is_none() || vm.metamethod(list, event).is_nil() => {
                Some(Self::Table(table))
            }
            _ => list.as_array().map(Self::Array),
        }
    }

    /// `list`, if reading `range` needs no `__index`. That of an object with no holes is its class, and is not used.
    #[inline(always)]
    pub fn readable(vm: &Vm, list: Value, range: RangeInclusive<i64>) -> Option<Self> {
        Self::without(vm, list, Event::Index)
            .or_else(|| list.as_table().filter(|&table| is_filled(table, range)).map(Self::Table))
    }

    #[inline(always)]
    pub fn length(self) -> i64 {
        match self {
            Self::Table(table) => table.length(),
            Self::Array(array) => array.length(),
        }
    }

    #[inline(always)]
    pub fn get(self, index: i64) -> Value {
        match self {
            Self::Table(table) => table.get_int(index),
            Self::Array(array) => array.get_at(index).into(),
        }
    }

    #[inline(always)]
    pub fn set(self, vm: &mut Vm, index: i64, value: Value) -> Result<(), Raised> {
        match self {
            Self::Table(table) => table.set_int(vm, index, value),
            Self::Array(array) => array.set(vm, index.into(), value).map_err(|error| vm.raise_array_error(error)),
        }
    }
}

/// Whether the array part has a value at every index of `range`.
pub fn is_filled(table: Table, range: RangeInclusive<i64>) -> bool {
    let (tags, first, last) = (table.array_tags(), *range.start(), *range.end());
    // The tags run from the highest index down.
    range.is_empty()
        || first >= 0
            && last < tags.len() as i64
            && tags[tags.len() - 1 - last as usize..tags.len() - first as usize]
                .iter()
                .fold(true, |filled, &tag| filled & (tag != Tag::Nil))
}

/// Checks that an argument is a table, or has the metamethods to stand in for one.
#[inline(always)]
pub fn check(vm: &mut Vm, position: usize, events: &[Event]) -> Result<(), Raised> {
    let list = vm.arg(position);
    let is_list = matches!(list.tag(), Tag::Table | Tag::IntArray | Tag::FloatArray)
        || events.iter().all(|&event| !vm.metamethod(list, event).is_nil());
    if is_list { Ok(()) } else { Err(vm.type_error(position, "table")) }
}

/// Continues with the length of the first argument.
#[inline(always)]
pub fn with_length(vm: &mut Vm, proceed: fn(&mut Vm, i64) -> NativeResult) -> NativeResult {
    match Raw::without(vm, vm.arg(1), Event::Len) {
        Some(list) => proceed(vm, list.length()),
        None => with_computed_length(vm, proceed),
    }
}

#[inline(never)]
fn with_computed_length(vm: &mut Vm, proceed: fn(&mut Vm, i64) -> NativeResult) -> NativeResult {
    vm.push(vm.arg(1));
    vm.suspend(async move |mut task| {
        task.operate(Operation::Len).await?;
        let vm = task.vm();
        let length = vm.pop().to_number().and_then(|length| length.to_int());
        length.ok_or_else(|| vm.error("object length is not an integer")).and_then(|length| proceed(vm, length))
    })
}

/// Pushes an element of the list at `position`.
pub async fn push_element(task: &mut Task, position: usize, index: i64) -> Result<(), Raised> {
    task.poll().await?;
    let vm = task.vm();
    if let Some(array) = vm.arg(position).as_array() {
        vm.push(array.get_at(index));
        return Ok(());
    }
    support::push_entry(task, position, |_| index.into()).await
}

/// Pops a value into the list at `position`.
pub async fn pop_element(task: &mut Task, position: usize, index: i64) -> Result<(), Raised> {
    support::pop_into_entry(task, position, |_| index.into()).await
}

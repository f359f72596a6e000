//! `table.insert`, `table.remove` and `table.move`.

use mihir_vm::bytecode::CompareOp;
use mihir_vm::{ArrayError, Event, NativeResult, Operation, Raised, Return, Table, Task, Value, Vm};

use super::READ_AND_WRITE;
use super::list::{self, Raw};

pub(super) fn insert(vm: &mut Vm) -> NativeResult {
    list::check(vm, 1, READ_AND_WRITE)?;
    list::with_length(vm, insert_into)
}

#[inline(always)]
fn insert_into(vm: &mut Vm, length: i64) -> NativeResult {
    let end = length.wrapping_add(1);
    let index = match vm.arg_count() {
        2 => end,
        3 => check_position(vm, end as u64)?,
        _ => return Err(vm.error("wrong number of arguments to 'insert'")),
    };
    let (list, value) = (vm.arg(1), vm.arg(vm.arg_count()));
    // A value that an array refuses must leave the others in place.
    list.as_array().map(|array| array.convert(value)).transpose().map_err(|error| vm.raise_array_error(error))?;
    let count = if index < end { end - index } else { 0 };
    let shift = Shift { from: index, to: index.wrapping_add(1), count, descending: true };
    if let Some(target) = Raw::without(vm, list, Event::NewIndex)
        && shift.try_directly(vm, list, target)?
    {
        return target.set(vm, index, value).map(|()| Return::NOTHING);
    }
    vm.suspend(async move |mut task| {
        shift.run(&mut task, 1).await?;
        list::pop_element(&mut task, 1, index).await.map(|()| Return::NOTHING)
    })
}

pub(super) fn remove(vm: &mut Vm) -> NativeResult {
    list::check(vm, 1, READ_AND_WRITE)?;
    list::with_length(vm, remove_from)
}

#[inline(always)]
fn remove_from(vm: &mut Vm, length: i64) -> NativeResult {
    let index = vm.opt_int(2, length)?;
    if index != length {
        check_position(vm, (length as u64).saturating_add(1))?;
    }
    let (list, last) = (vm.arg(1), index.max(length));
    if list.as_array().is_some() {
        return Err(vm.raise_array_error(ArrayError::Fixed));
    }
    let shift = Shift { from: index.wrapping_add(1), to: index, count: last.saturating_sub(index), descending: false };
    if let Some(target) = Raw::without(vm, list, Event::NewIndex)
        && Raw::readable(vm, list, index..=last).is_some()
    {
        vm.push(target.get(index));
        shift.directly(vm, target, target)?;
        target.set(vm, last, Value::NIL)?;
        // Finding the border now leaves the array part ending at it, as compiled code likes.
        target.length();
        return Ok(Return::values(1));
    }
    vm.suspend(async move |mut task| {
        list::push_element(&mut task, 1, index).await?;
        shift.run(&mut task, 1).await?;
        task.vm().push(Value::NIL);
        list::pop_element(&mut task, 1, last).await.map(|()| Return::values(1))
    })
}

/// The second argument, which must be from 1 to `last`.
#[inline(always)]
fn check_position(vm: &mut Vm, last: u64) -> Result<i64, Raised> {
    let index = vm.check_int(2)?;
    if (index as u64).wrapping_sub(1) < last { Ok(index) } else { Err(vm.arg_error(2, "position out of bounds")) }
}

pub(super) fn move_elements(vm: &mut Vm) -> NativeResult {
    let (from, last, to) = (vm.check_int(2)?, vm.check_int(3)?, vm.check_int(4)?);
    let target_position = if vm.arg(5).is_nil() { 1 } else { 5 };
    list::check(vm, 1, &[Event::Index])?;
    list::check(vm, target_position, &[Event::NewIndex])?;
    let (source, target) = (vm.arg(1), vm.arg(target_position));
    vm.push(target);
    if last < from {
        return Ok(Return::values(1));
    }
    let count = last.checked_sub(from).and_then(|gap| gap.checked_add(1));
    let count = count.ok_or_else(|| vm.arg_error(3, "too many elements to move"))?;
    to.checked_add(count - 1).ok_or_else(|| vm.arg_error(4, "destination wrap around"))?;

    let overlaps = from < to && to <= last;
    let same = if overlaps {
        vm.try_operate(Operation::Compare(CompareOp::Eq), &[source, target])?
    } else {
        Some(false.into())
    };
    let mut shift = Shift { from, to, count, descending: same.is_some_and(Value::is_truthy) };
    let needs_comparison = same.is_none();
    if let Some(target) = Raw::without(vm, target, Event::NewIndex)
        && !needs_comparison
        && shift.try_directly(vm, source, target)?
    {
        return Ok(Return::values(1));
    }
    vm.suspend(async move |mut task| {
        if needs_comparison {
            let vm = task.vm();
            [1, target_position].into_iter().for_each(|position| vm.push(vm.arg(position)));
            task.operate(Operation::Compare(CompareOp::Eq)).await?;
            shift.descending = task.vm().pop().is_truthy();
        }
        shift.run(&mut task, target_position).await.map(|()| Return::values(1))
    })
}

/// Copies `count` elements of the first argument. Neither range passes the largest integer.
#[derive(Clone, Copy)]
struct Shift {
    from: i64,
    to: i64,
    count: i64,
    descending: bool,
}

impl Shift {
    /// Takes the next element off the job, and gives the indices that it goes from and to.
    #[inline(always)]
    fn step(&mut self) -> (i64, i64) {
        self.count -= 1;
        if self.descending {
            return (self.from + self.count, self.to + self.count);
        }
        let indices = (self.from, self.to);
        (self.from, self.to) = (self.from.wrapping_add(1), self.to.wrapping_add(1));
        indices
    }

    /// Returns false, having done nothing, if reading may take a metamethod.
    #[inline(always)]
    fn try_directly(self, vm: &mut Vm, source: Value, target: Raw) -> Result<bool, Raised> {
        if self.count == 0 {
            return Ok(true);
        }
        let Some(source) = Raw::readable(vm, source, self.from..=self.from + (self.count - 1)) else {
            return Ok(false);
        };
        self.directly(vm, source, target).map(|()| true)
    }

    #[inline(always)]
    fn directly(mut self, vm: &mut Vm, source: Raw, target: Raw) -> Result<(), Raised> {
        if let (Raw::Table(source), Raw::Table(target), 1..) = (source, target, self.count)
            && self.try_in_bulk(vm, source, target)?
        {
            return Ok(());
        }
        while self.count > 0 {
            let (from, to) = self.step();
            target.set(vm, to, source.get(from))?;
            if vm.is_interrupted() {
                vm.check_interrupt()?;
            }
        }
        Ok(())
    }

    /// Copies everything at once if it lies in array parts, or would once the target's has grown.
    #[inline(always)]
    fn try_in_bulk(self, vm: &mut Vm, source: Table, target: Table) -> Result<bool, Raised> {
        let Self { from, to, count, .. } = self;
        if from.min(to) < 0 || from > i64::from(source.array_end()) - count || to > i64::from(target.array_end().max(1))
        {
            return Ok(false);
        }
        if to + count > target.array_end().into() {
            let first_added = from + (i64::from(target.array_end()) - to).max(0);
            // Growing over holes would give `#` another border than single stores do.
            if to + count > i32::MAX.into() || !list::is_filled(source, first_added..=from + count - 1) {
                return Ok(false);
            }
            target.extend_list(vm, (to + count - 1) as u32)?;
        }
        target.copy_elements(source, from as u32, to as u32, count as u32);
        Ok(true)
    }

    async fn run(mut self, task: &mut Task, target_position: usize) -> Result<(), Raised> {
        while self.count > 0 {
            let (from, to) = self.step();
            list::push_element(task, 1, from).await?;
            list::pop_element(task, target_position, to).await?;
        }
        Ok(())
    }
}

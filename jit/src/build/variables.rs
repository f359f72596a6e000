//! Locals, upvalues and closures.
//!
//! A local is an IR value until a real cell may point at it; from then on it lives in its slot of the Lua stack. A
//! closure that is not allocated has cells that are not either, so a local that only it captures stays a value.

use std::rc::Rc;

use mihir_vm::bytecode::{Pc, Reg, Rk, Type, UpvalueId, UpvalueSource};
use mihir_vm::{Closure, Proto, Tag, TagSet, UpvalueCell, Variable};

use super::Builder;
use super::escape::Cause;
use super::path::{InSlot, Kind, Object};
use super::value::{List, Lua};
use crate::helpers::{Helper, REFUSED};
use crate::ir::{Base, Call, Heaps, Op, Place, Results, Target, Val, Width};

/// The tag under which a closure's contents hold its cells. No Lua code sees one.
const CELL: Tag = Tag::LightUserdata;

/// The tags that a variable with this annotation may hold.
pub fn annotated_tags(annotation: &Type) -> TagSet {
    match *annotation {
        Type::Number(kind) => TagSet::of(Tag::of_number(kind)),
        Type::Array(kind) => TagSet::of(Tag::of_array(kind)),
        Type::Table => TagSet::of(Tag::Table),
        Type::Any | Type::String | Type::Closure | Type::User(_) => TagSet::ALL,
    }
}

impl Builder<'_> {
    pub(super) fn get(&mut self, reg: Reg) -> Lua {
        self.get_slot(self.slot_of(reg), self.annotation_of(reg))
    }

    pub(super) fn rk(&mut self, operand: Rk) -> Lua {
        match operand {
            Rk::Reg(reg) => self.get(reg),
            Rk::Const(constant) => self.constant(self.proto().constant(constant)),
        }
    }

    /// What the annotation of the local in `reg` says, if that has to be read from memory.
    pub(super) fn annotation_of(&self, reg: Reg) -> TagSet {
        if self.path.as_ref().is_none_or(|path| path.in_slot.is_empty()) {
            return TagSet::ALL;
        }
        self.local_tags(reg, self.pc())
    }

    pub(super) fn local_tags(&self, reg: Reg, pc: Pc) -> TagSet {
        let function = self.proto().function();
        let local = self.proto().liveness().local_in(function, reg, pc);
        // A parameter has its type only once it has been converted.
        let is_checked = |&local: &usize| local >= function.params.into() || pc.0 > u32::from(function.params);
        local.filter(is_checked).map_or(TagSet::ALL, |local| annotated_tags(&function.locals[local].annotation))
    }

    pub(super) fn get_slot(&mut self, slot: i16, tags: TagSet) -> Lua {
        let Some(path) = &self.path else { return self.nil() };
        match path.in_slot(slot).filter(|_| path.get(slot).is_dead()) {
            Some(local) => {
                let place = self.place_of_local(&local.clone());
                self.load_value(place, &[], tags)
            }
            None => path.get(slot),
        }
    }

    pub(super) fn set(&mut self, reg: Reg, value: Lua) {
        self.set_slot(self.slot_of(reg), value);
    }

    /// Assigns to a local, which may be captured.
    pub(super) fn assign(&mut self, reg: Reg, value: Lua) {
        if let Some(variable) = self.proto().captured_variable(reg, self.pc()) {
            self.vm.make_volatile(variable);
        }
        match self.path.as_ref().and_then(|path| path.in_slot(self.slot_of(reg))).cloned() {
            Some(local) => self.store_local(&local, value),
            None => self.set(reg, value),
        }
    }

    fn store_local(&mut self, local: &InSlot, value: Lua) {
        let place = self.place_of_local(local);
        self.store_value(place, &[], value);
        let stays = local.variable.as_ref().is_none_or(|variable| self.assume_immutable(variable));
        self.set_slot(local.slot, if stays { value } else { Lua::DEAD });
    }

    fn assume_immutable(&self, variable: &Variable) -> bool {
        if variable.is_immutable() {
            variable.add_dependent(self.vm, self.request.id);
        }
        variable.is_immutable()
    }

    fn heap_of(&mut self, variable: &Variable) -> Heaps {
        if variable.is_joined() {
            return Heaps::VARIABLES;
        }
        let number = self.variables.iter().position(|&known| std::ptr::eq(known, variable)).unwrap_or_else(|| {
            self.variables.push(variable);
            self.variables.len() - 1
        });
        Heaps::variable(number)
    }

    fn place_of_local(&mut self, local: &InSlot) -> Place {
        let heap = local.variable.as_ref().map_or(Heaps::VARIABLES, |variable| self.heap_of(variable));
        Place::slot(Base::Frame, local.slot.into(), heap)
    }

    pub(super) fn reserve_lua_slot(&mut self, slot: i16) {
        self.function.lua_slots = self.function.lua_slots.max(slot as u16 + 1);
    }

    /// Moves a local to the Lua stack.
    pub(super) fn move_to_slot(&mut self, local: InSlot) {
        let Some(path) = self.path.as_mut() else { return };
        if let Some(cell) = path.open_cell(local.slot) {
            self.allocate(cell, Cause::Merge);
        }
        let Some(path) = self.path.as_mut() else { return };
        match path.in_slot.iter_mut().find(|known| known.slot == local.slot) {
            Some(known) => known.is_to_close |= local.is_to_close,
            None => {
                let value = path.get(local.slot);
                path.in_slot.push(local.clone());
                self.reserve_lua_slot(local.slot);
                self.store_local(&local, value);
            }
        }
    }

    pub(super) fn variable_constant(&mut self, variable: &Rc<Variable>) -> Val {
        self.held.variables.push(variable.clone());
        self.int(Rc::as_ptr(variable) as i64)
    }

    pub(super) fn running_closure(&mut self) -> Lua {
        self.get_slot(self.frame().saved.base as i16 - 1, TagSet::ALL)
    }

    /// The cell of an upvalue of the current function.
    fn cell_of(&mut self, upvalue: UpvalueId) -> Lua {
        let (closure, variable) = (self.running_closure(), self.proto().upvalue_variable(upvalue));
        if let Some(object) = self.virtual_object(closure) {
            return object.contents[upvalue.index()];
        }
        let sole = variable.sole_cell().inspect(|_| variable.add_dependent(self.vm, self.request.id));
        let known = sole
            .or_else(|| Some(self.as_constant(closure)?.as_closure()?.cell(upvalue)).filter(|_| !variable.is_joined()));
        let cell = match known {
            Some(cell) => self.cell_constant(cell),
            None => {
                // Only `debug.upvaluejoin` replaces a cell.
                let heap = if variable.is_joined() { Heaps::VARIABLES } else { Heaps::NONE };
                self.load(Place::field(Closure::cell_offset(upvalue), Width::Word, heap), &[closure.payload])
            }
        };
        self.typed(CELL, cell)
    }

    fn as_constant_cell(&self, cell: Lua) -> Option<UpvalueCell> {
        self.held.cells.iter().copied().find(|held| self.function.bits_of(cell.payload) == Some(held.address()))
    }

    fn place_of_cell(&mut self, cell: Lua, heap: Heaps) -> Place {
        match self.as_constant_cell(cell).filter(|cell| cell.is_closed()) {
            Some(_) => Place::field(UpvalueCell::CLOSED_OFFSET, Width::Word, heap),
            None => Place::slot(Base::Cell, 0, heap),
        }
    }

    pub(super) fn get_upvalue(&mut self, upvalue: UpvalueId) -> Lua {
        let (cell, variable) = (self.cell_of(upvalue), self.proto().upvalue_variable(upvalue));
        if let Some(object) = self.virtual_object(cell) {
            return match object.open_at() {
                Some(slot) => self.get_slot(slot, TagSet::ALL),
                None => object.contents[0],
            };
        }
        if let Some(cell) = self.as_constant_cell(cell).filter(|_| !variable.is_volatile()) {
            variable.add_dependent(self.vm, self.request.id);
            return self.constant(cell.get());
        }
        let heap = if self.assume_immutable(variable) { Heaps::NONE } else { self.heap_of(variable) };
        let place = self.place_of_cell(cell, heap);
        let tags = annotated_tags(&self.proto().function().upvalues[upvalue.index()].annotation);
        let value = self.load_tag(place.tag(), &[cell.payload], tags);
        let is_the_result = matches!(self.instr(), mihir_vm::bytecode::Instr::GetUpval { .. });
        let value = if is_the_result { self.expect_seen_result(value) } else { value };
        self.load_payload(value, place, &[cell.payload])
    }

    pub(super) fn set_upvalue(&mut self, upvalue: UpvalueId, value: Lua) {
        let variable = self.proto().upvalue_variable(upvalue);
        self.vm.make_volatile(variable);
        let cell = self.cell_of(upvalue);
        match self.virtual_object(cell).map(Object::open_at) {
            Some(Some(slot)) => self.set_slot(slot, value),
            Some(None) => self.path.iter_mut().for_each(|path| path.object_mut(cell.payload).contents[0] = value),
            None => {
                let heap = self.heap_of(variable);
                let place = self.place_of_cell(cell, heap);
                self.store_value(place, &[cell.payload], value);
            }
        }
    }

    pub(super) fn new_closure(&mut self, child: Proto) -> Lua {
        let mut contents = smallvec::SmallVec::new();
        for (upvalue, description) in (0..=u8::MAX).map(UpvalueId).zip(&child.function().upvalues) {
            contents.push(match description.source {
                UpvalueSource::Upvalue(outer) => self.cell_of(outer),
                UpvalueSource::Local(reg) => {
                    self.capture(reg, child.upvalue_variable(upvalue), description.name.as_deref())
                }
            });
        }
        self.proto_constant(child);
        let id = self.note_allocation(|| "closure".into(), true);
        self.add_object(Tag::Closure, Object { id, kind: Kind::Closure(child), contents })
    }

    fn capture(&mut self, reg: Reg, variable: &Rc<Variable>, name: Option<&str>) -> Lua {
        let slot = self.slot_of(reg);
        let Some(path) = &mut self.path else { return self.nil() };
        if let Some(cell) = path.open_cell(slot) {
            return self.typed(CELL, cell);
        }
        if let Some(local) = path.in_slot.iter_mut().find(|local| local.slot == slot) {
            local.variable = Some(variable.clone());
            if variable.sole_cell().is_none() || !self.may_guess() {
                self.vm.allow_many_cells(variable);
            }
            let (address, variable) = (
                self.address_of(Place::slot(Base::Frame, slot.into(), Heaps::STACK)),
                self.variable_constant(variable),
            );
            let cell = self.fallible_helper(Helper::Capture, &[address, variable]);
            return self.typed(CELL, cell);
        }
        self.vm.allow_many_cells(variable);
        self.reserve_lua_slot(slot);
        let id = self.note_allocation(|| format!("captured local '{}'", name.unwrap_or("?")), false);
        let kind = Kind::Cell { variable: variable.clone(), open_at: Some(slot) };
        self.add_object(CELL, Object { id, kind, contents: smallvec::SmallVec::new() })
    }

    pub(super) fn mark_to_close(&mut self, reg: Reg, is_deferred: bool) {
        let (slot, variable) = (self.slot_of(reg), self.proto().captured_variable(reg, self.pc()).cloned());
        self.move_to_slot(InSlot { slot, variable, is_to_close: true });
        let (address, is_deferred) =
            (self.address_of(Place::slot(Base::Frame, slot.into(), Heaps::STACK)), self.int(is_deferred.into()));
        self.fallible_helper(Helper::MarkToClose, &[address, is_deferred]);
    }

    /// Closes the cells and the to-be-closed variables from a slot up.
    pub(super) fn close_from(&mut self, first: i16) {
        let Some(path) = &self.path else { return };
        let to_close = path.in_slot.iter().filter(|local| local.slot >= first && local.is_to_close);
        let mut slots: Vec<_> = to_close.map(|local| local.slot).collect();
        slots.sort_unstable();
        slots.into_iter().rev().for_each(|slot| self.call_closer(slot));
        let Some(path) = self.path.as_mut() else { return };
        let has_real_cells = path.in_slot.iter().any(|local| local.slot >= first && local.variable.is_some());
        path.in_slot.retain(|local| local.slot < first);
        for index in 0..path.objects.len() {
            if let Kind::Cell { open_at: open_at @ Some(_), .. } = &mut path.objects[index].kind
                && let Some(slot) = open_at.take_if(|&mut slot| slot >= first)
            {
                let value = path.get(slot);
                path.objects[index].contents.push(value);
            }
        }
        if has_real_cells {
            let address = self.address_of(Place::slot(Base::Frame, first.into(), Heaps::STACK));
            self.helper(Helper::CloseCells, &[address]);
        }
    }

    /// Runs a `__close` handler. The frame state is that of the instruction, which closes only what is left if it runs
    /// again.
    fn call_closer(&mut self, slot: i16) {
        // An open list would not survive the call.
        if self.path.as_ref().is_some_and(|path| path.open.is_some_and(|open| open.rest.is_some())) {
            return self.exit("");
        }
        let address = self.address_of(Place::slot(Base::Frame, slot.into(), Heaps::STACK));
        let closer = self.value_helper(Helper::TakeCloser, &[address]);
        let is_refused = self.equals(closer.tag, REFUSED as i64);
        self.guard(!is_refused, "refused");
        let args = List::of(&[self.get_slot(slot, TagSet::ALL), self.nil()]);
        let operands = self.pass_arguments(closer, &args, 0);
        self.calls_built += 1;
        let state = self.state_here();
        self.op_with_state(
            Op::Call(Call { target: Target::Unknown, at: 0, spread: false }, Results::Fixed(0)),
            &operands,
            state,
        );
    }
}

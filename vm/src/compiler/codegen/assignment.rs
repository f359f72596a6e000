//! Declarations and assignments, with the conversions that annotations ask for.

use smallvec::SmallVec;

use super::expression::Slot;
use super::{Generator, Result};
use crate::bytecode::{Access, Instr, NumKind, Reg, Rk, UpvalueId};
use crate::compiler::tree::{Attribute, Capture, Expr, ExprKind, Variable};
use crate::compiler::types::{Annotation, Fit, StaticType};

/// The target of an assignment, ready to be stored to.
#[derive(Clone, Copy)]
enum Place<'a> {
    Local(Reg, &'a Variable),
    Upvalue(UpvalueId, &'a Variable),
    Slot(Slot),
}

impl Generator<'_, '_, '_> {
    pub(super) fn declare(&mut self, variables: &[&Variable], values: &[&Expr], line: u32) -> Result<()> {
        let first = self.free;
        self.push_adjusted(values, variables.len(), line)?;
        let open_value = values.last().filter(|last| last.is_multi_valued());
        for (index, variable) in variables.iter().enumerate() {
            let reg = first.plus(index as u8);
            match (values.get(index).or(open_value), variable.annotation) {
                (Some(value), annotation) if annotation.fit(value.static_type) != Fit::Always => {
                    self.convert(reg, annotation, value.line);
                }
                (None, Annotation::Number(kind)) => _ = self.emit(Instr::LoadZero { dst: reg, kind }, line),
                _ => {}
            }
        }
        self.begin_scope(variables, line);
        Ok(())
    }

    /// Hands the temporaries to the variables that they initialise.
    pub(super) fn begin_scope(&mut self, variables: &[&Variable], line: u32) {
        let first = self.level();
        let mut to_close = None;
        for (index, variable) in variables.iter().enumerate() {
            let src = first.plus(index as u8);
            if let Some(upvalue) = self.entry_upvalue(variable) {
                self.emit(Instr::SetUpval { src, upvalue }, line);
                continue;
            }
            let reg = self.level();
            self.copy(reg, src, line);
            self.activate(&[variable]);
            if variable.attribute == Attribute::Close {
                to_close = Some(reg);
            }
        }
        self.free = self.level();
        if let Some(reg) = to_close {
            self.emit(Instr::ToClose { reg }, line);
        }
    }

    /// The upvalue that holds a top-level local of a REPL entry.
    fn entry_upvalue(&self, variable: &Variable) -> Option<UpvalueId> {
        variable.entry_index()?;
        Capture::find(self.chunk.parser.scopes.upvalues(), variable)
    }

    /// Evaluates a whole list, and leaves exactly `wanted` values pushed.
    pub(super) fn push_adjusted(&mut self, values: &[&Expr], wanted: usize, line: u32) -> Result<()> {
        let end = self.free.index() + wanted;
        for (index, value) in values.iter().enumerate() {
            if index + 1 == values.len() && value.is_multi_valued() {
                self.push_several(value, Some(wanted.saturating_sub(index) as u8))?;
            } else {
                self.push(value)?;
            }
        }
        if let missing @ 1.. = end.saturating_sub(self.free.index()) {
            let first = self.reserve(missing)?;
            self.load_nil(first, missing as u8, line);
        }
        self.free = Reg(end as u8);
        Ok(())
    }

    /// As [`Self::evaluate`], converting on the way.
    pub(super) fn evaluate_as(&mut self, value: &Expr, annotation: Annotation, dst: Reg) -> Result<()> {
        if self.is_temporary(dst) {
            self.push(value)?;
            self.convert(dst, annotation, value.line);
            return Ok(());
        }
        let src = self.register(value)?;
        self.move_as(dst, src, annotation, value.line)
    }

    /// Evaluates all targets and values, then stores from right to left.
    pub(super) fn assign(&mut self, targets: &[&Expr], values: &[&Expr], line: u32) -> Result<()> {
        let mut places = SmallVec::<[Place; 4]>::new();
        for (index, target) in targets.iter().enumerate() {
            places.push(self.place(target, &targets[index + 1..])?);
        }
        let first = self.free;
        if let Some((last, others)) = values.split_last().filter(|_| values.len() == targets.len()) {
            others.iter().try_for_each(|value| self.push(value).map(drop))?;
            self.assign_directly(places.pop().expect("there are as many places as values"), last, line)?;
        } else {
            self.push_adjusted(values, targets.len(), line)?;
        }
        for (index, &place) in places.iter().enumerate().rev() {
            let static_type = values.get(index).map_or(StaticType::Unknown, |value| value.static_type);
            let checked_line = values.get(index).or(values.last()).map_or(line, |value| value.line);
            self.store(place, first.plus(index as u8), static_type, [line, checked_line])?;
        }
        self.free = self.level();
        Ok(())
    }

    /// Evaluates a target's table and key. Those that the `stored_first` targets would change are copied.
    fn place<'a>(&mut self, target: &Expr<'a>, stored_first: &[&Expr]) -> Result<Place<'a>> {
        let index = match target.kind {
            ExprKind::Local(reg, variable) => return Ok(Place::Local(reg, variable)),
            ExprKind::Upvalue(upvalue, variable) => return Ok(Place::Upvalue(upvalue, variable)),
            ExprKind::Index(index) => index,
            _ => unreachable!("the parser checks assignment targets"),
        };
        let changes =
            |upvalue| stored_first.iter().any(|other| matches!(other.kind, ExprKind::Upvalue(id, _) if id == upvalue));
        Ok(Place::Slot(match self.slot(index, None)? {
            Slot::OfUpvalue { upvalue, key } if changes(upvalue) => {
                Slot::OfRegister { table: self.push(index.table)?, key: Rk::Const(key), access: Access::Field }
            }
            Slot::OfRegister { table, mut key, access } if !stored_first.is_empty() => {
                if let Rk::Reg(reg) = &mut key {
                    *reg = self.preserve(*reg, stored_first, target.line)?;
                }
                Slot::OfRegister { table: self.preserve(table, stored_first, target.line)?, key, access }
            }
            slot => slot,
        }))
    }

    fn preserve(&mut self, src: Reg, targets: &[&Expr], line: u32) -> Result<Reg> {
        if !targets.iter().any(|target| matches!(target.kind, ExprKind::Local(reg, _) if reg == src)) {
            return Ok(src);
        }
        let dst = self.reserve(1)?;
        self.copy(dst, src, line);
        Ok(dst)
    }

    /// Stores a value without the temporary, where it needs none.
    fn assign_directly(&mut self, place: Place, value: &Expr, line: u32) -> Result<()> {
        // A `function` statement makes its closure on its last line, and stores it on its first.
        let is_one_step = !matches!(value.kind, ExprKind::Function(_));
        match place {
            Place::Local(dst, variable)
                if is_one_step
                    && !variable.may_be_captured()
                    && variable.annotation.fit(value.static_type) == Fit::Always =>
            {
                self.evaluate(value, dst)
            }
            Place::Slot(slot) => {
                let operand = self.operand(value)?;
                self.store_in_slot(slot, operand, value.num_kind(), line);
                Ok(())
            }
            _ => {
                let src = self.register(value)?;
                self.store(place, src, value.static_type, [line, value.line])
            }
        }
    }

    /// A store that converts is charged to the value's line, and any other to the statement's.
    fn store(&mut self, place: Place, src: Reg, static_type: StaticType, [line, checked_line]: [u32; 2]) -> Result<()> {
        match place {
            Place::Local(dst, variable) => match variable.annotation.fit(static_type) {
                Fit::Always => self.copy(dst, src, line),
                _ => self.move_as(dst, src, variable.annotation, checked_line)?,
            },
            Place::Upvalue(upvalue, &Variable { annotation, .. }) => match self.check_for(annotation) {
                None => _ = self.emit(Instr::SetUpval { src, upvalue }, line),
                Some(_) if annotation.admits_nil() => {
                    let src = self.checked_copy(src, annotation, checked_line)?;
                    self.emit(Instr::SetUpval { src, upvalue }, line);
                }
                Some(check) => _ = self.emit(Instr::SetUpvalAs { src, upvalue, check }, checked_line),
            },
            Place::Slot(slot) => self.store_in_slot(slot, Rk::Reg(src), static_type.num_kind(), line),
        }
        Ok(())
    }

    pub(super) fn store_in_slot(&mut self, slot: Slot, value: Rk, kind: Option<NumKind>, line: u32) {
        let instr = match slot {
            Slot::OfUpvalue { upvalue, key } => Instr::SetTabUp { upvalue, key, value },
            Slot::OfRegister { table, key, access: Access::Array(element) } if kind == Some(element) => {
                Instr::SetTable { table, key, value, access: Access::ArrayExact(element) }
            }
            Slot::OfRegister { table, key, access } => Instr::SetTable { table, key, value, access },
        };
        self.emit(instr, line);
    }

    fn move_as(&mut self, dst: Reg, src: Reg, annotation: Annotation, line: u32) -> Result<()> {
        match self.check_for(annotation) {
            Some(check) if !annotation.admits_nil() => _ = self.emit(Instr::MoveAs { dst, src, check }, line),
            _ => {
                let src = self.checked_copy(src, annotation, line)?;
                self.copy(dst, src, line);
            }
        }
        Ok(())
    }

    /// A temporary that holds the converted value of `src`.
    fn checked_copy(&mut self, src: Reg, annotation: Annotation, line: u32) -> Result<Reg> {
        let reg = if self.is_temporary(src) { src } else { self.reserve(1)? };
        self.copy(reg, src, line);
        self.convert(reg, annotation, line);
        Ok(reg)
    }
}

//! The ways in which programs write classes and modules, as far as it takes the bytecode to recognise them.

use super::feedback::Seen;
use super::general::At;
use crate::bytecode::{Count, Flow, Instr, Pc, Reg};
use crate::stack::{copy_down, fill_nil};
use crate::{Event, Intrinsic, Proto, Table, Tag, Value, Vm};

impl Vm {
    /// Watches a table in which a chunk is about to define one function after another, as `function M.f()` does. It is a
    /// module, a class or the one object of its kind, whose functions will not change.
    pub(super) fn note_definition(&mut self, at: At, table: Table) {
        let function = at.proto.function();
        let (Instr::SetTable { table: reg, .. }, [.., before, Instr::Closure { .. }]) =
            (at.instr(), &function.code[..at.pc.index()])
        else {
            return;
        };
        let last_slot = self.shapes[table.shape()].keys().len().checked_sub(1);
        let follows_function = last_slot.is_some_and(|slot| table.slot(slot as u32).tag() == Tag::Closure);
        // The fields of a constructor are those of one record among many.
        let is_named = || {
            matches!(*before, Instr::GetTabUp { dst, .. } | Instr::GetTable { dst, .. } | Instr::GetUpval { dst, .. } if dst == reg)
                || function
                    .locals
                    .iter()
                    .any(|local| local.register == reg && (local.start..local.end).contains(&at.pc))
        };
        if follows_function && is_named() {
            self.watch(table);
        }
    }

    /// Whether the call at `pc` has two arguments, of which the second is always the constructor `{__index = ...}`.
    pub fn has_literal_metatable(&self, proto: Proto, pc: Pc) -> bool {
        let code = &proto.function().code;
        let (Instr::Call { func, args: Count::Fixed(2), .. } | Instr::TailCall { func, args: Count::Fixed(2) }) =
            code[pc.index()]
        else {
            return false;
        };
        let (literal, store) = (func.plus(2), code[pc.index() - 1]);
        let constructor = || code[..pc.index()].iter().rev().find(|instr| instr.writes().contains(&literal.index()));
        let jumps_here = |(index, instr): (usize, &Instr)| matches!(instr.flow(Pc(index as u32)), Flow::Goto(target) | Flow::Branch(target) if target == pc);
        // Only an argument can jump to its call.
        let mut arguments = code[..pc.index()]
            .iter()
            .enumerate()
            .rev()
            .take_while(|(_, instr)| !instr.writes().contains(&func.index()));
        matches!(store, Instr::SetTable { table, .. } if table == literal)
            && proto.field_key(store) == Some(self.event_name(Event::Index))
            && matches!(constructor(), Some(Instr::NewTable { items: 0, fields: 1, .. }))
            && (proto.feedback(pc).has(Seen::LiteralMetatable) || !arguments.any(jumps_here))
    }

    /// Gives the first objects of a `setmetatable(object, {__index = class})` the shape that the later ones will have.
    pub(super) fn try_literal_class(&mut self, at: At, func: Reg, results: Count) -> bool {
        let wanted = if let Count::Fixed(count) = results { count.into() } else { 0 };
        self.reg(func).as_native().and_then(|native| native.intrinsic()) == Some(Intrinsic::SetMetatable)
            && !self.is_hooked()
            && self.has_literal_metatable(at.proto, at.pc)
            // SAFETY: the arguments have just been checked, and the results are registers.
            && unsafe { self.set_literal_class(self.slot(func), wanted) }
    }

    /// Does a call of `setmetatable` without keeping its metatable, if that is simple.
    ///
    /// # Safety
    /// `func` must be followed by a value and a fresh `{__index = ...}`, and have room for `wanted` results.
    #[inline(never)]
    pub(super) unsafe fn set_literal_class(&mut self, func: *mut Value, wanted: usize) -> bool {
        // SAFETY: the caller's promise.
        let (object, literal) = unsafe { (Value::load(func.add(1)), Value::load(func.add(2))) };
        let class =
            literal.as_table().and_then(|literal| literal.get_str(self, self.event_name(Event::Index)).as_table());
        let is_set = object.as_table().zip(class).is_some_and(|(object, class)| self.try_set_class(object, class));
        if is_set {
            // SAFETY: the caller's promise.
            unsafe {
                copy_down(func.add(1), func, 1);
                fill_nil(func, 1..wanted);
                self.top = func.add(1);
            }
        }
        is_set
    }
}

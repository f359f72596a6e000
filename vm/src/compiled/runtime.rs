//! Work that compiled code calls for without a frame. None of it runs Lua, moves the stack, raises or invalidates
//! code: where the job would take that, it changes nothing and says so, and the code leaves to the interpreter.

use crate::operation::Outcome;
use crate::table::KeyKind;
use crate::{Event, Flag, Operation, Str, Table, UpvalueCell, Value, Variable, Vm};

pub enum Attempt {
    Done(Value),
    /// Call `handler` with the operands, the first replaced by `receiver`.
    Call {
        handler: Value,
        receiver: Value,
    },
    Refused,
}

/// The VM as a helper of compiled code may use it.
#[repr(transparent)]
pub struct Leaf(pub Vm);

fn attempt<E>(outcome: Result<Outcome, E>) -> Attempt {
    match outcome {
        Ok(Outcome::Done(value)) => Attempt::Done(value),
        Ok(Outcome::Call { handler, receiver }) => Attempt::Call { handler, receiver },
        Err(_) => Attempt::Refused,
    }
}

impl Leaf {
    /// Any operation but a store.
    #[inline(always)]
    pub fn operate(&mut self, operation: Operation, a: Value, b: Value) -> Attempt {
        attempt(self.0.operate(operation, [a, b, Value::NIL]))
    }

    /// Indexes with a constant short string.
    #[inline(always)]
    pub fn get_field(&mut self, receiver: Value, key: Str) -> Attempt {
        if let Some(table) = receiver.as_table() {
            let value = table.get_str(&self.0, key);
            if !value.is_nil() || table.metatable().is_none() {
                return Attempt::Done(value);
            }
            let inherited = *self.0.inherited(table.shape(), key);
            return attempt(self.0.index_as(inherited, table, key));
        }
        attempt(self.0.index(receiver, key.into()))
    }

    #[inline(always)]
    pub fn set(&mut self, receiver: Value, key: Value, value: Value, is_constant_key: bool) -> Attempt {
        let kind = if is_constant_key { KeyKind::Constant } else { KeyKind::Computed };
        if let Some(table) = receiver.as_table().filter(|table| table.metatable().is_none()) {
            return if self.set_raw_as(table, key, value, kind) { Attempt::Done(Value::NIL) } else { Attempt::Refused };
        }
        match self.0.find_store_target(receiver, key) {
            Ok(Outcome::Done(target)) => {
                let stored = match target.as_table() {
                    Some(table) => self.set_raw_as(table, key, value, kind),
                    None => self.0.store(target, key, value, kind).is_ok(),
                };
                if stored { Attempt::Done(Value::NIL) } else { Attempt::Refused }
            }
            other => attempt(other),
        }
    }

    pub fn set_raw(&mut self, table: Table, key: Value, value: Value) -> bool {
        self.set_raw_as(table, key, value, KeyKind::Computed)
    }

    #[inline(always)]
    fn set_raw_as(&mut self, table: Table, key: Value, value: Value, kind: KeyKind) -> bool {
        match key.as_str().filter(|key| key.is_short()) {
            Some(key) => {
                let is_harmless =
                    !self.0.code_depends_on(table, Some(key)) || table.get_str(&self.0, key).is_identical(value);
                is_harmless && table.set_short(&mut self.0, key, value, kind).is_ok()
            }
            None => table.try_set(&mut self.0, key, value).is_ok(),
        }
    }

    pub fn set_list(&mut self, target: Value, offset: u32, items: &[Value]) -> bool {
        // A typed array converts as it goes, so it is checked first.
        let converts = target.as_array().is_none_or(|array| items.iter().all(|&item| array.convert(item).is_ok()));
        converts && self.0.set_list(target, offset, items).is_ok()
    }

    /// `setmetatable`. With `is_literal`, the metatable is a fresh `{__index = metatable}` that has not been made.
    pub fn set_metatable(&mut self, table: Table, metatable: Option<Table>, is_literal: bool) -> bool {
        let is_protected = table.metatable().is_some() && !self.0.metamethod(table.into(), Event::Metatable).is_nil();
        if is_protected || (table.has(Flag::Watched) && self.0.code_depends_on(table, None)) {
            return false;
        }
        let metatable = match metatable.filter(|_| is_literal) {
            Some(class) if self.0.try_set_class(table, class) => return true,
            Some(class) => match self.0.new_index_metatable(class.into()) {
                Ok(literal) => Some(literal),
                Err(_) => return false,
            },
            None => metatable,
        };
        self.0.set_metatable(table.into(), metatable);
        true
    }

    /// `getmetatable`.
    pub fn get_metatable(&mut self, value: Value) -> Option<Value> {
        let shown = self.0.metamethod(value, Event::Metatable);
        if !shown.is_nil() {
            return Some(shown);
        }
        let is_depended_on = |table: Table| {
            self.0.code_depends_on(table, None)
                && table.metatable().is_some_and(|metatable| metatable.has(crate::table::Flag::Template))
        };
        if value.as_table().is_some_and(is_depended_on) {
            None
        } else {
            self.0.get_metatable(value).ok().map(Value::from)
        }
    }

    /// The open cell of a slot of the running thread. For a variable that is assumed to have one cell, that must exist.
    pub fn capture(&mut self, slot: *mut Value, variable: &Variable) -> Option<UpvalueCell> {
        let thread = self.0.thread;
        if variable.has_many_cells() {
            Some(self.0.capture(thread, slot).0)
        } else {
            variable.sole_cell().filter(|cell| cell.location() == slot)
        }
    }

    pub fn close_cells(&mut self, from: *const Value) {
        self.0.thread.state().close_cells(from);
    }

    /// # Safety
    /// `slot` must be a slot of the running frame that holds a value.
    pub unsafe fn mark_to_close(&mut self, slot: *mut Value, deferred: bool) -> bool {
        if deferred {
            self.0.push_to_close(slot, true);
            return true;
        }
        // SAFETY: the caller's promise.
        self.0.try_mark_to_close(slot, unsafe { Value::load(slot) })
    }

    /// The function that closes the variable in `slot`, which is now its caller's job. `None` if it is not a function.
    pub fn take_closer(&mut self, slot: *mut Value) -> Option<Value> {
        let Some((value, deferred)) = self.0.pop_to_close(self.0.thread.state().offset_of(slot)) else {
            return Some(self.0.builtins().placeholder.into());
        };
        let closer = Some(self.0.closer_of(value, deferred)).filter(|closer| closer.is_function());
        if closer.is_none() {
            self.0.push_to_close(slot, deferred);
        }
        closer
    }
}

impl Vm {
    /// A register of the interpreted frame that is about to enter a compiled loop.
    pub fn loop_entry_register(&self, reg: crate::bytecode::Reg) -> Value {
        assert!(reg.0 < self.running_proto().state().frame_slots);
        // SAFETY: the register is in the frame, and the JIT asks only for live ones.
        unsafe { Value::load(self.base.add(reg.index())) }
    }
}

//! The frame of the running native function: its arguments, counted from 1, and the values pushed after them.

use std::cell::Cell;

use super::function_of;
use crate::{Native, NativeResult, Raised, Return, Value, Vm};

impl Vm {
    /// The number of values in the frame, which at first are the arguments.
    #[inline(always)]
    pub fn arg_count(&self) -> usize {
        // SAFETY: `top` is at or above `base`, in the same stack.
        unsafe { self.top.offset_from_unsigned(self.base) }
    }

    /// The value at a position from 1, or nil past the last.
    #[inline(always)]
    pub fn arg(&self, position: usize) -> Value {
        self.try_arg(position).unwrap_or(Value::NIL)
    }

    #[inline(always)]
    pub fn try_arg(&self, position: usize) -> Option<Value> {
        // SAFETY: every slot from `base` to `top` holds a value.
        (position.wrapping_sub(1) < self.arg_count()).then(|| unsafe { Value::load(self.base.add(position - 1)) })
    }

    /// All the values of the frame.
    #[inline(always)]
    pub fn args(&self) -> &[Value] {
        // SAFETY: every slot from `base` to `top` holds a value, and the stack cannot move while it is borrowed.
        unsafe { std::slice::from_raw_parts(self.base, self.arg_count()) }
    }

    #[inline(always)]
    pub fn args_mut(&mut self) -> &mut [Value] {
        // SAFETY: as for `args`.
        unsafe { std::slice::from_raw_parts_mut(self.base, self.arg_count()) }
    }

    /// Replaces the value at a position, which must exist.
    #[inline(always)]
    pub fn set_arg(&mut self, position: usize, value: impl Into<Value>) {
        // SAFETY: a reference is writable.
        unsafe { value.into().store(&raw mut self.args_mut()[position - 1]) }
    }

    /// Pushes a value. Call [`Vm::reserve`] first if the program decides how many.
    #[inline(always)]
    pub fn push(&mut self, value: impl Into<Value>) {
        if self.top >= self.stack_limit {
            self.force_stack(self.top.wrapping_add(1));
        }
        // SAFETY: the stack has room at `top`.
        unsafe {
            value.into().store(self.top);
            self.top = self.top.add(1);
        }
    }

    /// Removes the last value, which must exist.
    #[inline(always)]
    pub fn pop(&mut self) -> Value {
        let value = self.try_arg(self.arg_count()).expect("a value to pop");
        self.top = self.top.wrapping_sub(1);
        value
    }

    /// Drops values, or pushes nils, to leave `count`.
    #[inline]
    pub fn set_arg_count(&mut self, count: usize) {
        (self.arg_count()..count).for_each(|_| self.push(Value::NIL));
        self.top = self.base.wrapping_add(count);
    }

    /// Drops the values past the first `count`.
    #[inline(always)]
    pub fn truncate_args(&mut self, count: usize) {
        self.top = self.base.wrapping_add(count.min(self.arg_count()));
    }

    /// Moves `value` in at a position, and those from there up by one.
    #[inline]
    pub fn insert_arg(&mut self, position: usize, value: impl Into<Value>) {
        self.push(Value::NIL);
        (position..self.arg_count()).rev().for_each(|moved| self.set_arg(moved + 1, self.arg(moved)));
        self.set_arg(position, value);
    }

    /// Makes room for `slots` more values, or raises `stack overflow (WHAT)`.
    #[inline]
    pub fn reserve(&mut self, slots: usize, what: &str) -> Result<(), Raised> {
        if self.try_reserve(slots) { Ok(()) } else { Err(self.error(format_args!("stack overflow ({what})"))) }
    }

    /// Returns one value.
    #[inline(always)]
    pub fn ret(&mut self, value: impl Into<Value>) -> NativeResult {
        self.push(value);
        Ok(Return::values(1))
    }

    #[inline(always)]
    pub fn ret_all<const N: usize>(&mut self, values: [Value; N]) -> NativeResult {
        values.into_iter().for_each(|value| self.push(value));
        Ok(Return::values(N))
    }

    #[inline]
    pub fn ret_bytes(&mut self, bytes: &[u8]) -> NativeResult {
        let string = self.string(bytes)?;
        self.ret(string)
    }

    /// The running native function.
    #[inline(always)]
    pub fn callee(&self) -> Native {
        // SAFETY: `base` is the base of the running frame.
        unsafe { function_of(self.base) }.as_native().expect("a native function is running")
    }

    /// An upvalue of the running native function, from 0.
    #[inline(always)]
    pub fn upvalue(&self, index: usize) -> &Cell<Value> {
        &self.callee().upvalues()[index]
    }
}

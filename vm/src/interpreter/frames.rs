//! What instructions do with frames: making closures, variable arguments, calls, returns and closing.

use super::exec::{Exec, Op};
use super::general::At;
use crate::bytecode::{Count, Reg, UpvalueId, UpvalueSource};
use crate::call::Step;
use crate::stack::{Continuation, Link, Resume, copy_down, fill_nil, link_slot_of, varargs_of};
use crate::{Closure, Proto, Raised, Value, Vm};

impl Vm {
    /// Makes room for `length` values from `first`. On failure, a native frame is on top.
    pub(super) fn ensure_stack_for(&mut self, at: At, first: Reg, length: usize) -> Result<(), Raised> {
        if self.slot(first).wrapping_add(length) <= self.stack_limit {
            return Ok(());
        }
        let base = self.thread.state().offset_of(self.base);
        self.interrupt(at.exec, Resume::Execute, self.builtins().placeholder, &[]);
        self.ensure_stack(self.thread.state().slot_at(base).wrapping_add(first.index() + length))?;
        self.base = self.thread.state().slot_at(base);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn instantiate_child(&mut self, child: Proto) -> Closure {
        let (parent, upvalues) = (self.running_closure(), &child.function().upvalues);
        self.new_lua_closure(child, |vm, index| match upvalues[index].source {
            UpvalueSource::Upvalue(outer) => parent.cell(outer),
            UpvalueSource::Local(reg) => {
                let (cell, is_new) = vm.capture(vm.thread, vm.slot(reg));
                if is_new {
                    vm.note_new_cell(child.upvalue_variable(UpvalueId(index as u8)), cell);
                }
                cell
            }
        })
    }

    #[inline(always)]
    pub(super) fn varargs<'a>(&self) -> &'a [Value] {
        // SAFETY: the running frame's variable arguments are values, and callers use them before the stack changes.
        unsafe {
            let slots = varargs_of(self.base, self.running_proto().state().params);
            std::slice::from_raw_parts(slots.start, slots.end.offset_from_unsigned(slots.start))
        }
    }

    /// There must be room.
    #[inline(always)]
    pub(super) fn copy_varargs(&mut self, first: *mut Value, count: Count) {
        let varargs = self.varargs();
        let wanted = if let Count::Fixed(count) = count { count.into() } else { varargs.len() };
        // SAFETY: the caller has made room, above the variable arguments.
        unsafe {
            copy_down(varargs.as_ptr(), first, wanted.min(varargs.len()));
            fill_nil(first, varargs.len()..wanted);
        }
        self.top = first.wrapping_add(wanted);
    }

    #[inline(always)]
    pub(super) fn call_register(&mut self, exec: *mut Exec, func: Reg, args: Count) -> Step {
        let func = self.slot(func);
        self.top = func.wrapping_add(1 + self.list_length(func.wrapping_add(1), args));
        // SAFETY: the registers from `func` hold the call, and none above them is live.
        unsafe { self.begin_call(func, Link::after_call(exec.add(1))) }
    }

    /// A native callee is called as usual, so that its errors have a position, and the `Return` that follows runs.
    pub(super) fn tail_call_register(&mut self, exec: *mut Exec, func: Reg, args: Count) -> Step {
        let base = self.thread.state().offset_of(self.base);
        let step = self.call_register(exec, func, args);
        // SAFETY: the callee's frame is complete, and the caller's is below it, where `base` says.
        unsafe {
            let Some(closure) = crate::stack::function_of(self.base).as_closure() else { return step };
            let base = self.thread.state().slot_at(base);
            self.thread.state().close_cells(base);
            let (slot, count) = (link_slot_of(base), self.arg_count());
            Link::load(slot).with(Link::TAIL_BITS).store_with(slot, closure.address());
            copy_down(self.base, slot.add(1), count);
            (self.base, self.top) = (slot.add(1), slot.add(1 + count));
        }
        step
    }

    pub(super) fn return_registers(&mut self, exec: *mut Exec, first: Reg, count: Count) -> Step {
        if let Some(step) = self.close_from(exec, Reg(0)) {
            return step;
        }
        let count = self.list_length(self.slot(first), count) as u32;
        if self.is_hooked()
            && let Some(step) = self.hook_lua_return(exec, first.0, count)
        {
            return step;
        }
        // SAFETY: the registers hold the results.
        unsafe { self.leave_frame(self.slot(first), count) }
    }

    /// Does a call or a return by the steps that a hook sees. The common forms have nothing more to record.
    #[inline(always)]
    pub(super) fn execute_for_hook(&mut self, exec: *mut Exec, form: Exec) -> Step {
        let first = Reg((usize::from(form.a) / size_of::<Value>()) as u8);
        match form.op {
            Op::Call => self.call_register(exec, first, Count::Fixed(form.b as u8)),
            Op::Return => self.return_registers(exec, first, Count::Fixed(form.b as u8)),
            Op::ReturnOne => self.return_registers(exec, first, Count::Fixed(1)),
            _ => self.execute(exec),
        }
    }

    /// Closes the variables from `first` up. If one takes a call, the instruction runs again after it.
    pub(super) fn close_from(&mut self, exec: *mut Exec, first: Reg) -> Option<Step> {
        let (state, slot) = (self.thread.state(), self.slot(first));
        state.close_cells(slot);
        let (value, deferred) = self.pop_to_close(state.offset_of(slot))?;
        Some(self.interrupt(exec, Resume::AfterHooks, self.closer_of(value, deferred), &[value, Value::NIL]))
    }

    /// Calls a function before the instruction at `exec`.
    pub(crate) fn interrupt(
        &mut self,
        exec: *mut Exec,
        resume: Resume,
        function: impl Into<Value>,
        args: &[Value],
    ) -> Step {
        let at = self.at(exec);
        let open = at.pc.index().checked_sub(1).and_then(|previous| at.proto.function().code[previous].open_results());
        let (first, count) =
            open.map_or((0, 0), |first| (first.0, self.list_length(self.slot(first), Count::Open) as u32));
        self.interrupt_keeping(Continuation { pc: exec, resume, first, count }, function, args)
    }

    pub(crate) fn interrupt_keeping(
        &mut self,
        continuation: Continuation,
        function: impl Into<Value>,
        args: &[Value],
    ) -> Step {
        let kept = usize::from(continuation.first) + continuation.count as usize;
        let end = self.base.wrapping_add(kept.max(self.running_proto().state().frame_slots.into()));
        // SAFETY: the continuation is that of the running frame.
        unsafe { self.call_for_frame(end, continuation, function.into(), args) }
    }
}

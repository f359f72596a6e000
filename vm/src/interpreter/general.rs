//! The general implementation of every instruction.
//!
//! Loading checks each register operand against the frame's size, a call reserves the frame, and the compiler writes a
//! register before it reads it. That is what makes access to registers sound here and in the fast loop.

use super::exec::Exec;
use super::feedback::Seen;
use super::loops::step_loop;
use crate::bytecode::{Check, Count, Instr, NumKind, Pc, Reg, Rk, UnaryOp, UpvalueId};
use crate::call::Step;
use crate::concat::is_text;
use crate::error::Fault;
use crate::operation::Outcome;
use crate::stack::Resume;
use crate::table::KeyKind;
use crate::{Closure, Event, Flag, Operation, Proto, Tag, Value, View, Vm};

/// The instruction being run.
#[derive(Clone, Copy)]
pub(crate) struct At {
    pub(super) proto: Proto,
    pub(super) pc: Pc,
    pub(super) exec: *mut Exec,
}

impl At {
    #[inline(always)]
    pub(super) fn instr(self) -> Instr {
        self.proto.function().code[self.pc.index()]
    }

    fn skip(self, instructions: usize) -> Step {
        Step::Interpret(self.exec.wrapping_add(1 + instructions))
    }

    fn goto(self, target: Pc) -> Step {
        Step::Interpret(self.proto.exec_at(target))
    }

    /// Takes the `Jump` that follows, or skips it.
    fn branch(self, taken: bool) -> Step {
        self.skip(usize::from(!taken))
    }
}

impl Vm {
    #[inline(always)]
    pub(super) fn running_closure(&self) -> Closure {
        // SAFETY: the function slot of an interpreted frame holds its closure.
        unsafe { Closure::from_address(self.base.sub(1).cast::<u64>().read()) }
    }

    #[inline(always)]
    pub(crate) fn running_proto(&self) -> Proto {
        self.running_closure().proto()
    }

    #[inline(always)]
    pub(crate) fn at(&self, exec: *mut Exec) -> At {
        let proto = self.running_proto();
        At { proto, pc: proto.pc_of(exec), exec }
    }

    #[inline(always)]
    pub(super) fn slot(&self, reg: Reg) -> *mut Value {
        self.base.wrapping_add(reg.index())
    }

    #[inline(always)]
    pub(super) fn reg(&self, reg: Reg) -> Value {
        // SAFETY: see the module's header.
        unsafe { Value::load(self.slot(reg)) }
    }

    #[inline(always)]
    pub(super) fn set_reg(&mut self, reg: Reg, value: Value) {
        // SAFETY: see the module's header.
        unsafe { value.store(self.slot(reg)) }
    }

    #[inline(always)]
    pub(super) fn rk(&self, proto: Proto, operand: Rk) -> Value {
        match operand {
            Rk::Reg(reg) => self.reg(reg),
            Rk::Const(constant) => proto.constant(constant),
        }
    }

    /// The length of a list that starts at `first`.
    pub(super) fn list_length(&self, first: *const Value, count: Count) -> usize {
        match count {
            Count::Fixed(count) => count.into(),
            Count::Open => (self.top.addr() - first.addr()) / size_of::<Value>(),
        }
    }

    /// The operation that an instruction is, with its operands.
    #[inline(always)]
    pub(super) fn operation_of(&self, proto: Proto, instr: Instr) -> Option<(Operation, [Value; 3])> {
        let rk = |operand| self.rk(proto, operand);
        let upvalue = |upvalue| self.running_closure().cell(upvalue).get();
        Some(match instr {
            Instr::GetTabUp { upvalue: up, key, .. } => {
                (Operation::Index, [upvalue(up), proto.constant(key), Value::NIL])
            }
            Instr::GetTable { table, key, .. } => (Operation::Index, [self.reg(table), rk(key), Value::NIL]),
            Instr::Method { table, key, .. } => (Operation::Index, [self.reg(table), proto.constant(key), Value::NIL]),
            Instr::SetTabUp { upvalue: up, key, value } => {
                (Operation::SetIndex, [upvalue(up), proto.constant(key), rk(value)])
            }
            Instr::SetTable { table, key, value, .. } => (Operation::SetIndex, [self.reg(table), rk(key), rk(value)]),
            Instr::Arith { op, lhs, rhs, .. } => (Operation::Arith(op), [rk(lhs), rk(rhs), Value::NIL]),
            Instr::Compare { op, lhs, rhs, .. } => (Operation::Compare(op), [rk(lhs), rk(rhs), Value::NIL]),
            Instr::Unary { op, src, .. } => (op.operation()?, [self.reg(src); 3]),
            _ => return None,
        })
    }

    /// Runs one instruction, and records what it saw.
    #[inline(never)]
    pub(crate) fn execute(&mut self, exec: *mut Exec) -> Step {
        let at = self.at(exec);
        if at.proto.feedback(at.pc).has(Seen::Handler)
            && let Some(step) = self.call_handler_again(exec)
        {
            return step;
        }
        let instr = at.instr();
        let result = match self.operation_of(at.proto, instr) {
            Some((operation, operands)) => self.run_operation(at, instr, operation, operands),
            None => {
                self.observe(at, instr);
                self.run_other(at, instr)
            }
        };
        result.unwrap_or_else(|fault| self.raise_from(at, fault))
    }

    /// Puts a native frame on top, as unwinding expects.
    #[cold]
    fn raise_from(&mut self, at: At, fault: Fault) -> Step {
        at.proto.note_disruption();
        let raised = self.raise_fault(fault, Some((at.proto, at.pc)));
        self.interrupt(at.exec, Resume::Execute, self.builtins().placeholder, &[]);
        raised.into()
    }

    #[inline(always)]
    fn run_operation(
        &mut self,
        at: At,
        instr: Instr,
        operation: Operation,
        operands: [Value; 3],
    ) -> Result<Step, Fault> {
        let [receiver, key, value] = operands;
        let is_chunk = || at.proto.function().first_line == 0 && !at.proto.feedback(at.pc).has(Seen::Ran);
        if let Some(table) =
            receiver.as_table().filter(|table| value.tag() == Tag::Closure && !table.has(Flag::Watched) && is_chunk())
        {
            self.note_definition(at, table);
        }
        self.observe_operation(at, instr, operation, operands);
        let outcome = match instr {
            Instr::SetTabUp { .. } | Instr::SetTable { key: Rk::Const(_), .. } => {
                self.set_index(receiver, key, value, KeyKind::Constant)
            }
            _ => self.operate(operation, operands),
        };
        Ok(match outcome? {
            Outcome::Done(result) => self.finish(at, instr, result),
            Outcome::Call { handler, receiver } => {
                self.quicken_handler(at, operation);
                self.call_handler(at, handler, &[receiver, key, value][..operation.handler_args()], 0)
            }
        })
    }

    #[inline(always)]
    fn finish(&mut self, at: At, instr: Instr, result: Value) -> Step {
        self.observe_result(at, instr, result);
        self.deliver(at, instr, result)
    }

    /// Puts the result of an operation where the instruction says.
    #[inline(always)]
    pub(super) fn deliver(&mut self, at: At, instr: Instr, result: Value) -> Step {
        match instr {
            Instr::Compare { expect, .. } => return at.branch(result.is_truthy() == expect),
            Instr::Method { dst, table, .. } => {
                self.set_reg(dst.plus(1), self.reg(table));
                self.set_reg(dst, result);
            }
            Instr::GetUpval { dst, .. }
            | Instr::GetTabUp { dst, .. }
            | Instr::GetTable { dst, .. }
            | Instr::Arith { dst, .. }
            | Instr::Concat { dst, .. }
            | Instr::Unary { dst, .. } => self.set_reg(dst, result),
            _ => debug_assert!(instr.writes().is_empty()),
        }
        at.skip(0)
    }

    #[inline(never)]
    pub(crate) fn continue_concat(&mut self, at: At, dst: Reg, first: Reg, last: Reg) -> Step {
        self.run_concat(at, dst, first, last).unwrap_or_else(|fault| self.raise_from(at, fault))
    }

    /// The metamethod of a table or a userdata that joins `last` to the register before it, and their values.
    #[inline(always)]
    fn concat_handler(&self, last: Reg) -> Option<(Value, [Value; 2])> {
        let (lhs, rhs) = (self.reg(Reg(last.0 - 1)), self.reg(last));
        Some((self.pending_call(Operation::Concat, Event::Concat, lhs, rhs)?.0, [lhs, rhs]))
    }

    /// Joins from the right, as far as it can go without a metamethod at each step.
    #[inline(always)]
    fn run_concat(&mut self, at: At, dst: Reg, first: Reg, mut last: Reg) -> Result<Step, Fault> {
        while last > first {
            if let Some((handler, pair)) = self.concat_handler(last) {
                return Ok(self.call_handler(at, handler, &pair, (last.0 - 1 - first.0).into()));
            }
            let texts = (first.0..=last.0).rev().take_while(|&reg| is_text(self.reg(Reg(reg)))).count();
            let start = Reg(last.0 + 1 - texts.max(2) as u8);
            let (lhs, rhs) = (self.reg(start), self.reg(last));
            let joined = if texts >= 2 {
                // SAFETY: the registers hold values, and `concat` does not touch the stack.
                self.concat(unsafe { std::slice::from_raw_parts(self.slot(start), texts) })?.into()
            } else {
                let remaining = usize::from(start.0 - first.0);
                match self
                    .operate(Operation::Concat, [lhs, rhs, Value::NIL])
                    .map_err(|fault| fault.after_operands(remaining))?
                {
                    Outcome::Done(joined) => joined,
                    Outcome::Call { handler, .. } => {
                        return Ok(self.call_handler(at, handler, &[lhs, rhs], remaining as u32));
                    }
                }
            };
            self.set_reg(start, joined);
            last = start;
        }
        self.set_reg(dst, self.reg(first));
        Ok(at.skip(0))
    }

    fn run_other(&mut self, at: At, instr: Instr) -> Result<Step, Fault> {
        let At { proto, pc, exec } = at;
        match instr {
            Instr::Move { dst, src } => self.assign_local(at, dst, self.reg(src)),
            Instr::MoveAs { dst, src, check } => self.assign_local(at, dst, self.convert(self.reg(src), check, proto)?),
            Instr::Convert { reg, check } => self.set_reg(reg, self.convert(self.reg(reg), check, proto)?),
            Instr::LoadK { dst, constant } => self.set_reg(dst, proto.constant(constant)),
            Instr::LoadBool { dst, value, skip } => {
                self.set_reg(dst, value.into());
                return Ok(at.skip(skip.into()));
            }
            Instr::LoadNil { first, count } => (0..count).for_each(|index| self.set_reg(first.plus(index), Value::NIL)),
            Instr::LoadZero { dst, kind } => {
                self.set_reg(dst, if kind == NumKind::Int { 0.into() } else { 0.0.into() })
            }
            Instr::GetUpval { upvalue, .. } => {
                return Ok(self.finish(at, instr, self.running_closure().cell(upvalue).get()));
            }
            Instr::SetUpval { src, upvalue } => self.assign_upvalue(at, upvalue, self.reg(src)),
            Instr::SetUpvalAs { src, upvalue, check } => {
                let value = self.convert(self.reg(src), check, proto).map_err(|_| upvalue_mismatch(check))?;
                self.assign_upvalue(at, upvalue, value);
            }
            Instr::NewTable { dst, items, fields } => {
                let table = match self.constructor_at(at) {
                    Some(site) => site.construct(self),
                    None => self.new_table_with(items, fields as usize)?,
                };
                self.set_reg(dst, table.into());
            }
            Instr::NewArray { dst, kind } => {
                let array = self.new_dynamic_array(kind)?;
                self.set_reg(dst, array.into());
            }
            Instr::SetList { table, count, offset } => {
                let first = self.slot(table).wrapping_add(1);
                // SAFETY: the registers hold values, and `set_list` does not touch the stack.
                let items = unsafe { std::slice::from_raw_parts(first, self.list_length(first, count)) };
                self.set_list(self.reg(table), offset, items)?;
            }
            Instr::Unary { dst, src, .. } => self.set_reg(dst, (!self.reg(src).is_truthy()).into()),
            Instr::Concat { dst, first, last } => {
                if last > first && self.concat_handler(last).is_some() {
                    self.quicken_handler(at, Operation::Concat);
                }
                return Ok(self.continue_concat(at, dst, first, last));
            }
            Instr::Jump { target } if target <= pc => return Ok(self.take_back_edge(proto, pc, target)),
            Instr::Jump { target } => return Ok(at.goto(target)),
            Instr::Close { first } => return Ok(self.close_from(exec, first).unwrap_or(at.skip(0))),
            Instr::Test { src, expect } => return Ok(at.branch(self.reg(src).is_truthy() == expect)),
            Instr::TestSet { dst, src, expect } => {
                let taken = self.reg(src).is_truthy() == expect;
                if taken {
                    self.set_reg(dst, self.reg(src));
                }
                return Ok(at.branch(taken));
            }
            Instr::Call { func, results, .. } if self.try_literal_class(at, func, results) => {}
            Instr::TailCall { func, .. } if self.try_literal_class(at, func, Count::Open) => {}
            Instr::Call { func, args, .. } => return Ok(self.call_register(exec, func, args)),
            Instr::TailCall { func, args } => return Ok(self.tail_call_register(exec, func, args)),
            Instr::Return { first, count } => return Ok(self.return_registers(exec, first, count)),
            Instr::ForPrep { base, exit, .. } => {
                let Some(state) = self.prepare_loop(self.loop_state(base))? else { return Ok(at.goto(exit)) };
                (0..)
                    .zip([state[0], state[1], state[2], state[0]])
                    .for_each(|(index, value)| self.set_reg(base.plus(index), value));
            }
            Instr::ForLoop { base, body, .. } => {
                if let Some(index) = step_loop(self.loop_state(base)) {
                    self.set_reg(base, index);
                    self.set_reg(base.plus(3), index);
                    return Ok(self.take_back_edge(proto, pc, body));
                }
            }
            Instr::TForPrep { base, call } => {
                self.mark_register_to_close(at, base.plus(3))?;
                if self.reg(base.plus(3)).is_nil() {
                    // The fast form of `next` keeps its cursor in the payload.
                    self.set_reg(base.plus(3), Value::NIL);
                }
                return Ok(at.goto(call));
            }
            Instr::TForCall { base, .. } => {
                (0..3).for_each(|index| self.set_reg(base.plus(4 + index), self.reg(base.plus(index))));
                if self.reg(base.plus(3)).is_nil() {
                    self.set_reg(base.plus(3), Value::NIL);
                }
                return Ok(self.call_register(exec, base.plus(4), Count::Fixed(2)));
            }
            Instr::TForLoop { base, body } => {
                if !self.reg(base.plus(4)).is_nil() {
                    self.set_reg(base.plus(2), self.reg(base.plus(4)));
                    return Ok(self.take_back_edge(proto, pc, body));
                }
            }
            Instr::Closure { dst, function } => {
                let closure = self.instantiate_child(proto.child(function));
                self.set_reg(dst, closure.into());
            }
            Instr::Vararg { first, count } => {
                let length = self.varargs().len();
                if count == Count::Open && self.ensure_stack_for(at, first, length).is_err() {
                    return Ok(Step::Raise);
                }
                self.copy_varargs(self.slot(first), count);
            }
            Instr::ToClose { reg } => self.mark_register_to_close(at, reg)?,
            Instr::Defer { reg } => {
                self.set_reg(reg, Value::NIL);
                self.push_to_close(self.slot(reg), true);
            }
            Instr::GetTabUp { .. }
            | Instr::SetTabUp { .. }
            | Instr::GetTable { .. }
            | Instr::SetTable { .. }
            | Instr::Method { .. }
            | Instr::Arith { .. }
            | Instr::Compare { .. } => unreachable!("an operation"),
        }
        Ok(at.skip(0))
    }

    fn loop_state(&self, base: Reg) -> [Value; 3] {
        [0, 1, 2].map(|index| self.reg(base.plus(index)))
    }

    fn assign_local(&mut self, at: At, dst: Reg, value: Value) {
        self.set_reg(dst, value);
        if at.proto.body().has_variables_to_close {
            at.proto.captured_variable(dst, at.pc).inspect(|variable| self.note_assignment(variable));
        }
    }

    fn assign_upvalue(&mut self, at: At, upvalue: UpvalueId, value: Value) {
        self.running_closure().cell(upvalue).set(value);
        self.note_assignment(at.proto.upvalue_variable(upvalue));
    }

    fn mark_register_to_close(&mut self, at: At, reg: Reg) -> Result<(), Fault> {
        if self.try_mark_to_close(self.slot(reg), self.reg(reg)) {
            return Ok(());
        }
        let function = at.proto.function();
        let local = at.proto.liveness().local_in(function, reg, at.pc);
        let name = local.and_then(|local| function.locals[local].name.as_deref()).unwrap_or("?");
        Err(Fault::message(format_args!("variable '{name}' got a non-closable value")))
    }

    /// Stores the items of a constructor after index `offset`.
    #[inline(always)]
    pub(crate) fn set_list(&mut self, target: Value, offset: u32, items: &[Value]) -> Result<(), Fault> {
        match target.view() {
            View::Table(table) if !items.is_empty() => {
                table.extend_list(self, offset + items.len() as u32)?;
                (offset + 1..).zip(items).for_each(|(index, &item)| table.set_element(index, item));
            }
            View::Array(array) => {
                let element = if array.kind() == NumKind::Int { "integer" } else { "number" };
                for (index, &item) in (i64::from(offset) + 1..).zip(items) {
                    let item = array
                        .convert(item)
                        .map_err(|_| Fault::message(format_args!("value cannot be converted to {element}")))?;
                    array.set(self, index.into(), item)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl UnaryOp {
    /// `None` for `not`, which cannot fail.
    pub fn operation(self) -> Option<Operation> {
        match self {
            Self::Neg => Some(Operation::Neg),
            Self::BitNot | Self::BitNotInt => Some(Operation::BitNot),
            Self::Len => Some(Operation::Len),
            Self::Not => None,
        }
    }
}

fn upvalue_mismatch(check: Check) -> Fault {
    let name = check.type_name();
    Fault::message(format_args!("upvalue of {name} type, cannot be set to non {name} value"))
}

//! Calling a metamethod for an instruction, and completing the instruction with its result.
//!
//! An instruction that has only called metamethods becomes [`Op::Handler`]. One that also does without keeps its other
//! fast form, and tries its [`HandlerSite`] when that fails. The metamethod is looked up each time, so one site serves any
//! number of classes.

use super::exec::{Exec, Op, offset};
use super::feedback::{OperandSite, Seen, Site};
use super::general::At;
use crate::bytecode::{Instr, Reg, Rk};
use crate::call::Step;
use crate::stack::{Continuation, Link, Resume, Target, copy_down};
use crate::{Closure, Event, Operation, TagSet, Value, Vm};

/// An instruction, decoded for calling its metamethod.
pub(super) struct HandlerSite {
    operation: Operation,
    event: Event,
    operands: [Operand; 3],
    /// The tags that the first two operands have had.
    tags: [TagSet; 2],
    /// The operands of a concatenation that come before these.
    remaining: u8,
    frame_slots: u8,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u16),
    Constant(Value),
}

/// What [`Op::Handler`] does with a result. Branches are on its truth.
const STORE: u8 = 0;
const DISCARD: u8 = 1;
const BRANCH_IF_FALSE: u8 = 2;
const BRANCH_IF_TRUE: u8 = 3;
const FINISH_IN_FULL: u8 = 4;

impl Vm {
    /// Gives a site, and perhaps its fast form, to an instruction that is about to call a metamethod.
    pub(super) fn quicken_handler(&mut self, at: At, operation: Operation) {
        let (reg, feedback) = (Rk::Reg, at.proto.feedback(at.pc));
        let (mut tags, mut remaining) = ([feedback.lhs, feedback.rhs], 0);
        let (operands, delivery, a) = match at.instr() {
            _ if !at.is_observed() => return,
            Instr::GetTable { dst, table, key, .. } => ([reg(table), key, key], STORE, offset(dst)),
            Instr::Method { table, key, .. } => ([reg(table), Rk::Const(key), reg(table)], FINISH_IN_FULL, 0),
            Instr::SetTable { table, key, value, .. } => ([reg(table), key, value], DISCARD, 0),
            Instr::Arith { dst, lhs, rhs, .. } => ([lhs, rhs, rhs], STORE, offset(dst)),
            Instr::Unary { dst, src, .. } => ([reg(src); 3], STORE, offset(dst)),
            Instr::Compare { expect, lhs, rhs, .. } => {
                ([lhs, rhs, rhs], if expect { BRANCH_IF_TRUE } else { BRANCH_IF_FALSE }, at.branch_distance())
            }
            Instr::Concat { dst, first, last } => {
                (tags[1], remaining) = (tags[0], last.0 - first.0 - 1);
                (
                    [Reg(last.0 - 1), last, last].map(reg),
                    if remaining == 0 { STORE } else { FINISH_IN_FULL },
                    offset(dst),
                )
            }
            _ => return self.count_body(at.proto),
        };
        let operands = operands.map(|operand| match operand {
            Rk::Reg(reg) => Operand::Register(offset(reg)),
            Rk::Const(constant) => Operand::Constant(at.proto.constant(constant)),
        });
        let (site, frame_slots) = (at.operand_site(), at.proto.state().frame_slots);
        match &mut site.handler {
            Some(handler) => handler.tags = tags,
            None => {
                let event = operation.event();
                site.handler = Some(Box::new(HandlerSite { operation, event, operands, tags, remaining, frame_slots }));
                let k = std::ptr::from_mut(site) as u64;
                self.quicken(at, Some(Exec { op: Op::Handler, d: delivery, a, b: 0, c: feedback.result.0, k }));
            }
        }
    }

    /// Makes the frame for the metamethod that the site's instruction calls now, if its operands are as it has seen.
    ///
    /// # Safety
    /// `site` must be that of `exec`, in the running function.
    #[inline(never)]
    pub(super) unsafe fn begin_handler(&mut self, site: &mut OperandSite, exec: *mut Exec) -> Option<Closure> {
        // SAFETY: the caller's promise. Each arm is compiled for its own kind of operation.
        unsafe {
            match site.handler.as_ref()?.operation {
                Operation::Index => self.begin_handler_of(Operation::Index, site, exec),
                Operation::SetIndex => self.begin_handler_of(Operation::SetIndex, site, exec),
                other => self.begin_handler_of(other, site, exec),
            }
        }
    }

    /// # Safety
    /// As for [`Vm::begin_handler`].
    #[inline(always)]
    unsafe fn begin_handler_of(
        &mut self,
        operation: Operation,
        site: &mut OperandSite,
        exec: *mut Exec,
    ) -> Option<Closure> {
        let OperandSite { handler: Some(decoded), shapes, .. } = site else { return None };
        let load = |index: usize| match decoded.operands[index] {
            // SAFETY: it is one of the instruction's registers.
            Operand::Register(offset) => unsafe { Value::load(self.base.byte_add(offset.into())) },
            Operand::Constant(value) => value,
        };
        let (a, b) = (load(0), load(1));
        (decoded.tags[0].contains(a.tag()) && decoded.tags[1].contains(b.tag())).then_some(())?;
        let (handler, receiver) = self.pending_call(operation, decoded.event, a, b)?;
        let closure = handler.as_closure()?;
        let indexes = matches!(operation, Operation::Index | Operation::SetIndex);
        a.as_table().or(b.as_table().filter(|_| !indexes)).inspect(|table| shapes.note(table.shape()));
        let stored = (operation == Operation::SetIndex).then(|| load(2));
        let continuation = Continuation { pc: exec, resume: Resume::Finish, first: 0, count: decoded.remaining.into() };
        let end = self.slot(Reg(decoded.frame_slots));
        // SAFETY: the continuation is that of the running frame.
        unsafe {
            match stored {
                Some(value) => self.call_for_frame(end, continuation, closure.into(), &[receiver, b, value]),
                None => self.call_for_frame(end, continuation, closure.into(), &[receiver, b]),
            }
        };
        Some(closure)
    }

    /// Takes a short way for an instruction that has called a metamethod, if it has nothing new to record.
    #[inline(never)]
    pub(super) fn call_handler_again(&mut self, exec: *mut Exec) -> Option<Step> {
        let at = self.at(exec);
        if let Some(Site::Operands(site)) = at.proto.site(at.pc)
            // SAFETY: it is the instruction's site.
            && unsafe { self.begin_handler(site, at.exec) }.is_some()
        {
            return Some(Step::Call);
        }
        let Instr::Concat { dst, first, last } = at.instr() else { return None };
        let seen = at.proto.feedback(at.pc).lhs;
        let is_known = (first.0..=last.0).all(|reg| seen.contains(self.reg(Reg(reg)).tag()));
        (is_known && at.current().op == Op::Concat).then(|| self.continue_concat(at, dst, first, last))
    }

    #[inline(always)]
    pub(super) fn call_handler(&mut self, at: At, handler: Value, args: &[Value], remaining: u32) -> Step {
        at.proto.note(at.pc, Seen::Handler);
        let continuation = Continuation { pc: at.exec, resume: Resume::Finish, first: 0, count: remaining };
        // SAFETY: the continuation is that of the running frame.
        unsafe { self.call_for_frame(self.slot(Reg(at.proto.state().frame_slots)), continuation, handler, args) }
    }

    /// Replaces the object in `func` with its `__call`, and makes it the first argument, if the instruction has called
    /// such an object before and the metamethod is written in Lua.
    ///
    /// # Safety
    /// `func` and the `args` slots after it must hold the call that `exec` makes, in the running frame.
    #[inline(never)]
    pub(super) unsafe fn insert_call_handler(
        &mut self,
        exec: *mut Exec,
        func: *mut Value,
        args: usize,
    ) -> Option<Closure> {
        // SAFETY: the caller's promise, and the stack's slack has room for one more argument.
        unsafe {
            let (at, callee) = (self.at(exec), Value::load(func));
            (!callee.is_function() && at.proto.feedback(at.pc).lhs.contains(callee.tag())).then_some(())?;
            let closure = self.metamethod(callee, Event::Call).as_closure()?;
            callee.as_table().inspect(|table| at.call_site().shapes.note(table.shape()));
            let mut moved = Value::from(closure);
            for slot in (0..=args).map(|index| func.add(index)) {
                let next = Value::load(slot);
                std::mem::replace(&mut moved, next).store(slot);
            }
            moved.store(func.add(args + 1));
            Some(closure)
        }
    }

    /// As [`Vm::leave_frame`], for a link to something other than a call instruction. Compiled code goes on at once.
    ///
    /// # Safety
    /// There must be `count` values from `first`, in the frame, whose link is `link`.
    #[inline(always)]
    pub(super) unsafe fn return_by(&mut self, link: Link, first: *const Value, count: u32) -> Step {
        // SAFETY: the caller's promise. Such a link has a continuation below it, which names an instruction.
        unsafe {
            if link.is_bare_address() {
                copy_down(first, self.base.sub(1), count as usize);
                self.top = self.base.add(count as usize).sub(1);
                return self.return_to_machine(link, link.0 as usize, count);
            }
            let Target::Continue(distance) = link.target() else { return self.leave_frame(first, count) };
            let Continuation { pc, resume: Resume::Finish, count: remaining, .. } = *self.base.sub(2).cast() else {
                return self.leave_frame(first, count);
            };
            let (form, result) = (&*pc, if count == 0 { Value::NIL } else { Value::load(first) });
            self.base = self.base.sub(distance as usize);
            let distance = match form.d {
                _ if form.op != Op::Handler || !TagSet(form.c).contains(result.tag()) => None,
                STORE => {
                    result.store(self.base.byte_add(form.a.into()));
                    Some(1)
                }
                DISCARD => Some(1),
                FINISH_IN_FULL => None,
                branch => Some(if result.is_truthy() == (branch == BRANCH_IF_TRUE) { form.a } else { 2 }),
            };
            match distance {
                Some(distance) => Step::Interpret(pc.add(distance.into())),
                None => self.finish_instruction(pc, result, remaining),
            }
        }
    }

    /// Completes an instruction whose metamethod has returned. A concatenation has `remaining` operands still to join.
    #[inline(never)]
    pub(crate) fn finish_instruction(&mut self, exec: *mut Exec, result: Value, remaining: u32) -> Step {
        if self.is_hooked() {
            self.note_hooked_return(exec);
        }
        let at = self.at(exec);
        // SAFETY: it is an instruction of the running function, to which nothing else has a reference.
        if let form @ Exec { op: Op::Handler, .. } = unsafe { &mut *exec } {
            form.c = TagSet(form.c).with(result.tag()).0;
        }
        if remaining > 0
            && let Instr::Concat { dst, first, .. } = at.instr()
        {
            let last = first.plus(remaining as u8);
            self.set_reg(last, result);
            return self.continue_concat(at, dst, first, last);
        }
        if at.is_observed() {
            at.proto.update_feedback(at.pc, |feedback| feedback.result = feedback.result.with(result.tag()));
        }
        self.deliver(at, at.instr(), result)
    }
}

//! Unwinding: finding who catches an error, running its message handler, and closing what lies between.

use super::Step;
use crate::stack::{Continuation, Link, RawFrame, RawKind, Resume, Target};
use crate::{ErrorKind, Value, Vm};

/// What catches an error.
struct Catcher {
    /// The frame that it called.
    callee: RawFrame,
    /// For a `pcall` that is inlined in `callee`, its index among that frame's frames.
    inlined: Option<usize>,
    handler: Option<Value>,
    /// The protected calls that the error passes.
    passed: u32,
}

impl Vm {
    #[inline(never)]
    pub(crate) fn unwind(&mut self) -> Step {
        let catcher = self.find_catcher();
        if !self.error.handled
            && let Some(handler) = catcher.handler.or_else(|| self.inlined_handler(&catcher))
        {
            let continuation = Continuation { pc: std::ptr::null_mut(), resume: Resume::Return, first: 0, count: 0 };
            let function = self.builtins().handle_error.into();
            // SAFETY: the top frame is native.
            return unsafe { self.call_for_frame(self.top, continuation, function, &[handler, self.error.value]) };
        }
        let at_bottom = catcher.inlined.is_none() && matches!(catcher.callee.link().target(), Target::Bottom(_));
        if at_bottom && !self.closes_on_failure() {
            return self.fail_coroutine();
        }

        let variables = self.cut_stack(&catcher);
        // SAFETY: `cut_stack` leaves an empty frame that the catcher called.
        let link = unsafe { Link::load(self.base.sub(1)) };
        if !variables.is_empty() && self.error.kind != ErrorKind::Termination {
            let error = Some((self.error.kind, self.error.value));
            return self.close_unwound(variables, error, !at_bottom);
        }
        let (Target::Protected(distance) | Target::Task(distance)) = link.target() else {
            return self.fail_coroutine();
        };
        (self.base, self.top) = (self.base.wrapping_sub(distance as usize), self.base.wrapping_sub(1));
        self.recover_from_overflow();
        if let Target::Task(_) = link.target() {
            self.end_task_call();
            self.running_task().failed = true;
            return Step::PollTask;
        }
        self.leave_nesting();
        self.note_catch();
        let error = std::mem::take(&mut self.error).value;
        self.push(false);
        self.push(error);
        self.return_from_native(2)
    }

    fn note_catch(&self) {
        let pcall = self.top_frame(self.thread);
        if pcall.link().as_call().is_some()
            && let Some(caller) = pcall.caller(&self.code)
            && let RawKind::Interpreted { pc, continuation: None } = caller.kind
        {
            caller.function().as_closure().inspect(|closure| closure.proto().note_catch(pc));
        }
    }

    /// The message handler that an error of the running native function would go through.
    pub fn message_handler(&mut self) -> Option<Value> {
        let catcher = self.find_catcher();
        catcher.handler.or_else(|| self.inlined_handler(&catcher))
    }

    fn inlined_handler(&mut self, catcher: &Catcher) -> Option<Value> {
        let RawKind::Compiled { site, .. } = catcher.callee.kind else { return None };
        let xpcall = Some(&site.frames[catcher.inlined?]).filter(|frame| frame.has_handler)?;
        Some(self.read_saved(self.thread, catcher.callee, site.entry_at(xpcall.base as i16)?))
    }

    #[inline(always)]
    fn find_catcher(&self) -> Catcher {
        let state = self.thread.state();
        let catchable = self.error.kind != ErrorKind::Termination;
        let (mut tasks, mut passed) = (state.tasks.iter().rev(), 0);
        let mut callee = self.top_frame(self.thread);
        loop {
            if let RawKind::Compiled { site, .. } = callee.kind
                && let Some(inlined) = site.frames.iter().rposition(|frame| catchable && frame.position.is_none())
            {
                return Catcher { callee, inlined: Some(inlined), handler: None, passed };
            }
            if let RawKind::Compiled { site, .. } = callee.kind
                && site.takes_results
            {
                passed += site.frames.iter().filter(|frame| frame.position.is_none()).count() as u32;
            }
            let caller_base = |distance: u32| callee.link_slot().wrapping_add(1).wrapping_sub(distance as usize);
            // SAFETY: a handler is among the values of the catcher's frame.
            let handler_at =
                |distance, position: usize| unsafe { Value::load(caller_base(distance).add(position - 1)) };
            let caught_with = match callee.link().target() {
                Target::Protected(distance) if catchable => Some((distance == 2).then(|| handler_at(distance, 1))),
                Target::Protected(_) => {
                    passed += 1;
                    None
                }
                Target::Task(distance) => {
                    let task = tasks
                        .find(|task| state.slot_at(task.base) == caller_base(distance))
                        .expect("the frame has a task");
                    let wait = task.wait.filter(|wait| wait.protected && (catchable || wait.catches_termination));
                    wait.map(|wait| wait.handler.map(|position| handler_at(distance, position.get() as usize)))
                }
                Target::Bottom(_) => Some(None),
                _ => None,
            };
            if let Some(handler) = caught_with {
                return Catcher { callee, inlined: None, handler, passed };
            }
            callee = callee.caller(&self.code).expect("every stack has a bottom frame");
        }
    }

    /// Drops the frames above the catcher, and puts an empty one in their place. Returns their variables that are to be
    /// closed, innermost first.
    fn cut_stack(&mut self, catcher: &Catcher) -> Vec<(Value, bool)> {
        (0..catcher.passed).for_each(|_| self.leave_nesting());
        let Some(inlined) = catcher.inlined else {
            return self.cut_stack_at(catcher.callee.link_slot(), catcher.callee.link());
        };
        let RawKind::Compiled { site, .. } = catcher.callee.kind else { unreachable!("only compiled frames inline") };
        let slot = catcher.callee.base.wrapping_add(site.frames[inlined].callee_slot().into());
        let values = self.take_saved(catcher.callee, site);
        let variables = self.drop_above(slot);
        let offset = self.thread.state().offset_of(slot);
        self.rebuild_frames(catcher.callee.base, site, values, inlined + 1);
        self.enter_empty_frame(self.thread.state().slot_at(offset), site.frames[inlined].protected_link());
        variables
    }

    pub(super) fn cut_stack_at(&mut self, slot: *mut Value, link: Link) -> Vec<(Value, bool)> {
        let variables = self.drop_above(slot);
        self.enter_empty_frame(slot, link);
        variables
    }

    fn drop_above(&mut self, slot: *mut Value) -> Vec<(Value, bool)> {
        let state = self.thread.state();
        let offset = state.offset_of(slot);
        state.close_cells(slot);
        state.images.retain(|image| image.base <= offset);
        while self.thread.state().tasks.last().is_some_and(|task| task.base > offset) {
            if self.running_task().wait.is_some() {
                self.end_task_call();
            }
            let role = self.running_task().role;
            self.thread.state().tasks.pop();
            self.end_role(self.thread, role);
        }
        std::iter::from_fn(|| self.pop_to_close(offset)).collect()
    }

    fn enter_empty_frame(&mut self, slot: *mut Value, link: Link) {
        // SAFETY: the slot is in the stack.
        unsafe { link.store_with(slot, self.builtins().placeholder.address()) };
        self.base = slot.wrapping_add(1);
        self.top = self.base;
    }
}

//! Hooks. A coroutine that has one runs in the interpreter, which shows each instruction to the hook.

use super::{Step, Task, Wait};
use crate::bytecode::{Function, Pc};
use crate::interpreter::Exec;
use crate::poll::Request;
use crate::stack::{Continuation, Link, Resume, link_slot_of};
use crate::{Frame, NativeResult, Return, Thread, Value, Vm};

#[derive(Clone, Copy)]
pub struct HookSettings {
    /// Called with the name of the event, and the line for a line event.
    pub function: Value,
    pub on_call: bool,
    pub on_return: bool,
    pub on_line: bool,
    /// Instructions between count events; 0 for none.
    pub count: u32,
}

pub(crate) struct Hook {
    pub(crate) settings: HookSettings,
    until_count: u32,
    /// The last instruction run in the current function, if any.
    last_pc: Option<Pc>,
    /// The base of the frame whose call or return is being hooked, the first local transferred and their number.
    pub(crate) transfer: Option<(u32, u32, u32)>,
}

impl Hook {
    pub(super) fn end(&mut self) {
        self.transfer = None;
    }

    #[inline(always)]
    fn is_line_due(&self, function: &Function, pc: Pc) -> bool {
        self.settings.on_line
            && self.last_pc.is_none_or(|last| pc <= last || function.line_at(last) != function.line_at(pc))
    }

    /// Counts an instruction that is about to run, unless it brings an event.
    #[inline(always)]
    pub(crate) fn pass_quietly(&mut self, function: &Function, pc: Pc) -> bool {
        let is_quiet = self.until_count != 1 && !self.is_line_due(function, pc);
        if is_quiet {
            (self.until_count, self.last_pc) = (self.until_count.saturating_sub(1), Some(pc));
        }
        is_quiet
    }
}

pub(super) async fn call_hook(mut task: Task) -> NativeResult {
    // Only a hook written in C, which has no frame to show, may yield.
    let yieldable = task.vm().arg(1).as_native().is_some_and(|hook| hook.is_hidden());
    task.call_as(2, Wait::plain(Some(0)).yielding(yieldable)).await?;
    Ok(Return::NOTHING)
}

impl Vm {
    pub fn hook(&self, thread: Thread) -> Option<HookSettings> {
        thread.state().hook.as_ref().map(|hook| hook.settings)
    }

    pub fn set_hook(&mut self, thread: Thread, settings: Option<HookSettings>) {
        let old = thread.state().hook.take();
        let Some(settings) = settings else { return };
        let (last_pc, transfer) = old.map_or((None, None), |old| (old.last_pc, old.transfer));
        thread.state().hook = Some(Box::new(Hook { settings, until_count: settings.count, last_pc, transfer }));
        let frames: Vec<_> = self.raw_frames(thread).collect();
        frames.into_iter().for_each(|frame| self.leave_on_return(frame));
        self.frames(thread).nth(1).inspect(Frame::note_disruption);
        self.poll.request(Request::Hook);
    }

    #[inline(always)]
    pub(crate) fn is_hooked(&self) -> bool {
        self.thread.state().hook.is_some()
    }

    /// The hook, unless it or a finalizer is running.
    fn active_hook<'a>(&self) -> Option<&'a mut Hook> {
        let state = self.thread.state();
        let paused = state.tasks.iter().any(|task| matches!(task.role, super::Role::Hook | super::Role::Finalizer));
        state.hook.as_deref_mut().filter(|_| !paused)
    }

    fn hook_args(&mut self, hook: &Hook, event: &'static str, line: Option<u32>) -> [Value; 3] {
        [hook.settings.function, self.static_name(event).into(), line.map(i64::from).into()]
    }

    fn begin_transfer(&mut self, hook: &mut Hook, event: &'static str, first: u32, count: u32) -> [Value; 3] {
        hook.transfer = Some((self.thread.state().offset_of(self.base), first, count));
        self.hook_args(hook, event, None)
    }

    fn call_event(&self) -> &'static str {
        // SAFETY: `base` is the base of the running frame.
        let link = unsafe { Link::load(link_slot_of(self.base)) };
        if link.has(Link::TAIL_BITS) { "tail call" } else { "call" }
    }

    fn hook_native(&mut self, args: [Value; 3], resume: Resume, count: u32) -> Step {
        let continuation = Continuation { pc: std::ptr::null_mut(), resume, first: 0, count };
        // SAFETY: the running frame is native.
        unsafe { self.call_for_frame(self.top, continuation, self.builtins().call_hook.into(), &args) }
    }

    #[cold]
    pub(super) fn hook_native_call(&mut self) -> Step {
        let Some(hook) = self.active_hook().filter(|hook| hook.settings.on_call) else {
            return self.run_native(self.callee());
        };
        let args = self.begin_transfer(hook, self.call_event(), 1, self.arg_count() as u32);
        self.hook_native(args, Resume::CallNative, 0)
    }

    #[cold]
    pub(super) fn hook_native_return(&mut self, count: u32) -> Step {
        let Some(hook) = self.active_hook().filter(|hook| hook.settings.on_return) else {
            // SAFETY: the results are the last values of the frame.
            return unsafe { self.leave_frame(self.top.sub(count as usize), count) };
        };
        let args = self.begin_transfer(hook, "return", self.arg_count() as u32 - count + 1, count);
        self.hook_native(args, Resume::Return, count)
    }

    /// The hook, if it applies to the running Lua function.
    fn lua_hook<'a>(&self) -> Option<&'a mut Hook> {
        self.active_hook().filter(|_| !self.running_proto().is_builtin())
    }

    #[cold]
    pub(super) fn hook_lua_call(&mut self, start: *mut Exec) -> Step {
        let Some(hook) = self.lua_hook() else { return Step::Interpret(start) };
        hook.last_pc = None;
        if !hook.settings.on_call {
            return Step::Interpret(start);
        }
        let args = self.begin_transfer(hook, self.call_event(), 1, self.running_proto().state().params.into());
        self.interrupt(start, Resume::Execute, self.builtins().call_hook, &args)
    }

    /// Runs the return hook, if any, for the `count` values from register `first`.
    #[cold]
    pub(crate) fn hook_lua_return(&mut self, pc: *mut Exec, first: u8, count: u32) -> Option<Step> {
        let hook = self.lua_hook().filter(|hook| hook.settings.on_return)?;
        let args = self.begin_transfer(hook, "return", u32::from(first) + 1, count);
        Some(self.interrupt_keeping(
            Continuation { pc, resume: Resume::Return, first, count },
            self.builtins().call_hook,
            &args,
        ))
    }

    /// Notes that a call made by the instruction at `pc` has returned, so that its line is not reported again.
    #[cold]
    pub(crate) fn note_hooked_return(&mut self, pc: *mut Exec) {
        if let Some(hook) = self.lua_hook() {
            hook.last_pc = Some(self.running_proto().pc_of(pc));
        }
    }

    /// Runs the hooks of an instruction that come after `stage`, and then goes on from the instruction.
    #[inline(never)]
    pub(super) fn step_hooked(&mut self, exec: *mut Exec, stage: Resume) -> Step {
        let mut hook = self.lua_hook();
        if let Some(hook) = hook.as_deref_mut().filter(|_| stage != Resume::AfterHooks) {
            if stage == Resume::Execute && hook.settings.count > 0 {
                hook.until_count -= 1;
                if hook.until_count == 0 {
                    hook.until_count = hook.settings.count;
                    let args = self.hook_args(hook, "count", None);
                    return self.interrupt(exec, Resume::AfterCountHook, self.builtins().call_hook, &args);
                }
            }
            let (function, pc) = (self.running_proto().function(), self.running_proto().pc_of(exec));
            let is_line_due = hook.is_line_due(function, pc);
            hook.last_pc = Some(pc);
            if is_line_due {
                let args = self.hook_args(hook, "line", function.line_at(pc));
                return self.interrupt(exec, Resume::AfterHooks, self.builtins().call_hook, &args);
            }
        }
        // SAFETY: the instruction is the running function's.
        unsafe { self.interpret::<true>(exec, hook.is_some()) }
    }
}

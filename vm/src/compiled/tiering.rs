//! When to compile, and when to give compiled code up.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use super::forecast::Disruptions;
use super::{CodeId, ExitPoint, Failures, Jit, JitMode, JitSettings, PairCounts, Report, Request};
use crate::bytecode::{self, Pc};
use crate::call::Step;
use crate::interpreter::Exec;
use crate::{Activity, Proto, Seen, Vm};

/// After so many compiles, a function's cold instructions are compiled too, so that new paths stop costing compiles.
const COMPILES_UNTIL_COLD_CODE: u8 = 5;
/// Code is recompiled when it has failed this often, and twice as often for each earlier compile.
const EXITS_UNTIL_RECOMPILE: u32 = 100;

const INSTRUCTIONS_PER_TRIP: u32 = 100;
const MAX_TRIPS_FOR_SIZE: u32 = 20;
/// A program that has taken this much compiling is large, and most of its functions never repay the full treatment.
/// It is a multiple of the call threshold.
const WORK_UNTIL_CHEAP_CODE: usize = 4;

#[derive(Default)]
pub(crate) struct Tiering {
    /// Where the VM enters the compiled function, or 0.
    linked_entry: Cell<usize>,
    frame_slots: Cell<u32>,
    /// The function's code, if that bounds its recursion.
    bounded_code: Cell<Option<CodeId>>,
    /// Calls counted towards the next compile.
    calls: Cell<u32>,
    /// The calls that the interpreter has made, or may make by its fast path.
    granted_calls: Cell<u32>,
    history: Cell<History>,
    /// What cheap code has counted against its patience.
    impatience: Cell<u32>,
    /// The JIT could not compile it.
    refused: Cell<bool>,
    /// It has been given to `ravi.compile`.
    requested: Cell<bool>,
    pub(super) disruptions: Disruptions,
    loops: RefCell<Vec<LoopEntry>>,
}

struct LoopEntry {
    header: Pc,
    code: Option<CodeId>,
    /// How often the loop has used up its budget since it last had code.
    trips: u32,
    /// The trips that its first compile waits for, because it looked short.
    trips_to_repay: u32,
    history: History,
}

/// What has become of the earlier code for a function or a loop.
#[derive(Clone, Copy, Default)]
struct History {
    compiles: u8,
    failures: Failures,
}

impl Tiering {
    #[inline(always)]
    pub(crate) fn frame_slots(&self) -> usize {
        self.frame_slots.get() as usize
    }
}

impl Request {
    fn update_history(self, update: impl FnOnce(&mut History)) {
        let tiering = &self.proto.state().tiering;
        match tiering.loops.borrow_mut().iter_mut().find(|entry| Some(entry.header) == self.loop_header) {
            Some(entry) => update(&mut entry.history),
            None => tiering.history.update(|mut history| {
                update(&mut history);
                history
            }),
        }
    }

    /// The place of the function, and of the loop.
    pub fn describe(self) -> String {
        let function = self.proto.function();
        let source = function.source.as_deref().map_or(b"?".to_vec(), bytecode::short_source);
        let name = format!(
            "{}:{}",
            String::from_utf8_lossy(&source).escape_debug().to_string().replace("\\\"", "\""),
            function.first_line
        );
        match self.loop_header {
            Some(header) => format!("{name} (loop at line {})", function.line_at(header).unwrap_or(0)),
            None => name,
        }
    }
}

impl Vm {
    /// Gives the VM its JIT. Do so before loading any function.
    pub fn install_jit(&mut self, jit: Box<dyn Jit>) {
        self.code.interpreter_stub = Some(jit.interpreter_stub());
        self.code.jit = Some(jit);
    }

    pub fn has_jit(&self) -> bool {
        self.code.interpreter_stub.is_some()
    }

    pub fn jit_settings(&self) -> JitSettings {
        self.jit_settings
    }

    pub fn set_jit_settings(&mut self, settings: JitSettings) {
        self.jit_settings = settings;
    }

    /// Lets the JIT print what it reports at exit.
    pub fn finish_jit(&mut self) {
        self.with_jit(|jit, vm| jit.finish(vm));
    }

    fn with_jit<R>(&mut self, work: impl FnOnce(&mut dyn Jit, &mut Self) -> R) -> Option<R> {
        let mut jit = self.code.jit.take()?;
        let result = self.occupied_with(Activity::Compiling, |vm| work(&mut *jit, vm));
        self.code.jit = Some(jit);
        Some(result)
    }

    pub(super) fn log(&self, message: std::fmt::Arguments) {
        if self.jit_settings.log {
            eprintln!("jit: {message}");
        }
    }

    pub(crate) fn interpreter_stub(&self) -> usize {
        self.code.interpreter_stub.unwrap_or(0)
    }

    pub fn is_compiled(&self, proto: Proto) -> bool {
        proto.state().tiering.linked_entry.get() != 0
    }

    pub fn was_compile_requested(&self, proto: Proto) -> bool {
        proto.state().tiering.requested.get()
    }

    /// Compiles a function now, whatever the mode. Returns whether this is the first such request for it.
    pub fn compile_now(&mut self, proto: Proto) -> bool {
        if !self.is_compiled(proto) {
            self.compile(proto, None, true, Failures::default());
        }
        !proto.state().tiering.requested.replace(true)
    }

    /// Describes how a function would be compiled now; `None` without a JIT.
    pub fn jit_report(&mut self, proto: Proto, report: Report) -> Option<String> {
        let include_cold = !proto.feedback(Pc(0)).has(Seen::Ran) || self.jit_settings.mode == JitMode::Eager;
        let request = self.new_request(proto, None, include_cold, Failures::default());
        let text = self.with_jit(|jit, vm| jit.report(vm, Request { explains: true, ..request }, report));
        self.code.compiling = None;
        text
    }

    fn new_request(
        &mut self,
        proto: Proto,
        loop_header: Option<Pc>,
        include_cold: bool,
        failures: Failures,
    ) -> Request {
        self.prepare(proto);
        self.code.issued_ids += 1;
        let id = CodeId(self.code.issued_ids);
        self.code.compiling = Some((id, true));
        Request {
            id,
            proto,
            loop_header,
            include_cold,
            failures,
            patience: None,
            explains: self.jit_settings.escape_report,
        }
    }

    fn compile(
        &mut self,
        proto: Proto,
        loop_header: Option<Pc>,
        include_cold: bool,
        failures: Failures,
    ) -> Option<CodeId> {
        let (started, patience) = (Instant::now(), self.patience_for(proto).filter(|_| !include_cold));
        // Compiling a store can end an assumption that the same compile has made. The next attempt knows better.
        let (request, compiled) = loop {
            let request = Request { patience, ..self.new_request(proto, loop_header, include_cold, failures) };
            let result = self.with_jit(|jit, vm| jit.compile(vm, request));
            match (result?, self.code.compiling.take()) {
                (Ok(compiled), Some((_, true))) => break (request, compiled),
                (Ok(_), _) => {}
                (Err(reason), _) => {
                    self.log(format_args!("refuse {}: {reason}", request.describe()));
                    proto.state().tiering.refused.set(true);
                    return None;
                }
            }
        };
        let instructions = proto.function().code.len();
        self.log(format_args!(
            "compile {}: {instructions} instructions{} in {:.3} ms",
            request.describe(),
            if patience.is_some() { ", cheaply," } else { "" },
            started.elapsed().as_secs_f64() * 1e3
        ));
        if let PairCounts { before: before @ 1.., after } = compiled.pairs {
            self.log(format_args!("retain/release {}: {before} pairs before, {after} after", request.describe()));
        }
        if loop_header.is_none() {
            let (state, tiering) = (proto.state(), &proto.state().tiering);
            state.entry.set(compiled.entry);
            proto.revoke_fast_calls();
            tiering.linked_entry.set(compiled.linked_entry);
            tiering.frame_slots.set(compiled.frame_slots);
            tiering.bounded_code.set(compiled.bounds_recursion.then_some(request.id));
            // Short loops have only counted towards this.
            tiering.loops.borrow_mut().iter_mut().for_each(|entry| entry.trips = 0);
        }
        request.update_history(|history| history.compiles = history.compiles.saturating_add(1));
        self.code.add(request, compiled);
        Some(request.id)
    }

    /// `None` if the function should get the best code.
    fn patience_for(&self, proto: Proto) -> Option<u32> {
        let threshold = self.jit_settings.call_threshold;
        // The square lets a test with a low threshold reach the best code too.
        let patience = threshold.saturating_mul(threshold) / 6;
        let is_large = self.code.work > threshold as usize * WORK_UNTIL_CHEAP_CODE;
        (is_large && proto.state().tiering.impatience.get() < patience).then_some(patience)
    }

    /// Gives up cheap code, so that the next call or iteration gets the best. That is no failure of the function's.
    fn promote_code(&mut self, request: Request) {
        self.invalidate(request.id, "it has become hot");
        request.update_history(|history| history.compiles -= 1);
        let tiering = &request.proto.state().tiering;
        match tiering.loops.borrow_mut().iter_mut().find(|entry| Some(entry.header) == request.loop_header) {
            Some(entry) if request.proto.interpreted_calls() <= 1 => entry.trips = MAX_TRIPS_FOR_SIZE,
            Some(_) => {}
            None => tiering.calls.set(u32::MAX / 2),
        }
    }

    /// A departure makes all waiting frames of [such code](super::Compiled::bounds_recursion) leave. That is too slow if
    /// the stack has room for many, or if a profiler keeps causing one.
    pub fn may_bound_recursion(&self) -> bool {
        const SHALLOW_SLOTS: usize = 4096;
        self.stack_limit <= self.thread.state().stack.wrapping_add(SHALLOW_SLOTS) && !self.is_sampled()
    }

    /// A function is about to start after a departure, perhaps for a larger stack.
    pub(crate) fn review_bounded_code(&mut self, proto: Proto) {
        if let Some(code) = proto.state().tiering.bounded_code.get().filter(|_| !self.may_bound_recursion()) {
            self.invalidate(code, "its recursion is deep");
        }
    }

    pub(super) fn uninstall(&mut self, request: Request) {
        let (state, tiering) = (request.proto.state(), &request.proto.state().tiering);
        if request.loop_header.is_none() {
            state.entry.set(self.interpreter_stub());
            tiering.linked_entry.set(0);
            tiering.frame_slots.set(0);
            tiering.bounded_code.set(None);
            tiering.calls.set(0);
        }
        tiering
            .loops
            .borrow_mut()
            .iter_mut()
            .filter(|entry| entry.code == Some(request.id))
            .for_each(|entry| entry.code = None);
    }

    fn is_compiling_enabled(&self, proto: Proto) -> bool {
        self.jit_settings.mode != JitMode::Off && self.has_jit() && !proto.state().tiering.refused.get()
    }

    pub fn is_better_interpreted(&self, proto: Proto) -> bool {
        self.jit_settings.mode != JitMode::Eager && proto.is_often_disrupted()
    }

    fn includes_cold(&self, compiles: u8) -> bool {
        self.jit_settings.mode == JitMode::Eager || compiles >= COMPILES_UNTIL_COLD_CODE
    }

    /// Counts a call that is about to start, and makes it in compiled code if there is any.
    #[inline(always)]
    pub(crate) fn try_compiled_call(&mut self, proto: Proto) -> Option<Step> {
        let state = proto.state();
        if let Some(calls) = state.fast_calls.get().checked_sub(1) {
            state.fast_calls.set(calls);
            return None;
        }
        match state.tiering.linked_entry.get() {
            0 => self.count_call(proto).then_some(Step::Call),
            _ if self.is_hooked() => None,
            entry => Some(self.call_machine(entry)),
        }
    }

    /// Makes a call for the interpreter's fast loop, if there is code and it returns simply. Gives the next instruction.
    #[inline(never)]
    pub(crate) fn call_if_compiled(&mut self, proto: Proto) -> Result<*mut Exec, Step> {
        let tiering = &proto.state().tiering;
        let (entry, end) = (tiering.linked_entry.get(), self.base.wrapping_add(tiering.frame_slots()));
        if entry == 0 || proto.function().is_vararg || self.poll.is_due(end) {
            return Err(Step::Call);
        }
        match self.call_machine(entry) {
            Step::Return(link)
                if let Some(next) = link.as_call()
                    && !self.poll.has_requests()
                    && !self.is_hooked() =>
            {
                self.return_to_call(next);
                Ok(next)
            }
            step => Err(step),
        }
    }

    /// Returns whether the function has just been compiled.
    #[inline(never)]
    fn count_call(&mut self, proto: Proto) -> bool {
        /// Settings may change, so even without a JIT the count is looked at now and then.
        const LONGEST_GRANT: u32 = 1 << 12;
        self.prepare(proto);
        if proto.interpreted_calls() == 1 {
            proto.observe_throughout();
        }
        let tiering = &proto.state().tiering;
        let (calls, History { compiles, failures }) = (tiering.calls.get(), tiering.history.get());
        let enabled = self.is_compiling_enabled(proto) && !self.is_hooked();
        let threshold = match self.jit_settings.mode {
            JitMode::Eager if compiles == 0 => 0,
            JitMode::Eager => 1 << compiles.min(20),
            // A function that has been hot needs only enough calls to show what has changed.
            _ if compiles > 0 => (self.jit_settings.call_threshold / 8).saturating_mul(1 << compiles.min(16)),
            _ => self.jit_settings.call_threshold.saturating_mul(1 + self.code.reluctance()),
        };
        if enabled && calls >= threshold {
            if self.is_better_interpreted(proto) {
                tiering.calls.set(0);
                return false;
            }
            return self.compile(proto, None, self.includes_cold(compiles), failures).is_some();
        }
        let until_hot = if enabled { threshold.saturating_sub(calls + 1) } else { LONGEST_GRANT };
        let grant = if proto.function().is_vararg { 0 } else { until_hot.min(calls).min(LONGEST_GRANT) };
        proto.state().fast_calls.set(grant);
        tiering.granted_calls.update(|granted| granted.min(u32::MAX / 2) + grant + 1);
        tiering.calls.set(calls.saturating_add(grant + 1).min(u32::MAX / 2));
        false
    }

    pub(crate) fn first_loop_budget(&self) -> u16 {
        if self.jit_settings.mode == JitMode::Eager { 1 } else { self.jit_settings.loop_threshold }
    }

    /// Goes back to a loop's header, in compiled code if the loop has used up its budget.
    pub(crate) fn take_back_edge(&mut self, proto: Proto, pc: Pc, header: Pc) -> Step {
        let interpret = Step::Interpret(proto.exec_at(header));
        if proto.spend_loop_budget(pc) {
            return interpret;
        }
        if !self.is_compiling_enabled(proto) || self.is_hooked() {
            proto.set_loop_budget(pc, u16::MAX);
            return interpret;
        }
        let code = self.code_for_loop(proto, pc, header);
        proto.set_loop_budget(pc, if code.is_some() { 1 } else { self.first_loop_budget() });
        let Some(code) = code.map(|code| &self.code.all[&code].compiled) else { return interpret };
        let (entry, end) = (code.linked_entry, self.base.wrapping_add(code.frame_slots as usize));
        if self.poll.has_requests() || !self.try_ensure_stack(end) {
            return interpret;
        }
        self.check_invalidations();
        self.resume_machine(entry, 0)
    }

    fn code_for_loop(&mut self, proto: Proto, back_edge: Pc, header: Pc) -> Option<CodeId> {
        let tiering = &proto.state().tiering;
        let mut loops = tiering.loops.borrow_mut();
        let index = loops.iter().position(|entry| entry.header == header).unwrap_or(loops.len());
        if index == loops.len() {
            let trips_to_repay = self.trips_to_repay(proto, back_edge, header);
            loops.push(LoopEntry { header, code: None, trips: 0, trips_to_repay, history: History::default() });
        }
        let entry = &mut loops[index];
        if entry.code.is_some() {
            return entry.code;
        }
        tiering.disruptions.note_iterations(self.first_loop_budget());
        if self.is_better_interpreted(proto) {
            return None;
        }
        if entry.trips_to_repay > 0 && proto.interpreted_calls() <= 1 {
            entry.trips_to_repay -= 1;
            return None;
        }
        entry.trips += 1;
        let History { compiles, failures } = entry.history;
        // All of the function is compiled for this one loop, so a long function needs more reason.
        let for_size = if self.jit_settings.mode == JitMode::Eager {
            0
        } else {
            proto.function().code.len() as u32 / INSTRUCTIONS_PER_TRIP + self.code.reluctance()
        };
        let needed = (1 << compiles.saturating_sub(1).min(20)) + for_size.min(MAX_TRIPS_FOR_SIZE);
        // A function that is called often will soon enter its loops from the top, which makes for better code.
        let is_called_again = entry.trips >= needed && proto.interpreted_calls() > 1 && !self.is_compiled(proto);
        if is_called_again {
            tiering.calls.set(u32::MAX / 2);
            proto.revoke_fast_calls();
        }
        if entry.trips < needed + u32::from(is_called_again) {
            return None;
        }
        entry.trips = 0;
        drop(loops);
        let code = self.compile(proto, Some(header), self.includes_cold(compiles), failures);
        tiering.loops.borrow_mut()[index].code = code;
        code
    }

    /// Counts a failed speculation, and gives the code up if there have been many.
    pub(super) fn note_exit(&mut self, id: CodeId, index: usize) {
        let Some(code) = self.code.all.get_mut(&id).filter(|code| code.is_valid) else { return };
        let exit = &mut code.compiled.exits[index];
        if exit.reason == ExitPoint::HOT {
            let request = code.request;
            return self.promote_code(request);
        }
        if exit.reason.is_empty() || exit.proto.feedback(exit.pc).has(Seen::ExitedOften) {
            return;
        }
        exit.failures += 1;
        code.failures += 1;
        let (ExitPoint { proto, pc, reason, .. }, request, total) = (*exit, code.request, code.failures);
        let patience = if self.jit_settings.mode == JitMode::Eager { 2 } else { EXITS_UNTIL_RECOMPILE };
        let gives_up = total >= patience << request.failures.count.min(10);
        let mut has_missed_shape = false;
        if gives_up {
            for exit in code.compiled.exits.iter().filter(|exit| exit.failures * 8 >= total) {
                exit.blame();
                has_missed_shape |= exit.reason == ExitPoint::SHAPE;
            }
        }
        if self.jit_settings.log {
            let line = proto.function().line_at(pc).unwrap_or(0);
            self.log(format_args!("exit {} at line {line}: {reason}", request.describe()));
        }
        if gives_up {
            request.update_history(|History { failures, .. }| {
                failures.count = failures.count.saturating_add(1);
                failures.has_missed_shape |= has_missed_shape;
            });
            self.invalidate(id, "too many exits");
        }
    }
}

impl ExitPoint {
    /// Makes the next compile speculate less here, unless the interpreter has recorded why this one failed.
    fn blame(&self) {
        if self.reason != Self::UNREACHED && self.feedback_version == self.proto.feedback_version(self.pc) {
            let marks = [Seen::Exited, Seen::ExitedAgain, Seen::ExitedOften];
            let mark = marks.into_iter().find(|&mark| !self.proto.feedback(self.pc).has(mark));
            mark.inspect(|&mark| self.proto.note(self.pc, mark));
        }
    }
}

impl Proto {
    /// How often the interpreter has started the function.
    pub fn interpreted_calls(self) -> u32 {
        self.state().tiering.granted_calls.get() - self.state().fast_calls.get()
    }

    /// The address of the 32 bits in which the function's cheap code counts.
    pub fn impatience_address(self) -> usize {
        self.state().tiering.impatience.as_ptr() as usize
    }

    /// Makes the next call take the slow path.
    fn revoke_fast_calls(self) {
        self.state().tiering.granted_calls.set(self.interpreted_calls());
        self.state().fast_calls.set(0);
    }
}

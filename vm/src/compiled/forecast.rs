//! Signs that code which has become hot would not repay compiling.

use std::cell::Cell;

use crate::bytecode::{Flow, Instr, Pc};
use crate::{Callee, Proto, Vm};

/// Counts what a compiled frame would have to be rebuilt for: a failed operation, a hook, a look at its locals.
#[derive(Default)]
pub(super) struct Disruptions {
    count: Cell<u32>,
    /// The iterations of the function's loops that the interpreter has run.
    iterations: Cell<u32>,
}

impl Disruptions {
    pub(super) fn note_iterations(&self, count: u16) {
        self.iterations.update(|iterations| iterations.saturating_add(count.into()));
    }
}

impl Proto {
    fn disruptions<'a>(self) -> &'a Disruptions {
        &self.state().tiering.disruptions
    }

    fn interpreted_runs(self) -> u32 {
        self.interpreted_calls().saturating_add(self.disruptions().iterations.get())
    }

    /// About what compiling saves each time that an instruction runs, where a simple one is 1.
    fn gain_at(self, pc: Pc) -> u64 {
        let stays_a_call = |callee: &Callee| matches!(callee, Callee::Native(native) if native.stays_a_call());
        match self.function().code[pc.index()] {
            Instr::Call { .. } if self.callees_seen(pc).is_some_and(|seen| seen.iter().all(stays_a_call)) => 1,
            Instr::Call { .. } | Instr::NewTable { .. } | Instr::Closure { .. } => 10,
            _ => 1,
        }
    }

    /// Compiled code counts no runs, so the count is kept to what a little more interpreting can outweigh.
    pub(crate) fn note_disruption(self) {
        let most = self.interpreted_runs().max(u16::MAX.into());
        self.disruptions().count.update(|count| count.saturating_add(1).min(most));
    }

    /// Whether the function is quicker in the interpreter, which has nothing to rebuild.
    pub(super) fn is_often_disrupted(self) -> bool {
        self.disruptions().count.get() > self.interpreted_runs() / 4
    }
}

impl Vm {
    /// How many more times a loop of the running frame should use up its budget. If it may well end before it has run
    /// for as long as compiling takes, it has to prove that.
    pub(super) fn trips_to_repay(&self, proto: Proto, back_edge: Pc, header: Pc) -> u32 {
        let budget = u64::from(self.first_loop_budget());
        // On the scale of `gain_at`. The square lets a test with a low threshold compile short loops too.
        let compile_cost = budget * budget / 25;
        let body: u64 = (header.0..=back_edge.0).map(|pc| proto.gain_at(Pc(pc))).sum();
        let is_promised = || self.iterations(proto, back_edge, header).saturating_mul(body) >= compile_cost;
        if proto.interpreted_calls() > 1 || is_promised() { 0 } else { (compile_cost / body / budget) as u32 }
    }

    /// How often a loop that has just used up its budget will run, going by its bounds and those of the loops around it.
    fn iterations(&self, proto: Proto, back_edge: Pc, header: Pc) -> u64 {
        let code = &proto.function().code;
        let left = |instr| self.iterations_left(instr).unwrap_or(0);
        let own = left(code[back_edge.index()]).saturating_add(self.first_loop_budget().into());
        let later = (0..).map(Pc).zip(code).skip(back_edge.index() + 1);
        later
            .filter(|&(pc, instr)| matches!(instr.flow(pc), Flow::Branch(target) if target <= header))
            .fold(own, |total, (_, &outer)| total.saturating_mul(left(outer).saturating_add(1)))
    }

    fn iterations_left(&self, back_edge: Instr) -> Option<u64> {
        let Instr::ForLoop { base, .. } = back_edge else { return None };
        let [index, last, step] = [0, 1, 2].map(|offset| self.loop_entry_register(base.plus(offset)).as_number());
        Some(((last?.to_float() - index?.to_float()) / step?.to_float()) as u64)
    }
}

//! Removes the `Retain` and `Release` pairs that do nothing, and gives the collector the rest.
//!
//! A hold is live from a `Retain` to the last `Release` that can follow it. Only a poll can collect meanwhile, since a
//! call that collects ends every hold. A pair goes if it is live at no poll (the sequence rule), or if at each of them the frame state
//! or another pair has the same object (the nested rule). What stays is released once on each path, where it ends.

use hashbrown::HashMap;
use mihir_vm::compiled::{PairCounts, Source};

use crate::ir::{BlockId, Cfg, Function, Hold, Liveness, Op, StateId, Val, ValueSet};

/// Each hold and its owner, by the hold's name.
type Owners = HashMap<Val, (Hold, Val)>;

struct Holds {
    cfg: Cfg,
    liveness: Liveness,
    all: Owners,
    /// Those that some poll needs.
    needed: Owners,
    live: ValueSet,
}

pub fn optimize_holds(function: &mut Function) {
    let before = function.instructions().filter(|&val| matches!(function[val].op, Op::Release(_))).count();
    let owner = |val: Val| function[val].op.hold().map(|hold| (hold.name, (hold, function[val].args[0])));
    let all: Owners = function.instructions().filter_map(owner).collect();
    if all.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let liveness = Liveness::new(function, &cfg, |val, live| step_back(function[val].op, live));
    let mut holds = Holds { cfg, liveness, all, needed: Owners::new(), live: ValueSet::new(function) };
    let order = function.order.clone();
    order.iter().for_each(|&block| holds.serve_polls(function, block));
    order.iter().for_each(|&block| holds.rewrite(function, block));
    let after = function.instructions().filter(|&val| matches!(function[val].op, Op::Retain(_))).count();
    function.pairs = PairCounts { before, after };
}

fn step_back(op: Op, live: &mut ValueSet) {
    match op {
        Op::Retain(hold) => _ = live.remove(hold.name),
        Op::Release(hold) => _ = live.insert(hold.name),
        _ => {}
    }
}

impl Holds {
    fn serve_polls(&mut self, function: &mut Function, block: BlockId) {
        if function[block].insts.iter().all(|&val| function[val].op != Op::Poll) {
            return;
        }
        self.liveness.add_live_out(function, block, &mut self.live);
        for val in function[block].insts.clone().into_iter().rev() {
            step_back(function[val].op, &mut self.live);
            if function[val].op == Op::Poll {
                self.live.extend(self.liveness.live_in(block));
                self.retain_at(function, val);
            }
        }
        drop(self.live.drain());
    }

    /// Adds the owners of the live holds to a poll's frame state, unless it has them.
    fn retain_at(&mut self, function: &mut Function, poll: Val) {
        let mut extended = None;
        for &name in self.live.members() {
            let (hold, owner) = self.all[&name];
            if owner.is_inst() && !function.state_values(poll).contains(&owner) {
                // The guards after the poll share its state, and need none of this.
                let id = *extended.get_or_insert_with(|| {
                    function.states.push(function[function[poll].state.expect("a poll has a frame state")].clone());
                    StateId(function.states.len() as u32 - 1)
                });
                function[poll].state = Some(id);
                let state = &mut function.states[id.0 as usize];
                state.retained.push((hold.tag, Source::Word(state.values.len() as i32)));
                state.values.push(owner);
                self.needed.insert(name, (hold, owner));
            }
        }
    }

    /// Keeps only the outermost `Retain` and the last `Release` of each needed hold.
    fn rewrite(&mut self, function: &mut Function, block: BlockId) {
        self.liveness.add_live_out(function, block, &mut self.live);
        let (mut insts, live_in) = (std::mem::take(&mut function[block].insts), self.liveness.live_in(block));
        insts.reverse();
        insts.retain(|&val| match function[val].op {
            Op::Retain(hold) | Op::Release(hold) if !self.needed.contains_key(&hold.name) => false,
            Op::Retain(hold) => !live_in.contains(&hold.name) && self.live.remove(hold.name),
            Op::Release(hold) => self.live.insert(hold.name),
            _ => true,
        });
        drop(self.live.drain());
        // A hold that only the other side of a branch needs ends on this side's edge.
        if let [from] = self.cfg.predecessors[block.index()][..] {
            self.liveness.add_live_out(function, from, &mut self.live);
            let origin = function.terminator(from).origin;
            let ended = self.live.drain().filter(|name| !live_in.contains(name));
            for &(hold, owner) in ended.filter_map(|name| self.needed.get(&name)) {
                insts.push(function.add_hold(Op::Release(hold), owner, origin));
            }
        }
        insts.reverse();
        function[block].insts = insts;
    }
}

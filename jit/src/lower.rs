//! Lowering to self-contained continuations: every value that a block uses is a parameter or is defined in it.
//!
//! The parameters that a block gains are the values live into it. They keep their names, so one sorted list for each
//! block describes them, and an edge passes them without listing them.

use crate::ir::{BlockId, Cfg, Function, Val};

pub struct Continuations {
    pub cfg: Cfg,
    /// For each block, the parameters that it has beside its own.
    pub captured: Vec<Vec<Val>>,
}

/// A set of values that can be emptied and listed quickly.
pub struct ValueSet {
    members: Vec<Val>,
    /// One more than each member's index in `members`.
    places: Vec<u32>,
}

impl ValueSet {
    pub fn new(function: &Function) -> Self {
        Self { members: Vec::new(), places: vec![0; function.insts.len()] }
    }

    /// Returns whether the value is new. A constant is never a member.
    pub fn insert(&mut self, val: Val) -> bool {
        let is_new = val.is_inst() && self.places[val.index()] == 0;
        if is_new {
            self.members.push(val);
            self.places[val.index()] = self.members.len() as u32;
        }
        is_new
    }

    /// Returns whether it was a member.
    pub fn remove(&mut self, val: Val) -> bool {
        let Some(place) = std::mem::take(&mut self.places[val.index()]).checked_sub(1) else { return false };
        self.members.swap_remove(place as usize);
        self.members.get(place as usize).inspect(|moved| self.places[moved.index()] = place + 1);
        true
    }

    pub fn extend(&mut self, values: &[Val]) {
        values.iter().for_each(|&val| _ = self.insert(val));
    }

    /// Empties the set.
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = Val> {
        self.members.iter().for_each(|val| self.places[val.index()] = 0);
        self.members.drain(..)
    }
}

pub fn lower(function: &Function) -> Continuations {
    let mut lowered = Continuations { cfg: Cfg::new(function), captured: vec![Vec::new(); function.blocks.len()] };
    let mut live = ValueSet::new(function);
    for &block in function.order.iter().rev() {
        lowered.add_live_out(function, block, &mut live);
        for &val in function[block].insts.iter().rev() {
            live.remove(val);
            live.extend(&function[val].args);
            live.extend(function.state_values(val));
        }
        function[block].params.iter().for_each(|&param| _ = live.remove(param));
        lowered.captured[block.index()] = live.drain().collect();
    }
    // What is live into a loop's header is live all through the loop.
    for &block in &function.order {
        let around = lowered.cfg.loop_of(block).and_then(|found| match function.order[found.positions.start] {
            header if header == block => {
                found.parent.map(|parent| function.order[lowered.cfg.loops[parent].positions.start])
            }
            header => Some(header),
        });
        if let Some(header) = around {
            live.extend(&lowered.captured[block.index()]);
            live.extend(&lowered.captured[header.index()]);
            lowered.captured[block.index()] = live.drain().collect();
        }
        lowered.captured[block.index()].sort_unstable();
    }
    lowered
}

impl Continuations {
    /// Adds the values that outlive a block's terminator.
    pub fn add_live_out(&self, function: &Function, block: BlockId, live: &mut ValueSet) {
        function.successors(block).iter().for_each(|next| live.extend(&self.captured[next.index()]));
    }
}

//! Backward dataflow over sets of values.

use super::{Args, BlockId, Cfg, Function, Op, Val};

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

    pub fn members(&self) -> &[Val] {
        &self.members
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

/// For each block, the values that are live into it, in order.
pub struct Liveness(Vec<Vec<Val>>);

impl Liveness {
    /// `step_back` turns what is live after an instruction into what is live before it.
    pub fn new(function: &Function, cfg: &Cfg, step_back: impl Fn(Val, &mut ValueSet)) -> Self {
        let mut liveness = Self(vec![Vec::new(); function.blocks.len()]);
        let mut live = ValueSet::new(function);
        for &block in function.order.iter().rev() {
            liveness.add_live_out(function, block, &mut live);
            function[block].insts.iter().rev().for_each(|&val| step_back(val, &mut live));
            function[block].params.iter().for_each(|&param| _ = live.remove(param));
            liveness.0[block.index()] = live.drain().collect();
        }
        // What is live into a loop's header is live all through the loop.
        for &block in &function.order {
            let around = cfg.loop_of(block).and_then(|found| match function.order[found.positions.start] {
                header if header == block => {
                    found.parent.map(|parent| function.order[cfg.loops[parent].positions.start])
                }
                header => Some(header),
            });
            liveness.0[block.index()].sort_unstable();
            if let Some(header) = around {
                liveness.0[block.index()] = union(liveness.live_in(block), liveness.live_in(header));
            }
        }
        liveness
    }

    pub fn live_in(&self, block: BlockId) -> &[Val] {
        &self.0[block.index()]
    }

    /// Adds the values that outlive a block's terminator.
    pub fn add_live_out(&self, function: &Function, block: BlockId, live: &mut ValueSet) {
        function.successors(block).iter().for_each(|&next| live.extend(self.live_in(next)));
    }

    /// Those values, in order, with the arguments of a jump.
    pub fn passed_on(&self, function: &Function, block: BlockId) -> Vec<Val> {
        let terminator = function.terminator(block);
        match terminator.op {
            Op::Jump(target) => {
                let mut args: Args = terminator.args.iter().copied().filter(|arg| arg.is_inst()).collect();
                args.sort_unstable();
                args.dedup();
                union(self.live_in(target), &args)
            }
            Op::Branch(_, taken, other) => union(self.live_in(taken), self.live_in(other)),
            _ => Vec::new(),
        }
    }
}

/// Of two sets that are in order.
fn union(mut left: &[Val], mut right: &[Val]) -> Vec<Val> {
    let mut all = Vec::with_capacity(left.len() + right.len());
    while let ([a, ..], [b, ..]) = (left, right) {
        all.push(*a.min(b));
        (left, right) = (&left[usize::from(a <= b)..], &right[usize::from(b <= a)..]);
    }
    all.extend_from_slice(left);
    all.extend_from_slice(right);
    all
}

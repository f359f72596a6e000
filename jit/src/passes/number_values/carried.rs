//! Forwarding round a loop: a load of what the iteration before has stored, such as `a[i - 1]`, becomes a parameter.

use smallvec::SmallVec;

use super::{Fact, Numbering, Write, hold_for, load_of, operands_of, recall_from};
use crate::ir::{Args, BlockId, Function, Heaps, Inst, Op, Val};

/// Each one takes a register all through the loop.
const MAX_CARRIED_LOADS: usize = 6;

impl Numbering {
    pub(super) fn note_first_loads(&mut self, function: &Function, header: BlockId, insts: &[Val]) {
        let mut writes = Vec::new();
        for &val in insts {
            let Inst { op, ref args, .. } = function[val];
            if let Op::Load(place) = op
                && op.effects().reads != Heaps::NONE
            {
                let fact = Fact { op: load_of(place), operands: operands_of(args), reads: place.heap, value: val };
                if !writes.iter().any(|write: &Write| write.may_change(&fact, function)) {
                    self.first_loads.push((header, val));
                }
            }
            writes.extend(Write::of(op, args, function));
        }
    }

    pub(super) fn carry_loads(&mut self, function: &mut Function) {
        for loads in std::mem::take(&mut self.first_loads).chunk_by(|a, b| a.0 == b.0) {
            let (header, mut carried) = (loads[0].0, 0);
            let is_live = |from: &BlockId| {
                self.facts_after[from.index()].is_some() && function.terminator(*from).op == Op::Jump(header)
            };
            let sources: SmallVec<[BlockId; 2]> =
                self.cfg.predecessors[header.index()].iter().copied().filter(is_live).collect();
            for &(_, load) in loads {
                // No hold passes from an argument to its parameter, which an earlier load may just have become.
                let hold = hold_for(function[load].op, &function[load].args);
                if hold.is_some_and(|hold| function[header].params.contains(&hold.name)) {
                    continue;
                }
                let values: Option<Args> =
                    sources.iter().map(|&from| self.loaded_on_edge(function, header, from, load)).collect();
                if let Some(values) = values.filter(|_| carried < MAX_CARRIED_LOADS) {
                    make_param(function, header, load, &sources, &values);
                    carried += 1;
                }
            }
        }
    }

    /// What a load in a loop's header will give, if that is known at the end of a predecessor.
    fn loaded_on_edge(&self, function: &mut Function, header: BlockId, from: BlockId, load: Val) -> Option<Val> {
        let (mut op, operands) = (function[load].op, function[load].args.clone());
        let mut operands =
            operands.iter().map(|&operand| self.on_edge(function, header, from, operand)).collect::<Option<Args>>()?;
        function.fold(&mut op, &mut operands);
        let Op::Load(place) = op else { return None };
        recall_from(self.facts_after[from.index()].as_ref()?, load_of(place), &operands)
    }

    /// The value at the end of a predecessor that a value of the header is about to be.
    fn on_edge(&self, function: &mut Function, header: BlockId, from: BlockId, val: Val) -> Option<Val> {
        if let Some(index) = function[header].params.iter().position(|&param| param == val) {
            return Some(self.replacements.resolve(function.terminator(from).args[index]));
        }
        if !function[header].insts.contains(&val) {
            return Some(val);
        }
        let (mut op @ Op::Int(_), operands) = (function[val].op, function[val].args.clone()) else { return None };
        let mut operands =
            operands.iter().map(|&operand| self.on_edge(function, header, from, operand)).collect::<Option<Args>>()?;
        function.fold(&mut op, &mut operands).or_else(|| {
            let earlier = self.computed.get(&(op, operands))?;
            earlier.iter().find(|&&(home, _)| self.dominators.dominates(home, from)).map(|&(_, same)| same)
        })
    }
}

fn make_param(function: &mut Function, header: BlockId, load: Val, sources: &[BlockId], values: &[Val]) {
    let (repr, origin) = (function.repr(load), function[load].origin);
    for (&from, &value) in sources.iter().zip(values) {
        let (mut op, mut args) = (Op::Cast(repr), Args::from_slice(&[value]));
        let value = function.fold(&mut op, &mut args).unwrap_or_else(|| function.insert_before_jump(from, op, args));
        function.terminator_mut(from).args.push(value);
    }
    function[header].insts.retain(|&val| val != load);
    if let Some(hold) = hold_for(function[load].op, &function[load].args) {
        // The value now crosses the poll.
        let after_poll = usize::from(function[function[header].insts[0]].op == Op::Poll);
        let release = function.add_hold(Op::Release(hold), hold.name, origin);
        function[header].insts.insert(after_poll, release);
    }
    function[header].params.push(load);
    (function[load].op, function[load].args) = (Op::Param(repr), Args::new());
}

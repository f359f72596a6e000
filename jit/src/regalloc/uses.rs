//! Where each value is defined and used, by position in the order of the code.

use smallvec::SmallVec;

use crate::ir::{BlockId, Function, Loop, Op, Val};
use crate::lower::Continuations;

/// Added to a use that comes only after the current loop.
const AFTER_LOOP: u32 = 1 << 24;

pub struct Uses {
    /// A block's parameters have its start for their position, and its instructions the next ones.
    pub block_start: Vec<u32>,
    pub defined_in: Vec<BlockId>,
    /// A parameter that each value is passed to.
    pub flows_to: Vec<Option<Val>>,
    /// The position at which the block at each place in the order starts, and then the end.
    starts: Vec<u32>,
    /// The uses that gain from a register, which those of frame states and calls do not.
    positions: Vec<SmallVec<[u32; 4]>>,
    calls: Vec<u32>,
}

impl Uses {
    pub fn new(function: &Function, lowered: &Continuations) -> Self {
        let count = function.insts.len();
        let mut uses = Self {
            block_start: vec![0; function.blocks.len()],
            defined_in: vec![BlockId::ENTRY; count],
            flows_to: vec![None; count],
            starts: Vec::with_capacity(function.order.len() + 1),
            positions: std::iter::repeat_with(SmallVec::new).take(count).collect(),
            calls: Vec::new(),
        };
        let mut position = 0;
        for &block in &function.order {
            uses.block_start[block.index()] = position;
            uses.starts.push(position);
            function[block].params.iter().for_each(|param| uses.defined_in[param.index()] = block);
            for &val in &function[block].insts {
                position += 1;
                uses.defined_in[val.index()] = block;
                let args = function[val].args.iter().enumerate().filter(|(_, arg)| arg.is_inst());
                match function[val].op {
                    Op::Call(..) => uses.calls.push(position),
                    Op::Retain(_) | Op::Release(_) => {}
                    Op::Jump(target) => {
                        for (index, arg) in args {
                            if uses.flows_to[arg.index()].is_none() || lowered.cfg.is_back_edge(block, target) {
                                uses.flows_to[arg.index()] = Some(function[target].params[index]);
                            }
                            uses.positions[arg.index()].push(position);
                        }
                    }
                    _ => args.for_each(|(_, arg)| uses.positions[arg.index()].push(position)),
                }
            }
            position += 1;
        }
        uses.starts.push(position);
        uses
    }

    pub fn span(&self, around: &Loop) -> std::ops::Range<u32> {
        self.starts[around.positions.start]..self.starts[around.positions.end]
    }

    fn first_from(positions: &[u32], from: u32) -> Option<u32> {
        positions.get(positions.partition_point(|&position| position < from)).copied()
    }

    pub fn first_use_from(&self, val: Val, from: u32) -> Option<u32> {
        Self::first_from(&self.positions[val.index()], from)
    }

    pub fn first_call_from(&self, from: u32) -> Option<u32> {
        Self::first_from(&self.calls, from)
    }

    /// How far off the next use of a value is, going round the current loop if that comes sooner.
    pub fn next_use(&self, val: Val, position: u32, around: Option<&Loop>) -> u32 {
        let next = self.first_use_from(val, position);
        let Some(span) = around.map(|around| self.span(around)).filter(|span| next.is_none_or(|next| next >= span.end))
        else {
            return next.unwrap_or(u32::MAX);
        };
        let is_invariant = self.block_start[self.defined_in[val.index()].index()] < span.start;
        match self.first_use_from(val, span.start).filter(|&first| is_invariant && first < span.end) {
            Some(first) => span.end + (first - span.start),
            None => next.map_or(u32::MAX, |next| next + AFTER_LOOP),
        }
    }
}

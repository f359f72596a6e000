//! Sharing spill slots among values whose lives do not overlap, which keeps frames small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::uses::Uses;
use super::{Allocation, Loc, Step};
use crate::ir::{Function, Val};
use crate::lower::Continuations;

/// Replaces the value in each `Loc::Slot` with a word of the frame.
pub fn assign(function: &Function, lowered: &Continuations, uses: &Uses, allocation: &mut Allocation) {
    let mut is_spilled = vec![false; function.insts.len()];
    let mut any = false;
    for_each_slot(allocation, |owner| (is_spilled[*owner as usize], any) = (true, true));
    if !any {
        return;
    }
    let lives = lives(function, lowered, uses);
    let mut spilled: Vec<_> = (0..is_spilled.len()).filter(|&index| is_spilled[index]).collect();
    spilled.sort_by_key(|&index| lives[index].0);
    let (mut words, mut free, mut busy) = (vec![0; lives.len()], Vec::new(), BinaryHeap::new());
    for index in spilled {
        let (start, end) = lives[index];
        while let Some(&Reverse((_, word))) = busy.peek().filter(|Reverse((busy_until, _))| *busy_until < start) {
            busy.pop();
            free.push(word);
        }
        words[index] = free.pop().unwrap_or(busy.len() as u32);
        busy.push(Reverse((end, words[index])));
        allocation.spill_words = allocation.spill_words.max(words[index] + 1);
    }
    for_each_slot(allocation, |owner| *owner = words[*owner as usize]);
}

/// The first and last position at which each value's slot may be written or read.
fn lives(function: &Function, lowered: &Continuations, uses: &Uses) -> Vec<(u32, u32)> {
    let mut lives = vec![(u32::MAX, 0); function.insts.len()];
    let mut touch = |val: &Val, position: u32| {
        if let Some((start, end)) = lives.get_mut(val.index()).filter(|_| val.is_inst()) {
            (*start, *end) = (position.min(*start), position.max(*end));
        }
    };
    for &block in &function.order {
        let mut position = uses.block_start[block.index()];
        function[block].params.iter().for_each(|param| touch(param, position));
        for val in &function[block].insts {
            position += 1;
            function[*val]
                .args
                .iter()
                .chain(function.state_values(*val))
                .chain([val])
                .for_each(|used| touch(used, position));
        }
        for next in function.successors(block) {
            function[next]
                .params
                .iter()
                .chain(lowered.captured.live_in(next))
                .for_each(|passed| touch(passed, position));
        }
    }
    lives
}

fn for_each_slot(allocation: &mut Allocation, mut visit: impl FnMut(&mut u32)) {
    let mut visit = |loc: &mut Loc| {
        if let Loc::Slot(owner) = loc {
            visit(owner);
        }
    };
    allocation.saved.iter_mut().for_each(&mut visit);
    for block in &mut allocation.blocks {
        block.copies.iter_mut().flat_map(|copy| [&mut copy.from, &mut copy.to]).for_each(&mut visit);
        for step in &mut block.steps {
            match step {
                Step::Move(copy) => [&mut copy.from, &mut copy.to].into_iter().for_each(&mut visit),
                Step::Inst(placed) => placed.args.iter_mut().for_each(&mut visit),
            }
        }
    }
}

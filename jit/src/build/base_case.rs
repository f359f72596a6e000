//! Inlining just the base case of a recursive call.
//!
//! Half the calls that walk a tree are for its leaves. So where no further whole copy is inlined, the callee's way to an
//! early return still is. A path that turns off that way has done nothing yet, and backs out to make the real call.

use mihir_vm::bytecode::{Instr, Pc};
use mihir_vm::{Callee, Proto, Seen};

use super::Builder;
use super::calls::Return;
use super::layout::Layout;
use super::value::{List, Lua};
use crate::ir::{Args, BlockId, Op};

const MAX_INSTRUCTIONS: usize = 14;

/// The instructions of a function that lie on a way from its entry to a return with no call and no loop.
pub struct BaseCase {
    /// By position.
    includes: Vec<bool>,
}

impl BaseCase {
    pub fn find(proto: Proto, layout: &Layout) -> Option<Self> {
        let successors = |position| layout.successors(position).filter(move |&to| to > position);
        let mut returns = vec![false; layout.order.len()];
        for (position, &pc) in layout.order.iter().enumerate().rev() {
            let is_cheap = layout.loop_end(position).is_none() && !makes_call(proto, pc);
            returns[position] = match layout.instr_at(position) {
                Instr::Return { .. } => true,
                // The fast forms of tests go past their jumps, which so never seem to have run.
                Instr::Jump { .. } => is_cheap && successors(position).any(|to| returns[to]),
                _ => is_cheap && proto.feedback(pc).has(Seen::Ran) && successors(position).any(|to| returns[to]),
            };
        }
        let (mut includes, mut follows_store) = (vec![false; returns.len()], vec![false; returns.len()]);
        includes[0] = returns[0];
        for position in 0..includes.len() {
            if !includes[position] {
                continue;
            }
            let has_stored = follows_store[position] || stores(layout.instr_at(position));
            for to in successors(position) {
                if has_stored && !returns[to] {
                    return None;
                }
                includes[to] = returns[to];
                follows_store[to] |= has_stored;
            }
        }
        let instructions = includes.iter().filter(|&&is_included| is_included).count();
        (1..=MAX_INSTRUCTIONS).contains(&instructions).then_some(Self { includes })
    }
}

fn stores(instr: Instr) -> bool {
    matches!(instr, Instr::SetTable { .. } | Instr::SetTabUp { .. } | Instr::SetUpval { .. } | Instr::SetUpvalAs { .. })
}

fn makes_call(proto: Proto, pc: Pc) -> bool {
    let is_intrinsic = |callee: &Callee| matches!(callee, Callee::Native(native) if !native.stays_a_call());
    match proto.function().code[pc.index()] {
        Instr::Call { .. } => !proto.callees_seen(pc).is_some_and(|seen| seen.iter().all(is_intrinsic)),
        Instr::TailCall { .. } | Instr::ForPrep { .. } | Instr::TForPrep { .. } => true,
        _ => false,
    }
}

/// A base case that is being built.
pub struct Attempt {
    /// The numbers of frames and of inlined functions while the callee is innermost.
    depth: (usize, usize),
    /// What `acts_built` was at the call.
    acts_before: u32,
    /// The last blocks of the paths that have backed out. `None` if one could not.
    backed_out: Option<Vec<BlockId>>,
}

impl Attempt {
    pub fn forget_blocks_from(&mut self, first: usize) {
        self.backed_out.iter_mut().for_each(|blocks| blocks.retain(|block| block.index() < first));
    }
}

impl Builder<'_> {
    /// Builds the base case of a call, and goes on where the call has still to be made.
    pub(super) fn split_off_base_case(&mut self, callee: Lua, proto: Proto, args: &List) {
        if self.attempt.is_some() || self.return_route() == Return::Past {
            return;
        }
        let Some(mut entry) = self.resume(None) else { return };
        let (checkpoint, inlined_before) = (self.checkpoint(&entry), self.inlined_instructions);
        let depth = (self.frames.len() + 1, self.inline_stack.len() + 1);
        self.attempt = Some(Attempt { depth, acts_before: self.acts_built, backed_out: Some(Vec::new()) });
        self.inline(callee, proto, args.clone());
        self.inlined_instructions = inlined_before;
        match self.attempt.take().and_then(|attempt| attempt.backed_out) {
            Some(blocks) if blocks.is_empty() => return,
            Some(blocks) => {
                entry.block = self.function.add_block_after(blocks.iter().copied());
                blocks.into_iter().for_each(|block| _ = self.add_to(block, Op::Jump(entry.block), Args::new(), None));
            }
            None => self.roll_back(checkpoint, &entry),
        }
        self.resume(Some(entry));
    }

    /// Ends the current path if it is about to leave the base case that is being built.
    pub(super) fn back_out_before(&mut self, position: usize) {
        let depth = (self.frames.len(), self.inline_stack.len());
        let Some(mut attempt) = self.attempt.take_if(|attempt| attempt.depth == depth) else { return };
        if self.layout().base_case().is_some_and(|base_case| !base_case.includes[position])
            && let Some(mut path) = self.resume(None)
        {
            self.continue_in_new_block(&mut path);
            // A metamethod, say, has had an effect that the real call would repeat.
            attempt.backed_out.take_if(|_| attempt.acts_before != self.acts_built);
            attempt.backed_out.iter_mut().for_each(|blocks| blocks.push(path.block));
        }
        self.attempt = Some(attempt);
    }
}

//! Walking a function in order, and closing its loops.
//!
//! A loop's header assumes that what enters the loop keeps its type, and that what the loop does not assign stays as it
//! is. If a back edge disagrees, the loop is thrown away and built again under weaker assumptions.

use std::ops::Range;

use mihir_vm::Seen;
use mihir_vm::bytecode::{Instr, Pc, Reg, Rk};
use mihir_vm::compiled::ExitPoint;

use super::Builder;
use super::merge::Assumptions;
use super::path::Path;
use crate::ir::Op;

/// The largest loop, in instructions built, whose first iteration is peeled.
const MAX_PEELED_INSTRUCTIONS: usize = 400;
const MAX_WORK_BEFORE_PEELING: usize = 3000;
/// Paths go through a cheap instruction separately, unless they are more than this.
const MAX_SEPARATE_PATHS: usize = 6;

/// How much had been built at some point.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    insts: usize,
    blocks: usize,
    order: usize,
    states: usize,
    inductions: usize,
    decisions: usize,
    objects: usize,
    inlined_instructions: usize,
}

impl Builder<'_> {
    /// Ends the current path by waiting at an instruction of the current function.
    pub(super) fn goto(&mut self, pc: Pc) {
        let position = self.layout().position(pc);
        self.back_out_before(position);
        if let Some(mut path) = self.resume(None) {
            if std::mem::take(&mut path.has_acted) {
                path.snapshot = None;
            }
            if position != self.layout().position(self.pc()) + 1 || !self.frame().waiting[position].is_empty() {
                // What it has built takes its place in the order now.
                self.continue_in_new_block(&mut path);
            }
            self.frame_mut().waiting[position].push(path);
        }
    }

    pub(super) fn goto_next(&mut self) {
        self.goto(self.pc().plus(1));
    }

    pub(super) fn continue_in_new_block(&mut self, path: &mut Path) {
        let block = self.function.add_block_after([path.block]);
        self.add_to(std::mem::replace(&mut path.block, block), Op::Jump(block), Default::default(), None);
    }

    pub(super) fn set_pc(&mut self, pc: Pc) {
        self.frame_mut().saved.position.iter_mut().for_each(|position| position.1 = pc);
    }

    /// Whether the instruction at `pc` is worth building. One that has not run is an exit instead.
    pub(super) fn is_reached(&self, mut pc: Pc) -> bool {
        let proto = self.proto();
        // The fast forms of tests go past their jumps.
        while let Instr::Jump { target } = proto.function().code[pc.index()]
            && target > pc
        {
            pc = target;
        }
        let feedback = proto.feedback(pc);
        self.request.include_cold
            || feedback.has(Seen::Ran)
            || matches!(proto.function().code[pc.index()], Instr::Return { .. })
    }

    /// Builds the instructions at some positions of the current function, for the paths that wait there.
    pub(super) fn build_positions(&mut self, positions: Range<usize>) {
        let layout = self.layout();
        let mut position = positions.start;
        while position < positions.end && !self.is_in_vain() {
            match layout.loop_end(position) {
                Some(end) => {
                    self.build_loop(position..end);
                    position = end;
                }
                None => {
                    self.build_position(position);
                    position += 1;
                }
            }
        }
    }

    fn build_position(&mut self, position: usize) {
        if self.frame().waiting[position].is_empty() {
            return;
        }
        let mut paths = std::mem::take(&mut self.frame_mut().waiting[position]);
        let layout = self.layout();
        self.set_pc(layout.order[position]);
        self.settle_lanes(&mut paths);
        // A test of what each path knows is then no test at all, and a return need not make its objects agree.
        let stays_apart = paths.len() <= MAX_SEPARATE_PATHS
            && match layout.instr_at(position) {
                Instr::Return { .. } | Instr::Jump { .. } => true,
                Instr::Test { src, .. }
                | Instr::TestSet { src, .. }
                | Instr::Unary { src, op: mihir_vm::bytecode::UnaryOp::Not, .. } => self.differ_in_type(&paths, src),
                Instr::Compare { lhs: Rk::Reg(reg), rhs: Rk::Const(_), .. }
                | Instr::Compare { lhs: Rk::Const(_), rhs: Rk::Reg(reg), .. } => {
                    self.differ_in_type(&paths, reg)
                        || paths.iter().all(|path| !path.get(self.slot_of(reg)).payload.is_inst())
                }
                Instr::TForLoop { .. } => true,
                _ => false,
            };
        while let Some(first) = paths.first() {
            let kind = (first.open, first.is_mixed);
            match paths.len() {
                1 => _ = self.resume(paths.pop()),
                _ if stays_apart => _ = self.resume(Some(paths.remove(0))),
                _ => self.merge(paths.extract_if(.., |path| (path.open, path.is_mixed) == kind).collect()),
            }
            self.built_instructions += 1;
            self.blocks_before_instruction = self.function.blocks.len();
            if self.is_reached(self.pc()) {
                self.build_instruction()
            } else {
                self.exit(ExitPoint::UNREACHED)
            }
            debug_assert!(self.path.is_none(), "an instruction ends its path");
        }
    }

    fn differ_in_type(&self, paths: &[Path], reg: Reg) -> bool {
        let slot = self.slot_of(reg);
        paths.iter().any(|path| path.get(slot).tags != paths[0].get(slot).tags)
    }

    /// Builds one pass through a loop. The paths that go round again are left waiting at its header.
    fn build_iteration(&mut self, positions: Range<usize>) {
        self.loop_depth += 1;
        self.build_position(positions.start);
        self.build_positions(positions.start + 1..positions.end);
        self.loop_depth -= 1;
    }

    fn build_loop(&mut self, positions: Range<usize>) {
        let header = positions.start;
        if self.frame().waiting[positions.clone()].iter().all(|paths| paths.is_empty()) {
            return;
        }
        self.loops_built += 1;
        if self.is_in_vain() {
            return;
        }
        // The entry of a running loop, or a `goto`, comes in halfway. The rest of that iteration is the peeled one.
        let is_entered_halfway = self.frame().waiting[header + 1..positions.end].iter().any(|paths| !paths.is_empty());
        if is_entered_halfway {
            self.build_iteration(positions.clone());
        }
        let Some(mut entry) = self.merge_at_header(header) else { return };
        let is_innermost = !self.layout().has_loops_in(header + 1..positions.end);
        let key = self.position();
        let mut hint = self.loop_hints.remove(&key).unwrap_or_default();
        if is_innermost
            && self.request.patience.is_none()
            && !hint.is_unpeelable
            && !self.has_spent(MAX_WORK_BEFORE_PEELING)
        {
            hint.is_unpeelable = !self.try_peel(&entry, positions.clone());
            if !hint.is_unpeelable {
                let Some(second) = self.merge_at_header(header) else { return };
                entry = second;
            }
        }
        let base = self.frame().saved.base;
        let mut assumptions = Assumptions::new(self.layout().written_in(positions.clone()), base, &hint);
        loop {
            let checkpoint = self.checkpoint(&entry);
            if self.try_loop(&mut assumptions, positions.clone()) || self.is_too_large() {
                break;
            }
            self.roll_back(checkpoint, &entry);
        }
        hint.learn(&assumptions, base);
        self.loop_hints.insert(key, hint);
    }

    fn merge_at_header(&mut self, header: usize) -> Option<Path> {
        let paths = std::mem::take(&mut self.frame_mut().waiting[header]);
        self.set_pc(self.layout().order[header]);
        self.merge(paths);
        self.path.iter_mut().for_each(|path| path.is_mixed = false);
        self.resume(None)
    }

    /// Builds the first iteration apart, so that the loop finds its invariant work done and its types settled. That is
    /// undone if the iteration turns out to have calls or loops, which would leave little to gain.
    fn try_peel(&mut self, entry: &Path, positions: Range<usize>) -> bool {
        if positions.len() > MAX_PEELED_INSTRUCTIONS {
            return false;
        }
        let (checkpoint, built_before) = (self.checkpoint(entry), self.built_instructions);
        let path = self.resume(None);
        self.frame_mut().waiting[positions.start].extend(path);
        self.peeling_since = Some((self.loops_built, self.calls_built));
        self.build_iteration(positions);
        let is_simple = !self.is_in_vain();
        self.peeling_since = None;
        if is_simple && self.built_instructions - built_before <= MAX_PEELED_INSTRUCTIONS {
            // The loop proper must be able to inline all that its first iteration did.
            self.inlined_instructions = checkpoint.inlined_instructions;
            return true;
        }
        self.roll_back(checkpoint, entry);
        false
    }

    /// Builds a loop from the current path, and returns whether its assumptions held. If not, they are now weaker.
    fn try_loop(&mut self, assumptions: &mut Assumptions, positions: Range<usize>) -> bool {
        let (layout, position) = (self.layout(), positions.start);
        self.set_pc(layout.order[position]);
        let Some(header) = self.open_loop(assumptions) else { return true };
        if let Instr::ForLoop { base, body, .. } = layout.instr_at(positions.end - 1)
            && body == self.pc()
        {
            self.note_induction(base, &header);
        }
        self.poll();
        if !layout.has_loops_in(position + 1..positions.end) {
            self.count_impatience(1);
        }
        let path = self.resume(None);
        self.frame_mut().waiting[position].extend(path);
        self.build_iteration(positions);
        self.set_pc(layout.order[position]);
        let back_edges = std::mem::take(&mut self.frame_mut().waiting[position]);
        // Each back edge gets its say, so that one more attempt is enough.
        back_edges.into_iter().filter_map(|path| (!self.close_loop(&header, path, assumptions)).then_some(())).count()
            == 0
    }

    /// Makes a copy of `entry` the current path, such that all that is built from it can be undone.
    pub(super) fn checkpoint(&mut self, entry: &Path) -> Checkpoint {
        let function = &self.function;
        let checkpoint = Checkpoint {
            insts: function.insts.len(),
            blocks: function.blocks.len(),
            order: function.order.len(),
            states: function.states.len(),
            inductions: function.inductions.len(),
            decisions: self.decisions.len(),
            objects: self.objects.len(),
            inlined_instructions: self.inlined_instructions,
        };
        let mut path = entry.clone();
        self.continue_in_new_block(&mut path);
        self.resume(Some(path));
        checkpoint
    }

    pub(super) fn roll_back(&mut self, checkpoint: Checkpoint, entry: &Path) {
        let function = &mut self.function;
        function[entry.block].insts.pop();
        function.insts.truncate(checkpoint.insts);
        function.blocks.truncate(checkpoint.blocks);
        function.order.truncate(checkpoint.order);
        function.states.truncate(checkpoint.states);
        function.inductions.truncate(checkpoint.inductions);
        self.decisions.truncate(checkpoint.decisions);
        self.forget_objects_from(checkpoint.objects);
        self.attempt.iter_mut().for_each(|attempt| attempt.forget_blocks_from(checkpoint.blocks));
        self.inlined_instructions = checkpoint.inlined_instructions;
        self.resume(None);
        for paths in self.frames.iter_mut().flat_map(|frame| &mut frame.waiting) {
            paths.retain(|path| path.block.index() < checkpoint.blocks);
        }
    }
}

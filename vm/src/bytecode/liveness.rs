//! Which registers hold values at each instruction. The collector traces those, and compiled code can rebuild them.

use std::cell::{Cell, OnceCell};

use super::{Flow, Function, Instr, Pc, Reg, RegSet};

/// Long blocks are cut, so that a query walks only so many instructions.
const MAX_BLOCK_INSTRUCTIONS: usize = 64;

pub struct Liveness {
    /// Made on demand, since it costs the most and closures ask only about scopes.
    reads: OnceCell<Reads>,
    /// For each register, the indices of the locals that occupy it, in order.
    locals_by_register: Vec<Vec<u32>>,
    /// For each instruction, how many locals are in scope. They occupy the lowest registers.
    locals_in_scope: Vec<u8>,
    ever_captured: RegSet,
}

struct Reads {
    /// The first instruction of each block, and then the end of the code.
    starts: Vec<Pc>,
    later_at_start: Vec<RegSet>,
    /// The frames of a recursion all ask the same.
    last_answer: Cell<Option<(Pc, RegSet)>>,
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let mut locals_by_register = vec![Vec::new(); function.frame_slots.into()];
        for (index, local) in function.locals.iter().enumerate() {
            locals_by_register[local.register.index()].push(index as u32);
        }
        let ever_captured = function.locals.iter().filter(|local| local.captured).map(|local| local.register).collect();
        Self { reads: OnceCell::new(), locals_by_register, locals_in_scope: count_locals(function), ever_captured }
    }

    fn find_reads(&self, function: &Function) -> Reads {
        let starts = block_starts(&function.code);
        let mut reads =
            Reads { later_at_start: vec![RegSet::default(); starts.len()], starts, last_answer: Cell::new(None) };
        let has_loops = jumps(&function.code).any(|(from, to)| to <= from);
        loop {
            let mut changed = false;
            for block in (0..reads.starts.len() - 1).rev() {
                let live = self.read_later_in(function, &reads, block, reads.starts[block]);
                changed |= std::mem::replace(&mut reads.later_at_start[block], live) != live;
            }
            if !(changed && has_loops) {
                return reads;
            }
        }
    }

    /// The locals in scope before `pc`, and the temporaries that it or a later instruction reads.
    pub fn before(&self, function: &Function, pc: Pc) -> RegSet {
        self.read_later(function, pc).union(self.in_scope(pc))
    }

    /// The registers whose values `pc` or a later instruction reads. Becoming a local counts as being read.
    pub fn read_later(&self, function: &Function, pc: Pc) -> RegSet {
        let reads = self.reads.get_or_init(|| self.find_reads(function));
        if let Some((_, live)) = reads.last_answer.get().filter(|&(asked, _)| asked == pc) {
            return live;
        }
        let live = self.read_later_in(function, reads, reads.starts.partition_point(|&start| start <= pc) - 1, pc);
        reads.last_answer.set(Some((pc, live)));
        live
    }

    /// The registers that hold values while `pc` waits for a call.
    pub fn during(&self, function: &Function, pc: Pc) -> RegSet {
        let live = self.before(function, pc);
        match function.code[pc.index()] {
            Instr::Call { func, .. } | Instr::TailCall { func, .. } => live.below(func),
            Instr::TForCall { base, .. } => live.below(base.plus(4)),
            _ => live,
        }
    }

    pub fn in_scope(&self, pc: Pc) -> RegSet {
        RegSet::ALL.below(self.first_temporary(pc))
    }

    fn first_temporary(&self, pc: Pc) -> Reg {
        Reg(self.locals_in_scope[pc.index()])
    }

    /// The index of the local that occupies `reg` at `pc`.
    pub fn local_in(&self, function: &Function, reg: Reg, pc: Pc) -> Option<usize> {
        let locals = self.locals_by_register.get(reg.index())?;
        let declared = locals.partition_point(|&local| function.locals[local as usize].start <= pc);
        let local = locals[declared.checked_sub(1)?] as usize;
        (pc < function.locals[local].end).then_some(local)
    }

    pub fn ever_captured(&self) -> RegSet {
        self.ever_captured
    }

    fn read_later_in(&self, function: &Function, reads: &Reads, block: usize, from: Pc) -> RegSet {
        let code = &function.code;
        let at_start = |pc: Pc| {
            reads.starts.binary_search(&pc).map_or_else(|_| RegSet::default(), |block| reads.later_at_start[block])
        };
        let mut live = reads.later_at_start[block + 1];
        for index in (from.index()..reads.starts[block + 1].index()).rev() {
            let instr = code[index];
            let written = |mut live: RegSet| {
                instr.writes().for_each(|reg| live.remove(Reg(reg as u8)));
                instr.open_results().map_or(live, |first| live.below(first))
            };
            let pc = Pc(index as u32);
            let on_edge = |live: RegSet, target| {
                live.union((self.first_temporary(pc).0..self.first_temporary(target).0).map(Reg).collect())
            };
            let (next, jump) = (on_edge(live, pc.plus(1)), |target| on_edge(at_start(target), target));
            live = match (instr.flow(pc), instr) {
                (Flow::Next, _) => written(next),
                (Flow::Leave, _) => RegSet::default(),
                (Flow::Goto(target), _) => written(jump(target)),
                (Flow::Branch(target), Instr::ForLoop { .. } | Instr::TForLoop { .. }) => {
                    next.union(written(jump(target)))
                }
                (Flow::Branch(target), _) => written(next).union(jump(target)),
            };
            let open = index.checked_sub(1).and_then(|previous| code[previous].open_results());
            instr.for_each_read(open, |reg| live.insert(reg));
        }
        live
    }
}

/// Has an entry for the end of the code too.
fn count_locals(function: &Function) -> Vec<u8> {
    let mut changes = vec![0u8; function.code.len() + 1];
    for local in &function.locals {
        changes[local.start.index()] = changes[local.start.index()].wrapping_add(1);
        changes[local.end.index()] = changes[local.end.index()].wrapping_sub(1);
    }
    let mut count = 0u8;
    for change in &mut changes {
        count = count.wrapping_add(*change);
        *change = count.min(function.frame_slots);
    }
    changes
}

fn jumps(code: &[Instr]) -> impl Iterator<Item = (Pc, Pc)> {
    (0..).map(Pc).zip(code).filter_map(|(pc, instr)| match instr.flow(pc) {
        Flow::Goto(target) | Flow::Branch(target) => Some((pc, target)),
        Flow::Next | Flow::Leave => None,
    })
}

fn block_starts(code: &[Instr]) -> Vec<Pc> {
    let cuts = (0..code.len()).step_by(MAX_BLOCK_INSTRUCTIONS).chain([code.len()]).map(|pc| Pc(pc as u32));
    let mut starts: Vec<_> = cuts.chain(jumps(code).map(|(_, target)| target)).collect();
    starts.sort_unstable();
    starts.dedup();
    starts
}

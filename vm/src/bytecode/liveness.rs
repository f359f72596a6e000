//! Which registers hold values at each instruction. The collector traces those, and compiled code can rebuild them.

use super::{Flow, Function, Instr, Pc, Reg, RegSet};

/// Long blocks are cut, so that a query walks only so many instructions.
const MAX_BLOCK_INSTRUCTIONS: usize = 64;

pub struct Liveness {
    /// The first instruction of each block, and then the end of the code.
    starts: Vec<Pc>,
    read_later_at_start: Vec<RegSet>,
    /// For each register, the indices of the locals that occupy it, in order.
    locals_by_register: Vec<Vec<u32>>,
    ever_captured: RegSet,
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let mut locals_by_register = vec![Vec::new(); function.frame_slots.into()];
        for (index, local) in function.locals.iter().enumerate() {
            locals_by_register[local.register.index()].push(index as u32);
        }
        let ever_captured = function.locals.iter().filter(|local| local.captured).map(|local| local.register).collect();
        let starts = block_starts(&function.code);
        let mut liveness = Self {
            read_later_at_start: vec![RegSet::default(); starts.len()],
            starts,
            locals_by_register,
            ever_captured,
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in (0..liveness.starts.len() - 1).rev() {
                let live = liveness.read_later_in(function, block, liveness.starts[block]);
                changed |= std::mem::replace(&mut liveness.read_later_at_start[block], live) != live;
            }
        }
        liveness
    }

    /// The locals in scope before `pc`, and the temporaries that it or a later instruction reads.
    pub fn before(&self, function: &Function, pc: Pc) -> RegSet {
        self.read_later(function, pc).union(self.in_scope(function, pc))
    }

    /// The registers whose values `pc` or a later instruction reads.
    pub fn read_later(&self, function: &Function, pc: Pc) -> RegSet {
        self.read_later_in(function, self.starts.partition_point(|&start| start <= pc) - 1, pc)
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

    pub fn in_scope(&self, function: &Function, pc: Pc) -> RegSet {
        // Locals occupy the lowest registers.
        (0..function.frame_slots).map(Reg).take_while(|&reg| self.local_in(function, reg, pc).is_some()).collect()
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

    fn read_later_in(&self, function: &Function, block: usize, from: Pc) -> RegSet {
        let code = &function.code;
        let at_start = |pc: Pc| {
            self.starts.binary_search(&pc).map_or_else(|_| RegSet::default(), |block| self.read_later_at_start[block])
        };
        let mut live = self.read_later_at_start[block + 1];
        for index in (from.index()..self.starts[block + 1].index()).rev() {
            let instr = code[index];
            let written = |mut live: RegSet| {
                instr.writes().for_each(|reg| live.remove(Reg(reg as u8)));
                instr.open_results().map_or(live, |first| live.below(first))
            };
            live = match (instr.flow(Pc(index as u32)), instr) {
                (Flow::Next, _) => written(live),
                (Flow::Leave, _) => RegSet::default(),
                (Flow::Goto(target), _) => written(at_start(target)),
                (Flow::Branch(target), Instr::ForLoop { .. } | Instr::TForLoop { .. }) => {
                    live.union(written(at_start(target)))
                }
                (Flow::Branch(target), _) => written(live).union(at_start(target)),
            };
            let open = index.checked_sub(1).and_then(|previous| code[previous].open_results());
            instr.for_each_read(open, |reg| live.insert(reg));
        }
        live
    }
}

fn block_starts(code: &[Instr]) -> Vec<Pc> {
    let mut starts: Vec<_> =
        (0..code.len()).step_by(MAX_BLOCK_INSTRUCTIONS).chain([code.len()]).map(|pc| Pc(pc as u32)).collect();
    for (index, instr) in code.iter().enumerate() {
        if let Flow::Goto(target) | Flow::Branch(target) = instr.flow(Pc(index as u32)) {
            starts.push(target);
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

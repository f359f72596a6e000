//! Register allocation, in one pass over the continuations.
//!
//! A block with one predecessor adopts its assignment as it is. Where paths meet, the block adopts that of the common path
//! with the most in registers, and the others get parallel copies. When registers run out, the value used furthest ahead
//! goes to its slot; if it comes from outside the loop, it is stored where it is defined, so spills stay out of loops.

mod check;
#[cfg(test)]
mod check_tests;
mod edges;
mod print;
mod slots;
mod uses;

use std::ops::Range;

pub use check::check;
pub use print::describe;
use smallvec::SmallVec;
use uses::Uses;

use crate::ir::{BlockId, Function, Op, Repr, Val};
use crate::lower::Continuations;
use crate::x64::{self, Operand, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Loc {
    Reg(Reg),
    /// A word among the spills. Until slots are assigned, the index of the value that owns it.
    Slot(u32),
    Const(Val),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Loc,
    pub to: Loc,
}

#[derive(Clone, Debug)]
pub struct Placed {
    pub val: Val,
    pub out: Option<Reg>,
    pub args: SmallVec<[Loc; 4]>,
    /// Where the values of its frame state are, in the allocation's `saved`.
    pub saved: Range<usize>,
    /// A bit for each register that holds something needed after it, or by its frame state.
    pub live: u32,
}

#[derive(Clone, Debug)]
pub enum Step {
    Move(Move),
    Inst(Placed),
}

#[derive(Clone, Debug, Default)]
pub struct AllocatedBlock {
    pub entry: Assignment,
    pub steps: Vec<Step>,
    /// The parallel copy on the way to the target of a jump.
    pub copies: Vec<Move>,
}

/// Where a live value is, which may be both places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub val: Val,
    pub reg: Option<Reg>,
    pub is_in_slot: bool,
}

pub type Assignment = Vec<Home>;

pub struct Allocation {
    pub blocks: Vec<AllocatedBlock>,
    pub saved: Vec<Loc>,
    pub spill_words: u32,
}

struct Allocator<'a> {
    function: &'a Function,
    lowered: &'a Continuations,
    uses: Uses,
    allocation: Allocation,
    /// The assignment at the end of each block, in order of value.
    exits: Vec<Assignment>,
    holders: [Option<Val>; Reg::COUNT],
    /// A bit for each register that has a holder.
    occupied: u32,
    reg_of: Vec<Option<Reg>>,
    is_in_slot: Vec<bool>,
    is_spilled_at_definition: Vec<bool>,
    /// The register that each value last had, or that it should get.
    hints: Vec<Option<Reg>>,
    /// The latest block in which each value has been found to be needed.
    needed_in: Vec<Option<BlockId>>,
    block: BlockId,
    position: u32,
    steps: Vec<Step>,
}

pub fn allocate(function: &Function, lowered: &Continuations) -> Allocation {
    let count = function.insts.len();
    let mut allocator = Allocator {
        function,
        lowered,
        uses: Uses::new(function, lowered),
        allocation: Allocation {
            blocks: function.blocks.iter().map(|_| AllocatedBlock::default()).collect(),
            saved: Vec::new(),
            spill_words: 0,
        },
        exits: vec![Assignment::new(); function.blocks.len()],
        holders: [None; Reg::COUNT],
        occupied: 0,
        reg_of: vec![None; count],
        is_in_slot: vec![false; count],
        is_spilled_at_definition: vec![false; count],
        hints: vec![None; count],
        needed_in: vec![None; count],
        block: BlockId::ENTRY,
        position: 0,
        steps: Vec::new(),
    };
    function.order.iter().for_each(|&block| allocator.allocate_block(block));
    allocator.connect_edges();
    allocator.spill_at_definitions();
    slots::assign(function, lowered, &allocator.uses, &mut allocator.allocation);
    allocator.allocation
}

impl Allocator<'_> {
    fn allocate_block(&mut self, block: BlockId) {
        let function = self.function;
        (self.block, self.position) = (block, self.uses.block_start[block.index()]);
        let entry = self.choose_entry(block);
        self.adopt(&entry);

        // Going backwards finds each value's last use, and each that has none.
        let insts = &function[block].insts;
        let (mut dying, mut starts) = (SmallVec::<[Val; 64]>::new(), SmallVec::<[_; 32]>::with_capacity(insts.len()));
        self.steps.reserve(insts.len() + insts.len() / 2);
        let passed_on = self.lowered.captured.passed_on(function, block);
        passed_on.iter().for_each(|val| self.needed_in[val.index()] = Some(block));
        for &val in insts.iter().rev() {
            starts.push((dying.len(), self.needed_in[val.index()] != Some(block)));
            let used = function[val].args.iter().chain(function.state_values(val)).filter(|used| used.is_inst());
            dying.extend(used.copied().filter(|used| self.needed_in[used.index()].replace(block) != Some(block)));
        }
        for home in entry.iter().filter(|home| home.reg.is_some()) {
            if self.needed_in[home.val.index()] != Some(block) {
                self.release(home.val);
            }
        }

        for &val in insts {
            let (start, is_unused) = starts.pop().expect("one for each instruction");
            self.position += 1;
            self.allocate_inst(val, &dying[start..]);
            dying.truncate(start);
            if is_unused {
                self.release(val);
            }
        }
        self.exits[block.index()] = passed_on.into_iter().map(|val| self.home(val)).collect();
        self.allocation.blocks[block.index()] =
            AllocatedBlock { entry, steps: std::mem::take(&mut self.steps), copies: Vec::new() };
    }

    fn adopt(&mut self, entry: &Assignment) {
        self.held().for_each(|val| self.release(val));
        for home in entry {
            self.is_in_slot[home.val.index()] = home.is_in_slot;
            home.reg.inspect(|&reg| self.occupy(reg, home.val));
        }
    }

    fn home(&self, val: Val) -> Home {
        Home {
            val,
            reg: self.reg_of[val.index()],
            is_in_slot: self.is_in_slot[val.index()] || self.is_spilled_at_definition[val.index()],
        }
    }

    fn loc(&self, val: Val) -> Loc {
        if !val.is_inst() {
            return Loc::Const(val);
        }
        self.reg_of[val.index()].map_or(Loc::Slot(val.index() as u32), Loc::Reg)
    }

    fn occupy(&mut self, reg: Reg, val: Val) {
        self.holders[reg.index()] = Some(val);
        self.occupied |= reg.bit();
        self.reg_of[val.index()] = Some(reg);
        self.hints[val.index()] = Some(reg);
    }

    fn release(&mut self, val: Val) {
        if let Some(reg) = self.reg_of[val.index()].take() {
            self.holders[reg.index()] = None;
            self.occupied &= !reg.bit();
        }
    }

    /// The values that are in registers now.
    fn held(&self) -> impl Iterator<Item = Val> + use<> {
        let holders: SmallVec<[Val; Reg::COUNT]> =
            Reg::all_in(self.occupied).filter_map(|reg| self.holders[reg.index()]).collect();
        holders.into_iter()
    }

    fn allocate_inst(&mut self, val: Val, dying: &[Val]) {
        let (function, inst) = (self.function, &self.function[val]);
        if inst.op.hold().is_some() {
            return dying.iter().for_each(|&dead| self.release(dead));
        }
        let needs_register = |position: usize, arg: Val| match x64::operand(inst.op, position) {
            Operand::Anywhere => false,
            Operand::RegisterOrConstant => arg.is_inst(),
            Operand::Register => true,
        };
        let held =
            inst.args.iter().enumerate().filter(|&(position, &arg)| arg.is_inst() && needs_register(position, arg));
        let mut pinned = held.filter_map(|(_, arg)| self.reg_of[arg.index()]).fold(0, |bits, reg| bits | reg.bit());
        let mut args: SmallVec<[Loc; 4]> = SmallVec::new();
        for (position, &arg) in inst.args.iter().enumerate() {
            if needs_register(position, arg) && !matches!(self.loc(arg), Loc::Reg(_)) {
                let hint = arg.is_inst().then(|| self.hints[arg.index()]).flatten();
                let reg = self.take_register(function.repr(arg), [hint, None], pinned);
                self.steps.push(Step::Move(Move { from: self.loc(arg), to: Loc::Reg(reg) }));
                pinned |= reg.bit();
                if arg.is_inst() {
                    self.occupy(reg, arg);
                }
                args.push(Loc::Reg(reg));
            } else {
                args.push(self.loc(arg));
            }
        }

        let is_call = matches!(inst.op, Op::Call(..));
        if is_call {
            let saved = function.state_values(val);
            for holder in self.held() {
                if !dying.contains(&holder) || saved.contains(&holder) {
                    self.evict(holder);
                }
            }
        }
        let is_early = x64::writes_result_early(inst.op);
        let early_out = inst
            .op
            .result()
            .filter(|_| is_early)
            .map(|repr| self.take_register(repr, [self.hint_for(val), None], pinned));
        let start = self.allocation.saved.len();
        for &saved in function.state_values(val) {
            self.allocation.saved.push(self.loc(saved));
        }
        let live_before = self.occupied;
        dying.iter().for_each(|&dead| self.release(dead));
        let out = early_out.or_else(|| {
            let reused = args.iter().take(if inst.op.commutes() { 2 } else { 1 }).find_map(|&arg| match arg {
                Loc::Reg(reg) if self.holders[reg.index()].is_none() && Some(reg.repr()) == inst.op.result() => {
                    Some(reg)
                }
                _ => None,
            });
            let fixed =
                if let Op::Entry(what) = inst.op { Some(x64::entry_register(what)) } else { self.hint_for(val) };
            Some(self.take_register(inst.op.result()?, [fixed, reused], 0))
        });
        let live = if inst.state.is_some() { live_before } else { self.occupied };
        if let Some(reg) = out {
            self.is_in_slot[val.index()] = false;
            self.occupy(reg, val);
        }
        self.steps.push(Step::Inst(Placed { val, out, args, saved: start..self.allocation.saved.len(), live }));
    }

    /// The register of the parameter that a value is on its way to, which saves a copy on that edge.
    fn hint_for(&self, val: Val) -> Option<Reg> {
        let targets = std::iter::successors(self.uses.flows_to[val.index()], |param| self.uses.flows_to[param.index()]);
        targets.take(4).find_map(|param| self.hints[param.index()])
    }

    /// A free register that is not pinned, made free if need be.
    fn take_register(&mut self, repr: Repr, hints: [Option<Reg>; 2], pinned: u32) -> Reg {
        let candidates = x64::allocatable(repr).iter().copied().filter(|reg| pinned & reg.bit() == 0);
        let is_free = |reg: &Reg| reg.repr() == repr && self.holders[reg.index()].is_none() && pinned & reg.bit() == 0;
        if let Some(free) = hints.into_iter().flatten().chain(candidates.clone()).find(is_free) {
            return free;
        }
        let next_use = |reg: &Reg| {
            self.holders[reg.index()]
                .map(|holder| self.uses.next_use(holder, self.position, self.lowered.cfg.loop_of(self.block)))
        };
        let victim = candidates.max_by_key(next_use).expect("an instruction pins fewer registers than there are");
        self.evict(self.holders[victim.index()].expect("none was free"));
        victim
    }

    fn evict(&mut self, val: Val) {
        if !self.home(val).is_in_slot {
            if self.is_defined_outside_loop(val, self.block) {
                self.is_spilled_at_definition[val.index()] = true;
            } else {
                self.steps.push(Step::Move(Move { from: self.loc(val), to: Loc::Slot(val.index() as u32) }));
                self.is_in_slot[val.index()] = true;
            }
        }
        self.release(val);
    }

    fn is_defined_outside_loop(&self, val: Val, block: BlockId) -> bool {
        let cfg = &self.lowered.cfg;
        cfg.loop_depth(self.uses.defined_in[val.index()]) < cfg.loop_depth(block)
    }

    fn spill_at_definitions(&mut self) {
        let spill = |val: Val, reg: Option<Reg>| {
            let reg = reg.filter(|_| self.is_spilled_at_definition[val.index()])?;
            Some(Step::Move(Move { from: Loc::Reg(reg), to: Loc::Slot(val.index() as u32) }))
        };
        for &block in &self.function.order {
            let allocated = &mut self.allocation.blocks[block.index()];
            let params = allocated.entry.iter().filter(|home| self.function[block].params.contains(&home.val));
            let mut steps: Vec<_> = params.filter_map(|home| spill(home.val, home.reg)).collect();
            if steps.is_empty()
                && !self.function[block].insts.iter().any(|val| self.is_spilled_at_definition[val.index()])
            {
                continue;
            }
            steps.reserve(allocated.steps.len() * 2);
            for step in std::mem::take(&mut allocated.steps) {
                let after = if let Step::Inst(placed) = &step { spill(placed.val, placed.out) } else { None };
                steps.push(step);
                steps.extend(after);
            }
            allocated.steps = steps;
        }
    }
}

//! Value numbering: removes repeated computations, loads, stores and guards, and decides branches.
//!
//! What depends only on its operands is remembered for the blocks that it dominates. What reads memory flows along the
//! edges: a write removes what it may change, and a loop header what its loop may.
//!
//! To reuse what was read from an object is to rely on that object meanwhile, so a `Retain` marks the first access and a
//! `Release` each reuse.

mod carried;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::{
    Args, Base, BlockId, Cfg, Cond, Dominators, Function, Heaps, Hold, Op, Place, RecursionWrites, Replacements, Test,
    Val, Width,
};

/// Older facts about memory are forgotten, which keeps the pass linear.
const MAX_FACTS: usize = 96;

/// The result of a read.
#[derive(Clone, Copy, PartialEq)]
struct Fact {
    /// First, since it is the quickest to tell two facts apart.
    value: Val,
    operands: [Val; 3],
    reads: Heaps,
    op: Op,
}

#[derive(Clone, Copy)]
enum Write {
    Store { place: Place, operands: [Val; 3], value: Val },
    Any(Heaps),
    Recursion(RecursionWrites),
}

fn operands_of(args: &[Val]) -> [Val; 3] {
    std::array::from_fn(|index| args.get(index).copied().unwrap_or(Val::UNDEFINED))
}

fn recall_from(facts: &[Fact], op: Op, args: &[Val]) -> Option<Val> {
    let operands = operands_of(args);
    facts.iter().rev().find(|fact| fact.operands == operands && fact.op == op).map(|fact| fact.value)
}

/// The load that a fact about a place is filed under. The same bits serve a word and a float.
fn load_of(place: Place) -> Op {
    Op::Load(Place {
        width: if place.width == Width::Float { Width::Word } else { place.width },
        is_new: false,
        ..place
    })
}

/// The hold that reusing an access would need.
fn hold_for(op: Op, args: &[Val]) -> Option<Hold> {
    match op {
        // Code is invalidated before any of its constants is freed.
        Op::Load(Place { base: Base::Owner(tag), .. }) | Op::Store(Place { base: Base::Owner(tag), .. }) => {
            args[0].is_inst().then_some(Hold { name: args[0], tag })
        }
        _ => None,
    }
}

impl Write {
    fn of(op: Op, args: &[Val], function: &Function) -> Option<Self> {
        match op {
            Op::Call(..) if let Some(writes) = function.recursion_writes => Some(Self::Recursion(writes)),
            Op::Store(place) => Some(Self::Store {
                place,
                operands: operands_of(&args[..place.operands()]),
                value: args[place.operands()],
            }),
            _ => Some(op.effects().writes).filter(|&writes| writes != Heaps::NONE).map(Self::Any),
        }
    }

    fn may_change(self, fact: &Fact, function: &Function) -> bool {
        let (place, operands, value) = match self {
            Self::Any(writes) => return writes.overlaps(fact.reads),
            Self::Recursion(RecursionWrites { anything, payloads }) => {
                let reads_tag = matches!(fact.op, Op::Load(Place { width: Width::U8, .. }));
                return anything.overlaps(fact.reads) || (payloads.overlaps(fact.reads) && !reads_tag);
            }
            Self::Store { place, operands, value } => (place, operands, value),
        };
        // Variables that share a slot of the frame take turns in it.
        if matches!(fact.op, Op::Load(read) if read.base == Base::Frame && place.base == Base::Frame && read.offset == place.offset)
        {
            return fact.value != value;
        }
        if place.is_new || !place.heap.overlaps(fact.reads) {
            return false;
        }
        let is_tag = place.width == Width::U8;
        match fact.op {
            // Only nil can move a border.
            Op::Length if place.heap == Heaps::ELEMENTS => is_tag && function.as_int(value).is_none_or(|tag| tag == 0),
            Op::Load(read) => {
                let same_origin = (read.base, read.scale, fact.operands) == (place.base, place.scale, operands);
                // Every array part is addressed from its element 0.
                let constant_elements = place.heap == Heaps::ELEMENTS && read.scale == 0 && place.scale == 0;
                let is_elsewhere = (read.width == Width::U8) != is_tag
                    || ((same_origin || constant_elements) && read.offset != place.offset);
                !is_elsewhere && fact.value != value
            }
            _ => true,
        }
    }
}

/// Answers, each good in the blocks that its own dominates.
type PerBlock<T> = SmallVec<[(BlockId, T); 2]>;

struct Numbering {
    cfg: Cfg,
    dominators: Dominators,
    replacements: Replacements,
    computed: HashMap<(Op, Args), PerBlock<Val>>,
    decided: HashMap<(Test, Val, Val), PerBlock<bool>>,
    /// What holds at the end of each block that has been reached.
    facts_after: Vec<Option<Vec<Fact>>>,
    facts: Vec<Fact>,
    /// The loads at the top of a loop that see memory as it was at the header, with that header.
    first_loads: Vec<(BlockId, Val)>,
    /// The current block's instructions so far.
    kept: Vec<Val>,
    /// Facts do not outlive a call that has collected, so without a poll nothing that they rely on can be collected.
    has_polls: bool,
}

pub fn number_values(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut numbering = Numbering {
        dominators: Dominators::new(function, &cfg),
        cfg,
        replacements: Replacements::new(function),
        computed: HashMap::with_capacity(function.insts.len() / 4),
        decided: HashMap::with_capacity(function.insts.len() / 4),
        facts_after: vec![None; function.blocks.len()],
        facts: Vec::new(),
        first_loads: Vec::new(),
        kept: Vec::new(),
        has_polls: function.insts.iter().any(|inst| inst.op == Op::Poll),
    };
    let mut order = function.order.clone();
    order.retain(|&block| numbering.number_block(function, block));
    numbering.carry_loads(function);
    function.order = order;
    function.replace_uses(&numbering.replacements);
}

impl Numbering {
    /// Returns whether the block can be reached.
    fn number_block(&mut self, function: &mut Function, block: BlockId) -> bool {
        if !self.enter(function, block) {
            return false;
        }
        let mut insts = std::mem::take(&mut function[block].insts);
        for &val in &insts {
            if self.number_inst(function, block, val) {
                self.kept.push(val);
                if function[val].op.is_terminator() {
                    break;
                }
            }
        }
        insts.clear();
        insts.append(&mut self.kept);
        if self.cfg.loop_at(block).is_some() {
            self.note_first_loads(function, block, &insts);
        }
        function[block].insts = insts;
        self.facts_after[block.index()] = Some(std::mem::take(&mut self.facts));
        true
    }

    fn enter(&mut self, function: &Function, block: BlockId) -> bool {
        let leads_here =
            |from: &BlockId| self.facts_after[from.index()].is_some() && function.successors(*from).contains(&block);
        let sources: SmallVec<[BlockId; 4]> =
            self.cfg.predecessors[block.index()].iter().copied().filter(leads_here).collect();
        let Some((&first, others)) = sources.split_first() else { return block == BlockId::ENTRY };
        let facts_of = |from: BlockId| self.facts_after[from.index()].as_deref().unwrap_or_default();
        self.facts = Vec::with_capacity(facts_of(first).len() + 8);
        self.facts.extend_from_slice(facts_of(first));
        for &from in others {
            // What two paths both know, they nearly always learned in the same order.
            let mut rest = facts_of(from);
            self.facts.retain(|fact| match rest.iter().position(|other| other == fact) {
                Some(position) => {
                    rest = &rest[position + 1..];
                    true
                }
                None => false,
            });
        }
        if others.is_empty() && self.cfg.loop_at(block).is_none() {
            let terminator = function.terminator(first);
            match terminator.op {
                Op::Branch(cond, taken, _) => self.assume(
                    block,
                    if taken == block { cond } else { !cond },
                    terminator.args[0],
                    terminator.args[1],
                ),
                _ => function[block]
                    .params
                    .iter()
                    .zip(&terminator.args)
                    .for_each(|(&param, &arg)| self.replacements.set(param, arg)),
            }
        }
        if let Some(found) = self.cfg.loop_at(block) {
            for &val in function.order[found.positions.clone()].iter().flat_map(|&member| &function[member].insts) {
                if self.facts.is_empty() {
                    break;
                }
                if let Some(write) = Write::of(function[val].op, &function[val].args, function) {
                    self.facts.retain(|fact| !write.may_change(fact, function));
                }
            }
        }
        true
    }

    /// Returns whether the instruction stays.
    fn number_inst(&mut self, function: &mut Function, block: BlockId, val: Val) -> bool {
        let (mut op, mut args) = (function[val].op, std::mem::take(&mut function[val].args));
        args.iter_mut().for_each(|arg| *arg = self.replacements.resolve(*arg));
        let mut same = function.fold(&mut op, &mut args);
        let mut is_needed = true;
        let hold = hold_for(op, &args).filter(|_| self.has_polls);
        if let Some(hold) = hold.filter(|&hold| !self.relies_on(hold)) {
            self.kept.push(function.add_hold(Op::Retain(hold), hold.name, function[val].origin));
        }
        match op {
            _ if same.is_some() => {}
            Op::Guard(cond, reason) => match self.known(function, block, cond, args[0], args[1]) {
                Some(true) => is_needed = false,
                Some(false) => (op, args) = (Op::Exit(reason), Args::new()),
                None => self.assume(block, cond, args[0], args[1]),
            },
            Op::Branch(cond, taken, other) => {
                if let Some(holds) = self.known(function, block, cond, args[0], args[1]) {
                    (op, args) = (Op::Jump(if holds { taken } else { other }), Args::new());
                }
            }
            Op::Load(place) if op.effects().reads != Heaps::NONE => match self.recall(load_of(place), &args) {
                Some(value) => {
                    (op, args) = (Op::Cast(function.repr(val)), [value][..].into());
                    same = function.fold(&mut op, &mut args);
                }
                None => self.remember(load_of(place), &args, place.heap, val),
            },
            Op::Store(place) => is_needed = self.number_store(function, place, &args),
            _ => same = self.number_other(function, block, val, op, &args),
        }
        if let Some(hold) = hold.filter(|_| !is_needed || !matches!(op, Op::Load(_) | Op::Store(_))) {
            self.kept.push(function.add_hold(Op::Release(hold), hold.name, function[val].origin));
        }
        (function[val].op, function[val].args) = (op, args);
        same.inspect(|&same| self.replacements.set(val, same));
        is_needed && same.is_none()
    }

    fn relies_on(&self, hold: Hold) -> bool {
        self.facts.iter().rev().any(|fact| fact.operands[0] == hold.name && hold_for(fact.op, &fact.operands).is_some())
    }

    fn number_store(&mut self, function: &Function, place: Place, args: &[Val]) -> bool {
        let (operands, value) = (&args[..place.operands()], args[place.operands()]);
        if self.recall(load_of(place), operands) == Some(value) {
            return false;
        }
        let write = Write::Store { place, operands: operands_of(operands), value };
        self.facts.retain(|fact| !write.may_change(fact, function));
        self.remember(load_of(place), operands, place.heap, value);
        true
    }

    fn number_other(&mut self, function: &Function, block: BlockId, val: Val, op: Op, args: &Args) -> Option<Val> {
        let effects = op.effects();
        if let Some(write) = Write::of(op, args, function) {
            self.facts.retain(|fact| !write.may_change(fact, function));
        }
        if !effects.is_repeatable {
            return None;
        }
        if effects.reads != Heaps::NONE {
            let known = self.recall(op, args);
            if known.is_none() {
                self.remember(op, args, effects.reads, val);
            }
            return known;
        }
        let earlier = self.computed.entry((op, args.clone())).or_default();
        let known =
            earlier.iter().rev().find(|&&(home, _)| self.dominators.dominates(home, block)).map(|&(_, same)| same);
        if known.is_none() {
            earlier.push((block, val));
        }
        known
    }

    fn recall(&self, op: Op, args: &[Val]) -> Option<Val> {
        recall_from(&self.facts, op, args)
    }

    fn remember(&mut self, op: Op, args: &[Val], reads: Heaps, value: Val) {
        if self.facts.len() == MAX_FACTS {
            self.facts.remove(0);
        }
        self.facts.push(Fact { op, operands: operands_of(args), reads, value });
    }

    fn known(&self, function: &Function, block: BlockId, cond: Cond, lhs: Val, rhs: Val) -> Option<bool> {
        function.decide(cond, lhs, rhs).or_else(|| {
            let earlier = self.decided.get(&(cond.test, lhs, rhs))?;
            earlier
                .iter()
                .rev()
                .find(|&&(home, _)| self.dominators.dominates(home, block))
                .map(|&(_, holds)| holds == cond.expect)
        })
    }

    fn assume(&mut self, block: BlockId, cond: Cond, lhs: Val, rhs: Val) {
        self.decided.entry((cond.test, lhs, rhs)).or_default().push((block, cond.expect));
        if cond == (Cond { test: Test::Eq, expect: true }) && !rhs.is_inst() {
            self.facts.iter_mut().filter(|fact| fact.value == lhs).for_each(|fact| fact.value = rhs);
        }
    }
}

//! Following the common path through a loop, to see whether a kernel can do the same.

use hashbrown::HashMap;
use mihir_vm::Tag;

use self::Invariant::Value;
use super::is_on_element;
use crate::ir::{
    BlockId, Cfg, Cond, FloatOp, Function, Induction, IntOp, Kernel, KernelStep, Loop, Op, Place, Test, Val, Width,
};

/// The sum of a value that the loop does not change, if any, and a constant.
pub type Offset = (Option<Val>, i64);

/// What the loop does not change, or can find out before it starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Invariant {
    Value(Val),
    /// The array part of a table, and its end.
    ArrayOf(Val),
    EndOf(Val),
}

/// An array's payloads or tags, and the distance from the loop's index at which they are used.
#[derive(Clone, Copy, PartialEq)]
pub struct Stream {
    pub array: Invariant,
    pub offset: Offset,
    pub is_tags: bool,
}

/// What a value of the loop is to the kernel.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Invariant(Invariant),
    Index(Offset),
    /// The complement of an index, which is where its tag is.
    TagIndex(Offset),
    /// The tag that the step with this index checks.
    Tag(usize),
    Step(usize),
}

pub struct Plan {
    pub induction: Induction,
    pub header: BlockId,
    /// The block that jumps to the header from outside.
    pub entry: BlockId,
    pub streams: Vec<Stream>,
    /// A limit, and the distance from the loop's index that must stay below it, or with `true` at most reach it.
    pub bounds: Vec<(Invariant, Offset, bool)>,
    /// The tables that may be appended to, with the distance from the loop's index.
    pub runs: Vec<(Val, Offset)>,
    /// What must hold of values that the loop does not change.
    pub conditions: Vec<(Cond, [Invariant; 2])>,
    pub scalars: Vec<Val>,
    pub steps: Vec<KernelStep>,
}

struct Planner<'a> {
    function: &'a Function,
    /// `None` for a value of the loop that has no meaning yet, or that a kernel cannot compute.
    meanings: HashMap<Val, Option<Meaning>>,
    /// The steps that check for a tag that is not settled yet, and the checks that they must then pass.
    unsettled: Vec<usize>,
    put_off: Vec<(Cond, [Val; 2])>,
    plan: Plan,
}

/// A longer loop has too many steps anyway.
const MAX_BLOCKS: usize = 48;

impl Plan {
    pub fn new(function: &Function, cfg: &Cfg, found: &Loop) -> Option<Self> {
        let blocks = Some(&function.order[found.positions.clone()]).filter(|blocks| blocks.len() <= MAX_BLOCKS)?;
        let header = blocks[0];
        let is_its_own =
            |induction: &&Induction| induction.step == Some(1) && function[header].params == [induction.index];
        let induction = *function.inductions.iter().find(is_its_own)?;
        let mut entries =
            cfg.predecessors[header.index()].iter().copied().filter(|&from| !cfg.is_back_edge(from, header));
        let entry = entries.next().filter(|_| entries.next().is_none())?;
        let values = blocks.iter().flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
        let mut planner = Planner {
            function,
            meanings: values.map(|&val| (val, None)).collect(),
            unsettled: Vec::new(),
            put_off: Vec::new(),
            plan: Self {
                induction,
                header,
                entry,
                streams: Vec::new(),
                bounds: Vec::new(),
                runs: Vec::new(),
                conditions: Vec::new(),
                scalars: Vec::new(),
                steps: Vec::new(),
            },
        };
        planner.meanings.insert(induction.index, Some(Meaning::Index((None, 0))));
        let mut block = planner.follow(header)?;
        while block != header {
            block = planner
                .follow(Some(block).filter(|block| blocks.contains(block) && cfg.loop_depth(*block) == found.depth)?)?;
        }
        planner.finish()
    }
}

impl Planner<'_> {
    fn meaning(&self, val: Val) -> Option<Meaning> {
        self.meanings.get(&val).copied().unwrap_or(Some(Meaning::Invariant(Value(val))))
    }

    /// Plans a block, and gives the one that the common path goes to next.
    fn follow(&mut self, block: BlockId) -> Option<BlockId> {
        let function = self.function;
        let (_, insts) = function[block].insts.split_last()?;
        for &val in insts {
            let meaning = self.plan_inst(function[val].op, &function[val].args)?;
            self.meanings.insert(val, meaning);
        }
        let terminator = function.terminator(block);
        match (terminator.op, &terminator.args[..]) {
            (Op::Jump(target), &[next]) if target == self.plan.header => {
                (self.meaning(next)? == Meaning::Index((None, 1))).then_some(target)
            }
            (Op::Jump(target), args) => {
                let meanings: Vec<_> = args.iter().map(|&arg| self.meaning(arg)).collect();
                self.meanings.extend(function[target].params.iter().copied().zip(meanings));
                Some(target)
            }
            (Op::Branch(Cond { test: Test::Eq, expect: true }, _, again), &[next, stop])
                if self.meaning(next)? == Meaning::Index((None, 1)) =>
            {
                is_past(function, stop, self.plan.induction.last).then_some(again)
            }
            (Op::Branch(cond, taken, other), &[lhs, rhs]) => {
                // Floats are the lane that is worth having, and anything else goes the way that is not rare.
                let wants_float = cond.test == Test::Eq && function.as_int(rhs) == Some(Tag::Float as i64);
                let is_taken = if wants_float { cond.expect } else { function[other].is_rare };
                (wants_float || function[taken].is_rare != function[other].is_rare).then_some(())?;
                self.require(if is_taken { cond } else { !cond }, lhs, rhs)?;
                Some(if is_taken { taken } else { other })
            }
            _ => None,
        }
    }

    /// `None` if a kernel cannot do the instruction, and otherwise the meaning of its result.
    fn plan_inst(&mut self, op: Op, args: &[Val]) -> Option<Option<Meaning>> {
        let step = match (op, args) {
            (Op::Poll | Op::Retain(_) | Op::Release(_), _) => return Some(None),
            (Op::Guard(cond, _), &[lhs, rhs]) => return self.require(cond, lhs, rhs).map(|()| None),
            (Op::Int(int), &[lhs, rhs]) if let Some(index) = self.index_of(int, lhs, rhs) => return Some(Some(index)),
            // Both kinds of register are the same to a vector.
            (Op::Cast(_), &[operand]) => return Some(self.meaning(operand)),
            // A store that might append keeps these in the loop, but the kernel has made room beforehand.
            (Op::Load(place @ (Place::ARRAY | Place::ARRAY_END)), &[table]) => {
                let Meaning::Invariant(Value(table)) = self.meaning(table)? else { return None };
                let part = if place == Place::ARRAY { Invariant::ArrayOf(table) } else { Invariant::EndOf(table) };
                return Some(Some(Meaning::Invariant(part)));
            }
            (Op::Load(place), &[array, index]) if is_on_element(op) => {
                let pointer = self.stream_at(array, index, place.width == Width::U8, place.offset)?;
                if place.width == Width::U8 {
                    return self.load_tags(pointer).map(Some);
                }
                KernelStep::Load { pointer }
            }
            (Op::Store(place), &[array, index, value]) if is_on_element(op) => {
                let pointer = self.stream_at(array, index, place.width == Width::U8, place.offset)?;
                self.store(pointer, value)?
            }
            (Op::SetElement { may_be_draining: false }, &[table, index, tag, payload]) => {
                return self.set_element(table, index, tag, payload).map(|()| None);
            }
            (Op::Int(op @ (IntOp::Add | IntOp::Sub | IntOp::And | IntOp::Or | IntOp::Xor)), _) => {
                KernelStep::Int(op, self.operands(args)?)
            }
            (Op::Float(op), _) if !matches!(op, FloatOp::Neg | FloatOp::Abs | FloatOp::Floor | FloatOp::Ceil) => {
                KernelStep::Float(op, self.operands(args)?)
            }
            _ => return None,
        };
        Some(Some(Meaning::Step(self.push(step))))
    }

    fn push(&mut self, step: KernelStep) -> usize {
        self.plan.steps.push(step);
        self.plan.steps.len() - 1
    }

    fn index_of(&self, op: IntOp, lhs: Val, rhs: Val) -> Option<Meaning> {
        let (offset, other) = match (self.meaning(lhs)?, self.meaning(rhs)?) {
            (Meaning::Index(offset), Meaning::Invariant(Value(other)))
            | (Meaning::Invariant(Value(other)), Meaning::Index(offset)) => (offset, other),
            _ => return None,
        };
        match (op, offset, self.function.as_int(other)) {
            (IntOp::Add, (variable, constant), Some(more)) => {
                Some(Meaning::Index((variable, constant.wrapping_add(more))))
            }
            (IntOp::Add, (None, constant), None) => Some(Meaning::Index((Some(other), constant))),
            (IntOp::Xor, _, Some(-1)) => Some(Meaning::TagIndex(offset)),
            _ => None,
        }
    }

    /// Has the kernel do only those elements of which a condition holds.
    fn require(&mut self, cond: Cond, lhs: Val, rhs: Val) -> Option<()> {
        match (cond.test, cond.expect, self.meaning(lhs)?, self.meaning(rhs)?) {
            (Test::Below, true, Meaning::Index(offset), Meaning::Invariant(end)) => {
                self.plan.bounds.push((end, offset, false));
            }
            (Test::Below, false, Meaning::Invariant(length), Meaning::Index(offset)) => {
                self.plan.bounds.push((length, offset, true));
            }
            (Test::Eq, true, Meaning::Tag(step), Meaning::Invariant(Value(wanted)))
                if self.unsettled.contains(&step) =>
            {
                let KernelStep::CheckTags { tag, .. } = &mut self.plan.steps[step] else { unreachable!("it is a tag") };
                *tag = self.function.as_int(wanted)?.try_into().ok()?;
                self.unsettled.retain(|&other| other != step);
            }
            (_, _, Meaning::Invariant(lhs), Meaning::Invariant(rhs)) => self.plan.conditions.push((cond, [lhs, rhs])),
            (_, _, Meaning::Tag(_), _) | (_, _, _, Meaning::Tag(_)) => self.put_off.push((cond, [lhs, rhs])),
            _ => return None,
        }
        Some(())
    }

    fn stream_at(&mut self, array: Val, index: Val, is_tags: bool, displacement: i32) -> Option<usize> {
        match (self.meaning(array)?, self.meaning(index)?, is_tags, displacement) {
            (Meaning::Invariant(array), Meaning::Index(offset), false, 0)
            | (Meaning::Invariant(array), Meaning::TagIndex(offset), true, 0) => {
                Some(self.stream(Stream { array, offset, is_tags }))
            }
            _ => None,
        }
    }

    fn stream(&mut self, stream: Stream) -> usize {
        let streams = &mut self.plan.streams;
        streams.iter().position(|&known| known == stream).unwrap_or_else(|| {
            streams.push(stream);
            streams.len() - 1
        })
    }

    /// The kernel may stop at a check, so all of them must come before its first store.
    fn load_tags(&mut self, pointer: usize) -> Option<Meaning> {
        self.plan.steps.iter().all(|step| step.stored_stream().is_none()).then_some(())?;
        let step = self.push(KernelStep::CheckTags { pointer, tag: Tag::Nil as u8 });
        self.unsettled.push(step);
        Some(Meaning::Tag(step))
    }

    fn store(&mut self, pointer: usize, value: Val) -> Option<KernelStep> {
        Some(match self.plan.streams[pointer].is_tags {
            true => KernelStep::StoreTags { pointer, tag: self.tag(value)? },
            false => KernelStep::Store { pointer, value: self.operand(value)? },
        })
    }

    /// Once the array part has room, this is a plain store.
    fn set_element(&mut self, table: Val, index: Val, tag: Val, payload: Val) -> Option<()> {
        let (Meaning::Invariant(Value(table)), Meaning::Index(offset)) = (self.meaning(table)?, self.meaning(index)?)
        else {
            return None;
        };
        match self.tag(tag)? == Tag::Nil as u8 {
            true => self.plan.bounds.push((Invariant::EndOf(table), offset, false)),
            false => self.plan.runs.push((table, offset)),
        }
        for (value, is_tags) in
            [(payload, false), (tag, true)].into_iter().filter(|&(value, _)| value != Val::UNDEFINED)
        {
            let pointer = self.stream(Stream { array: Invariant::ArrayOf(table), offset, is_tags });
            let step = self.store(pointer, value)?;
            self.push(step);
        }
        Some(())
    }

    fn tag(&self, val: Val) -> Option<u8> {
        match self.meaning(val)? {
            Meaning::Invariant(Value(constant)) => self.function.as_int(constant)?.try_into().ok(),
            Meaning::Tag(step) if let KernelStep::CheckTags { tag, .. } = self.plan.steps[step] => {
                (!self.unsettled.contains(&step)).then_some(tag)
            }
            _ => None,
        }
    }

    fn operand(&mut self, val: Val) -> Option<usize> {
        match self.meaning(val)? {
            Meaning::Step(step) => Some(step),
            Meaning::Invariant(Value(scalar)) => {
                let scalars = &self.plan.scalars;
                let is_same =
                    |step: &KernelStep| matches!(*step, KernelStep::Broadcast(known) if scalars[known] == scalar);
                Some(self.plan.steps.iter().position(is_same).unwrap_or_else(|| {
                    self.plan.scalars.push(scalar);
                    self.push(KernelStep::Broadcast(self.plan.scalars.len() - 1))
                }))
            }
            _ => None,
        }
    }

    fn operands(&mut self, args: &[Val]) -> Option<[usize; 2]> {
        Some([self.operand(args[0])?, self.operand(*args.last()?)?])
    }

    fn finish(self) -> Option<Plan> {
        let passes = |&(cond, [lhs, rhs]): &(Cond, [Val; 2])| {
            let bits = |val: Val| self.function.bits_of(val).or_else(|| self.tag(val).map(u64::from));
            bits(lhs).zip(bits(rhs)).is_some_and(|(lhs, rhs)| cond.holds(lhs, rhs))
        };
        let Plan { steps, streams, .. } = &self.plan;
        let is_sound = self.unsettled.is_empty() && self.put_off.iter().all(passes);
        let fits = streams.len() <= Kernel::MAX_POINTERS && steps.len() <= Kernel::MAX_STEPS;
        (is_sound && fits && steps.iter().any(|step| step.stored_stream().is_some())).then_some(self.plan)
    }
}

/// Whether `stop` is one more than `last`, however folding has written the two.
fn is_past(function: &Function, stop: Val, last: Val) -> bool {
    let split = |val: Val| match (function.as_int(val), function.definition(val)) {
        (Some(constant), _) => (None, constant),
        (_, Some((Op::Int(IntOp::Add), &[base, offset]))) if let Some(offset) = function.as_int(offset) => {
            (Some(base), offset)
        }
        _ => (Some(val), 0),
    };
    let ((base, offset), (last_base, last_offset)) = (split(stop), split(last));
    base == last_base && offset == last_offset.wrapping_add(1)
}

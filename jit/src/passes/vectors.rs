//! Runs element-wise loops over typed arrays several elements at a time.
//!
//! The loop itself stays. A kernel before it does as many whole vectors as are sure to pass every bounds check and to
//! give the same bits, which may be none, and the loop starts from there. So it always does the last iteration, and
//! raises any error.

use crate::ir::{
    Args, BlockId, Cfg, Cond, FloatOp, Function, Heaps, Induction, Inst, IntOp, Kernel, KernelStep, Op, Test, Val,
};

const ELEMENT_BYTES: i64 = 8;

/// An array, and the distance from the loop's index at which it is used.
#[derive(Clone, Copy, PartialEq)]
struct Stream {
    slots: Val,
    offset: Offset,
}

/// The sum of a value that the loop does not change, if any, and a constant.
type Offset = (Option<Val>, i64);

struct Plan {
    index: Val,
    body: BlockId,
    streams: Vec<Stream>,
    /// A length, and the distance from the loop's index that is checked against it.
    bounds: Vec<(Val, Offset)>,
    scalars: Vec<Val>,
    steps: Vec<KernelStep>,
    /// The value that each step stands for.
    results: Vec<Val>,
}

pub fn vectorize(function: &mut Function) {
    let has_typed_stores =
        function.insts.iter().any(|inst| matches!(inst.op, Op::Store(place) if is_typed(place.heap)));
    if !has_typed_stores || !crate::x64::has_vectors() {
        return;
    }
    let cfg = Cfg::new(function);
    for found in cfg.loops.iter().filter(|found| found.positions.len() == 2) {
        let (body, latch) = (function.order[found.positions.start], function.order[found.positions.start + 1]);
        let induction = function
            .inductions
            .iter()
            .find(|induction| induction.step == Some(1) && function[body].params == [induction.index]);
        if let Some(&induction) = induction.filter(|_| function[latch].insts.len() == 1)
            && let Some(plan) = Plan::new(function, body, induction)
        {
            let before = cfg.predecessors[body.index()]
                .iter()
                .copied()
                .find(|&from| from != latch)
                .expect("a loop has an entry");
            plan.apply(function, before, induction);
        }
    }
}

fn is_typed(heap: Heaps) -> bool {
    heap == Heaps::INTS || heap == Heaps::FLOATS
}

impl Plan {
    fn new(function: &Function, body: BlockId, induction: Induction) -> Option<Self> {
        let insts = &function[body].insts;
        let mut plan = Self {
            index: induction.index,
            body,
            streams: Vec::new(),
            bounds: Vec::new(),
            scalars: Vec::new(),
            steps: Vec::new(),
            results: Vec::new(),
        };
        let is_invariant = |val: Val| val != induction.index && !insts.contains(&val);
        for &val in insts {
            let args = &function[val].args;
            let step = match function[val].op {
                Op::Poll | Op::Retain(_) | Op::Release(_) => continue,
                Op::Int(IntOp::Add) if plan.offset_of(function, val).is_some() => continue,
                Op::Branch(Cond { test: Test::Eq, expect: true }, _, again)
                    if plan.offset_of(function, args[0]) == Some((None, 1))
                        && function.successors(again)[..] == [body]
                        && is_past(function, args[1], induction.last) =>
                {
                    continue;
                }
                Op::Guard(Cond { test: Test::Below, expect: false }, _) if is_invariant(args[0]) => {
                    plan.bounds.push((args[0], plan.offset_of(function, args[1])?));
                    continue;
                }
                Op::Load(place) if is_typed(place.heap) && place.scale != 0 && is_invariant(args[0]) => {
                    KernelStep::Load { pointer: plan.stream(function, args)? }
                }
                Op::Store(place) if is_typed(place.heap) && place.scale != 0 && is_invariant(args[0]) => {
                    KernelStep::Store {
                        pointer: plan.stream(function, args)?,
                        value: plan.operand(args[2], is_invariant)?,
                    }
                }
                Op::Int(op @ (IntOp::Add | IntOp::Sub | IntOp::And | IntOp::Or | IntOp::Xor)) => {
                    KernelStep::Int(op, plan.operands(args, is_invariant)?)
                }
                Op::Float(
                    op @ (FloatOp::Add
                    | FloatOp::Sub
                    | FloatOp::Mul
                    | FloatOp::Div
                    | FloatOp::Min
                    | FloatOp::Max
                    | FloatOp::Sqrt),
                ) => KernelStep::Float(op, plan.operands(args, is_invariant)?),
                _ => return None,
            };
            plan.steps.push(step);
            plan.results.push(val);
        }
        let stores = plan.steps.iter().any(|step| matches!(step, KernelStep::Store { .. }));
        (stores && plan.streams.len() <= Kernel::MAX_POINTERS && plan.steps.len() <= Kernel::MAX_STEPS).then_some(plan)
    }

    /// How a value differs from the loop's index.
    fn offset_of(&self, function: &Function, val: Val) -> Option<Offset> {
        if val == self.index {
            return Some((None, 0));
        }
        let (Op::Int(IntOp::Add), &[a, b]) = function.definition(val)? else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(moving, added)| {
            (added != self.index && !function[self.body].insts.contains(&added)).then_some(())?;
            let is_inside = moving == self.index || function[self.body].insts.contains(&moving);
            match (self.offset_of(function, Some(moving).filter(|_| is_inside)?)?, function.as_int(added)) {
                ((variable, constant), Some(more)) => Some((variable, constant.wrapping_add(more))),
                ((None, constant), None) => Some((Some(added), constant)),
                _ => None,
            }
        })
    }

    fn stream(&mut self, function: &Function, args: &[Val]) -> Option<usize> {
        let stream = Stream { slots: args[0], offset: self.offset_of(function, args[1])? };
        if !self.streams.contains(&stream) {
            self.streams.push(stream);
        }
        self.streams.iter().position(|&known| known == stream)
    }

    fn operand(&mut self, val: Val, is_invariant: impl Fn(Val) -> bool) -> Option<usize> {
        if is_invariant(val) && !self.results.contains(&val) {
            self.steps.push(KernelStep::Broadcast(self.scalars.len()));
            self.scalars.push(val);
            self.results.push(val);
        }
        self.results.iter().position(|&result| result == val)
    }

    fn operands(&mut self, args: &[Val], is_invariant: impl Fn(Val) -> bool) -> Option<[usize; 2]> {
        Some([self.operand(args[0], &is_invariant)?, self.operand(*args.last()?, &is_invariant)?])
    }

    fn apply(self, function: &mut Function, before: BlockId, Induction { last, .. }: Induction) {
        let jump = function[before].insts.pop().expect("a block has a terminator");
        let (first, origin) = (function[jump].args[0], function[jump].origin);
        let mut code = Code { function, block: before, origin };
        let remaining = code.int(IntOp::Sub, last, first);
        let mut count = code.int_with(IntOp::And, remaining, -Kernel::LANES);
        // Both ends being in bounds, with no wrapping, puts all that lies between them in bounds.
        for &(length, offset) in &self.bounds {
            let (low, high) = (code.displace(first, offset), code.displace(last, offset));
            count = code.unless_below(length, high, count);
            count = code.unless_below(high, low, count);
        }
        let pointers: Vec<_> = self.streams.iter().map(|stream| code.address(*stream, first)).collect();
        for (stored, other) in self.overlaps() {
            // Slices may overlap. The same element is fine, and so is one that is a whole vector away.
            let reach = (Kernel::LANES - 1) * ELEMENT_BYTES;
            let distance = code.int(IntOp::Sub, pointers[stored], pointers[other]);
            let (biased, window, zero) =
                (code.int_with(IntOp::Add, distance, reach), code.function.int(2 * reach + 1), code.function.int(0));
            let apart = code.unless_below(biased, window, count);
            count = code.add(Op::Select(Cond { test: Test::Eq, expect: true }), &[distance, zero, count, apart]);
        }
        let bytes = code.int_with(IntOp::Mul, count, ELEMENT_BYTES);
        code.add(Op::Vector(code.function.kernels.len() as u32), &[&[bytes], &pointers[..], &self.scalars].concat());
        let start = code.int(IntOp::Add, first, count);
        function[jump].args[0] = start;
        function[before].insts.push(jump);
        function.kernels.push(Kernel { pointers: pointers.len(), steps: self.steps });
    }

    /// Each stream that is stored to, with each other one.
    fn overlaps(&self) -> impl Iterator<Item = (usize, usize)> {
        let is_stored = |stream: &usize| {
            self.steps.iter().any(|step| matches!(step, KernelStep::Store { pointer, .. } if pointer == stream))
        };
        let all = 0..self.streams.len();
        all.clone()
            .filter(is_stored)
            .flat_map(move |stored| all.clone().filter(move |&other| other != stored).map(move |other| (stored, other)))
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

/// The end of a block, to which instructions are being added.
struct Code<'a> {
    function: &'a mut Function,
    block: BlockId,
    origin: u32,
}

impl Code<'_> {
    fn add(&mut self, mut op: Op, args: &[Val]) -> Val {
        let mut args = Args::from(args);
        self.function.fold(&mut op, &mut args).unwrap_or_else(|| {
            let val = self.function.add_inst(Inst { op, args, state: None, origin: self.origin });
            self.function[self.block].insts.push(val);
            val
        })
    }

    fn int(&mut self, op: IntOp, lhs: Val, rhs: Val) -> Val {
        self.add(Op::Int(op), &[lhs, rhs])
    }

    fn int_with(&mut self, op: IntOp, lhs: Val, constant: i64) -> Val {
        let rhs = self.function.int(constant);
        self.int(op, lhs, rhs)
    }

    /// `count`, or 0 if `lhs` is below `rhs`.
    fn unless_below(&mut self, lhs: Val, rhs: Val, count: Val) -> Val {
        let zero = self.function.int(0);
        self.add(Op::Select(Cond { test: Test::Below, expect: true }), &[lhs, rhs, zero, count])
    }

    fn displace(&mut self, index: Val, (variable, constant): Offset) -> Val {
        let index = variable.map_or(index, |variable| self.int(IntOp::Add, index, variable));
        self.int_with(IntOp::Add, index, constant)
    }

    fn address(&mut self, stream: Stream, index: Val) -> Val {
        let index = self.displace(index, stream.offset);
        let bytes = self.int_with(IntOp::Mul, index, ELEMENT_BYTES);
        self.int(IntOp::Add, stream.slots, bytes)
    }
}

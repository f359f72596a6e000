//! The code before a loop that finds how much a kernel may do, and runs it.

use super::plan::{Invariant, Offset, Plan, Stream};
use crate::helpers::Helper;
use crate::ir::{Args, BlockId, Cond, Function, Inst, IntOp, Kernel, Op, Place, Repr, Test, Val};

const ELEMENT_BYTES: i64 = 8;
/// A shorter loop does not repay the checks.
const MIN_ELEMENTS: i64 = 3 * Kernel::LANES;

const BELOW: Cond = Cond { test: Test::Below, expect: true };
const EQUAL: Cond = Cond { test: Test::Eq, expect: true };

impl Plan {
    pub fn apply(self, function: &mut Function) {
        let span = function.as_int(self.induction.last).zip(function.as_int(function.terminator(self.entry).args[0]));
        if span.is_some_and(|(last, first)| last.abs_diff(first) < MIN_ELEMENTS as u64) {
            return;
        }
        let jump = function[self.entry].insts.pop().expect("a block has a terminator");
        let (first, origin) = (function[jump].args[0], function[jump].origin);
        let [short, long, joined] = [(); 3].map(|()| function.add_block_after([self.entry]));
        let mut code = Code { function, block: self.entry, origin };
        let (remaining, least) = (code.int(IntOp::Sub, self.induction.last, first), code.function.int(MIN_ELEMENTS));
        code.add(Op::Branch(BELOW, short, long), &[remaining, least]);
        code.block = short;
        code.add(Op::Jump(joined), &[first]);
        code.block = long;
        let done = self.run(&mut code, first, remaining);
        let start = code.int(IntOp::Add, first, done);
        code.add(Op::Jump(joined), &[start]);

        function[jump].args[0] = function.add_param(joined, Repr::Word);
        function[joined].insts.push(jump);
        // The kernel takes long enough to go out of line, and the registers had better suit a short loop.
        function[long].is_rare = true;
        let position = function.order.iter().position(|&block| block == self.header).expect("the loop is in use");
        function.order.splice(position..position, [short, long, joined]);
        function.kernels.push(Kernel { pointers: self.streams.len(), steps: self.steps });
    }

    /// Gives the number of elements that the kernel has done.
    fn run(&self, code: &mut Code, first: Val, remaining: Val) -> Val {
        let mut count = code.int_with(IntOp::And, remaining, -Kernel::LANES);
        // Both ends being in bounds, with no wrapping, puts all that lies between them in bounds.
        for &(limit, offset, may_reach) in &self.bounds {
            let (low, high) = (code.displace(first, offset), code.displace(self.induction.last, offset));
            let limit = code.invariant(limit);
            count = if may_reach {
                code.unless(BELOW, limit, high, count)
            } else {
                code.unless(!BELOW, high, limit, count)
            };
            count = code.unless(BELOW, high, low, count);
        }
        for &(cond, operands) in &self.conditions {
            let [lhs, rhs] = operands.map(|operand| code.invariant(operand));
            count = code.unless(!cond, lhs, rhs, count);
        }
        // This may move arrays, so it comes before their addresses are taken.
        for &(table, offset) in &self.runs {
            let (low, high) = (code.displace(first, offset), code.displace(self.induction.last, offset));
            count = code.add(Op::Helper(Helper::PrepareRun), &[table, low, high, count]);
        }
        let pointers: Vec<_> = self.streams.iter().map(|&stream| code.address(stream, first)).collect();
        for (stored, other) in self.overlaps() {
            // Two arrays may be one. The same element is fine, and so is one that is a whole vector away.
            let reach = (Kernel::LANES - 1) * if self.streams[stored].is_tags { 1 } else { ELEMENT_BYTES };
            let distance = code.int(IntOp::Sub, pointers[stored], pointers[other]);
            let (biased, window, zero) =
                (code.int_with(IntOp::Add, distance, reach), code.function.int(2 * reach + 1), code.function.int(0));
            let apart = code.unless(BELOW, biased, window, count);
            count = code.add(Op::Select(EQUAL), &[distance, zero, count, apart]);
        }
        let done = code
            .add(Op::Vector(code.function.kernels.len() as u32), &[&[count], &pointers[..], &self.scalars].concat());
        self.runs.iter().for_each(|&(table, offset)| code.extend(table, first, offset, done));
        done
    }

    /// Each stream that is stored to, with each other one of its kind.
    fn overlaps(&self) -> impl Iterator<Item = (usize, usize)> {
        self.steps.iter().filter_map(|step| step.stored_stream()).flat_map(move |stored| {
            let is_rival =
                move |&other: &usize| other != stored && self.streams[other].is_tags == self.streams[stored].is_tags;
            (0..self.streams.len()).filter(is_rival).map(move |other| (stored, other))
        })
    }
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

    /// `count`, or 0 if the condition holds.
    fn unless(&mut self, cond: Cond, lhs: Val, rhs: Val, count: Val) -> Val {
        let zero = self.function.int(0);
        self.add(Op::Select(cond), &[lhs, rhs, zero, count])
    }

    fn invariant(&mut self, invariant: Invariant) -> Val {
        match invariant {
            Invariant::Value(val) => val,
            Invariant::ArrayOf(table) => self.add(Op::Load(Place::ARRAY), &[table]),
            Invariant::EndOf(table) => self.add(Op::Load(Place::ARRAY_END), &[table]),
        }
    }

    /// Moves the end of an array part past what a kernel has appended.
    fn extend(&mut self, table: Val, first: Val, offset: Offset, done: Val) {
        let (low, zero) = (self.displace(first, offset), self.function.int(0));
        let past = self.int(IntOp::Add, low, done);
        let (past, end) = (self.unless(EQUAL, done, zero, past), self.invariant(Invariant::EndOf(table)));
        let end = self.add(Op::Select(BELOW), &[end, past, past, end]);
        self.add(Op::Store(Place::ARRAY_END), &[table, end]);
    }

    fn displace(&mut self, index: Val, (variable, constant): Offset) -> Val {
        let index = variable.map_or(index, |variable| self.int(IntOp::Add, index, variable));
        self.int_with(IntOp::Add, index, constant)
    }

    /// The lowest address of the first vector. Tags go downwards from the array.
    fn address(&mut self, stream: Stream, index: Val) -> Val {
        let (array, index) = (self.invariant(stream.array), self.displace(index, stream.offset));
        if stream.is_tags {
            let past = self.int_with(IntOp::Add, index, Kernel::LANES);
            return self.int(IntOp::Sub, array, past);
        }
        let bytes = self.int_with(IntOp::Mul, index, ELEMENT_BYTES);
        self.int(IntOp::Add, array, bytes)
    }
}

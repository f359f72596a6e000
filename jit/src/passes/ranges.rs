//! Range analysis: removes bounds checks, sign fix-ups and masks that cannot matter.
//!
//! Each word gets an interval that holds wherever it is defined. A loop index also has its last value as a symbolic
//! bound, which is what shows that `for i = 1, #t` stays inside `t`.

use hashbrown::HashMap;

use crate::ir::{BlockId, Cfg, Cond, Function, Induction, IntOp, Op, Replacements, Repr, Test, Val, Width};

#[derive(Clone, Copy, PartialEq)]
struct Interval {
    low: i64,
    high: i64,
}

impl Interval {
    const ALL: Self = Self { low: i64::MIN, high: i64::MAX };
    /// No string or typed array is longer.
    const LENGTH: Self = Self::up_to(1 << 56);

    const fn up_to(high: i64) -> Self {
        Self { low: 0, high }
    }

    /// `ALL` if either end has wrapped.
    fn between(low: Option<i64>, high: Option<i64>) -> Self {
        low.zip(high).map_or(Self::ALL, |(low, high)| Self { low, high })
    }

    fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The bits that a member may have set.
    fn bits(self) -> i64 {
        if self.low < 0 { -1 } else { (u64::MAX.unbounded_shr(self.high.leading_zeros())) as i64 }
    }
}

pub(super) struct Ranges {
    intervals: Vec<Interval>,
    /// A value that each word never exceeds.
    ceilings: Vec<Option<Val>>,
    inductions: HashMap<Val, Induction>,
}

pub fn apply_ranges(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut ranges = Ranges::unknown(function);
    let mut replacements = Replacements::new(function);
    let mut has_replaced = false;
    for block in function.order.clone() {
        ranges.bound_params(function, &cfg, block);
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&val| {
            let (mut op, mut args) = (function[val].op, function[val].args.clone());
            args.iter_mut().for_each(|arg| *arg = replacements.resolve(*arg));
            if let Op::Guard(cond, _) = op {
                let holds =
                    function.decide(cond, args[0], args[1]).or_else(|| ranges.decide(function, cond, args[0], args[1]));
                return holds != Some(true);
            }
            let same = ranges.simplify(function, op, &args).or_else(|| function.fold(&mut op, &mut args));
            ranges.intervals[val.index()] = ranges.interval_of(function, op, &args);
            if let (Op::Int(IntOp::Add), &[index, offset]) = (op, &args[..])
                && function.as_int(offset).is_some_and(|offset| offset < 0)
                && ranges.intervals[val.index()] != Interval::ALL
            {
                ranges.ceilings[val.index()] = ranges.ceiling(index).or(Some(index));
            }
            (function[val].op, function[val].args) = (op, args);
            same.inspect(|&same| replacements.set(val, same));
            has_replaced |= same.is_some();
            same.is_none()
        });
        function[block].insts = insts;
    }
    if has_replaced {
        function.replace_uses(&replacements);
    }
}

impl Ranges {
    fn unknown(function: &Function) -> Self {
        // An index that has been replaced by its first value belongs to a loop that never goes round.
        let looping = function
            .inductions
            .iter()
            .filter(|induction| induction.index != induction.first && induction.step.is_some());
        Self {
            intervals: vec![Interval::ALL; function.insts.len()],
            ceilings: vec![None; function.insts.len()],
            inductions: looping.map(|&induction| (induction.index, induction)).collect(),
        }
    }

    pub(super) fn of_function(function: &Function) -> Self {
        let (cfg, mut ranges) = (Cfg::new(function), Self::unknown(function));
        for &block in &function.order {
            ranges.bound_params(function, &cfg, block);
            for &val in &function[block].insts {
                ranges.intervals[val.index()] = ranges.interval_of(function, function[val].op, &function[val].args);
            }
        }
        ranges
    }

    /// The bits that a word may have set.
    pub(super) fn bits(&self, function: &Function, val: Val) -> i64 {
        self.of(function, val).bits()
    }

    fn of(&self, function: &Function, val: Val) -> Interval {
        function.as_int(val).map_or_else(|| self.intervals[val.index()], |int| Interval { low: int, high: int })
    }

    fn ceiling(&self, val: Val) -> Option<Val> {
        self.ceilings.get(val.index()).copied().flatten().filter(|_| val.is_inst())
    }

    fn bound_params(&mut self, function: &Function, cfg: &Cfg, block: BlockId) {
        for (index, &param) in
            function[block].params.iter().enumerate().filter(|&(_, &param)| function.repr(param) == Repr::Word)
        {
            if let Some(induction) = self.inductions.get(&param).filter(|_| cfg.loop_at(block).is_some()) {
                let (first, last) = (self.of(function, induction.first), self.of(function, induction.last));
                let (interval, ceiling) = match induction.step {
                    Some(1..) => (Interval { low: first.low, high: last.high }, induction.last),
                    _ => (Interval { low: last.low, high: first.high }, induction.first),
                };
                (self.intervals[param.index()], self.ceilings[param.index()]) = (interval, Some(ceiling));
                continue;
            }
            let arguments = cfg.predecessors[block.index()].iter().map(|&from| {
                let argument = function.terminator(from).args[index];
                // What comes round a loop has no interval yet, but its operation alone may bound it.
                match function.definition(argument).filter(|_| cfg.is_back_edge(from, block)) {
                    Some((op, args)) => self.interval_of(function, op, args),
                    None => self.of(function, argument),
                }
            });
            self.intervals[param.index()] = arguments.reduce(Interval::join).unwrap_or(Interval::ALL);
        }
    }

    fn interval_of(&self, function: &Function, op: Op, args: &[Val]) -> Interval {
        let operand = |position: usize| self.of(function, args[position]);
        match op {
            Op::Int(op) => int_interval(op, operand(0), operand(1)),
            Op::Select(_) => operand(2).join(operand(3)),
            Op::Load(place) if place.width == Width::U8 => Interval::up_to(u8::MAX.into()),
            Op::Load(place) if matches!(place.width, Width::U16 | Width::U32) => Interval::up_to(u32::MAX.into()),
            Op::Load(place) if place.width == Width::Length => Interval::LENGTH,
            Op::Length | Op::CopyVarargs { .. } => Interval::up_to(u32::MAX.into()),
            _ => Interval::ALL,
        }
    }

    fn simplify(&self, function: &mut Function, op: Op, args: &[Val]) -> Option<Val> {
        let constant = args.get(1).and_then(|&val| function.as_int(val));
        match op {
            Op::Int(IntOp::And) if self.of(function, args[0]).bits() & !constant? == 0 => Some(args[0]),
            Op::Int(IntOp::Sar) if constant? == 63 && self.of(function, args[0]).low >= 0 => Some(function.int(0)),
            Op::Select(cond) => {
                self.decide(function, cond, args[0], args[1]).map(|holds| args[if holds { 2 } else { 3 }])
            }
            _ => None,
        }
    }

    fn decide(&self, function: &Function, cond: Cond, lhs: Val, rhs: Val) -> Option<bool> {
        let (a, b) = (self.of(function, lhs), self.of(function, rhs));
        let holds = match cond.test {
            Test::Eq if a.high < b.low || b.high < a.low => false,
            Test::Less | Test::Below if cond.test == Test::Below && (a.low < 0 || b.low < 0) => return None,
            Test::Less | Test::Below if a.high < b.low || self.is_within_end(function, lhs, rhs) => true,
            Test::Less | Test::Below if a.low >= b.high || self.ceiling(rhs) == Some(lhs) => false,
            _ => return None,
        };
        Some(holds == cond.expect)
    }

    /// Whether `index` is at most the border of a table, and positive, where `end` is that of its array part.
    fn is_within_end(&self, function: &Function, index: Val, end: Val) -> bool {
        let border = self.ceiling(index).and_then(|ceiling| function.definition(ceiling));
        self.of(function, index).low > 0 && matches!(border, Some((Op::Length, &[_, same_end])) if same_end == end)
    }
}

fn int_interval(op: IntOp, a: Interval, b: Interval) -> Interval {
    let count = (b.low == b.high).then_some(b.low as u32 % 64);
    let is_natural = a.low >= 0 && b.low >= 0;
    match (op, count) {
        (IntOp::Add, _) => Interval::between(a.low.checked_add(b.low), a.high.checked_add(b.high)),
        (IntOp::Sub, _) => Interval::between(a.low.checked_sub(b.high), a.high.checked_sub(b.low)),
        (IntOp::Mul, _) if is_natural => Interval::between(a.low.checked_mul(b.low), a.high.checked_mul(b.high)),
        (IntOp::MulHigh, _) if a.low >= 0 => Interval::up_to(a.high),
        (IntOp::FloorDiv, _) if is_natural => Interval::up_to(a.high),
        (IntOp::Mod, _) if b.low > 0 => Interval::up_to(b.high - 1),
        (IntOp::And, _) if a.bits() & b.bits() >= 0 => Interval::up_to(a.bits() & b.bits()),
        (IntOp::Or | IntOp::Xor, _) if is_natural => Interval::up_to(a.bits() | b.bits()),
        (IntOp::Shl, Some(count @ ..63)) => {
            Interval::between(a.low.checked_mul(1 << count), a.high.checked_mul(1 << count))
        }
        (IntOp::Shr, Some(count @ 1..)) => Interval::up_to((a.bits() as u64 >> count) as i64),
        (IntOp::Shr, _) if a.low >= 0 => Interval::up_to(a.high),
        (IntOp::Sar, Some(count)) => Interval { low: a.low >> count, high: a.high >> count },
        _ => Interval::ALL,
    }
}

//! Choosing the fast form that covers exactly what an instruction has seen.

use super::exec::{CONSTANT_KEY, CONSTANT_VALUE, EXPECT_TRUE, Exec, INHERITED, Op, PAST_END, offset};
use super::feedback::{Feedback, Seen};
use super::general::At;
use crate::bytecode::{ArithOp, Check, CompareOp, Count, Instr, NumKind, Pc, Reg, Rk, UnaryOp};
use crate::{Intrinsic, Proto, Str, Tag, TagSet, Value, Vm};

pub(super) const INT: TagSet = TagSet::of(Tag::Int);
const FLOAT: TagSet = TagSet::of(Tag::Float);

fn form(op: Op, a: u16, b: u16, c: u16, k: u64) -> Exec {
    Exec { op, d: 0, a, b, c, k }
}

fn register(operand: Rk) -> Option<u16> {
    if let Rk::Reg(reg) = operand { Some(offset(reg)) } else { None }
}

impl Proto {
    /// The key of an instruction that indexes with a constant short string.
    pub fn field_key(self, instr: Instr) -> Option<Str> {
        let key = match instr {
            Instr::GetTabUp { key, .. } | Instr::SetTabUp { key, .. } | Instr::Method { key, .. } => key,
            Instr::GetTable { key: Rk::Const(key), .. } | Instr::SetTable { key: Rk::Const(key), .. } => key,
            _ => return None,
        };
        self.constant(key).as_str().filter(|key| key.is_short())
    }
}

impl At {
    pub(super) fn current(self) -> Exec {
        self.proto.body().code[self.pc.index()].get()
    }

    /// A form that finds its two operands in `b` and `c`, or among the constants of its site, as `d` says.
    fn with_site(self, op: Op, a: u16, first: Rk, second: Rk) -> Exec {
        let (site, feedback) = (self.operand_site(), self.proto.feedback(self.pc));
        let constant =
            |operand| if let Rk::Const(constant) = operand { self.proto.constant(constant) } else { Value::NIL };
        (site.first, site.second, site.tags) = (constant(first), constant(second), [feedback.lhs, feedback.rhs]);
        let (b, c) = (register(first), register(second));
        let d = b.map_or(CONSTANT_KEY, |_| 0) | c.map_or(CONSTANT_VALUE, |_| 0);
        Exec { op, d, a, b: b.unwrap_or(0), c: c.unwrap_or(0), k: std::ptr::from_mut(site) as u64 }
    }

    fn distance_to(self, target: Pc) -> u64 {
        (i64::from(target.0) - i64::from(self.pc.0)) as u64
    }

    /// How far a test goes when it takes its `Jump`. A jump backwards has to run, since it polls.
    pub(super) fn branch_distance(self) -> u16 {
        match self.proto.function().code[self.pc.index() + 1] {
            Instr::Jump { target } if target.0 > self.pc.0 + 1 => u16::try_from(self.distance_to(target)).unwrap_or(1),
            _ => 1,
        }
    }
}

impl Vm {
    pub(super) fn quicken(&mut self, at: At, exec: Option<Exec>) {
        exec.inspect(|&exec| at.proto.body().code[at.pc.index()].set(exec));
        self.count_body(at.proto);
    }

    /// Records the result of an operation or of `GetUpval`, and quickens it.
    pub(super) fn observe_result(&mut self, at: At, instr: Instr, result: Value) {
        if !at.is_observed() {
            return;
        }
        at.proto.update_feedback(at.pc, |feedback| feedback.result = feedback.result.with(result.tag()));
        let feedback = at.proto.feedback(at.pc);
        self.quicken(
            at,
            match instr {
                Instr::GetUpval { dst, upvalue } => {
                    Some(form(Op::GetUpval, offset(dst), upvalue.0.into(), feedback.result.0, 0))
                }
                Instr::Arith { op, dst, lhs, rhs, .. } => quicken_arith(at, feedback, op, offset(dst), lhs, rhs),
                Instr::Compare { op, expect, lhs, rhs, .. } => quicken_compare(at, feedback, op, expect, lhs, rhs),
                Instr::Unary { op: UnaryOp::Neg, dst, src } => {
                    Some(form(Op::Neg, offset(dst), offset(src), feedback.lhs.0, 0))
                }
                Instr::Unary { op: UnaryOp::Len, dst, src } => {
                    Some(form(Op::Len, offset(dst), offset(src), feedback.lhs.0, feedback.has(Seen::PastArray).into()))
                }
                _ if at.proto.field_key(instr).is_some() => quicken_field(at, feedback, instr),
                _ => quicken_index(at, feedback, instr),
            },
        );
    }

    /// Records and quickens an instruction that is not an operation, before it runs.
    pub(super) fn observe(&mut self, at: At, instr: Instr) {
        if !at.is_observed() {
            return;
        }
        let is_first_run = !at.proto.feedback(at.pc).has(Seen::Ran);
        at.proto.update_feedback(at.pc, |feedback| self.observe_operands(feedback, instr));
        let feedback = at.proto.feedback(at.pc);
        let constant = |dst, value: Value| Exec {
            d: value.tag() as u8,
            ..form(Op::LoadConst, offset(dst), 0, 0, value.payload())
        };
        let may_write = |dst| {
            !at.proto.body().has_variables_to_close
                || at.proto.captured_variable(dst, at.pc).is_none_or(|variable| variable.is_volatile())
        };
        let checked =
            |check| if let Check::User(_) = check { 0 } else { Check::tags(check).intersection(feedback.lhs).0 };
        let volatile = |upvalue| at.proto.upvalue_variable(upvalue).is_volatile();
        let budget = if is_first_run { self.first_loop_budget() } else { at.current().c };
        let exec = match instr {
            Instr::Move { dst, src } if may_write(dst) => form(Op::Move, offset(dst), offset(src), 0, 0),
            Instr::MoveAs { dst, src, check } if may_write(dst) => {
                form(Op::MoveChecked, offset(dst), offset(src), checked(check), 0)
            }
            Instr::Convert { reg, check } => form(Op::MoveChecked, offset(reg), offset(reg), checked(check), 0),
            Instr::LoadK { dst, constant: id } => constant(dst, at.proto.constant(id)),
            Instr::LoadBool { dst, value, skip: false } => constant(dst, value.into()),
            Instr::LoadBool { dst, value, skip: true } => Exec { op: Op::LoadBoolSkip, ..constant(dst, value.into()) },
            Instr::LoadNil { first, count: 1 } => constant(first, Value::NIL),
            Instr::LoadNil { first, count } => form(Op::LoadNil, offset(first), 0, count.into(), 0),
            Instr::LoadZero { dst, kind } => constant(dst, if kind == NumKind::Int { 0.into() } else { 0.0.into() }),
            Instr::SetUpval { src, upvalue } if volatile(upvalue) => {
                form(Op::SetUpval, offset(src), upvalue.0.into(), TagSet::ALL.0, 0)
            }
            Instr::SetUpvalAs { src, upvalue, check } if volatile(upvalue) => {
                form(Op::SetUpval, offset(src), upvalue.0.into(), checked(check), 0)
            }
            Instr::NewTable { dst, .. } => {
                let site = self.constructor_at(at).expect("the instruction is observed");
                form(Op::NewTable, offset(dst), 0, 0, std::ptr::from_mut(site) as u64)
            }
            Instr::SetList { table, count: Count::Fixed(count), offset: index } => {
                form(Op::SetList, offset(table), 0, count.into(), index.into())
            }
            Instr::Unary { dst, src, .. } => form(Op::Not, offset(dst), offset(src), 0, 0),
            Instr::Concat { dst, first, last } => {
                form(Op::Concat, offset(dst), offset(first), u16::from(last.0 - first.0) + 1, feedback.lhs.0.into())
            }
            Instr::Jump { target } if target <= at.pc => form(Op::Loop, 0, 0, budget, at.distance_to(target)),
            Instr::Jump { target } => form(Op::Jump, 0, 0, 0, at.distance_to(target)),
            Instr::Close { first } => form(Op::Close, offset(first), 0, 0, 0),
            Instr::Test { src, expect } => {
                Exec { d: expect.into(), ..form(Op::Test, at.branch_distance(), offset(src), 0, 0) }
            }
            Instr::TestSet { dst, src, expect } => {
                Exec { d: expect.into(), ..form(Op::TestSet, at.branch_distance(), offset(src), offset(dst), 0) }
            }
            Instr::Call { func, args, .. } | Instr::TailCall { func, args } => self.quicken_call(at, instr, func, args),
            Instr::TForCall { base, .. } => self.quicken_iterator(at, base),
            Instr::Return { first, count: Count::Fixed(count) } => {
                let op = if count == 1 { Op::ReturnOne } else { Op::Return };
                let has_work = at.proto.body().has_variables_to_close || self.is_sampled();
                Exec { d: has_work.into(), ..form(op, offset(first), count.into(), 0, 0) }
            }
            Instr::ForPrep { base, exit, .. } if feedback.lhs.contains(Tag::Int) && feedback.rhs.contains(Tag::Int) => {
                form(Op::ForPrepInt, offset(base), 0, 0, at.distance_to(exit))
            }
            Instr::ForLoop { base, body, .. } => {
                let op = if feedback.lhs.contains(Tag::Int) { Op::ForLoopInt } else { Op::General };
                form(op, offset(base), 0, budget, at.distance_to(body))
            }
            Instr::TForPrep { base, call } => form(Op::TForPrep, offset(base), 0, 0, at.distance_to(call)),
            Instr::TForLoop { base, body } => form(Op::TForLoop, offset(base), 0, budget, at.distance_to(body)),
            Instr::Closure { dst, function } => {
                form(Op::Closure, offset(dst), 0, 0, at.proto.child(function).address())
            }
            Instr::Vararg { first, count } => {
                let wanted = if let Count::Fixed(count) = count { u16::from(count) + 1 } else { 0 };
                form(Op::Vararg, offset(first), 0, wanted, 0)
            }
            _ => return,
        };
        self.quicken(at, Some(exec));
    }

    fn quicken_call(&mut self, at: At, instr: Instr, func: Reg, args: Count) -> Exec {
        let callee = self.reg(func);
        let k = self.observe_callee(at, callee);
        let intrinsic = callee.as_native().and_then(|native| native.intrinsic());
        let count = self.list_length(self.base.wrapping_add(func.index() + 1), args);
        let argument = |position: u8| (usize::from(position) <= count).then(|| self.reg(func.plus(position)));
        intrinsic.inspect(|&intrinsic| self.sample_arguments(at, intrinsic, [argument(1), argument(2)]));
        if intrinsic == Some(Intrinsic::DebugStr) {
            at.call_site().debug_text = argument(1).and_then(Value::as_str).map(|text| text.to_vec());
            return Exec { op: Op::General, ..at.current() };
        }
        // A table is watched only once it has been a metatable, so the first call may not show it.
        if intrinsic == Some(Intrinsic::SetMetatable) && !at.proto.feedback(at.pc).has(Seen::Sampled) {
            at.proto.note(at.pc, Seen::Sampled);
            if !self.has_literal_metatable(at.proto, at.pc) {
                return Exec { op: Op::General, ..at.current() };
            }
        }
        let (op, b) = match (instr, args) {
            _ if k != 0
                && intrinsic == Some(Intrinsic::SetMetatable)
                && self.has_literal_metatable(at.proto, at.pc) =>
            {
                at.proto.note(at.pc, Seen::LiteralMetatable);
                (Op::CallSetClass, 2)
            }
            (Instr::TailCall { .. }, Count::Fixed(count)) if callee.tag() != Tag::Native => {
                (Op::TailCall, count.into())
            }
            (Instr::TailCall { .. }, _) if callee.tag() != Tag::Native => (Op::General, 0),
            (Instr::TailCall { .. }, Count::Fixed(count)) => (Op::TailNative, count.into()),
            (Instr::TailCall { .. }, Count::Open) => (Op::TailNativeOpen, at.proto.feedback(at.pc).lengths),
            (_, Count::Fixed(count)) => (Op::Call, count.into()),
            (_, Count::Open) => (Op::CallOpen, at.proto.feedback(at.pc).lengths),
        };
        Exec { op, d: at.current().d.saturating_add(1), b, k, ..at.current() }
    }

    fn quicken_iterator(&mut self, at: At, base: Reg) -> Exec {
        let (iterator, state) = (self.reg(base), self.reg(base.plus(1)));
        let k = self.observe_callee(at, iterator);
        at.proto.update_feedback(at.pc, |feedback| feedback.rhs = feedback.rhs.with(state.tag()));
        let op = match iterator.as_native().and_then(|native| native.intrinsic()) {
            Some(Intrinsic::Next) if k != 0 => Op::TForNext,
            Some(Intrinsic::IpairsNext) if k != 0 => Op::TForIpairs,
            _ => Op::TForCall,
        };
        if op == Op::TForIpairs && state.as_table().is_some_and(|table| table.metatable().is_some()) {
            at.proto.note(at.pc, Seen::Inherited);
        }
        Exec { op, d: at.current().d.saturating_add(1), k, ..at.current() }
    }
}

fn quicken_field(at: At, feedback: Feedback, instr: Instr) -> Option<Exec> {
    let load =
        |op, dst, source, key| Exec { b: source, c: feedback.result.0, ..at.with_site(op, offset(dst), key, key) };
    let on_table = feedback.lhs.contains(Tag::Table);
    Some(match instr {
        Instr::GetTabUp { dst, upvalue, key } if on_table => load(Op::GetGlobal, dst, upvalue.0.into(), Rk::Const(key)),
        Instr::GetTable { dst, table, key, .. } if on_table => load(Op::GetField, dst, offset(table), key),
        Instr::Method { dst, table, key, .. } if on_table => load(Op::Method, dst, offset(table), Rk::Const(key)),
        Instr::Method { dst, table, key, .. } if feedback.lhs.contains(Tag::Str) => {
            load(Op::StringMethod, dst, offset(table), Rk::Const(key))
        }
        Instr::Method { dst, table, key, .. } if feedback.lhs.contains(Tag::Userdata) => {
            load(Op::UserdataMethod, dst, offset(table), Rk::Const(key))
        }
        Instr::SetTabUp { upvalue, key, value } if on_table => {
            at.with_site(Op::SetGlobal, upvalue.0.into(), Rk::Const(key), value)
        }
        Instr::SetTable { table, key, value, .. } if on_table => at.with_site(Op::SetField, offset(table), key, value),
        _ => return None,
    })
}

fn quicken_index(at: At, feedback: Feedback, instr: Instr) -> Option<Exec> {
    let array = [Tag::IntArray, Tag::FloatArray]
        .into_iter()
        .find(|&tag| feedback.lhs == TagSet::of(tag))
        .filter(|_| feedback.rhs == INT);
    let on_table = feedback.lhs.contains(Tag::Table);
    let dense = feedback.has(Seen::InArray) || feedback.has(Seen::PastArray);
    let past_end = if feedback.has(Seen::PastArray) { PAST_END } else { 0 };
    let results = u64::from(feedback.result.0);
    Some(match instr {
        Instr::GetTable { dst, table, key: Rk::Reg(key), .. } => {
            let load = |op, k| Exec { d: past_end, ..form(op, offset(dst), offset(table), offset(key), k) };
            match array {
                Some(tag) => load(Op::GetArray, tag as u64),
                None if on_table && feedback.has(Seen::Hashed) => {
                    let d = if feedback.has(Seen::Inherited) { INHERITED } else { 0 };
                    Exec { d, ..load(Op::GetAny, u64::from(feedback.rhs.0) << 16 | results) }
                }
                None if dense => load(Op::GetIndex, results),
                None => return None,
            }
        }
        Instr::GetTable { dst, table, key: Rk::Const(key), .. } if dense => {
            let index = u16::try_from(at.proto.constant(key).as_int()?).ok()?;
            Exec { d: past_end, ..form(Op::GetIndexK, offset(dst), offset(table), index, results) }
        }
        Instr::SetTable { table, key, value, .. } => {
            let op = match array {
                Some(_) => Op::SetArray,
                None if on_table && feedback.has(Seen::Hashed) => Op::SetAny,
                None if dense => Op::SetIndex,
                None => return None,
            };
            let exec = at.with_site(op, offset(table), key, value);
            Exec { d: exec.d | past_end, ..exec }
        }
        _ => return None,
    })
}

fn quicken_arith(at: At, feedback: Feedback, op: ArithOp, dst: u16, lhs: Rk, rhs: Rk) -> Option<Exec> {
    use ArithOp::{Add, BitAnd, BitXor, Div, Mod, Mul, Sub};
    let commutes = matches!(op, Add | Mul | BitAnd);
    let operands = match (lhs, rhs) {
        (Rk::Const(_), Rk::Reg(_)) if commutes => (rhs, feedback.rhs, lhs),
        _ => (lhs, feedback.lhs, rhs),
    };
    let special = match operands {
        (Rk::Reg(lhs), tags, Rk::Reg(rhs)) if tags == feedback.rhs => match (op, tags) {
            (Add, INT) => Some(Op::AddInt),
            (Add, FLOAT) => Some(Op::AddFloat),
            (Sub, INT) => Some(Op::SubInt),
            (Sub, FLOAT) => Some(Op::SubFloat),
            (Mul, INT) => Some(Op::MulInt),
            (Mul, FLOAT) => Some(Op::MulFloat),
            (Div, FLOAT) => Some(Op::DivFloat),
            (BitAnd, INT) => Some(Op::BitAndInt),
            (BitXor, INT) => Some(Op::BitXorInt),
            _ => None,
        }
        .map(|op| form(op, dst, offset(lhs), offset(rhs), 0)),
        (Rk::Reg(reg), tags, Rk::Const(constant)) => {
            let constant = at.proto.constant(constant);
            match (op, tags, constant.as_int(), constant.as_number().map(|number| number.to_float().to_bits())) {
                (Add, INT, Some(int), _) => Some((Op::AddIntK, int as u64)),
                (Sub, INT, Some(int), _) => Some((Op::AddIntK, int.wrapping_neg() as u64)),
                (Mul, INT, Some(int), _) => Some((Op::MulIntK, int as u64)),
                (Mod, INT, Some(int @ 1..), _) => Some((Op::ModIntK, int as u64)),
                (BitAnd, INT, Some(int), _) => Some((Op::BitAndIntK, int as u64)),
                (Add, FLOAT, _, Some(bits)) => Some((Op::AddFloatK, bits)),
                (Sub, FLOAT, _, Some(bits)) => Some((Op::SubFloatK, bits)),
                (Mul, FLOAT, _, Some(bits)) => Some((Op::MulFloatK, bits)),
                _ => None,
            }
            .map(|(op, k)| form(op, dst, offset(reg), 0, k))
        }
        _ => None,
    };
    special.or_else(|| {
        has_numbers(feedback).then(|| {
            at.operand_site().arith = op;
            at.with_site(Op::Arith, dst, lhs, rhs)
        })
    })
}

fn has_numbers(feedback: Feedback) -> bool {
    [feedback.lhs, feedback.rhs].iter().all(|tags| !tags.intersection(TagSet::NUMBER).is_empty())
}

fn quicken_compare(at: At, feedback: Feedback, op: CompareOp, expect: bool, lhs: Rk, rhs: Rk) -> Option<Exec> {
    let branch = |op, expect: bool, b, c, k| Exec { d: expect.into(), ..form(op, at.branch_distance(), b, c, k) };
    let both = |tags| feedback.lhs == tags && feedback.rhs == tags;
    // An order against an integer constant, as `register < bound`, negated or not.
    let below = |reg, bound: Option<i64>, negated: bool| {
        Some(branch(Op::LtIntK, expect != negated, offset(reg), 0, bound? as u64))
    };
    let int = |constant| at.proto.constant(constant).as_int();
    let special = match (op, lhs, rhs) {
        (CompareOp::Eq, Rk::Reg(lhs), Rk::Reg(rhs)) => Some(branch(
            Op::Eq,
            expect,
            offset(lhs),
            offset(rhs),
            u64::from(feedback.lhs.0) << 16 | u64::from(feedback.rhs.0),
        )),
        (CompareOp::Eq, Rk::Reg(reg), Rk::Const(constant)) | (CompareOp::Eq, Rk::Const(constant), Rk::Reg(reg)) => {
            let constant = at.proto.constant(constant);
            let by_bits = constant.tag() != Tag::Float && constant.as_str().is_none_or(Str::is_short);
            by_bits.then(|| branch(Op::EqK, expect, offset(reg), constant.tag() as u16, constant.payload()))
        }
        (CompareOp::Lt, Rk::Reg(lhs), Rk::Reg(rhs)) if both(INT) => {
            Some(branch(Op::LtInt, expect, offset(lhs), offset(rhs), 0))
        }
        (CompareOp::Le, Rk::Reg(lhs), Rk::Reg(rhs)) if both(INT) => {
            Some(branch(Op::LeInt, expect, offset(lhs), offset(rhs), 0))
        }
        (CompareOp::Lt, Rk::Reg(lhs), Rk::Reg(rhs)) if both(FLOAT) => {
            Some(branch(Op::LtFloat, expect, offset(lhs), offset(rhs), 0))
        }
        (CompareOp::Le, Rk::Reg(lhs), Rk::Reg(rhs)) if both(FLOAT) => {
            Some(branch(Op::LeFloat, expect, offset(lhs), offset(rhs), 0))
        }
        (CompareOp::Lt, Rk::Reg(reg), Rk::Const(k)) if both(INT) => below(reg, int(k), false),
        (CompareOp::Le, Rk::Reg(reg), Rk::Const(k)) if both(INT) => below(reg, int(k)?.checked_add(1), false),
        (CompareOp::Lt, Rk::Const(k), Rk::Reg(reg)) if both(INT) => below(reg, int(k)?.checked_add(1), true),
        (CompareOp::Le, Rk::Const(k), Rk::Reg(reg)) if both(INT) => below(reg, int(k), true),
        _ => None,
    };
    special.or_else(|| {
        (has_numbers(feedback) || both(TagSet::of(Tag::Str))).then(|| {
            at.operand_site().order = op;
            let exec = at.with_site(Op::Order, at.branch_distance(), lhs, rhs);
            Exec { d: exec.d | if expect { EXPECT_TRUE } else { 0 }, ..exec }
        })
    })
}

//! Checks that a function keeps within its own frame, code, constants and upvalues.
//!
//! It does not follow values, so a forged chunk can still read a register that nothing wrote or claim a false type.

use super::{
    Access, ArithOp, Check, CompareOp, ConstId, Constant, Count, Flow, Function, Instr, LoopStep, NumKind,
    OperandKinds, Pc, Reg, Rk, UnaryOp, UpvalueId, UpvalueSource,
};

/// Checks `function` and those nested in it, and names the first fault.
pub fn verify(function: &Function) -> Result<(), &'static str> {
    let Function { code, lines, locals, frame_slots, .. } = function;
    require(*frame_slots >= function.params.max(2) && function.upvalues.len() <= 255, "bad function header")?;
    require(matches!(code.last(), Some(Instr::Return { .. })), "missing return")?;
    require(lines.is_empty() || lines.len() == code.len(), "bad line information")?;
    let locals_fit = locals
        .iter()
        .all(|local| local.register.exists_in(function) && local.start <= local.end && local.end.index() <= code.len());
    require(locals_fit && locals.is_sorted_by_key(|local| local.start), "bad local variable")?;
    for (index, &instr) in code.iter().enumerate() {
        require(instr.operands_exist_in(function) && is_in_bounds(function, instr), "operand out of range")?;
        require(is_in_place(code, Pc(index as u32)), "misplaced instruction")?;
    }
    for nested in &function.functions {
        let sources_exist = nested.upvalues.iter().all(|upvalue| match upvalue.source {
            UpvalueSource::Local(reg) => reg.exists_in(function),
            UpvalueSource::Upvalue(id) => id.exists_in(function),
        });
        require(sources_exist, "bad upvalue")?;
        verify(nested)?;
    }
    Ok(())
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}

/// Checks runs of registers, and the operands whose type does not say enough.
fn is_in_bounds(function: &Function, instr: Instr) -> bool {
    let slots = usize::from(function.frame_slots);
    let mut fits = match instr {
        Instr::GetTabUp { key, .. } | Instr::SetTabUp { key, .. } | Instr::Method { key, .. } => {
            is_string(function, key)
        }
        Instr::Closure { function: index, .. } => (index as usize) < function.functions.len(),
        Instr::Concat { first, last, .. } => first < last,
        Instr::TForCall { base, .. } => base.index() + 7 <= slots,
        Instr::Vararg { .. } => function.is_vararg,
        _ => true,
    };
    instr.for_each_read(None, |reg| fits &= reg.index() < slots);
    fits && instr.writes().end <= slots
}

/// Checks an instruction against the neighbours and targets that it relies on.
fn is_in_place(code: &[Instr], pc: Pc) -> bool {
    let at = |pc: Pc| code.get(pc.index()).copied();
    let before = |pc: Pc| pc.0.checked_sub(1).map(Pc).and_then(at);
    let (instr, next) = (code[pc.index()], at(pc.plus(1)));
    let is_paired = match instr {
        Instr::Compare { .. } | Instr::Test { .. } | Instr::TestSet { .. } => matches!(next, Some(Instr::Jump { .. })),
        Instr::ForPrep { base, step, exit } => before(exit) == Some(Instr::ForLoop { base, step, body: pc.plus(1) }),
        Instr::ForLoop { base, step, body } => before(body) == Some(Instr::ForPrep { base, step, exit: pc.plus(1) }),
        Instr::TForPrep { base, call } => matches!(at(call), Some(Instr::TForCall { base: same, .. }) if same == base),
        Instr::TForCall { base, .. } => matches!(next, Some(Instr::TForLoop { base: same, .. }) if same == base),
        Instr::Defer { reg } => matches!(next, Some(Instr::Closure { dst, .. }) if dst == reg),
        _ => true,
    };
    let takes_list_before = match (before(pc).and_then(Instr::open_results), open_list_floor(instr)) {
        (Some(given), Some(floor)) => given.index() >= floor,
        (given, taken) => given.is_none() && taken.is_none(),
    };
    let lands_well = match instr.flow(pc) {
        Flow::Goto(target) | Flow::Branch(target) => {
            at(target).is_some_and(|landing| open_list_floor(landing).is_none())
        }
        Flow::Next | Flow::Leave => true,
    };
    is_paired && takes_list_before && lands_well
}

/// For an instruction that takes an open list, the lowest register at which the list may start.
fn open_list_floor(instr: Instr) -> Option<usize> {
    match instr {
        Instr::Call { func: head, args: Count::Open, .. }
        | Instr::TailCall { func: head, args: Count::Open }
        | Instr::SetList { table: head, count: Count::Open, .. } => Some(head.index() + 1),
        Instr::Return { first, count: Count::Open } => Some(first.index()),
        _ => None,
    }
}

fn is_string(function: &Function, id: ConstId) -> bool {
    matches!(function.constants.get(id.index()), Some(Constant::Str(_)))
}

pub(super) trait Operand: Copy {
    fn exists_in(self, _function: &Function) -> bool {
        true
    }
}

macro_rules! operands {
    (any: $($plain:ty),*; $($type:ty: |$operand:ident, $function:ident| $exists:expr;)*) => {
        $(impl Operand for $plain {})*
        $(impl Operand for $type {
            fn exists_in(self, $function: &Function) -> bool {
                let $operand = self;
                $exists
            }
        })*
    };
}

operands! {
    any: bool, u8, u32, Access, ArithOp, CompareOp, Count, LoopStep, NumKind, OperandKinds, UnaryOp;
    Reg: |reg, function| reg.0 < function.frame_slots;
    ConstId: |id, function| id.index() < function.constants.len();
    UpvalueId: |id, function| id.index() < function.upvalues.len();
    Pc: |pc, function| pc.index() < function.code.len();
    Check: |check, function| if let Check::User(name) = check { is_string(function, name) } else { true };
    Rk: |operand, function| match operand {
        Rk::Reg(reg) => reg.exists_in(function),
        Rk::Const(id) => id.exists_in(function),
    };
}

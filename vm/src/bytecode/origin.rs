//! Where a value came from, for messages such as `attempt to call a nil value (global 'f')`.

use super::{ArithOp, CompareOp, ConstId, Constant, Flow, Function, Instr, Pc, Reg, Rk, UnaryOp, UpvalueId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// `local`, `global`, `field`, `method`, `upvalue`, `constant`, `metamethod` or `for iterator`.
    pub kind: &'static str,
    pub name: Vec<u8>,
}

impl Origin {
    fn new(kind: &'static str, name: impl AsRef<[u8]>) -> Self {
        Self { kind, name: name.as_ref().to_vec() }
    }
}

/// The origin of the value that is in `reg` when the instruction at `pc` starts.
pub fn register_origin(function: &Function, pc: Pc, reg: Reg) -> Option<Origin> {
    let (pc, instr) = match trace(function, pc, reg)? {
        Source::Named(origin) => return Some(origin),
        Source::Computed(pc, instr) => (pc, instr),
    };
    let (table, name) = match instr {
        Instr::GetTabUp { upvalue, key, .. } => {
            (Some(upvalue_origin(function, upvalue)), string(function, key)?.to_vec())
        }
        Instr::GetTable { table, key, .. } => (variable_origin(function, pc, table), key_name(function, pc, key)),
        Instr::Method { key, .. } => return Some(Origin::new("method", string(function, key)?)),
        _ => return None,
    };
    let is_environment = table.is_some_and(|table| table.kind != "constant" && table.name == b"_ENV");
    Some(Origin { kind: if is_environment && name != INTEGER_INDEX { "global" } else { "field" }, name })
}

/// The name of the function that the instruction at `pc` calls, be it only as a metamethod.
pub fn callee_origin(function: &Function, pc: Pc) -> Option<Origin> {
    let event = match *function.code.get(pc.index())? {
        Instr::Call { func, .. } | Instr::TailCall { func, .. } => return register_origin(function, pc, func),
        Instr::TForCall { .. } => return Some(Origin::new("for iterator", "for iterator")),
        Instr::GetTabUp { .. } | Instr::GetTable { .. } | Instr::Method { .. } => "index",
        Instr::SetTabUp { .. } | Instr::SetTable { .. } => "newindex",
        Instr::Arith { op, .. } => arith_event(op),
        Instr::Unary { op: UnaryOp::Neg, .. } => "unm",
        Instr::Unary { op: UnaryOp::BitNot, .. } => "bnot",
        Instr::Unary { op: UnaryOp::Len, .. } => "len",
        Instr::Concat { .. } => "concat",
        Instr::Compare { op, .. } => compare_event(op),
        Instr::Close { .. } | Instr::Return { .. } => "close",
        _ => return None,
    };
    Some(Origin::new("metamethod", event))
}

pub(super) fn arith_event(op: ArithOp) -> &'static str {
    match op {
        ArithOp::Add => "add",
        ArithOp::Sub => "sub",
        ArithOp::Mul => "mul",
        ArithOp::Mod => "mod",
        ArithOp::Pow => "pow",
        ArithOp::Div => "div",
        ArithOp::FloorDiv => "idiv",
        ArithOp::BitAnd => "band",
        ArithOp::BitOr => "bor",
        ArithOp::BitXor => "bxor",
        ArithOp::Shl => "shl",
        ArithOp::Shr => "shr",
    }
}

pub(super) fn compare_event(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "eq",
        CompareOp::Lt => "lt",
        CompareOp::Le => "le",
    }
}

const INTEGER_INDEX: &[u8] = b"integer index";

enum Source {
    Named(Origin),
    Computed(Pc, Instr),
}

/// Follows copies back to a variable, a string constant or the instruction that made the value.
fn trace(function: &Function, mut pc: Pc, mut reg: Reg) -> Option<Source> {
    loop {
        let local = function.locals_at(pc).find(|(_, local)| local.register == reg);
        if let Some(name) = local.and_then(|(_, local)| local.name.as_deref()) {
            return Some(Source::Named(Origin::new("local", name)));
        }
        pc = last_write(function, pc, reg)?;
        return Some(match function.code[pc.index()] {
            Instr::Move { src, .. } if src < reg => {
                reg = src;
                continue;
            }
            Instr::Convert { .. } => continue,
            Instr::GetUpval { upvalue, .. } => Source::Named(upvalue_origin(function, upvalue)),
            Instr::LoadK { constant, .. } => Source::Named(Origin::new("constant", string(function, constant)?)),
            instr => Source::Computed(pc, instr),
        });
    }
}

/// The last instruction before `pc` that writes `reg`, unless a jump can bypass it.
fn last_write(function: &Function, pc: Pc, reg: Reg) -> Option<Pc> {
    let before = function.code.get(..pc.index())?;
    let write = before.iter().rposition(|instr| match *instr {
        Instr::Call { func, .. } | Instr::TailCall { func, .. } => reg >= func,
        _ => instr.writes().contains(&reg.index()),
    })?;
    let bypasses = |(index, instr): (usize, &Instr)| match instr.flow(Pc(index as u32)) {
        Flow::Goto(target) => write < target.index() && target <= pc,
        _ => false,
    };
    (!before[..write].iter().enumerate().any(bypasses)).then_some(Pc(write as u32))
}

fn variable_origin(function: &Function, pc: Pc, reg: Reg) -> Option<Origin> {
    match trace(function, pc, reg)? {
        Source::Named(origin) => Some(origin),
        Source::Computed(..) => None,
    }
}

fn key_name(function: &Function, pc: Pc, key: Rk) -> Vec<u8> {
    let name = match key {
        Rk::Const(id) if matches!(function.constants[id.index()], Constant::Int(0..=255)) => {
            Some(INTEGER_INDEX.to_vec())
        }
        Rk::Const(id) => string(function, id).map(<[u8]>::to_vec),
        Rk::Reg(reg) => variable_origin(function, pc, reg).filter(|key| key.kind == "constant").map(|key| key.name),
    };
    name.unwrap_or_else(|| b"?".to_vec())
}

fn upvalue_origin(function: &Function, upvalue: UpvalueId) -> Origin {
    Origin::new("upvalue", function.upvalues[upvalue.index()].name.as_deref().unwrap_or("?"))
}

fn string(function: &Function, id: ConstId) -> Option<&[u8]> {
    match &function.constants[id.index()] {
        Constant::Str(text) => Some(text),
        _ => None,
    }
}

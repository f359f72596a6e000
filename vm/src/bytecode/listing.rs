//! The listing that `ravi.dumplua` prints: Lua 5.3's layout and names, with Ravi's typed instructions.

use std::fmt::Display;
use std::rc::Rc;

use super::origin::{arith_event, compare_event};
use super::{
    Access, ArithOp, Check, CompareOp, ConstId, Constant, Count, Function, Instr, LoopStep, NumKind, OperandKinds, Pc,
    Reg, Rk, UnaryOp, UpvalueId, UpvalueSource,
};
use crate::number::{self, Number};

/// How many positional items of a constructor one `SETLIST` stores.
pub const ITEMS_PER_BATCH: u8 = 50;

/// Lists `function`, then its nested functions, depth first.
pub fn listing(function: &Function) -> Vec<u8> {
    let mut out = Vec::new();
    list(function, &mut out);
    out
}

/// One instruction as the listing shows it: its name, operands and note.
pub fn describe(function: &Function, pc: Pc) -> String {
    let mut row = Row { function, pc, name: String::new(), operands: Vec::new(), notes: Vec::new() };
    row.fill();
    let text = format!("{:<9}\t{}", row.name, row.operands.join(" "));
    if row.notes.is_empty() { text } else { format!("{text}\t; {}", row.notes.join(" ")) }
}

fn list(function: &Function, out: &mut Vec<u8>) {
    let Function { first_line, last_line, code, constants, locals, upvalues, functions, .. } = function;
    out.extend(if *first_line == 0 { "\nmain <" } else { "\nfunction <" }.bytes());
    out.extend(match function.source.as_deref() {
        Some([b'=' | b'@', name @ ..]) => name,
        Some(_) => b"(string)",
        None => b"?",
    });
    let mut line = |text: String| out.extend(text.bytes().chain([b'\n']));
    line(format!(":{first_line},{last_line}> ({} at {function:p})", counted(code.len(), "", "instruction")));
    let counts = [
        counted(function.params.into(), if function.is_vararg { "+" } else { "" }, "param"),
        counted(function.frame_slots.into(), "", "slot"),
        counted(upvalues.len(), "", "upvalue"),
        counted(locals.len(), "", "local"),
        counted(constants.len(), "", "constant"),
        counted(functions.len(), "", "function"),
    ];
    line(counts.join(", "));
    for pc in (0..code.len() as u32).map(Pc) {
        let source_line = function.line_at(pc).map_or("-".into(), |line| line.to_string());
        line(format!("\t{}\t[{source_line}]\t{}", pc.0 + 1, describe(function, pc)));
    }
    line(format!("constants ({}) for {function:p}:", constants.len()));
    for (index, constant) in constants.iter().enumerate() {
        line(format!("\t{}\t{}", index + 1, show(constant)));
    }
    line(format!("locals ({}) for {function:p}:", locals.len()));
    for (index, local) in locals.iter().enumerate() {
        line(format!("\t{index}\t{}\t{}\t{}", name_or_dash(&local.name), local.start.0 + 1, local.end.0 + 1));
    }
    line(format!("upvalues ({}) for {function:p}:", upvalues.len()));
    for (index, upvalue) in upvalues.iter().enumerate() {
        let (in_stack, source) = match upvalue.source {
            UpvalueSource::Local(reg) => (1, reg.0),
            UpvalueSource::Upvalue(id) => (0, id.0),
        };
        line(format!("\t{index}\t{}\t{in_stack}\t{source}", name_or_dash(&upvalue.name)));
    }
    functions.iter().for_each(|nested| list(nested, out));
}

fn counted(count: usize, mark: &str, noun: &str) -> String {
    format!("{count}{mark} {noun}{}", if count == 1 { "" } else { "s" })
}

fn name_or_dash(name: &Option<Rc<str>>) -> &str {
    name.as_deref().unwrap_or("-")
}

fn show(constant: &Constant) -> String {
    let number = match constant {
        Constant::Nil => return "nil".into(),
        Constant::Bool(value) => return value.to_string(),
        Constant::Str(text) => return format!("\"{}\"", text.iter().copied().map(escape).collect::<String>()),
        Constant::Data(records) => return format!("(data, {} bytes)", records.len()),
        Constant::Int(int) => Number::Int(*int),
        Constant::Float(float) => Number::Float(*float),
    };
    let mut text = Vec::new();
    number::write(number, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

fn escape(byte: u8) -> String {
    match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        0x07..=0x0d => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 0x07)])),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03}"),
    }
}

struct Row<'f> {
    function: &'f Function,
    pc: Pc,
    name: String,
    operands: Vec<String>,
    notes: Vec<String>,
}

impl Row<'_> {
    fn fill(&mut self) -> &mut Self {
        let pc = self.pc;
        match self.function.code[pc.index()] {
            Instr::Move { dst, src } => self.name("MOVE").reg(dst).reg(src),
            Instr::MoveAs { dst, src, check } => self.name("MOVE").name(check_names(check).copy).reg(dst).reg(src),
            Instr::Convert { reg, check: Check::User(name) } => self.name("TOTYPE").reg(reg).constant(name),
            Instr::Convert { reg, check } => self.name("TO").name(check_names(check).convert).reg(reg),
            Instr::LoadK { dst, constant } => self.name("LOADK").reg(dst).constant(constant),
            Instr::LoadBool { dst, value, skip } => self.name("LOADBOOL").reg(dst).flag(value).flag(skip),
            Instr::LoadNil { first, count } => self.name("LOADNIL").reg(first).value(i32::from(count) - 1),
            Instr::LoadZero { dst, kind } => self.name(&format!("LOAD{}Z", letter(kind))).reg(dst),
            Instr::GetUpval { dst, upvalue } => self.name("GETUPVAL").reg(dst).upvalue(upvalue),
            Instr::SetUpval { src, upvalue } => self.name("SETUPVAL").reg(src).upvalue(upvalue),
            Instr::SetUpvalAs { src, upvalue, check } => {
                self.name("SETUPVAL").name(check_names(check).upvalue).reg(src).upvalue(upvalue)
            }
            Instr::GetTabUp { dst, upvalue, key } => self.name("GETTABUP").reg(dst).upvalue(upvalue).constant(key),
            Instr::SetTabUp { upvalue, key, value } => self.name("SETTABUP").upvalue(upvalue).constant(key).rk(value),
            Instr::GetTable { dst, table, key, access } => {
                self.name(&access_name("GET", access)).reg(dst).reg(table).rk(key)
            }
            Instr::SetTable { table, key, value, access } => {
                self.name(&access_name("SET", access)).reg(table).pair(key, value)
            }
            Instr::NewTable { dst, items, fields } => self.name("NEWTABLE").reg(dst).value(items).value(fields),
            Instr::NewArray { dst, kind } => self.name(&format!("NEW_{}ARRAY", letter(kind))).reg(dst),
            Instr::SetList { table, count, offset } => {
                let batch = offset / u32::from(ITEMS_PER_BATCH) + 1;
                self.name("SETLIST").reg(table).value(biased(count).saturating_sub(1)).value(batch).note(batch)
            }
            Instr::Method { dst, table, key, access } => self
                .name(if access == Access::TableField { "TABLE_SELF" } else { "SELF" })
                .reg(dst)
                .reg(table)
                .constant(key),
            Instr::Arith { op, kinds, dst, lhs, rhs } => self.name(&arith_name(op, kinds)).reg(dst).pair(lhs, rhs),
            Instr::Unary { op, dst, src } => self.name(unary_name(op)).reg(dst).reg(src),
            Instr::Concat { dst, first, last } => self.name("CONCAT").reg(dst).reg(first).reg(last),
            Instr::Jump { target } | Instr::TForPrep { call: target, .. } => self.name("JMP").value(0).target(target),
            Instr::Close { first } => self.name("JMP").value(first.index() + 1).target(pc.plus(1)),
            Instr::Compare { op, kinds, expect, lhs, rhs } => {
                self.name(&compare_name(op, kinds)).flag(expect).pair(lhs, rhs)
            }
            Instr::Test { src, expect } => self.name("TEST").reg(src).flag(expect),
            Instr::TestSet { dst, src, expect } => self.name("TESTSET").reg(dst).reg(src).flag(expect),
            Instr::Call { func, args, results } => {
                self.name("CALL").reg(func).value(biased(args)).value(biased(results))
            }
            Instr::TailCall { func, args } => self.name("TAILCALL").reg(func).value(biased(args)).value(0),
            Instr::Return { first, count } => self.name("RETURN").reg(first).value(biased(count)),
            Instr::ForPrep { base, step, exit } => {
                self.name("FORPREP").name(step_suffix(step)).reg(base).target(Pc(exit.0 - 1))
            }
            Instr::ForLoop { base, step, body } => self.name("FORLOOP").name(step_suffix(step)).reg(base).target(body),
            Instr::TForCall { base, results } => self.name("TFORCALL").reg(base).value(results),
            Instr::TForLoop { base, body } => self.name("TFORLOOP").reg(base.plus(2)).target(body),
            Instr::Closure { dst, function } => {
                let address = format!("{:p}", self.function.functions[function as usize]);
                self.name("CLOSURE").reg(dst).value(function).note(address)
            }
            Instr::Vararg { first, count } => self.name("VARARG").reg(first).value(biased(count)),
            Instr::ToClose { reg } => self.name("TBC").reg(reg),
            Instr::Defer { reg } => self.name("DEFER").reg(reg),
        }
    }

    fn name(&mut self, part: &str) -> &mut Self {
        self.name.push_str(part);
        self
    }

    fn value(&mut self, operand: impl Display) -> &mut Self {
        self.operands.push(operand.to_string());
        self
    }

    fn note(&mut self, note: impl Display) -> &mut Self {
        self.notes.push(note.to_string());
        self
    }

    fn reg(&mut self, reg: Reg) -> &mut Self {
        self.value(reg.0)
    }

    fn flag(&mut self, flag: bool) -> &mut Self {
        self.value(u8::from(flag))
    }

    fn constant(&mut self, id: ConstId) -> &mut Self {
        let shown = show(&self.function.constants[id.index()]);
        self.value(-1 - i64::from(id.0)).note(shown)
    }

    fn upvalue(&mut self, id: UpvalueId) -> &mut Self {
        let name = name_or_dash(&self.function.upvalues[id.index()].name);
        self.value(id.0).note(name)
    }

    fn rk(&mut self, operand: Rk) -> &mut Self {
        match operand {
            Rk::Reg(reg) => self.reg(reg),
            Rk::Const(id) => self.constant(id),
        }
    }

    fn pair(&mut self, first: Rk, second: Rk) -> &mut Self {
        match (first, second) {
            (Rk::Reg(_), Rk::Const(_)) => self.note("-").rk(first).rk(second),
            (Rk::Const(_), Rk::Reg(_)) => self.rk(first).rk(second).note("-"),
            _ => self.rk(first).rk(second),
        }
    }

    fn target(&mut self, target: Pc) -> &mut Self {
        self.value(i64::from(target.0) - i64::from(self.pc.0) - 1).note(format!("to {}", target.0 + 1))
    }
}

/// One more than the count, so that 0 can stand for an open list.
fn biased(count: Count) -> u32 {
    match count {
        Count::Fixed(count) => u32::from(count) + 1,
        Count::Open => 0,
    }
}

fn letter(kind: NumKind) -> char {
    match kind {
        NumKind::Int => 'I',
        NumKind::Float => 'F',
    }
}

/// What follows `TO`, `MOVE` and `SETUPVAL`.
struct CheckNames {
    convert: &'static str,
    copy: &'static str,
    upvalue: &'static str,
}

fn check_names(check: Check) -> CheckNames {
    let [convert, copy, upvalue] = match check {
        Check::Number(NumKind::Int) => ["INT", "I", "I"],
        Check::Number(NumKind::Float) => ["FLT", "F", "F"],
        Check::Array(NumKind::Int) => ["IARRAY", "IARRAY", "_IARRAY"],
        Check::Array(NumKind::Float) => ["FARRAY", "FARRAY", "_FARRAY"],
        Check::Table => ["TAB", "TAB", "T"],
        Check::String => ["STRING"; 3],
        Check::Closure => ["CLOSURE"; 3],
        Check::User(_) => ["TYPE"; 3],
    };
    CheckNames { convert, copy, upvalue }
}

fn access_name(verb: &str, access: Access) -> String {
    match access {
        Access::Any => format!("{verb}TABLE"),
        Access::IntKey => format!("{verb}I"),
        Access::Field => format!("{verb}FIELD"),
        Access::TableField => format!("TABLE_{verb}FIELD"),
        Access::Array(kind) => format!("{}ARRAY_{verb}", letter(kind)),
        Access::ArrayExact(kind) => format!("{0}ARRAY_{verb}{0}", letter(kind)),
    }
}

fn arith_name(op: ArithOp, kinds: OperandKinds) -> String {
    let name = arith_event(op).to_ascii_uppercase();
    match (op, kinds) {
        (ArithOp::Add | ArithOp::Sub | ArithOp::Mul | ArithOp::Div, OperandKinds::Known(lhs, rhs)) => {
            format!("{name}{}{}", letter(lhs), letter(rhs))
        }
        (_, OperandKinds::Known(NumKind::Int, NumKind::Int)) if op.is_bitwise() => name + "_II",
        _ => name,
    }
}

fn compare_name(op: CompareOp, kinds: OperandKinds) -> String {
    let name = compare_event(op).to_ascii_uppercase();
    match kinds {
        OperandKinds::Known(lhs, rhs) if lhs == rhs => format!("{name}_{0}{0}", letter(lhs)),
        _ => name,
    }
}

fn unary_name(op: UnaryOp) -> &'static str {
    match op {
        UnaryOp::Neg => "UNM",
        UnaryOp::BitNot => "BNOT",
        UnaryOp::BitNotInt => "BNOT_I",
        UnaryOp::Not => "NOT",
        UnaryOp::Len => "LEN",
    }
}

fn step_suffix(step: LoopStep) -> &'static str {
    match step {
        LoopStep::Unknown => "",
        LoopStep::One => "_I1",
        LoopStep::Positive => "_IP",
    }
}

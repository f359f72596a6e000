//! Expressions as values.

use smallvec::SmallVec;

use super::{Generator, Result};
use crate::bytecode::{
    Access, ArithOp, CompareOp, ConstId, Constant, Count, ITEMS_PER_BATCH, Instr, NumKind, OperandKinds, Reg, Rk,
    UpvalueId,
};
use crate::compiler::tree::{Binary, Call, Constructor, Conversion, Expr, ExprKind, Field, Index, Literal};
use crate::compiler::types::StaticType;
use crate::number::Number;

/// The register that already holds an expression's [`Expr::chained_operand`]. It is the top one.
pub type Chained = Option<Reg>;

/// A field whose table and key have been evaluated.
#[derive(Clone, Copy)]
pub enum Slot {
    OfUpvalue { upvalue: UpvalueId, key: ConstId },
    OfRegister { table: Reg, key: Rk, access: Access },
}

impl Generator<'_, '_, '_> {
    /// Evaluates into a new temporary.
    pub(super) fn push(&mut self, expr: &Expr) -> Result<Reg> {
        match expr.chained_operand() {
            Some(inner) if inner.chained_operand().is_some() => self.push_chain(expr),
            _ => self.push_link(expr, None),
        }
    }

    /// A chain is walked from its far end, so that its length needs no recursion.
    fn push_chain(&mut self, expr: &Expr) -> Result<Reg> {
        let (mut links, mut link) = (SmallVec::<[&Expr; 8]>::new(), expr);
        while let Some(inner) = link.chained_operand().filter(|inner| inner.chained_operand().is_some()) {
            links.push(link);
            link = inner;
        }
        let first = self.push_link(link, None)?;
        links.iter().rev().try_fold(first, |chained, link| self.push_link(link, Some(chained)))
    }

    #[inline(always)]
    fn push_link(&mut self, link: &Expr, chained: Chained) -> Result<Reg> {
        let dst = chained.unwrap_or(self.free);
        self.evaluate_link(link, chained, dst)?;
        self.free = dst;
        self.source_offset = link.end;
        self.reserve(1)
    }

    /// Evaluates into some register: a local's own, or a new temporary.
    pub(super) fn register(&mut self, expr: &Expr) -> Result<Reg> {
        match expr.kind {
            ExprKind::Local(reg, _) | ExprKind::Single(&Expr { kind: ExprKind::Local(reg, _), .. }) => Ok(reg),
            _ => self.push(expr),
        }
    }

    pub(super) fn operand(&mut self, expr: &Expr) -> Result<Rk> {
        match expr.kind {
            ExprKind::Literal(literal) => Ok(Rk::Const(self.constant(literal))),
            _ => self.register(expr).map(Rk::Reg),
        }
    }

    /// Evaluates into `dst`, which is the first free register or a local. A local is written only once nothing can
    /// fail or read it any more.
    pub(super) fn evaluate(&mut self, expr: &Expr, dst: Reg) -> Result<()> {
        let free = self.free;
        self.evaluate_link(expr, None, dst)?;
        self.free = free;
        Ok(())
    }

    fn evaluate_link(&mut self, expr: &Expr, chained: Chained, dst: Reg) -> Result<()> {
        let line = expr.line;
        match expr.kind {
            ExprKind::Literal(literal) => self.load(literal, dst, line),
            ExprKind::Vararg => _ = self.emit(Instr::Vararg { first: dst, count: Count::Fixed(1) }, line),
            ExprKind::Local(src, _) => self.copy(dst, src, line),
            ExprKind::Upvalue(upvalue, _) => _ = self.emit(Instr::GetUpval { dst, upvalue }, line),
            ExprKind::Index(index) => {
                let instr = match self.slot(index, chained)? {
                    Slot::OfUpvalue { upvalue, key } => Instr::GetTabUp { dst, upvalue, key },
                    Slot::OfRegister { table, key, access } => Instr::GetTable { dst, table, key, access },
                };
                self.emit(instr, line);
            }
            ExprKind::Call(call) => {
                let result = self.call(call, chained, Count::Fixed(1))?;
                self.copy(dst, result, line);
            }
            ExprKind::Single(inner) => self.evaluate(inner, dst)?,
            ExprKind::Function(function) => self.closure(function, dst)?,
            ExprKind::Constructor(constructor) => {
                let table = self.constructor(constructor, expr.static_type)?;
                self.copy(dst, table, line);
            }
            ExprKind::Convert(Conversion { operand, target }) => self.evaluate_as(operand, *target, dst)?,
            ExprKind::Unary(op, unary) => {
                let src = self.register(unary.operand)?;
                self.emit(Instr::Unary { op, dst, src }, unary.line);
            }
            ExprKind::Arith(op, binary) => self.arith(op, binary, chained, dst)?,
            ExprKind::Compare(comparison, binary) => self.comparison_value(comparison, binary, chained, dst, line)?,
            ExprKind::Concat(binary) => self.concat(binary, dst)?,
            ExprKind::Logical(op, binary) => self.logical_value(op, binary, dst, line)?,
        }
        Ok(())
    }

    pub(super) fn load(&mut self, literal: Literal, dst: Reg, line: u32) {
        let instr = match literal {
            Literal::Nil => return self.load_nil(dst, 1, line),
            Literal::Bool(value) => Instr::LoadBool { dst, value, skip: false },
            Literal::Number(_) | Literal::Str(_) => Instr::LoadK { dst, constant: self.constant(literal) },
        };
        self.emit(instr, line);
    }

    pub(super) fn operands(&mut self, binary: &Binary, chained: Chained) -> Result<(Rk, Rk)> {
        let lhs = chained.map_or_else(|| self.operand(binary.lhs), |reg| Ok(Rk::Reg(reg)))?;
        Ok((lhs, self.operand(binary.rhs)?))
    }

    fn arith(&mut self, op: ArithOp, binary: &Binary, chained: Chained, dst: Reg) -> Result<()> {
        use NumKind::{Float, Int};
        let (lhs, rhs) = self.operands(binary, chained)?;
        let (kinds, lhs, rhs) = match (op, operand_kinds(binary.lhs, binary.rhs)) {
            (ArithOp::Add | ArithOp::Mul, OperandKinds::Known(Int, Float)) => {
                (OperandKinds::Known(Float, Int), rhs, lhs)
            }
            (_, kinds) if op.is_bitwise() && kinds != OperandKinds::Known(Int, Int) => {
                (OperandKinds::Unknown, lhs, rhs)
            }
            (_, kinds) => (kinds, lhs, rhs),
        };
        let arith = |op| Instr::Arith { op, kinds, dst, lhs, rhs };
        let subtracts_zero = op == ArithOp::Sub
            && matches!(binary.rhs.kind, ExprKind::Literal(Literal::Number(Number::Int(0))))
            && kinds != OperandKinds::Known(Int, Int);
        if !subtracts_zero {
            self.emit(arith(op), binary.line);
            return Ok(());
        }
        // The reference adds the negated constant to a number, so its `-0.0 - 0` is 0.0.
        self.emit(Instr::Compare { op: CompareOp::Eq, kinds, expect: true, lhs, rhs }, binary.line);
        let if_zero = self.jump(binary.line);
        self.emit(arith(op), binary.line);
        let to_end = self.jump(binary.line);
        self.land([if_zero].into_iter().collect());
        self.emit(arith(ArithOp::Add), binary.line);
        self.land([to_end].into_iter().collect());
        Ok(())
    }

    fn concat(&mut self, mut binary: &Binary, dst: Reg) -> Result<()> {
        let first = self.push(binary.lhs)?;
        while let ExprKind::Concat(rest) = binary.rhs.kind {
            self.push(rest.lhs)?;
            binary = rest;
        }
        let last = self.push(binary.rhs)?;
        self.emit(Instr::Concat { dst, first, last }, binary.line);
        Ok(())
    }

    pub(super) fn slot(&mut self, Index { table, key }: &Index, chained: Chained) -> Result<Slot> {
        let access = access(table.static_type, key);
        let (table, key) = match (table.kind, key.string(), chained) {
            (ExprKind::Upvalue(upvalue, _), Some(name), _) => {
                return Ok(Slot::OfUpvalue { upvalue, key: self.string_constant(name) });
            }
            // Like a local, an upvalue is read after its key has been evaluated.
            (ExprKind::Upvalue(..), ..) => {
                let key_operand = self.operand(key)?;
                (self.push(&Expr { line: key.line, ..**table })?, key_operand)
            }
            (.., Some(table)) => (table, self.operand(key)?),
            (.., None) => (self.register(table)?, self.operand(key)?),
        };
        Ok(Slot::OfRegister { table, key, access })
    }

    /// Calls, and gives the register of the first result. That register is left free.
    pub(super) fn call(&mut self, call: &Call, chained: Chained, results: Count) -> Result<Reg> {
        let (func, args) = self.prepare_call(call, chained)?;
        self.emit(Instr::Call { func, args, results }, call.line);
        self.free = func;
        Ok(func)
    }

    /// Pushes the function and its arguments.
    pub(super) fn prepare_call(&mut self, call: &Call, chained: Chained) -> Result<(Reg, Count)> {
        let func = chained.unwrap_or(self.free);
        if let Some(name) = call.method {
            let mut table = chained.map_or_else(|| self.register(call.callee), Ok)?;
            self.free = func;
            self.reserve(2)?;
            // An `__index` handler could assign to the variable, and the receiver is its value from before.
            if self.active.get(table.index()).is_some_and(|active| active.is_volatile) {
                self.emit(Instr::Move { dst: func, src: std::mem::replace(&mut table, func) }, call.callee.line);
            }
            let (key, access) = (self.string_constant(name), field_access(call.callee.static_type));
            self.emit(Instr::Method { dst: func, table, key, access }, call.callee.line);
        } else if chained.is_none() {
            self.push(call.callee)?;
        }
        Ok((func, self.push_list(call.args, func.plus(1))?))
    }

    /// Pushes all the values of a list, and counts the registers from `first` up.
    pub(super) fn push_list(&mut self, values: &[&Expr], first: Reg) -> Result<Count> {
        for (index, value) in values.iter().enumerate() {
            if index + 1 == values.len() && value.is_multi_valued() {
                self.push_several(value, None)?;
                return Ok(Count::Open);
            }
            self.push(value)?;
        }
        Ok(Count::Fixed(self.free.0 - first.0))
    }

    /// Pushes `wanted` values of a call or `...`, or else all of them as an open list.
    pub(super) fn push_several(&mut self, expr: &Expr, wanted: Option<u8>) -> Result<()> {
        let count = wanted.map_or(Count::Open, Count::Fixed);
        match expr.kind {
            ExprKind::Call(call) => _ = self.call(call, None, count)?,
            _ if wanted == Some(0) => {}
            _ => _ = self.emit(Instr::Vararg { first: self.free, count }, expr.line),
        }
        self.source_offset = expr.end;
        self.reserve(wanted.map_or(1, usize::from)).map(drop)
    }

    fn constructor(&mut self, constructor: &Constructor, static_type: StaticType) -> Result<Reg> {
        if let Some(records) = constructor.data {
            return self.data(records, static_type, constructor.last_line);
        }
        let (fields, open_item) = match constructor.fields {
            [fields @ .., Field::Item(last)] if last.is_multi_valued() => (fields, Some(last)),
            fields => (fields, None),
        };
        let table = self.reserve(1)?;
        let items = fields.iter().filter(|field| matches!(field, Field::Item(_))).count() as u32;
        let instr = match static_type {
            StaticType::Array(kind) => Instr::NewArray { dst: table, kind },
            _ => Instr::NewTable { dst: table, items, fields: fields.len() as u32 - items },
        };
        self.emit(instr, constructor.first_line);
        let (mut stored, mut line) = (0, constructor.first_line);
        for field in fields {
            // An array takes its fields strictly in order, where a table lets positional items wait.
            let must_be_next = matches!((static_type, field), (StaticType::Array(_), Field::Keyed { .. }));
            if must_be_next || self.free.0 - table.0 > ITEMS_PER_BATCH {
                self.store_items(table, &mut stored, line);
            }
            match field {
                Field::Item(item) => {
                    self.push(item)?;
                    line = item.line;
                }
                Field::Keyed { key, value } => self.keyed_field(table, static_type, key, value)?,
            }
        }
        if let Some(item) = open_item {
            if self.free.0 - table.0 > ITEMS_PER_BATCH {
                self.store_items(table, &mut stored, line);
            }
            self.push_several(item, None)?;
            self.emit(Instr::SetList { table, count: Count::Open, offset: stored }, constructor.last_line);
        } else {
            self.store_items(table, &mut stored, constructor.last_line);
        }
        Ok(table)
    }

    /// Calls the function that a data constant loads as.
    fn data(&mut self, records: &[u8], static_type: StaticType, line: u32) -> Result<Reg> {
        let (func, constant) = (self.reserve(1)?, ConstId(self.draft.constants.len() as u32));
        self.draft.constants.push(Constant::Data(records.into()));
        self.emit(Instr::LoadK { dst: func, constant }, line);
        if let StaticType::Array(kind) = static_type {
            let dst = self.reserve(1)?;
            self.emit(Instr::NewArray { dst, kind }, line);
        }
        self.emit(Instr::Call { func, args: Count::Fixed(self.free.0 - func.0 - 1), results: Count::Fixed(1) }, line);
        self.free = func.plus(1);
        Ok(func)
    }

    fn keyed_field(&mut self, table: Reg, table_type: StaticType, key: &Expr, value: &Expr) -> Result<()> {
        let free = self.free;
        // A constructor is not an annotated `table`, as far as the names of instructions go.
        let table_type = if table_type == StaticType::Table { StaticType::Unknown } else { table_type };
        let slot = Slot::OfRegister { table, key: self.operand(key)?, access: access(table_type, key) };
        let operand = self.operand(value)?;
        self.store_in_slot(slot, operand, value.num_kind(), value.line);
        self.free = free;
        Ok(())
    }

    /// Stores the items that wait above `table`.
    fn store_items(&mut self, table: Reg, stored: &mut u32, line: u32) {
        let count = self.free.0 - table.0 - 1;
        if count > 0 {
            self.emit(Instr::SetList { table, count: Count::Fixed(count), offset: *stored }, line);
            *stored += u32::from(count);
            self.free = table.plus(1);
        }
    }
}

pub fn operand_kinds(lhs: &Expr, rhs: &Expr) -> OperandKinds {
    lhs.num_kind().zip(rhs.num_kind()).map_or(OperandKinds::Unknown, |(lhs, rhs)| OperandKinds::Known(lhs, rhs))
}

fn access(table: StaticType, key: &Expr) -> Access {
    match (table, key.num_kind()) {
        (StaticType::Array(kind), Some(NumKind::Int)) => Access::Array(kind),
        (_, Some(NumKind::Int)) => Access::IntKey,
        _ if key.string().is_some() => field_access(table),
        _ => Access::Any,
    }
}

fn field_access(table: StaticType) -> Access {
    if table == StaticType::Table { Access::TableField } else { Access::Field }
}

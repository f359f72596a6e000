//! Blocks, loops and the ways out of them.

use super::branch::Jumps;
use super::{Generator, Result};
use crate::bytecode::{Count, Instr, LoopStep, NumKind, Pc, Reg};
use crate::compiler::tree::{Block, Conditional, Expr, ExprKind, ForLoop, Label, Literal, Statement};
use crate::number::Number;

pub struct Loop {
    /// The first register whose local a `break` leaves.
    level: Reg,
    breaks: Jumps,
}

#[derive(Default)]
pub struct LabelState {
    position: Option<Pc>,
    waiting: Jumps,
}

impl Generator<'_, '_, '_> {
    /// Generates a block, and leaves its locals in scope.
    pub(super) fn statements(&mut self, block: Block) -> Result<()> {
        block.statements.iter().try_for_each(|&statement| self.statement(statement))
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let level = self.level();
        self.statements(block)?;
        self.leave_scope(level, block.last_line);
        Ok(())
    }

    fn statement(&mut self, statement: Statement) -> Result<()> {
        match statement {
            Statement::Call(call) => self.push_several(call, Some(0))?,
            Statement::Local { variables, values, line } => self.declare(variables, values, line)?,
            Statement::LocalFunction { variable, function } => {
                let dst = self.reserve(1)?;
                self.closure(function, dst)?;
                self.begin_scope(&[variable], function.last_line);
            }
            Statement::Defer { variable, function } => {
                let reg = self.reserve(1)?;
                self.emit(Instr::Defer { reg }, function.first_line);
                self.closure(function, reg)?;
                self.activate(&[variable]);
            }
            Statement::Assign { targets, values, line } => self.assign(targets, values, line)?,
            Statement::Do(body) => self.block(body)?,
            Statement::If { arms, otherwise } => self.if_statement(arms, otherwise)?,
            Statement::While(node) => self.while_loop(node)?,
            Statement::Repeat(node) => self.repeat_loop(node)?,
            Statement::NumericFor(node) => self.numeric_for(node)?,
            Statement::GenericFor(node) => self.generic_for(node)?,
            Statement::Return { values, line } => self.return_statement(values, line)?,
            Statement::Break { line } => {
                let level = self.innermost_loop().level;
                self.close(level, line);
                let jump = self.jump(line);
                self.innermost_loop().breaks.push(jump);
            }
            Statement::Goto { label, line } => self.goto(label.get(), line),
            Statement::Label { label, line } => self.label(label, line),
        }
        Ok(())
    }

    fn if_statement(&mut self, arms: &[Conditional], otherwise: Option<Block>) -> Result<()> {
        let mut exits = Jumps::new();
        for (index, Conditional { condition, body }) in arms.iter().enumerate() {
            if self.is_plain_break(body) {
                let breaks = self.jump_if(condition, true)?;
                self.innermost_loop().breaks.extend(breaks);
                continue;
            }
            let next_arm = self.jump_if(condition, false)?;
            self.block(*body)?;
            if index + 1 < arms.len() || otherwise.is_some() {
                exits.push(self.jump(body.last_line));
            }
            self.land(next_arm);
        }
        otherwise.map_or(Ok(()), |body| self.block(body))?;
        self.land(exits);
        Ok(())
    }

    fn is_plain_break(&self, body: &Block) -> bool {
        matches!(body.statements, [Statement::Break { .. }])
            && self.loops.last().is_some_and(|innermost| !self.needs_close(innermost.level))
    }

    fn innermost_loop(&mut self) -> &mut Loop {
        self.loops.last_mut().expect("the parser refuses a stray break")
    }

    fn begin_loop(&mut self) {
        self.loops.push(Loop { level: self.level(), breaks: Jumps::new() });
    }

    fn end_loop(&mut self) {
        let innermost = self.loops.pop().expect("a loop is open");
        self.land(innermost.breaks);
    }

    fn while_loop(&mut self, Conditional { condition, body }: &Conditional) -> Result<()> {
        let head = self.target_here();
        let exits = self.jump_if(condition, false)?;
        self.begin_loop();
        self.block(*body)?;
        self.jump_to(head, body.last_line);
        self.land(exits);
        self.end_loop();
        Ok(())
    }

    fn repeat_loop(&mut self, Conditional { condition, body }: &Conditional) -> Result<()> {
        let (head, level) = (self.target_here(), self.level());
        self.begin_loop();
        self.statements(*body)?;
        if self.needs_close(level) {
            let exits = self.jump_if(condition, true)?;
            self.close(level, condition.line);
            self.jump_to(head, condition.line);
            self.land(exits);
        } else {
            let repeats = self.jump_if(condition, false)?;
            self.aim(&repeats, head);
        }
        self.leave_scope(level, condition.line);
        self.end_loop();
        Ok(())
    }

    fn numeric_for(&mut self, node: &ForLoop) -> Result<()> {
        let base = self.free;
        node.values.iter().try_for_each(|value| self.push(value).map(drop))?;
        let step = match (node.values[0].num_kind(), node.values[2].literal()) {
            (Some(NumKind::Int), Some(Literal::Number(Number::Int(1)))) => LoopStep::One,
            (Some(NumKind::Int), Some(Literal::Number(Number::Int(2..)))) => LoopStep::Positive,
            _ => LoopStep::Unknown,
        };
        let prepare = self.for_body(node)?;
        self.emit(Instr::ForLoop { base, step, body: prepare.plus(1) }, node.step_line);
        self.draft.code[prepare.index()] = Instr::ForPrep { base, step, exit: self.target_here() };
        self.end_loop();
        self.deactivate(base);
        Ok(())
    }

    fn generic_for(&mut self, node: &ForLoop) -> Result<()> {
        let base = self.free;
        self.push_adjusted(node.values, node.state.len(), node.values.last().map_or(node.step_line, |last| last.line))?;
        // The iterator is called in the three registers after the loop's state.
        self.free = self.reserve(3)?;
        let prepare = self.for_body(node)?;
        self.draft.code[prepare.index()] = Instr::TForPrep { base, call: self.target_here() };
        self.emit(Instr::TForCall { base, results: node.variables.len() as u8 }, node.step_line);
        self.emit(Instr::TForLoop { base, body: prepare.plus(1) }, node.step_line);
        self.end_loop();
        self.leave_scope(base, node.exit_line);
        Ok(())
    }

    /// Generates the body of a `for` whose state has been pushed, after a placeholder whose position it gives.
    fn for_body(&mut self, node: &ForLoop) -> Result<Pc> {
        self.activate(node.state);
        let prepare = self.jump(node.entry_line);
        self.begin_loop();
        let level = self.reserve(node.variables.len())?;
        self.activate(node.variables);
        self.statements(node.body)?;
        self.leave_scope(level, node.body.last_line);
        Ok(prepare)
    }

    fn return_statement(&mut self, values: &[&Expr], line: u32) -> Result<()> {
        // Handlers run after the results are computed, so they rule out a tail call, and might assign to a local.
        let has_handlers = self.active.iter().any(|active| active.to_be_closed);
        let (first, count) = match values {
            [] => (Reg(0), Count::Fixed(0)),
            [Expr { kind: ExprKind::Call(call), .. }] if !has_handlers => {
                let (func, args) = self.prepare_call(call, None)?;
                self.emit(Instr::TailCall { func, args }, call.line);
                (func, Count::Open)
            }
            [value] if !has_handlers && !value.is_multi_valued() => (self.register(value)?, Count::Fixed(1)),
            _ => (self.free, self.push_list(values, self.free)?),
        };
        self.emit(Instr::Return { first, count }, line);
        self.free = self.level();
        Ok(())
    }

    fn label_state(&mut self, label: Label) -> &mut LabelState {
        let index = label.index as usize;
        if self.labels.len() <= index {
            self.labels.resize_with(index + 1, LabelState::default);
        }
        &mut self.labels[index]
    }

    fn goto(&mut self, label: Label, line: u32) {
        self.close(label.level, line);
        let jump = self.jump(line);
        let state = self.label_state(label);
        match state.position {
            Some(position) => self.aim(&[jump], position),
            None => state.waiting.push(jump),
        }
    }

    fn label(&mut self, label: Label, line: u32) {
        self.leave_scope(label.level, line);
        let here = self.target_here();
        let state = self.label_state(label);
        state.position = Some(here);
        let waiting = std::mem::take(&mut state.waiting);
        self.aim(&waiting, here);
    }
}

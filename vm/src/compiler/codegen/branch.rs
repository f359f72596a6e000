//! Expressions as control flow: conditions, comparisons, `and` and `or`.

use smallvec::SmallVec;

use super::expression::{Chained, operand_kinds};
use super::{Generator, Result};
use crate::bytecode::{Instr, Pc, Reg, UnaryOp};
use crate::compiler::tree::{Binary, Comparison, Expr, ExprKind, Literal, LogicalOp};

/// Jumps that share a target which is not known yet.
pub type Jumps = SmallVec<[Pc; 4]>;

/// When a condition jumps.
#[derive(Clone, Copy)]
struct Exit {
    truth: bool,
    /// Where the condition's value must be after the jump, if it is wanted.
    keep: Option<Reg>,
    /// The line charged with the last test.
    line: u32,
}

impl Generator<'_, '_, '_> {
    /// Gives the jumps that are taken if the truth of `condition` is `truth`. Otherwise control falls through.
    pub(super) fn jump_if(&mut self, condition: &Expr, truth: bool) -> Result<Jumps> {
        let mut jumps = Jumps::new();
        self.branch(condition, Exit { truth, keep: None, line: condition.line }, &mut jumps)?;
        Ok(jumps)
    }

    pub(super) fn logical_value(&mut self, op: LogicalOp, binary: &Binary, dst: Reg, line: u32) -> Result<()> {
        let mut settled = Jumps::new();
        self.left_operands(op, binary, Some(dst), &mut settled)?;
        let is_deferred = matches!(binary.rhs.kind, ExprKind::Literal(_) | ExprKind::Local(..));
        self.evaluate(&Expr { line: if is_deferred { line } else { binary.rhs.line }, ..*binary.rhs }, dst)?;
        self.land(settled);
        Ok(())
    }

    pub(super) fn comparison_value(
        &mut self,
        comparison: Comparison,
        binary: &Binary,
        chained: Chained,
        dst: Reg,
        line: u32,
    ) -> Result<()> {
        let if_true = self.compare(comparison, binary, chained, true)?;
        self.emit(Instr::LoadBool { dst, value: false, skip: true }, line);
        self.land(Jumps::from_slice(&[if_true]));
        self.emit(Instr::LoadBool { dst, value: true, skip: false }, line);
        Ok(())
    }

    fn branch(&mut self, condition: &Expr, exit: Exit, jumps: &mut Jumps) -> Result<()> {
        let free = self.free;
        match (condition.kind, exit.keep) {
            (ExprKind::Literal(literal), _) if literal.is_truthy() != exit.truth => {}
            (ExprKind::Literal(literal), _) => {
                self.constant_tests.push(self.pc());
                jumps.push(self.jump_with(literal, exit));
            }
            (ExprKind::Logical(op, binary), _) if op.decisive() == exit.truth => {
                self.left_operands(op, binary, exit.keep, jumps)?;
                self.branch(binary.rhs, exit, jumps)?;
            }
            (ExprKind::Logical(op, binary), _) => {
                let mut settled = Jumps::new();
                self.left_operands(op, binary, None, &mut settled)?;
                self.branch(binary.rhs, exit, jumps)?;
                self.land(settled);
            }
            (ExprKind::Unary(UnaryOp::Not, unary), None) => {
                self.branch(unary.operand, Exit { truth: !exit.truth, ..exit }, jumps)?;
            }
            (ExprKind::Compare(comparison, binary), None) => {
                jumps.push(self.compare(comparison, binary, None, exit.truth)?)
            }
            (ExprKind::Compare(..) | ExprKind::Unary(UnaryOp::Not, _), Some(_)) => {
                let mut unsettled = Jumps::new();
                self.branch(condition, Exit { truth: !exit.truth, keep: None, ..exit }, &mut unsettled)?;
                jumps.push(self.jump_with(Literal::Bool(exit.truth), exit));
                self.land(unsettled);
            }
            _ => {
                let (src, expect) = (self.register(condition)?, exit.truth);
                let test = match exit.keep {
                    Some(dst) if dst != src => Instr::TestSet { dst, src, expect },
                    _ => Instr::Test { src, expect },
                };
                self.emit(test, exit.line);
                jumps.push(self.jump(exit.line));
            }
        }
        self.free = free;
        Ok(())
    }

    fn jump_with(&mut self, value: Literal, exit: Exit) -> Pc {
        if let Some(dst) = exit.keep {
            self.load(value, dst, exit.line);
        }
        self.jump(exit.line)
    }

    /// Tests all but the last operand of a run of `op`, jumping when one settles the result.
    fn left_operands(&mut self, op: LogicalOp, binary: &Binary, keep: Option<Reg>, settled: &mut Jumps) -> Result<()> {
        let (mut tests, mut link) = (SmallVec::<[(&Expr, u32); 4]>::new(), binary);
        while let ExprKind::Logical(inner_op, inner) = link.lhs.kind
            && inner_op == op
        {
            tests.push((inner.rhs, link.line));
            link = inner;
        }
        tests.push((link.lhs, link.line));
        let truth = op.decisive();
        tests
            .into_iter()
            .rev()
            .try_for_each(|(operand, line)| self.branch(operand, Exit { truth, keep, line }, settled))
    }

    /// Gives the jump that is taken if the comparison's result is `truth`.
    fn compare(&mut self, comparison: Comparison, binary: &Binary, chained: Chained, truth: bool) -> Result<Pc> {
        let Comparison { op, swapped, negated } = comparison;
        let (kinds, lhs, rhs) = match self.operands(binary, chained)? {
            (lhs, rhs) if swapped => (operand_kinds(binary.rhs, binary.lhs), rhs, lhs),
            (lhs, rhs) => (operand_kinds(binary.lhs, binary.rhs), lhs, rhs),
        };
        self.emit(Instr::Compare { op, kinds, expect: truth != negated, lhs, rhs }, binary.line);
        Ok(self.jump(binary.line))
    }
}

/// Sends each of `jumps` that leads to another straight to the last one's target. The `kept` ones are not
/// bypassed, nor is one that heads a loop, so that loops keep their one entrance.
pub fn thread_jumps(code: &mut [Instr], jumps: &[Pc], kept: &mut Jumps) {
    for &jump in jumps {
        match code[jump.index()] {
            Instr::Jump { target } if target <= jump => kept.push(target),
            _ => {}
        }
    }
    kept.sort_unstable();
    // Going backwards, a forward jump finds its successor already threaded.
    for index in jumps.iter().rev().map(|jump| jump.index()) {
        if let Instr::Jump { target } = code[index]
            && let onward @ Instr::Jump { .. } = code[target.index()]
            && kept.binary_search(&target).is_err()
        {
            code[index] = onward;
        }
    }
}

//! The labels of a function, and the jumps that still look for theirs.

use std::cell::Cell;

use hashbrown::HashMap;

use crate::compiler::symbol::{Symbol, Symbols};
use crate::compiler::tree::Label;

#[derive(Default)]
pub struct Labels<'s> {
    pub count: u32,
    /// The visible labels with their lines, and their names in order of declaration.
    visible: HashMap<Symbol, (Label, u32)>,
    names: Vec<Symbol>,
    /// The forward jumps in source order, and by label name the indices of the ones that still wait.
    forward_jumps: Vec<Option<Jump<'s>>>,
    waiting: HashMap<Symbol, Vec<usize>>,
    unresolved: usize,
}

/// How many labels and forward jumps there were when a block began.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    names: usize,
    forward_jumps: usize,
}

enum Jump<'s> {
    Goto(Goto<'s>),
    StrayBreak { line: u32 },
}

pub struct Goto<'s> {
    pub name: Symbol,
    pub line: u32,
    /// Counts the variables in scope both at the `goto` and here.
    pub bindings: usize,
    pub label: &'s Cell<Label>,
}

impl<'s> Labels<'s> {
    pub fn mark(&self) -> Mark {
        Mark { names: self.names.len(), forward_jumps: self.forward_jumps.len() }
    }

    /// Ends the block that began at `mark`, outside which `bindings` variables are in scope.
    pub fn close_block(&mut self, mark: Mark, bindings: usize) {
        for name in self.names.drain(mark.names..) {
            self.visible.remove(&name);
        }
        for jump in &mut self.forward_jumps[mark.forward_jumps..] {
            if let Some(Jump::Goto(goto)) = jump {
                goto.bindings = bindings;
            }
        }
    }

    pub fn note_stray_break(&mut self, line: u32) {
        self.wait(Jump::StrayBreak { line });
    }

    /// Fills in the jump's label if that is visible.
    pub fn note_goto(&mut self, goto: Goto<'s>) {
        if let Some(&(label, _)) = self.visible.get(&goto.name) {
            return goto.label.set(label);
        }
        self.waiting.entry(goto.name).or_default().push(self.forward_jumps.len());
        self.wait(Jump::Goto(goto));
    }

    fn wait(&mut self, jump: Jump<'s>) {
        self.forward_jumps.push(Some(jump));
        self.unresolved += 1;
    }

    /// Adds a label to the block that began at `mark`, and gives the jumps that were waiting for it. The error is the
    /// line of a visible label of the same name.
    pub fn declare(&mut self, name: Symbol, label: Label, line: u32, mark: Mark) -> Result<Vec<Goto<'s>>, u32> {
        if let Some((_, line)) = self.visible.insert(name, (label, line)) {
            return Err(line);
        }
        self.count += 1;
        self.names.push(name);
        let Some(waiting) = self.waiting.get_mut(&name) else { return Ok(Vec::new()) };
        let reached = waiting.drain(waiting.partition_point(|&index| index < mark.forward_jumps)..);
        self.unresolved -= reached.len();
        let gotos = reached.filter_map(|index| match self.forward_jumps[index].take()? {
            Jump::Goto(goto) => Some(goto),
            Jump::StrayBreak { .. } => None,
        });
        Ok(gotos.collect())
    }

    pub fn are_resolved(&self) -> bool {
        self.unresolved == 0
    }

    /// Fails for the first jump that has nowhere to go.
    pub fn check(&self, symbols: &Symbols) -> Result<(), String> {
        match self.forward_jumps.iter().flatten().next() {
            None => Ok(()),
            Some(Jump::StrayBreak { line }) => Err(format!("break outside loop at line {line}")),
            Some(Jump::Goto(Goto { name, line, .. })) => {
                Err(format!("no visible label '{}' for <goto> at line {line}", symbols.name(*name)))
            }
        }
    }
}

//! What is known about a captured variable of the source, over all the cells that it has had.
//!
//! Most variables that hot code captures are declared once, in a main chunk, and soon stop changing. Compiled code
//! assumes so, and the event that ends the assumption invalidates it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::compiled::CodeId;
use crate::heap::Verdict;
use crate::{UpvalueCell, Vm};

/// A forward declaration and a default take two assignments.
const ASSIGNMENTS_UNTIL_VOLATILE: u8 = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Cells {
    #[default]
    None,
    One(UpvalueCell),
    Many,
}

#[derive(Default)]
pub struct Variable {
    cells: Cell<Cells>,
    assignments: Cell<u8>,
    /// Whether the source assigns to it, or the debug library has.
    mutable: Cell<bool>,
    joined: Cell<bool>,
    dependents: RefCell<Vec<CodeId>>,
}

impl Variable {
    pub(crate) fn new(mutable: bool) -> Rc<Self> {
        Rc::new(Self { mutable: Cell::new(mutable), ..Self::default() })
    }

    /// The cell that every closure has for this variable, if there is just one.
    pub fn sole_cell(&self) -> Option<UpvalueCell> {
        if let Cells::One(cell) = self.cells.get() { Some(cell) } else { None }
    }

    #[inline(always)]
    pub fn has_many_cells(&self) -> bool {
        self.cells.get() == Cells::Many
    }

    /// Whether each cell keeps the value that it was made with.
    pub fn is_immutable(&self) -> bool {
        !self.mutable.get()
    }

    /// Whether `debug.upvaluejoin` has made it share a cell with another variable.
    pub fn is_joined(&self) -> bool {
        self.joined.get()
    }

    /// Whether no code assumes anything about the value, so that assignments need no bookkeeping. It stays so.
    #[inline(always)]
    pub fn is_volatile(&self) -> bool {
        self.assignments.get() >= ASSIGNMENTS_UNTIL_VOLATILE
    }

    /// Invalidates `code` when any answer of this variable, or its value while it is not volatile, changes.
    pub fn add_dependent(&self, vm: &Vm, code: CodeId) {
        vm.add_dependent(&mut self.dependents.borrow_mut(), code);
    }
}

impl Vm {
    #[inline]
    pub(crate) fn note_assignment(&mut self, variable: &Variable) {
        if !variable.is_volatile() {
            let surprised = self.invalidate_all(variable.dependents.take(), "an upvalue was assigned");
            variable.assignments.update(|count| count + 1 + u8::from(surprised));
        }
    }

    /// Lets compiled code assign to `variable` freely.
    pub fn make_volatile(&mut self, variable: &Variable) {
        variable.assignments.update(|count| count.max(ASSIGNMENTS_UNTIL_VOLATILE - 1));
        self.note_assignment(variable);
    }

    /// Lets compiled code make cells for `variable` freely.
    pub fn allow_many_cells(&mut self, variable: &Variable) {
        if variable.cells.replace(Cells::Many) != Cells::Many {
            self.invalidate_all(variable.dependents.take(), "a captured local was declared again");
        }
    }

    /// Prepares for a write by the debug library, which may change what the source never does.
    pub(crate) fn note_debug_write(&mut self, variable: &Variable) {
        if !variable.mutable.replace(true) {
            self.invalidate_all(variable.dependents.take(), "the debug library wrote an upvalue");
        }
        self.note_assignment(variable);
    }

    pub(crate) fn note_joined(&mut self, variable: &Variable) {
        if !variable.joined.replace(true) {
            self.note_debug_write(variable);
            self.make_volatile(variable);
            self.allow_many_cells(variable);
            self.invalidate_everything("upvalues were joined");
        }
    }

    #[inline]
    pub(crate) fn note_new_cell(&mut self, variable: &Rc<Variable>, cell: UpvalueCell) {
        match variable.cells.get() {
            Cells::None => {
                variable.cells.set(Cells::One(cell));
                self.sole_variables.push(variable.clone());
            }
            Cells::One(_) => self.allow_many_cells(variable),
            Cells::Many => {}
        }
    }

    /// A variable whose one cell has died is of a function that will run again, if it matters at all.
    pub(crate) fn purge_sole_cells(&mut self, verdict: Verdict) {
        self.sole_variables.retain(|variable| {
            if variable.sole_cell().is_some_and(|cell| verdict.is_dead(cell)) {
                variable.cells.set(Cells::Many);
            }
            !variable.has_many_cells()
        });
    }
}

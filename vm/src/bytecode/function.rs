//! A compiled function and its debug information.

use std::rc::Rc;

use super::{Instr, Pc, Reg, Type, UpvalueId};

/// One function of a chunk.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// The chunk name as given to `load`; `None` when stripped.
    pub source: Option<Rc<[u8]>>,
    /// Both lines are 0 for a main chunk.
    pub first_line: u32,
    pub last_line: u32,
    pub params: u8,
    pub is_vararg: bool,
    /// Every register operand is below this, which is at least 2.
    pub frame_slots: u8,
    pub code: Vec<Instr>,
    /// The source line of each instruction; empty when stripped.
    pub lines: Vec<u32>,
    pub constants: Vec<Constant>,
    /// In order of declaration. Stripping drops only the names, because the collector and the JIT read the rest.
    pub locals: Vec<Local>,
    pub upvalues: Vec<Upvalue>,
    pub functions: Vec<Rc<Function>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Rc<[u8]>),
    /// A function that builds a large table of literals, from the records of `data.rs`.
    Data(Rc<[u8]>),
}

/// A variable that occupies a register, the hidden state of `for` loops included.
#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    pub name: Option<Rc<str>>,
    pub register: Reg,
    /// The first instruction at which the register holds the variable's value.
    pub start: Pc,
    /// One past the last instruction in its scope.
    pub end: Pc,
    pub annotation: Type,
    /// Whether a nested function uses it. After `start`, only `Move` and `MoveAs` write the register of a captured
    /// local, so the VM can tell when it changes.
    pub captured: bool,
    /// Whether any function assigns to it after its declaration.
    pub reassigned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Upvalue {
    pub name: Option<Rc<str>>,
    pub source: UpvalueSource,
    pub annotation: Type,
}

/// Where `Closure` finds an upvalue in the enclosing function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpvalueSource {
    Local(Reg),
    Upvalue(UpvalueId),
}

impl Function {
    /// The variables in scope at `pc`, in register order, each with its index in `locals`.
    pub fn locals_at(&self, pc: Pc) -> impl Iterator<Item = (usize, &Local)> {
        let declared = self.locals.iter().enumerate().take_while(move |(_, local)| local.start <= pc);
        declared.filter(move |(_, local)| pc < local.end)
    }

    /// The size of the function and its lists, without the texts and nested functions that they refer to.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.code)
            + size_of_val(&*self.lines)
            + size_of_val(&*self.constants)
            + size_of_val(&*self.locals)
            + size_of_val(&*self.upvalues)
    }

    pub fn line_at(&self, pc: Pc) -> Option<u32> {
        self.lines.get(pc.index()).copied()
    }
}

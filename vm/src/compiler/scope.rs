//! Name resolution: which variable a name means and which label a `goto` reaches.
//!
//! The parser reports declarations and uses in source order. Errors are bare texts, which it positions.

use std::cell::Cell;

use hashbrown::HashMap;

use super::symbol::{Symbol, Symbols};
use super::tree::{Attribute, Capture, ExprKind, Label, Literal, Storage, Variable};
use crate::bytecode::{Reg, UpvalueId, UpvalueSource};

const MAX_LOCALS: usize = 200;
const MAX_UPVALUES: usize = 255;

#[derive(Default)]
pub struct Scopes<'a> {
    /// The variables in scope, of all the open functions, innermost last.
    bindings: Vec<Binding<'a>>,
    /// For each symbol, the index of the binding that it now means.
    meanings: Vec<Option<u32>>,
    function: FunctionScope<'a>,
    enclosing: Vec<FunctionScope<'a>>,
    /// How many variables the REPL keeps, when compiling one of its entries.
    kept: Option<usize>,
    pub declared: Vec<&'a Variable>,
}

struct Binding<'a> {
    variable: &'a Variable,
    shadowed: Option<u32>,
    /// How many functions enclose the one that declares it.
    depth: usize,
}

#[derive(Default)]
struct FunctionScope<'a> {
    /// 0 for the main function.
    line: u32,
    is_vararg: bool,
    first_binding: usize,
    /// The first register that holds no local.
    level: Reg,
    upvalues: Vec<Capture<'a>>,
    blocks: Vec<BlockScope>,
    loops: u32,
    label_count: u32,
    /// The visible labels with their lines, and their names in order of declaration.
    labels: HashMap<Symbol, (Label, u32)>,
    label_names: Vec<Symbol>,
    /// The forward jumps in source order, and by label name the indices of the ones that still wait.
    forward_jumps: Vec<Option<Jump<'a>>>,
    waiting: HashMap<Symbol, Vec<usize>>,
}

/// How much there was of everything when a block began.
#[derive(Clone, Copy)]
struct BlockScope {
    bindings: usize,
    level: Reg,
    labels: usize,
    forward_jumps: usize,
}

enum Jump<'a> {
    /// `bindings` counts the variables in scope both at the `goto` and here.
    Goto {
        name: Symbol,
        line: u32,
        bindings: usize,
        label: &'a Cell<Label>,
    },
    StrayBreak {
        line: u32,
    },
}

impl<'a> Scopes<'a> {
    /// Starts the main function. For a REPL entry, `outer` gives the variables of earlier entries.
    pub fn open_chunk(&mut self, environment: &'a Variable, outer: Option<Vec<&'a Variable>>) {
        self.function.is_vararg = true;
        self.function.upvalues.push(Capture { variable: environment, source: UpvalueSource::Local(Reg(0)) });
        self.bind_as(environment, Storage::Environment);
        for (index, variable) in outer.iter().flatten().enumerate() {
            self.bind_as(variable, Storage::Entry(index));
        }
        self.kept = outer.map(|outer| outer.len());
        self.function.first_binding = self.bindings.len();
        self.open_block();
    }

    pub fn open_function(&mut self, line: u32) {
        let inner = FunctionScope { line, first_binding: self.bindings.len(), ..FunctionScope::default() };
        self.enclosing.push(std::mem::replace(&mut self.function, inner));
        self.open_block();
    }

    /// Ends a function or the chunk, and gives its upvalues.
    pub fn close_function(&mut self, symbols: &Symbols) -> Result<Vec<Capture<'a>>, String> {
        self.unbind(self.function.first_binding);
        let function = std::mem::replace(&mut self.function, self.enclosing.pop().unwrap_or_default());
        match function.forward_jumps.iter().flatten().next() {
            None => Ok(function.upvalues),
            Some(Jump::StrayBreak { line }) => Err(format!("break outside loop at line {line}")),
            Some(Jump::Goto { name, line, .. }) => {
                Err(format!("no visible label '{}' for <goto> at line {line}", symbols.name(*name)))
            }
        }
    }

    pub fn is_vararg(&self) -> bool {
        self.function.is_vararg
    }

    pub fn make_vararg(&mut self) {
        self.function.is_vararg = true;
    }

    pub fn open_block(&mut self) {
        let function = &mut self.function;
        function.blocks.push(BlockScope {
            bindings: self.bindings.len(),
            level: function.level,
            labels: function.label_names.len(),
            forward_jumps: function.forward_jumps.len(),
        });
    }

    pub fn close_block(&mut self) {
        let function = &mut self.function;
        let block = function.blocks.pop().expect("a block is open");
        function.level = block.level;
        for name in function.label_names.drain(block.labels..) {
            function.labels.remove(&name);
        }
        for jump in &mut function.forward_jumps[block.forward_jumps..] {
            if let Some(Jump::Goto { bindings, .. }) = jump {
                *bindings = block.bindings;
            }
        }
        self.unbind(block.bindings);
    }

    pub fn open_loop(&mut self) {
        self.function.loops += 1;
        self.open_block();
    }

    pub fn close_loop(&mut self) {
        self.function.loops -= 1;
        self.close_block();
    }

    /// Checks that the function can have `count` more locals.
    pub fn check_room(&self, count: usize) -> Result<(), String> {
        if self.bindings.len() - self.function.first_binding + count > MAX_LOCALS {
            return Err(self.function.too_many("local variables", MAX_LOCALS));
        }
        Ok(())
    }

    /// Brings a variable into scope, with its value if that is a compile-time constant.
    pub fn bind(&mut self, variable: &'a Variable, constant: Option<Literal>) -> Result<(), String> {
        let is_top_level = self.enclosing.is_empty() && self.function.blocks.len() == 1;
        match (self.kept, constant) {
            (Some(kept), _) if is_top_level && variable.attribute != Attribute::Deferred => {
                self.bind_as(variable, Storage::Entry(kept + self.declared.len()));
                self.declared.push(variable);
                self.function.capture(variable, None)?;
            }
            (_, Some(literal)) => self.bind_as(variable, Storage::Constant(literal)),
            (_, None) => {
                self.bind_as(variable, Storage::Register(self.function.level));
                self.function.level.0 += 1;
            }
        }
        Ok(())
    }

    fn bind_as(&mut self, variable: &'a Variable, storage: Storage) {
        variable.storage.set(storage);
        let name = variable.name.index();
        if self.meanings.len() <= name {
            self.meanings.resize(name + 1, None);
        }
        let shadowed = self.meanings[name].replace(self.bindings.len() as u32);
        self.bindings.push(Binding { variable, shadowed, depth: self.enclosing.len() });
    }

    fn unbind(&mut self, keep: usize) {
        for binding in self.bindings.drain(keep..).rev() {
            self.meanings[binding.variable.name.index()] = binding.shadowed;
        }
    }

    /// The variable called `name` and how this function reaches it; `None` for a global.
    pub fn resolve(&mut self, name: Symbol) -> Result<Option<(&'a Variable, ExprKind<'a>)>, String> {
        let Some(&Some(index)) = self.meanings.get(name.index()) else { return Ok(None) };
        let Binding { variable, depth, .. } = self.bindings[index as usize];
        let (first_user, mut source) = match variable.storage.get() {
            Storage::Constant(literal) => return Ok(Some((variable, ExprKind::Literal(literal)))),
            Storage::Register(reg) if depth == self.enclosing.len() => {
                return Ok(Some((variable, ExprKind::Local(reg, variable))));
            }
            Storage::Register(reg) => (depth + 1, Some(UpvalueSource::Local(reg))),
            Storage::Environment | Storage::Entry(_) | Storage::Undecided => (0, None),
        };
        variable.captured.set(true);
        if let Some(upvalue) = self.function.find(variable) {
            return Ok(Some((variable, ExprKind::Upvalue(upvalue, variable))));
        }
        for function in &mut self.enclosing[first_user..] {
            source = Some(UpvalueSource::Upvalue(function.capture(variable, source)?));
        }
        Ok(Some((variable, ExprKind::Upvalue(self.function.capture(variable, source)?, variable))))
    }

    pub fn note_break(&mut self, line: u32) {
        if self.function.loops == 0 {
            self.function.forward_jumps.push(Some(Jump::StrayBreak { line }));
        }
    }

    /// Fills in `label`, now or when the label is declared.
    pub fn note_goto(&mut self, name: Symbol, line: u32, label: &'a Cell<Label>) {
        match self.function.labels.get(&name) {
            Some(&(visible, _)) => label.set(visible),
            None => {
                let (function, bindings) = (&mut self.function, self.bindings.len());
                function.waiting.entry(name).or_default().push(function.forward_jumps.len());
                function.forward_jumps.push(Some(Jump::Goto { name, line, bindings, label }));
            }
        }
    }

    pub fn declare_label(
        &mut self,
        name: Symbol,
        line: u32,
        ends_block: bool,
        symbols: &Symbols,
    ) -> Result<Label, String> {
        let function = &mut self.function;
        let block = *function.blocks.last().expect("a block is open");
        let (in_scope, level) =
            if ends_block { (block.bindings, block.level) } else { (self.bindings.len(), function.level) };
        let declared = Label { index: function.label_count, level };
        let text = symbols.name(name);
        if let Some((_, line)) = function.labels.insert(name, (declared, line)) {
            return Err(format!("label '{text}' already defined on line {line}"));
        }
        function.label_count += 1;
        function.label_names.push(name);
        let Some(waiting) = function.waiting.get_mut(&name) else { return Ok(declared) };
        for index in waiting.drain(waiting.partition_point(|&index| index < block.forward_jumps)..) {
            let Some(Jump::Goto { line, bindings, label, .. }) = function.forward_jumps[index].take() else { continue };
            if bindings < in_scope {
                let local = symbols.name(self.bindings[bindings].variable.name);
                return Err(format!("<goto {text}> at line {line} jumps into the scope of local '{local}'"));
            }
            label.set(declared);
        }
        Ok(declared)
    }
}

impl<'a> FunctionScope<'a> {
    fn find(&self, variable: &Variable) -> Option<UpvalueId> {
        let index = self.upvalues.iter().position(|capture| std::ptr::eq(capture.variable, variable))?;
        Some(UpvalueId(index as u8))
    }

    /// The upvalue for `variable`, added if need be. The main function's have no source: the loader supplies them.
    fn capture(&mut self, variable: &'a Variable, source: Option<UpvalueSource>) -> Result<UpvalueId, String> {
        if let Some(upvalue) = self.find(variable) {
            return Ok(upvalue);
        }
        if self.upvalues.len() == MAX_UPVALUES {
            return Err(self.too_many("upvalues", MAX_UPVALUES));
        }
        let index = self.upvalues.len() as u8;
        self.upvalues.push(Capture { variable, source: source.unwrap_or(UpvalueSource::Local(Reg(index))) });
        Ok(UpvalueId(index))
    }

    fn too_many(&self, what: &str, limit: usize) -> String {
        match self.line {
            0 => format!("too many {what} (limit is {limit}) in main function"),
            line => format!("too many {what} (limit is {limit}) in function at line {line}"),
        }
    }
}

//! Name resolution: which variable a name means and which label a `goto` reaches.
//!
//! The parser reports declarations and uses in source order. Errors are bare texts, which it positions.

mod labels;

use std::cell::Cell;

use smallvec::SmallVec;

use super::symbol::{Symbol, Symbols};
use super::tree::{Attribute, Capture, Label, Literal, Storage, Variable};
use crate::bytecode::{Reg, UpvalueId, UpvalueSource};
use labels::{Goto, Labels};

const MAX_LOCALS: usize = 200;
const MAX_UPVALUES: usize = 255;

pub struct Scopes<'s> {
    /// The variables in scope, of all the open functions, innermost last.
    bindings: Vec<Binding<'s>>,
    /// For each symbol, the index of the binding that it now means.
    meanings: Vec<Option<u32>>,
    /// The open functions and blocks, innermost last.
    functions: Vec<FunctionScope<'s>>,
    blocks: Vec<BlockScope>,
    /// How many variables the REPL keeps, when compiling one of its entries.
    kept: Option<usize>,
    pub declared: Vec<&'s Variable>,
}

struct Binding<'s> {
    variable: &'s Variable,
    shadowed: Option<u32>,
    /// How many functions enclose the one that declares it.
    depth: u32,
}

#[derive(Default)]
struct FunctionScope<'s> {
    /// 0 for the main function.
    line: u32,
    is_vararg: bool,
    first_binding: usize,
    /// The first register that holds no local.
    level: Reg,
    upvalues: SmallVec<[Capture<'s>; 4]>,
    loops: u32,
    /// Few functions have any.
    labels: Option<Box<Labels<'s>>>,
}

/// How much there was of everything when a block began.
#[derive(Clone, Copy)]
struct BlockScope {
    bindings: usize,
    level: Reg,
    labels: labels::Mark,
}

impl<'s> Scopes<'s> {
    /// Starts the main function. For a REPL entry, `outer` gives the variables of earlier entries.
    #[inline(always)]
    pub fn new(environment: &'s Variable, outer: Option<Vec<&'s Variable>>, expected_symbols: usize) -> Self {
        let mut scopes = Self {
            bindings: Vec::with_capacity(16),
            meanings: vec![None; expected_symbols],
            functions: Vec::with_capacity(2),
            blocks: Vec::with_capacity(8),
            kept: outer.as_ref().map(Vec::len),
            declared: Vec::new(),
        };
        let first_binding = 1 + scopes.kept.unwrap_or(0);
        scopes.functions.push(FunctionScope { is_vararg: true, first_binding, ..FunctionScope::default() });
        scopes.function_mut().upvalues.push(Capture { variable: environment, source: UpvalueSource::Local(Reg(0)) });
        scopes.bind_as(environment, Storage::Environment);
        for (index, variable) in outer.iter().flatten().enumerate() {
            scopes.bind_as(variable, Storage::Entry(index));
        }
        scopes.open_block();
        scopes
    }

    fn function(&self) -> &FunctionScope<'s> {
        self.functions.last().expect("the main function stays open")
    }

    fn function_mut(&mut self) -> &mut FunctionScope<'s> {
        self.functions.last_mut().expect("the main function stays open")
    }

    fn depth(&self) -> u32 {
        self.functions.len() as u32 - 1
    }

    pub fn open_function(&mut self, line: u32) {
        self.functions.push(FunctionScope { line, first_binding: self.bindings.len(), ..FunctionScope::default() });
        self.open_block();
    }

    pub fn close_function(&mut self) {
        self.close_block();
        self.functions.truncate(self.depth() as usize);
    }

    pub fn upvalues(&self) -> &[Capture<'s>] {
        &self.function().upvalues
    }

    /// The variables that the function has in scope.
    pub fn locals(&self) -> impl Iterator<Item = &'s Variable> {
        self.bindings[self.function().first_binding..].iter().map(|binding| binding.variable)
    }

    pub fn is_vararg(&self) -> bool {
        self.function().is_vararg
    }

    pub fn make_vararg(&mut self) {
        self.function_mut().is_vararg = true;
    }

    pub fn open_block(&mut self) {
        let FunctionScope { level, labels, .. } = self.function();
        let labels = labels.as_deref().map(Labels::mark).unwrap_or_default();
        self.blocks.push(BlockScope { bindings: self.bindings.len(), level: *level, labels });
    }

    pub fn close_block(&mut self) {
        let block = self.blocks.pop().expect("a block is open");
        let function = self.function_mut();
        function.level = block.level;
        if let Some(labels) = &mut function.labels {
            labels.close_block(block.labels, block.bindings);
        }
        for binding in self.bindings[block.bindings..].iter().rev() {
            self.meanings[binding.variable.name.index()] = binding.shadowed;
        }
        self.bindings.truncate(block.bindings);
    }

    pub fn open_loop(&mut self) {
        self.function_mut().loops += 1;
        self.open_block();
    }

    pub fn close_loop(&mut self) {
        self.function_mut().loops -= 1;
        self.close_block();
    }

    /// Checks that the function can have `count` more locals.
    #[inline]
    pub fn check_room(&self, count: usize) -> Result<(), String> {
        if self.bindings.len() - self.function().first_binding + count > MAX_LOCALS {
            return Err(self.function().too_many("local variables", MAX_LOCALS));
        }
        Ok(())
    }

    /// Brings a variable into scope, with its value if that is a compile-time constant.
    #[inline]
    pub fn bind(&mut self, variable: &'s Variable, constant: Option<Literal>) -> Result<(), String> {
        match (self.kept, constant) {
            (Some(kept), _) if self.blocks.len() == 1 && variable.attribute != Attribute::Deferred => {
                self.bind_as(variable, Storage::Entry(kept + self.declared.len()));
                self.declared.push(variable);
                self.function_mut().capture(variable, None)?;
            }
            (_, Some(literal)) => self.bind_as(variable, Storage::Constant(literal)),
            (_, None) => {
                self.bind_as(variable, Storage::Register(self.function().level));
                self.function_mut().level.0 += 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn bind_as(&mut self, variable: &'s Variable, storage: Storage) {
        variable.storage.set(storage);
        let name = variable.name.index();
        if self.meanings.len() <= name {
            self.meanings.resize(name + 1, None);
        }
        let shadowed = self.meanings[name].replace(self.bindings.len() as u32);
        self.bindings.push(Binding { variable, shadowed, depth: self.depth() });
    }

    /// The variable called `name`, and how many functions out from this one it is declared; `None` for a global.
    #[inline(always)]
    pub fn resolve(&self, name: Symbol) -> Option<(&'s Variable, u32)> {
        let binding = &self.bindings[(*self.meanings.get(name.index())?)? as usize];
        Some((binding.variable, self.depth() - binding.depth))
    }

    /// The upvalue through which this function reaches a variable that is declared `distance` functions out.
    #[inline(always)]
    pub fn upvalue(&mut self, variable: &'s Variable, distance: u32) -> Result<UpvalueId, String> {
        // The same function is likely to have asked last.
        let guess = variable.latest_upvalue.get();
        match self.upvalues().get(guess.index()) {
            Some(capture) if std::ptr::eq(capture.variable, variable) => Ok(guess),
            _ => self.capture(variable, distance).inspect(|&upvalue| variable.latest_upvalue.set(upvalue)),
        }
    }

    fn capture(&mut self, variable: &'s Variable, distance: u32) -> Result<UpvalueId, String> {
        variable.captured.set(true);
        let depth = self.depth() as usize;
        let (first_user, mut source) = match variable.storage.get() {
            Storage::Register(reg) => (depth + 1 - distance as usize, Some(UpvalueSource::Local(reg))),
            _ => (0, None),
        };
        for function in &mut self.functions[first_user..depth] {
            source = Some(UpvalueSource::Upvalue(function.capture(variable, source)?));
        }
        self.function_mut().capture(variable, source)
    }

    fn labels(&mut self) -> &mut Labels<'s> {
        self.function_mut().labels.get_or_insert_default()
    }

    pub fn note_break(&mut self, line: u32) {
        if self.function().loops == 0 {
            self.labels().note_stray_break(line);
        }
    }

    /// Fills in `label`, now or when the label is declared.
    pub fn note_goto(&mut self, name: Symbol, line: u32, label: &'s Cell<Label>) {
        let bindings = self.bindings.len();
        self.labels().note_goto(Goto { name, line, bindings, label });
    }

    pub fn declare_label(
        &mut self,
        name: Symbol,
        line: u32,
        ends_block: bool,
        symbols: &Symbols,
    ) -> Result<Label, String> {
        let block = *self.blocks.last().expect("a block is open");
        let (in_scope, level) =
            if ends_block { (block.bindings, block.level) } else { (self.bindings.len(), self.function().level) };
        let (declared, text) = (Label { index: self.labels().count, level }, symbols.name(name));
        let gotos = self.labels().declare(name, declared, line, block.labels);
        let gotos = gotos.map_err(|line| format!("label '{text}' already defined on line {line}"))?;
        for Goto { line, bindings, label, .. } in gotos {
            if bindings < in_scope {
                let local = symbols.name(self.bindings[bindings].variable.name);
                return Err(format!("<goto {text}> at line {line} jumps into the scope of local '{local}'"));
            }
            label.set(declared);
        }
        Ok(declared)
    }

    /// Whether every jump of the function so far knows where it goes.
    pub fn jumps_are_resolved(&self) -> bool {
        self.function().labels.as_deref().is_none_or(Labels::are_resolved)
    }

    /// Checks the same at the function's end.
    #[inline]
    pub fn check_jumps(&self, symbols: &Symbols) -> Result<(), String> {
        self.function().labels.as_ref().map_or(Ok(()), |labels| labels.check(symbols))
    }
}

impl<'s> FunctionScope<'s> {
    /// The upvalue for `variable`, added if need be. The main function's have no source: the loader supplies them.
    fn capture(&mut self, variable: &'s Variable, source: Option<UpvalueSource>) -> Result<UpvalueId, String> {
        if let Some(upvalue) = Capture::find(&self.upvalues, variable) {
            return Ok(upvalue);
        }
        if self.upvalues.len() == MAX_UPVALUES {
            return Err(self.too_many("upvalues", MAX_UPVALUES));
        }
        let index = self.upvalues.len() as u8;
        self.upvalues.push(Capture { variable, source: source.unwrap_or(UpvalueSource::Local(Reg(index))) });
        Ok(UpvalueId(index))
    }

    #[cold]
    fn too_many(&self, what: &str, limit: usize) -> String {
        match self.line {
            0 => format!("too many {what} (limit is {limit}) in main function"),
            line => format!("too many {what} (limit is {limit}) in function at line {line}"),
        }
    }
}

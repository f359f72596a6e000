//! The tree to bytecode. This file has a function's state: its code, constants, registers and locals.
//!
//! Registers are a stack: the locals in scope, then temporaries up to `free`. Between statements there are no
//! temporaries.

mod assignment;
mod branch;
mod expression;
mod statement;

use std::rc::Rc;

use hashbrown::HashMap;

use super::error::{FaultKind, Result};
use super::lexer::Lexer;
use super::symbol::Symbol;
use super::token::Token;
use super::tree::{self, Attribute, Capture, Literal, Variable};
use super::types::Annotation;
use crate::bytecode::{Check, ConstId, Constant, Count, Function, Instr, Local, Pc, Reg, Upvalue};
use crate::number::Number;
use branch::Jumps;
use statement::{LabelState, Loop};

const MAX_FRAME_SLOTS: usize = 254;

pub fn generate(main: &tree::Function, lexer: &mut Lexer, chunk_name: &[u8]) -> Result<Rc<Function>> {
    let (strings, names) = (vec![None; lexer.symbols.len()], HashMap::new());
    Generator::function(main, &mut Chunk { lexer, name: chunk_name.into(), strings, names })
}

/// What the functions of a chunk share.
struct Chunk<'c, 's> {
    lexer: &'c mut Lexer<'s>,
    name: Rc<[u8]>,
    /// By symbol, so that equal literals are one allocation.
    strings: Vec<Option<Rc<[u8]>>>,
    names: HashMap<Symbol, Rc<str>>,
}

struct Generator<'g, 'c, 's> {
    chunk: &'g mut Chunk<'c, 's>,
    captures: &'g [Capture<'g>],
    output: Function,
    constant_ids: HashMap<ConstantKey, ConstId>,
    /// The locals in scope, by register.
    active: Vec<Active>,
    free: Reg,
    /// Where the latest expression ends in the source, for the error about registers.
    source_offset: u32,
    /// The latest position that a jump may lead to.
    last_target: Pc,
    /// Jumps that stand for a constant condition, whose line a hook must still see.
    constant_tests: Jumps,
    loops: Vec<Loop>,
    labels: Vec<LabelState>,
}

struct Active {
    /// An index into the function's locals.
    local: usize,
    captured: bool,
    to_be_closed: bool,
}

/// A constant by its bits, since `0`, `0.0` and `-0.0` are equal but not interchangeable.
#[derive(PartialEq, Eq, Hash)]
enum ConstantKey {
    Nil,
    Bool(bool),
    Int(i64),
    Float(u64),
    Str(Symbol),
}

impl Chunk<'_, '_> {
    fn name_of(&mut self, variable: &Variable) -> Option<Rc<str>> {
        let name = self.names.entry(variable.name).or_insert_with(|| self.lexer.symbols.name(variable.name).into());
        Some(name.clone())
    }

    fn string(&mut self, symbol: Symbol) -> Rc<[u8]> {
        self.strings[symbol.index()].get_or_insert_with(|| self.lexer.symbols.text(symbol).into()).clone()
    }
}

impl<'g, 'c, 's> Generator<'g, 'c, 's> {
    fn function(function: &tree::Function<'g>, chunk: &'g mut Chunk<'c, 's>) -> Result<Rc<Function>> {
        let mut generator = Self::new(function, chunk);
        generator.reserve(function.params.len())?;
        generator.activate(function.params);
        for (index, param) in function.params.iter().enumerate() {
            generator.convert(Reg(index as u8), param.annotation, param.line);
        }
        generator.statements(function.body)?;
        generator.emit(Instr::Return { first: Reg(0), count: Count::Fixed(0) }, function.last_line);
        generator.deactivate(Reg(0));
        branch::thread_jumps(&mut generator.output.code, generator.constant_tests);
        Ok(Rc::new(generator.output))
    }

    fn new(function: &tree::Function<'g>, chunk: &'g mut Chunk<'c, 's>) -> Self {
        let upvalues = function.upvalues.iter().map(|capture| Upvalue {
            name: chunk.name_of(capture.variable),
            source: capture.source,
            annotation: capture.variable.annotation.to_type(&chunk.lexer.symbols),
        });
        let output = Function {
            upvalues: upvalues.collect(),
            source: Some(chunk.name.clone()),
            first_line: function.first_line,
            last_line: if function.first_line == 0 { 0 } else { function.last_line },
            params: function.params.len() as u8,
            is_vararg: function.is_vararg,
            frame_slots: 2,
            code: Vec::new(),
            lines: Vec::new(),
            constants: Vec::new(),
            locals: Vec::new(),
            functions: Vec::new(),
        };
        let (constant_ids, active, free, source_offset, last_target, constant_tests, loops, labels) =
            Default::default();
        Self {
            chunk,
            captures: function.upvalues,
            output,
            constant_ids,
            active,
            free,
            source_offset,
            last_target,
            constant_tests,
            loops,
            labels,
        }
    }

    fn closure(&mut self, function: &tree::Function, dst: Reg) -> Result<()> {
        let index = self.output.functions.len() as u32;
        self.output.functions.push(Generator::function(function, self.chunk)?);
        self.emit(Instr::Closure { dst, function: index }, function.last_line);
        Ok(())
    }

    fn pc(&self) -> Pc {
        Pc(self.output.code.len() as u32)
    }

    fn emit(&mut self, instr: Instr, line: u32) -> Pc {
        let pc = self.pc();
        self.output.code.push(instr);
        self.output.lines.push(line);
        pc
    }

    fn copy(&mut self, dst: Reg, src: Reg, line: u32) {
        if dst != src {
            self.emit(Instr::Move { dst, src }, line);
        }
    }

    /// Clears registers that are already known to fit the frame, by extending the previous instruction if possible.
    fn load_nil(&mut self, first: Reg, count: u8, line: u32) {
        let may_extend = self.last_target < self.pc() && self.is_temporary(first);
        match self.output.code.last_mut() {
            Some(Instr::LoadNil { first: earlier, count: total }) if may_extend && earlier.plus(*total) == first => {
                *total += count;
            }
            _ => _ = self.emit(Instr::LoadNil { first, count }, line),
        }
    }

    fn constant(&mut self, literal: Literal) -> ConstId {
        let key = match literal {
            Literal::Nil => ConstantKey::Nil,
            Literal::Bool(value) => ConstantKey::Bool(value),
            Literal::Number(Number::Int(int)) => ConstantKey::Int(int),
            Literal::Number(Number::Float(float)) => ConstantKey::Float(float.to_bits()),
            Literal::Str(symbol) => ConstantKey::Str(symbol),
        };
        *self.constant_ids.entry(key).or_insert_with(|| {
            self.output.constants.push(match literal {
                Literal::Nil => Constant::Nil,
                Literal::Bool(value) => Constant::Bool(value),
                Literal::Number(Number::Int(int)) => Constant::Int(int),
                Literal::Number(Number::Float(float)) => Constant::Float(float),
                Literal::Str(symbol) => Constant::Str(self.chunk.string(symbol)),
            });
            ConstId(self.output.constants.len() as u32 - 1)
        })
    }

    fn check_for(&mut self, annotation: Annotation) -> Option<Check> {
        Some(match annotation {
            Annotation::Any => return None,
            Annotation::Number(kind) => Check::Number(kind),
            Annotation::Array(kind) => Check::Array(kind),
            Annotation::Table => Check::Table,
            Annotation::String => Check::String,
            Annotation::Closure => Check::Closure,
            Annotation::User(name) => Check::User(self.constant(Literal::Str(name))),
        })
    }

    fn convert(&mut self, reg: Reg, annotation: Annotation, line: u32) {
        if let Some(check) = self.check_for(annotation) {
            self.emit(Instr::Convert { reg, check }, line);
        }
    }

    /// Takes `count` registers from the top of the stack, and gives the first.
    fn reserve(&mut self, count: usize) -> Result<Reg> {
        let (first, slots) = (self.free, self.free.index() + count);
        if slots > MAX_FRAME_SLOTS {
            self.chunk.lexer.rewind(self.source_offset as usize)?;
            if self.chunk.lexer.token == Token::Comma {
                self.chunk.lexer.advance()?;
            }
            let fault = self.chunk.lexer.fault_near_token("function or expression needs too many registers");
            return Err(fault.of_kind(FaultKind::Invalid));
        }
        self.free = Reg(slots as u8);
        self.output.frame_slots = self.output.frame_slots.max(self.free.0);
        Ok(first)
    }

    /// The first register that holds no local.
    fn level(&self) -> Reg {
        Reg(self.active.len() as u8)
    }

    fn is_temporary(&self, reg: Reg) -> bool {
        reg >= self.level()
    }

    /// Starts the scope of variables whose values are the lowest temporaries.
    fn activate(&mut self, variables: &[&Variable]) {
        for variable in variables {
            let local = Local {
                name: self.chunk.name_of(variable),
                register: self.level(),
                start: self.pc(),
                end: self.pc(),
                annotation: variable.annotation.to_type(&self.chunk.lexer.symbols),
                captured: variable.captured.get(),
                reassigned: variable.reassigned.get(),
            };
            let to_be_closed = matches!(variable.attribute, Attribute::Close | Attribute::Deferred);
            self.active.push(Active { local: self.output.locals.len(), captured: local.captured, to_be_closed });
            self.output.locals.push(local);
        }
    }

    /// Ends the scope of the locals from `level` up.
    fn deactivate(&mut self, level: Reg) {
        let end = self.pc();
        for active in self.active.drain(level.index()..) {
            self.output.locals[active.local].end = end;
        }
        self.free = level;
    }

    fn needs_close(&self, level: Reg) -> bool {
        self.active[level.index()..].iter().any(|active| active.captured || active.to_be_closed)
    }

    /// Closes the locals from `level` up, on a path that leaves their scope. They stay in scope for this instruction,
    /// so the collector sees them while handlers run.
    fn close(&mut self, level: Reg, line: u32) {
        if self.needs_close(level) {
            self.emit(Instr::Close { first: level }, line);
        }
    }

    fn leave_scope(&mut self, level: Reg, line: u32) {
        self.close(level, line);
        self.deactivate(level);
    }

    /// Emits a jump whose target is to be set.
    fn jump(&mut self, line: u32) -> Pc {
        self.emit(Instr::Jump { target: Pc(0) }, line)
    }

    /// The position of the next instruction, as the target of a jump.
    fn target_here(&mut self) -> Pc {
        self.last_target = self.pc();
        self.last_target
    }

    fn aim(&mut self, jumps: &[Pc], target: Pc) {
        for jump in jumps {
            self.output.code[jump.index()] = Instr::Jump { target };
        }
    }

    fn land(&mut self, jumps: Jumps) {
        if !jumps.is_empty() {
            let here = self.target_here();
            self.aim(&jumps, here);
        }
    }
}

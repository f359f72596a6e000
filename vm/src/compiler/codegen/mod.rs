//! The tree to bytecode. This file has a function's state: its code, constants, registers and locals.
//!
//! Registers are a stack: the locals in scope, then temporaries up to `free`. Between statements there are no
//! temporaries.

mod assignment;
mod branch;
mod draft;
mod expression;
mod main_function;
mod statement;

use std::rc::Rc;

use smallvec::SmallVec;

use super::parser::ChunkParser;
use super::symbol::Symbol;
use super::tree::{self, Attribute, Capture, Literal, Variable};
use super::types::Annotation;
use crate::bytecode::{Check, ConstId, Constant, Count, Function, Instr, Local, Pc, Reg, Type, Upvalue};
use crate::number::Number;
use branch::Jumps;
use draft::{ConstantKey, Draft};
pub use main_function::generate;
use statement::{LabelState, Loop};

const MAX_FRAME_SLOTS: usize = 254;

/// The only way to fail. It has no fields, so that results travel in registers: the chunk has the place.
struct OutOfRegisters;

type Result<T> = std::result::Result<T, OutOfRegisters>;

/// What the functions of a chunk share.
struct Chunk<'c, 's> {
    parser: &'c mut ChunkParser<'s>,
    name: Rc<[u8]>,
    /// By symbol, so that equal literals and names are one allocation.
    texts: Vec<Texts>,
    finished_bytes: usize,
    /// Where in the source the registers ran out.
    overflow_offset: u32,
}

#[derive(Default)]
struct Texts {
    string: Option<Rc<[u8]>>,
    name: Option<Rc<str>>,
}

struct Generator<'g, 'c, 's> {
    chunk: &'g mut Chunk<'c, 's>,
    draft: Box<Draft>,
    frame_slots: usize,
    /// The locals in scope, by register.
    active: SmallVec<[Active; 12]>,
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

#[derive(Clone, Copy)]
struct Active {
    /// An index into the function's locals.
    local: u32,
    captured: bool,
    /// A call can change it.
    is_volatile: bool,
    to_be_closed: bool,
}

impl Chunk<'_, '_> {
    #[inline(always)]
    fn name_of(&mut self, variable: &Variable) -> Option<Rc<str>> {
        let name = &mut self.texts[variable.name.index()].name;
        Some(name.get_or_insert_with(|| self.parser.lexer.symbols.name(variable.name).into()).clone())
    }

    #[inline(always)]
    fn string(&mut self, symbol: Symbol) -> &Rc<[u8]> {
        self.texts[symbol.index()].string.get_or_insert_with(|| self.parser.lexer.symbols.text(symbol).into())
    }

    #[inline(always)]
    fn type_of(&self, variable: &Variable) -> Type {
        variable.annotation.to_type(&self.parser.lexer.symbols)
    }
}

impl<'g, 'c, 's> Generator<'g, 'c, 's> {
    #[inline(always)]
    fn new(chunk: &'g mut Chunk<'c, 's>) -> Self {
        let draft = Draft::new();
        Self {
            chunk,
            draft,
            frame_slots: 2,
            active: SmallVec::new(),
            free: Reg(0),
            source_offset: 0,
            last_target: Pc(0),
            constant_tests: Jumps::new(),
            loops: Vec::new(),
            labels: Vec::new(),
        }
    }

    fn closure(&mut self, function: &tree::Function, dst: Reg) -> Result<()> {
        let mut nested = Generator::new(self.chunk);
        nested.reserve(function.params.len())?;
        nested.activate(function.params);
        for (index, param) in function.params.iter().enumerate() {
            nested.convert(Reg(index as u8), param.annotation, param.line);
        }
        nested.statements(function.body)?;
        let (index, output) = (self.draft.functions.len() as u32, nested.finish(function));
        nested.draft.recycle();
        self.draft.functions.push(output);
        self.emit(Instr::Closure { dst, function: index }, function.last_line);
        Ok(())
    }

    #[inline(always)]
    fn finish(&mut self, function: &tree::Function) -> Rc<Function> {
        self.emit(Instr::Return { first: Reg(0), count: Count::Fixed(0) }, function.last_line);
        self.deactivate(Reg(0));
        let Self { chunk, draft, frame_slots, constant_tests, .. } = self;
        branch::thread_jumps(&mut draft.code, &draft.jumps, constant_tests);
        let upvalues = function.upvalues.iter().map(|&Capture { variable, source }| Upvalue {
            name: chunk.name_of(variable),
            source,
            annotation: chunk.type_of(variable),
        });
        let output = Rc::new(Function {
            upvalues: upvalues.collect(),
            source: Some(chunk.name.clone()),
            first_line: function.first_line,
            last_line: if function.first_line == 0 { 0 } else { function.last_line },
            params: function.params.len() as u8,
            is_vararg: function.is_vararg,
            frame_slots: *frame_slots as u8,
            code: draft::take(&mut draft.code),
            lines: draft::take(&mut draft.lines),
            constants: draft::take(&mut draft.constants),
            locals: draft::take(&mut draft.locals),
            functions: draft::take(&mut draft.functions),
        });
        chunk.finished_bytes += output.bytes();
        output
    }

    fn pc(&self) -> Pc {
        Pc(self.draft.code.len() as u32)
    }

    #[inline(always)]
    fn emit(&mut self, instr: Instr, line: u32) -> Pc {
        let pc = self.pc();
        self.draft.code.push(instr);
        self.draft.lines.push(line);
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
        match self.draft.code.last_mut() {
            Some(Instr::LoadNil { first: earlier, count: total }) if may_extend && earlier.plus(*total) == first => {
                *total += count;
            }
            _ => _ = self.emit(Instr::LoadNil { first, count }, line),
        }
    }

    #[inline(always)]
    fn constant(&mut self, literal: Literal) -> ConstId {
        match literal {
            Literal::Nil => self.scalar_constant(Constant::Nil),
            Literal::Bool(value) => self.scalar_constant(Constant::Bool(value)),
            Literal::Number(Number::Int(int)) => self.scalar_constant(Constant::Int(int)),
            Literal::Number(Number::Float(float)) => self.scalar_constant(Constant::Float(float)),
            Literal::Str(symbol) => self.string_constant(symbol),
        }
    }

    fn scalar_constant(&mut self, constant: Constant) -> ConstId {
        self.draft.constant(ConstantKey::of(&constant), || constant)
    }

    fn string_constant(&mut self, symbol: Symbol) -> ConstId {
        let text = self.chunk.string(symbol);
        self.draft.constant(ConstantKey::of_string(text), || Constant::Str(text.clone()))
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
    #[inline(always)]
    fn reserve(&mut self, count: usize) -> Result<Reg> {
        let (first, slots) = (self.free, self.free.index() + count);
        if slots > MAX_FRAME_SLOTS {
            self.chunk.overflow_offset = self.source_offset;
            return Err(OutOfRegisters);
        }
        self.free = Reg(slots as u8);
        self.frame_slots = self.frame_slots.max(slots);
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
            let (register, start) = (self.level(), self.pc());
            self.active.push(Active {
                local: self.draft.locals.len() as u32,
                captured: variable.may_be_captured(),
                is_volatile: variable.may_be_volatile(),
                to_be_closed: matches!(variable.attribute, Attribute::Close | Attribute::Deferred),
            });
            draft::push_with(&mut self.draft.locals, || Local {
                name: self.chunk.name_of(variable),
                register,
                start,
                end: start,
                annotation: self.chunk.type_of(variable),
                captured: variable.captured.get(),
                reassigned: variable.reassigned.get(),
            });
        }
    }

    /// Ends the scope of the locals from `level` up.
    fn deactivate(&mut self, level: Reg) {
        let end = self.pc();
        for active in &self.active[level.index()..] {
            self.draft.locals[active.local as usize].end = end;
        }
        self.active.truncate(level.index());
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
        self.jump_to(Pc(0), line)
    }

    fn jump_to(&mut self, target: Pc, line: u32) -> Pc {
        let jump = self.emit(Instr::Jump { target }, line);
        self.draft.jumps.push(jump);
        jump
    }

    /// The position of the next instruction, as the target of a jump.
    fn target_here(&mut self) -> Pc {
        self.last_target = self.pc();
        self.last_target
    }

    fn aim(&mut self, jumps: &[Pc], target: Pc) {
        for jump in jumps {
            self.draft.code[jump.index()] = Instr::Jump { target };
        }
    }

    fn land(&mut self, jumps: Jumps) {
        if !jumps.is_empty() {
            let here = self.target_here();
            self.aim(&jumps, here);
        }
    }
}

//! Prototypes: loaded functions, with their constants, feedback and compiled code.

use std::cell::{Cell, OnceCell};
use std::mem::offset_of;
use std::ptr::NonNull;
use std::rc::Rc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::bytecode::{
    ConstId, Constant, Function, Instr, Liveness, NumKind, Pc, Reg, Rk, Type, UpvalueId, UpvalueSource,
};
use crate::compiled::Tiering;
use crate::heap::{self, Marker, Object, SizeClass, handle};
use crate::interpreter::{Body, Exec};
use crate::{Closure, Raised, Str, Value, Variable, Vm};

handle!(Proto(ProtoData) by identity);

#[repr(C)]
pub(crate) struct ProtoData {
    /// Where compiled code calls: the function's machine code, or a stub that leads to the interpreter.
    pub(crate) entry: Cell<usize>,
    /// The first instruction of `body`.
    pub(crate) start: Cell<*mut Exec>,
    /// Calls that the interpreter may still start by its fast path, which only handles plain interpreted functions.
    pub(crate) fast_calls: Cell<u32>,
    pub(crate) params: u8,
    pub(crate) frame_slots: u8,
    upvalue_count: u8,
    /// Part of the library, which the debug library does not show.
    builtin: bool,
    function: Rc<Function>,
    /// The variable or field that its definition assigns it to.
    declared_name: Option<Name>,
    constants: Box<[Value]>,
    children: Box<[Proto]>,
    upvalue_variables: Box<[Rc<Variable>]>,
    local_variables: LocalVariables,
    pub(crate) body: OnceCell<Body>,
    liveness: OnceCell<Liveness>,
    pub(crate) tiering: Tiering,
}

/// The captured locals, in order, each with its index among the function's locals.
struct LocalVariables(Box<[(usize, Rc<Variable>)]>);

impl LocalVariables {
    fn new(function: &Function) -> Self {
        let captured = function.locals.iter().enumerate().filter(|(_, local)| local.captured);
        let mut variables = Vec::with_capacity(captured.clone().count());
        variables.extend(captured.map(|(index, local)| (index, Variable::new(local.reassigned))));
        Self(variables.into())
    }

    fn get(&self, local: usize) -> Option<&Rc<Variable>> {
        self.0.binary_search_by_key(&local, |&(index, _)| index).ok().map(|position| &self.0[position].1)
    }
}

impl ProtoData {
    /// Counted so that the memory limit holds for a program that keeps loading. `Vm::count_body` adds the body.
    fn owned_bytes(&self) -> usize {
        /// The many small allocations of a function that has run.
        const FIXED_BYTES: usize = 2 * size_of::<Function>();
        let Function { constants, source, first_line, .. } = &*self.function;
        let texts = constants.iter().map(|constant| match constant {
            Constant::Str(text) | Constant::Data(text) => text.len(),
            _ => 0,
        });
        FIXED_BYTES
            + self.function.bytes()
            + constants.len() * size_of::<Value>()
            + texts.sum::<usize>()
            + source.as_ref().filter(|_| *first_line == 0).map_or(0, |source| source.len())
    }
}

impl Object for ProtoData {
    fn trace(this: NonNull<Self>, marker: &mut Marker) {
        let data = Proto(this).data();
        marker.mark_all(data.constants.iter().copied());
        data.children.iter().for_each(|&child| marker.mark_part(child));
    }
}

impl Drop for ProtoData {
    fn drop(&mut self) {
        heap::note_freed(self.owned_bytes());
    }
}

impl Proto {
    pub const ENTRY_OFFSET: i32 = offset_of!(ProtoData, entry) as i32;

    #[inline(always)]
    pub(crate) fn state<'a>(self) -> &'a ProtoData {
        self.data()
    }

    #[inline(always)]
    pub fn function<'a>(self) -> &'a Rc<Function> {
        &self.data().function
    }

    #[inline(always)]
    pub fn constant(self, constant: ConstId) -> Value {
        self.data().constants[constant.index()]
    }

    pub fn string_constant(self, constant: ConstId) -> Str {
        self.constant(constant).as_str().expect("the instruction takes a string")
    }

    #[inline]
    pub fn child(self, index: u32) -> Self {
        self.data().children[index as usize]
    }

    #[inline(always)]
    pub fn upvalue_count(self) -> usize {
        self.data().upvalue_count.into()
    }

    pub fn declared_name<'a>(self) -> Option<&'a [u8]> {
        self.data().declared_name.as_deref()
    }

    pub fn is_builtin(self) -> bool {
        self.data().builtin
    }

    #[inline]
    pub fn upvalue_variable<'a>(self, upvalue: UpvalueId) -> &'a Rc<Variable> {
        &self.data().upvalue_variables[upvalue.index()]
    }

    /// The variable in `reg` at `pc`, if it is a captured local.
    pub fn captured_variable<'a>(self, reg: Reg, pc: Pc) -> Option<&'a Rc<Variable>> {
        if !self.liveness().ever_captured().contains(reg) {
            return None;
        }
        self.data().local_variables.get(self.liveness().local_in(self.function(), reg, pc)?)
    }

    pub fn liveness<'a>(self) -> &'a Liveness {
        self.data().liveness.get_or_init(|| Liveness::new(self.function()))
    }
}

/// Equal long literals of a chunk are one string.
type LongLiterals<'a> = HashMap<&'a [u8], Str>;

impl Vm {
    /// Makes the closure of a chunk. Its first upvalue is `environment`, if its annotation admits that.
    pub fn load(&mut self, function: Rc<Function>, environment: Value) -> Result<Closure, Raised> {
        self.load_sharing(function, environment, |_| None)
    }

    /// As [`Vm::load`], with each upvalue for which `shared` names one of an earlier closure being that same variable.
    pub fn load_sharing(
        &mut self,
        function: Rc<Function>,
        environment: Value,
        shared: impl Fn(UpvalueId) -> Option<(Closure, UpvalueId)>,
    ) -> Result<Closure, Raised> {
        self.instantiate(&function, environment, shared, false)
    }

    /// Loads a part of the library that is written in Lua. Its frames are hidden from the debug library and from
    /// error levels, so a native function that calls it seems to do all the work. It has no globals.
    pub fn load_builtin(&mut self, function: Rc<Function>) -> Result<Closure, Raised> {
        self.instantiate(&function, Value::NIL, |_| None, true)
    }

    fn instantiate(
        &mut self,
        function: &Rc<Function>,
        environment: Value,
        shared: impl Fn(UpvalueId) -> Option<(Closure, UpvalueId)>,
        builtin: bool,
    ) -> Result<Closure, Raised> {
        let (mut cells, mut variables) = (SmallVec::<[_; 2]>::new(), Vec::with_capacity(function.upvalues.len()));
        for (index, upvalue) in function.upvalues.iter().enumerate() {
            let (cell, variable) = if let Some((closure, upvalue)) = shared(UpvalueId(index as u8)) {
                (closure.cell(upvalue), closure.proto().upvalue_variable(upvalue).clone())
            } else {
                let admitted = index == 0 && self.has_type(environment, &upvalue.annotation);
                let value = if admitted { environment } else { self.default_of(&upvalue.annotation)? };
                let (cell, variable) = (self.new_closed_cell(value), Variable::new(true));
                self.note_new_cell(&variable, cell);
                (cell, variable)
            };
            cells.push(cell);
            variables.push(variable);
        }
        let proto = self.new_proto(function, None, variables.into(), builtin, &mut LongLiterals::new())?;
        Ok(self.new_lua_closure(proto, |_, index| cells[index]))
    }

    fn default_of(&mut self, annotation: &Type) -> Result<Value, Raised> {
        Ok(match *annotation {
            Type::Number(NumKind::Int) => 0.into(),
            Type::Number(NumKind::Float) => 0.0.into(),
            Type::Array(kind) => self.new_dynamic_array(kind)?.into(),
            Type::Table => self.new_table().into(),
            Type::Any | Type::String | Type::Closure | Type::User(_) => Value::NIL,
        })
    }

    fn new_proto<'a>(
        &mut self,
        function: &'a Rc<Function>,
        declared_name: Option<Name>,
        upvalue_variables: Box<[Rc<Variable>]>,
        builtin: bool,
        literals: &mut LongLiterals<'a>,
    ) -> Result<Proto, Raised> {
        let mut constants = Vec::with_capacity(function.constants.len());
        for constant in &function.constants {
            constants.push(self.load_constant(constant, literals)?);
        }
        let local_variables = LocalVariables::new(function);

        let mut children = Vec::with_capacity(function.functions.len());
        let mut definitions = Definitions::new(function);
        for child in &function.functions {
            let name = definitions.advance();
            let variables = child.upvalues.iter().map(|upvalue| match upvalue.source {
                UpvalueSource::Upvalue(outer) => upvalue_variables[outer.index()].clone(),
                UpvalueSource::Local(reg) => {
                    let variable = definitions.local_in(reg).and_then(|local| local_variables.get(local));
                    // Only a forged chunk captures what is no captured local.
                    variable.cloned().unwrap_or_else(|| Variable::new(true))
                }
            });
            children.push(self.new_proto(child, name, variables.collect(), builtin, literals)?);
        }

        let head = ProtoData {
            entry: Cell::new(self.interpreter_stub()),
            start: Cell::new(std::ptr::null_mut()),
            fast_calls: Cell::new(0),
            params: function.params,
            frame_slots: function.frame_slots,
            upvalue_count: function.upvalues.len() as u8,
            builtin,
            function: function.clone(),
            declared_name,
            constants: constants.into(),
            children: children.into(),
            upvalue_variables,
            local_variables,
            body: OnceCell::new(),
            liveness: OnceCell::new(),
            tiering: Tiering::default(),
        };
        self.count_bytes(head.owned_bytes());
        Ok(Proto(self.allocate(SizeClass::holding(0), head)))
    }

    #[inline(always)]
    fn load_constant<'a>(&mut self, constant: &'a Constant, literals: &mut LongLiterals<'a>) -> Result<Value, Raised> {
        Ok(match constant {
            Constant::Nil => Value::NIL,
            &Constant::Bool(value) => value.into(),
            &Constant::Int(int) => int.into(),
            &Constant::Float(float) => float.into(),
            Constant::Data(records) => self.new_data_builder(records)?.into(),
            Constant::Str(bytes) if bytes.len() <= Str::MAX_SHORT_BYTES => self.string(bytes)?.into(),
            Constant::Str(bytes) => match literals.get(&**bytes) {
                Some(&string) => string.into(),
                None => (*literals.entry(bytes).or_insert(self.string(bytes)?)).into(),
            },
        })
    }
}

type Name = Rc<[u8]>;

/// Walks to each `Closure` of a function. They come in the order of its nested functions, one for each.
struct Definitions<'a> {
    function: &'a Function,
    next_pc: usize,
    /// How many of the function's locals have been declared, and by register the index of the latest.
    declared: usize,
    latest_in: SmallVec<[u32; 32]>,
}

impl<'a> Definitions<'a> {
    fn new(function: &'a Function) -> Self {
        Self { function, next_pc: 0, declared: 0, latest_in: SmallVec::new() }
    }

    /// Goes to the next definition, and gives the variable or field that it assigns its function to.
    fn advance(&mut self) -> Option<Name> {
        let Function { code, locals, constants, .. } = self.function;
        let dst = loop {
            let instr = code.get(self.next_pc)?;
            self.next_pc += 1;
            if let &Instr::Closure { dst, .. } = instr {
                break dst;
            }
        };
        // A local function captures itself one instruction before its scope starts.
        while let Some(local) = locals.get(self.declared).filter(|local| local.start.index() <= self.next_pc) {
            self.latest_in.resize(self.latest_in.len().max(local.register.index() + 1), 0);
            self.latest_in[local.register.index()] = self.declared as u32;
            self.declared += 1;
        }
        match *code.get(self.next_pc)? {
            Instr::SetTabUp { key, value, .. } | Instr::SetTable { key: Rk::Const(key), value, .. }
                if value == Rk::Reg(dst) =>
            {
                if let Constant::Str(name) = &constants[key.index()] {
                    Some(name.clone())
                } else {
                    None
                }
            }
            _ => {
                let local = &locals[self.local_in(dst)?];
                local.name.clone().filter(|_| local.start.index() == self.next_pc).map(Name::from)
            }
        }
    }

    fn local_in(&self, reg: Reg) -> Option<usize> {
        self.latest_in.get(reg.index()).map(|&local| local as usize)
    }
}

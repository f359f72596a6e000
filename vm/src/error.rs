//! Raising errors, and the words of the VM's own.

use std::fmt::Display;

use crate::bytecode::{self, Instr, Origin, Pc, Rk};
use crate::bytes::clip;
use crate::number::ArithError;
use crate::object::ArrayError;
use crate::poll::Request;
use crate::table::SetError;
use crate::{Event, Proto, Tag, Value, Vm};

/// Says that the VM holds an error, which the caller must pass on or take.
#[derive(Debug)]
#[must_use]
pub struct Raised(());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Runtime,
    Memory,
    /// Handling an error kept failing.
    Handler,
    /// The host stopped the program, which cannot catch that.
    Termination,
}

/// The error on its way up.
pub(crate) struct Pending {
    pub(crate) value: Value,
    pub(crate) kind: ErrorKind,
    /// Whether it has been through the message handler.
    pub(crate) handled: bool,
}

impl Default for Pending {
    fn default() -> Self {
        Self { value: Value::NIL, kind: ErrorKind::Runtime, handled: false }
    }
}

/// A failed operation, before it is put into words. An operand is given by its position.
pub(crate) enum Fault {
    Type { action: &'static str, value: Value, operand: Option<usize> },
    NoInteger { operand: usize },
    Order(Value, Value),
    Message(String),
    Memory,
}

impl Fault {
    pub(crate) fn message(text: impl Display) -> Self {
        Self::Message(text.to_string())
    }

    /// The same fault in an instruction that has `count` more operands before these.
    pub(crate) fn after_operands(self, count: usize) -> Self {
        match self {
            Self::Type { action, value, operand } => {
                Self::Type { action, value, operand: operand.map(|operand| operand + count) }
            }
            other => other,
        }
    }
}

/// The operations that can fault fail in no other way but by running out of memory.
impl From<Raised> for Fault {
    fn from(_: Raised) -> Self {
        Self::Memory
    }
}

impl From<SetError> for Fault {
    fn from(error: SetError) -> Self {
        if error == SetError::Memory { Self::Memory } else { Self::message(error) }
    }
}

impl From<ArrayError> for Fault {
    fn from(error: ArrayError) -> Self {
        if error == ArrayError::Memory { Self::Memory } else { Self::message(error) }
    }
}

/// `chunk:line: `, as messages start.
fn write_position(out: &mut Vec<u8>, proto: Proto, pc: Pc) {
    let function = proto.function();
    out.extend(function.source.as_deref().map_or(b"?".to_vec(), bytecode::short_source));
    write_all(out, &[b":", itoa::Buffer::new().format(function.line_at(pc).map_or(-1, i64::from)).as_bytes(), b": "]);
}

fn write_all(out: &mut Vec<u8>, pieces: &[&[u8]]) {
    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
}

/// Most messages never outgrow it.
fn new_message() -> Vec<u8> {
    Vec::with_capacity(160)
}

fn write_origin(out: &mut Vec<u8>, origin: Option<Origin>) {
    if let Some(Origin { kind, name }) = origin {
        write_all(out, &[b" (", kind.as_bytes(), b" '", &name, b"')"]);
    }
}

fn operand_origin(proto: Proto, pc: Pc, operand: usize) -> Option<Origin> {
    let function = proto.function();
    let source = match function.code[pc.index()] {
        Instr::GetTabUp { upvalue, .. } | Instr::SetTabUp { upvalue, .. } => {
            let name = function.upvalues[upvalue.index()].name.as_deref().unwrap_or("?");
            return Some(Origin { kind: "upvalue", name: name.into() });
        }
        Instr::GetTable { table, .. } | Instr::SetTable { table, .. } | Instr::Method { table, .. } => Rk::Reg(table),
        Instr::Unary { src, .. } => Rk::Reg(src),
        Instr::Arith { lhs, rhs, .. } => [lhs, rhs][operand],
        Instr::Concat { first, .. } => Rk::Reg(first.plus(operand as u8)),
        _ => return None,
    };
    match source {
        Rk::Reg(reg) => bytecode::register_origin(function, pc, reg),
        Rk::Const(constant) => {
            Some(Origin { kind: "constant", name: clip(&proto.constant(constant).as_str()?).to_vec() })
        }
    }
}

impl Vm {
    /// Raises any value.
    pub fn raise(&mut self, value: impl Into<Value>) -> Raised {
        self.raise_as(ErrorKind::Runtime, value.into())
    }

    pub fn raise_as(&mut self, kind: ErrorKind, value: Value) -> Raised {
        self.error = Pending { value, kind, handled: kind != ErrorKind::Runtime };
        Raised(())
    }

    /// Raises an error again, past its message handler.
    pub(crate) fn rethrow(&mut self, kind: ErrorKind, value: Value) -> Raised {
        self.error = Pending { value, kind, handled: true };
        Raised(())
    }

    /// Takes back an error that has been raised and not yet returned to the VM, or that a protected call caught.
    pub fn take_error(&mut self, _: Raised) -> (ErrorKind, Value) {
        let Pending { kind, value, .. } = std::mem::take(&mut self.error);
        (kind, value)
    }

    /// Raises a string with no position.
    #[cold]
    pub fn raise_message(&mut self, message: impl AsRef<[u8]>) -> Raised {
        match self.string(message.as_ref()) {
            Ok(string) => self.raise(string),
            Err(raised) => raised,
        }
    }

    /// Raises a message with the position of the caller of the running native function.
    #[cold]
    pub fn error(&mut self, message: impl Display) -> Raised {
        self.error_at(1, message.to_string().as_bytes())
    }

    /// Raises a message with the position of the function at `level`.
    #[cold]
    pub fn error_at(&mut self, level: usize, message: &[u8]) -> Raised {
        let mut text = self.position(level);
        if text.try_reserve_exact(message.len()).is_err() {
            return self.out_of_memory();
        }
        text.extend(message);
        self.raise_message(text)
    }

    /// `chunk:line: ` for the function at `level`, or nothing if it has no line.
    pub fn position(&self, level: usize) -> Vec<u8> {
        let mut text = new_message();
        if let Some(frame) = self.frames(self.thread).nth(level)
            && let (Some((proto, pc)), Some(_)) = (frame.position, frame.line())
        {
            write_position(&mut text, proto, pc);
        }
        text
    }

    /// Raises a message on behalf of the innermost function that a program can see.
    #[cold]
    pub(crate) fn raise_here(&mut self, message: impl AsRef<[u8]>) -> Raised {
        let mut text = new_message();
        if let Some((proto, pc)) = self.frames(self.thread).next().and_then(|frame| frame.position) {
            write_position(&mut text, proto, pc);
        }
        text.extend(message.as_ref());
        self.raise_message(text)
    }

    /// Also asks for a collection, to find the room that unwinding frees.
    #[cold]
    pub fn out_of_memory(&mut self) -> Raised {
        self.gc.is_recovering = true;
        self.poll.request(Request::Collect);
        self.raise_as(ErrorKind::Memory, self.memory_message().into())
    }

    #[cold]
    pub(crate) fn raise_handler_failure(&mut self) -> Raised {
        let message = self.name("error in error handling");
        self.raise_as(ErrorKind::Handler, message.into())
    }

    /// Raises the error for an interrupt or a termination, if one has been asked for.
    pub fn check_interrupt(&mut self) -> Result<(), Raised> {
        if self.poll.is_requested(Request::Terminate) {
            let message = self.name("terminated");
            return Err(self.raise_as(ErrorKind::Termination, message.into()));
        }
        if self.poll.withdraw(Request::Interrupt) { Err(self.error_at(1, b"interrupted!")) } else { Ok(()) }
    }

    /// The name of a type in messages, which a metatable's `__name` overrides.
    pub fn type_name_of(&self, value: Value) -> Vec<u8> {
        let named = matches!(value.tag(), Tag::Table | Tag::Userdata | Tag::IntArray | Tag::FloatArray);
        let name = self.metamethod(value, Event::Name).as_str().filter(|_| named);
        name.map_or(value.type_name().into(), |name| clip(&name).to_vec())
    }

    pub(crate) fn raise_not_callable(&mut self, value: Value) -> Raised {
        let mut text = [b"attempt to call a ", &*self.type_name_of(value), b" value"].concat();
        write_origin(&mut text, self.origin_of_running());
        self.raise_here(text)
    }

    /// Raises the fault of the instruction at `at`, or of a library function.
    #[cold]
    pub(crate) fn raise_fault(&mut self, fault: Fault, at: Option<(Proto, Pc)>) -> Raised {
        let at = at.filter(|(proto, _)| !proto.is_builtin());
        let origin = |operand| at.and_then(|(proto, pc)| operand_origin(proto, pc, operand));
        let mut text = new_message();
        at.inspect(|&(proto, pc)| write_position(&mut text, proto, pc));
        match fault {
            Fault::Memory => return self.out_of_memory(),
            Fault::Message(message) => text.extend(message.bytes()),
            Fault::Type { action, value, operand } => {
                write_all(
                    &mut text,
                    &[b"attempt to ", action.as_bytes(), b" a ", &self.type_name_of(value), b" value"],
                );
                write_origin(&mut text, operand.and_then(origin));
            }
            Fault::NoInteger { operand } => {
                let message = ArithError::NoInteger.to_string();
                let (subject, rest) = message.split_at("number".len());
                text.extend(subject.bytes());
                write_origin(&mut text, origin(operand));
                text.extend(rest.bytes());
            }
            Fault::Order(lhs, rhs) => {
                let (lhs, rhs) = (self.type_name_of(lhs), self.type_name_of(rhs));
                text.extend(b"attempt to compare ");
                text.extend(if lhs == rhs {
                    [b"two ", &*lhs, b" values"].concat()
                } else {
                    [&*lhs, b" with ", &rhs].concat()
                });
            }
        }
        self.raise_message(text)
    }

    /// Raises the error of a typed array as a library function does, with no position.
    pub fn raise_array_error(&mut self, error: ArrayError) -> Raised {
        self.raise_fault(error.into(), None)
    }
}

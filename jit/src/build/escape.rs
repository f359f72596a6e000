//! What became of each allocation, for the escape report.
//!
//! An object stays virtual until it *escapes*: until it is stored in something real, passed to or returned from compiled
//! code, or needed as real where paths meet. It is then allocated on that path alone, with all that is stored in it.

use mihir_vm::Proto;
use mihir_vm::bytecode::{self, Instr, Pc};

use super::Builder;
use crate::helpers::Helper;
use crate::ir::{Op, Val};

/// Why an object is needed.
#[derive(Clone, Copy)]
pub enum Cause {
    /// The current instruction needs it.
    Use,
    Merge,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Local,
    Kept { line: u32, how: String },
}

/// One copy of an allocation site, or of a captured local.
#[derive(Clone)]
pub struct Decision {
    pub proto: Proto,
    pub pc: Pc,
    pub what: String,
    pub outcome: Outcome,
}

pub struct Allocation {
    decision: usize,
    /// An instruction that makes garbage in its place, for as long as nothing has used the object.
    placeholder: Option<Val>,
    /// The objects that it has been merged with, which share its fate.
    twins: Vec<Val>,
    is_used: bool,
}

impl Builder<'_> {
    /// Names a new virtual object.
    pub(super) fn note_allocation(&mut self, what: impl FnOnce() -> String, is_garbage_if_unused: bool) -> Val {
        let (proto, pc) = self.position();
        if self.request.explains {
            self.decisions.push(Decision { proto, pc, what: what(), outcome: Outcome::Local });
        }
        let placeholder =
            is_garbage_if_unused.then(|| self.helper(Helper::MakeGarbage, &[])).filter(|val| val.is_inst());
        self.objects.push(Allocation {
            decision: self.decisions.len().wrapping_sub(1),
            placeholder,
            twins: Vec::new(),
            is_used: false,
        });
        Val::object(self.objects.len() as u32 - 1)
    }

    /// Notes that an object has been read, called or allocated.
    pub(super) fn note_used(&mut self, id: Val) {
        let object = &mut self.objects[id.index()];
        object.is_used = true;
        object.placeholder.take().inspect(|&val| self.function[val].op = Op::Nop);
        std::mem::take(&mut object.twins).into_iter().for_each(|twin| self.note_used(twin));
    }

    /// Forgets the objects of code that has been thrown away.
    pub(super) fn forget_objects_from(&mut self, first: usize) {
        self.objects.truncate(first);
        self.objects.iter_mut().for_each(|object| object.twins.retain(|twin| twin.index() < first));
    }

    /// Notes that one object now stands for another too.
    pub(super) fn note_merged(&mut self, first: Val, second: Val) {
        for (id, twin) in [(first, second), (second, first)] {
            self.objects[id.index()].twins.push(twin);
            if self.objects[id.index()].is_used {
                self.note_used(id);
            }
        }
    }

    pub(super) fn note_escape(&mut self, id: Val, cause: Cause) {
        self.note_used(id);
        let index = self.objects[id.index()].decision;
        if self.decisions.get(index).is_some_and(|decision| decision.outcome == Outcome::Local) {
            let line = self.proto().function().line_at(self.pc()).unwrap_or(0);
            self.decisions[index].outcome = Outcome::Kept { line, how: self.describe_escape(cause) };
        }
    }

    fn describe_escape(&self, cause: Cause) -> String {
        let (proto, pc) = self.position();
        let function = proto.function();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).escape_debug().to_string();
        match (cause, self.instr()) {
            (Cause::Merge, _) => "needed where paths meet".into(),
            (_, Instr::SetTabUp { key, .. }) => format!("stored in global '{}'", text(&proto.string_constant(key))),
            (_, Instr::SetUpval { upvalue, .. } | Instr::SetUpvalAs { upvalue, .. }) => {
                format!("stored in upvalue '{}'", function.upvalues[upvalue.index()].name.as_deref().unwrap_or("?"))
            }
            (_, Instr::SetTable { table, .. }) => match bytecode::register_origin(function, pc, table) {
                Some(origin) => format!("stored in, or used as, {} '{}'", origin.kind, text(&origin.name)),
                None => "stored in a table".into(),
            },
            (_, Instr::Call { .. } | Instr::TailCall { .. } | Instr::TForCall { .. }) => "passed to a call".into(),
            (_, Instr::Return { .. }) => "returned".into(),
            (_, Instr::GetTable { .. }) => "indexed with a variable key".into(),
            _ => "needed by an operation".into(),
        }
    }
}

//! Frames as the debug library sees them: inlined ones included, and the VM's own left out.

use std::ops::Range;
use std::rc::Rc;

use super::frame::live_slots;
use super::{Link, RawFrame, RawKind, Target, Thread};
use crate::bytecode::{self, Instr, Origin, Pc, Reg, Type, UpvalueId};
use crate::call::Role;
use crate::compiled::CodeId;
use crate::{Closure, Proto, Value, View, Vm};

/// An active call. It is valid until Lua code runs or the stack changes.
#[derive(Clone, Copy)]
pub struct Frame {
    /// `None` for a native function.
    pub position: Option<(Proto, Pc)>,
    thread: Thread,
    raw: RawFrame,
    /// Its index among the frames of a compiled frame.
    depth: usize,
}

/// The frames of a thread, innermost first.
#[derive(Clone)]
pub struct Frames<'a> {
    vm: &'a Vm,
    /// The frame that was given last, or before that the top one. A caller is found only when it is asked for.
    current: Frame,
    has_begun: bool,
}

impl Frame {
    #[inline(always)]
    fn new(thread: Thread, raw: RawFrame, depth: Option<usize>) -> Self {
        let (position, depth) = match raw.kind {
            RawKind::Native { .. } => (None, 0),
            RawKind::Interpreted { pc, .. } => (raw.function().as_closure().map(|closure| (closure.proto(), pc)), 0),
            RawKind::Compiled { site, .. } => {
                let depth = depth.unwrap_or(site.frames.len() - 1);
                (site.frames[depth].position, depth)
            }
        };
        Self { position, thread, raw, depth }
    }

    fn caller(&self, vm: &Vm) -> Option<Self> {
        match self.depth.checked_sub(1) {
            Some(depth) => Some(Self::new(self.thread, self.raw, Some(depth))),
            None => Some(Self::new(self.thread, self.raw.caller(&vm.code)?, None)),
        }
    }

    pub fn is_tail_call(&self, vm: &Vm) -> bool {
        let is_marked = matches!(self.raw.kind, RawKind::Compiled { site, .. } if site.frames[self.depth].is_tail_call);
        let link = self.raw.link();
        let replaces_inlined =
            || matches!(link.target(), Target::Machine(address) if vm.code.site(address).is_tail_call);
        is_marked || (self.depth == 0 && (link.has(Link::TAIL_BITS) || replaces_inlined()))
    }

    fn is_hidden(&self) -> bool {
        match (self.position, self.raw.kind) {
            (Some((proto, _)), _) => proto.is_builtin(),
            (None, RawKind::Compiled { .. }) => false,
            (None, _) => self.raw.function().as_native().is_none_or(|native| native.is_hidden()),
        }
    }

    pub(crate) fn note_disruption(&self) {
        self.position.inspect(|(proto, _)| proto.note_disruption());
    }

    pub fn is_compiled(&self) -> bool {
        matches!(self.raw.kind, RawKind::Compiled { .. })
    }

    /// Whether it is a frame of `code`, and not one that is inlined there.
    pub(crate) fn is_outermost_of(&self, code: CodeId) -> bool {
        self.depth == 0 && matches!(self.raw.kind, RawKind::Compiled { site, .. } if site.code == code)
    }

    /// The line being run, unless the function is native or stripped.
    pub fn line(&self) -> Option<u32> {
        self.position.and_then(|(proto, pc)| proto.function().line_at(pc))
    }

    /// How the caller named the function.
    pub fn origin(&self, vm: &Vm) -> Option<Origin> {
        if self.is_tail_call(vm) {
            return None;
        }
        vm.origin_of_call_from(self.caller(vm)?)
    }

    /// During a call or return hook for this frame, the first local that is being transferred and their number.
    pub fn transfer(&self) -> Option<(u32, u32)> {
        let state = self.thread.state();
        let (base, first, count) = state.hook.as_ref()?.transfer?;
        (state.slot_at(base) == self.raw.base).then_some((first, count))
    }
}

impl Iterator for Frames<'_> {
    type Item = Frame;

    #[inline]
    fn next(&mut self) -> Option<Frame> {
        loop {
            if std::mem::replace(&mut self.has_begun, true) {
                self.current = self.current.caller(self.vm)?;
            }
            if !self.current.is_hidden() {
                return Some(self.current);
            }
        }
    }
}

/// Where a local's value is.
enum Place {
    Slot(*mut Value),
    /// An entry of a compiled frame's state.
    Saved(usize),
    /// A temporary that nothing will read.
    Dead,
}

impl Vm {
    /// Level 0 is the first.
    pub fn frames(&self, thread: Thread) -> Frames<'_> {
        Frames { vm: self, current: Frame::new(thread, self.top_frame(thread), None), has_begun: false }
    }

    fn origin_of_call_from(&self, mut caller: Frame) -> Option<Origin> {
        loop {
            if !caller.is_hidden() || caller.position.is_some() {
                let (proto, pc) = caller.position.filter(|(proto, _)| !proto.is_builtin())?;
                return bytecode::callee_origin(proto.function(), pc);
            }
            let state = caller.thread.state();
            let task = state.tasks.iter().rev().find(|task| state.slot_at(task.base) == caller.raw.base);
            match task.map(|task| task.role) {
                Some(Role::Hook) => return Some(Origin { kind: "hook", name: b"?".to_vec() }),
                Some(Role::Finalizer) => return Some(Origin { kind: "metamethod", name: b"__gc".to_vec() }),
                _ => caller = caller.caller(self)?,
            }
        }
    }

    /// How the running function, hidden or not, was named by its caller.
    pub(crate) fn origin_of_running(&self) -> Option<Origin> {
        self.origin_of_call_from(Frame::new(self.thread, self.top_frame(self.thread), None).caller(self)?)
    }

    /// The function that a frame runs.
    pub fn frame_function(&mut self, frame: &Frame) -> Value {
        match frame.raw.kind {
            RawKind::Compiled { site, .. } => {
                let entry =
                    site.entry_at(site.frames[frame.depth].base as i16 - 1).expect("a frame state has the function");
                self.read_saved(frame.thread, frame.raw, entry)
            }
            _ => frame.raw.function(),
        }
    }

    /// The name and value of a local, numbered as for `debug.getlocal`.
    pub fn local(&mut self, frame: &Frame, number: i64) -> Option<(Rc<str>, Value)> {
        let (name, place) = find_local(frame, number)?;
        frame.note_disruption();
        Some((name, self.read_place(frame, &place)))
    }

    fn read_place(&mut self, frame: &Frame, place: &Place) -> Value {
        match *place {
            // SAFETY: `find_local` gives only slots that hold values.
            Place::Slot(slot) => unsafe { Value::load(slot) },
            Place::Saved(entry) => self.read_saved(frame.thread, frame.raw, entry),
            Place::Dead => Value::NIL,
        }
    }

    /// Sets a local, unless there is none or the value would break an annotation, and returns its name.
    pub fn set_local(&mut self, frame: &Frame, number: i64, value: Value) -> Option<Rc<str>> {
        let (name, place) = find_local(frame, number)?;
        frame.note_disruption();
        if let (Some((proto, pc)), Ok(reg)) = (frame.position, u8::try_from(number - 1).map(Reg)) {
            let function = proto.function();
            let annotations = function.locals.iter().map(|local| &local.annotation);
            let mut annotations = annotations.chain(function.upvalues.iter().map(|upvalue| &upvalue.annotation));
            let admitted = match proto.liveness().local_in(function, reg, pc) {
                Some(local) if *name != *"(for state)" => self.has_type(value, &function.locals[local].annotation),
                // A temporary may be on its way into an annotated variable, already checked.
                _ => {
                    annotations.all(|annotation| *annotation == Type::Any) || {
                        let old = self.read_place(frame, &place);
                        old.is_identical(value) || (old.tag() == value.tag() && old.as_number().is_some())
                    }
                }
            };
            if !admitted {
                return None;
            }
            proto.captured_variable(reg, pc).inspect(|variable| self.note_debug_write(variable));
        }
        match place {
            Place::Slot(slot) => {
                self.leave_on_return(frame.raw);
                // SAFETY: `find_local` gives only slots of the frame.
                unsafe { value.store(slot) }
            }
            Place::Saved(entry) => self.write_saved(frame.thread, frame.raw, entry, value),
            Place::Dead => {}
        }
        Some(name)
    }

    /// The name, empty for a native function, and the value of an upvalue, from 0.
    pub fn get_upvalue(&self, function: Value, index: usize) -> Option<(Rc<str>, Value)> {
        match function.view() {
            View::Closure(closure) => {
                let name = closure.proto().function().upvalues.get(index)?.name.clone();
                Some((name.unwrap_or_else(|| "(no name)".into()), closure.cells()[index].get().get()))
            }
            View::Native(native) if !native.is_hidden() => Some(("".into(), native.upvalues().get(index)?.get())),
            _ => None,
        }
    }

    /// Sets an upvalue, unless there is none or the value would break its annotation, and returns its name.
    pub fn set_upvalue(&mut self, function: Value, index: usize, value: Value) -> Option<Rc<str>> {
        let (name, _) = self.get_upvalue(function, index)?;
        if let Some(closure) = function.as_closure() {
            let (proto, upvalue) = (closure.proto(), UpvalueId(index as u8));
            if !self.has_type(value, &proto.function().upvalues[index].annotation) {
                return None;
            }
            self.note_debug_write(proto.upvalue_variable(upvalue));
            closure.cell(upvalue).set(value);
        } else if let Some(native) = function.as_native() {
            self.invalidate_everything("the debug library changed a library function");
            native.upvalues()[index].set(value);
        }
        Some(name)
    }

    /// Makes an upvalue of `target` the same cell as one of `source`, if their annotations are the same.
    pub fn join_upvalues(&mut self, target: (Closure, UpvalueId), source: (Closure, UpvalueId)) {
        let annotation =
            |(closure, upvalue): (Closure, UpvalueId)| &closure.proto().function().upvalues[upvalue.index()].annotation;
        if annotation(target) == annotation(source) {
            // A write through either variable now reaches a cell of the other.
            for (closure, upvalue) in [target, source] {
                self.note_joined(closure.proto().upvalue_variable(upvalue));
            }
            target.0.cells()[target.1.index()].set(source.0.cell(source.1));
        }
    }
}

fn find_local(frame: &Frame, number: i64) -> Option<(Rc<str>, Place)> {
    let base = frame.raw.base;
    let nth_slot = |slots: Range<*mut Value>, index: usize| {
        let slot = slots.start.wrapping_add(index.min(super::MAX_STACK_SLOTS * 4));
        (slot < slots.end).then_some(Place::Slot(slot))
    };
    let index = number.unsigned_abs().checked_sub(1)? as usize;
    let Some((proto, pc)) = frame.position else {
        let RawKind::Native { top } = frame.raw.kind else { return None };
        return Some(("(C temporary)".into(), nth_slot(base..top, index).filter(|_| number > 0)?));
    };
    let function = proto.function();
    let saved = match frame.raw.kind {
        RawKind::Compiled { site, .. } => Some((site, &site.frames[frame.depth])),
        _ => None,
    };
    if number < 0 {
        let place = match saved {
            Some((site, saved)) if let Some(count) = saved.inlined_varargs => Place::Saved(site.entry_at(
                (saved.base - 1 - count) as i16 + i16::try_from(index).ok().filter(|&index| index < count as i16)?,
            )?),
            _ if frame.depth > 0 || !function.is_vararg => return None,
            _ => nth_slot(frame.raw.varargs(function.params), index)?,
        };
        return Some(("(vararg)".into(), place));
    }

    let continuation = if let RawKind::Interpreted { continuation, .. } = frame.raw.kind { continuation } else { None };
    let (registers, list) = live_slots(proto, pc, continuation);
    let reg = u8::try_from(index).ok().map(Reg);
    let frame_end = match (continuation, function.code[pc.index()]) {
        (None, Instr::Call { func, .. } | Instr::TailCall { func, .. }) => func.index(),
        (None, Instr::TForCall { base, .. }) => base.index() + 4,
        _ => list.end.max(function.frame_slots.into()),
    };
    if index >= frame_end {
        return None;
    }
    let place = match saved {
        Some((site, saved)) => {
            site.entry_at((usize::from(saved.base) + index) as i16).map_or(Place::Dead, Place::Saved)
        }
        None if list.contains(&index) || reg.is_some_and(|reg| registers.contains(reg)) => {
            Place::Slot(base.wrapping_add(index))
        }
        None => Place::Dead,
    };
    let local = reg.and_then(|reg| proto.liveness().local_in(function, reg, pc));
    let name = local.and_then(|local| function.locals[local].name.clone());
    Some((name.unwrap_or_else(|| "(temporary)".into()), place))
}

//! Entering the outermost function: by a call, or at a loop of a frame that the interpreter has been running.

use mihir_vm::bytecode::{Instr, Pc, Reg};
use mihir_vm::compiled::{REGISTER_ARGS, SavedFrame};
use mihir_vm::{Tag, TagSet};

use super::path::{InSlot, Path};
use super::value::Lua;
use super::{Builder, Context, Frame};
use crate::helpers::UNKNOWN_CURSOR;
use crate::ir::{Base, EntryValue, Heaps, IntOp, Op, Place, Val};

impl Builder<'_> {
    pub(super) fn build_root(&mut self) {
        let (proto, start) = (self.request.proto, self.request.loop_header.unwrap_or_default());
        self.push_frame(
            SavedFrame {
                position: Some((proto, start)),
                base: 0,
                inlined_varargs: None,
                is_tail_call: false,
                has_handler: false,
                last_unjoined: None,
            },
            Context { results_at: 0, heat: 4.0 * proto.interpreted_calls().max(1) as f32 },
        );
        self.path = Some(Path::new(self.function.add_block()));
        match self.request.loop_header {
            Some(header) => self.enter_loop(header),
            None => self.enter_call(),
        }
        self.build_frame(start);
    }

    pub(super) fn push_frame(&mut self, saved: SavedFrame, context: Context) {
        let layout = saved.position.map(|(proto, _)| {
            self.proto_constant(proto);
            self.function.rebuilt_slots =
                self.function.rebuilt_slots.max(saved.base + u16::from(proto.function().frame_slots));
            self.layout_of(proto)
        });
        let waiting = layout.iter().flat_map(|layout| &layout.order).map(|_| Default::default()).collect();
        self.frames.push(Frame { saved, layout, waiting, live_across_call: Default::default(), context });
    }

    /// Builds the innermost frame's function, starting the current path at `start`.
    pub(super) fn build_frame(&mut self, start: Pc) {
        let (layout, path) = (self.layout(), self.resume(None));
        self.frame_mut().waiting[layout.position(start)].extend(path);
        self.build_positions(0..layout.order.len());
    }

    fn load_register(&mut self, reg: Reg, tags: TagSet) -> Lua {
        self.reserve_lua_slot(reg.0.into());
        self.load_value(Place::slot(Base::Frame, reg.0.into(), Heaps::STACK), &[], tags)
    }

    fn enter_call(&mut self) {
        let function = self.proto().function();
        // A function with `...` moves its parameters in the stack before it starts.
        let in_registers = if function.is_vararg { 0 } else { function.params.min(REGISTER_ARGS as u8) };
        let (closure, tags) = (self.op(Op::Entry(EntryValue::Closure), &[]), self.op(Op::Entry(EntryValue::Tags), &[]));
        let payloads: Vec<_> =
            (0..in_registers).map(|index| self.op(Op::Entry(EntryValue::Payload(index)), &[])).collect();
        let closure = self.typed(Tag::Closure, closure);
        self.set_slot(-1, closure);
        for (index, payload) in (0..).zip(payloads) {
            let shifted = self.int_op_with(IntOp::Shr, tags, 8 * i64::from(index));
            let tag = self.int_op_with(IntOp::And, shifted, 0xFF);
            self.set(Reg(index), Lua { tag, payload, tags: TagSet::ALL });
        }
        for reg in (in_registers..function.params).map(Reg) {
            let value = self.load_register(reg, TagSet::ALL);
            self.set(reg, value);
        }
    }

    fn enter_loop(&mut self, header: Pc) {
        let proto = self.proto();
        // Spills must not overwrite the registers before they have been read.
        self.reserve_lua_slot(i16::from(proto.function().frame_slots) - 1);
        let closure = self.load(Place::slot(Base::Frame, -1, Heaps::STACK), &[]);
        let closure = self.typed(Tag::Closure, closure);
        self.set_slot(-1, closure);
        for reg in self.layout().live_before(header).iter() {
            let variable = proto.captured_variable(reg, header).filter(|_| !self.is_fresh_at(reg, header)).cloned();
            if variable.as_ref().is_none_or(|variable| variable.is_immutable()) {
                variable.as_ref().inspect(|variable| variable.add_dependent(self.vm, self.request.id));
                let value = self.load_register(reg, self.local_tags(reg, header));
                self.set(reg, value);
            }
            let is_to_close = self.is_marked_to_close(reg, header);
            if variable.is_some() || is_to_close {
                let local = InSlot { slot: reg.0.into(), variable, is_to_close };
                self.path.iter_mut().for_each(|path| path.in_slot.push(local.clone()));
            }
        }
        for (pc, &instr) in (0..).map(Pc).zip(&proto.function().code).skip(header.index()) {
            match instr {
                Instr::ForLoop { base, body, .. } if body <= header && pc >= header => {
                    self.enter_numeric_for(base, body)
                }
                Instr::TForLoop { base, body } if body <= header => self.enter_generic_for(base),
                _ => {}
            }
        }
    }

    /// Whether `reg` has a variable of a `for` whose iteration starts at `header`, so that nothing has captured it yet.
    fn is_fresh_at(&self, reg: Reg, header: Pc) -> bool {
        let code = &self.proto().function().code;
        let starts_inner_loop = code.iter().any(|instr| matches!(*instr, Instr::Jump { target } if target == header));
        let declares = |instr: &Instr| match *instr {
            Instr::ForLoop { base, body, .. } | Instr::TForLoop { base, body } => body == header && reg > base,
            _ => false,
        };
        !starts_inner_loop && code.iter().any(declares)
    }

    /// Whether the local in `reg` is one that the running frame has to close.
    fn is_marked_to_close(&self, reg: Reg, header: Pc) -> bool {
        let function = self.proto().function();
        let Some(local) = self.proto().liveness().local_in(function, reg, header) else { return false };
        let start = function.locals[local].start.index();
        function.code[start.saturating_sub(2)..header.index()].iter().any(|&instr| match instr {
            Instr::ToClose { reg: marked } | Instr::Defer { reg: marked } => marked == reg,
            Instr::TForPrep { base, .. } => {
                base.plus(3) == reg && (self.vm.loop_entry_register(reg).is_truthy() || !self.may_guess())
            }
            _ => false,
        })
    }

    /// Assumes that a loop which is in progress always has the kind that it has now, and any step that is a constant.
    fn enter_numeric_for(&mut self, base: Reg, body: Pc) {
        let sets_step = self.proto().function().code[body.index() - 2];
        let is_constant = matches!(sets_step, Instr::LoadK { dst, .. } if dst == base.plus(2));
        let step = self.vm.loop_entry_register(base.plus(2));
        if self.trust() == super::Trust::None {
            return;
        }
        let state = [0, 1, 2].map(|offset| {
            let value = self.get(base.plus(offset));
            self.expect(value, step.tag())
        });
        if let Some(int) = step.as_int().filter(|_| is_constant && self.may_guess()) {
            let is_same = self.equals(state[2].payload, int);
            self.guard(is_same, "step");
            let step = self.constant(int);
            self.set(base.plus(2), step);
        }
    }

    fn enter_generic_for(&mut self, base: Reg) {
        let closing = base.plus(3);
        if self.path.as_ref().is_some_and(|path| path.in_slot(closing.0.into()).is_none()) {
            let value = self.get(closing);
            self.expect(value, Tag::Nil);
            self.set_cursor(base, UNKNOWN_CURSOR);
        }
    }

    /// A loop over `next` keeps its cursor as the payload of its closing value, which is nil.
    pub(super) fn set_cursor(&mut self, base: Reg, cursor: u64) {
        let cursor: Val = self.int(cursor as i64);
        let closing = self.typed(Tag::Nil, cursor);
        self.set(base.plus(3), closing);
    }
}

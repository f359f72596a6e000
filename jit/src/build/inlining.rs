//! Which calls of Lua functions to inline, and building their frames.

use mihir_vm::bytecode::Pc;
use mihir_vm::compiled::{ExitPoint, SavedFrame};
use mihir_vm::{Proto, Seen};

use super::calls::Return;
use super::value::{Check, List, Lua};
use super::{Builder, Context};
use crate::ir::{Heaps, IntOp, Place, Test, Width};

/// A function this small costs less to inline than to call.
const TINY_INSTRUCTIONS: usize = 14;
const MAX_INSTRUCTIONS_OUTSIDE_LOOPS: usize = 70;
const MAX_INSTRUCTIONS_IN_LOOPS: usize = 200;
/// For all that one compile inlines.
const INLINING_BUDGET: usize = 600;
const CHEAP_INLINING_BUDGET: usize = 60;
const MAX_FRAMES: usize = 12;
const MAX_SLOTS: u16 = 2000;

impl Builder<'_> {
    /// Whether a frame for the call could be built here.
    fn has_room_to_inline(&self, args: &List) -> bool {
        let replaces_moved_frame =
            self.frames.len() == 1 && self.return_route() == Return::Past && self.has_real_varargs();
        args.rest.is_none()
            && !replaces_moved_frame
            && self.frames.len() < MAX_FRAMES
            && self.frame().saved.base <= MAX_SLOTS
    }

    /// How many frames of a function are being built.
    fn copies_of(&self, proto: Proto) -> usize {
        self.inline_stack.iter().filter(|&&active| active == proto).count() + usize::from(proto == self.request.proto)
    }

    /// Work on tables makes large code. Once the base case is inlined, further copies of that cost more than they save.
    fn max_copies(&mut self, proto: Proto) -> usize {
        let layout = self.layout_of(proto);
        if layout.base_case().is_some() && layout.uses_tables() { 1 } else { 3 }
    }

    pub(super) fn may_inline_base_case(&mut self, proto: Proto, args: &List) -> bool {
        self.copies_of(proto) > 0
            && self.has_room_to_inline(args)
            && self.request.patience.is_none()
            && !self.has_spent(4 * INLINING_BUDGET)
            && self.layout_of(proto).base_case().is_some()
    }

    pub(super) fn may_inline(&mut self, proto: Proto, args: &List) -> bool {
        if !self.has_room_to_inline(args) {
            return false;
        }
        let code = &proto.function().code;
        if code.len() > 4 * MAX_INSTRUCTIONS_IN_LOOPS
            || self.vm.is_better_interpreted(proto)
            || !(self.request.include_cold || proto.feedback(Pc(0)).has(Seen::Ran))
        {
            return false;
        }
        self.vm.prepare(proto);
        let size = if self.request.include_cold { code.len() } else { self.layout_of(proto).warm_instructions };
        // A virtual argument would have to be allocated for a real call.
        let is_valuable = self.loop_depth > 0 || args.values.iter().any(|value| value.is_virtual());
        let limit = match self.copies_of(proto) {
            0 if is_valuable => MAX_INSTRUCTIONS_IN_LOOPS,
            0 => MAX_INSTRUCTIONS_OUTSIDE_LOOPS,
            copies if copies <= self.max_copies(proto) => MAX_INSTRUCTIONS_OUTSIDE_LOOPS / 2,
            _ => 0,
        };
        let budget = if size <= TINY_INSTRUCTIONS { 2 * INLINING_BUDGET } else { INLINING_BUDGET };
        if self.has_spent(2 * budget) {
            return false;
        }
        let is_hot = size <= TINY_INSTRUCTIONS || self.request.include_cold || self.heat() >= self.min_heat();
        let repays = is_hot
            && size <= limit
            && self.inlined_instructions + size <= budget
            && self.inline_stack.len() < 2 * MAX_FRAMES;
        let is_cheap = size <= TINY_INSTRUCTIONS && self.inlined_instructions + size <= CHEAP_INLINING_BUDGET;
        let is_put_off = repays && !is_cheap && self.request.patience.is_some();
        self.has_put_off_inlining |= is_put_off;
        repays && !is_put_off
    }

    /// A call that runs less often than this would not repay the time that compiling a copy takes.
    fn min_heat(&self) -> f32 {
        0.4 * self.vm.jit_settings().call_threshold as f32
    }

    /// About how often the current instruction runs, on the scale of a frame's heat.
    pub(super) fn heat(&self) -> f32 {
        const ITERATIONS: f32 = 8.0;
        let (proto, pc) = self.position();
        let frame = self
            .frames
            .iter()
            .rev()
            .find(|frame| frame.saved.position.is_some())
            .expect("the outermost frame is a Lua function's");
        let repeats = if self.loop_depth > 0 { ITERATIONS } else { 1.0 };
        let share = |count: u8| f32::from(count) / proto.interpreted_calls().max(1) as f32;
        match SavedFrame::call_register(proto, pc).map(|_| proto.call_count(pc)) {
            Some(count) if count < u8::MAX => frame.context.heat * share(count),
            Some(count) => frame.context.heat * share(count).max(1.0) * repeats,
            None => frame.context.heat.max(self.min_heat() / ITERATIONS) * repeats,
        }
    }

    pub(super) fn inline(&mut self, callee: Lua, proto: Proto, args: List) {
        let context = Context { results_at: self.callee_out_slot(), heat: self.heat() };
        self.inlined_instructions += self.layout_of(proto).warm_instructions.max(1);
        self.inline_stack.push(proto);
        if self.return_route() == Return::Past {
            self.close_from(self.frame().saved.base as i16);
            self.without_frame(|this, replaced| {
                this.build_inlined(callee, proto, &args, replaced.link_slot(), true, context)
            });
        } else {
            let slot = self.begin_call();
            self.build_inlined(callee, proto, &args, slot, false, context);
        }
        self.inline_stack.pop();
    }

    fn build_inlined(
        &mut self,
        callee: Lua,
        proto: Proto,
        args: &List,
        link_slot: i16,
        is_tail_call: bool,
        context: Context,
    ) {
        let function = proto.function();
        let params = usize::from(function.params);
        let extra = args.values.get(params..).unwrap_or_default();
        let inlined_varargs = function.is_vararg.then_some(extra.len() as u16);
        let base = link_slot + 1 + inlined_varargs.map_or(0, |count| (count + params as u16 + 1) as i16);
        let varargs = extra.iter().filter(|_| function.is_vararg);
        (link_slot + 1 + params as i16..).zip(varargs).for_each(|(slot, &value)| self.set_slot(slot, value));
        self.set_slot(base - 1, callee);
        let nil = self.nil();
        (0..params)
            .for_each(|index| self.set_slot(base + index as i16, args.values.get(index).copied().unwrap_or(nil)));
        self.push_frame(
            SavedFrame {
                position: Some((proto, Pc(0))),
                base: base as u16,
                inlined_varargs,
                is_tail_call,
                has_handler: false,
                last_unjoined: None,
            },
            context,
        );
        self.build_frame(Pc(0));
        self.frames.pop();
    }

    /// In cheap code, counts something that the best code would do faster, and leaves once that has happened enough.
    pub(super) fn count_impatience(&mut self, weight: i64) {
        // The inside of a `pcall` has no instruction to leave to.
        let Some(patience) = self.request.patience.filter(|_| self.frame().saved.position.is_some()) else { return };
        let (place, counter) =
            (Place::field(0, Width::U32, Heaps::CACHES), self.int(self.request.proto.impatience_address() as i64));
        let (count, patience) = (self.load(place, &[counter]), self.int(patience.into()));
        self.guard(Check::new(Test::Below, count, patience), ExitPoint::HOT);
        let count = self.int_op_with(IntOp::Add, count, weight);
        // Counting again after an exit does no harm, so the frame state still serves.
        let before = self.path.as_ref().map(|path| (path.snapshot, path.has_acted));
        self.store(place, &[counter], count);
        self.path.iter_mut().zip(before).for_each(|(path, before)| (path.snapshot, path.has_acted) = before);
    }
}

//! Calls and returns.

use mihir_vm::bytecode::{Count, Instr, Reg};
use mihir_vm::compiled::{REGISTER_ARGS, SavedFrame};
use mihir_vm::{Callee, Closure, Event, Intrinsic, MAX_DEPTH, Native, Proto, Seen, Tag, TagSet};

use super::path::{Kind, Object, Open};
use super::value::{Check, List, Lua};
use super::{Builder, Context, Trust};
use crate::helpers::Helper;
use crate::ir::{Args, Base, Call, Heaps, IntOp, Op, Place, Results, Target, Test, Val, Width};

const DEPTH: Place = Place {
    base: Base::Vm,
    scale: 0,
    offset: mihir_vm::Vm::DEPTH_OFFSET,
    width: Width::U32,
    heap: Heaps::STACK,
    is_new: false,
};

const MAX_INLINED_CATCH_RATE: f32 = 0.25;

/// Where a callee's results go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Return {
    /// To the innermost frame.
    Here,
    /// To whatever called the innermost frame, which a Lua callee replaces.
    Past,
}

impl Builder<'_> {
    pub(super) fn call_from_instruction(&mut self, callee: Lua, args: List) {
        let (proto, pc) = self.position();
        let seen = proto.callees_seen(pc).filter(|_| self.trust() > Trust::None).unwrap_or_default();
        let is_known = self.as_constant(callee).is_some() || callee.is_virtual();
        if self.likely_tags(callee, self.feedback().lhs) == TagSet::of(Tag::Table) {
            return self.call_table(callee, args);
        }
        let is_worth_a_check = |this: &mut Self, seen: &Callee| match *seen {
            Callee::Lua(proto) => this.may_inline(proto, &args) || proto == this.request.proto,
            Callee::Native(native) => !native.stays_a_call(),
        };
        let worthwhile: Vec<_> =
            seen.iter().copied().filter(|seen| !is_known && is_worth_a_check(self, seen)).collect();
        let is_exhaustive = worthwhile.len() == seen.len() && !self.feedback().lhs.contains(Tag::Table);
        for (index, &target) in worthwhile.iter().enumerate() {
            let is_last = is_exhaustive && index + 1 == worthwhile.len();
            let mut others = Vec::new();
            let mut require = |this: &mut Self, check| {
                if is_last { this.guard(check, "callee") } else { others.extend(this.fork(check)) }
            };
            let tag = if matches!(target, Callee::Lua(_)) { Tag::Closure } else { Tag::Native };
            let known_kind = self.likely_tags(callee, self.feedback().lhs) == TagSet::of(tag);
            let has_tag = self.has_tag(callee, TagSet::of(tag));
            if known_kind {
                self.guard(has_tag, "callee")
            } else {
                require(self, has_tag)
            }
            let function = self.refine(callee, TagSet::of(tag));
            match target {
                Callee::Lua(proto) => {
                    let (actual, wanted) = (self.proto_of(function), self.proto_constant(proto));
                    require(self, Check::new(Test::Eq, actual, wanted));
                    self.call_closure(function, Some(proto), args.clone());
                }
                Callee::Native(native) => {
                    let wanted = self.constant(native);
                    require(self, Check::new(Test::Eq, function.payload, wanted.payload));
                    self.call(wanted, args.clone());
                }
            }
            self.join_forks(others);
        }
        self.call(callee, args);
    }

    /// Goes on with forks of the current instruction that have changed nothing but what they know.
    pub(super) fn join_forks(&mut self, mut forks: Vec<super::path::Path>) {
        let Some(mut path) = forks.pop() else { return };
        if !forks.is_empty() {
            let block = self.function.add_block_after(forks.iter().chain([&path]).map(|fork| fork.block));
            for fork in forks.iter().chain([&path]) {
                self.add_to(fork.block, Op::Jump(block), Args::new(), None);
            }
            let other_values: Vec<Vec<Lua>> = forks.iter().map(|fork| fork.values().collect()).collect();
            for (index, value) in path.values_mut().enumerate() {
                value.tags = other_values.iter().fold(value.tags, |tags, values| tags.union(values[index].tags));
            }
            path.block = block;
            path.snapshot = path.snapshot.filter(|&state| forks.iter().all(|fork| fork.snapshot == Some(state)));
        }
        self.resume(Some(path));
    }

    fn proto_of(&mut self, closure: Lua) -> Val {
        self.load(Place::field(Closure::PROTO_OFFSET, Width::Word, Heaps::NONE), &[closure.payload])
    }

    fn call_table(&mut self, table: Lua, args: List) {
        let table = self.expect(table, Tag::Table);
        let Some(shapes) = self.likely_shapes(table).filter(|_| args.rest.is_none()) else {
            return self.call_any_table(table, args);
        };
        self.for_each_shape(table, &shapes, |this, table, shape| {
            match this
                .vm
                .constant_metamethod(shape, Event::Call, this.dependent())
                .filter(|handler| handler.is_function())
            {
                Some(handler) => {
                    let (handler, mut args) = (this.constant(handler), args.clone());
                    args.values.insert(0, table);
                    this.call(handler, args);
                }
                None => this.call_any_table(table, args.clone()),
            }
        });
    }

    fn call_any_table(&mut self, table: Lua, mut args: List) {
        let pointer = self.word_of(table);
        let handler = self.helper(Helper::CallHandler, &[pointer]);
        let is_not_lua = self.equals(handler, 0);
        // The interpreter sorts out whether anything else replaces the frame.
        self.when(is_not_lua, |this| match this.return_route() {
            Return::Here => this.real_call(table, None, args.clone()),
            Return::Past => this.exit(""),
        });
        if let Some((count, at)) = &mut args.rest {
            let first = self.address_of(Place::out(*at));
            self.helper(Helper::ShiftUp, &[first, *count]);
            *at += 1;
        }
        args.values.insert(0, table);
        let handler = self.typed(Tag::Closure, handler);
        self.real_call(handler, None, args);
    }

    /// Calls a value for the innermost frame, making use of whatever is known about it.
    pub(super) fn call(&mut self, callee: Lua, args: List) {
        if self.path.is_none() {
            return;
        }
        let constant = self.as_constant(callee);
        if let Some(&Object { kind: Kind::Closure(proto), id, .. }) = self.virtual_object(callee) {
            self.note_used(id);
            return self.call_closure(callee, Some(proto), args);
        }
        if let Some(native) = constant.and_then(|callee| callee.as_native()) {
            return self.call_native(native, args);
        }
        let proto = constant.and_then(|callee| callee.as_closure()).map(Closure::proto);
        if self.return_route() == Return::Here || callee.is(Tag::Closure) {
            return self.call_closure(callee, proto, args);
        }
        // Only a Lua function replaces the frame.
        let likely = self.likely_tags(callee, self.feedback().lhs);
        let callable = likely.intersection(TagSet::of(Tag::Closure).with(Tag::Native).with(Tag::Table));
        if callable.is_empty() {
            return self.exit("");
        }
        self.for_each_tag(callee, callable, |this, callee| match callee.is(Tag::Table) {
            true => this.call_any_table(callee, args.clone()),
            false => this.call_closure(callee, None, args.clone()),
        });
    }

    fn call_native(&mut self, native: Native, args: List) {
        let callee = self.constant(native);
        // An intrinsic's exits run the whole instruction again, and its feedback is the instruction's.
        let is_direct =
            matches!(self.frame().saved.position, Some((proto, pc)) if SavedFrame::call_register(proto, pc).is_some());
        match native.intrinsic().filter(|_| is_direct) {
            // An inlined one catches by leaving compiled code.
            Some(Intrinsic::Pcall | Intrinsic::Xpcall)
                if self.proto().catch_rate(self.pc()) > MAX_INLINED_CATCH_RATE =>
            {
                self.real_call(callee, None, args);
            }
            Some(Intrinsic::Pcall) if !args.values.is_empty() => self.inline_pcall(callee, None, args),
            Some(Intrinsic::Xpcall) if args.values.len() >= 2 && args.rest.is_none() && self.may_guess() => {
                let mut args = args;
                let handler = self.expect_tags(args.values.remove(1), TagSet::of(Tag::Closure).with(Tag::Native));
                self.inline_pcall(callee, Some(handler), args);
            }
            Some(intrinsic)
                if !self.feedback().has(Seen::ExitedAgain) && self.intrinsic(native, intrinsic, &args).is_some() => {}
            _ => self.real_call(callee, None, args),
        }
    }

    /// How a Lua function that the innermost frame calls now returns.
    pub(super) fn return_route(&self) -> Return {
        let is_tail_call = self.frame().saved.position.is_some() && matches!(self.instr(), Instr::TailCall { .. });
        if is_tail_call { Return::Past } else { Return::Here }
    }

    fn call_closure(&mut self, callee: Lua, proto: Option<Proto>, args: List) {
        match proto {
            Some(proto) if self.may_inline(proto, &args) => return self.inline(callee, proto, args),
            Some(proto) if self.may_inline_base_case(proto, &args) => self.split_off_base_case(callee, proto, &args),
            _ => {}
        }
        self.real_call(callee, proto, args);
    }

    pub(super) fn has_real_varargs(&self) -> bool {
        self.proto().function().is_vararg && self.frame().saved.inlined_varargs.is_none()
    }

    /// Notes what the innermost frame keeps while it waits for a call, and drops the rest. Returns the callee's slot.
    pub(super) fn begin_call(&mut self) -> i16 {
        let saved = self.frame().saved;
        let live = saved.position.map_or_else(
            || saved.has_handler.then_some(Reg(0)).into_iter().collect(),
            |(proto, pc)| match SavedFrame::call_register(proto, pc) {
                Some(func) => self.layout().live_before(pc).below(func),
                None => self.layout().live_before(pc),
            },
        );
        self.frame_mut().live_across_call = live;
        if let Some(path) = self.path.as_mut() {
            path.open = None;
            path.truncate(saved.callee_slot() as i16);
            for slot in (saved.base as i16..path.end())
                .filter(|&slot| u8::try_from(slot - saved.base as i16).ok().is_none_or(|reg| !live.contains(Reg(reg))))
            {
                path.set(slot, Lua::DEAD);
            }
        }
        saved.callee_slot() as i16
    }

    /// Runs `work` without the innermost frame, which has ended on the current path but not on others.
    pub(super) fn without_frame(&mut self, work: impl FnOnce(&mut Self, SavedFrame)) {
        let frame = self.frames.pop().expect("a function is being built");
        if let Some(path) = self.path.as_mut() {
            path.open = None;
            path.truncate(frame.saved.link_slot());
        }
        work(self, frame.saved);
        self.frames.push(frame);
    }

    /// The out slot at which the results of a call by the innermost frame must end up.
    pub(super) fn callee_out_slot(&self) -> u16 {
        if self.frame().saved.position.is_some() {
            self.out_slot_of_call(self.pc())
        } else {
            self.frame().context.results_at + 1
        }
    }

    /// A protected call costs nothing until there is an error, which finds this frame in the frame state.
    fn inline_pcall(&mut self, pcall: Lua, handler: Option<Lua>, mut args: List) {
        let (depth, limit) = (self.load(DEPTH, &[]), self.int(i64::from(MAX_DEPTH) - self.inlined_pcalls() - 1));
        self.guard(Check::new(Test::Below, depth, limit), "");
        let (context, callee) =
            (Context { results_at: self.callee_out_slot(), heat: self.heat() }, args.values.remove(0));
        let slot = self.begin_call();
        self.set_slot(slot, pcall);
        handler.inspect(|&handler| self.set_slot(slot + 1, handler));
        self.push_frame(
            SavedFrame {
                position: None,
                base: slot as u16 + 1,
                inlined_varargs: None,
                is_tail_call: false,
                has_handler: handler.is_some(),
                last_unjoined: None,
            },
            context,
        );
        self.call(callee, args);
        self.frames.pop();
    }

    fn inlined_pcalls(&self) -> i64 {
        self.frames.iter().filter(|frame| frame.saved.position.is_none()).count() as i64
    }

    /// Adds the inlined protected calls to those that the VM counts, or takes them off again.
    fn count_pcalls(&mut self, sign: i64) {
        if self.inlined_pcalls() > 0 {
            let depth = self.load(DEPTH, &[]);
            let depth = self.int_op_with(IntOp::Add, depth, sign * self.inlined_pcalls());
            self.store(DEPTH, &[], depth);
        }
    }

    /// The operands of a call whose callee's out slot is `at`, having stored the arguments that go in the stack.
    pub(super) fn pass_arguments(&mut self, callee: Lua, args: &List, at: u16) -> Args {
        let in_registers = if args.rest.is_some() { 0 } else { args.values.len().min(REGISTER_ARGS) };
        let (first, others) = args.values.split_at(in_registers);
        self.store_out(at + 1 + in_registers as u16, others);
        let mut operands = Args::from_slice(&[self.word_of(callee), self.tag_of(callee), self.length_of_list(args)]);
        if args.rest.is_none() {
            operands.push(self.packed_tags(first));
            first.iter().for_each(|&value| operands.push(self.word_of(value)));
        }
        operands
    }

    fn real_call(&mut self, callee: Lua, proto: Option<Proto>, args: List) {
        /// A call costs about as much as this many iterations gain from being peeled.
        const IMPATIENCE: i64 = 4;
        if std::mem::take(&mut self.has_put_off_inlining) && args.rest.is_none() {
            self.count_impatience(IMPATIENCE);
        }
        let target = match proto {
            Some(proto) if proto == self.request.proto && self.request.loop_header.is_none() => Target::Recursive,
            _ if callee.is(Tag::Closure) => Target::Closure,
            _ => Target::Unknown,
        };
        let call = Call { target, at: self.callee_out_slot(), spread: args.rest.is_some() };
        self.calls_built += u32::from(self.path.as_ref().is_some_and(|path| !self.function[path.block].is_rare));
        if target == Target::Unknown || self.return_route() == Return::Here {
            let operands = self.pass_arguments(callee, &args, call.at);
            self.begin_call();
            return self.emit_call(call, &operands, false);
        }
        // Closing first lets a closure among the arguments have closed cells, which are cheaper.
        self.close_from(self.frame().saved.base as i16);
        let operands = self.pass_arguments(callee, &args, call.at);
        if self.frames.len() == 1 {
            self.op(Op::TailCall(call), &operands);
        } else {
            self.without_frame(|this, _| this.emit_call(call, &operands, true));
        }
    }

    fn emit_call(&mut self, call: Call, operands: &[Val], is_tail_call: bool) {
        let (wanted, state) = (self.wanted_results(), self.call_state(is_tail_call));
        self.count_pcalls(1);
        let result = self.op_with_state(Op::Call(call, wanted), operands, state);
        let mut results = List::default();
        match wanted {
            Results::All => results.rest = Some((result, call.at)),
            Results::Fixed(count) => {
                self.reserve_out(usize::from(call.at) + usize::from(count));
                results.values.extend((count > 0).then(|| self.result_of(result)));
                results.values.extend(
                    (1..count.into()).map(|index| self.load_value(Place::out(call.at + index), &[], TagSet::ALL)),
                );
            }
        }
        self.count_pcalls(-1);
        self.deliver(results);
    }

    /// How many results the innermost frame can use.
    pub(super) fn wanted_results(&self) -> Results {
        let pcalls = self.frames.iter().rev().take_while(|frame| frame.saved.position.is_none()).count() as u8;
        match self.instr() {
            Instr::Call { results: Count::Fixed(count), .. }
            | Instr::TForCall { results: count, .. }
            | Instr::Vararg { count: Count::Fixed(count), .. } => Results::Fixed(count.saturating_sub(pcalls)),
            Instr::Call { .. } | Instr::TailCall { .. } | Instr::Vararg { .. } => Results::All,
            _ => Results::Fixed(1),
        }
    }

    pub(super) fn return_from_function(&mut self, results: List) {
        let first = self.frame().saved.base as i16;
        self.close_from(first);
        if self.frames.len() > 1 {
            return self.without_frame(|this, _| this.deliver(results));
        }
        let (at, count) = (self.frame().context.results_at, self.length_of_list(&results));
        if results.rest.is_some() {
            self.store_out(at, &results.values);
            self.op(Op::Return { at, spread: true }, &[count]);
            return;
        }
        let first = results.values.first().copied().unwrap_or_else(|| self.nil());
        self.store_out(at + 1, results.values.get(1..).unwrap_or_default());
        let operands = [count, self.word_of(first), self.tag_of(first)];
        self.op(Op::Return { at, spread: false }, &operands);
    }

    /// Ends the path by giving the innermost frame the results that its instruction has been waiting for.
    pub(super) fn deliver(&mut self, mut results: List) {
        if self.frame().saved.position.is_none() {
            results.values.insert(0, self.constant(true));
            return self.without_frame(|this, _| this.deliver(results));
        }
        let first = match self.instr() {
            Instr::Vararg { first, .. } => Some(first),
            _ => SavedFrame::call_register(self.proto(), self.pc()),
        };
        let wanted = self.wanted_results();
        if let Results::Fixed(count) = wanted {
            results = self.adjust(results, count);
        }
        let Some(first) = first.map(|first| self.slot_of(first)) else { return self.complete(results.values[0]) };
        (first..).zip(&results.values).for_each(|(slot, &value)| self.set_slot(slot, value));
        let open =
            (wanted == Results::All).then_some(Open { end: first + results.values.len() as i16, rest: results.rest });
        self.path.iter_mut().for_each(|path| path.open = open);
        self.goto_next();
    }

    pub(super) fn deliver_one(&mut self, result: Lua) {
        self.deliver(List::of(&[result]));
    }

    /// Drops values, or pads with nil, to leave `count`.
    fn adjust(&mut self, List { mut values, rest }: List, count: u8) -> List {
        let missing = count.saturating_sub(values.len().min(255) as u8);
        if let Some((length, at)) = rest.filter(|_| missing > 0) {
            self.reserve_out(usize::from(at) + usize::from(missing));
            self.op(Op::PadOut { at, wanted: missing }, &[length]);
            values
                .extend((at..at + u16::from(missing)).map(|slot| self.load_value(Place::out(slot), &[], TagSet::ALL)));
        }
        values.resize(count.into(), self.nil());
        List { values, rest: None }
    }
}

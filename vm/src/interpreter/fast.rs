//! The fast loop. Each form either does its whole instruction or, having changed nothing, leaves it to the general
//! implementation. The forms are described at [`Op`].

use std::hint::cold_path;

use super::exec::{CONSTANT_KEY, CONSTANT_VALUE, EXPECT_TRUE, Exec, Op, PAST_END};
use super::feedback::{OperandSite, length_bit};
use super::forms::{arith, get_index, order, raw_length};
use super::loops::last_index;
use crate::call::{Step, Stop};
use crate::number;
use crate::stack::{Link, copy_down, fill_nil, function_of};
use crate::table::ConstructorSite;
use crate::{Closure, Native, Proto, Tag, TagSet, Value, Vm};

impl Vm {
    /// Runs until the host has to step in.
    pub(crate) fn run(&mut self, step: Step) -> Stop {
        // SAFETY: `advance` gives an instruction of the function whose frame is at `base`.
        match self.advance(step).map(|pc| unsafe { self.interpret::<false>(pc, false) }) {
            Ok(Step::Stop(stop)) | Err(stop) => stop,
            Ok(_) => unreachable!("without a hook, the loop takes its own steps"),
        }
    }

    /// Runs from `pc` until the host has to step in. If `HOOKED`, it only runs until another function is involved or
    /// an active hook is due, and takes `pc` itself to have had its turn with the hook.
    ///
    /// # Safety
    /// `pc` must be an instruction of the function whose frame is at `base`.
    #[inline(never)]
    pub(crate) unsafe fn interpret<const HOOKED: bool>(&mut self, mut pc: *mut Exec, is_hook_active: bool) -> Step {
        let watcher = || Some((self.thread.state().hook.as_deref_mut()?, self.running_proto()));
        let (mut watcher, mut is_first) = ((HOOKED && is_hook_active).then(watcher).flatten(), true);
        let mut base = self.base;
        // SAFETY: registers are sound to use as `general.rs` explains. Quickening puts in each form the site, prototype
        // or tag that it expects, and checks the tag of a value before its payload is taken for an object.
        unsafe {
            'dispatch: loop {
                if let Some((hook, proto)) = &mut watcher
                    && !std::mem::take(&mut is_first)
                    && !hook.pass_quietly(proto.function(), proto.pc_of(pc))
                {
                    return Step::Interpret(pc);
                }
                let i = &mut *pc;
                if HOOKED && i.op.calls_or_returns() {
                    return self.execute_for_hook(pc, *i);
                }
                macro_rules! slot {
                    ($offset:expr) => {
                        base.byte_add(usize::from($offset))
                    };
                }
                macro_rules! get {
                    ($offset:expr) => {
                        Value::load(slot!($offset))
                    };
                }
                macro_rules! goto {
                    ($distance:expr) => {{
                        pc = pc.offset($distance as isize);
                        continue 'dispatch;
                    }};
                }
                macro_rules! set {
                    ($value:expr) => {{
                        Value::from($value).store(slot!(i.a));
                        goto!(1)
                    }};
                }
                // A hook sees the `Jump` that follows a test, which is otherwise passed over.
                macro_rules! take_jump {
                    () => {
                        goto!(if HOOKED { 1 } else { i.a as isize })
                    };
                }
                macro_rules! branch {
                    ($condition:expr, $expect:expr) => {{
                        if $condition == $expect {
                            // Keeps this a branch: a conditional move would make the next dispatch wait for the operands.
                            cold_path();
                            take_jump!()
                        }
                        goto!(2)
                    }};
                    ($condition:expr) => { branch!(u8::from($condition), i.d) };
                }
                macro_rules! site {
                    () => {
                        &mut *(i.k as *mut OperandSite)
                    };
                }
                macro_rules! operand {
                    (first) => {
                        Value::load(if i.d & CONSTANT_KEY != 0 { &raw const site!().first } else { slot!(i.b) })
                    };
                    (second) => {
                        Value::load(if i.d & CONSTANT_VALUE != 0 { &raw const site!().second } else { slot!(i.c) })
                    };
                }
                macro_rules! upvalue {
                    ($index:expr) => {
                        closure_at(base).cell_unchecked($index.into())
                    };
                }

                let step = 'step: {
                    macro_rules! enter {
                        ($proto:expr, $args:expr) => {{
                            let (state, args): (_, usize) = ($proto.state(), $args);
                            if state.fast_calls.get() == 0 || self.poll.is_due(base.add(state.frame_slots.into())) {
                                cold_path();
                                (self.base, self.top) = (base, base.add(args));
                                match self.call_if_compiled($proto) {
                                    Ok(next) => (pc, base) = (next, self.base),
                                    Err(step) => break 'step step,
                                }
                                continue 'dispatch;
                            }
                            state.fast_calls.update(|calls| calls - 1);
                            if args < state.params.into() {
                                cold_path();
                                fill_nil(base, args..state.params.into());
                            }
                            pc = state.start.get();
                            continue 'dispatch;
                        }};
                    }
                    macro_rules! take {
                        ($step:expr) => {{
                            let step = $step;
                            if matches!(step, Step::Call)
                                && let Some(closure) = function_of(self.base).as_closure()
                            {
                                base = self.base;
                                enter!(closure.proto(), self.arg_count())
                            }
                            break 'step step;
                        }};
                    }
                    'general: {
                        macro_rules! or_general {
                            ($option:expr) => {
                                match $option {
                                    Some(value) => value,
                                    None => break 'general,
                                }
                            };
                        }
                        macro_rules! require {
                            ($condition:expr) => {
                                if !$condition {
                                    break 'general;
                                }
                            };
                        }
                        macro_rules! seen {
                            ($tags:expr, $value:expr) => {{
                                let value: Value = $value;
                                require!(TagSet($tags as u16).contains(value.tag()));
                                value
                            }};
                        }
                        macro_rules! int {
                            ($offset:expr) => {
                                or_general!(get!($offset).as_int())
                            };
                        }
                        macro_rules! float {
                            ($offset:expr) => {
                                or_general!(get!($offset).as_float())
                            };
                        }
                        macro_rules! table {
                            ($offset:expr) => {
                                or_general!(get!($offset).as_table())
                            };
                        }
                        macro_rules! poll {
                            () => {{
                                if !self.poll.is_due(base) {
                                    continue 'dispatch;
                                }
                                self.base = base;
                                break 'step Step::Interpret(pc);
                            }};
                        }
                        macro_rules! back_edge {
                            ($($update:stmt);*) => {{
                                require!(i.c > 1);
                                i.c -= 1;
                                $($update)*
                                pc = pc.offset(i.k as isize);
                                poll!()
                            }};
                        }
                        macro_rules! call_native {
                            ($args:expr) => {{
                                let is_expected = |native: &Native| native.address() == i.k || i.k == 0;
                                let native = or_general!(get!(i.a).as_native().filter(is_expected));
                                i.d = i.d.saturating_add(1);
                                if let Err(step) = self.call_native(native, slot!(i.a), $args, pc) {
                                    break 'step step;
                                }
                                base = self.base;
                                pc = pc.add(1);
                                poll!()
                            }};
                        }
                        macro_rules! lua_callee {
                            ($args:expr $(, $otherwise:expr)?) => {
                                if let Some(closure) = get!(i.a).as_closure() {
                                    require!(closure.proto().address() == i.k || i.k == 0);
                                    (closure, $args)
                                } else {
                                    $($otherwise;)?
                                    cold_path();
                                    self.base = base;
                                    (or_general!(self.insert_call_handler(pc, slot!(i.a), $args)), $args + 1)
                                }
                            };
                        }
                        macro_rules! call {
                            ($args:expr) => {{
                                let (func, args): (_, usize) = (slot!(i.a), $args);
                                let (closure, args) = lua_callee!(
                                    args,
                                    if Value::load(func).tag() == Tag::Native {
                                        call_native!(args)
                                    }
                                );
                                i.d = i.d.saturating_add(1);
                                Link::after_call(pc.add(1)).store(func);
                                base = func.add(1);
                                enter!(closure.proto(), args)
                            }};
                        }
                        macro_rules! open_args {
                            () => {{
                                let args = self.top.offset_from_unsigned(slot!(i.a)) - 1;
                                require!(i.b & length_bit(args) != 0);
                                args
                            }};
                        }
                        macro_rules! close_frame {
                            () => {
                                if i.d != 0 {
                                    if self.wants_sample() {
                                        self.base = base;
                                        break 'step Step::Interpret(pc);
                                    }
                                    require!(!self.thread.state().has_to_close(base));
                                    self.thread.state().close_cells(base);
                                }
                            };
                        }
                        macro_rules! return_values {
                            ($count:expr) => {{
                                close_frame!();
                                let (results, count): (_, usize) = (base.sub(1), $count);
                                let Some(next) = Link::load(results).as_call() else {
                                    self.base = base;
                                    take!(self.return_by(Link::load(results), slot!(i.a), count as u32))
                                };
                                copy_down(slot!(i.a), results, count);
                                let call = &*next.sub(1);
                                if usize::from(call.c) != count + 1 {
                                    fill_nil(results, count..call.wanted_results());
                                    self.top = results.add(count);
                                }
                                (base, pc) = (results.byte_sub(call.a.into()), next);
                                continue 'dispatch;
                            }};
                        }

                        match i.op {
                            Op::General => {}
                            Op::Move => set!(get!(i.b)),
                            Op::LoadConst => set!(Value::from_parts(std::mem::transmute::<u8, Tag>(i.d), i.k)),
                            Op::LoadBoolSkip => {
                                Value::from(i.d == Tag::True as u8).store(slot!(i.a));
                                goto!(2)
                            }
                            Op::LoadNil => {
                                fill_nil(slot!(i.a), 0..i.c.into());
                                goto!(1)
                            }
                            Op::MoveChecked => set!(seen!(i.c, get!(i.b))),
                            Op::GetUpval => set!(seen!(i.c, upvalue!(i.b).get())),
                            Op::SetUpval => {
                                upvalue!(i.b).set(seen!(i.c, get!(i.a)));
                                goto!(1)
                            }
                            Op::GetGlobal => {
                                let globals = or_general!(upvalue!(i.b).get().as_table());
                                set!(seen!(i.c, or_general!(site!().load(self, globals))))
                            }
                            Op::GetField => set!(seen!(i.c, or_general!(site!().load(self, table!(i.b))))),
                            Op::Method => {
                                let receiver = table!(i.b);
                                let method = seen!(i.c, or_general!(site!().load(self, receiver)));
                                Value::from(receiver).store(slot!(i.a).add(1));
                                set!(method)
                            }
                            Op::StringMethod => {
                                let receiver = seen!(TagSet::of(Tag::Str).0, get!(i.b));
                                let method = seen!(i.c, or_general!(self.string_method(site!())));
                                receiver.store(slot!(i.a).add(1));
                                set!(method)
                            }
                            Op::UserdataMethod => {
                                let receiver = seen!(TagSet::of(Tag::Userdata).0, get!(i.b));
                                let method = seen!(i.c, or_general!(site!().load_from_class(self, receiver)));
                                receiver.store(slot!(i.a).add(1));
                                set!(method)
                            }
                            Op::SetGlobal => {
                                require!(site!().store(
                                    self,
                                    or_general!(upvalue!(i.a).get().as_table()),
                                    operand!(second)
                                ));
                                goto!(1)
                            }
                            Op::SetField => {
                                require!(site!().store(self, table!(i.a), operand!(second)));
                                goto!(1)
                            }
                            Op::GetIndex => set!(seen!(i.k, or_general!(get_index(table!(i.b), int!(i.c), i.d)))),
                            Op::GetIndexK => set!(seen!(i.k, or_general!(get_index(table!(i.b), i.c.into(), i.d)))),
                            Op::GetAny => {
                                set!(seen!(
                                    i.k,
                                    or_general!(self.get_any(table!(i.b), seen!(i.k >> 16, get!(i.c)), i.d))
                                ))
                            }
                            Op::SetIndex => {
                                let (table, index, value) =
                                    (table!(i.a), or_general!(operand!(first).as_int()), operand!(second));
                                let is_plain = || table.metatable().is_none();
                                if (index as u64) < table.array_end().into() {
                                    require!(!table.element(index as u32).is_nil() || is_plain());
                                    table.set_element(index as u32, value);
                                } else {
                                    require!(i.d & PAST_END != 0 && is_plain() && table.try_append(index, value));
                                }
                                goto!(1)
                            }
                            Op::SetAny => {
                                require!(self.set_raw(
                                    table!(i.a),
                                    seen!(site!().tags[1].0, operand!(first)),
                                    operand!(second)
                                ));
                                goto!(1)
                            }
                            Op::GetArray => {
                                let array = or_general!(seen!(1 << i.k, get!(i.b)).as_array());
                                set!(or_general!(array.get_at(int!(i.c))))
                            }
                            Op::SetArray => {
                                let array = or_general!(seen!(site!().tags[0].0, get!(i.a)).as_array());
                                require!(array.try_set_at(or_general!(operand!(first).as_int()), operand!(second)));
                                goto!(1)
                            }
                            Op::NewTable => set!(self.construct(i.k as *mut ConstructorSite)),
                            Op::SetList => {
                                let items = std::slice::from_raw_parts(slot!(i.a).add(1), i.c.into());
                                require!(self.set_table_list(table!(i.a), i.k as u32, items));
                                goto!(1)
                            }
                            Op::AddInt => set!(int!(i.b).wrapping_add(int!(i.c))),
                            Op::AddFloat => set!(float!(i.b) + float!(i.c)),
                            Op::AddIntK => set!(int!(i.b).wrapping_add(i.k as i64)),
                            Op::AddFloatK => set!(float!(i.b) + f64::from_bits(i.k)),
                            Op::SubInt => set!(int!(i.b).wrapping_sub(int!(i.c))),
                            Op::SubFloat => set!(float!(i.b) - float!(i.c)),
                            Op::SubFloatK => set!(float!(i.b) - f64::from_bits(i.k)),
                            Op::MulInt => set!(int!(i.b).wrapping_mul(int!(i.c))),
                            Op::MulFloat => set!(float!(i.b) * float!(i.c)),
                            Op::MulIntK => set!(int!(i.b).wrapping_mul(i.k as i64)),
                            Op::MulFloatK => set!(float!(i.b) * f64::from_bits(i.k)),
                            Op::DivFloat => set!(float!(i.b) / float!(i.c)),
                            Op::ModIntK => set!(or_general!(number::int_mod(int!(i.b), i.k as i64))),
                            Op::BitAndInt => set!(int!(i.b) & int!(i.c)),
                            Op::BitAndIntK => set!(int!(i.b) & i.k as i64),
                            Op::BitXorInt => set!(int!(i.b) ^ int!(i.c)),
                            Op::Arith => {
                                set!(or_general!(arith(&*(i.k as *const _), operand!(first), operand!(second))))
                            }
                            Op::Neg => {
                                let value = seen!(i.c, get!(i.b));
                                if let Some(int) = value.as_int() {
                                    set!(int.wrapping_neg())
                                }
                                set!(-or_general!(value.as_float()))
                            }
                            Op::Not => set!(!get!(i.b).is_truthy()),
                            Op::Len => set!(or_general!(raw_length(seen!(i.c, get!(i.b)), i.k != 0))),
                            Op::Concat => {
                                let parts = std::slice::from_raw_parts(slot!(i.b), i.c.into());
                                or_general!(self.concat_seen(parts, TagSet(i.k as u16))).store(slot!(i.a));
                                pc = pc.add(1);
                                poll!()
                            }
                            Op::Handler => {
                                self.base = base;
                                let handler = or_general!(self.begin_handler(site!(), pc));
                                base = self.base;
                                enter!(handler.proto(), self.arg_count())
                            }
                            Op::Jump => goto!(i.k),
                            Op::Loop => back_edge!(),
                            Op::Eq => {
                                let (lhs, rhs) = (seen!(i.k >> 16, get!(i.b)), seen!(i.k, get!(i.c)));
                                branch!(or_general!(self.raw_equal(lhs, rhs)))
                            }
                            Op::EqK => {
                                let value = get!(i.b);
                                require!(value.tag() != Tag::Float || i.c != Tag::Int as u16);
                                branch!(
                                    value.tag() as u16 == i.c && (value.payload() == i.k || !value.tag().has_payload())
                                )
                            }
                            Op::LtInt => branch!(int!(i.b) < int!(i.c)),
                            Op::LeInt => branch!(int!(i.b) <= int!(i.c)),
                            Op::LtFloat => branch!(float!(i.b) < float!(i.c)),
                            Op::LeFloat => branch!(float!(i.b) <= float!(i.c)),
                            Op::LtIntK => branch!(int!(i.b) < i.k as i64),
                            Op::Order => branch!(
                                or_general!(order(&*(i.k as *const _), operand!(first), operand!(second))),
                                i.d & EXPECT_TRUE != 0
                            ),
                            Op::Test => branch!(get!(i.b).is_truthy()),
                            Op::TestSet => {
                                if u8::from(get!(i.b).is_truthy()) == i.d {
                                    get!(i.b).store(slot!(i.c));
                                    take_jump!()
                                }
                                goto!(2)
                            }
                            Op::Call => call!(i.b.into()),
                            Op::CallOpen => call!(open_args!()),
                            Op::TailNative => call_native!(i.b.into()),
                            Op::TailNativeOpen => call_native!(open_args!()),
                            Op::CallSetClass => {
                                let func = slot!(i.a);
                                if Value::load(func).is_identical(Native::from_address(i.k).into())
                                    && self.set_literal_class(func, i.wanted_results())
                                {
                                    goto!(1)
                                }
                                call_native!(2)
                            }
                            Op::TailCall => {
                                require!(!closure_at(base).proto().function().is_vararg);
                                let (closure, args) = lua_callee!(usize::from(i.b));
                                i.d = i.d.saturating_add(1);
                                self.thread.state().close_cells(base);
                                Link::load(base.sub(1))
                                    .with(Link::TAIL_BITS)
                                    .store_with(base.sub(1), closure.address());
                                copy_down(slot!(i.a).add(1), base, args);
                                enter!(closure.proto(), args)
                            }
                            Op::Return => return_values!(i.b.into()),
                            Op::ReturnOne => return_values!(1),
                            Op::ForPrepInt => {
                                let state = slot!(i.a);
                                let (start, limit, step) = (int!(i.a), int!(i.a + 16), int!(i.a + 32));
                                require!(step != 0);
                                let Some(last) = last_index(start, limit, step) else { goto!(i.k) };
                                Value::from(last).store(state.add(1));
                                Value::from(start).store(state.add(3));
                                goto!(1)
                            }
                            Op::ForLoopInt => {
                                let (state, index) = (slot!(i.a), int!(i.a));
                                if index as u64 == Value::load(state.add(1)).payload() {
                                    cold_path();
                                    goto!(1)
                                }
                                let next = Value::from(index.wrapping_add(Value::load(state.add(2)).payload() as i64));
                                back_edge!(state.cast::<u64>().write(next.payload()); next.store(state.add(3)))
                            }
                            Op::TForPrep => {
                                seen!(TagSet::of(Tag::Nil).0, get!(i.a + 48));
                                Value::NIL.store(slot!(i.a + 48));
                                goto!(i.k)
                            }
                            Op::TForNext => {
                                require!(get!(i.a - 64).is_identical(Native::from_address(i.k).into()));
                                require!(self.iterate(table!(i.a - 48), slot!(i.a), i.wanted_results()));
                                goto!(1)
                            }
                            Op::TForIpairs => {
                                require!(get!(i.a - 64).is_identical(Native::from_address(i.k).into()));
                                let (table, index, results) =
                                    (table!(i.a - 48), int!(i.a - 32).wrapping_add(1), slot!(i.a));
                                let value = table.get_int(index);
                                require!(!value.is_nil() || table.metatable().is_none());
                                Value::from((!value.is_nil()).then_some(index)).store(results);
                                value.store(results.add(1));
                                fill_nil(results, 2..i.wanted_results());
                                goto!(1)
                            }
                            Op::TForCall => {
                                copy_down(slot!(i.a - 64), slot!(i.a), 3);
                                call!(2)
                            }
                            Op::TForLoop => {
                                let control = get!(i.a + 64);
                                if control.is_nil() {
                                    goto!(1)
                                }
                                back_edge!(control.store(slot!(i.a + 32)))
                            }
                            Op::Closure => {
                                self.base = base;
                                set!(self.instantiate_quickened(Proto::from_address(i.k)))
                            }
                            Op::Vararg => {
                                self.base = base;
                                require!(self.try_copy_varargs(slot!(i.a), i.c));
                                goto!(1)
                            }
                            Op::Close => {
                                require!(!self.thread.state().has_to_close(slot!(i.a)));
                                self.thread.state().close_cells(slot!(i.a));
                                goto!(1)
                            }
                        }
                    }
                    cold_path();
                    self.base = base;
                    if HOOKED {
                        return self.execute(pc);
                    }
                    take!(self.execute(pc))
                };
                if HOOKED {
                    return step;
                }
                if let Step::Interpret(next) = step
                    && !(self.poll.has_requests() || self.is_hooked())
                {
                    (pc, base) = (next, self.base);
                    continue;
                }
                match self.advance(step) {
                    Ok(next) => (pc, base) = (next, self.base),
                    Err(stop) => return Step::Stop(stop),
                }
            }
        }
    }
}

/// # Safety
/// `base` must be the base of an interpreted frame.
#[inline(always)]
unsafe fn closure_at(base: *const Value) -> Closure {
    // SAFETY: the caller's promise.
    unsafe { Closure::from_address(base.sub(1).cast::<u64>().read()) }
}

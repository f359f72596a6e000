//! Entries, calls and returns, polls, and calls to Rust.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use mihir_vm::compiled::{REGISTER_ARGS, Source};
use mihir_vm::{Closure, Link, Proto, Tag, Vm};

use super::emitter::{Emitter, POLL_SLOTS, SLOT_BYTES};
use super::stubs::{POP_LINK_BYTES, TAIL_BYTE, pop_link};
use super::{ARGUMENTS, BASE, CLOSURE, Mem, RAX, RCX, RDX, RSI, Reg, TAGS, XMM0, XMM15};
use crate::helpers::{Gives, Helper};
use crate::ir::{Call, Entry, Repr, Results, Target};
use crate::regalloc::{Loc, Move, Placed};

const RSP: Reg = Reg(4);
/// `r12` to `r15`.
pub(super) const PRESERVED_BY_C: u32 = 0xF000;
/// Those after the VM.
const C_ARGUMENTS: [Reg; 5] = [RSI, RDX, RCX, Reg(8), Reg(9)];
const JA: [u8; 2] = [0x0F, 0x87];
const JS: [u8; 2] = [0x0F, 0x88];

pub(super) fn moves_to(sources: &[Loc], registers: impl IntoIterator<Item = Reg>) -> Vec<Move> {
    sources.iter().zip(registers).map(|(&from, to)| Move { from, to: Loc::Reg(to) }).collect()
}

impl<'a> Emitter<'a> {
    pub(super) fn prologue(&mut self) {
        x64!(self.asm; =>self.entry);
        pop_link(&mut self.asm);
        if self.function.entry == Entry::Loop {
            return;
        }
        let function = self.function.proto.function();
        let (params, frame_bytes) = (i32::from(function.params), self.frame_slots as i32 * SLOT_BYTES);
        if function.is_vararg {
            x64!(self.asm; mov eax, params; cmp eax, edx; cmovb eax, edx; shl rax, 4; lea rax, [base + rax + frame_bytes + SLOT_BYTES]);
        } else {
            x64!(self.asm; lea rax, [base + frame_bytes]);
        }
        // The VM grows the stack, or serves what has been asked for, and then calls again.
        x64!(self.asm; cmp rax, [BYTE vm + short!(Vm::POLL_LIMIT_OFFSET)]);
        self.far(&JA, self.stubs.interpreter + POP_LINK_BYTES);
        if function.is_vararg {
            x64!(self.asm; mov eax, params);
            self.call_far(self.stubs.move_frame);
        } else if params > REGISTER_ARGS as i32 {
            self.pad_slots(0, function.params, RDX);
        }
        if let Some(kept) = self.departures_at_entry() {
            x64!(self.asm; mov rax, [vm + Vm::DEPARTURES_OFFSET]);
            self.store_register(kept, RAX);
        }
    }

    /// Fills the slots from `count` up to `wanted`, counted from an offset in the frame, with nil. Uses `rsi`.
    fn pad_slots(&mut self, offset: i32, wanted: u8, count: Reg) {
        let done = self.asm.new_dynamic_label();
        let pad = self.later(move |this| {
            x64!(this.asm
                ; push rsi; mov esi, Rd(count.0); shl esi, 4
                ; again:
                ; mov BYTE [base + rsi + offset + 8], Tag::Nil as i8
                ; add esi, SLOT_BYTES; cmp esi, i32::from(wanted) * SLOT_BYTES; jb BYTE <again
                ; pop rsi; jmp =>done
            );
        });
        x64!(self.asm; cmp Rd(count.0), i32::from(wanted); jb =>pad; =>done);
    }

    pub(super) fn pad_out(&mut self, at: u16, wanted: u8, count: Loc) {
        let count = self.in_register(count, RAX);
        self.pad_slots(self.out_offset(at), wanted, count);
    }

    /// Puts the callee and its arguments in their registers, and the callee's tag, if that is unknown, in `r12`.
    fn set_up_call(&mut self, call: Call, args: &[Loc]) {
        let mut moves = moves_to(args, [CLOSURE, Reg(12), RDX, TAGS].into_iter().chain(ARGUMENTS));
        if matches!(args[1], Loc::Const(_)) {
            moves.remove(1);
        }
        self.copy_in_parallel(moves);
        if call.spread {
            x64!(self.asm; lea rax, [base + self.out_offset(call.at + 1)]);
            self.call_far(self.stubs.load_arguments);
        }
    }

    fn load_entry(&mut self) {
        x64!(self.asm; mov rax, [r11 + Closure::PROTO_OFFSET]; mov rax, [rax + Proto::ENTRY_OFFSET]);
    }

    fn move_base(&mut self, bytes: i32) {
        x64_mem!(self.asm, Mem::at(BASE, bytes), [lea base,] []);
    }

    pub(super) fn call(&mut self, call: Call, results: Results, placed: &Placed) {
        let (args, callee_slot) = (&placed.args, self.out_offset(call.at));
        self.set_up_call(call, args);
        self.move_base(callee_slot + SLOT_BYTES);
        match (call.target, self.immediate(args[1])) {
            (Target::Recursive, _) => x64!(self.asm; call =>self.entry),
            (Target::Closure, _) => {
                self.load_entry();
                x64!(self.asm; call rax);
            }
            (Target::Unknown, Some(tag)) if tag != Tag::Closure as i32 => {
                x64!(self.asm; mov ecx, tag);
                self.call_far(self.stubs.call_other);
            }
            (Target::Unknown, tag) => {
                self.copy(tag.map_or(Loc::Reg(Reg(12)), |_| args[1]), Loc::Reg(RCX));
                self.load_bits(RAX, self.stubs.call_other as u64);
                x64!(self.asm; cmp ecx, Tag::Closure as i32; jne BYTE >chosen);
                self.load_entry();
                x64!(self.asm; chosen:; call rax);
            }
        }
        self.add_call_site(placed, call.at, |_| unreachable!("no register survives a call"));
        if let Some(kept) = self.departures_at_entry() {
            self.leave_if_departed(kept.offset - callee_slot - SLOT_BYTES);
        }
        self.move_base(-callee_slot - SLOT_BYTES);
        match results {
            Results::Fixed(0 | 1) => {}
            Results::Fixed(wanted) => self.pad_slots(callee_slot, wanted, RDX),
            Results::All => {
                self.store_register(Mem::at(BASE, callee_slot), RAX);
                self.store_byte(Mem::at(BASE, callee_slot + 8), Loc::Reg(RCX));
            }
        }
        let out = placed.out.expect("a call has a result");
        self.copy(Loc::Reg(if results == Results::All { RDX } else { RAX }), Loc::Reg(out));
    }

    /// Stands at a return address. If the count of departures is not the one at `kept`, it returns there again, through a
    /// link that makes the frame leave.
    fn leave_if_departed(&mut self, kept: i32) {
        let return_address = self.asm.new_dynamic_label();
        let leave = self.later(move |this| {
            x64!(this.asm; lea rsi, [=>return_address]; mov rdi, QWORD Link::LEAVE_BITS as i64; or rsi, rdi; mov [base - 8], rsi);
            this.jump_far(this.stubs.return_special);
        });
        x64!(self.asm; =>return_address; mov rsi, [vm + Vm::DEPARTURES_OFFSET]; cmp rsi, [base + kept]; jne =>leave);
    }

    /// Moves the base of a function with `...` back to where it was called. Uses `r13`.
    fn unmove_frame(&mut self) {
        if self.function.proto.function().is_vararg {
            x64!(self.asm; mov r13d, [base - 8]; shl r13, 4; sub base, r13);
        }
    }

    /// Copies values from `r14` to the slots from `first`.
    fn copy_down(&mut self, first: i32, count: i32) {
        for offset in (first..first + count).map(|slot| slot * SLOT_BYTES) {
            x64!(self.asm; mov r13, [r14 + offset]; mov [base + offset], r13; movzx r13d, BYTE [r14 + offset + 8]; mov [base + offset + 8], r13b);
        }
    }

    pub(super) fn tail_call(&mut self, call: Call, args: &[Loc]) {
        self.set_up_call(call, args);
        let in_stack = self.immediate(args[2]).map(|count| count - REGISTER_ARGS as i32);
        if in_stack.is_none_or(|count| count > 0) {
            x64!(self.asm; lea r14, [base + self.out_offset(call.at + 1)]);
        }
        self.unmove_frame();
        match in_stack {
            Some(count) => self.copy_down(REGISTER_ARGS as i32, count),
            None => {
                x64!(self.asm; mov rax, r14; mov ecx, edx; movq xmm15, base);
                self.call_far(self.stubs.copy_values);
            }
        }
        // The link is read as a word soon after, so a byte store would stall.
        x64!(self.asm; mov rax, QWORD i64::from(TAIL_BYTE) << 56; or [base - 8], rax);
        self.load_entry();
        x64!(self.asm; add rax, BYTE POP_LINK_BYTES as i8; jmp rax);
    }

    pub(super) fn return_values(&mut self, at: u16, spread: bool, args: &[Loc]) {
        if spread {
            self.copy(args[0], Loc::Reg(RDX));
            x64!(self.asm; lea rsi, [base + self.out_offset(at)]);
            self.unmove_frame();
            return self.jump_far(self.stubs.return_list);
        }
        let count = self.immediate(args[0]).expect("the number of results is known");
        [(args[1], RAX), (args[2], RCX), (args[0], RDX)]
            .into_iter()
            .for_each(|(from, to)| self.copy(from, Loc::Reg(to)));
        if count > 1 {
            x64!(self.asm; lea r14, [base + self.out_offset(at + 1)]);
        }
        self.unmove_frame();
        self.copy_down(0, count - 1);
        x64!(self.asm; mov rsi, [base - 8]; test rsi, rsi);
        self.far(&JS, self.stubs.return_special);
        x64!(self.asm; push rsi; ret);
    }

    pub(super) fn copy_varargs(&mut self, at: u16, placed: &Placed) {
        let (out, exit) = (placed.out.expect("the count is a result").0, self.exit(placed, ""));
        let (fixed, destination) = (i32::from(self.function.proto.function().params) + 1, self.out_offset(at));
        x64!(self.asm
            ; mov Rd(out), [base - 8]; sub Rd(out), fixed
            ; mov ecx, Rd(out); shl rcx, 4
            ; lea rax, [base + rcx + destination]; cmp rax, [vm + Vm::STACK_LIMIT_OFFSET]; ja =>exit
            ; lea rax, [base + destination]
        );
        self.copy(Loc::Reg(RAX), Loc::Reg(XMM15));
        x64!(self.asm; lea rax, [base - SLOT_BYTES]; sub rax, rcx; mov ecx, Rd(out));
        self.call_far(self.stubs.copy_values);
    }

    /// Calls the VM's service routine like any native function, with the registers kept in the frame meanwhile.
    pub(super) fn poll(&mut self, placed: &'a Placed) {
        let done = self.asm.new_dynamic_label();
        let serve = self.later(move |this| {
            let (first, distance) = (this.out_offset(0), this.out_offset(POLL_SLOTS + 1));
            let kept = move |reg: Reg| Mem::at(BASE, first + 8 * i32::from(reg.0));
            Reg::all_in(placed.live).for_each(|reg| this.store_register(kept(reg), reg));
            x64!(this.asm; inc QWORD [vm + Vm::DEPARTURES_OFFSET]);
            x64!(this.asm; mov r11, [vm + Vm::POLL_SERVICE_OFFSET]; mov ecx, Tag::Native as i32; xor edx, edx);
            this.move_base(distance);
            this.call_far(this.stubs.call_other);
            this.add_call_site(placed, POLL_SLOTS, |reg| Source::Word(kept(reg).offset / 8));
            this.move_base(-distance);
            Reg::all_in(placed.live).for_each(|reg| this.load_register(reg, kept(reg)));
            x64!(this.asm; jmp =>done);
        });
        x64!(self.asm; cmp base, [BYTE vm + short!(Vm::POLL_LIMIT_OFFSET)]; ja =>serve; =>done);
    }

    pub(super) fn call_helper(&mut self, helper: Helper, args: &[Loc], out: Option<Reg>, live: u32) {
        let take_result = |this: &mut Self| {
            if helper.gives() == Gives::Value {
                x64!(this.asm; mov ecx, edx);
            }
            out.inspect(|&out| this.copy(Loc::Reg(if out.repr() == Repr::Float { XMM0 } else { RAX }), Loc::Reg(out)));
        };
        self.call_rust(helper, args, live, |_| {}, take_result);
    }

    /// Calls a helper. The closures run just before and after it.
    pub(super) fn call_rust(
        &mut self,
        helper: Helper,
        args: &[Loc],
        live: u32,
        before: impl FnOnce(&mut Self),
        after: impl FnOnce(&mut Self),
    ) {
        self.keeping(live & !PRESERVED_BY_C, |this| {
            // The functions of floats take nothing else.
            let moves = if helper.gives() == Gives::Float {
                moves_to(args, [XMM0, Reg(17)])
            } else {
                moves_to(args, C_ARGUMENTS)
            };
            this.copy_in_parallel(moves);
            before(this);
            this.load_bits(RAX, helper.address() as u64);
            x64!(this.asm; mov rdi, vm; call rax);
            after(this);
        });
    }

    /// Emits `work`, while the `live` registers wait on the machine's stack.
    pub(super) fn keeping(&mut self, live: u32, work: impl FnOnce(&mut Self)) {
        let kept = (0..).step_by(8).zip(Reg::all_in(live));
        let bytes = (kept.clone().count() as i32 * 8 + 15) & !15;
        if bytes > 0 {
            x64_mem!(self.asm, Mem::at(RSP, -bytes), [lea rsp,] []);
        }
        kept.clone().for_each(|(offset, reg)| self.store_register(Mem::at(RSP, offset), reg));
        work(self);
        kept.for_each(|(offset, reg)| self.load_register(reg, Mem::at(RSP, offset)));
        if bytes > 0 {
            x64_mem!(self.asm, Mem::at(RSP, bytes), [lea rsp,] []);
        }
    }
}

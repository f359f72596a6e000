//! Laying out a function's code: its blocks, then what is rarely run, then its constants.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use mihir_vm::Value;
use mihir_vm::compiled::{CodeId, ExitPoint, OpenRest, Site, Source};

use super::{Assembler, BASE, Mem, Reg, Stubs};
use crate::helpers::Helper;
use crate::ir::{BlockId, Cfg, Function, Op, StateId, Val};
use crate::regalloc::{Allocation, Loc, Placed, Step};

pub(super) const SLOT_BYTES: i32 = size_of::<Value>() as i32;
/// Where a poll keeps the registers, at the start of the out slots.
pub(super) const POLL_SLOTS: u16 = (Reg::COUNT / 2) as u16;

pub struct Emitted {
    pub code: Vec<u8>,
    /// The instructions end here, and the constants start.
    pub text_bytes: usize,
    pub frame_slots: u32,
    /// Return addresses are offsets until `place` is called.
    pub sites: Vec<Site>,
    pub exits: Vec<ExitPoint>,
    /// The offset at which each instruction's code starts.
    pub marks: Vec<(usize, Val)>,
    /// The end of each 32-bit displacement that must reach an address outside the code.
    far_targets: Vec<(usize, usize)>,
}

impl Emitted {
    /// Fixes the code for running at `start`.
    pub fn place(&mut self, start: usize) {
        for &(end, target) in &self.far_targets {
            self.code[end - 4..end].copy_from_slice(&(target.wrapping_sub(start + end) as i32).to_le_bytes());
        }
        self.sites.iter_mut().filter(|site| site.return_address != 0).for_each(|site| site.return_address += start);
    }
}

type Cold<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub(super) struct Emitter<'a> {
    pub asm: Assembler,
    pub function: &'a Function,
    pub allocation: &'a Allocation,
    pub stubs: &'a Stubs,
    pub entry: DynamicLabel,
    /// The slot at which the out slots start.
    pub out_start: u16,
    pub frame_slots: u32,
    id: CodeId,
    labels: Vec<DynamicLabel>,
    cold: Vec<Cold<'a>>,
    constants: Vec<(u64, DynamicLabel)>,
    sites: Vec<Site>,
    exits: Vec<(DynamicLabel, ExitPoint)>,
    /// The site of the last exit, which the next one may be able to share.
    last_exit: Option<(StateId, &'a [Loc], u32)>,
    marks: Vec<(usize, Val)>,
    far_targets: Vec<(usize, usize)>,
}

pub fn emit(function: &Function, cfg: &Cfg, allocation: &Allocation, stubs: &Stubs, id: CodeId) -> Emitted {
    let mut asm = Assembler::new_with_capacity(
        0,
        function.insts.len() * 12,
        0,
        0,
        function.insts.len() / 2,
        0,
        function.insts.len() / 2,
    );
    // The word after the spills is for `departures_at_entry`.
    let words = allocation.spill_words + u32::from(function.recursion_writes.is_some());
    let out_start = function.lua_slots + words.div_ceil(2) as u16;
    let mut emitter = Emitter {
        labels: function.blocks.iter().map(|_| asm.new_dynamic_label()).collect(),
        entry: asm.new_dynamic_label(),
        asm,
        function,
        allocation,
        stubs,
        out_start,
        frame_slots: (out_start + function.out_slots.max(POLL_SLOTS + 1)).max(function.rebuilt_slots).into(),
        id,
        cold: Vec::new(),
        constants: Vec::new(),
        sites: Vec::new(),
        exits: Vec::new(),
        last_exit: None,
        marks: Vec::with_capacity(function.insts.len()),
        far_targets: Vec::new(),
    };
    emitter.prologue();
    emitter.emit_blocks(cfg);
    emitter.finish()
}

impl<'a> Emitter<'a> {
    /// The target of a block that only jumps.
    fn forwards_to(&self, block: BlockId) -> Option<BlockId> {
        match self.allocation.blocks[block.index()].steps[..] {
            [Step::Inst(Placed { val, .. })] if let Op::Jump(target) = self.function[val].op => Some(target),
            _ => None,
        }
    }

    /// Where control really goes, past blocks that do nothing.
    fn destination(&self, block: BlockId) -> BlockId {
        let is_empty = |block: &BlockId| self.allocation.blocks[block.index()].copies.is_empty();
        // Every loop has a poll, so this ends.
        std::iter::successors(Some(block), |&block| {
            Some(block).filter(is_empty).and_then(|block| self.forwards_to(block))
        })
        .last()
        .unwrap_or(block)
    }

    fn emit_blocks(&mut self, cfg: &Cfg) {
        let is_needed = |block: &BlockId| *block == BlockId::ENTRY || self.destination(*block) == *block;
        // Copies on the way out of a branch go out of line, so that the other side can fall through to where they lead.
        let is_detour = |block: &BlockId| {
            let from_branch = cfg.predecessors[block.index()]
                .iter()
                .any(|&from| matches!(self.function.terminator(from).op, Op::Branch(..)));
            from_branch && self.forwards_to(*block).is_some_and(|target| cfg.loop_at(target).is_none())
        };
        let mut order: Vec<_> = self.function.order.iter().copied().filter(is_needed).collect();
        order.sort_by_cached_key(|block| (self.function[*block].is_rare, is_detour(block)));
        for (index, &block) in order.iter().enumerate() {
            if cfg.loop_at(block).is_some() {
                self.align_loop();
            }
            x64!(self.asm; =>self.labels[block.index()]);
            for step in &self.allocation.blocks[block.index()].steps {
                match step {
                    Step::Move(copy) => self.copy(copy.from, copy.to),
                    Step::Inst(placed) => self.emit_inst(placed, block, order.get(index + 1).copied()),
                }
            }
        }
    }

    fn align_loop(&mut self) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0F, 0x1F, 0x00],
            &[0x0F, 0x1F, 0x40, 0x00],
            &[0x0F, 0x1F, 0x44, 0x00, 0x00],
            &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
            &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
            &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        ];
        while let missing @ 1.. = self.asm.offset().0.wrapping_neg() % 16 {
            self.asm.extend(NOPS[missing.min(NOPS.len()) - 1]);
        }
    }

    fn jump_to(&mut self, target: BlockId, next: Option<BlockId>) {
        if Some(self.destination(target)) != next {
            x64!(self.asm; jmp =>self.labels[self.destination(target).index()]);
        }
    }

    fn emit_inst(&mut self, placed: &'a Placed, block: BlockId, next: Option<BlockId>) {
        self.marks.push((self.asm.offset().0, placed.val));
        let (args, out) = (&placed.args[..], placed.out.unwrap_or(super::RAX));
        match self.function[placed.val].op {
            Op::Param(_) | Op::Entry(_) | Op::Retain(_) | Op::Release(_) | Op::DebugStr(_) | Op::Nop => {}
            Op::Int(op) => self.int_op(op, out, args[0], args[1]),
            Op::Float(op) => self.float_op(op, out, args),
            Op::IntToFloat => self.int_to_float(out, args[0]),
            Op::FloatToInt | Op::WholeToInt => self.float_to_int(out, args[0]),
            Op::NumberToFloat => self.number_to_float(out, args[0], args[1]),
            Op::Cast(_) => self.copy(args[0], Loc::Reg(out)),
            Op::Select(cond) => self.select(cond, out, args),
            Op::Load(place) => self.load(place, out, args),
            Op::Store(place) => self.store(place, args),
            Op::Address(place) => {
                let mem = self.address(place, args);
                x64_mem!(self.asm, mem, [lea Rq(out.0),] []);
            }
            Op::Guard(cond, reason) => {
                let exit = self.exit(placed, reason);
                self.jump_if(!cond, args, exit);
            }
            Op::Poll => self.poll(placed),
            Op::Allocate(pool) => self.allocate(pool, placed),
            Op::Length => self.length(placed),
            Op::MetatableAllows(flag) => self.metatable_allows(flag, out, args[0]),
            Op::SetElement { may_be_draining } => self.set_element(may_be_draining, placed),
            Op::FindNode { string_key } => self.find_node(string_key, out, args),
            Op::CopyVarargs { at } => self.copy_varargs(at, placed),
            Op::PadOut { at, wanted } => self.pad_out(at, wanted, args[0]),
            Op::Vector(kernel) => self.run_kernel(&self.function.kernels[kernel as usize], placed),
            Op::Helper(Helper::GetField) => self.get_field(placed),
            Op::Helper(helper) => self.call_helper(helper, args, placed.out, placed.live),
            Op::Call(call, results) => self.call(call, results, placed),
            Op::ResultTag => x64!(self.asm; mov Rd(out.0), ecx),
            Op::Jump(target) => {
                self.copy_in_parallel(self.allocation.blocks[block.index()].copies.clone());
                self.jump_to(target, next);
            }
            Op::Branch(cond, taken, other) => {
                let (cond, taken, other) =
                    if Some(self.destination(taken)) == next { (!cond, other, taken) } else { (cond, taken, other) };
                // Of two jumps, the one that goes back should be the conditional one.
                let goes_back = |this: &Self, block| {
                    this.asm.labels().resolve_dynamic(this.labels[this.destination(block).index()]).is_ok()
                };
                let (cond, taken, other) =
                    if goes_back(self, other) { (!cond, other, taken) } else { (cond, taken, other) };
                self.jump_if(cond, args, self.labels[self.destination(taken).index()]);
                self.jump_to(other, next);
            }
            Op::Exit(reason) => {
                let exit = self.exit(placed, reason);
                x64!(self.asm; jmp =>exit);
            }
            Op::Return { at, spread } => self.return_values(at, spread, args),
            Op::TailCall(call) => self.tail_call(call, args),
        }
    }

    /// Emits `work` out of line, at the label returned.
    pub fn later(&mut self, work: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let label = self.asm.new_dynamic_label();
        self.cold.push(Box::new(move |this| {
            x64!(this.asm; =>label);
            work(this);
        }));
        label
    }

    pub fn constant_label(&mut self, bits: u64) -> DynamicLabel {
        self.constants.iter().find(|&&(known, _)| known == bits).map(|&(_, label)| label).unwrap_or_else(|| {
            self.constants.push((bits, self.asm.new_dynamic_label()));
            self.constants[self.constants.len() - 1].1
        })
    }

    /// Emits an instruction that ends in a displacement to an address outside this code.
    pub fn far(&mut self, opcode: &[u8], target: usize) {
        self.asm.extend(opcode.iter().chain(&[0; 4]));
        self.far_targets.push((self.asm.offset().0, target));
    }

    pub fn jump_far(&mut self, target: usize) {
        self.far(&[0xE9], target);
    }

    pub fn call_far(&mut self, target: usize) {
        self.far(&[0xE8], target);
    }

    pub fn spill(&self, word: u32) -> Mem {
        Mem::at(BASE, i32::from(self.function.lua_slots) * SLOT_BYTES + word as i32 * 8)
    }

    /// Where code that bounds its recursion keeps the VM's count of departures.
    pub fn departures_at_entry(&self) -> Option<Mem> {
        self.function.recursion_writes.map(|_| self.spill(self.allocation.spill_words))
    }

    pub fn out_offset(&self, slot: u16) -> i32 {
        i32::from(self.out_start + slot) * SLOT_BYTES
    }

    /// The label that leaves through an instruction's frame state.
    pub fn exit(&mut self, placed: &Placed, reason: &'static str) -> DynamicLabel {
        let state = self.function[placed.val].state.expect("an instruction that leaves has a frame state");
        let locs = &self.allocation.saved[placed.saved.clone()];
        let shared = self.last_exit.filter(|last| (last.0, last.1) == (state, locs)).map(|last| last.2);
        let site = shared.unwrap_or_else(|| {
            self.add_site(placed, |reg| Source::Register(reg.0));
            self.sites.len() as u32 - 1
        });
        self.last_exit = Some((state, locs, site));
        let origin = self.function.origins[self.function[placed.val].origin as usize];
        let exit = ExitPoint::new(site, origin.proto, origin.pc, reason);
        if self.exits.last().is_none_or(|(_, last)| *last != exit) {
            self.exits.push((self.asm.new_dynamic_label(), exit));
        }
        self.exits[self.exits.len() - 1].0
    }

    /// Makes the code so far the return address of a call whose callee's slot is the out slot `at`.
    pub fn add_call_site(&mut self, placed: &Placed, at: u16, in_register: impl Fn(Reg) -> Source) {
        let (return_address, callee_distance) = (self.asm.offset().0, self.out_start + at + 1);
        let site = self.add_site(placed, in_register);
        (site.return_address, site.callee_distance) = (return_address, callee_distance);
    }

    fn add_site(&mut self, placed: &Placed, in_register: impl Fn(Reg) -> Source) -> &mut Site {
        let state = &self.function[self.function[placed.val].state.expect("a site has a frame state")];
        let locs = &self.allocation.saved[placed.saved.clone()];
        let locate = |source| match source {
            Source::Word(index) => match locs[index as usize] {
                Loc::Reg(reg) => in_register(reg),
                Loc::Slot(word) => Source::Word(self.spill(word).offset / 8),
                Loc::Const(val) => Source::Bits(self.function.bits_of(val).expect("a constant")),
            },
            constant => constant,
        };
        let (values, objects) = state.located(locate);
        let retained = state.retained.iter().map(|&(tag, owner)| (tag, locate(owner))).collect();
        let open_rest = state
            .open
            .and_then(|open| open.rest)
            .map(|(count, at)| OpenRest { count: locate(count), slot: self.out_start + at });
        self.sites.push_mut(Site {
            code: self.id,
            return_address: 0,
            callee_distance: 0,
            takes_results: state.takes_results,
            is_tail_call: state.is_tail_call,
            open_length: state.open.map(|open| open.saved),
            open_rest,
            frames: state.frames[..].into(),
            values,
            objects,
            retained,
        })
    }

    fn finish(mut self) -> Emitted {
        while let Some(work) = self.cold.pop() {
            work(&mut self);
        }
        for (index, &(label, _)) in (0..).zip(&self.exits) {
            x64!(self.asm; =>label; mov eax, index; jmp ->exit);
        }
        x64!(self.asm; ->exit:; mov ecx, self.id.0 as i32);
        self.jump_far(self.stubs.exit);
        let text_bytes = self.asm.offset().0;
        // Bitwise instructions read 16 aligned bytes.
        self.asm.align(16, 0xCC);
        for (bits, label) in self.constants {
            x64!(self.asm; =>label; .u64 bits; .u64 bits);
        }
        let code = self.asm.finalize().expect("every label is defined");
        Emitted {
            code,
            text_bytes,
            frame_slots: self.frame_slots,
            sites: self.sites,
            exits: self.exits.into_iter().map(|(_, exit)| exit).collect(),
            marks: self.marks,
            far_targets: self.far_targets,
        }
    }
}

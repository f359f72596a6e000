//! The operations on tables and the heap that take more than a load or a store.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use mihir_vm::{Flag, HashPart, Pool, SlotCache, Str, Table, Tag};

use super::emitter::Emitter;
use super::{Mem, RAX, RCX, Reg};
use crate::helpers::Helper;
use crate::regalloc::{Loc, Placed};

fn register(loc: Loc) -> u8 {
    let Loc::Reg(reg) = loc else { unreachable!("the operand needs a register") };
    reg.0
}

impl<'a> Emitter<'a> {
    pub(super) fn allocate(&mut self, pool: Pool, placed: &'a Placed) {
        let (out, head, retry) =
            (placed.out.expect("an object is a result").0, pool.head_offset(), self.asm.new_dynamic_label());
        let refill = self.later(move |this| {
            this.call_rust(
                Helper::RefillPool,
                &[],
                placed.live,
                |this| x64!(this.asm; mov esi, i32::from(pool.to_bits())),
                |_| {},
            );
            x64!(this.asm; jmp =>retry);
        });
        x64!(self.asm
            ; =>retry
            ; mov Rq(out), [vm + head]; test Rq(out), Rq(out); jz =>refill
            ; mov rax, [BYTE Rq(out) + 0]; mov [vm + head], rax
        );
    }

    pub(super) fn length(&mut self, placed: &Placed) {
        let (out, array, end) =
            (placed.out.expect("a length is a result").0, register(placed.args[0]), register(placed.args[1]));
        let exit = self.exit(placed, "nil at the end of an array");
        x64!(self.asm
            ; xor Rd(out), Rd(out); cmp Rd(end), BYTE 1; jbe BYTE >empty
            ; mov rax, Rq(array); sub rax, Rq(end); cmp BYTE [rax], Tag::Nil as i8; je =>exit
            ; lea Rd(out), [BYTE Rq(end) - 1]
            ; empty:
        );
    }

    pub(super) fn metatable_allows(&mut self, flag: Flag, out: Reg, table: Loc) {
        let table = self.in_register(table, RAX);
        x64!(self.asm
            ; mov rax, [BYTE Rq(table.0) + short!(Table::METATABLE_OFFSET)]
            ; mov Rd(out.0), 1; test rax, rax; jz BYTE >done
            ; movzx Rd(out.0), WORD [rax + Table::FLAGS_OFFSET]; and Rd(out.0), flag as i32
            ; done:
        );
    }

    pub(super) fn set_element(&mut self, may_be_draining: bool, placed: &'a Placed) {
        let (table, index, tag, payload) =
            (register(placed.args[0]), register(placed.args[1]), placed.args[2], placed.args[3]);
        let (exit, done) = (self.exit(placed, "refused"), self.asm.new_dynamic_label());
        let slow = self.later(move |this| {
            this.call_helper(Helper::SetInt, &placed.args, Some(RAX), placed.live);
            x64!(this.asm; test eax, eax; jz =>exit; jmp =>done);
        });
        if may_be_draining {
            x64!(self.asm; test WORD [BYTE Rq(table) + short!(Table::FLAGS_OFFSET)], Flag::Draining as i16; jnz =>slow);
        }
        x64!(self.asm; mov eax, [BYTE Rq(table) + short!(Table::ARRAY_END_OFFSET)]; cmp Rq(index), rax; jb >store; jne =>slow);
        match tag {
            Loc::Reg(tag) => x64!(self.asm; test Rd(tag.0), Rd(tag.0); jz =>slow),
            _ if self.bits(tag) == Some(Tag::Nil as u64) => x64!(self.asm; jmp =>slow),
            _ => {}
        }
        x64!(self.asm
            ; cmp eax, [BYTE Rq(table) + short!(Table::ARRAY_CAPACITY_OFFSET)]; jae =>slow
            ; cmp QWORD [BYTE Rq(table) + short!(Table::HASH_OFFSET)], BYTE 0; jne =>slow
            ; inc eax; mov [BYTE Rq(table) + short!(Table::ARRAY_END_OFFSET)], eax
            ; store:
            ; mov rax, [BYTE Rq(table) + short!(Table::ARRAY_OFFSET)]
        );
        self.store_word(Mem { base: RAX, index: Some((Reg(index), 8)), offset: 0 }, payload);
        x64!(self.asm; sub rax, Rq(index));
        self.store_byte(Mem::at(RAX, -1), tag);
        x64!(self.asm; =>done);
    }

    /// Does without the helper where the VM's cache of slots settles it: a value, or a nil that nothing supplies.
    pub(super) fn get_field(&mut self, placed: &'a Placed) {
        const TAGS: i32 = Tag::Table as i32 | (Tag::Str as i32) << 8;
        let (table, out, done) =
            (register(placed.args[1]), placed.out.expect("a field is a result"), self.asm.new_dynamic_label());
        let slow = self.later(move |this| {
            this.call_helper(Helper::GetField, &placed.args, placed.out, placed.live);
            x64!(this.asm; jmp =>done);
        });
        if self.immediate(placed.args[0]) != Some(TAGS) {
            let tags = self.in_register(placed.args[0], RAX);
            x64!(self.asm; cmp Rd(tags.0), TAGS; jne =>slow);
        }
        self.copy(placed.args[2], Loc::Reg(RCX));
        x64!(self.asm
            ; imul eax, [BYTE Rq(table) + short!(Table::SHAPE_OFFSET)], SlotCache::SHAPE_MULTIPLIER as i32
            ; xor eax, [rcx + Str::HASH_OFFSET]; and eax, SlotCache::INDEX_MASK as i32
            ; shl eax, SlotCache::ENTRY_BYTES.ilog2() as i8; add rax, [vm + SlotCache::OFFSET]
            ; cmp rcx, [BYTE rax + short!(SlotCache::KEY_OFFSET)]; jne =>slow
            ; mov ecx, [BYTE Rq(table) + short!(Table::SHAPE_OFFSET)]; cmp ecx, [BYTE rax + short!(SlotCache::SHAPE_OFFSET)]; jne =>slow
            ; mov eax, [BYTE rax + short!(SlotCache::SLOT_OFFSET)]; test eax, eax; js BYTE >no_slot
            ; shl eax, 4; add rax, [BYTE Rq(table) + short!(Table::SLOTS_OFFSET)]
            ; movzx ecx, BYTE [rax + 8]; test ecx, ecx; jnz BYTE >found
            ; no_slot:
            ; mov rcx, [BYTE Rq(table) + short!(Table::HASH_OFFSET)]; or rcx, [BYTE Rq(table) + short!(Table::METATABLE_OFFSET)]; jnz =>slow
            ; mov rax, vm
            ; found:
            ; mov Rq(out.0), [rax]
            ; =>done
        );
    }

    pub(super) fn find_node(&mut self, is_string: bool, out: Reg, args: &[Loc]) {
        let (hash, tag, key) = (register(args[0]), args[1], register(args[2]));
        x64!(self.asm; test Rq(hash), Rq(hash); jz BYTE >missing);
        if is_string {
            x64!(self.asm
                ; cmp BYTE [BYTE Rq(key) + short!(Str::MAY_BE_HASHED_OFFSET)], 0; je BYTE >missing
                ; mov eax, [BYTE Rq(key) + short!(Str::HASH_OFFSET)]
            );
        } else {
            self.load_bits(RAX, HashPart::MULTIPLIER);
            x64!(self.asm; imul rax, Rq(key); mov rcx, rax; shr rcx, 32; xor rax, rcx; mov rcx, QWORD HashPart::MULTIPLIER as i64; imul rax, rcx; shr rax, 32);
        }
        x64!(self.asm
            ; and eax, [BYTE Rq(hash) + short!(HashPart::MASK_OFFSET)]; not rax
            ; mov eax, [BYTE Rq(hash) + rax * 4 + 0]
            ; next:
            ; test eax, eax; jz BYTE >missing
            ; lea Rq(out.0), [BYTE Rq(hash) + rax + 0]
            ; mov eax, [BYTE Rq(out.0) + short!(HashPart::NODE_NEXT_OFFSET)]
            ; cmp Rq(key), [BYTE Rq(out.0) + short!(HashPart::NODE_KEY_OFFSET)]; jne BYTE <next
        );
        let tag = self.in_register(tag, RCX);
        x64!(self.asm; cmp Rb(tag.0), [BYTE Rq(out.0) + short!(HashPart::NODE_KEY_TAG_OFFSET)]; jne BYTE <next; jmp BYTE >found; missing:);
        self.load_bits(out, self.stubs.nil as u64);
        x64!(self.asm; found:);
    }
}

//! Concatenation, and strings that are never made.
//!
//! A concatenation or substring that a later `..`, `==`, `#`, write or `assert` uses up is a virtual object, whose contents are its
//! pieces as [`Vm::concat`](mihir_vm::Vm::concat) takes them. No other instruction ever sees one.

use mihir_vm::bytecode::{CompareOp, Count, Flow, Instr, Pc, Reg, Rk, UnaryOp};
use mihir_vm::{Callee, Intrinsic, MAX_UNMADE_BYTES, Native, Operation, Seen, Str, Tag, TagSet};
use smallvec::SmallVec;

use super::path::{Kind, Object};
use super::value::{Check, List, Lua};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::{Heaps, IntOp, Place, Test, Val, Width};

const STRING: TagSet = TagSet::of(Tag::Str);
const TEXT: TagSet = TagSet::NUMBER.with(Tag::Str);
/// The tag of the offset and the length of a slice.
pub const BOUND: Tag = Tag::LightUserdata;
/// How many instructions after its own a text may be used.
const MAX_DISTANCE: u32 = 24;

type Pieces = SmallVec<[Lua; 4]>;

/// A step may or may not call a metamethod, so each doubles the code. A longer concatenation leaves for one.
const MAX_JOINED_IN_STEPS: usize = 5;

impl Builder<'_> {
    /// The function that the call at `pc` has always called, if it is this intrinsic.
    fn sole_callee(&self, pc: Pc, intrinsic: Intrinsic) -> Option<Native> {
        let &[Callee::Native(native)] = self.proto().callees_seen(pc)? else { return None };
        (native.intrinsic() == Some(intrinsic)).then_some(native)
    }

    /// Whether what the current instruction leaves in `reg` is a temporary that straight code takes to a consumer.
    fn is_used_on_the_spot(&self, reg: Reg) -> bool {
        let (proto, start) = self.position();
        let mut open = self.instr().open_results().map(|first| first.plus(1));
        for pc in (1..=MAX_DISTANCE).map(|distance| start.plus(distance)).take_while(|_| self.may_guess()) {
            let (instr, mut reads) = (proto.function().code[pc.index()], false);
            instr.for_each_read(open.take(), |read| reads |= read == reg);
            if reads {
                let feedback = proto.feedback(pc);
                let consumes = match instr {
                    Instr::Concat { .. } => feedback.lhs.is_within(TEXT),
                    Instr::Compare { op: CompareOp::Eq, .. } | Instr::Unary { op: UnaryOp::Len, .. } => true,
                    Instr::Call { func, results: Count::Fixed(0 | 1), .. }
                        if self.sole_callee(pc, Intrinsic::Assert).is_some() =>
                    {
                        reg > func.plus(1)
                    }
                    Instr::Call { func, .. } => func != reg && self.sole_callee(pc, Intrinsic::Write).is_some(),
                    _ => false,
                };
                return consumes && !feedback.has(Seen::Exited) && !proto.liveness().in_scope(pc).contains(reg);
            }
            // An open list would be in the out slots, through which the pieces are passed.
            let is_straight = matches!(instr.flow(pc), Flow::Next) && instr.open_results().is_none();
            if !is_straight || instr.writes().contains(&reg.index()) {
                break;
            }
        }
        false
    }

    fn virtual_text(&mut self, contents: Pieces) -> Lua {
        let (mut length, longest) = (self.length_of_strings(&contents), self.int(MAX_UNMADE_BYTES as i64));
        for &piece in contents.iter().filter(|piece| piece.may_be(Tag::Str) && !piece.is(Tag::Str)) {
            let (is_string, empty) = (self.has_tag(piece, STRING), self.vm.name(""));
            let empty = self.constant(empty).payload;
            let string = self.select(is_string, piece.payload, empty);
            let more = self.load(Place::STRING_LENGTH, &[string]);
            length = self.int_op(IntOp::Add, length, more);
        }
        self.guard(Check::new(Test::Below, length, longest), "long string");
        let id = self.note_allocation(|| "string".into(), false);
        self.add_object(Tag::Str, Object { id, kind: Kind::Text, contents })
    }

    fn is_virtual_text(&self, value: Lua) -> bool {
        self.virtual_object(value).is_some_and(|object| matches!(object.kind, Kind::Text))
    }

    fn pieces_of(&self, values: &[Lua]) -> Pieces {
        let of = |&value: &Lua| match self.virtual_object(value) {
            Some(Object { kind: Kind::Text, contents, .. }) => contents.clone(),
            _ => [value][..].into(),
        };
        values.iter().flat_map(of).collect()
    }

    /// The length of the pieces that are known to be strings or slices.
    fn length_of_strings(&mut self, pieces: &[Lua]) -> Val {
        let mut total = self.int(0);
        for (index, &piece) in pieces.iter().enumerate().filter(|(_, piece)| piece.is(Tag::Str)) {
            let length = match pieces[index..] {
                [_, offset, length, ..] if offset.is(BOUND) => length.payload,
                _ => self.string_length(piece),
            };
            total = self.int_op(IntOp::Add, total, length);
        }
        total
    }

    /// Puts pieces in the out slots, and returns the operands by which a helper finds them.
    pub(super) fn pass_pieces(&mut self, pieces: &[Lua]) -> [Val; 2] {
        self.store_out(0, pieces);
        [self.address_of(Place::out(0)), self.int(pieces.len() as i64)]
    }

    pub(super) fn bytes_of(&mut self, string: Lua) -> Val {
        // Only a C function moves the bytes.
        self.load(
            Place::field(Str::BYTES_OFFSET, Width::Word, Heaps::STRING_BYTES).owned_by(Tag::Str),
            &[string.payload],
        )
    }

    /// The bytes of `string` from `start` up to `end`, which is within it unless the result is empty.
    pub(super) fn substring(&mut self, string: Lua, start: Val, end: Val) -> Lua {
        match self.instr() {
            Instr::Call { func, results: Count::Fixed(1) | Count::Open, .. } if self.is_used_on_the_spot(func) => {
                let (length, zero) = (self.int_op(IntOp::Sub, end, start), self.int(0));
                let length = self.select(Check::new(Test::Less, start, end), length, zero);
                let bounds = [start, length].map(|bound| self.typed(BOUND, bound));
                self.virtual_text([string, bounds[0], bounds[1]][..].into())
            }
            _ => {
                let result = self.fallible_helper(Helper::Substring, &[string.payload, start, end]);
                self.typed(Tag::Str, result)
            }
        }
    }

    pub(super) fn concat(&mut self, dst: Reg, parts: &[Lua]) {
        let seen = self.feedback().lhs;
        if let (&[lhs, rhs], false) = (parts, seen.is_within(TEXT) && self.trust() > Trust::None) {
            let (lhs, rhs) = (self.materialize(lhs), self.materialize(rhs));
            return self.operate(Operation::Concat, lhs, rhs);
        }
        if self.feedback().has(Seen::Handler) && parts.len() <= MAX_JOINED_IN_STEPS {
            let are_texts: Vec<_> = parts.iter().map(|&part| self.has_tag(part, TEXT)).collect();
            let others = are_texts.into_iter().filter_map(|is_text| self.fork(is_text)).collect();
            let texts: Pieces = parts.iter().map(|&part| self.refine(part, TEXT)).collect();
            self.join_texts(dst, &texts);
            self.join_forks(others);
            return self.operate_in_vm(Operation::Concat, &parts[parts.len() - 2..]);
        }
        let parts: Pieces = parts
            .iter()
            .map(|&part| {
                self.expect_tags(part, if seen == STRING && self.trust() > Trust::None { STRING } else { TEXT })
            })
            .collect();
        self.join_texts(dst, &parts);
    }

    fn join_texts(&mut self, dst: Reg, parts: &[Lua]) {
        if self.is_used_on_the_spot(dst) {
            let text = self.virtual_text(self.pieces_of(parts));
            self.set(dst, text);
            return self.goto_next();
        }
        let string = match self.pieces_of(parts)[..] {
            [first, second] if first.is(Tag::Str) && second.is(Tag::Str) => {
                self.fallible_helper(Helper::ConcatStrings, &[first.payload, second.payload])
            }
            ref pieces => {
                let operands = self.pass_pieces(pieces);
                self.fallible_helper(Helper::Concat, &operands)
            }
        };
        let result = self.typed(Tag::Str, string);
        self.set(dst, result);
        self.goto_next();
    }

    /// Goes on with a concatenation whose last two operands have been joined.
    pub(super) fn continue_concat(&mut self, joined: Lua) {
        let [dst, first, last] = self.frame().saved.concatenation().expect("the instruction is a concatenation");
        let last = Reg(last.0 - 1);
        if last == first {
            self.set(dst, joined);
            return self.goto_next();
        }
        self.set(last, joined);
        let before = self.frame_mut().saved.last_unjoined.replace(last);
        self.path.iter_mut().for_each(|path| (path.snapshot, path.has_acted) = (None, true));
        let operands = [self.get(Reg(last.0 - 1)), joined];
        self.operate_in_vm(Operation::Concat, &operands);
        self.frame_mut().saved.last_unjoined = before;
    }

    /// Builds the current instruction if it uses up a virtual text, unless it is a concatenation.
    pub(super) fn consume_text(&mut self) -> Option<()> {
        let path =
            self.path.as_ref().filter(|path| path.objects.iter().any(|object| matches!(object.kind, Kind::Text)))?;
        let (instr, base, mut texts) = (self.instr(), self.frame().saved.base as i16, Pieces::new());
        let last_open = path.open.and_then(|open| u8::try_from(open.end - 1 - base).ok()).map(Reg);
        instr.for_each_read(last_open.map(|last| last.plus(1)), |reg| texts.push(path.get(self.slot_of(reg))));
        texts.retain(|&mut value| self.is_virtual_text(value));
        match instr {
            _ if texts.is_empty() => return None,
            Instr::Concat { .. } => return None,
            Instr::Unary { op: UnaryOp::Len, .. } => self.text_length(texts[0]),
            Instr::Compare { op: CompareOp::Eq, lhs, rhs, .. } => self.equal_texts(lhs, rhs),
            Instr::Call { func, .. } if let Some(assert) = self.sole_callee(self.pc(), Intrinsic::Assert) => {
                let (callee, condition) = (self.get(func), self.get(func.plus(1)));
                self.expect_native(callee, assert);
                self.assert(&List::of(&[condition]));
            }
            Instr::Call { func, args, .. } if let Some(writer) = self.sole_callee(self.pc(), Intrinsic::Write) => {
                self.write_text(writer, func, args)
            }
            _ => unreachable!("a virtual text has a consumer"),
        }
        Some(())
    }

    fn text_length(&mut self, text: Lua) {
        let pieces = self.pieces_of(&[text]);
        let length = if pieces.iter().any(|piece| !piece.tags.intersection(TagSet::NUMBER).is_empty()) {
            let operands = self.pass_pieces(&pieces);
            self.helper(Helper::TextLength, &operands)
        } else {
            self.length_of_strings(&pieces)
        };
        let length = self.typed(Tag::Int, length);
        self.complete(length);
    }

    /// The address and length of a text that lies in one place.
    fn span_of(&mut self, pieces: &[Lua]) -> Option<(Val, Val)> {
        match *pieces {
            [string] => Some((self.bytes_of(string), self.string_length(string))),
            [string, offset, length] if offset.is(BOUND) => {
                let bytes = self.bytes_of(string);
                Some((self.int_op(IntOp::Add, bytes, offset.payload), length.payload))
            }
            _ => None,
        }
    }

    fn equal_texts(&mut self, lhs: Rk, rhs: Rk) {
        let never = self.known_check(false);
        let [lhs, rhs] = [lhs, rhs].map(|operand| {
            let value = self.rk(operand);
            let string = self.narrow_or(value, STRING, |this, _| this.complete_comparison(never));
            self.pieces_of(&[string])
        });
        let same = match self.span_of(&lhs).zip(self.span_of(&rhs)) {
            Some(((first, length), (second, other_length))) => {
                self.unless(Check::new(Test::Eq, length, other_length), |this| this.complete_comparison(never));
                self.helper(Helper::SameBytes, &[first, second, length])
            }
            None => {
                let ([first, count], split) =
                    (self.pass_pieces(&[&lhs[..], &rhs].concat()), self.int(lhs.len() as i64));
                self.helper(Helper::SameTexts, &[first, count, split])
            }
        };
        let is_different = self.equals(same, 0);
        self.complete_comparison(!is_different);
    }

    /// Calls a write function with one argument in place of all those from the first virtual text on.
    fn write_text(&mut self, writer: Native, func: Reg, args: Count) {
        let (mut args, callee) = (self.take_list(func.index() + 1, args), self.get(func));
        self.expect_native(callee, writer);
        let first = args.values.iter().position(|&value| self.is_virtual_text(value)).unwrap_or_default();
        // A float is not written as it is concatenated.
        let joined: Pieces =
            args.values.drain(first..).map(|value| self.expect_tags(value, STRING.with(Tag::Int))).collect();
        let operands = self.pass_pieces(&self.pieces_of(&joined));
        let staged = self.fallible_helper(Helper::StageText, &operands);
        args.values.push(self.typed(Tag::LightUserdata, staged));
        let writer = self.constant(writer);
        self.call(writer, args);
    }
}

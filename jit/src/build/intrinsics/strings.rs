//! The `string` library.

use mihir_vm::{Intrinsic, SearchKind, Tag, TagSet, Vm};

use crate::build::Builder;
use crate::build::value::{Check, List, Lua};
use crate::helpers::{Helper, SEARCH_RESULTS};
use crate::ir::{Base, Heaps, IntOp, Place, Test, Val, Width};

impl Builder<'_> {
    pub(super) fn string_len(&mut self, string: Lua) -> Option<()> {
        let string = self.argument(string, 0, Tag::Str)?;
        let length = self.string_length(string);
        self.deliver_typed(Tag::Int, length)
    }

    /// The offset of a position from 1, which counts from the end if it is negative. It may be outside the string.
    fn offset_in(&mut self, length: Val, position: Val) -> Val {
        let (zero, from_start, from_end) =
            (self.int(0), self.int_op_with(IntOp::Sub, position, 1), self.int_op(IntOp::Add, length, position));
        self.select(Check::new(Test::Less, position, zero), from_end, from_start)
    }

    /// Goes on with the byte at a position, and runs `outside` where there is none.
    fn byte_at(&mut self, string: Lua, position: Val, outside: impl FnOnce(&mut Self)) -> Val {
        // Loading the pointer ahead of the branch lets a loop keep it.
        let (length, bytes) = (self.string_length(string), self.bytes_of(string));
        let is_forwards = position.is_inst() && self.may_guess();
        let offset =
            if is_forwards { self.int_op_with(IntOp::Sub, position, 1) } else { self.offset_in(length, position) };
        self.unless(Check::new(Test::Below, offset, length), |this| {
            this.mark_rare();
            if is_forwards {
                let zero = this.int(0);
                this.guard(!Check::new(Test::Less, position, zero), "negative");
            }
            outside(this);
        });
        self.load(Place::field(0, Width::U8, Heaps::NONE).indexed(1), &[bytes, offset])
    }

    fn single_byte_string(&mut self, byte: Val) -> Val {
        self.load(
            Place { base: Base::Vm, ..Place::field(Vm::SINGLE_BYTES_OFFSET, Width::Word, Heaps::NONE).indexed(8) },
            &[byte],
        )
    }

    pub(super) fn string_byte(&mut self, string: Lua, range: &[Lua]) -> Option<()> {
        let position = match *range {
            [] => self.constant(1),
            [position] => position,
            [first, last] if first.is_same_as(last) => first,
            [first, last] => return self.string_bytes(string, first, last),
            _ => return None,
        };
        let (string, position) = (self.argument(string, 0, Tag::Str)?, self.int_argument(position, 1)?);
        let byte = self.byte_at(string, position, |this| this.deliver(List::default()));
        self.deliver_typed(Tag::Int, byte)
    }

    /// Takes the range to be inside the string, and as long as what uses the results suggests.
    fn string_bytes(&mut self, string: Lua, first: Lua, last: Lua) -> Option<()> {
        let count = self.usual_result_count().filter(|count| (1..=16).contains(count) && self.may_guess())?;
        let (string, first, last) =
            (self.argument(string, 0, Tag::Str)?, self.int_argument(first, 1)?, self.int_argument(last, 2)?);
        let (length, offset, expected) = (
            self.string_length(string),
            self.int_op_with(IntOp::Sub, first, 1),
            self.int_op_with(IntOp::Add, first, count - 1),
        );
        let checks = [
            Check::new(Test::Eq, last, expected),
            Check::new(Test::Below, offset, length),
            !Check::new(Test::Below, length, last),
        ];
        let others = checks.into_iter().filter_map(|check| self.fork(check)).collect();
        let (bytes, mut results) = (self.bytes_of(string), List::default());
        for index in 0..count as i32 {
            let byte = self.load(Place::field(index, Width::U8, Heaps::NONE).indexed(1), &[bytes, offset]);
            results.values.push(self.typed(Tag::Int, byte));
        }
        self.deliver(results);
        self.join_forks(others);
        None
    }

    /// A format of nothing but `%s` and `%d` is a concatenation.
    pub(super) fn string_format(&mut self, format: Lua, args: &[Lua]) -> Option<()> {
        let format = self.as_constant(format)?.as_str().filter(|_| self.may_guess())?;
        let mut stretches = format.bytes().split(|&byte| byte == b'%');
        let (head, stretches): (_, Vec<_>) = (stretches.next()?, stretches.collect());
        let takes = |(position, stretch): (usize, &&[u8])| {
            let tags = match stretch.first()? {
                b's' => TagSet::NUMBER.with(Tag::Str),
                b'd' => TagSet::of(Tag::Int),
                _ => return None,
            };
            self.likely_argument(*args.get(position)?, position + 1, tags)
        };
        let likely: Vec<_> = stretches.iter().enumerate().map(takes).collect::<Option<_>>()?;
        self.expect_plain_text(likely.iter().copied().reduce(TagSet::union)?)?;
        let mut parts = Vec::new();
        for (index, literal) in [head].into_iter().chain(stretches.iter().map(|stretch| &stretch[1..])).enumerate() {
            if !literal.is_empty() {
                let literal = self.vm.string(literal).ok()?;
                parts.push(self.constant(literal));
            }
            parts.extend(likely.get(index).map(|&tags| self.expect_tags(args[index], tags)));
        }
        let operands = self.pass_pieces(&parts);
        let string = self.fallible_helper(Helper::Concat, &operands);
        self.deliver_typed(Tag::Str, string)
    }

    pub(super) fn string_search(
        &mut self,
        intrinsic: Intrinsic,
        subject: Lua,
        pattern: Lua,
        rest: &[Lua],
    ) -> Option<()> {
        let kind = match rest.get(1) {
            _ if intrinsic == Intrinsic::StringMatch => SearchKind::Match,
            Some(&plain) if self.as_constant(plain)?.is_truthy() => SearchKind::FindPlain,
            _ => SearchKind::Find,
        };
        let searcher = self.vm.searchers.filter(|_| self.may_guess())?(kind);
        let (subject, pattern) = (self.argument(subject, 0, Tag::Str)?, self.argument(pattern, 1, Tag::Str)?);
        let init = match rest.first() {
            Some(&init) if !init.is(Tag::Nil) => {
                let (init, one) = (self.expect_tags(init, TagSet::of(Tag::Int).with(Tag::Nil)), self.int(1));
                let is_given = self.has_tag(init, TagSet::of(Tag::Int));
                self.select(is_given, init.payload, one)
            }
            _ => self.int(1),
        };
        let at = self.callee_out_slot();
        self.reserve_out(usize::from(at) + SEARCH_RESULTS);
        let args = [
            self.int(searcher as usize as i64),
            subject.payload,
            pattern.payload,
            init,
            self.address_of(Place::out(at)),
        ];
        let count = self.fallible_helper(Helper::Search, &args);
        self.deliver(List { values: Default::default(), rest: Some((count, at)) });
        Some(())
    }

    pub(super) fn string_char(&mut self, code: Lua) -> Option<()> {
        let (code, limit) = (self.int_argument(code, 0)?, self.int(256));
        self.guard(Check::new(Test::Below, code, limit), "bounds");
        let string = self.single_byte_string(code);
        self.deliver_typed(Tag::Str, string)
    }

    pub(super) fn string_sub(&mut self, string: Lua, first: Lua, last: Option<Lua>) -> Option<()> {
        let (string, start) = (self.argument(string, 0, Tag::Str)?, self.int_argument(first, 1)?);
        if last.is_some_and(|last| last.is_same_as(first)) {
            let empty = self.vm.name("");
            let empty = self.constant(empty);
            let byte = self.byte_at(string, start, |this| this.deliver_one(empty));
            let result = self.single_byte_string(byte);
            return self.deliver_typed(Tag::Str, result);
        }
        let end = match last.filter(|last| !last.is(Tag::Nil)) {
            Some(last) => self.int_argument(last, 2)?,
            None => self.int(-1),
        };
        let (length, zero) = (self.string_length(string), self.int(0));
        let (start, last) = (self.offset_in(length, start), self.offset_in(length, end));
        let start = self.select(Check::new(Test::Less, start, zero), zero, start);
        let past = self.int_op_with(IntOp::Add, last, 1);
        let end = self.select(Check::new(Test::Less, last, length), past, length);
        let result = self.substring(string, start, end);
        self.deliver_one(result);
        Some(())
    }
}

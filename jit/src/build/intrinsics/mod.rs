//! Library functions that need no call. Each handles its common arguments, and leaves to the interpreter for the rest.
//!
//! One that returns `None` has changed nothing on the path that it leaves, where the function is called after all.

mod basic;
mod math;
mod strings;
mod tables;

use mihir_vm::{Intrinsic, Native, Tag, TagSet};

use super::value::{List, Lua};
use super::{Builder, Trust};
use crate::helpers::Helper;
use crate::ir::Val;

impl Builder<'_> {
    pub(super) fn intrinsic(&mut self, native: Native, intrinsic: Intrinsic, list: &List) -> Option<()> {
        use Intrinsic::*;
        match (intrinsic, &list.values[..]) {
            (Select, [_, ..]) => return self.select_values(list),
            (Assert, [_, ..]) => return self.assert(list),
            _ if list.rest.is_some() => return None,
            _ => {}
        }
        match (intrinsic, &list.values[..]) {
            (DebugStr, &[text, ..]) => self.debug_str(text),
            (Type, &[value, ..]) => self.type_of(value),
            (ToString, &[value]) => self.stringify(value),
            (ToNumber, &[value]) => self.numberify(value),
            (RawEqual, &[a, b, ..]) => self.raw_equal_call(a, b),
            (RawLen, &[value, ..]) => self.raw_length_call(value),
            (RawGet, &[table, key, ..]) => self.raw_get_call(table, key),
            (RawSet, &[table, key, value, ..]) => self.raw_set_call(table, key, value),
            (GetMetatable, &[value, ..]) => self.get_metatable(value),
            (SetMetatable, &[table, metatable, ..]) => self.set_metatable(table, metatable),
            (Ipairs, &[table, ..]) => self.ipairs(native, table),
            (IpairsNext, &[table, index, ..]) => self.ipairs_next(table, index),
            (Pairs, &[table, ..]) => self.pairs(native, table),
            (Next, &[table, ref rest @ ..]) => self.next(table, rest.first().copied()),
            (MathAbs | MathCeil | MathFloor | MathToInteger | MathType, &[x, ..]) => self.math_by_kind(intrinsic, x),
            (MathSqrt | MathSin | MathCos | MathTan | MathAsin | MathAcos | MathAtan | MathExp | MathLog, &[x]) => {
                self.math_on_float(intrinsic, x)
            }
            (MathAtan, &[y, x]) => self.math_on_floats(Helper::Atan, y, x),
            (MathLog, &[x, base]) => self.math_on_floats(Helper::LogInBase, x, base),
            (MathPow, &[x, power]) => self.math_on_floats(Helper::MathPow, x, power),
            (MathModf, &[x, ..]) => self.math_modf(x),
            (MathMin | MathMax, &[a, b]) => self.math_extreme(intrinsic, a, b),
            (MathMin | MathMax, numbers @ [_, ..]) => self.math_extreme_of_many(intrinsic, numbers),
            (MathRandom, range) => self.math_random(range),
            (MathFmod, &[a, b, ..]) => self.math_fmod(a, b),
            (MathUlt, &[a, b, ..]) => self.math_ult(a, b),
            (StringLen, &[string, ..]) => self.string_len(string),
            (StringByte, &[string, ref range @ ..]) => self.string_byte(string, range),
            (StringFind | StringMatch, &[subject, pattern, ref rest @ ..]) => {
                self.string_search(intrinsic, subject, pattern, rest)
            }
            (StringFormat, &[format, ref args @ ..]) => self.string_format(format, args),
            (StringChar, &[code]) => self.string_char(code),
            (StringSub, &[string, start, ref end @ ..]) => self.string_sub(string, start, end.first().copied()),
            (TableInsert, &[table, value]) => self.table_insert(table, value),
            (TableRemove, &[table]) => self.table_remove(table),
            (TablePack, values) => self.table_pack(values),
            (TableUnpack, &[table, ref range @ ..]) => self.table_unpack(table, range),
            _ => None,
        }
    }

    /// The tags to plan for in the argument at a position, if they are all among those that the intrinsic `takes`.
    fn likely_argument(&self, value: Lua, position: usize, takes: TagSet) -> Option<TagSet> {
        let seen = self.proto().argument_tags(self.pc(), position);
        let likely = self.likely_tags(value, seen);
        // The fast form of a call records no arguments, so what was seen is only a sample.
        let likely =
            if self.trust() == Trust::Full && !seen.is_empty() { likely } else { value.tags.intersection(takes) };
        (!likely.is_empty() && likely.is_within(takes)).then_some(likely)
    }

    fn argument(&mut self, value: Lua, position: usize, tag: Tag) -> Option<Lua> {
        self.likely_argument(value, position, TagSet::of(tag))?;
        Some(self.expect(value, tag))
    }

    fn int_argument(&mut self, value: Lua, position: usize) -> Option<Val> {
        let likely = self.likely_argument(value, position, TagSet::NUMBER)?;
        let number = self.expect_tags(
            value,
            if self.may_guess() && position > 1 && value.may_be(Tag::Int) { TagSet::of(Tag::Int) } else { likely },
        );
        Some(self.exact_int_of(number))
    }

    fn deliver_typed(&mut self, tag: Tag, payload: Val) -> Option<()> {
        let result = self.typed(tag, payload);
        self.deliver_one(result);
        Some(())
    }
}

//! The work of those fast forms that take more than a line. What is not inlined keeps the loop's registers free.

use std::hint::cold_path;

use super::exec::{Exec, INHERITED, PAST_END};
use super::feedback::OperandSite;
use crate::bytecode::Count;
use crate::call::Step;
use crate::number;
use crate::stack::{Link, copy_down, fill_nil};
use crate::table::{ConstructorSite, Cursor};
use crate::{Closure, Event, Inherited, Native, Proto, Table, Tag, TagSet, Value, Vm};

impl Vm {
    /// Calls a native function for the instruction at `pc`. If it simply returns, `base` is the caller's again.
    ///
    /// # Safety
    /// `func` and the `args` slots after it must hold the call.
    #[inline(always)]
    pub(super) unsafe fn call_native(
        &mut self,
        native: Native,
        func: *mut Value,
        args: usize,
        pc: *mut Exec,
    ) -> Result<(), Step> {
        // SAFETY: the caller's promise. The function may move the stack, and `base` with it.
        unsafe {
            Link::after_call(pc.add(1)).store(func);
            (self.base, self.top) = (func.add(1), func.add(1 + args));
            let result = native.function()(self);
            let Some(count) = result
                .as_ref()
                .ok()
                .and_then(|done| done.count())
                .filter(|_| !self.is_hooked() && !self.wants_sample())
            else {
                return Err(self.after_native(result));
            };
            let (results, count) = (self.base.sub(1), count as usize);
            assert!(count <= self.arg_count(), "a native function returns values that it has");
            copy_down(self.top.sub(count), results, count);
            fill_nil(results, count..(*pc).wanted_results());
            (self.base, self.top) = (results.byte_sub((*pc).a.into()), results.add(count));
        }
        Ok(())
    }

    /// One step of `next` for a generic `for`, whose closing value, if nil, has the cursor for a payload.
    ///
    /// # Safety
    /// `results` must follow the hidden registers of the loop.
    #[inline(never)]
    pub(super) unsafe fn iterate(&self, table: Table, results: *mut Value, wanted: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let (control, closing) = (Value::load(results.sub(2)), Value::load(results.sub(1)));
            let kept = Some(Cursor(closing.payload())).filter(|&cursor| closing.is_nil() && cursor != Cursor::UNKNOWN);
            let Some(cursor) = kept.or_else(|| table.cursor_after(self, control)) else { return false };
            let found = table.advance(self, cursor);
            if !table.note_step(self, cursor, found.map(|(after, ..)| after)) {
                return false;
            }
            let (cursor, key, value) = found.unwrap_or((Cursor::UNKNOWN, Value::NIL, Value::NIL));
            if closing.is_nil() {
                Value::from_parts(Tag::Nil, cursor.0).store(results.sub(1));
            }
            key.store(results);
            value.store(results.add(1));
            fill_nil(results, 2..wanted);
        }
        true
    }

    /// # Safety
    /// `site` must be the instruction's.
    #[inline(never)]
    pub(super) unsafe fn construct(&mut self, site: *mut ConstructorSite) -> Table {
        // SAFETY: the caller's promise.
        unsafe { &mut *site }.construct(self)
    }

    #[inline(never)]
    pub(super) fn instantiate_quickened(&mut self, child: Proto) -> Closure {
        self.instantiate_child(child)
    }

    #[inline(never)]
    pub(super) fn try_copy_varargs(&mut self, first: *mut Value, wanted_plus_one: u16) -> bool {
        let count = wanted_plus_one.checked_sub(1).map_or(Count::Open, |count| Count::Fixed(count as u8));
        let fits = first.wrapping_add(self.varargs().len()) <= self.stack_limit;
        if fits {
            self.copy_varargs(first, count);
        }
        fits
    }

    #[inline(never)]
    pub(super) fn set_table_list(&mut self, table: Table, offset: u32, items: &[Value]) -> bool {
        self.set_list(table.into(), offset, items).is_ok()
    }

    #[inline(never)]
    pub(super) fn concat_seen(&mut self, parts: &[Value], seen: TagSet) -> Option<Value> {
        let text = seen.intersection(TagSet::NUMBER.with(Tag::Str));
        parts.iter().all(|part| text.contains(part.tag())).then(|| self.concat(parts).ok().map(Value::from))?
    }

    #[inline(always)]
    pub(super) fn string_method(&mut self, site: &mut OperandSite) -> Option<Value> {
        if site.cache.epoch != self.epoch || site.cache.lacking != crate::ShapeId::NONE {
            cold_path();
            let inherited = self.constant_string_method(site.first.as_str()?, crate::Dependent::Cache)?;
            (site.cache.lacking, site.cache.epoch, site.cache.inherited) =
                (crate::ShapeId::NONE, self.epoch, inherited);
        }
        Some(site.cache.inherited)
    }

    #[inline(never)]
    pub(super) fn get_any(&self, table: Table, key: Value, flags: u8) -> Option<Value> {
        let value = table.get(self, key);
        if !value.is_nil() || table.metatable().is_none() {
            return Some(value);
        }
        match *self.known_inherited(table.shape(), key.as_str().filter(|_| flags & INHERITED != 0)?)? {
            Inherited::Value(value) => Some(value),
            _ => None,
        }
    }

    #[inline(never)]
    pub(super) fn set_raw(&mut self, table: Table, key: Value, value: Value) -> bool {
        let is_raw = table.metatable().is_none() || !table.get(self, key).is_nil();
        is_raw && table.try_set(self, key, value).is_ok()
    }

    /// Equality, unless `__eq` may have a say.
    #[inline(always)]
    pub(super) fn raw_equal(&self, lhs: Value, rhs: Value) -> Option<bool> {
        if lhs.tag() == Tag::Int && rhs.tag() == Tag::Int {
            return Some(lhs.payload() == rhs.payload());
        }
        self.equal_without_handler(lhs, rhs)
    }

    #[inline(never)]
    fn equal_without_handler(&self, lhs: Value, rhs: Value) -> Option<bool> {
        let has_handler = |value| !self.metamethod(value, Event::Eq).is_nil();
        let equal = lhs == rhs;
        (equal || lhs.tag() < Tag::Table || rhs.tag() < Tag::Table || !(has_handler(lhs) || has_handler(rhs)))
            .then_some(equal)
    }
}

#[inline(always)]
pub(super) fn raw_length(value: Value, may_search: bool) -> Option<i64> {
    match (value.as_table(), value.as_str()) {
        (Some(table), _) => {
            (table.metatable().is_none() && (table.ends_at_border() || may_search)).then(|| table.length())
        }
        (_, Some(string)) => Some(string.len() as i64),
        _ => value.as_array().map(|array| array.length()),
    }
}

#[inline(always)]
pub(super) fn get_index(table: Table, index: i64, flags: u8) -> Option<Value> {
    let value = if (index as u64) < table.array_end().into() {
        table.element(index as u32)
    } else {
        cold_path();
        (flags & PAST_END != 0 && !table.has_hash_part()).then_some(Value::NIL)?
    };
    (!value.is_nil() || table.metatable().is_none()).then_some(value)
}

#[inline(always)]
fn has_seen(site: &OperandSite, lhs: Value, rhs: Value) -> bool {
    site.tags[0].contains(lhs.tag()) && site.tags[1].contains(rhs.tag())
}

#[inline(never)]
pub(super) fn arith(site: &OperandSite, lhs: Value, rhs: Value) -> Option<Value> {
    has_seen(site, lhs, rhs).then_some(())?;
    number::arith(site.arith, lhs.as_number()?, rhs.as_number()?).ok().map(Value::from)
}

#[inline(always)]
pub(super) fn order(site: &OperandSite, lhs: Value, rhs: Value) -> Option<bool> {
    has_seen(site, lhs, rhs).then_some(())?;
    let order = match (lhs.as_number(), rhs.as_number()) {
        (Some(lhs), Some(rhs)) => number::compare(lhs, rhs),
        _ => Some(lhs.as_str()?.cmp(&rhs.as_str()?)),
    };
    Some(order.is_some_and(|order| site.order.holds(order)))
}

//! `string.find`, `string.match` and `string.gmatch`.

use std::ops::Range;

use mihir_vm::{NativeResult, Raised, Return, Str, Value, Vm};

use super::offset_before;
use super::pattern::{self, Captured, Matcher, Pattern, PatternError};

pub(super) fn find(vm: &mut Vm) -> NativeResult {
    let (subject, source, start) = check_arguments(vm)?;
    let bounds = |found: &Range<usize>| [found.start as i64 + 1, found.end as i64].map(Value::from);
    if vm.arg(4).is_truthy() || pattern::is_plain(&source) {
        return match subject.get(start..).and_then(|text| pattern::find_text(text, &source)) {
            Some(offset) => vm.ret_all(bounds(&(start + offset..start + offset + source.len()))),
            None => vm.ret(Value::NIL),
        };
    }
    Search::with(vm, subject, source, |vm, search| {
        let Some(found) = search.next(vm, start, true)? else { return vm.ret(Value::NIL) };
        bounds(&found).into_iter().for_each(|bound| vm.push(bound));
        let captures = if search.pattern.capture_count() == 0 { 0 } else { search.push_captures(vm, &found)? };
        Ok(Return::values(2 + captures))
    })
}

pub(super) fn first_match(vm: &mut Vm) -> NativeResult {
    let (subject, source, start) = check_arguments(vm)?;
    Search::with(vm, subject, source, |vm, search| match search.next(vm, start, true)? {
        Some(found) => search.push_captures(vm, &found).map(Return::values),
        None => vm.ret(Value::NIL),
    })
}

pub(super) fn gmatch(vm: &mut Vm) -> NativeResult {
    let (subject, mut source, start) = check_arguments(vm)?;
    // An anchor would end the iteration, so `^` stands for itself.
    if source.starts_with(b"^") {
        let escape = vm.name("%");
        source = vm.append(escape, &source)?;
    }
    let iterator = vm.new_closure(next_match, &[subject.into(), source.into(), (start as i64).into(), true.into()]);
    vm.ret(iterator)
}

fn next_match(vm: &mut Vm) -> NativeResult {
    // The debug library can put anything in an upvalue.
    let [subject, source, start, is_first] = vm.callee().upvalues() else { return Ok(Return::NOTHING) };
    let (Some(subject), Some(source)) = (subject.get().as_str(), source.get().as_str()) else {
        return Ok(Return::NOTHING);
    };
    Search::with(vm, subject, source, |vm, search| {
        let Some(found) = search.next(vm, start.get().payload() as usize, is_first.get().is_truthy())? else {
            return Ok(Return::NOTHING);
        };
        start.set((found.end as i64).into());
        is_first.set(false.into());
        search.push_captures(vm, &found).map(Return::values)
    })
}

#[inline(always)]
fn check_arguments(vm: &mut Vm) -> Result<(Str, Str, usize), Raised> {
    let subject = vm.check_str(1)?;
    Ok((subject, vm.check_str(2)?, offset_before(vm.opt_int(3, 1)?, subject.len())))
}

/// A pattern and its subject, with faults raised as Lua errors.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pattern: &'a Pattern,
    pub subject: &'a [u8],
}

impl Search<'_> {
    #[inline(always)]
    pub fn with<R>(
        vm: &mut Vm,
        subject: Str,
        source: Str,
        work: impl FnOnce(&mut Vm, Search) -> Result<R, Raised>,
    ) -> Result<R, Raised> {
        let hint = if source.is_short() { source.short_hash() } else { source.len() as u32 };
        pattern::with_compiled(&source, hint, |pattern| match pattern {
            Ok(pattern) => work(vm, Search { pattern, subject: &subject }),
            Err(error) => Err(raise(vm, error)),
        })
    }

    /// The next match of a series. Unless it is the first, the previous one ended at `start`.
    #[inline(always)]
    pub fn next(self, vm: &mut Vm, start: usize, is_first: bool) -> Result<Option<Range<usize>>, Raised> {
        let found = Matcher::new(self.pattern, self.subject, &|| vm.is_interrupted()).find_next(start, is_first);
        found.map_err(|error| raise(vm, error))
    }

    #[inline(always)]
    pub fn capture(&self, vm: &mut Vm, index: usize, found: &Range<usize>) -> Result<Captured<'_>, Raised> {
        self.pattern.capture(index, self.subject, found).map_err(|error| raise(vm, error))
    }

    #[inline(always)]
    pub fn capture_value(self, vm: &mut Vm, index: usize, found: &Range<usize>) -> Result<Value, Raised> {
        Ok(match self.capture(vm, index, found)? {
            Captured::Text(text) => vm.string(text)?.into(),
            Captured::Position(position) => position.into(),
        })
    }

    /// Pushes the captures, or the whole match if there are none, and returns how many values that was.
    #[inline(always)]
    pub fn push_captures(self, vm: &mut Vm, found: &Range<usize>) -> Result<usize, Raised> {
        let count = self.pattern.capture_count().max(1);
        for index in 0..count {
            let capture = self.capture_value(vm, index, found)?;
            vm.push(capture);
        }
        Ok(count)
    }
}

#[cold]
fn raise(vm: &mut Vm, error: PatternError) -> Raised {
    match error {
        PatternError::OutOfMemory => vm.out_of_memory(),
        PatternError::Interrupted if let Err(raised) = vm.check_interrupt() => raised,
        _ => vm.error(error),
    }
}

//! `string.find`, `string.match` and `string.gmatch`.

use std::ops::Range;

use mihir_vm::{NativeResult, Raised, Return, SearchKind, Searcher, Str, Value, Vm};

use super::offset_before;
use super::pattern::{self, Captured, Matcher, Pattern, PatternError};

pub(super) fn find(vm: &mut Vm) -> NativeResult {
    search_in_frame(vm, if vm.arg(4).is_truthy() { SearchKind::FindPlain } else { SearchKind::Find })
}

pub(super) fn first_match(vm: &mut Vm) -> NativeResult {
    search_in_frame(vm, SearchKind::Match)
}

#[inline(always)]
fn search_in_frame(vm: &mut Vm, kind: SearchKind) -> NativeResult {
    let (subject, source, start) = check_arguments(vm)?;
    let count = search(vm, kind, subject, source, start, |vm, _, value| vm.push(value));
    count.map(Return::values).map_err(|error| raise(vm, error))
}

/// The same functions as compiled code calls them.
pub(super) fn searcher(kind: SearchKind) -> Searcher {
    macro_rules! searcher {
        ($kind:expr) => {
            |vm, subject, source, init, results| {
                let store =
                    |_: &mut Vm, index: usize, value| results.get_mut(index).into_iter().for_each(|slot| *slot = value);
                search(vm, $kind, subject, source, offset_before(init, subject.len()), store).ok()
            }
        };
    }
    match kind {
        SearchKind::Find => searcher!(SearchKind::Find),
        SearchKind::FindPlain => searcher!(SearchKind::FindPlain),
        SearchKind::Match => searcher!(SearchKind::Match),
    }
}

/// Gives `emit` each result with its index, and returns their number.
#[inline(always)]
fn search(
    vm: &mut Vm,
    kind: SearchKind,
    subject: Str,
    source: Str,
    start: usize,
    mut emit: impl FnMut(&mut Vm, usize, Value),
) -> Result<usize, PatternError> {
    if kind == SearchKind::FindPlain || (kind == SearchKind::Find && pattern::is_plain(&source)) {
        let offset = subject.get(start..).and_then(|text| pattern::find_text(text, &source));
        return Ok(emit_bounds(vm, offset.map(|offset| start + offset..start + offset + source.len()), &mut emit));
    }
    with_pattern(source, |pattern| {
        let search = Search { pattern: pattern?, subject: &subject };
        let Some(found) = search.try_next(vm, start, true)? else { return Ok(emit_bounds(vm, None, &mut emit)) };
        let (first, captures) = match kind {
            SearchKind::Match => (0, search.pattern.capture_count().max(1)),
            _ => (emit_bounds(vm, Some(found.clone()), &mut emit), search.pattern.capture_count()),
        };
        for index in 0..captures {
            let capture = search.try_capture_value(vm, index, &found)?;
            emit(vm, first + index, capture);
        }
        Ok(first + captures)
    })
}

/// Emits the positions of a match, or a nil.
#[inline(always)]
fn emit_bounds(vm: &mut Vm, found: Option<Range<usize>>, emit: &mut impl FnMut(&mut Vm, usize, Value)) -> usize {
    let Some(found) = found else {
        emit(vm, 0, Value::NIL);
        return 1;
    };
    emit(vm, 0, (found.start as i64 + 1).into());
    emit(vm, 1, (found.end as i64).into());
    2
}

#[inline(always)]
fn with_pattern<R>(source: Str, work: impl FnOnce(Result<&Pattern, PatternError>) -> R) -> R {
    pattern::with_compiled(&source, if source.is_short() { source.short_hash() } else { source.len() as u32 }, work)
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
        with_pattern(source, |pattern| match pattern {
            Ok(pattern) => work(vm, Search { pattern, subject: &subject }),
            Err(error) => Err(raise(vm, error)),
        })
    }

    /// The next match of a series. Unless it is the first, the previous one ended at `start`.
    #[inline(always)]
    pub fn next(self, vm: &mut Vm, start: usize, is_first: bool) -> Result<Option<Range<usize>>, Raised> {
        self.try_next(vm, start, is_first).map_err(|error| raise(vm, error))
    }

    #[inline(always)]
    fn try_next(self, vm: &Vm, start: usize, is_first: bool) -> Result<Option<Range<usize>>, PatternError> {
        Matcher::new(self.pattern, self.subject, &|| vm.is_interrupted()).find_next(start, is_first)
    }

    #[inline(always)]
    pub fn capture(&self, vm: &mut Vm, index: usize, found: &Range<usize>) -> Result<Captured<'_>, Raised> {
        self.pattern.capture(index, self.subject, found).map_err(|error| raise(vm, error))
    }

    #[inline(always)]
    pub fn capture_value(self, vm: &mut Vm, index: usize, found: &Range<usize>) -> Result<Value, Raised> {
        self.try_capture_value(vm, index, found).map_err(|error| raise(vm, error))
    }

    #[inline(always)]
    fn try_capture_value(self, vm: &mut Vm, index: usize, found: &Range<usize>) -> Result<Value, PatternError> {
        Ok(match self.pattern.capture(index, self.subject, found)? {
            Captured::Text(text) => vm.string(text).map_err(|_| PatternError::OutOfMemory)?.into(),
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

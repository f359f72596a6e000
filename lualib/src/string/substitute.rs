//! `string.gsub`.

use std::ops::Range;

use mihir_vm::number::Number;
use mihir_vm::{Event, NativeResult, Operation, Raised, Return, Table, Tag, Task, Value, Vm};

use super::pattern::Captured;
use super::search::Search;
use crate::buffer::Buffer;

const SUBJECT: usize = 1;
const PATTERN: usize = 2;
const REPLACEMENT: usize = 3;

pub(super) fn gsub(vm: &mut Vm) -> NativeResult {
    let (subject, source, replacement) = (vm.check_str(SUBJECT)?, vm.check_str(PATTERN)?, vm.arg(REPLACEMENT));
    let mut progress = Progress { limit: vm.opt_int(4, i64::MAX)?, ..Progress::default() };
    let template = match replacement.tag() {
        Tag::Str | Tag::Int | Tag::Float => Some(vm.check_str(REPLACEMENT)?),
        Tag::Table if vm.metamethod(replacement, Event::Index).is_nil() => None,
        Tag::Table | Tag::IntArray | Tag::FloatArray | Tag::Closure | Tag::Native => {
            return match push_next_request(vm, &mut progress, replacement.is_function())? {
                Some(request) => vm.suspend(|task| substitute_by_calls(task, progress, request)),
                None => progress.finish(vm, &mut Vec::new()),
            };
        }
        _ => return Err(vm.type_error(REPLACEMENT, "string/function/table")),
    };
    vm.with_buffer(|vm, out| {
        Search::with(vm, subject, source, |vm, search| match (template, replacement.as_table()) {
            (_, Some(table)) => substitute_from_table(vm, search, table, &mut progress, out),
            (template, None) => substitute_template(vm, search, template.as_deref().unwrap_or(b""), &mut progress, out),
        })?;
        progress.finish(vm, out)
    })
}

fn substitute_template(
    vm: &mut Vm,
    search: Search,
    template: &[u8],
    progress: &mut Progress,
    out: &mut Vec<u8>,
) -> Result<(), Raised> {
    let is_literal = !template.contains(&b'%');
    while let Some(found) = progress.next(vm, search)? {
        progress.cut(vm, search.subject, &found, out)?;
        if is_literal { out.add(vm, template) } else { expand(vm, search, template, &found, out) }?;
    }
    Ok(())
}

#[inline(always)]
fn expand(vm: &mut Vm, search: Search, template: &[u8], found: &Range<usize>, out: &mut Vec<u8>) -> Result<(), Raised> {
    let mut rest = template;
    while let Some(escape) = rest.iter().position(|&byte| byte == b'%') {
        out.add(vm, &rest[..escape])?;
        match rest.get(escape + 1) {
            Some(b'%') => out.add(vm, b"%"),
            Some(b'0') => out.add(vm, &search.subject[found.clone()]),
            Some(digit @ b'1'..=b'9') => match search.capture(vm, usize::from(digit - b'1'), found)? {
                Captured::Text(text) => out.add(vm, text),
                Captured::Position(position) => out.add_number(vm, Number::Int(position)),
            },
            _ => Err(vm.error("invalid use of '%' in replacement string")),
        }?;
        rest = &rest[escape + 2..];
    }
    out.add(vm, rest)
}

fn substitute_from_table(
    vm: &mut Vm,
    search: Search,
    table: Table,
    progress: &mut Progress,
    out: &mut Vec<u8>,
) -> Result<(), Raised> {
    while let Some(found) = progress.next(vm, search)? {
        let key = search.capture_value(vm, 0, &found)?;
        let value = table.get(vm, key);
        progress.replace(vm, search.subject, &found, value, out)?;
    }
    Ok(())
}

/// For a function, or a table that may run one.
async fn substitute_by_calls(mut task: Task, mut progress: Progress, first: Request) -> NativeResult {
    const FIRST_CAPACITY: usize = 256;
    let is_function = task.vm().arg(REPLACEMENT).is_function();
    let (mut out, mut request) = (Vec::with_capacity(FIRST_CAPACITY), Some(first));
    while let Some(Request { found, args }) = request {
        if is_function {
            task.call(args, Some(1)).await?;
        } else {
            task.operate(Operation::Index).await?;
        }
        let vm = task.vm();
        let (subject, value) = (vm.check_str(SUBJECT)?, vm.pop());
        progress.replace(vm, &subject, &found, value, &mut out)?;
        request = push_next_request(vm, &mut progress, is_function)?;
    }
    progress.finish(task.vm(), &mut out)
}

/// A match that waits for its replacement.
struct Request {
    found: Range<usize>,
    args: usize,
}

/// Finds the next match, and pushes the replacement followed by the captures that it takes.
#[inline(always)]
fn push_next_request(vm: &mut Vm, progress: &mut Progress, takes_all: bool) -> Result<Option<Request>, Raised> {
    let (subject, source) = (vm.check_str(SUBJECT)?, vm.check_str(PATTERN)?);
    Search::with(vm, subject, source, |vm, search| {
        let Some(found) = progress.next(vm, search)? else { return Ok(None) };
        vm.push(vm.arg(REPLACEMENT));
        if takes_all {
            return search.push_captures(vm, &found).map(|args| Some(Request { found, args }));
        }
        let key = search.capture_value(vm, 0, &found)?;
        vm.push(key);
        Ok(Some(Request { found, args: 1 }))
    })
}

#[derive(Default)]
struct Progress {
    limit: i64,
    matches: i64,
    /// The end of the latest match.
    searched: usize,
    /// The end of the latest match that was replaced. The output stands for the subject up to there.
    replaced: Option<usize>,
}

impl Progress {
    #[inline(always)]
    fn next(&mut self, vm: &mut Vm, search: Search) -> Result<Option<Range<usize>>, Raised> {
        if self.matches >= self.limit {
            return Ok(None);
        }
        let found = search.next(vm, self.searched, self.matches == 0)?;
        Ok(found.inspect(|found| (self.matches, self.searched) = (self.matches + 1, found.end)))
    }

    /// Copies the subject up to a match, and leaves the match out.
    #[inline(always)]
    fn cut(&mut self, vm: &mut Vm, subject: &[u8], found: &Range<usize>, out: &mut Vec<u8>) -> Result<(), Raised> {
        // A callback can change the subject through the debug library.
        out.add(vm, subject.get(self.replaced.replace(found.end).unwrap_or(0)..found.start).unwrap_or_default())
    }

    /// Puts what a table or a function gave in the place of a match. Nil and false keep it.
    #[inline(always)]
    fn replace(
        &mut self,
        vm: &mut Vm,
        subject: &[u8],
        found: &Range<usize>,
        value: Value,
        out: &mut Vec<u8>,
    ) -> Result<(), Raised> {
        if value.is_truthy() {
            self.cut(vm, subject, found, out)?;
            if !out.add_text(vm, value)? {
                return Err(vm.error(format_args!("invalid replacement value (a {})", value.type_name())));
            }
        }
        Ok(())
    }

    fn finish(&self, vm: &mut Vm, out: &mut Vec<u8>) -> NativeResult {
        let mut result = vm.check_str(SUBJECT)?;
        if let Some(end) = self.replaced {
            out.add(vm, result.get(end..).unwrap_or_default())?;
            result = vm.string(out)?;
        }
        vm.push(result);
        vm.push(self.matches);
        Ok(Return::values(2))
    }
}

//! Errors with their source line, a guess at a misspelt name, and a traceback.

use std::ops::Range;

use bstr::ByteSlice;
use mihir_vm::compiler::{self, SyntaxError};
use mihir_vm::{Event, Frame, Task, Vm, bytecode};
use unicode_width::UnicodeWidthStr;

use super::{Palette, Role, closest, did_you_mean, highlight, printable, sources, value};
use crate::scope::{self, Scope};
use crate::syntax::{self, KEYWORDS, Kind};

/// How much of a long line is shown on either side of the place of interest.
const CONTEXT_BYTES: usize = 100;
/// How many calls are searched for the one that a message names.
const SEARCHED_FRAMES: usize = 20;

pub fn syntax_error(error: &SyntaxError, source: &[u8], palette: Palette) -> String {
    let mut report = vec![palette.paint(Role::Error, printable(&error.message))];
    // An error at the end of the source is shown after the last thing written.
    let start = error.span.start.min(source.trim_ascii_end().len());
    let (number, line) = lines(source).take_while(|(_, line)| line.start <= start).last().unwrap_or((1, 0..0));
    let shown = line.start.max(start.saturating_sub(CONTEXT_BYTES))..line.end.min(start + CONTEXT_BYTES);
    let width = |end: usize| visible(&source[shown.start..end.min(shown.end)]).width();
    let carets = "^".repeat(width(error.span.end.max(start)).saturating_sub(width(start)).max(1));
    report.push(excerpt(number, &source[shown.clone()], palette));
    let gutter = palette.paint(Role::Faint, format!("{} |", " ".repeat(number.to_string().len() + 2)));
    report.push(format!("{gutter} {}{}", " ".repeat(width(start)), palette.paint(Role::Error, carets)));
    report.extend(misspelt_keyword(error, source).map(did_you_mean));
    report.join("\n")
}

/// Describes the error that is the first argument of a message handler.
pub async fn runtime_error(task: &mut Task, palette: Palette) -> String {
    let vm = task.vm();
    let message = vm.arg(1).as_str().map(|message| printable(&message).into_owned());
    let context = context(vm, message.as_deref().unwrap_or_default(), palette);
    let is_described = !vm.metamethod(vm.arg(1), Event::ToString).is_nil() || vm.arg(1).as_number().is_some();
    let heading = format!("(error object is a {} value)", vm.arg(1).type_name());
    let heading = match message {
        Some(message) => palette.paint(Role::Error, message),
        None if is_described => value::render(task, 1..=1, palette).await,
        None if task.vm().arg(1).is_nil() => palette.paint(Role::Error, heading),
        None => palette.paint(Role::Error, heading) + "\n" + &value::render(task, 1..=1, palette).await,
    };
    heading + "\n" + &context
}

fn context(vm: &mut Vm, message: &str, palette: Palette) -> String {
    let mut report = Vec::new();
    let frame = guilty_frame(vm, message);
    let line = frame.as_ref().and_then(source_line);
    if let Some((number, text)) = &line {
        report.push(excerpt(*number, &text[..text.len().min(2 * CONTEXT_BYTES)], palette));
    }
    let line = line.map(|(_, text)| visible(&text)).unwrap_or_default();
    report.extend(frame.and_then(|frame| misspelt_name(vm, &frame, message, &line)).as_deref().map(did_you_mean));
    let traceback = mihir_lualib::debug::traceback(vm, vm.current_thread(), 1);
    let traceback = traceback.strip_suffix(b"\n\t[C]: in ?").unwrap_or(&traceback);
    report.push(palette.paint(Role::Faint, printable(traceback).replace("\n\t", "\n  ")));
    report.join("\n")
}

/// The Lua frame whose position starts the message, or else the innermost.
fn guilty_frame(vm: &Vm, message: &str) -> Option<Frame> {
    let frames = || vm.frames(vm.current_thread()).take(SEARCHED_FRAMES).filter(|frame| frame.line().is_some());
    let position = |frame: &Frame| {
        let source = bytecode::short_source(frame.position?.0.function().source.as_deref()?);
        Some(format!("{}:{}:", printable(&source), frame.line()?))
    };
    frames()
        .find(|frame| position(frame).is_some_and(|position| message.starts_with(&position)))
        .or_else(|| frames().next())
}

fn source_line(frame: &Frame) -> Option<(u32, Vec<u8>)> {
    let text = sources::text_of(frame.position?.0.function())?;
    let (number, line) = lines(&text).find(|(number, _)| Some(*number) == frame.line())?;
    Some((number, text[line].to_vec()))
}

/// The number and extent of each line, for any of the line endings that Lua accepts.
fn lines(source: &[u8]) -> impl Iterator<Item = (u32, Range<usize>)> {
    let mut next = Some(0);
    (1..).map_while(move |number| {
        let start = next?;
        let end = source[start..].find_byteset("\r\n").map_or(source.len(), |length| start + length);
        next = match source[end..] {
            [] => None,
            [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => Some(end + 2),
            _ => Some(end + 1),
        };
        Some((number, start..end))
    })
}

fn visible(line: &[u8]) -> String {
    printable(line).replace('\t', "    ")
}

fn excerpt(number: u32, line: &[u8], palette: Palette) -> String {
    format!("{} {}", palette.paint(Role::Faint, format!("  {number} |")), highlight(&visible(line), None, palette))
}

/// A better spelling of the nil variable or field, or the missing module, that the message names.
fn misspelt_name(vm: &mut Vm, frame: &Frame, message: &str, line: &str) -> Option<String> {
    if let Some((_, rest)) = message.split_once("module '") {
        let (module, _) = rest.split_once("' not found")?;
        return closest(module, scope::sibling_modules(vm, module));
    }
    let (kind, name) = message.strip_suffix("')")?.split_once("a nil value (")?.1.split_once(" '")?;
    let scope = Scope::of_frame(vm, frame);
    if kind == "global" {
        return closest(name, scope.names(vm));
    }
    let tokens = syntax::code_tokens(line);
    let dots = (1..tokens.len()).filter(|&index| tokens[index].text == name).map(|index| index - 1);
    let object =
        dots.filter(|&dot| [".", ":"].contains(&tokens[dot].text)).find_map(|dot| scope.resolve(vm, &tokens[..dot]))?;
    closest(name, scope::fields(vm, object).into_iter().map(|(field, _)| field))
}

/// A keyword that takes the compiler past the error when it replaces one of the names just before.
fn misspelt_keyword(error: &SyntaxError, source: &[u8]) -> Option<&'static str> {
    const TRIED_NAMES: usize = 8;
    let source = source.to_str().ok()?;
    let tokens = syntax::code_tokens(source.get(..error.span.end)?);
    tokens.iter().rev().filter(|token| token.kind == Kind::Name).take(TRIED_NAMES).find_map(|token| {
        let keyword = closest(token.text, KEYWORDS)?;
        let repaired = [&source[..token.start], keyword, &source[token.end()..]].concat();
        let is_better = compiler::compile(repaired.as_bytes(), b"=?").err().is_none_or(|other| other.line > error.line);
        is_better.then_some(keyword)
    })
}

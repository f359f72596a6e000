//! Tracebacks, for `debug.traceback` and for errors that reach the command line.

use mihir_vm::bytecode::short_source;
use mihir_vm::{Frame, NativeResult, Thread, Vm};

use super::info::source_of;
use super::subject_thread;
use crate::support::is_text;

/// A long traceback shows only its ends.
const FIRST_FRAMES: usize = 10;
const LAST_FRAMES: usize = 11;

/// `stack traceback:` and a line for each call of `thread` from `level` outwards.
pub fn traceback(vm: &mut Vm, thread: Thread, level: usize) -> Vec<u8> {
    let frames = vm.frames(thread).skip(level);
    let skipped =
        Some(frames.clone().count().saturating_sub(FIRST_FRAMES + LAST_FRAMES)).filter(|&skipped| skipped > 1);
    let shown: Vec<_> =
        frames.clone().take(FIRST_FRAMES).chain(frames.skip(FIRST_FRAMES + skipped.unwrap_or(0))).collect();
    let functions: Vec<_> = shown.iter().map(|frame| vm.frame_function(frame)).collect();

    let mut text = b"stack traceback:".to_vec();
    for (index, (frame, name)) in shown.iter().zip(vm.global_names(&functions)).enumerate() {
        if let Some(skipped) = skipped.filter(|_| index == FIRST_FRAMES) {
            // The reference does not count the frame whose place this line takes.
            text.extend(format!("\n\t...\t(skipping {} levels)", skipped - 1).bytes());
        }
        describe_frame(vm, frame, name, &mut text);
    }
    text
}

pub(super) fn with_message(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    let message = vm.arg(first);
    if !message.is_nil() && !is_text(message) {
        return vm.ret(message);
    }
    let message = vm.optional(first, Vm::check_str)?;
    let level = vm.opt_int(first + 1, i64::from(thread == vm.current_thread()))?;
    let text = traceback(vm, thread, level.try_into().unwrap_or(usize::MAX));
    let Some(message) = message else { return vm.ret_bytes(&text) };
    let joined = vm.append(message, &[b"\n", &*text].concat())?;
    vm.ret(joined)
}

fn describe_frame(vm: &mut Vm, frame: &Frame, global_name: Option<Vec<u8>>, text: &mut Vec<u8>) {
    let code = frame.position.map(|(proto, _)| &**proto.function());
    let source = short_source(source_of(code));
    let mut add = |parts: &[&[u8]]| parts.iter().for_each(|part| text.extend_from_slice(part));
    add(&[b"\n\t", &source]);
    frame.line().inspect(|&line| add(&[b":", itoa::Buffer::new().format(line).as_bytes()]));
    add(&[b": in "]);
    match (global_name, code.map(|code| code.first_line)) {
        (Some(name), _) => add(&[b"function '", &name, b"'"]),
        _ if let Some(origin) = frame.origin(vm) => add(&[origin.kind.as_bytes(), b" '", &origin.name, b"'"]),
        (_, Some(0)) => add(&[b"main chunk"]),
        (_, Some(line)) => add(&[b"function <", &source, b":", itoa::Buffer::new().format(line).as_bytes(), b">"]),
        (_, None) => add(&[b"?"]),
    }
    if frame.is_tail_call(vm) {
        text.extend(b"\n\t(...tail calls...)");
    }
}

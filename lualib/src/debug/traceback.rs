//! Tracebacks, for `debug.traceback` and for errors that reach the command line.

use mihir_vm::bytecode::short_source;
use mihir_vm::{Frame, NativeResult, Thread, Vm};

use super::info::source_of;
use super::subject_thread;

/// A long traceback shows only its ends.
const FIRST_FRAMES: usize = 10;
const LAST_FRAMES: usize = 11;

/// `stack traceback:` and a line for each call of `thread` from `level` outwards.
pub fn traceback(vm: &mut Vm, thread: Thread, level: usize) -> Vec<u8> {
    let frames = vm.frames(thread).skip(level);
    let skipped =
        Some(frames.clone().count().saturating_sub(FIRST_FRAMES + LAST_FRAMES)).filter(|&skipped| skipped > 1);
    let first: Vec<_> = frames.clone().take(FIRST_FRAMES).collect();
    let last: Vec<_> = frames.skip(FIRST_FRAMES + skipped.unwrap_or(0)).collect();
    let mut text = b"stack traceback:".to_vec();
    first.iter().for_each(|frame| describe_frame(vm, frame, &mut text));
    if let Some(skipped) = skipped {
        // The reference does not count the frame whose place this line takes.
        text.extend(format!("\n\t...\t(skipping {} levels)", skipped - 1).bytes());
    }
    last.iter().for_each(|frame| describe_frame(vm, frame, &mut text));
    text
}

pub(super) fn with_message(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    let message = vm.arg(first);
    if !message.is_nil() && message.as_str().is_none() && message.as_number().is_none() {
        return vm.ret(message);
    }
    let message = vm.optional(first, Vm::check_str)?;
    let level = vm.opt_int(first + 1, i64::from(thread == vm.current_thread()))?;
    let text = traceback(vm, thread, level.try_into().unwrap_or(usize::MAX));
    let Some(message) = message else { return vm.ret_bytes(&text) };
    let joined = vm.append(message, &[b"\n", &*text].concat())?;
    vm.ret(joined)
}

fn describe_frame(vm: &mut Vm, frame: &Frame, text: &mut Vec<u8>) {
    let code = frame.position.map(|(proto, _)| &**proto.function());
    let source = short_source(source_of(code));
    let line = frame.line().map_or(String::new(), |line| format!(":{line}"));
    let function = vm.frame_function(frame);
    let name = match (vm.global_name(function), frame.origin(vm), code.map(|code| code.first_line)) {
        (Some(name), ..) => [b"function '", &*name, b"'"].concat(),
        (_, Some(origin), _) => [origin.kind.as_bytes(), b" '", &origin.name, b"'"].concat(),
        (.., Some(0)) => b"main chunk".to_vec(),
        (.., Some(first_line)) => [b"function <", &*source, format!(":{first_line}>").as_bytes()].concat(),
        (.., None) => b"?".to_vec(),
    };
    text.extend([b"\n\t", &*source, line.as_bytes(), b": in ", &name].concat());
    if frame.is_tail_call {
        text.extend(b"\n\t(...tail calls...)");
    }
}

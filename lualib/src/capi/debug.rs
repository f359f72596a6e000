//! The debug interface: activation records, variables and hooks.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem;
use std::rc::{Rc, Weak};

use hashbrown::HashMap;
use mihir_vm::bytecode::{Function, UpvalueId, short_source};
use mihir_vm::{Frame, HookSettings, NativeResult, Value, Vm};

use super::call::run_c_code;
use super::pointers::Text;
use super::state::State;
use crate::debug::{index_of, parameter_name, source_of, upvalue_address};
use crate::system::c_string;

/// `lua_Debug`.
#[repr(C)]
pub struct Record {
    event: c_int,
    name: Text,
    name_kind: Text,
    function_kind: Text,
    source: Text,
    source_len: usize,
    current_line: c_int,
    first_line: c_int,
    last_line: c_int,
    upvalues: u8,
    params: u8,
    is_vararg: u8,
    is_tail_call: u8,
    first_transferred: u16,
    transferred: u16,
    short_source: [u8; 60],
    /// The private part. A C function's calls are balanced, so a level names the same frame for as long as it runs.
    level: usize,
}

const _: () = assert!(size_of::<Record>() == 136);

type Hook = extern "C" fn(State, &mut Record);

/// The C strings that this interface has handed out.
#[derive(Default)]
pub(super) struct Names {
    names: HashMap<Vec<u8>, CString>,
    /// By the address of the chunk's name. A source may be a whole program, so it is dropped after its chunk.
    sources: HashMap<*const u8, Source>,
}

struct Source {
    original: Weak<[u8]>,
    terminated: Vec<u8>,
}

impl Names {
    fn name(&mut self, name: impl AsRef<[u8]>) -> Text {
        self.names.entry_ref(name.as_ref()).or_insert_with(|| c_string(name.as_ref())).as_c_str().into()
    }

    fn source(&mut self, code: Option<&Function>) -> Text {
        let Some(source) = code.and_then(|code| code.source.as_ref()) else { return self.name(source_of(code)) };
        if self.sources.len() == self.sources.capacity() {
            self.sources.retain(|_, source| source.original.strong_count() > 0);
        }
        let copy = || Source { original: Rc::downgrade(source), terminated: [source, &[0][..]].concat() };
        let text = &self.sources.entry(source.as_ptr()).or_insert_with(copy).terminated;
        CStr::from_bytes_until_nul(text).expect("it ends with one").into()
    }
}

fn frame_at(l: State, level: usize) -> Option<Frame> {
    l.vm().frames(l.thread()).nth(level)
}

pub extern "C" fn lua_getstack(l: State, level: c_int, record: &mut Record) -> c_int {
    record.level = level as usize;
    frame_at(l, record.level).is_some().into()
}

pub extern "C" fn lua_getinfo(l: State, options: Text, record: &mut Record) -> c_int {
    let (options, frame, function) = match options.bytes() {
        [b'>', options @ ..] => (options, None, l.pop()),
        options => {
            let Some(frame) = frame_at(l, record.level) else { return 0 };
            (options, Some(frame), l.vm().frame_function(&frame))
        }
    };
    let code = function.as_closure().map(|closure| &**closure.proto().function());
    let mut is_valid = true;
    for option in options {
        match option {
            b'S' => record.describe_source(&mut l.shared().names, code),
            b'l' => record.current_line = frame.and_then(|frame| frame.line()).map_or(-1, |line| line as c_int),
            b'u' => {
                let native_upvalues = function.as_native().map_or(0, |native| native.upvalues().len());
                record.upvalues = code.map_or(native_upvalues, |code| code.upvalues.len()) as u8;
                record.params = code.map_or(0, |code| code.params);
                record.is_vararg = code.is_none_or(|code| code.is_vararg).into();
            }
            b'n' => {
                let (origin, names) = (frame.and_then(|frame| frame.origin(l.vm())), &mut l.shared().names);
                record.name_kind = names.name(origin.as_ref().map_or("", |origin| origin.kind));
                record.name = origin.map_or(Text::NULL, |origin| names.name(origin.name));
            }
            b'r' => {
                let (first, count) = frame.and_then(|frame| frame.transfer()).unwrap_or_default();
                (record.first_transferred, record.transferred) = (first as u16, count as u16);
            }
            b't' => record.is_tail_call = frame.is_some_and(|frame| frame.is_tail_call(l.vm())).into(),
            _ => is_valid &= matches!(option, b'f' | b'L'),
        }
    }
    if options.contains(&b'f') {
        l.push(function);
    }
    if options.contains(&b'L') {
        l.push(code.map(|code| l.unwrap(crate::debug::active_lines(l.vm(), code))));
    }
    is_valid.into()
}

impl Record {
    fn describe_source(&mut self, names: &mut Names, code: Option<&Function>) {
        (self.source, self.source_len) = (names.source(code), source_of(code).len());
        (self.first_line, self.last_line) =
            code.map_or((-1, -1), |code| (code.first_line as c_int, code.last_line as c_int));
        self.function_kind = code.map_or(c"C", |code| if code.first_line == 0 { c"main" } else { c"Lua" }).into();
        self.short_source.fill(0);
        let (_, room) = self.short_source.split_last_mut().expect("it keeps its NUL");
        room.iter_mut().zip(short_source(source_of(code))).for_each(|(place, byte)| *place = byte);
    }
}

fn name_or_null(l: State, name: Option<Rc<str>>) -> Text {
    name.map_or(Text::NULL, |name| l.shared().names.name(&*name))
}

fn push_variable(l: State, variable: Option<(Rc<str>, Value)>) -> Text {
    name_or_null(l, variable.inspect(|&(_, value)| l.push(value)).map(|(name, _)| name))
}

pub extern "C" fn lua_getlocal(l: State, record: Option<&Record>, number: c_int) -> Text {
    let Some(record) = record else {
        return name_or_null(l, l.at(-1).as_closure().and_then(|closure| parameter_name(closure, index_of(number))));
    };
    push_variable(l, frame_at(l, record.level).and_then(|frame| l.vm().local(&frame, number.into())))
}

pub extern "C" fn lua_setlocal(l: State, record: &Record, number: c_int) -> Text {
    let name = frame_at(l, record.level).and_then(|frame| l.vm().set_local(&frame, number.into(), l.at(-1)));
    name_or_null(l, name.inspect(|_| _ = l.pop()))
}

pub extern "C" fn lua_getupvalue(l: State, function: c_int, number: c_int) -> Text {
    push_variable(l, l.vm().get_upvalue(l.at(function), index_of(number)))
}

pub extern "C" fn lua_setupvalue(l: State, function: c_int, number: c_int) -> Text {
    let name = l.vm().set_upvalue(l.at(function), index_of(number), l.at(-1));
    name_or_null(l, name.inspect(|_| _ = l.pop()))
}

pub extern "C" fn lua_upvalueid(l: State, function: c_int, number: c_int) -> *mut c_void {
    upvalue_address(l.at(function), index_of(number)).unwrap_or(0) as *mut c_void
}

pub extern "C" fn lua_upvaluejoin(l: State, target: c_int, target_number: c_int, source: c_int, source_number: c_int) {
    let upvalue = |function, number| Some((l.at(function).as_closure()?, UpvalueId(index_of(number) as u8)));
    if let Some((target, source)) = upvalue(target, target_number).zip(upvalue(source, source_number)) {
        l.vm().join_upvalues(target, source);
    }
}

/// By their codes. An event's bit in a mask is one shifted by its code.
const EVENTS: [&[u8]; 5] = [b"call", b"return", b"line", b"count", b"tail call"];

fn hook_of(function: Value) -> Option<Hook> {
    let token = function.as_native().filter(|native| native.is_hidden())?.token();
    // SAFETY: the only hidden functions that are hooks are those of `lua_sethook`.
    Some(unsafe { mem::transmute::<usize, Hook>(token) })
}

/// Being hidden, it leaves level 0 to the function that the event is about.
fn call_hook(vm: &mut Vm) -> NativeResult {
    let hook = hook_of(vm.callee().into()).expect("this function is hidden");
    let (name, line) = (vm.check_str(1)?, vm.arg(2).as_int());
    let event = EVENTS.iter().position(|&event| *event == *name).expect("the VM names the event") as c_int;
    vm.set_arg_count(0);
    run_c_code(vm, move |l| {
        // SAFETY: every field of a record can be zero.
        let mut record = Record { event, current_line: line.unwrap_or(-1) as c_int, ..unsafe { mem::zeroed() } };
        hook(l, &mut record);
        0
    })
}

pub extern "C" fn lua_sethook(l: State, hook: Option<Hook>, mask: c_int, count: c_int) {
    let [on_call, on_return, on_line, on_count] = [0, 1, 2, 3].map(|event| mask & 1 << event != 0);
    let settings = hook.filter(|_| mask != 0).map(|hook| HookSettings {
        function: l.vm().new_hidden_function_with_token(call_hook, hook as usize).into(),
        on_call,
        on_return,
        on_line,
        count: if on_count { count.max(0) as u32 } else { 0 },
    });
    l.vm().set_hook(l.thread(), settings);
}

/// A hook that `debug.sethook` set is not a C function, and gives null.
pub extern "C" fn lua_gethook(l: State) -> Option<Hook> {
    hook_of(l.vm().hook(l.thread())?.function)
}

pub extern "C" fn lua_gethookmask(l: State) -> c_int {
    let events = l.vm().hook(l.thread()).map(|hook| [hook.on_call, hook.on_return, hook.on_line, hook.count > 0]);
    (0..).zip(events.unwrap_or_default()).map(|(event, wanted)| c_int::from(wanted) << event).sum()
}

pub extern "C" fn lua_gethookcount(l: State) -> c_int {
    l.vm().hook(l.thread()).map_or(0, |hook| hook.count as c_int)
}

//! `debug.getinfo`.

use mihir_vm::bytecode::{Function, short_source};
use mihir_vm::{Frame, NativeResult, Raised, Table, Value, Vm};

use super::{frame_at, subject_thread};
use crate::support::opt_bytes;

/// The options, in the order in which their fields are set.
const OPTIONS: &[u8] = b"SlunrtLf";
const DEFAULT_OPTIONS: &[u8] = b"Slunrtf";

pub(super) fn getinfo(vm: &mut Vm) -> NativeResult {
    let (thread, first) = subject_thread(vm);
    let options = opt_bytes(vm, first + 1, DEFAULT_OPTIONS)?;
    if options.starts_with(b">") {
        return Err(vm.arg_error(first + 1, "invalid option '>'"));
    }
    let frame = if vm.arg(first).is_function() {
        None
    } else {
        let level = vm.check_int(first)?;
        let Some(frame) = frame_at(vm, thread, level) else { return vm.ret(Value::NIL) };
        Some(frame)
    };
    if !options.iter().all(|option| OPTIONS.contains(option)) {
        return Err(vm.arg_error(first + 1, "invalid option"));
    }
    let function = frame.as_ref().map_or(vm.arg(first), |frame| vm.frame_function(frame));
    let mut info = Info { table: vm.new_table(), vm, function, frame };
    OPTIONS.iter().filter(|option| options.contains(option)).try_for_each(|&option| info.add(option))?;
    info.vm.ret(info.table)
}

/// The chunk name of a Lua function, or the stand-in for a native one.
pub(crate) fn source_of(function: Option<&Function>) -> &[u8] {
    function.map_or(b"=[C]", |function| function.source.as_deref().unwrap_or(b"=?"))
}

pub(crate) fn active_lines(vm: &mut Vm, code: &Function) -> Result<Table, Raised> {
    let lines = vm.new_table();
    code.lines.iter().try_for_each(|&line| lines.set_int(vm, line.into(), true.into()))?;
    Ok(lines)
}

struct Info<'a> {
    vm: &'a mut Vm,
    table: Table,
    function: Value,
    frame: Option<Frame>,
}

impl Info<'_> {
    fn add(&mut self, option: u8) -> Result<(), Raised> {
        let code = self.function.as_closure().map(|closure| &**closure.proto().function());
        match option {
            b'S' => self.add_source(code),
            b'l' => self.set("currentline", self.frame.and_then(|frame| frame.line()).map_or(-1, i64::from)),
            b'u' => self.add_signature(code),
            b'n' => self.add_name(),
            b'r' => {
                let (first, count) = self.frame.and_then(|frame| frame.transfer()).unwrap_or_default();
                self.set("ftransfer", i64::from(first))?;
                self.set("ntransfer", i64::from(count))
            }
            b't' => self.set("istailcall", self.frame.is_some_and(|frame| frame.is_tail_call(self.vm))),
            b'L' => code.map_or(Ok(()), |code| self.add_active_lines(code)),
            _ => self.set("func", self.function),
        }
    }

    fn add_source(&mut self, code: Option<&Function>) -> Result<(), Raised> {
        self.set_text("source", source_of(code))?;
        self.set_text("short_src", &short_source(source_of(code)))?;
        self.set("linedefined", code.map_or(-1, |code| i64::from(code.first_line)))?;
        self.set("lastlinedefined", code.map_or(-1, |code| i64::from(code.last_line)))?;
        self.set_text("what", code.map_or("C", |code| if code.first_line == 0 { "main" } else { "Lua" }).as_bytes())
    }

    fn add_signature(&mut self, code: Option<&Function>) -> Result<(), Raised> {
        let native_upvalues = self.function.as_native().map_or(0, |native| native.upvalues().len());
        self.set("nups", code.map_or(native_upvalues, |code| code.upvalues.len()) as i64)?;
        self.set("nparams", code.map_or(0, |code| i64::from(code.params)))?;
        self.set("isvararg", code.is_none_or(|code| code.is_vararg))
    }

    fn add_name(&mut self) -> Result<(), Raised> {
        let Some(origin) = self.frame.and_then(|frame| frame.origin(self.vm)) else {
            return self.set_text("namewhat", b"");
        };
        self.set_text("name", &origin.name)?;
        self.set_text("namewhat", origin.kind.as_bytes())
    }

    fn add_active_lines(&mut self, code: &Function) -> Result<(), Raised> {
        let lines = active_lines(self.vm, code)?;
        self.set("activelines", lines)
    }

    fn set(&mut self, field: &str, value: impl Into<Value>) -> Result<(), Raised> {
        self.table.set_field(self.vm, field, value)
    }

    fn set_text(&mut self, field: &str, text: &[u8]) -> Result<(), Raised> {
        let string = self.vm.string(text)?;
        self.set(field, string)
    }
}

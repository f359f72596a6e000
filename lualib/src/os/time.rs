//! Clocks, and dates as Lua tables.

use std::ffi::c_int;
use std::ptr;

use mihir_vm::{NativeResult, Raised, Task, Value, Vm};

use super::calendar::{Date, Zone};
use crate::support::{named, opt_bytes, pop_into_entry, push_entry};

/// An integer field of a date table.
struct Field {
    name: &'static str,
    slot: fn(&mut libc::tm) -> &mut c_int,
    /// Lua's value less C's.
    offset: i64,
    use_in_time: Use,
}

/// What `os.time` makes of a field.
enum Use {
    Required,
    Default(i64),
    Ignored,
}

const FIELDS: [Field; 8] = [
    Field { name: "year", slot: |date| &mut date.tm_year, offset: 1900, use_in_time: Use::Required },
    Field { name: "month", slot: |date| &mut date.tm_mon, offset: 1, use_in_time: Use::Required },
    Field { name: "day", slot: |date| &mut date.tm_mday, offset: 0, use_in_time: Use::Required },
    Field { name: "hour", slot: |date| &mut date.tm_hour, offset: 0, use_in_time: Use::Default(12) },
    Field { name: "min", slot: |date| &mut date.tm_min, offset: 0, use_in_time: Use::Default(0) },
    Field { name: "sec", slot: |date| &mut date.tm_sec, offset: 0, use_in_time: Use::Default(0) },
    Field { name: "yday", slot: |date| &mut date.tm_yday, offset: 1, use_in_time: Use::Ignored },
    Field { name: "wday", slot: |date| &mut date.tm_wday, offset: 1, use_in_time: Use::Ignored },
];

pub(super) fn clock(vm: &mut Vm) -> NativeResult {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer comes from a reference.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used) };
    let microseconds = used.tv_sec * 1_000_000 + used.tv_nsec / 1000;
    vm.ret(microseconds as f64 / 1e6)
}

fn now() -> i64 {
    // SAFETY: `time` accepts null.
    unsafe { libc::time(ptr::null_mut()) }
}

pub(super) fn difference(vm: &mut Vm) -> NativeResult {
    let seconds = i128::from(vm.check_int(1)?) - i128::from(vm.check_int(2)?);
    vm.ret(seconds as f64)
}

pub(super) fn date(vm: &mut Vm) -> NativeResult {
    let (zone, format) = match opt_bytes(vm, 1, b"%c")? {
        [b'!', format @ ..] => (Zone::Utc, format),
        format => (Zone::Local, format),
    };
    let date = Date::from_timestamp(vm.opt_int(2, now())?, zone);
    let date = date.ok_or_else(|| vm.error("date result cannot be represented in this installation"))?;
    if format == b"*t" {
        let table = vm.new_table_with(0, FIELDS.len() + 1)?;
        entries(date).try_for_each(|(name, value)| table.set_field(vm, name, value.into_value()))?;
        return vm.ret(table);
    }
    vm.check_memory(format.len().saturating_mul(Date::MAX_BYTES_PER_FORMAT_BYTE))?;
    match date.format(format) {
        Ok(text) => vm.ret_bytes(&text),
        Err(rest) => Err(vm.arg_error_bytes(1, &[b"invalid conversion specifier '%", rest, b"'"].concat())),
    }
}

pub(super) fn time(vm: &mut Vm) -> NativeResult {
    if vm.optional(1, Vm::check_table)?.is_none() {
        return vm.ret(now());
    }
    vm.suspend(async |mut task| {
        let mut date = read_fields(&mut task).await?;
        let timestamp = date.normalize();
        store_fields(&mut task, date).await?;
        let vm = task.vm();
        let timestamp = timestamp.ok_or_else(|| vm.error("time result cannot be represented in this installation"))?;
        vm.ret(timestamp)
    })
}

/// Reads the table that is the first argument.
async fn read_fields(task: &mut Task) -> Result<Date, Raised> {
    let mut date = Date::zeroed();
    for field in FIELDS.iter().filter(|field| !matches!(field.use_in_time, Use::Ignored)) {
        push_entry(task, 1, named(field.name)).await?;
        let vm = task.vm();
        let value = field.convert(vm.pop());
        *(field.slot)(&mut date.0) =
            value.map_err(|complaint| vm.error(format_args!("field '{}' {complaint}", field.name)))?;
    }
    push_entry(task, 1, named("isdst")).await?;
    let is_dst = task.vm().pop();
    date.0.tm_isdst = if is_dst.is_nil() { -1 } else { is_dst.is_truthy().into() };
    Ok(date)
}

/// A field of a date table. Unlike a `Value`, it can be kept while a metamethod runs.
#[derive(Clone, Copy)]
enum Entry {
    Number(i64),
    Flag(bool),
}

impl Entry {
    fn into_value(self) -> Value {
        match self {
            Self::Number(number) => number.into(),
            Self::Flag(flag) => flag.into(),
        }
    }
}

fn entries(mut date: Date) -> impl Iterator<Item = (&'static str, Entry)> + Send {
    let is_dst = (date.0.tm_isdst >= 0).then_some(("isdst", Entry::Flag(date.0.tm_isdst > 0)));
    let numbers = FIELDS
        .each_ref()
        .map(|field| (field.name, Entry::Number(i64::from(*(field.slot)(&mut date.0)) + field.offset)));
    numbers.into_iter().chain(is_dst)
}

/// Fills the table that is the first argument.
async fn store_fields(task: &mut Task, date: Date) -> Result<(), Raised> {
    for (name, entry) in entries(date) {
        task.vm().push(entry.into_value());
        pop_into_entry(task, 1, named(name)).await?;
    }
    Ok(())
}

impl Field {
    fn convert(&self, value: Value) -> Result<c_int, &'static str> {
        let int = match self.use_in_time {
            _ if !value.is_nil() => value.to_number().and_then(|number| number.to_int()).ok_or("is not an integer")?,
            Use::Default(default) => default,
            Use::Required | Use::Ignored => return Err("missing in date table"),
        };
        c_int::try_from(int.saturating_sub(self.offset)).map_err(|_| "is out-of-bound")
    }
}

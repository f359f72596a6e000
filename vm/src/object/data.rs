//! Building the tables of a data constant, by the same stores in the same order as a constructor's instructions.

use crate::bytecode::{ITEMS_PER_BATCH, Record};
use crate::error::Fault;
use crate::table::KeyKind;
use crate::{Native, NativeResult, Raised, Value, Vm};

impl Vm {
    /// A function that returns a new table of `records`, or fills and returns the typed array that it is given.
    pub(super) fn new_data_builder(&mut self, records: &[u8]) -> Result<Native, Raised> {
        let records = self.string(records)?;
        Ok(self.new_hidden_closure(build, &[records.into()]))
    }
}

fn build(vm: &mut Vm) -> NativeResult {
    let records = vm.upvalue(0).get().as_str().expect("a builder has its records").bytes();
    let array = vm.try_arg(1);
    let mut builder = Builder { vm, records, waiting: Vec::new() };
    let built = match array {
        Some(array) => builder.next().and_then(|_| builder.fill(array)),
        None => builder.next_value(),
    };
    match built {
        Ok(table) => vm.ret(table),
        Err(fault) => Err(vm.raise_fault(fault, vm.frames(vm.thread).next().and_then(|caller| caller.position))),
    }
}

/// Nothing is collected while it works.
struct Builder<'a> {
    vm: &'a mut Vm,
    records: &'a [u8],
    /// The positional items that are not yet stored, of all the open tables.
    waiting: Vec<Value>,
}

fn malformed() -> Fault {
    Fault::message("malformed data constant")
}

impl<'a> Builder<'a> {
    #[inline]
    fn next(&mut self) -> Result<Record<'a>, Fault> {
        Record::read(&mut self.records).ok_or_else(malformed)
    }

    fn next_value(&mut self) -> Result<Value, Fault> {
        self.next().and_then(|record| self.value(record))
    }

    #[inline]
    fn value(&mut self, record: Record) -> Result<Value, Fault> {
        Ok(match record {
            Record::Nil => Value::NIL,
            Record::Bool(value) => value.into(),
            Record::Number(number) => number.into(),
            Record::Str(text) => self.vm.string(text)?.into(),
            Record::Open { items, keyed } => {
                let table = self.vm.new_table_with(items, keyed as usize)?;
                self.fill(table.into())?
            }
            Record::Key | Record::Close => return Err(malformed()),
        })
    }

    fn fill(&mut self, table: Value) -> Result<Value, Fault> {
        let (first, mut stored) = (self.waiting.len(), 0);
        loop {
            let (record, waiting) = (self.next()?, self.waiting.len() - first);
            let must_be_next = record == Record::Key && table.as_array().is_some();
            if must_be_next || record == Record::Close || waiting == ITEMS_PER_BATCH.into() {
                self.vm.set_list(table, stored, &self.waiting[first..])?;
                self.waiting.truncate(first);
                stored += waiting as u32;
            }
            match record {
                Record::Close => return Ok(table),
                Record::Key => {
                    let (key, value) = (self.next_value()?, self.next_value()?);
                    self.vm.set_index(table, key, value, KeyKind::Constant)?;
                }
                _ => self.value(record).map(|item| self.waiting.push(item))?,
            }
        }
    }
}

//! The locals that last from one entry to the next.
//!
//! Each is the upvalue of a small function, its holder, with which later entries share it. The registry has the
//! holders by name, so a shadowed local lives only as long as some closure uses it.

use std::{mem, slice};

use mihir_vm::bytecode::{Type, UpvalueId};
use mihir_vm::compiler::{self, Entry, Variable};
use mihir_vm::{Closure, Event, Raised, Table, Value, Vm};

/// Keys of the registry: the holders by name; for the running entry's declarations, a list of their holders and one of
/// their first values; and the values of `<close>` locals.
const HOLDERS: &str = "_REPL_LOCALS";
const NEW_HOLDERS: &str = "_REPL_NEW_LOCALS";
const FIRST_VALUES: &str = "_REPL_FIRST_VALUES";
const TO_CLOSE: &str = "_REPL_TO_CLOSE";

/// The first upvalue of an entry is `_ENV`.
const HELD: UpvalueId = UpvalueId(1);

#[derive(Default)]
pub struct Locals {
    variables: Vec<Variable>,
    /// The running entry's declarations, and which of them are `<close>`.
    declared: Vec<Variable>,
    to_close: Vec<usize>,
}

impl Locals {
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Makes the function of an entry that was compiled against `variables`. Call `settle` once it has run.
    pub fn load(&mut self, vm: &mut Vm, entry: Entry) -> Result<Closure, Raised> {
        let [lasting, new_holders, first_values] = tables(vm, [HOLDERS, NEW_HOLDERS, FIRST_VALUES])?;
        let mut holders: Vec<_> =
            self.variables.iter().map(|local| lasting.get_field(vm, &local.name).as_closure()).collect();
        for (index, variable) in (0..).zip(&entry.declared) {
            let holder = new_holder(vm, variable)?;
            new_holders.set_int(vm, index, holder.into())?;
            first_values.set_int(vm, index, holder.cell(HELD).get())?;
            holders.push(Some(holder));
        }
        (self.declared, self.to_close) = (entry.declared, entry.to_close);
        let shared = |upvalue: UpvalueId| Some((holders[entry.upvalues[upvalue.index().checked_sub(1)?]]?, HELD));
        vm.load_sharing(entry.function, vm.globals().into(), shared)
    }

    /// Brings the declarations of the last entry into scope. If it failed, those that got no value are taken not to
    /// have been reached, so they shadow nothing.
    pub fn settle(&mut self, vm: &mut Vm, succeeded: bool) -> Result<(), Raised> {
        let [new_holders, first_values, to_close] = tables(vm, [NEW_HOLDERS, FIRST_VALUES, TO_CLOSE])?;
        [NEW_HOLDERS, FIRST_VALUES].into_iter().try_for_each(|key| vm.registry().set_field(vm, key, Value::NIL))?;
        for (index, variable) in mem::take(&mut self.declared).into_iter().enumerate() {
            let (holder, first_value) = (new_holders.get_int(index as i64), first_values.get_int(index as i64));
            let Some(value) = held(holder).filter(|value| succeeded || !value.is_identical(first_value)) else {
                continue;
            };
            if self.to_close.contains(&index) && value.is_truthy() {
                if vm.metamethod(value, Event::Close).is_nil() {
                    return Err(vm.raise_message(format!("variable '{}' got a non-closable value", variable.name)));
                }
                to_close.set_int(vm, to_close.length() + 1, value)?;
            }
            self.declare(vm, variable, holder)?;
        }
        Ok(())
    }

    /// Declares `_` afresh.
    pub fn set_last_result(&mut self, vm: &mut Vm, result: Value) -> Result<(), Raised> {
        let variable = Variable { name: "_".into(), annotation: Type::Any, is_const: false };
        let holder = new_holder(vm, &variable)?.into();
        vm.set_upvalue(holder, HELD.index(), result);
        self.declare(vm, variable, holder)
    }

    fn declare(&mut self, vm: &mut Vm, variable: Variable, holder: Value) -> Result<(), Raised> {
        let [holders] = tables(vm, [HOLDERS])?;
        holders.set_field(vm, &variable.name, holder)?;
        self.variables.retain(|earlier| earlier.name != variable.name);
        self.variables.push(variable);
        Ok(())
    }
}

/// The name and value of each lasting local.
pub fn lasting_locals(vm: &mut Vm) -> Vec<(String, Value)> {
    let holders = vm.registry().get_field(vm, HOLDERS).as_table();
    let local =
        |(name, holder): (Value, Value)| Some((String::from_utf8(name.as_str()?.to_vec()).ok()?, held(holder)?));
    holders.into_iter().flat_map(|holders| holders.entries(vm)).filter_map(local).collect()
}

/// Fills the frame with a call that closes the newest `<close>` local, and tells whether there was one.
pub fn prepare_next_close(vm: &mut Vm) -> Result<bool, Raised> {
    let [to_close] = tables(vm, [TO_CLOSE])?;
    let last = to_close.length();
    let value = to_close.get_int(last);
    to_close.set_int(vm, last, Value::NIL)?;
    vm.set_arg_count(0);
    [vm.metamethod(value, Event::Close), value, Value::NIL].into_iter().for_each(|part| vm.push(part));
    Ok(last > 0)
}

fn tables<const N: usize>(vm: &mut Vm, keys: [&str; N]) -> Result<[Table; N], Raised> {
    let mut tables = [vm.registry(); N];
    for (table, key) in tables.iter_mut().zip(keys) {
        *table = mihir_lualib::registry_table(vm, key)?;
    }
    Ok(tables)
}

/// The variable starts with the default of its type.
fn new_holder(vm: &mut Vm, variable: &Variable) -> Result<Closure, Raised> {
    let source = format!("return {}", variable.name);
    let reader = compiler::compile_entry(source.as_bytes(), b"=local", slice::from_ref(variable));
    vm.load(reader.expect("a name is an expression").function, Value::NIL)
}

fn held(holder: Value) -> Option<Value> {
    holder
        .as_closure()
        .filter(|holder| holder.proto().upvalue_count() > HELD.index())
        .map(|holder| holder.cell(HELD).get())
}

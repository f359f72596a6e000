//! Tables. A typed array is one too, as it is to `type`.

use mihir_vm::{Operation, Raised, Value as RawValue, View, Vm};

use crate::value::Handle;
use crate::{FromLua, IntoLua, Lua, Result, Value};

/// ```
/// # use mihir_embed::Lua;
/// let lua = Lua::new();
/// let ports = lua.create_table_from([("http", 80)])?;
/// ports.set("https", 443)?;
/// assert_eq!(ports.get::<Option<u16>>("ftp")?, None);
/// let entries = ports.pairs().collect::<Result<Vec<(String, u16)>, _>>()?;
/// assert_eq!(entries, [("http".into(), 80), ("https".into(), 443)]);
/// # Ok::<(), mihir_embed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table(pub(crate) Handle);

impl Lua {
    pub fn create_table(&self) -> Result<Table> {
        self.create(|vm| Ok(vm.new_table())).map(Table)
    }

    pub fn create_table_from(&self, entries: impl IntoIterator<Item = (impl IntoLua, impl IntoLua)>) -> Result<Table> {
        let table = self.create_table()?;
        entries.into_iter().try_for_each(|(key, value)| table.raw_set(key, value))?;
        Ok(table)
    }

    pub fn create_sequence_from(&self, values: impl IntoIterator<Item = impl IntoLua>) -> Result<Table> {
        self.create_table_from((1_i64..).zip(values))
    }
}

impl Table {
    /// `table[key]`, with metamethods.
    #[inline]
    pub fn get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        let (lua, scratch) = (&self.0.lua, self.0.lua.scratch()?);
        self.0.push()?;
        lua.push(key)?;
        scratch.operate(Operation::Index)?;
        lua.poll()?;
        lua.read(scratch.first())
    }

    /// `table[key] = value`, with metamethods.
    #[inline]
    pub fn set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        let (lua, scratch) = (&self.0.lua, self.0.lua.scratch()?);
        self.0.push()?;
        lua.push(key)?;
        lua.push(value)?;
        scratch.operate(Operation::SetIndex)?;
        lua.poll()
    }

    pub fn contains_key(&self, key: impl IntoLua) -> Result<bool> {
        Ok(self.get::<Value>(key)? != Value::Nil)
    }

    /// `#table`, with metamethods.
    pub fn length(&self) -> Result<i64> {
        let scratch = self.0.lua.scratch()?;
        self.0.push()?;
        scratch.operate(Operation::Len)?;
        self.0.lua.read(scratch.first())
    }

    /// Appends to a sequence.
    pub fn push(&self, value: impl IntoLua) -> Result<()> {
        self.set(self.length()?.wrapping_add(1), value)
    }

    pub fn raw_get<V: FromLua>(&self, key: impl IntoLua) -> Result<V> {
        let (lua, scratch) = (&self.0.lua, self.0.lua.scratch()?);
        lua.push(key)?;
        self.0.attempt(|vm, table| {
            let key = vm.pop();
            vm.push(match table.view() {
                View::Table(table) => Some(table.get(vm, key)),
                _ => table.as_array().and_then(|array| array.get(key).ok()),
            });
            Ok(())
        })?;
        lua.poll()?;
        lua.read(scratch.first())
    }

    pub fn raw_set(&self, key: impl IntoLua, value: impl IntoLua) -> Result<()> {
        let (lua, _scratch) = (&self.0.lua, self.0.lua.scratch()?);
        lua.push(key)?;
        lua.push(value)?;
        self.0.attempt(|vm, table| {
            let (value, key) = (vm.pop(), vm.pop());
            match table.view() {
                View::Table(table) => table.set(vm, key, value),
                View::Array(array) => array.set(vm, key, value).map_err(|error| vm.raise_array_error(error)),
                _ => unreachable!("a handle has the type of its object"),
            }
        })?;
        lua.poll()
    }

    /// The real metatable, whatever `__metatable` says.
    pub fn metatable(&self) -> Result<Option<Table>> {
        self.0.attempt(|vm, table| {
            Ok(vm.get_metatable(table)?.map(|metatable| Self(Handle::new(&self.0.lua, vm, metatable.into()))))
        })
    }

    pub fn set_metatable(&self, metatable: Option<&Table>) -> Result<()> {
        let scratch = self.0.lua.scratch()?;
        self.0.lua.push(metatable)?;
        self.0.attempt(|vm, table| {
            let metatable = vm.arg(scratch.first());
            if metatable.as_array().is_some() {
                return Err(vm.raise_message("a typed array cannot be a metatable"));
            }
            vm.set_metatable(table, metatable.as_table());
            Ok(())
        })
    }

    /// The entries as `next` gives them, up to the first error.
    pub fn pairs<K: FromLua, V: FromLua>(&self) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V> {
        let mut last = Some(Value::Nil);
        std::iter::from_fn(move || {
            let entry = self.entry_after(last.take()?).transpose()?;
            Some(entry.map(|(key, entry)| {
                last = Some(key);
                entry
            }))
        })
    }

    /// The next key as it is, and the next entry converted.
    fn entry_after<K: FromLua, V: FromLua>(&self, key: Value) -> Result<Option<(Value, (K, V))>> {
        let (lua, scratch) = (&self.0.lua, self.0.lua.scratch()?);
        lua.push(key)?;
        let key = scratch.first();
        let read = || Ok((lua.read(key)?, (lua.read(key)?, lua.read(key + 1)?)));
        self.0.attempt(replace_with_next)?.then(read).transpose()
    }

    /// The values from index 1 up to the first nil, without metamethods.
    pub fn sequence_values<V: FromLua>(&self) -> impl Iterator<Item = Result<V>> + use<'_, V> {
        let mut has_failed = false;
        (1_i64..).map_while(move |index| {
            let value = if has_failed { None } else { self.raw_get::<Option<V>>(index).transpose() };
            value.inspect(|value| has_failed = value.is_err())
        })
    }
}

/// Replaces the last value, a key, with the entry after it, and returns whether there is one.
fn replace_with_next(vm: &mut Vm, table: RawValue) -> Result<bool, Raised> {
    let key = vm.pop();
    let entry = match table.view() {
        View::Table(table) => table.next(vm, key)?,
        _ => table.as_array().and_then(|array| array.next(key)),
    };
    entry.into_iter().flat_map(<[_; 2]>::from).for_each(|value| vm.push(value));
    Ok(entry.is_some())
}

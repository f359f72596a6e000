//! Conversions of one value. As in Lua's own library, a number passes for a string, and a numeral for a number.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use mihir_vm::number::{self, Number};
use mihir_vm::{Tag, Value as RawValue, Vm};

use crate::value::Handle;
use crate::{AnyUserData, BString, Error, Function, Lua, Result, Table, Thread, Value};

/// Lets this crate's own types skip [`Value`]. No other crate can name it.
pub struct Direct<T>(pub(crate) T);

/// A Rust value that can become a Lua value.
pub trait IntoLua: Sized {
    fn into_lua(self, lua: &Lua) -> Result<Value>;

    #[doc(hidden)]
    #[inline(always)]
    fn to_raw(&self, _: Direct<&mut Vm>) -> Option<Direct<RawValue>> {
        None
    }
}

/// A Rust value that can be made from a Lua value.
///
/// ```
/// # use mihir_embed::{FromLua, Lua, Result, Table, Value};
/// struct Point(f64, f64);
///
/// impl FromLua for Point {
///     fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
///         let table = Table::from_lua(value, lua)?;
///         Ok(Self(table.get("x")?, table.get("y")?))
///     }
/// }
///
/// let Point(x, y) = Lua::new().load("{x = 3, y = 4}").eval()?;
/// assert_eq!(x.hypot(y), 5.0);
/// # Ok::<(), mihir_embed::Error>(())
/// ```
pub trait FromLua: Sized {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self>;

    #[doc(hidden)]
    #[inline(always)]
    fn from_raw(_: Direct<RawValue>) -> Option<Self> {
        None
    }

    /// As `from_raw`, for a type that needs an anchor.
    #[doc(hidden)]
    #[inline(always)]
    fn anchor_raw(raw: Direct<RawValue>, _: &Lua, _: Direct<&Vm>) -> Option<Self> {
        Self::from_raw(raw)
    }
}

impl Lua {
    #[inline(always)]
    pub(crate) fn push(&self, value: impl IntoLua) -> Result<()> {
        match self.with_vm(|vm| value.to_raw(Direct(vm)).map(|Direct(raw)| vm.push(raw)))? {
            Some(()) => Ok(()),
            None => self.push_value(value.into_lua(self)?),
        }
    }

    fn push_value(&self, value: Value) -> Result<()> {
        self.attempt(|vm| Ok(value.release(vm)?.map(|raw| vm.push(raw))))?.ok_or(Error::ForeignValue)
    }

    /// Converts the value at a position of the frame.
    #[inline(always)]
    pub(crate) fn read<T: FromLua>(&self, position: usize) -> Result<T> {
        match self.with_vm(|vm| T::anchor_raw(Direct(vm.arg(position)), self, Direct(vm)))? {
            Some(value) => Ok(value),
            None => T::from_lua(self.read_value(position)?, self),
        }
    }

    fn read_value(&self, position: usize) -> Result<Value> {
        self.with_vm(|vm| Value::capture(self, vm, vm.arg(position)))
    }
}

impl IntoLua for Value {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(self)
    }
}

impl FromLua for Value {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        Ok(value)
    }
}

impl IntoLua for bool {
    fn into_lua(self, _: &Lua) -> Result<Value> {
        Ok(Value::Boolean(self))
    }

    #[inline(always)]
    fn to_raw(&self, _: Direct<&mut Vm>) -> Option<Direct<RawValue>> {
        Some(Direct((*self).into()))
    }
}

/// Anything but nil and false is true.
impl FromLua for bool {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        Ok(!matches!(value, Value::Nil | Value::Boolean(false)))
    }

    #[inline(always)]
    fn from_raw(Direct(raw): Direct<RawValue>) -> Option<Self> {
        Some(raw.is_truthy())
    }
}

fn to_number(value: &Value) -> Result<Number> {
    match value {
        &Value::Integer(int) => Ok(Number::Int(int)),
        &Value::Number(float) => Ok(Number::Float(float)),
        Value::String(text) if let Some(number) = number::parse(text) => Ok(number),
        _ => Err(value.mismatch("number")),
    }
}

macro_rules! integers {
    ($($int:ident)*) => {$(
        /// One that is too large for Lua's integers becomes a float.
        impl IntoLua for $int {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(i64::try_from(self).map_or(Value::Number(self as f64), Value::Integer))
            }

            #[inline(always)]
            fn to_raw(&self, _: Direct<&mut Vm>) -> Option<Direct<RawValue>> {
                Some(Direct(i64::try_from(*self).ok()?.into()))
            }
        }

        /// The number must have exactly such a value.
        impl FromLua for $int {
            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                let mismatch = |found| Error::Conversion { expected: stringify!($int), found };
                let int = to_number(&value)?.to_int().ok_or(mismatch("number with no integer representation"))?;
                int.try_into().map_err(|_| mismatch("number out of range"))
            }

            #[inline(always)]
            fn from_raw(Direct(raw): Direct<RawValue>) -> Option<Self> {
                raw.as_int()?.try_into().ok()
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! floats {
    ($($float:ident)*) => {$(
        impl IntoLua for $float {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::Number(self.into()))
            }

            #[inline(always)]
            fn to_raw(&self, _: Direct<&mut Vm>) -> Option<Direct<RawValue>> {
                Some(Direct(f64::from(*self).into()))
            }
        }

        impl FromLua for $float {
            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                Ok(to_number(&value)?.to_float() as $float)
            }

            #[inline(always)]
            fn from_raw(Direct(raw): Direct<RawValue>) -> Option<Self> {
                Some(raw.as_number()?.to_float() as $float)
            }
        }
    )*};
}

floats!(f32 f64);

macro_rules! strings {
    ($($string:ty),*) => {$(
        impl IntoLua for $string {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::String(self.into()))
            }

            #[inline]
            fn to_raw(&self, Direct(vm): Direct<&mut Vm>) -> Option<Direct<RawValue>> {
                // The other way meets the same error, and reports it.
                vm.string(self.as_ref()).map(|string| Direct(string.into())).map_err(|raised| vm.take_error(raised)).ok()
            }
        }
    )*};
}

strings!(&str, String, BString);

impl FromLua for BString {
    fn from_lua(value: Value, _: &Lua) -> Result<Self> {
        if let Value::String(bytes) = value {
            return Ok(bytes);
        }
        let mut text = Vec::new();
        number::write(to_number(&value).map_err(|_| value.mismatch("string"))?, &mut text);
        Ok(text.into())
    }
}

/// The bytes must be UTF-8. [`BString`] takes any.
impl FromLua for String {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let mismatch = |_| Error::Conversion { expected: "UTF-8", found: "other bytes" };
        String::from_utf8(BString::from_lua(value, lua)?.into()).map_err(mismatch)
    }
}

macro_rules! handles {
    ($($handle:ident $variant:ident $name:literal $tags:pat,)*) => {$(
        impl IntoLua for $handle {
            fn into_lua(self, _: &Lua) -> Result<Value> {
                Ok(Value::$variant(self))
            }
        }

        impl IntoLua for &$handle {
            fn into_lua(self, lua: &Lua) -> Result<Value> {
                self.clone().into_lua(lua)
            }

            #[inline(always)]
            fn to_raw(&self, Direct(vm): Direct<&mut Vm>) -> Option<Direct<RawValue>> {
                self.0.anchor.get(vm).map(Direct)
            }
        }

        impl FromLua for $handle {
            fn from_lua(value: Value, _: &Lua) -> Result<Self> {
                if let Value::$variant(handle) = value { Ok(handle) } else { Err(value.mismatch($name)) }
            }

            #[inline(always)]
            fn anchor_raw(Direct(raw): Direct<RawValue>, lua: &Lua, Direct(vm): Direct<&Vm>) -> Option<Self> {
                matches!(raw.tag(), $tags).then(|| Self(Handle::new(lua, vm, raw)))
            }
        }
    )*};
}

handles! {
    Table Table "table" Tag::Table,
    Function Function "function" Tag::Closure | Tag::Native,
    Thread Thread "thread" Tag::Thread,
    AnyUserData UserData "userdata" Tag::Userdata,
}

impl<T: IntoLua> IntoLua for Option<T> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        self.map_or(Ok(Value::Nil), |value| value.into_lua(lua))
    }

    #[inline(always)]
    fn to_raw(&self, vm: Direct<&mut Vm>) -> Option<Direct<RawValue>> {
        self.as_ref().map_or(Some(Direct(RawValue::NIL)), |value| value.to_raw(vm))
    }
}

impl<T: FromLua> FromLua for Option<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        if matches!(value, Value::Nil) { Ok(None) } else { T::from_lua(value, lua).map(Some) }
    }

    #[inline(always)]
    fn from_raw(raw: Direct<RawValue>) -> Option<Self> {
        if raw.0.is_nil() { Some(None) } else { T::from_raw(raw).map(Some) }
    }
}

impl<T: IntoLua> IntoLua for Vec<T> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_sequence_from(self).map(Value::Table)
    }
}

impl<T: FromLua> FromLua for Vec<T> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        Table::from_lua(value, lua)?.sequence_values().collect()
    }
}

impl<K: IntoLua, V: IntoLua, S> IntoLua for HashMap<K, V, S> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_table_from(self).map(Value::Table)
    }
}

impl<K: FromLua + Eq + Hash, V: FromLua, S: BuildHasher + Default> FromLua for HashMap<K, V, S> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        Table::from_lua(value, lua)?.pairs().collect()
    }
}

impl<K: IntoLua, V: IntoLua> IntoLua for BTreeMap<K, V> {
    fn into_lua(self, lua: &Lua) -> Result<Value> {
        lua.create_table_from(self).map(Value::Table)
    }
}

impl<K: FromLua + Ord, V: FromLua> FromLua for BTreeMap<K, V> {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        Table::from_lua(value, lua)?.pairs().collect()
    }
}

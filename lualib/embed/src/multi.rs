//! Lists of arguments and results: one value, a tuple, or any number. Missing values are nil, and extra ones ignored.

use std::ops::{Deref, DerefMut, Range};

use crate::convert::Direct;
use crate::{Error, FromLua, IntoLua, Lua, Result, Value};

/// Rust values that can become a list of Lua values.
pub trait IntoLuaMulti {
    #[doc(hidden)]
    fn push_all(self, lua: Direct<&Lua>) -> Result<()>;
}

/// Rust values that can be made from a list of Lua values.
pub trait FromLuaMulti: Sized {
    #[doc(hidden)]
    fn read_all(values: &mut Values) -> Result<Self>;
}

/// The values of a frame that have yet to be converted. No other crate can name it.
pub struct Values<'a> {
    lua: &'a Lua,
    positions: Range<usize>,
    are_arguments: bool,
}

impl<'a> Values<'a> {
    #[inline(always)]
    pub(crate) fn arguments(lua: &'a Lua, count: usize) -> Self {
        Self { lua, positions: 1..count + 1, are_arguments: true }
    }

    /// From a position to the top of the frame.
    #[inline(always)]
    pub(crate) fn results(lua: &'a Lua, first: usize) -> Result<Self> {
        Ok(Self { lua, positions: first..lua.with_vm(|vm| vm.arg_count())? + 1, are_arguments: false })
    }

    #[inline(always)]
    fn next<T: FromLua>(&mut self) -> Result<T> {
        let position = self.positions.start;
        self.positions.start += 1;
        let blame = |cause| Error::BadArgument { position, cause: Box::new(cause) };
        // Past the last value, the frame reads as nil.
        self.lua.read(position).map_err(|error| if self.are_arguments { blame(error) } else { error })
    }
}

impl<T: IntoLua> IntoLuaMulti for T {
    #[inline(always)]
    fn push_all(self, Direct(lua): Direct<&Lua>) -> Result<()> {
        lua.push(self)
    }
}

impl<T: FromLua> FromLuaMulti for T {
    #[inline(always)]
    fn read_all(values: &mut Values) -> Result<Self> {
        values.next()
    }
}

impl IntoLuaMulti for () {
    #[inline(always)]
    fn push_all(self, _: Direct<&Lua>) -> Result<()> {
        Ok(())
    }
}

impl FromLuaMulti for () {
    #[inline(always)]
    fn read_all(_: &mut Values) -> Result<Self> {
        Ok(())
    }
}

/// The last element may itself be a list.
macro_rules! tuple {
    ($($kind:ident $value:ident)*) => {
        impl<$($kind: IntoLua,)* Last: IntoLuaMulti> IntoLuaMulti for ($($kind,)* Last,) {
            #[inline(always)]
            fn push_all(self, lua: Direct<&Lua>) -> Result<()> {
                let ($($value,)* last,) = self;
                $(lua.0.push($value)?;)*
                last.push_all(lua)
            }
        }

        impl<$($kind: FromLua,)* Last: FromLuaMulti> FromLuaMulti for ($($kind,)* Last,) {
            #[inline(always)]
            fn read_all(values: &mut Values) -> Result<Self> {
                Ok(($(values.next::<$kind>()?,)* Last::read_all(values)?,))
            }
        }
    };
}

macro_rules! all_tuples {
    () => { tuple!(); };
    ($kind:ident $value:ident $($rest:ident)*) => {
        tuple!($kind $value $($rest)*);
        all_tuples!($($rest)*);
    };
}

all_tuples!(A a B b C c D d E e F f G g H h I i J j K k);

/// Any number of values, as Lua's `...`.
///
/// ```
/// # use mihir_embed::{Lua, Variadic};
/// let lua = Lua::new();
/// let join = lua.create_function(|_, (glue, words): (String, Variadic<String>)| Ok(words.join(&glue)))?;
/// assert_eq!(join.call::<String>(("-", "a", "b", 3))?, "a-b-3");
/// # Ok::<(), mihir_embed::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variadic<T>(pub Vec<T>);

pub type MultiValue = Variadic<Value>;

impl<T> Deref for Variadic<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Variadic<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Variadic<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T: IntoLua> IntoLuaMulti for Variadic<T> {
    fn push_all(self, Direct(lua): Direct<&Lua>) -> Result<()> {
        lua.attempt(|vm| vm.reserve(self.len(), "too many values"))?;
        self.0.into_iter().try_for_each(|value| lua.push(value))
    }
}

impl<T: FromLua> FromLuaMulti for Variadic<T> {
    fn read_all(values: &mut Values) -> Result<Self> {
        values.positions.clone().map(|_| values.next()).collect()
    }
}

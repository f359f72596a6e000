//! Runs Lua 5.4 inside a Rust program, with Mihir's standard library and JIT.
//!
//! ```
//! use mihir_embed::{Function, Lua};
//!
//! let lua = Lua::new();
//! let greet = lua.create_function(|_, name: String| Ok(format!("hello, {name}")))?;
//! lua.globals().set("greet", greet)?;
//! let shout: Function = lua.load("function(name) return greet(name):upper(), #name end").eval()?;
//! let (text, length): (String, usize) = shout.call("Ada")?;
//! assert_eq!((text.as_str(), length), ("HELLO, ADA", 3));
//! # Ok::<(), mihir_embed::Error>(())
//! ```
//!
//! A [`Table`], [`Function`], [`Thread`] or [`AnyUserData`] keeps its object alive for as long as Rust holds it. Strings
//! are copied. A state and its handles stay on the thread that made them.

mod chunk;
mod convert;
mod error;
mod function;
mod lua;
mod multi;
mod runtime;
mod table;
mod thread;
mod userdata;
mod value;

pub use bstr::BString;
pub use mihir_lualib::Libraries;
pub use mihir_vm::FreeLists;

pub use chunk::Chunk;
pub use convert::{FromLua, IntoLua};
pub use error::{Error, Result};
pub use function::Function;
pub use lua::Lua;
pub use multi::{FromLuaMulti, IntoLuaMulti, MultiValue, Variadic};
pub use table::Table;
pub use thread::{Thread, ThreadStatus};
pub use userdata::{AnyUserData, Methods, UserData, UserDataRef};
pub use value::Value;

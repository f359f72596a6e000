//! What each optimisation makes of a few lines of Lua, beside a twin that it must leave alone.
//!
//! A test asserts the property that it is named for, runs the compiled code, and keeps the code in a snapshot.
//! `INSTA_UPDATE=always cargo test -p mihir-jit` rewrites the snapshots, and cannot change the assertions.

#![cfg(all(target_arch = "x86_64", unix))]

mod bounds;
mod constants;
mod continuations;
mod dead_code;
mod debug_strings;
mod division;
mod escapes;
mod floats;
mod flow;
mod harness;
mod hoisting;
mod holds;
mod inlining;
mod locals;
mod masks;
mod numbering;
mod polls;
mod texts;
mod vectors;

//! Comparison with reference Lua.

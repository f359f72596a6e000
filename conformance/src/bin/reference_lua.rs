//! `reference-lua SCRIPT [ARG...]`: runs a script on the Lua 5.4 that mlua vendors, as `lua` would.

use std::process::ExitCode;

use mlua::{Lua, MultiValue};

/// Written in Lua so that the script runs under Lua's own `xpcall`, and its error values stay as they are.
const DRIVER: &str = r##"
local program, script = ...
arg = { [-1] = program, [0] = script, select(3, ...) }
local stderr, traceback, tostring, type, getmetatable = io.stderr, debug.traceback, tostring, type, debug.getmetatable

local function describe(problem)
  if type(problem) == "string" or type(problem) == "number" then return traceback(tostring(problem), 2) end
  local meta = getmetatable(problem)
  if meta and meta.__tostring then return tostring(problem) end
  return traceback("(error object is a " .. type(problem) .. " value)", 2)
end

collectgarbage("generational")
local ok, message = loadfile(script)
if ok then ok, message = xpcall(ok, describe, select(3, ...)) end
if not ok then stderr:write(program, ": ", message, "\n") end
return ok
"##;

fn main() -> mlua::Result<ExitCode> {
    // SAFETY: the debug library can break mlua's invariants, but this process runs only the project's own tests.
    let lua = unsafe { Lua::unsafe_new() };
    let arguments = std::env::args().map(|argument| lua.pack(argument)).collect::<mlua::Result<MultiValue>>()?;
    let succeeded = lua.load(DRIVER).set_name("=[driver]").call(arguments)?;
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

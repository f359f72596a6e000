//! Search paths: lists of file name templates such as `./?.lua;./?/init.lua`.

use std::env;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use mihir_vm::{Raised, Vm};

use crate::system::os_str;

/// Debian's path for Lua 5.4, so that installed rocks are found, then the same places for `.ravi` files.
pub(super) const DEFAULT_LUA_PATH: &str = "\
    /usr/local/share/lua/5.4/?.lua;/usr/local/share/lua/5.4/?/init.lua;\
    /usr/local/lib/lua/5.4/?.lua;/usr/local/lib/lua/5.4/?/init.lua;\
    /usr/share/lua/5.4/?.lua;/usr/share/lua/5.4/?/init.lua;\
    ./?.lua;./?/init.lua;\
    /usr/local/share/lua/5.4/?.ravi;/usr/local/share/lua/5.4/?/init.ravi;\
    ./?.ravi;./?/init.ravi";

pub(super) fn default_c_path() -> String {
    let arch = env::consts::ARCH;
    format!(
        "/usr/local/lib/lua/5.4/?.so;/usr/lib/{arch}-linux-gnu/lua/5.4/?.so;/usr/lib/lua/5.4/?.so;\
         /usr/local/lib/lua/5.4/loadall.so;./?.so"
    )
}

/// The path that the variable `NAME_5_4` or `NAME` gives, in which `;;` stands for the default.
pub(super) fn from_environment(name: &str, default: &str) -> Option<Vec<u8>> {
    let path = env::var_os(format!("{name}_5_4")).or_else(|| env::var_os(name))?.into_vec();
    let Some((before, after)) = path.split_once_str(";;") else { return Some(path) };
    Some(bstr::join(";", [before, default.as_bytes(), after].into_iter().filter(|part| !part.is_empty())))
}

pub(super) enum Search {
    Found(Vec<u8>),
    /// The list of files tried, as a message.
    Missing(Vec<u8>),
}

/// Looks for the first readable file that `path` gives for `name`.
pub(super) fn find(vm: &mut Vm, name: &[u8], path: &[u8]) -> Result<Search, Raised> {
    let files = replace(vm, path, b"?", name)?;
    Ok(match files.split_str(";").find(|file| File::open(os_str(file)).is_ok()) {
        Some(file) => Search::Found(file.to_vec()),
        None => Search::Missing([b"no file '", &*replace(vm, &files, b";", b"'\n\tno file '")?, b"'"].concat()),
    })
}

/// The program chooses all three strings, so the result can be far larger than any of them.
pub(super) fn replace(vm: &mut Vm, text: &[u8], old: &[u8], new: &[u8]) -> Result<Vec<u8>, Raised> {
    // The result is copied into a message, and that into a string.
    const COPIES: usize = 3;
    let size = text.find_iter(old).count().saturating_mul(new.len()).saturating_add(text.len());
    vm.check_memory(size.saturating_mul(COPIES))?;
    Ok(text.replace(old, new))
}

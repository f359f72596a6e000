//! Search paths: lists of file name templates such as `./?.lua;./?/init.lua`.

use std::env;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;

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

/// The first readable file that `path` gives for `name`, or else the list of files tried.
pub(super) fn find(name: &[u8], path: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
    let files = path.replace("?", name);
    match files.split_str(";").find(|file| File::open(os_str(file)).is_ok()) {
        Some(file) => Ok(file.to_vec()),
        None => Err([b"no file '", &files.replace(";", "'\n\tno file '")[..], b"'"].concat()),
    }
}

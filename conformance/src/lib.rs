//! Compares Mihir with other implementations of Lua. Every implementation runs as a child process, so this crate
//! knows nothing of Mihir but its command line.

pub mod bench;
pub mod binaries;
pub mod cases;
pub mod fuzz;
pub mod generator;
pub mod process;
pub mod suite;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const PACKAGE_FOLDER: &str = env!("CARGO_MANIFEST_DIR");

pub fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The values of a script's `-- KEY: VALUE` comment lines.
fn directives<'a>(source: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    source.lines().filter_map(move |line| line.strip_prefix("-- ")?.strip_prefix(key)?.strip_prefix(": "))
}

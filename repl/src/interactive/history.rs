//! The history file. Each entry is saved at once under a lock, so REPLs that run together lose nothing. rustyline
//! appends where it can, and rewrites the file when it is full or another REPL has changed it.

use std::env;
use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

use rustyline::error::ReadlineError;

use super::editor::Editor;
use crate::failure::Failure;

/// `None` once the file has failed, which the user is told once.
pub struct File(Option<PathBuf>);

impl File {
    pub fn load(editor: &mut Editor) -> Self {
        let loaded = prepare().map_err(Into::into).and_then(|path| editor.load_history(&path).map(|()| path));
        Self(loaded.map_err(complain).ok())
    }

    pub fn add(&mut self, editor: &mut Editor, entry: &str) {
        let added = editor.add_history_entry(entry);
        if let Err(error) = added.and_then(|_| self.0.as_ref().map_or(Ok(()), |path| editor.append_history(path))) {
            complain(error);
            self.0 = None;
        }
    }
}

fn complain(error: ReadlineError) {
    Failure::new(format!("the history will not be saved: {error}")).report(None);
}

/// Creates the file if need be, readable by the user alone, and returns its path.
fn prepare() -> io::Result<PathBuf> {
    let configured = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = configured.or_else(|| env::home_dir().map(|home| home.join(".local/state")));
    let directory = state.ok_or_else(|| io::Error::other("there is no home directory"))?.join("mihir");
    DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    let path = directory.join("history");
    // rustyline locks a file that exists, but creates one by truncation, which could erase another REPL's first entry.
    OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
    Ok(path)
}

//! What can go wrong, as plain data that can leave the state's thread.

use std::fmt::Display;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A chunk did not compile.
    #[error("{0}")]
    Syntax(String),
    /// Lua code raised an error. The traceback is empty if no Lua code was running.
    #[error("{message}{}{traceback}", if traceback.is_empty() { "" } else { "\n" })]
    Runtime { message: String, traceback: String },
    /// A Rust function failed, and no Lua code caught its error.
    #[error("{cause}\n{traceback}")]
    Callback { cause: Box<Error>, traceback: String },
    #[error("not enough memory")]
    Memory,
    #[error("time limit exceeded")]
    Timeout,
    #[error("{expected} expected, got {found}")]
    Conversion { expected: &'static str, found: &'static str },
    #[error("bad argument #{position} ({cause})")]
    BadArgument { position: usize, cause: Box<Error> },
    #[error("userdata is already borrowed")]
    Borrowed,
    #[error("value belongs to another Lua state")]
    ForeignValue,
    /// The state has been dropped, or is collecting garbage and was used from a destructor.
    #[error("Lua state is closed or collecting")]
    Unavailable,
    #[error(transparent)]
    External(Arc<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// An error for a Rust function to raise.
    pub fn runtime(message: impl Display) -> Self {
        Self::Runtime { message: message.to_string(), traceback: String::new() }
    }

    pub fn external(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::External(error.into().into())
    }

    /// The error given to [`Error::external`], however many calls it has passed through.
    pub fn downcast_ref<T: std::error::Error + 'static>(&self) -> Option<&T> {
        match self {
            Self::External(error) => error.downcast_ref(),
            Self::Callback { cause, .. } | Self::BadArgument { cause, .. } => cause.downcast_ref(),
            _ => None,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::external(error)
    }
}

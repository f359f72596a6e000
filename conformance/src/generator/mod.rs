//! Random Lua programs that end, and whose output Lua's manual fixes. A seed always gives the same program.
//!
//! What programs contain is in `grammar/`, whose notation `grammar/README.md` explains.

mod expand;
mod grammar;
mod source;

use std::fmt;

pub use self::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    Plain,
    Annotated,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "plain",
            Self::Annotated => "annotated",
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// Loops run long enough to be compiled in the mode `early`.
    Full,
    /// Loops are cut short, for `--gc-stress`.
    Small,
}

pub fn program(seed: u64, form: Form, size: Size) -> Source {
    let helpers = include_str!("prelude.lua").trim_end().split("\n\n");
    let prelude: String = helpers.map(|helper| source::reducible(helper, "") + "\n").collect();
    Source(prelude + &expand::program(seed, form, size))
}

/// One script that runs the programs in turn.
pub fn batch(programs: &[Source]) -> Source {
    let runs = programs.iter().map(|Source(text)| source::reducible(&format!("run [==[\n{text}\n]==]"), "") + "\n");
    Source(include_str!("batch.lua").to_owned() + &runs.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_fixes_the_program() {
        let text = |seed| program(seed, Form::Plain, Size::Full).to_string();
        assert_eq!(text(7), text(7));
        assert_ne!(text(7), text(8));
    }

    #[test]
    fn only_the_annotated_form_has_types() {
        let has_types = |form| program(7, form, Size::Full).to_string().contains(": integer");
        assert!(has_types(Form::Annotated) && !has_types(Form::Plain));
    }
}

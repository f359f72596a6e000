//! One line of help for each name in the standard library.

use mihir_vm::{Value, Vm};

use crate::scope::registered;

/// A row of `manual.txt`.
#[derive(Clone, Copy)]
pub struct Topic {
    /// Such as `string.rep` or `file:read`.
    pub name: &'static str,
    /// With their parentheses; empty for a value that is no function.
    pub parameters: &'static str,
    pub summary: &'static str,
}

impl Topic {
    /// The library and the name within it; no library for a global.
    pub fn place(&self) -> (Option<&'static str>, &'static str) {
        self.name.split_once(['.', ':']).map_or((None, self.name), |(library, field)| (Some(library), field))
    }

    /// The value that the library now has under this name.
    fn value(&self, vm: &mut Vm) -> Option<Value> {
        let (library, field) = self.place();
        match library {
            Some("file") => registered(vm, ["FILE*", "__index", field]),
            _ => registered(vm, ["_LOADED", library.unwrap_or("_G"), field]),
        }
    }
}

pub fn topics() -> impl Iterator<Item = Topic> {
    include_str!("manual.txt").lines().filter_map(|row| {
        let (signature, summary) = row.split_once(" | ")?;
        let (name, parameters) = signature.split_at(signature.find('(').unwrap_or(signature.len()));
        Some(Topic { name, parameters, summary })
    })
}

pub fn topic(name: &str) -> Option<Topic> {
    topics().find(|topic| topic.name == name)
}

/// The topic of a library function, under whatever name the program has it.
pub fn topic_of(vm: &mut Vm, function: Value) -> Option<Topic> {
    function.as_native()?;
    topics().find(|topic| topic.value(vm) == Some(function))
}

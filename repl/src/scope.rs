//! What names and field paths stand for, found without running any of the program's code.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::iter;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use mihir_vm::{Event, Frame, Table, Value, Vm, number};

use crate::interactive::lasting_locals;
use crate::syntax::{self, Kind, Token};

/// Chains of `__index` tables can be circular.
const MAX_INHERITANCE: usize = 32;

/// The locals at some place, innermost first, over the globals.
pub struct Scope {
    locals: Vec<(String, Value)>,
}

impl Scope {
    pub fn at_prompt(vm: &mut Vm) -> Self {
        Self { locals: lasting_locals(vm) }
    }

    pub fn of_frame(vm: &mut Vm, frame: &Frame) -> Self {
        let function = vm.frame_function(frame);
        let mut locals: Vec<_> = (1..).map_while(|number| vm.local(frame, number)).collect();
        locals.reverse();
        locals.extend((0..).map_while(|index| vm.get_upvalue(function, index)));
        let named = locals.into_iter().filter(|(name, _)| syntax::is_name(name));
        Self { locals: named.map(|(name, value)| (name.to_string(), value)).chain(lasting_locals(vm)).collect() }
    }

    pub fn names(&self, vm: &Vm) -> impl Iterator<Item = String> {
        let globals = fields(vm, vm.globals().into());
        self.locals.iter().map(|(name, _)| name.clone()).chain(globals.into_iter().map(|(name, _)| name))
    }

    /// The value of the name, string or path such as `a.b[1]:c` in which `tokens` end.
    pub fn resolve(&self, vm: &mut Vm, mut tokens: &[Token]) -> Option<Value> {
        let mut keys = Vec::new();
        let root = loop {
            let (rest, key) = match tokens {
                [rest @ .., dot, name] if [".", ":"].contains(&dot.text) => (rest, vm.name(name.text).into()),
                [rest @ .., open, key, close] if (open.text, close.text) == ("[", "]") => (rest, self.atom(vm, key)?),
                [.., open, text, close] if (open.text, text.kind, close.text) == ("(", Kind::String, ")") => {
                    let is_argument = tokens.iter().nth_back(3).is_some_and(|before| before.kind == Kind::Name);
                    break self.atom(vm, text).filter(|_| !is_argument)?;
                }
                [.., last] => break self.atom(vm, last)?,
                [] => return None,
            };
            tokens = rest;
            keys.push(key);
        };
        keys.into_iter().try_rfold(root, |object, key| index(vm, object, key))
    }

    fn atom(&self, vm: &mut Vm, token: &Token) -> Option<Value> {
        match token.kind {
            Kind::Name => {
                self.locals.iter().find(|(name, _)| name == token.text).map(|&(_, value)| value).or_else(|| {
                    let name = vm.name(token.text);
                    index(vm, vm.globals().into(), name.into())
                })
            }
            Kind::Number => number::parse(token.text.as_bytes()).map(Value::from),
            Kind::String => Some(vm.name(token.text.get(1..token.text.len() - 1)?).into()),
            _ => None,
        }
    }
}

/// The value at the end of a path of fields that starts in the registry.
pub fn registered<const N: usize>(vm: &mut Vm, path: [&str; N]) -> Option<Value> {
    path.into_iter().try_fold(vm.registry().into(), |value: Value, key| Some(value.as_table()?.get_field(vm, key)))
}

/// The fields with a name that indexing `object` can reach.
pub fn fields(vm: &Vm, object: Value) -> Vec<(String, Value)> {
    let entries = inheritance(vm, object).flat_map(|table| table.entries(vm));
    let named = |key: Value| str::from_utf8(key.as_str()?.bytes()).ok().filter(|key| syntax::is_name(key));
    entries.filter_map(|(key, value)| Some((named(key)?.to_owned(), value))).collect()
}

fn index(vm: &Vm, object: Value, key: Value) -> Option<Value> {
    inheritance(vm, object).map(|table| table.get(vm, key)).find(|value| !value.is_nil())
}

/// The object, if it is a table, and the tables that `__index` leads to.
fn inheritance(vm: &Vm, object: Value) -> impl Iterator<Item = Table> {
    let parent = |&object: &Value| Some(vm.metamethod(object, Event::Index)).filter(|parent| !parent.is_nil());
    iter::successors(Some(object), parent).take(MAX_INHERITANCE).filter_map(Value::as_table)
}

/// The modules that `require` could find beside `name`: those whose names are the same up to its last dot.
pub fn sibling_modules(vm: &mut Vm, name: &str) -> BTreeSet<String> {
    let parent = &name[..name.rfind('.').map_or(0, |dot| dot + 1)];
    let mut modules = BTreeSet::new();
    let [loaded, preload, path, cpath] =
        ["loaded", "preload", "path", "cpath"].map(|field| registered(vm, ["_LOADED", "package", field]));
    for table in [loaded, preload].into_iter().filter_map(|table| table?.as_table()) {
        modules.extend(table.entries(vm).filter_map(|(key, _)| Some(key.as_str()?.to_str().ok()?.to_owned())));
    }
    for path in [path, cpath].into_iter().filter_map(|path| path?.as_str()) {
        for (before, after) in path.split_str(";").filter_map(|template| template.split_once_str("?")) {
            let directory = [before, parent.replace('.', "/").as_bytes()].concat();
            modules.extend(stems_in(&directory, after).map(|stem| format!("{parent}{stem}")));
        }
    }
    modules.retain(|module| module != "_G" && module.chars().all(|letter| letter.is_ascii_graphic()));
    modules
}

/// The stems for which `directory`, the stem and `suffix` make the path of a file.
fn stems_in(directory: &[u8], suffix: &[u8]) -> impl Iterator<Item = String> {
    fn path(bytes: &[u8]) -> &Path {
        Path::new(OsStr::from_bytes(bytes))
    }
    let entries = fs::read_dir(path(&[directory, b"."].concat())).into_iter().flatten().flatten();
    let stems = entries.filter_map(|entry| Some(entry.file_name().to_str()?.split('.').next()?.to_owned()));
    stems.filter(move |stem| !stem.is_empty() && path(&[directory, stem.as_bytes(), suffix].concat()).is_file())
}

//! What Tab offers, and the signature shown inside a call.

use std::collections::BTreeSet;

use mihir_vm::Vm;

use super::commands::{self, Argument, COMMANDS};
use crate::display::value;
use crate::manual;
use crate::scope::{self, Scope};
use crate::syntax::{self, KEYWORDS, Kind, TYPE_NAMES, Token};

/// The start of the word that `before` ends in, and the words that could replace it.
pub fn complete(vm: &mut Vm, before: &str) -> (usize, BTreeSet<String>) {
    let (word, mut candidates) = match commands::split(before) {
        _ if before.starts_with('.') && !before.contains(char::is_whitespace) => {
            (before, COMMANDS.iter().map(|command| command.name.to_owned()).collect())
        }
        Some((name, argument)) if commands::find(name).is_some_and(|command| command.argument == Argument::Topic) => {
            let word = argument.trim_start();
            let is_near = |name: &&str| name.contains(['.', ':']) == word.contains(['.', ':']);
            (word, manual::topics().map(|topic| topic.name).filter(is_near).map(String::from).collect())
        }
        command => complete_code(vm, command.map_or(before, |(_, argument)| argument)),
    };
    candidates.retain(|candidate| candidate.starts_with(word) && !(word.is_empty() && candidate.starts_with("__")));
    (before.len() - word.len(), candidates)
}

fn complete_code<'a>(vm: &mut Vm, before: &'a str) -> (&'a str, BTreeSet<String>) {
    if let [earlier @ .., last] = &syntax::tokenize(before)[..]
        && last.encloses(before.len())
    {
        let is_required = earlier.iter().rfind(|token| token.text != "(").is_some_and(|token| token.text == "require");
        let word = &last.text[1..];
        return (word, if is_required { scope::sibling_modules(vm, word) } else { BTreeSet::new() });
    }
    let (context, word) = before.split_at(before.trim_end_matches(syntax::is_name_char).len());
    let tokens = syntax::code_tokens(context);
    let scope = Scope::at_prompt(vm);
    let candidates = match &tokens[..] {
        _ if syntax::expects_type(&tokens) => type_names(vm),
        [path @ .., dot] if [".", ":"].contains(&dot.text) => {
            let fields = scope.resolve(vm, path).map(|object| scope::fields(vm, object)).unwrap_or_default();
            fields
                .into_iter()
                .filter(|(_, value)| dot.text == "." || value.is_function())
                .map(|(name, _)| name)
                .collect()
        }
        _ => KEYWORDS
            .into_iter()
            .chain(["defer"])
            .chain(variables_in(&tokens))
            .map(String::from)
            .chain(scope.names(vm))
            .collect(),
    };
    (word, candidates)
}

/// The built-in types, and the user types that have a metatable in the registry.
fn type_names(vm: &Vm) -> BTreeSet<String> {
    let registered = scope::fields(vm, vm.registry().into()).into_iter();
    let user_types = registered.filter(|(name, value)| !name.starts_with('_') && value.as_table().is_some());
    TYPE_NAMES.into_iter().map(String::from).chain(user_types.map(|(name, _)| name)).collect()
}

/// The variables that the entry has mentioned so far, among them its own locals and parameters.
fn variables_in<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let is_variable = |pair: &&[Token]| pair[1].kind == Kind::Name && ![".", ":"].contains(&pair[0].text);
    tokens.windows(2).filter(is_variable).map(|pair| pair[1].text)
}

/// The signature of the function whose argument list is open at the end of `entry`.
pub fn open_call_signature(vm: &mut Vm, entry: &str) -> Option<String> {
    let tokens = syntax::code_tokens(entry);
    let mut open_brackets = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "(" | "[" | "{" => open_brackets.push(index),
            ")" | "]" | "}" => drop(open_brackets.pop()),
            _ => {}
        }
    }
    let (callee, arguments) = tokens.split_at(open_brackets.pop()?);
    if arguments[0].text != "(" || syntax::ends_in_function_head(callee) || entry[arguments[0].start..].contains('\n') {
        return None;
    }
    let function = Scope::at_prompt(vm).resolve(vm, callee)?;
    let signature = value::signature(vm, function)?;
    Some(if signature.starts_with('(') { [callee.last()?.text, &signature].concat() } else { signature })
}

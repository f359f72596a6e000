//! The names that error messages give to values.

use mihir_vm::bytecode::{Instr, Pc, callee_origin};

use crate::compiled;

/// The name of whatever the last call in the innermost function calls.
fn callee(source: &str) -> Option<String> {
    let main = compiled(source);
    let function = main.functions.first().unwrap_or(&main);
    let pc = function.code.iter().rposition(|instr| matches!(instr, Instr::Call { .. } | Instr::Arith { .. })).unwrap();
    callee_origin(function, Pc(pc as u32)).map(|origin| format!("{} {}", origin.kind, origin.name.escape_ascii()))
}

#[test]
fn callees_are_named_after_where_they_came_from() {
    for (source, name) in [
        ("local f; f()", "local f"),
        ("local f; return function() f() end", "upvalue f"),
        ("f(a and b)", "global f"),
        ("local _ENV; f()", "global f"),
        ("t._ENV.f()", "field f"),
        ("('_ENV').f()", "field f"),
        ("t[k]()", "field ?"),
        ("t[1]()", "field integer index"),
        ("t:m()", "method m"),
        ("('s')()", "constant s"),
        ("(@closure f)()", "global f"),
        ("x = a // b", "metamethod idiv"),
    ] {
        assert_eq!(callee(source).as_deref(), Some(name), "{source}");
    }
}

#[test]
fn computed_values_have_no_name() {
    assert_eq!([callee("(f or g)()"), callee("f()()"), callee("(1)()")], [None, None, None]);
}

//! REPL entries, whose top-level locals outlive them.

use insta::assert_snapshot;
use mihir_vm::bytecode::{NumKind, Type};
use mihir_vm::compiler::{Entry, Variable, compile_entry};

use crate::instructions;

fn entry(source: &str, outer: &[Variable]) -> Entry {
    compile_entry(source.as_bytes(), b"=t", outer).unwrap()
}

#[test]
fn top_level_locals_become_upvalues() {
    let Entry { function, upvalues, declared, .. } = entry("local n: integer do local inner end", &[]);
    assert_eq!(declared, [Variable { name: "n".into(), annotation: Type::Number(NumKind::Int), is_const: false }]);
    assert_eq!(upvalues, [0]);
    assert_snapshot!(instructions(&function), @r"
    1 LOADNIL   0 0
    2 LOADIZ    0
    3 SETUPVAL  0 1 ; n
    4 LOADNIL   0 0
    5 RETURN    0 1
    ");
}

#[test]
fn closing_a_top_level_local_is_left_to_the_repl() {
    let Entry { function, declared, to_close, .. } = entry("local a, h <close> defer end", &[]);
    assert_eq!((declared.len(), to_close), (2, vec![1]));
    assert!(!instructions(&function).contains("TBC"));
}

#[test]
fn only_the_latest_variable_of_a_name_is_used() {
    let outer = entry("local a, b, a", &[]).declared;
    assert_eq!(entry("local c = function() return a end", &outer).upvalues, [2, 3]);
}

#[test]
fn constants_stay_constant() {
    let outer = entry("local k <const> = 1", &[]).declared;
    let error = compile_entry(b"k = 2", b"=t", &outer).unwrap_err();
    assert_eq!(error.to_string(), "t:1: attempt to assign to const variable 'k'");
}

#[test]
fn a_session_can_have_more_variables_than_a_function() {
    let variable = |index| Variable { name: format!("v{index}").into(), annotation: Type::Any, is_const: false };
    let outer: Vec<_> = (0..1000).map(variable).collect();
    assert_eq!(entry("local x = v999 + v0", &outer).upvalues, [999, 0, 1000]);
}

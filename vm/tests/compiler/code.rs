//! Source beside the code that it becomes.

use insta::assert_snapshot;
use mihir_vm::bytecode::listing;

use crate::{compiled, instructions};

fn code(source: &str) -> String {
    instructions(&compiled(source))
}

#[test]
fn listing_has_every_section() {
    let main = compiled("local n: integer\nreturn function(...) return n, '\\t\"\\0', 1e100 end");
    let text = String::from_utf8(listing(&main)).unwrap();
    let text = text.replace(&format!("{main:p}"), "MAIN").replace(&format!("{:p}", main.functions[0]), "NESTED");
    assert_snapshot!(text.replace('\t', " "), @r#"

    main <t:0,0> (5 instructions at MAIN)
    0+ params, 2 slots, 1 upvalue, 1 local, 0 constants, 1 function
     1 [1] LOADNIL   0 0
     2 [1] LOADIZ    0
     3 [2] CLOSURE   1 0 ; NESTED
     4 [2] RETURN    1 2
     5 [2] RETURN    0 1
    constants (0) for MAIN:
    locals (1) for MAIN:
     0 n 3 6
    upvalues (1) for MAIN:
     0 _ENV 1 0

    function <t:2,2> (5 instructions at NESTED)
    0+ params, 3 slots, 1 upvalue, 0 locals, 2 constants, 0 functions
     1 [2] GETUPVAL  0 0 ; n
     2 [2] LOADK     1 -1 ; "\t\"\000"
     3 [2] LOADK     2 -2 ; 1e+100
     4 [2] RETURN    0 4
     5 [2] RETURN    0 1
    constants (2) for NESTED:
     1 "\t\"\000"
     2 1e+100
    locals (0) for NESTED:
    upvalues (1) for NESTED:
     0 n 1 0
    "#);
}

#[test]
fn constants_fold_and_const_locals_take_no_register() {
    assert_snapshot!(code("local k <const> = 2^3; return k * -2, ~1, not nil, 1 // 0, 0.0, -0.0"), @r"
    1 LOADK     0 -1 ; -16.0
    2 LOADK     1 -2 ; -2
    3 LOADBOOL  2 1 0
    4 IDIV      3 -3 -4 ; 1 0
    5 LOADK     4 -5 ; 0.0
    6 LOADK     5 -6 ; -0.0
    7 RETURN    0 7
    8 RETURN    0 1
    ");
}

#[test]
fn annotations_choose_typed_instructions() {
    assert_snapshot!(code("
        local i: integer, x: number = ...
        local a: number[] = {x}
        a[i] = i * x
        i = f()
        if i < #a then x = @number i end
        for k = i, 10 do end"), @r#"
     1 VARARG    0 3
     2 TOINT     0
     3 TOFLT     1
     4 NEW_FARRAY 2
     5 MOVE      3 1
     6 SETLIST   2 1 1 ; 1
     7 MULFI     3 1 0
     8 FARRAY_SETF 2 0 3
     9 GETTABUP  3 0 -1 ; _ENV "f"
    10 CALL      3 1 2
    11 MOVEI     0 3
    12 LEN       3 2
    13 LT_II     0 0 3
    14 JMP       0 1 ; to 16
    15 MOVEF     1 0
    16 MOVE      3 0
    17 LOADK     4 -2 ; 10
    18 LOADK     5 -3 ; 1
    19 FORPREP_I1 3 0 ; to 20
    20 FORLOOP_I1 3 -1 ; to 20
    21 RETURN    0 1
    "#);
}

#[test]
fn unannotated_variables_claim_no_type() {
    assert_snapshot!(code("local a = 1; for k = 1, 2 do a = a + k end"), @r"
    1 LOADK     0 -1 ; 1
    2 LOADK     1 -1 ; 1
    3 LOADK     2 -2 ; 2
    4 LOADK     3 -1 ; 1
    5 FORPREP_I1 1 1 ; to 7
    6 ADD       0 0 4
    7 FORLOOP_I1 1 -2 ; to 6
    8 RETURN    0 1
    ");
}

#[test]
fn length_of_a_table_is_converted() {
    assert_snapshot!(code("local t: table = {}; local n: integer; n = #t"), @r"
    1 NEWTABLE  0 0 0
    2 LOADNIL   1 0
    3 LOADIZ    1
    4 LEN       2 0
    5 MOVEI     1 2
    6 RETURN    0 1
    ");
}

#[test]
fn conditions_make_no_booleans() {
    assert_snapshot!(code("local a, b, c = ...; c = a > b and not c and a or b"), @r"
    1 VARARG    0 4
    2 LT        0 1 0
    3 JMP       0 4 ; to 8
    4 TEST      2 1
    5 JMP       0 2 ; to 8
    6 TESTSET   2 0 1
    7 JMP       0 1 ; to 9
    8 MOVE      2 1
    9 RETURN    0 1
    ");
}

#[test]
fn captured_local_is_written_only_by_a_move() {
    assert_snapshot!(code("local a, b = ...; local function f() return a end; a = a + 1; b = b + 1"), @r"
    1 VARARG    0 3
    2 CLOSURE   2 0
    3 ADD       3 0 -1 ; - 1
    4 MOVE      0 3
    5 ADD       1 1 -1 ; - 1
    6 RETURN    0 1
    ");
}

#[test]
fn assignment_copies_what_it_is_about_to_change() {
    assert_snapshot!(code("local t, i = ...; t[i], i = 1, 2"), @r"
    1 VARARG    0 3
    2 MOVE      2 1
    3 LOADK     3 -1 ; 1
    4 LOADK     1 -2 ; 2
    5 SETTABLE  0 2 3
    6 RETURN    0 1
    ");
}

#[test]
fn every_way_out_of_a_loop_closes_its_upvalues() {
    assert_snapshot!(code("
        local a = ...
        while a do
          local v = function() end
          a = function() return v end
          if v then break elseif a then goto continue end
          local unset
          ::continue::
        end"), @r"
     1 VARARG    0 2
     2 TEST      0 0
     3 JMP       0 15 ; to 19
     4 CLOSURE   1 0
     5 CLOSURE   2 1
     6 MOVE      0 2
     7 TEST      1 0
     8 JMP       0 3 ; to 12
     9 JMP       2 0 ; to 10
    10 JMP       0 8 ; to 19
    11 JMP       0 4 ; to 16
    12 TEST      0 0
    13 JMP       0 2 ; to 16
    14 JMP       2 0 ; to 15
    15 JMP       0 -14 ; to 2
    16 LOADNIL   2 0
    17 JMP       2 0 ; to 18
    18 JMP       0 -17 ; to 2
    19 RETURN    0 1
    ");
}

#[test]
fn handlers_rule_out_a_tail_call() {
    assert_snapshot!(code("for k in f do return k() end; defer end; return f()"), @r#"
     1 GETTABUP  0 0 -1 ; _ENV "f"
     2 LOADNIL   1 2
     3 JMP       0 3 ; to 7
     4 MOVE      5 4
     5 CALL      5 1 0
     6 RETURN    5 0
     7 TFORCALL  0 1
     8 TFORLOOP  2 -5 ; to 4
     9 JMP       1 0 ; to 10
    10 DEFER     0
    11 CLOSURE   0 0
    12 GETTABUP  1 0 -1 ; _ENV "f"
    13 CALL      1 1 0
    14 RETURN    1 0
    15 RETURN    0 1
    "#);
}

#[test]
fn threading_does_not_bypass_a_loop_head() {
    assert_snapshot!(code("if ... then f() else g() end; while true do goto inside; f(); ::inside:: g() end"), @r#"
     1 VARARG    0 2
     2 TEST      0 0
     3 JMP       0 3 ; to 7
     4 GETTABUP  0 0 -1 ; _ENV "f"
     5 CALL      0 1 1
     6 JMP       0 2 ; to 9
     7 GETTABUP  0 0 -2 ; _ENV "g"
     8 CALL      0 1 1
     9 JMP       0 2 ; to 12
    10 GETTABUP  0 0 -1 ; _ENV "f"
    11 CALL      0 1 1
    12 GETTABUP  0 0 -2 ; _ENV "g"
    13 CALL      0 1 1
    14 JMP       0 -6 ; to 9
    15 RETURN    0 1
    "#);
}

#[test]
fn chains_of_any_length_compile() {
    for link in [" + a", ".b", "()", ":m()", "[a]", " == a", " and a", " or a", " and a or a"] {
        let function = compiled(&format!("local a; return a{}", link.repeat(100_000)));
        assert!(function.code.len() > 100_000 && function.frame_slots <= 3, "{link}");
    }
    let arms = compiled(&format!("local a; if a then {} end", "elseif a then a() ".repeat(100_000)));
    assert!(arms.code.len() > 100_000);
}

#[test]
fn lines_are_those_of_reference_lua() {
    assert_eq!(compiled("a = b\n+\nc\nf\n(\nx\n)").lines, [2, 3, 2, 3, 4, 7, 5, 7]);
}

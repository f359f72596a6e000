//! Globals, library functions and upvalues that are taken to be constant until they change.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn folds_a_global_until_it_is_assigned() {
    let mut f = compile(
        "
        SCALE = 10
        function f(x: integer) return x * SCALE end",
        "f(i)",
    );
    assert_snapshot!(f.ir().has(", 10").lacks("load"));
    assert_eq!(f.eval("f(4)"), "40");
    f.run("SCALE = 11");
    assert!(!f.is_compiled());
    assert_eq!(f.run("return f(4)"), "44");
}

#[test]
fn loads_a_global_that_keeps_changing() {
    let mut f = compile("function f(x: integer) return x * scale end", "scale = i; f(i)");
    assert_snapshot!(f.ir().has("load"));
    f.run("scale = -2");
    assert_eq!(f.eval("f(4)"), "-8");
}

#[test]
fn folds_a_library_function_until_it_is_replaced() {
    let mut f = compile("function f(x: number) return (math.sqrt(x)) end", "f(i + 0.5)");
    assert_snapshot!(f.ir().has("fsqrt").lacks("load").lacks("call"));
    assert_eq!(f.eval("f(6.25)"), "2.5");
    f.run("math.sqrt = math.floor");
    assert!(!f.is_compiled());
    assert_eq!(f.run("return f(6.25)"), "6");
}

#[test]
fn folds_an_upvalue_until_it_is_assigned() {
    let mut f = compile(
        "
        local scale = 10
        function set(value) scale = value end
        function f(x: integer) return x * scale end",
        "f(i)",
    );
    assert_snapshot!(f.ir().has(", 10").lacks("load"));
    assert_eq!(f.eval("f(4)"), "40");
    f.run("set(11)");
    assert!(!f.is_compiled());
    assert_eq!(f.run("return f(4)"), "44");
}

#[test]
fn loads_an_upvalue_that_keeps_changing() {
    let mut f = compile(
        "
        local scale
        function set(value) scale = value end
        function f(x: integer) return x * scale end",
        "set(i) f(i)",
    );
    assert_snapshot!(f.ir().has("load variable"));
    assert_eq!(f.eval("set(-2), f(4)"), "nil -8");
}

#[test]
fn loads_an_upvalue_that_differs_between_closures() {
    let mut f = compile(
        "
        function scaler(scale) return function(x: integer) return x * scale end end
        f, g = scaler(10), scaler(11)",
        "f(i)",
    );
    assert_snapshot!(f.ir().has("load"));
    assert_eq!(f.eval("f(4), g(4)"), "40 44");
}

#[test]
fn folds_a_method_until_it_is_overridden() {
    let mut f = compile(
        "
        Base = { size = function() return 1 end }
        Derived = setmetatable({}, { __index = Base })
        object = setmetatable({}, { __index = Derived })
        function f(object) return (object:size()) end",
        "f(object)",
    );
    assert_snapshot!(f.ir().has("return 1, 1,").lacks("call"));
    assert_eq!(f.eval("f(object)"), "1");
    f.run("function Derived.size() return 2 end");
    assert!(!f.is_compiled());
    assert_eq!(f.run("return f(object)"), "2");
}

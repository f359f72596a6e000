//! Calls that become the body of their callee.

use insta::assert_snapshot;

use crate::harness::compile;

#[test]
fn inlines_a_method_of_a_class_that_is_the_metatable() {
    let mut f = compile(
        "
        local Box = {}
        Box.__index = Box
        function Box:area() return self.w * self.h end
        function box(w, h) return setmetatable({ w = w, h = h }, Box) end
        function f(box) return (box:area()) end",
        "f(box(i, 2))",
    );
    assert_snapshot!(f.ir().lacks("call").has_exactly(1, "load shape"));
    assert_eq!(f.eval("f(box(6, 7))"), "42");
}

#[test]
fn inlines_an_inherited_method_when_each_object_has_its_own_metatable() {
    let mut f = compile(
        "
        local Shape = {}
        function Shape:area() return self.w * self.h end
        local Box = setmetatable({}, { __index = Shape })
        function box(w, h) return setmetatable({ w = w, h = h }, { __index = Box }) end
        function f(box) return (box:area()) end",
        "f(box(i, 2))",
    );
    assert_snapshot!(f.ir().lacks("call").has_exactly(1, "load shape"));
    assert_eq!(f.eval("f(box(6, 7))"), "42");
}

#[test]
fn inlines_each_of_two_callees() {
    let mut f = compile(
        "
        function double(x) return x * 2 end
        function negate(x) return -x end
        function f(g, x: integer) return (g(x)) end",
        "f(double, i) f(negate, i)",
    );
    assert_snapshot!(f.ir().lacks("call"));
    assert_eq!(f.eval("f(double, 4), f(negate, 4), f(math.abs, -4)"), "8 -4 4");
}

#[test]
fn calls_when_there_are_many_callees() {
    let mut f = compile(
        "
        adders = {}
        for i = 1, 20 do adders[i] = load('return ... + ' .. i) end
        function f(g, x: integer) return (g(x)) end",
        "f(adders[i % 20 + 1], i)",
    );
    assert_snapshot!(f.ir().has_exactly(1, "call"));
    assert_eq!(f.eval("f(adders[7], 4)"), "11");
}

#[test]
fn inlines_a_function_with_varargs() {
    let mut f = compile(
        "
        local function count_and_last(...) return select('#', ...), select(-1, ...) end
        function f(x: integer)
          local count, last = count_and_last(1, 2, x)
          return count + last
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().lacks("call").lacks("varargs"));
    assert_eq!(f.eval("f(10)"), "13");
}

#[test]
fn calls_when_the_number_of_arguments_varies() {
    let mut f = compile(
        "
        local function count(...) return select('#', ...) end
        function f(...) return (count(...)) end",
        "f(table.unpack({ 1, 2, 3 }, 1, i % 4))",
    );
    assert_snapshot!(f.ir().has("copy_varargs").has("call"));
    assert_eq!(f.eval("f(), f(nil, nil, nil, nil, nil)"), "0 5");
}

#[test]
fn inlines_a_metamethod() {
    let mut f = compile(
        "
        local Money = { __lt = function(a, b) return a.cents < b.cents end }
        function money(cents) return setmetatable({ cents = cents }, Money) end
        function f(a, b) return a < b end",
        "f(money(i), money(100))",
    );
    assert_snapshot!(f.ir().lacks("call"));
    assert_eq!(f.eval("f(money(1), money(2)), f(money(2), money(1))"), "true false");
}

#[test]
fn calls_a_metamethod_that_is_native() {
    let mut f = compile(
        "
        lazy = setmetatable({}, { __call = coroutine.wrap(function(_, x)
          while true do _, x = coroutine.yield(x + 1) end
        end) })
        function f(t, x: integer) return (t(x)) end",
        "f(lazy, i)",
    );
    assert_snapshot!(f.ir().has("call"));
    assert_eq!(f.eval("f(lazy, 4)"), "5");
}

#[test]
fn inlines_a_protected_call() {
    let mut f = compile(
        "
        local function divide(a, b) return a // b end
        function f(x: integer)
          local ok, result = pcall(divide, 100, x)
          return ok and result
        end",
        "f(i)",
    );
    assert_snapshot!(f.ir().lacks("call"));
    assert_eq!(f.eval("f(7), f(0)"), "14 false");
}

#[test]
fn stops_inlining_recursion() {
    let mut f = compile("function f(n: integer) if n < 2 then return n end return f(n - 1) + f(n - 2) end", "f(3)");
    f.ir().has("call");
    assert_eq!(f.eval("f(20)"), "6765");
}

#[test]
fn inlines_the_base_case_below_the_last_copy() {
    let mut f = compile(
        "function f(list) if not list then return 70 end return 1 + f(list.next) end",
        "f({ next = { next = {} } })",
    );
    f.ir().has_exactly(1, "call").has_exactly(3, ">=u 2");
    assert_eq!(f.eval("f({ next = {} }), f({ next = { next = { next = { next = {} } } } })"), "72 75");
}

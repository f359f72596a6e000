//! Concatenations and substrings that make no string.

use insta::assert_snapshot;

use crate::harness::{Lua, compile};

#[test]
fn compares_a_substring_in_place() {
    let mut f = compile("function f(s, i: integer) return s:sub(i, i + 3) == 'true' end", "f('is true', i % 6)");
    assert_snapshot!(f.ir().lacks("helper substring").lacks("helper make_text"));
    assert_eq!(f.eval("f('is true', 4), f('is true', 5)"), "true false");
}

#[test]
fn makes_a_substring_that_a_local_holds() {
    let mut f = compile("function f(s) local word = s:sub(2, 5); return word == 'true', word end", "f('_true')");
    f.ir().has("helper substring");
    assert_eq!(f.eval("f('_true')"), "true true");
}

#[test]
fn hot_loops_make_only_the_strings_that_they_keep() {
    let uses = [
        "#(text .. i)",
        "#text:sub(i % 50, -2)",
        "text .. i == text",
        "text:sub(1, i % 200) == text:sub(2, 60)",
        "(text:sub(1, 90) .. i) .. text == 'x'",
        "file:write(text .. i, '\\n')",
        "file:write(text:sub(i % 50))",
    ];
    for expression in uses {
        let chunk = format!(
            "local text, file, last = ('abcdefghij'):rep(15), io.open('/dev/null', 'w')
             collectgarbage('stop')
             local before = collectgarbage('count')
             for i = 1, 200000 do last = {expression} end
             return collectgarbage('count') - before < 2000"
        );
        assert_eq!(Lua::new().run(&chunk).unwrap(), "true", "{expression}");
    }
}

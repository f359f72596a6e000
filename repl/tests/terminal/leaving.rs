use std::fs;

use crate::pty::{CTRL_C, CTRL_D, CTRL_L, Terminal};

#[test]
fn ctrl_c_stops_any_code_and_keeps_the_state() {
    let mut terminal = Terminal::repl();
    terminal.enter("local kept = 42 function spin() print('spinning') while true do end end");
    for entry in [
        "spin()",
        "ravi.compile(spin) spin()",
        "coroutine.wrap(spin)()",
        "while true do pcall(spin) end",
        "setmetatable({}, {__tostring = spin})",
        "print('spinning') while true do io.read() end",
        "while true do os.execute('echo spinning; exec /bin/sleep 100') end",
    ] {
        terminal.finish(&format!("{CTRL_L}{CTRL_C}"));
        terminal.press(&format!("{entry}\r"));
        terminal.wait_for("\nspinning");
        assert!(terminal.finish(CTRL_C).contains("interrupted!"), "{entry}");
        assert_eq!(terminal.enter("kept"), "42");
    }
}

#[test]
fn ctrl_c_at_the_prompt_clears_the_entry() {
    let mut terminal = Terminal::repl();
    terminal.expect_after("do\rx = 1", "> do\n    x = 1");
    terminal.finish(CTRL_C);
    assert_eq!(terminal.enter("x"), "nil");
}

#[test]
fn ctrl_d_and_quit_leave_after_running_finalizers() {
    for keys in [CTRL_D, ".quit\r"] {
        let mut terminal = Terminal::repl();
        terminal.enter("local kept = setmetatable({}, {__gc = function() print('b' .. 'ye') end})");
        terminal.press(keys);
        assert!(terminal.wait_for_exit().success());
        assert!(terminal.screen().ends_with("bye"));
    }
}

#[test]
fn losing_the_terminal_leaves_with_files_written() {
    let mut terminal = Terminal::repl();
    terminal.enter("local log = io.open('log', 'w') log:write('saved')");
    terminal.hang_up();
    terminal.wait_for_exit();
    assert_eq!(fs::read_to_string(terminal.home().join("log")).unwrap(), "saved");
}

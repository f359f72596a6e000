use std::fs::File;
use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Sandbox, text};

const BUFFERED_WRITES: &str = "file = io.open('log', 'w') file:write('to file') io.write('to stdout') ";

fn start(sandbox: &Sandbox, program: &str) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut child = sandbox.process(&["-e", program]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines)
}

fn interrupt(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

#[test]
fn buffers_are_flushed_however_the_program_ends() {
    for ending in ["", "os.exit(3)", "os.exit(3, true)", "error('x')"] {
        let sandbox = Sandbox::new();
        sandbox.mihir(&["-e", &format!("{BUFFERED_WRITES}{ending}")]).assert().stdout("to stdout");
        assert_eq!(sandbox.read("log"), "to file");
    }
}

#[test]
fn ctrl_c_ends_the_program_with_its_buffers_flushed() {
    let sandbox = Sandbox::new();
    let (mut child, mut lines) =
        start(&sandbox, &format!("{BUFFERED_WRITES} io.stderr:write('\\n') while true do end"));
    let mut errors = BufReader::new(child.stderr.take().unwrap()).lines();
    errors.next();
    interrupt(&child);
    assert!(errors.next().unwrap().unwrap().ends_with("interrupted!"));
    assert_eq!(lines.next().unwrap().unwrap(), "to stdout");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(sandbox.read("log"), "to file");
}

#[test]
fn first_ctrl_c_can_be_caught_and_the_second_kills() {
    let program = "while true do pcall(function() print('spinning') while true do end end) end";
    let (mut child, mut lines) = start(&Sandbox::new(), program);
    for _ in 0..2 {
        assert_eq!(lines.next().unwrap().unwrap(), "spinning");
        interrupt(&child);
    }
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn a_burst_of_lines_arrives_although_the_program_spins() {
    let (mut child, lines) = start(&Sandbox::new(), "for i = 1, 5000 do print(i) end while true do end");
    let last = lines.map(Result::unwrap).nth(4999);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(last.as_deref(), Some("5000"));
}

#[test]
fn nothing_overtakes_a_burst_of_lines() {
    let sandbox = Sandbox::new();
    let program = "local function burst() for i = 1, 500 do print('.') end end \
                   burst() io.stderr:write('stderr\\n') burst() os.execute('echo child') burst() error('end', 0)";
    let log = File::create(sandbox.0.path().join("log")).unwrap();
    sandbox.process(&["-e", program]).stdout(log.try_clone().unwrap()).stderr(log).status().unwrap();
    let burst = ".\n".repeat(500);
    assert!(sandbox.read("log").starts_with(&format!("{burst}stderr\n{burst}child\n{burst}mihir: end\n")));
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (child, mut lines) = start(&Sandbox::new(), "while true do print('y') end");
    lines.next();
    drop(lines);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), text(&output.stderr)), (Some(libc::SIGPIPE), ""));
}

#[test]
fn a_full_disk_is_reported_by_write_flush_and_close() {
    let program = "local f = io.open('/dev/full', 'w') print(f:write(('x'):rep(100000))) \
                   f:write('x') print(f:flush()) f:write('x') print(f:close())";
    Sandbox::new().mihir(&["-e", program]).assert().success().stdout("nil\tNo space left on device\t28\n".repeat(3));
}

#[test]
fn dropped_files_are_closed_when_descriptors_run_out() {
    let program = "collectgarbage('setpause', 1000) local ballast = ('x'):rep(1e7) collectgarbage() \
                   for i = 1, 1000 do assert(io.open('/dev/null')) end print(#ballast)";
    let limited = ["-c", r#"ulimit -n 20 && exec "$0" -e "$1""#, env!("CARGO_BIN_EXE_mihir"), program];
    assert_cmd::Command::new("sh").args(limited).assert().success().stdout("10000000\n");
}

/// The reader is late, so the deferred flush is stuck on a full pipe at the moment when the program exits.
#[test]
fn exiting_during_a_deferred_flush_writes_each_line_once() {
    for lines in (16_000..17_500).step_by(250) {
        let program =
            format!("for _ = 1, {lines} do print('abc') end local t = os.clock() repeat until os.clock() > t + 0.02");
        let (mut child, output) = start(&Sandbox::new(), &program);
        thread::sleep(Duration::from_millis(100));
        assert_eq!(output.count(), lines);
        assert!(child.wait().unwrap().success());
    }
}

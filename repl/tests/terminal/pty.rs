//! Runs the binary on a pseudo-terminal and reads the screen as a user would see it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use tempfile::TempDir;

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const CTRL_L: &str = "\x0C";
pub const UP: &str = "\x1B[A";
pub const LEFT: &str = "\x1B[D";
pub const COLUMNS: u16 = 80;
const ROWS: u16 = 300;
const PATIENCE: Duration = Duration::from_secs(60);
/// The line editor switches bracketed paste on each time it starts to read an entry.
const EDITOR_STARTS: &[u8] = b"\x1B[?2004h";

pub struct Terminal {
    /// `None` once the terminal is lost.
    device: Option<File>,
    child: Child,
    emulator: vt100::Parser,
    received: Vec<u8>,
    own_home: Option<TempDir>,
}

/// The binary, with `home` as its home and working directory.
pub fn mihir(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mihir"));
    command.arg0("mihir").env_clear().env("HOME", home).env("TERM", "xterm").current_dir(home);
    command
}

impl Terminal {
    /// A REPL at its first prompt.
    pub fn repl() -> Self {
        let home = TempDir::new().unwrap();
        let mut terminal = Self::repl_from(mihir(home.path()));
        terminal.own_home = Some(home);
        terminal
    }

    pub fn repl_from(command: Command) -> Self {
        let mut terminal = Self::spawn(command);
        terminal.wait_for_prompt(1);
        terminal
    }

    pub fn spawn(mut command: Command) -> Self {
        let device = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&device).and_then(|()| pty::unlockpt(&device)).unwrap();
        tcsetwinsize(&device, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let path = pty::ptsname(&device, Vec::new()).unwrap();
        let open = || rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        command.stdin(open()).stdout(open()).stderr(open());
        let take_control = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: the closure makes two system calls and allocates nothing.
        let child = unsafe { command.pre_exec(take_control) }.spawn().unwrap();
        let emulator = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
        Self { device: Some(device.into()), child, emulator, received: Vec::new(), own_home: None }
    }

    pub fn home(&self) -> &Path {
        self.own_home.as_ref().unwrap().path()
    }

    pub fn press(&mut self, keys: &str) {
        self.device.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Presses keys that end the entry, waits for the next prompt, and returns the screen above that prompt.
    pub fn finish(&mut self, keys: &str) -> String {
        let prompts = self.prompts();
        self.press(keys);
        self.wait_for_prompt(prompts + 1);
        self.screen().rsplit_once('\n').map_or_else(String::new, |(above, _)| above.to_owned())
    }

    /// Types an entry on a cleared screen and returns what appears below it.
    pub fn enter(&mut self, entry: &str) -> String {
        let screen = self.finish(&format!("{CTRL_L}{}\r", entry.replace('\n', "\r")));
        let rows = entry.lines().map(|line| 1 + ("> ".len() + line.chars().count()) / usize::from(COLUMNS));
        screen.lines().skip(rows.sum()).collect::<Vec<_>>().join("\n")
    }

    pub fn paste(&mut self, text: &str) -> String {
        let screen = self.finish(&format!("{CTRL_L}\x1B[200~{text}\x1B[201~\r"));
        screen.lines().skip(text.split('\n').count()).collect::<Vec<_>>().join("\n")
    }

    /// Presses keys in a fresh entry on a cleared screen, and waits until the screen shows `expected`.
    pub fn expect_after(&mut self, keys: &str, expected: &str) {
        self.finish(CTRL_C);
        self.press(&format!("{CTRL_L}{keys}"));
        self.wait_until(expected, |terminal| terminal.screen() == expected);
    }

    pub fn wait_for(&mut self, text: &str) {
        self.wait_until(text, |terminal| terminal.screen().contains(text));
    }

    pub fn screen(&self) -> String {
        let rows: Vec<_> = self.emulator.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    pub fn cell(&self, row: u16, column: u16) -> &vt100::Cell {
        self.emulator.screen().cell(row, column).unwrap()
    }

    pub fn has_colour(&self) -> bool {
        let mut cells = (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| self.cell(row, column)));
        cells.any(|cell| cell.fgcolor() != vt100::Color::Default || cell.bold() || cell.dim())
    }

    pub fn hang_up(&mut self) {
        self.device = None;
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.wait_until("the exit", |terminal| terminal.child.try_wait().unwrap().is_some());
        while self.receive() {}
        self.child.wait().unwrap()
    }

    pub fn wait_until(&mut self, what: &str, mut is_reached: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_reached(self) {
            assert!(Instant::now() < deadline, "waited in vain for:\n{what}\nThe screen shows:\n{}", self.screen());
            if !self.receive() {
                thread::sleep(Duration::from_millis(5));
            }
        }
    }

    fn prompts(&self) -> usize {
        self.received.windows(EDITOR_STARTS.len()).filter(|&window| window == EDITOR_STARTS).count()
    }

    fn wait_for_prompt(&mut self, count: usize) {
        let is_drawn = |terminal: &Self| {
            let start = terminal.received.windows(EDITOR_STARTS.len()).rposition(|window| window == EDITOR_STARTS);
            start.is_some_and(|start| terminal.received[start..].contains(&b'>'))
        };
        self.wait_until("a prompt", |terminal| terminal.prompts() >= count && is_drawn(terminal));
    }

    /// Tells whether anything came.
    fn receive(&mut self) -> bool {
        let Some(mut device) = self.device.as_ref() else { return false };
        let moment = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
        if poll(&mut [PollFd::new(device, PollFlags::IN)], Some(&moment)) != Ok(1) {
            return false;
        }
        let mut bytes = [0; 65536];
        // Reading fails once the program has closed its side.
        let count = device.read(&mut bytes).unwrap_or(0);
        self.emulator.process(&bytes[..count]);
        self.received.extend_from_slice(&bytes[..count]);
        count > 0
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

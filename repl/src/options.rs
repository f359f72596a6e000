//! The command line. Its grammar is `lua`'s, where options end at the script and `-e` and `-l` keep their order.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use bstr::{BStr, ByteSlice};
use mihir_vm::JitMode;

pub const USAGE: &str = "\
[options] [script [args]]
Available options are:
  -e stat          execute string 'stat'
  -i               enter interactive mode after executing 'script'
  -l mod           require library 'mod' into global 'mod'
  -l g=mod         require library 'mod' into global 'g'
  -v, --version    show version information
  -E               ignore environment variables
  -W               turn warnings on
  --               stop handling options
  -                stop handling options and execute stdin
  --help           show this text
  --list file      print the bytecode of 'file' without running it
  --sandbox        deny files, processes, the environment, C modules and debug
  --max-memory=n   limit Lua's memory to n bytes, or as in 64K, 64M and 1G
  --timeout=n      stop with an error after n seconds
  --profile        report at exit where the time went, by function and line
  --folded-stacks=file
                   write a profile to 'file', for a flame graph
  --jit=mode       compile hot code (on), nothing (off) or everything (eager)
  --jit-threshold=n
                   count a function as hot after n calls, and a loop likewise
  --jit-log        report each compilation, deoptimisation and invalidation
  --dump-ir        print the IR of each function as it is compiled
  --dump-asm       print the machine code of each function as it is compiled
  --escape-report  report at exit which allocations were removed, and why not
  --perf-map       write a symbol map for Linux perf
  --gc-stress      collect garbage at every opportunity
";

#[derive(Debug, Default, PartialEq)]
pub struct Options<'a> {
    /// What to do before the script, in order.
    pub steps: Vec<Step<'a>>,
    /// The position of the script among the arguments.
    pub script: Option<usize>,
    /// The script is `-`, and no `--` came before it.
    pub script_is_stdin: bool,
    pub interactive: bool,
    pub show_version: bool,
    pub show_help: bool,
    pub ignore_environment: bool,
    pub list: Option<&'a [u8]>,
    pub sandbox: bool,
    pub max_memory: Option<usize>,
    pub timeout: Option<Duration>,
    pub profile: bool,
    pub folded_stacks: Option<&'a [u8]>,
    pub jit: Option<JitMode>,
    pub jit_threshold: Option<NonZeroU32>,
    pub jit_log: bool,
    pub dump_ir: bool,
    pub dump_asm: bool,
    pub escape_report: bool,
    pub perf_map: bool,
    pub gc_stress: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    Execute(&'a [u8]),
    Require { global: &'a [u8], module: &'a [u8] },
    EnableWarnings,
}

#[derive(Debug, PartialEq)]
pub enum UsageError<'a> {
    Unrecognized(&'a BStr),
    NeedsArgument(&'a BStr),
    UnknownJitMode(&'a BStr),
    BadSize(&'a BStr),
    BadSeconds(&'a BStr),
    BadThreshold(&'a BStr),
}

impl<'a> Options<'a> {
    /// `arguments` starts with the program's name.
    pub fn parse(arguments: &'a [Vec<u8>]) -> Result<Self, UsageError<'a>> {
        let mut options = Self::default();
        let mut rest = arguments.iter().map(Vec::as_slice).enumerate().skip(1);
        while let Some((position, argument)) = rest.next() {
            let mut value = |attached: &'a [u8]| match attached {
                [] => {
                    let next = rest.next().map(|(_, value)| value).filter(|value| !value.starts_with(b"-"));
                    next.ok_or(UsageError::NeedsArgument(argument.as_bstr()))
                }
                _ => Ok(attached),
            };
            // A long option's value follows `=`, or is the next argument.
            let (name, attached) =
                argument.split_once_str("=").map_or((argument, None), |(name, text)| (name, Some(text)));
            let mut setting = || attached.map_or_else(|| value(b""), Ok);
            match argument {
                [b'-', b'e', code @ ..] => options.steps.push(Step::Execute(value(code)?)),
                [b'-', b'l', library @ ..] => options.steps.push(Step::require(value(library)?)),
                b"-W" => options.steps.push(Step::EnableWarnings),
                b"-i" => options.interactive = true,
                b"-v" | b"--version" => options.show_version = true,
                b"-E" => options.ignore_environment = true,
                b"--help" => options.show_help = true,
                b"--list" => options.list = Some(value(b"")?),
                b"--profile" => options.profile = true,
                _ if name == b"--folded-stacks" => options.folded_stacks = Some(setting()?),
                b"--jit-log" => options.jit_log = true,
                b"--dump-ir" => options.dump_ir = true,
                b"--dump-asm" => options.dump_asm = true,
                b"--escape-report" => options.escape_report = true,
                b"--perf-map" => options.perf_map = true,
                b"--gc-stress" => options.gc_stress = true,
                b"--sandbox" => (options.sandbox, options.ignore_environment) = (true, true),
                _ if name == b"--max-memory" => options.max_memory = Some(size(setting()?)?),
                _ if name == b"--timeout" => options.timeout = Some(seconds(setting()?)?),
                _ if name == b"--jit" => options.jit = Some(jit_mode(setting()?)?),
                _ if name == b"--jit-threshold" => options.jit_threshold = Some(threshold(setting()?)?),
                b"--" => {
                    options.script = rest.next().map(|(position, _)| position);
                    break;
                }
                [b'-', _, ..] => return Err(UsageError::Unrecognized(argument.as_bstr())),
                _ => {
                    options.script = Some(position);
                    options.script_is_stdin = argument == b"-";
                    break;
                }
            }
        }
        Ok(options)
    }

    /// Whether the command line asks for nothing to be run or shown, so that standard input supplies the program.
    pub fn defaults_to_stdin(&self) -> bool {
        let executes = self.steps.iter().any(|step| matches!(step, Step::Execute(_)));
        self.script.is_none() && !executes && !self.show_version && !self.interactive
    }
}

impl<'a> Step<'a> {
    /// Without `global=`, the global is the module's name up to any version suffix.
    fn require(library: &'a [u8]) -> Self {
        let unversioned = library.split_once_str("-").map_or(library, |(name, _)| name);
        let (global, module) = library.split_once_str("=").unwrap_or((unversioned, library));
        Self::Require { global, module }
    }
}

fn jit_mode(name: &[u8]) -> Result<JitMode, UsageError<'_>> {
    match name {
        b"on" => Ok(JitMode::On),
        b"off" => Ok(JitMode::Off),
        b"eager" => Ok(JitMode::Eager),
        _ => Err(UsageError::UnknownJitMode(name.as_bstr())),
    }
}

fn threshold(text: &[u8]) -> Result<NonZeroU32, UsageError<'_>> {
    text.to_str().ok().and_then(|text| text.parse().ok()).ok_or(UsageError::BadThreshold(text.as_bstr()))
}

fn size(text: &[u8]) -> Result<usize, UsageError<'_>> {
    let (count, shift) = match text {
        [count @ .., b'K' | b'k'] => (count, 10),
        [count @ .., b'M' | b'm'] => (count, 20),
        [count @ .., b'G' | b'g'] => (count, 30),
        count => (count, 0),
    };
    let bytes = positive_number(count).map(|count| (count * f64::from(1 << shift)) as usize);
    bytes.ok_or(UsageError::BadSize(text.as_bstr()))
}

fn seconds(text: &[u8]) -> Result<Duration, UsageError<'_>> {
    let duration = positive_number(text).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or(UsageError::BadSeconds(text.as_bstr()))
}

fn positive_number(text: &[u8]) -> Option<f64> {
    text.to_str().ok()?.parse().ok().filter(|&number: &f64| number > 0.0 && number.is_finite())
}

impl fmt::Display for UsageError<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unrecognized(option) => write!(out, "unrecognized option '{option}'"),
            Self::NeedsArgument(option) => write!(out, "'{option}' needs argument"),
            Self::BadSize(size) => write!(out, "'--max-memory' must be a size such as 64M, not '{size}'"),
            Self::BadSeconds(time) => write!(out, "'--timeout' must be a positive number of seconds, not '{time}'"),
            Self::BadThreshold(calls) => write!(out, "'--jit-threshold' must be a number of calls, not '{calls}'"),
            Self::UnknownJitMode(mode) => write!(out, "'--jit' must be on, off or eager, not '{mode}'"),
        }
    }
}

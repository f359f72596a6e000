//! `--profile`: a timer on the process's CPU time, and the stacks that its ticks find.

mod report;

use std::collections::HashMap;
use std::ffi::{OsStr, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, process, ptr};

use bstr::ByteSlice;
use mihir_lualib::stdio::{flush_stdout, write_stderr};
use mihir_vm::bytecode::short_source;
use mihir_vm::{Activity, Interrupter, Proto, Sample, SampledFrame, Vm};

use crate::failure::Failure;
use crate::options::Options;
use report::{Profile, Tier};

/// The kernel rounds it up to its own tick.
const INTERVAL: libc::timeval = libc::timeval { tv_sec: 0, tv_usec: 1000 };

/// The VM that is profiled, for the signal handler to reach.
static TARGET: AtomicPtr<Interrupter> = AtomicPtr::new(ptr::null_mut());
static SESSION: Mutex<Option<Session>> = Mutex::new(None);

struct Session {
    profile: Profile,
    prints_tables: bool,
    folded_stacks: Option<File>,
    /// A forked child also runs exit handlers.
    process: u32,
}

fn session() -> MutexGuard<'static, Option<Session>> {
    SESSION.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Profiles `vm`, in place of any earlier one, if the options ask for that. The report comes when the process exits.
pub fn attach(vm: &mut Vm, options: &Options) -> Result<(), Failure> {
    if !options.profile && options.folded_stacks.is_none() {
        return Ok(());
    }
    let mut session = session();
    if session.is_none() {
        let folded_stacks = options.folded_stacks.map(create).transpose()?;
        let (profile, process) = (Profile::default(), process::id());
        *session = Some(Session { profile, prints_tables: options.profile, folded_stacks, process });
        start_timer();
    }
    let mut native_names = HashMap::new();
    vm.set_sampler(move |vm, sample| record(vm, &sample, &mut native_names));
    TARGET.store(Box::leak(Box::new(vm.interrupter())), Ordering::SeqCst);
    Ok(())
}

fn create(path: &[u8]) -> Result<File, Failure> {
    let refusal = |error| Failure::new(format!("cannot write {}: {error}", path.as_bstr()));
    File::create(OsStr::from_bytes(path)).map_err(refusal)
}

fn start_timer() {
    // SAFETY: zeroes make a valid action, the handler only touches atomics, and `finish` is a plain function.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (tick as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigaction(libc::SIGPROF, &action, ptr::null_mut());
        libc::setitimer(
            libc::ITIMER_PROF,
            &libc::itimerval { it_interval: INTERVAL, it_value: INTERVAL },
            ptr::null_mut(),
        );
        libc::atexit(finish);
    }
}

extern "C" fn tick(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: targets are never freed.
    unsafe { TARGET.load(Ordering::SeqCst).as_ref() }.inspect(|target| target.tick(interrupted_address(context)));
}

/// Only compiled code needs the address.
fn interrupted_address(_context: *mut c_void) -> usize {
    cfg_select! {
        all(target_os = "linux", target_arch = "x86_64") => {
            // SAFETY: the kernel gives a handler the context that it interrupted.
            unsafe { (*_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RIP as usize] as usize }
        }
        _ => 0,
    }
}

/// Finding a native function's name searches every module, so `native_names` keeps them, by the code that they run.
fn record(vm: &mut Vm, sample: &Sample, native_names: &mut HashMap<(usize, usize), String>) {
    let name = |frame: &SampledFrame| match *frame {
        SampledFrame::Lua { proto, .. } => Some(function_name(proto)),
        SampledFrame::Native(function) => {
            let code = function.as_native().map(|native| (native.function() as usize, native.token()))?;
            let known =
                native_names.entry(code).or_insert_with(|| frame_text(&vm.global_name(function).unwrap_or_default()));
            Some(known.clone()).filter(|name| !name.is_empty())
        }
    };
    let mut stack: Vec<_> = sample.frames.iter().rev().filter_map(name).collect();
    let tier = match (sample.activity, sample.frames.first()) {
        (Activity::Running, Some(SampledFrame::Lua { is_compiled: true, .. })) => Tier::Compiled,
        (Activity::Running, Some(SampledFrame::Lua { .. })) => Tier::Interpreted,
        (Activity::Running, _) => Tier::Library,
        (Activity::Collecting, _) => Tier::Collector,
        (Activity::Compiling, _) => Tier::Jit,
    };
    if matches!(tier, Tier::Collector | Tier::Jit) || stack.is_empty() {
        stack.push(format!("({})", tier.name()));
    }
    let line = sample.frames.iter().find_map(|frame| match *frame {
        SampledFrame::Lua { proto, pc, .. } => Some(place(proto, proto.function().line_at(pc))),
        SampledFrame::Native(_) => None,
    });
    session()
        .iter_mut()
        .for_each(|session| session.profile.add(mem::take(&mut stack), line.clone(), tier, sample.ticks));
}

fn function_name(proto: Proto) -> String {
    match (proto.function().first_line, proto.declared_name()) {
        (0, _) => format!("main chunk ({})", place(proto, None)),
        (line, name) => format!("{} ({})", frame_text(name.unwrap_or(b"function")), place(proto, Some(line))),
    }
}

fn place(proto: Proto, line: Option<u32>) -> String {
    let source = frame_text(&proto.function().source.as_deref().map_or(b"?".to_vec(), short_source));
    line.map_or(source.clone(), |line| format!("{source}:{line}"))
}

/// A semicolon would split a frame of a folded stack.
fn frame_text(name: &[u8]) -> String {
    name.to_str_lossy().replace(|letter: char| letter.is_control() || letter == ';', " ")
}

extern "C" fn finish() {
    let Some(session) = session().take().filter(|session| session.process == process::id()) else { return };
    flush_stdout();
    if session.prints_tables {
        write_stderr(session.profile.tables(cpu_seconds()).as_bytes());
    }
    if let Some(Err(error)) = session.folded_stacks.map(|mut file| file.write_all(session.profile.folded().as_bytes()))
    {
        write_stderr(format!("cannot write the folded stacks: {error}\n").as_bytes());
    }
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in the time.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

//! Runs generated programs on Mihir and on an oracle: reference Lua for the plain form, and Mihir's interpreter for
//! the annotated one.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::Result;

use crate::binaries::{self, Mode};
use crate::generator::{self, Form, Size, Source};
use crate::process::{self, Outcome};

/// How many programs share a process.
pub const BATCH_SIZE: u64 = 20;

/// `--gc-stress` is slow, so it gets one seed in this many.
const STRESS_INTERVAL: usize = 4;

const BATCH_SECONDS: u32 = 60;
const PROGRAM_SECONDS: u32 = 10;

#[derive(clap::Args)]
pub struct Options {
    /// How many programs to run. The default is 1000, or no limit with --seconds
    #[arg(long, short)]
    count: Option<u64>,
    /// Start no more programs after this long
    #[arg(long)]
    seconds: Option<u64>,
    /// The first seed. The default is random
    #[arg(long, short)]
    seed: Option<u32>,
    #[arg(long, short, value_delimiter = ',', default_values_t = Mode::ALL)]
    modes: Vec<Mode>,
    /// Batches take turns among these forms
    #[arg(long, short, value_delimiter = ',', default_values_t = [Form::Plain, Form::Plain, Form::Annotated])]
    forms: Vec<Form>,
    /// Stop after this many failures
    #[arg(long, default_value_t = 1)]
    failures: u64,
    /// Seconds to spend on reducing each failure
    #[arg(long, default_value_t = 60)]
    reduce: u64,
    /// How many processes to run at once. The default is one for each core
    #[arg(long, short)]
    jobs: Option<usize>,
}

/// Returns whether all programs agreed.
pub fn run(options: &Options, mihir: &Path) -> Result<bool> {
    let comparison = Comparison {
        mihir: mihir.to_owned(),
        reference: binaries::reference_lua()?,
        modes: options.modes.clone(),
        reduction_time: Duration::from_secs(options.reduce),
    };
    let first_seed = u64::from(options.seed.unwrap_or_else(|| fastrand::u32(..1_000_000_000)));
    let count = options.count.unwrap_or(if options.seconds.is_some() { u64::MAX } else { 1000 });
    let (next_batch, agreed, failures) = (AtomicU64::new(0), AtomicU64::new(0), AtomicU64::new(0));
    let started = Instant::now();
    let work = || -> Result<()> {
        while failures.load(Relaxed) < options.failures
            && options.seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds)
        {
            let batch = next_batch.fetch_add(1, Relaxed);
            let (start, end) = (batch * BATCH_SIZE, count.min((batch + 1) * BATCH_SIZE));
            if start >= end {
                break;
            }
            let form = options.forms[batch as usize % options.forms.len()];
            if let Some(failure) = comparison.first_failure(form, first_seed + start..first_seed + end)? {
                println!("{failure}");
                failures.fetch_add(1, Relaxed);
            } else {
                agreed.fetch_add(end - start, Relaxed);
            }
        }
        Ok(())
    };

    println!("starting at seed {first_seed}");
    let jobs = options.jobs.unwrap_or(thread::available_parallelism()?.get());
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("workers do not panic"))
    })?;
    let (agreed, failures) = (agreed.into_inner(), failures.into_inner());
    println!("{agreed} programs agreed and {failures} batches failed, in {:.1} s", started.elapsed().as_secs_f64());
    Ok(failures == 0)
}

#[derive(Clone)]
pub struct Comparison {
    pub mihir: PathBuf,
    pub reference: PathBuf,
    pub modes: Vec<Mode>,
    pub reduction_time: Duration,
}

pub struct Failure {
    /// The arguments that make `generate` print the program before reduction.
    origin: String,
    difference: Difference,
    program: String,
}

struct Difference {
    /// `None` when the oracle itself failed.
    mode: Option<Mode>,
    crashed: bool,
    description: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let culprit = self.difference.mode.map_or("the oracle".to_owned(), |mode| mode.flags().join(" "));
        writeln!(f, "FAILED on {culprit}: cargo conformance generate {}", self.origin)?;
        writeln!(f, "{}\n-- program.lua\n{}", self.difference.description, self.program)
    }
}

impl Comparison {
    pub fn first_failure(&self, form: Form, seeds: Range<u64>) -> Result<Option<Failure>> {
        for (size, step) in [(Size::Full, 1), (Size::Small, STRESS_INTERVAL)] {
            let mut modes = self.modes.clone();
            modes.retain(|mode| mode.stresses_collector() == (size == Size::Small));
            if modes.is_empty() {
                continue;
            }
            let programs: Vec<_> =
                seeds.clone().step_by(step).map(|seed| generator::program(seed, form, size)).collect();
            let batch = generator::batch(&programs);
            let Some(difference) = self.difference(&batch, form, &modes, BATCH_SECONDS)? else { continue };

            let flags = format!("--form {form}{}", if size == Size::Small { " --small" } else { "" });
            let failing_mode = Vec::from_iter(difference.mode);
            for (seed, program) in seeds.clone().step_by(step).zip(programs) {
                if let Some(difference) = self.difference(&program, form, &failing_mode, PROGRAM_SECONDS)? {
                    return self.reduce(format!("{flags} {seed}"), program, form, difference).map(Some);
                }
            }
            // No program fails alone, so the fault needs what earlier ones left behind.
            let seeds: Vec<_> = seeds.step_by(step).map(|seed| seed.to_string()).collect();
            return self.reduce(format!("{flags} {}", seeds.join(" ")), batch, form, difference).map(Some);
        }
        Ok(None)
    }

    fn reduce(&self, origin: String, source: Source, form: Form, mut difference: Difference) -> Result<Failure> {
        let modes = Vec::from_iter(difference.mode);
        let reduced = source.reduce(Instant::now() + self.reduction_time, |candidate| {
            let found = self.difference(candidate, form, &modes, PROGRAM_SECONDS)?;
            // Reduction readily makes programs that are simply wrong, so an oracle must go on failing in the same way.
            let is_alike = |found: &Difference| match difference.mode {
                Some(_) => found.mode.is_some() && found.crashed == difference.crashed,
                None => found.gist() == difference.gist(),
            };
            Ok(found.filter(is_alike).map(|found| difference = found).is_some())
        })?;
        Ok(Failure { origin, difference, program: reduced.to_string() })
    }

    fn difference(&self, source: &Source, form: Form, modes: &[Mode], seconds: u32) -> Result<Option<Difference>> {
        let scratch = tempfile::tempdir()?;
        fs::write(scratch.path().join("program.lua"), source.to_string())?;
        let run = |mut command: Command| process::run(command.arg("program.lua").current_dir(&scratch), seconds);
        let crash = |mode, outcome: &Outcome| Difference { mode, crashed: true, description: outcome.ending() };

        let expected = run(match form {
            Form::Plain => Command::new(&self.reference),
            Form::Annotated => Mode::Off.command(&self.mihir),
        })?;
        if !expected.status.success() {
            return Ok(Some(crash(None, &expected)));
        }
        for &mode in modes.iter().filter(|&&mode| (form, mode) != (Form::Annotated, Mode::Off)) {
            let actual = run(mode.command(&self.mihir))?;
            if !actual.status.success() {
                return Ok(Some(crash(Some(mode), &actual)));
            }
            if actual.stdout != expected.stdout {
                let description = process::diff(&expected.stdout, &actual.stdout);
                return Ok(Some(Difference { mode: Some(mode), crashed: false, description }));
            }
        }
        Ok(None)
    }
}

impl Difference {
    /// The exit status and the message, without the line numbers that reduction changes.
    fn gist(&self) -> String {
        let lines = self.description.lines().filter(|line| !line.is_empty()).take(2);
        lines.flat_map(str::chars).filter(|character| !character.is_ascii_digit()).collect()
    }
}

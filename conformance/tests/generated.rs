//! The first few hundred generated programs, a batch to a test.

use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use mihir_conformance::binaries::{self, Mode, Profile};
use mihir_conformance::fuzz::{BATCH_SIZE, Comparison};
use mihir_conformance::generator::Form;

const PROGRAMS: [(Form, u64); 2] = [(Form::Plain, 200), (Form::Annotated, 100)];

fn main() -> anyhow::Result<ExitCode> {
    let comparison = Comparison {
        mihir: binaries::mihir(Profile::Dev)?,
        reference: env!("CARGO_BIN_EXE_reference-lua").into(),
        modes: Mode::ALL.into(),
        reduction_time: Duration::from_secs(10),
    };
    let mut trials = Vec::new();
    for (form, count) in PROGRAMS {
        for first in (0..count).step_by(BATCH_SIZE as usize) {
            let (comparison, seeds) = (comparison.clone(), first..first + BATCH_SIZE);
            trials.push(Trial::test(format!("{form}::seeds_{}_to_{}", seeds.start, seeds.end - 1), move || {
                comparison.first_failure(form, seeds)?.map_or(Ok(()), |failure| Err(failure.into()))
            }));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

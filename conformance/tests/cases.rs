//! One test for each case and mode, named `FOLDER/NAME::MODE`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use mihir_conformance::binaries::{self, Profile};
use mihir_conformance::cases;

fn main() -> anyhow::Result<ExitCode> {
    let mihir = binaries::mihir(Profile::Dev)?;
    let reference = Path::new(env!("CARGO_BIN_EXE_reference-lua"));
    let mut trials = Vec::new();
    for case in cases::find()?.into_iter().map(Arc::new) {
        for &mode in case.modes {
            let (case, mihir) = (case.clone(), mihir.clone());
            trials
                .push(Trial::test(format!("{}::{mode}", case.name), move || Ok(case.check(&mihir, mode, reference)?)));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

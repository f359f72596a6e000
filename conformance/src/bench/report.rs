//! Markdown tables of costs and ratios. A ratio above 1 means that Mihir is faster.

use std::collections::BTreeSet;

use super::Engine::{Lua, Luajit, LuajitOff, Mihir, MihirOff, MihirUntyped, Mlua, Rust};
use super::{Cost, Engine, Group, Host, Input, Row, Trial};

/// An engine against the fastest of its rivals.
struct Ratio(&'static str, Engine, &'static [Engine]);

const OVER_LUAJIT: Ratio = Ratio("vs LuaJIT", Mihir, &[Luajit]);
const OVER_LUA: Ratio = Ratio("vs Lua 5.4", Mihir, &[Lua]);
const OVER_MLUA: Ratio = Ratio("vs mlua", Mihir, &[Mlua]);
const INTERPRETER_OVER_LUA: Ratio = Ratio("--jit=off vs Lua 5.4", MihirOff, &[Lua]);
const OVER_INTERPRETER: Ratio = Ratio("vs --jit=off", Mihir, &[MihirOff]);

/// The engines whose peak memory is shown.
const MEMORY_COLUMNS: [Engine; 2] = [Luajit, Mihir];

/// The most that the JIT may add to a program's time.
const TOLERATED_JIT_COST: f64 = 1.05;

impl Trial {
    fn title(self) -> String {
        let work = match self.group {
            Group::Awfy => "Are We Fast Yet",
            Group::Kernels => "Classic kernels",
            Group::Idioms => "Common idioms",
            Group::Features => "Library and runtime features",
            Group::Programs => "Real programs",
            Group::Typed => "Typed kernels",
            Group::CModules => "C modules",
            Group::Embedding => "Embedding in Rust",
            Group::Startup => "Start-up",
        };
        let input = if self.input == Input::Small { ", small input" } else { "" };
        let host = match self.host {
            Host::Repl => ", in the REPL",
            Host::Embedding if self.group != Group::Embedding => ", embedded",
            _ => "",
        };
        [work, input, host].concat()
    }

    const fn ratios(self) -> &'static [Ratio] {
        match self.group {
            Group::Features if matches!(self.host, Host::Embedding) => &[OVER_MLUA],
            Group::Awfy | Group::Kernels | Group::Idioms => {
                &[OVER_LUAJIT, OVER_LUA, OVER_INTERPRETER, INTERPRETER_OVER_LUA]
            }
            Group::Features => {
                &[Ratio("vs faster of LuaJIT, Lua 5.4", Mihir, &[Luajit, Lua]), OVER_INTERPRETER, INTERPRETER_OVER_LUA]
            }
            Group::Programs => &[
                Ratio("vs faster of LuaJIT, -joff", Mihir, &[Luajit, LuajitOff]),
                OVER_INTERPRETER,
                INTERPRETER_OVER_LUA,
            ],
            Group::Typed => {
                &[Ratio("vs Rust", Mihir, &[Rust]), Ratio("vs untyped", Mihir, &[MihirUntyped]), OVER_LUAJIT]
            }
            Group::Embedding => &[OVER_MLUA],
            Group::CModules | Group::Startup => &[OVER_LUA],
        }
    }
}

impl Row {
    fn cost(&self, engine: Engine) -> Option<Cost> {
        self.costs.get(&engine).copied().flatten()
    }

    fn ratio(&self, Ratio(_, subject, rivals): &Ratio) -> Option<f64> {
        let rival = rivals.iter().filter_map(|&rival| Some(self.cost(rival)?.cpu_time)).min()?;
        Some(rival.div_duration_f64(self.cost(*subject)?.cpu_time))
    }

    fn cell(&self, engine: Engine, show: impl Fn(Cost) -> f64) -> String {
        match self.costs.get(&engine) {
            Some(Some(cost)) => format!("{:.1}", show(*cost)),
            Some(None) => "failed".to_owned(),
            None => "-".to_owned(),
        }
    }
}

struct Summary<'a> {
    mean: f64,
    worst: f64,
    worst_program: &'a str,
    programs: usize,
}

fn summarise<'a>(rows: &'a [Row], ratio: &Ratio) -> Option<Summary<'a>> {
    let ratios: Vec<_> = rows.iter().filter_map(|row| Some((row.ratio(ratio)?, row.name.as_str()))).collect();
    let &(worst, worst_program) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    Some(Summary { mean, worst, worst_program, programs: ratios.len() })
}

pub fn print_trial(trial: Trial, rows: &[Row]) {
    let column = |title: String, cell: &dyn Fn(&Row) -> String| [vec![title], rows.iter().map(cell).collect()].concat();
    let engines: BTreeSet<Engine> = rows.iter().flat_map(|row| row.costs.keys().copied()).collect();
    let mut columns = vec![column("Program".to_owned(), &|row| row.name.clone())];
    for &engine in &engines {
        let milliseconds = |row: &Row| row.cell(engine, |cost| cost.cpu_time.as_secs_f64() * 1e3);
        columns.push(column(format!("{} ms", engine.label()), &milliseconds));
    }
    for ratio in trial.ratios().iter().filter(|ratio| summarise(rows, ratio).is_some()) {
        columns.push(column(ratio.0.to_owned(), &|row| row.ratio(ratio).map_or("-".to_owned(), times)));
    }
    for engine in MEMORY_COLUMNS.into_iter().filter(|engine| engines.contains(engine)) {
        let megabytes = |row: &Row| row.cell(engine, |cost| cost.peak_bytes as f64 / 1e6);
        columns.push(column(format!("{} MB", engine.label()), &megabytes));
    }
    let lines: Vec<Vec<_>> = (0..=rows.len()).map(|line| columns.iter().map(|c| c[line].clone()).collect()).collect();
    print_table(&trial.title(), &lines);
}

pub fn print_summary(tables: &[(Trial, Vec<Row>)]) {
    let mut lines = vec![["Work", "Speed", "Programs", "Geometric mean", "Worst"].map(str::to_owned).to_vec()];
    for (trial, rows) in tables {
        for ratio in trial.ratios() {
            let Some(summary) = summarise(rows, ratio) else { continue };
            lines.push(vec![
                trial.title(),
                ratio.0.to_owned(),
                format!("{} of {}", summary.programs, rows.len()),
                times(summary.mean),
                format!("{} ({})", times(summary.worst), summary.worst_program),
            ]);
        }
    }
    if lines.len() > 1 {
        print_table("Summary", &lines);
    }
}

pub fn print_jit_losses(tables: &[(Trial, Vec<Row>)]) {
    let rows = tables.iter().flat_map(|(trial, rows)| rows.iter().map(move |row| (trial, row)));
    let mut ratios: Vec<_> =
        rows.filter_map(|(trial, row)| Some((row.ratio(&OVER_INTERPRETER)?, trial, row))).collect();
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut lines = vec![["Work", "Program", OVER_INTERPRETER.0].map(str::to_owned).to_vec()];
    let losses = ratios.iter().take_while(|(ratio, ..)| ratio * TOLERATED_JIT_COST < 1.0);
    lines.extend(losses.map(|(ratio, trial, row)| vec![trial.title(), row.name.clone(), times(*ratio)]));
    let percent = (TOLERATED_JIT_COST - 1.0) * 100.0;
    if lines.len() > 1 {
        print_table(&format!("More than {percent:.0}% slower with the JIT"), &lines);
    } else if !ratios.is_empty() {
        println!("No program is more than {percent:.0}% slower with the JIT.");
    }
}

fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

/// The first line is the header. Cells are padded, so that the table reads well in a terminal too.
fn print_table(title: &str, lines: &[Vec<String>]) {
    let widths: Vec<_> =
        (0..lines[0].len()).map(|i| lines.iter().map(|line| line[i].len()).fold(0, usize::max)).collect();
    println!("### {title}\n");
    for (number, line) in lines.iter().enumerate() {
        let rest: String = line.iter().zip(&widths).skip(1).map(|(cell, width)| format!(" {cell:>width$} |")).collect();
        println!("| {:<1$} |{rest}", line[0], widths[0]);
        if number == 0 {
            let rest: String = widths[1..].iter().map(|width| "-".repeat(width + 1) + ":|").collect();
            println!("|{}|{rest}", "-".repeat(widths[0] + 2));
        }
    }
    println!();
}

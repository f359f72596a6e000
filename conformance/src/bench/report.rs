//! Markdown tables of costs and ratios. A ratio above 1 means that Mihir is faster.

use std::collections::BTreeSet;

use super::Engine::{Lua, Luajit, LuajitOff, Mihir, MihirOff, MihirUntyped, Mlua, Rust};
use super::{Cost, Engine, Group, Row};

/// An engine against the fastest of its rivals.
struct Ratio(&'static str, Engine, &'static [Engine]);

const OVER_LUAJIT: Ratio = Ratio("vs LuaJIT", Mihir, &[Luajit]);
const OVER_LUA: Ratio = Ratio("vs Lua 5.4", Mihir, &[Lua]);
const INTERPRETER_OVER_LUA: Ratio = Ratio("--jit=off vs Lua 5.4", MihirOff, &[Lua]);
const OVER_INTERPRETER: Ratio = Ratio("vs --jit=off", Mihir, &[MihirOff]);

/// The engines whose peak memory is shown.
const MEMORY_COLUMNS: [Engine; 2] = [Luajit, Mihir];

impl Group {
    const fn title(self) -> &'static str {
        match self {
            Self::Awfy => "Are We Fast Yet",
            Self::Kernels => "Classic kernels",
            Self::Features => "Library and runtime features",
            Self::Programs => "Real programs",
            Self::Typed => "Typed kernels",
            Self::CModules => "C modules",
            Self::Embedding => "Embedding in Rust",
            Self::Startup => "Start-up",
        }
    }

    const fn ratios(self) -> &'static [Ratio] {
        match self {
            Self::Awfy | Self::Kernels => &[OVER_LUAJIT, OVER_LUA, OVER_INTERPRETER, INTERPRETER_OVER_LUA],
            Self::Features => {
                &[Ratio("vs faster of LuaJIT, Lua 5.4", Mihir, &[Luajit, Lua]), OVER_INTERPRETER, INTERPRETER_OVER_LUA]
            }
            Self::Programs => &[
                Ratio("vs faster of LuaJIT, -joff", Mihir, &[Luajit, LuajitOff]),
                OVER_INTERPRETER,
                INTERPRETER_OVER_LUA,
            ],
            Self::Typed => {
                &[Ratio("vs Rust", Mihir, &[Rust]), Ratio("vs untyped", Mihir, &[MihirUntyped]), OVER_LUAJIT]
            }
            Self::Embedding => &[Ratio("vs mlua", Mihir, &[Mlua])],
            Self::CModules | Self::Startup => &[OVER_LUA],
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

pub fn print_group(group: Group, rows: &[Row]) {
    let column = |title: String, cell: &dyn Fn(&Row) -> String| [vec![title], rows.iter().map(cell).collect()].concat();
    let engines: BTreeSet<Engine> = rows.iter().flat_map(|row| row.costs.keys().copied()).collect();
    let mut columns = vec![column("Program".to_owned(), &|row| row.name.clone())];
    for &engine in &engines {
        let milliseconds = |row: &Row| row.cell(engine, |cost| cost.cpu_time.as_secs_f64() * 1e3);
        columns.push(column(format!("{} ms", engine.label()), &milliseconds));
    }
    for ratio in group.ratios().iter().filter(|ratio| summarise(rows, ratio).is_some()) {
        columns.push(column(ratio.0.to_owned(), &|row| row.ratio(ratio).map_or("-".to_owned(), times)));
    }
    for engine in MEMORY_COLUMNS.into_iter().filter(|engine| engines.contains(engine)) {
        let megabytes = |row: &Row| row.cell(engine, |cost| cost.peak_bytes as f64 / 1e6);
        columns.push(column(format!("{} MB", engine.label()), &megabytes));
    }
    let lines: Vec<Vec<_>> = (0..=rows.len()).map(|line| columns.iter().map(|c| c[line].clone()).collect()).collect();
    print_table(group.title(), &lines);
}

pub fn print_summary(tables: &[(Group, Vec<Row>)]) {
    let mut lines = vec![["Work", "Speed", "Programs", "Geometric mean", "Worst"].map(str::to_owned).to_vec()];
    for (group, rows) in tables {
        for ratio in group.ratios() {
            let Some(summary) = summarise(rows, ratio) else { continue };
            lines.push(vec![
                group.title().to_owned(),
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

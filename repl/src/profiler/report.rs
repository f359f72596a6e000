//! Counts of ticks, and the text made of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

const ROWS: usize = 20;

/// What was running at a tick.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Compiled,
    Interpreted,
    Library,
    Collector,
    Jit,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compiled => "compiled",
            Self::Interpreted => "interpreted",
            Self::Library => "library",
            Self::Collector => "collector",
            Self::Jit => "JIT compiler",
        }
    }
}

#[derive(Default)]
struct Tally(BTreeMap<Tier, u64>);

impl Tally {
    fn add(&mut self, tier: Tier, ticks: u64) {
        *self.0.entry(tier).or_default() += ticks;
    }

    fn ticks(&self) -> u64 {
        self.0.values().sum()
    }

    /// The tiers, largest first, with their shares if there are several.
    fn describe(&self) -> String {
        let shares = self.0.iter().map(|(tier, &ticks)| (tier.name(), percent(ticks, self.ticks()).round() as u8));
        let mut shares: Vec<_> = shares.filter(|&(_, share)| share > 0).collect();
        shares.sort_by_key(|&(_, share)| Reverse(share));
        match shares[..] {
            [(name, _)] => name.into(),
            _ => shares.iter().map(|(name, share)| format!("{share}% {name}")).collect::<Vec<_>>().join(", "),
        }
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    part as f64 * 100.0 / whole as f64
}

#[derive(Default)]
pub struct Profile {
    /// By the names of the functions, outermost first.
    stacks: BTreeMap<Vec<String>, Tally>,
    lines: BTreeMap<String, Tally>,
}

impl Profile {
    /// `stack` is not empty.
    pub fn add(&mut self, stack: Vec<String>, line: Option<String>, tier: Tier, ticks: u32) {
        self.stacks.entry(stack).or_default().add(tier, ticks.into());
        line.into_iter().for_each(|line| self.lines.entry(line).or_default().add(tier, ticks.into()));
    }

    /// The format that flame graph tools read.
    pub fn folded(&self) -> String {
        self.stacks.iter().map(|(stack, tally)| format!("{} {}\n", stack.join(";"), tally.ticks())).collect()
    }

    pub fn tables(&self, cpu_seconds: f64) -> String {
        let mut all = Tally::default();
        // Each function's own ticks, and those of the stacks that it is in.
        let mut functions: BTreeMap<&str, (Tally, u64)> = BTreeMap::new();
        for (stack, tally) in &self.stacks {
            let (own, _) = functions.entry(stack.last().expect("no stack is empty")).or_default();
            for (&tier, &ticks) in &tally.0 {
                own.add(tier, ticks);
                all.add(tier, ticks);
            }
            for name in BTreeSet::from_iter(stack) {
                functions.entry(name).or_default().1 += tally.ticks();
            }
        }
        let heading = format!("profile: {} samples in {cpu_seconds:.3} s of CPU time", all.ticks());
        if all.ticks() == 0 {
            return heading + "\n";
        }
        let share = |ticks| format!("{:.1}%", percent(ticks, all.ticks()));
        let functions = functions.iter().map(|(&name, (own, total))| {
            ((own.ticks(), *total), format!("{:>6} {:>6}", share(own.ticks()), share(*total)), name, own)
        });
        let lines = self.lines.iter().map(|(line, tally)| ((tally.ticks(), 0), share(tally.ticks()), &**line, tally));
        let (functions, lines) = (table("  self  total", "function", functions), table("  time", "line", lines));
        format!("{heading}: {}\n\n{functions}\n{lines}", all.describe())
    }
}

/// A row is its rank, its figures, its subject and its tiers.
fn table<'a>(
    figures_heading: &str,
    subject_heading: &str,
    rows: impl Iterator<Item = ((u64, u64), String, &'a str, &'a Tally)>,
) -> String {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|&(rank, ..)| Reverse(rank));
    let body = rows.into_iter().take(ROWS).map(|(_, figures, subject, tally)| (figures, subject, tally.describe()));
    let rows: Vec<_> = [(figures_heading.into(), subject_heading, "tier".into())].into_iter().chain(body).collect();
    let (left, middle) = (figures_heading.len(), rows.iter().map(|row| row.1.chars().count()).max().unwrap_or(0));
    let line = |(figures, subject, tiers)| {
        format!("{figures:>left$}  {subject:middle$}  {tiers}").trim_end().to_owned() + "\n"
    };
    rows.into_iter().map(line).collect()
}

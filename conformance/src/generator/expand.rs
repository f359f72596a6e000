//! Expands the grammar, tracking what is in scope and how much work the program will do.
//!
//! A production that cannot be completed (no such variable, no budget left) is undone and another is tried.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::grammar::{Declaration, Flag, Hole, Piece, Production, RULES, Rule, Signature, Usage, Word};
use super::source::reducible;
use super::{Form, Size};

const MAX_NESTING: u32 = 5;
const MAX_EXPRESSION_DEPTH: u32 = 4;

/// A loop is worth starting only if each trip can afford this much.
const MIN_TRIP_COST: u32 = 4;

/// How much shorter the loops of a small program are.
const SMALL_DIVISOR: u32 = 30;

/// Each program scales each production's weight by one of these, so that it dwells on a few features.
const EMPHASES: [u32; 6] = [1, 12, 12, 12, 12, 48];

pub fn program(seed: u64, form: Form, size: Size) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut weight = |production: &Production| production.weight * EMPHASES[rng.usize(..EMPHASES.len())];
    let weights =
        RULES.iter().map(|(&name, rule)| (name, rule.productions.iter().map(&mut weight).collect())).collect();
    let context = Context { budget: u32::MAX, repeats: 1, ..Context::default() };
    let mut expander = Expander { rng, seed, form, size, weights, scope: Vec::new(), context, names: 0 };
    expander.rule("program").expect("the grammar always yields a program")
}

struct Expander {
    rng: Rng,
    seed: u64,
    form: Form,
    size: Size,
    weights: BTreeMap<Word, Vec<u32>>,
    scope: Vec<Variable>,
    context: Context,
    names: u32,
}

struct Variable {
    name: String,
    types: &'static [Word],
    declaration: Declaration,
    /// For a function, the cost of one call.
    cost: u32,
}

/// The place in the program that is being written.
#[derive(Clone, Copy, Default)]
struct Context {
    /// What one call of the enclosing function may still spend.
    budget: u32,
    /// How often that call passes this place.
    repeats: u32,
    /// Where the enclosing function's variables start in the scope.
    first_own: usize,
    /// In pure code, where the variables start that it may assign.
    pure_from: Option<usize>,
    results: Option<Word>,
    varargs: bool,
    in_loop: bool,
    nesting: u32,
    expression_depth: u32,
}

/// A production that is being expanded.
#[derive(Default)]
struct Draft {
    text: String,
    bindings: Vec<(Word, String)>,
    /// Variables that come into scope at the end of the line.
    declared: Vec<Variable>,
    /// Functions that come into scope at the end of the production.
    defined: Vec<Variable>,
    /// The functions begun and not yet ended, each with the context outside it.
    open_functions: Vec<(&'static Signature, Context)>,
    dearest_function: u32,
}

impl Expander {
    fn rule(&mut self, name: Word) -> Option<String> {
        let rule = RULES.get(name).unwrap_or_else(|| panic!("the grammar has no rule `{name}`"));
        let depth = self.context.expression_depth;
        let is_cramped = !self.affords(1) || self.context.nesting >= MAX_NESTING;
        let wants_leaf = (is_cramped || rule.is_expression() && self.rng.u32(..MAX_EXPRESSION_DEPTH) < depth)
            && rule.productions.iter().any(|production| production.flags.contains(&Flag::Leaf));
        let mut candidates: Vec<_> = rule.productions.iter().zip(self.weights[name].iter().copied()).collect();
        candidates.retain(|(production, _)| {
            self.allows(production) && (!wants_leaf || production.flags.contains(&Flag::Leaf))
        });

        while let Some(production) = self.take_weighted(&mut candidates) {
            if let Some(text) = self.attempt(rule, production) {
                return Some(text);
            }
        }
        None
    }

    fn attempt(&mut self, rule: &Rule, production: &'static Production) -> Option<String> {
        let (outside, scope_length) = (self.context, self.scope.len());
        self.context.expression_depth += u32::from(rule.is_expression());
        self.spend(production.cost + u32::from(rule.is_expression()));
        let text = self.production(production);
        if text.is_none() || !production.flags.contains(&Flag::Declares) {
            self.scope.truncate(scope_length);
        }
        self.context = if text.is_some() { Context { budget: self.context.budget, ..outside } } else { outside };
        text.map(|text| rule.default.map(|default| reducible(&text, default)).unwrap_or(text))
    }

    fn allows(&self, production: &Production) -> bool {
        self.affords(production.cost)
            && production.flags.iter().all(|flag| match flag {
                Flag::Leaf | Flag::Declares => true,
                Flag::Effect => self.context.pure_from.is_none(),
                Flag::Plain => self.form == Form::Plain,
                Flag::Annotated => self.form == Form::Annotated,
                Flag::InLoop => self.context.in_loop,
                Flag::Varargs => self.context.varargs,
            })
    }

    fn take_weighted<T>(&mut self, candidates: &mut Vec<(T, u32)>) -> Option<T> {
        let total: u32 = candidates.iter().map(|(_, weight)| weight).sum();
        let mut ticket = self.rng.u32(..total.max(1));
        let index = candidates
            .iter()
            .position(|&(_, weight)| ticket.checked_sub(weight).map(|rest| ticket = rest).is_none())?;
        Some(candidates.swap_remove(index).0)
    }

    fn affords(&self, cost: u32) -> bool {
        cost.saturating_mul(self.context.repeats) <= self.context.budget
    }

    fn spend(&mut self, cost: u32) {
        self.context.budget = self.context.budget.saturating_sub(cost.saturating_mul(self.context.repeats));
    }

    fn production(&mut self, production: &'static Production) -> Option<String> {
        let mut draft = Draft::default();
        for piece in &production.pieces {
            match piece {
                Piece::Text(text) => draft.text += text,
                Piece::Newline => {
                    draft.text.push('\n');
                    self.scope.append(&mut draft.declared);
                }
                Piece::Hole { binding, hole } => {
                    let text = self.hole(hole, *binding, &mut draft)?;
                    let line = draft.text.rsplit('\n').next().unwrap_or_default();
                    let line_break = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
                    draft.text += &text.replace('\n', &line_break);
                    draft.bindings.extend(binding.map(|binding| (binding, text)));
                }
            }
        }
        self.scope.append(&mut draft.declared);
        self.scope
            .extend(draft.defined.into_iter().map(|function| Variable { cost: draft.dearest_function, ..function }));
        Some(draft.text)
    }

    fn hole(&mut self, hole: &'static Hole, binding: Option<Word>, draft: &mut Draft) -> Option<String> {
        match hole {
            Hole::Named(name) => match draft.bindings.iter().find(|(bound, _)| bound == name) {
                Some((_, text)) => Some(text.clone()),
                None => self.rule(name),
            },
            Hole::Choice(choices) => self.rng.choice(choices).map(|&choice| choice.to_owned()),
            Hole::Number(range) => Some(self.rng.u32(range.clone()).to_string()),
            Hole::Late(range) => {
                let divisor = if self.size == Size::Small { SMALL_DIVISOR } else { 1 };
                Some(self.rng.u32(range.clone()).div_ceil(divisor).to_string())
            }
            Hole::Declare(declaration, types) => Some(self.declare(*declaration, types, binding, draft)),
            Hole::Use(usage, kind) => self.pick_variable(*usage, kind, draft),
            Hole::Many(range, rule) => {
                let count = self.rng.u32(range.clone());
                Some((0..count).map(|_| self.rule(rule)).collect::<Option<Vec<_>>>()?.join("\n"))
            }
            Hole::All(name) => {
                let rule = &RULES[name];
                let texts = rule.productions.iter().map(|production| self.attempt(rule, production));
                Some(texts.collect::<Option<Vec<_>>>()?.join("\n"))
            }
            Hole::Block => self.block(self.context),
            Hole::Loop(trips) if self.affords(trips * MIN_TRIP_COST) => {
                self.block(Context { repeats: self.context.repeats * trips, in_loop: true, ..self.context })
            }
            Hole::Times(factor) if self.affords(factor * MIN_TRIP_COST) => {
                self.context.repeats *= factor;
                Some(String::new())
            }
            Hole::Function(signature) if self.context.nesting < MAX_NESTING => {
                self.begin_function(signature, draft);
                Some("function".to_owned())
            }
            Hole::Loop(_) | Hole::Times(_) | Hole::Function(_) => None,
            Hole::End => {
                self.end_function(draft);
                Some("end".to_owned())
            }
            Hole::Results => self.rule(self.context.results?),
            Hole::Observe => Some(self.observe_own_variables()),
        }
    }

    fn declare(
        &mut self,
        declaration: Declaration,
        types: &'static [Word],
        binding: Option<Word>,
        draft: &mut Draft,
    ) -> String {
        self.names += 1;
        let mut name = format!("{}{}", binding.unwrap_or("v"), self.names);
        if declaration == Declaration::Global {
            // Programs of a batch share their globals, and the JIT remembers which have changed.
            name = format!("{name}_{}", self.seed);
        }
        let annotates = declaration == Declaration::Assignable && self.form == Form::Annotated && self.rng.u32(..4) > 0;
        let annotation = types.first().and_then(|kind| RULES.get(kind)?.annotation).filter(|_| annotates);
        // Bound here, so that later mentions leave the annotation out.
        draft.bindings.extend(binding.map(|binding| (binding, name.clone())));
        let text = annotation.map_or_else(|| name.clone(), |annotation| format!("{name}: {annotation}"));
        let waiting = if declaration == Declaration::Function { &mut draft.defined } else { &mut draft.declared };
        if !types.is_empty() {
            waiting.push(Variable { name, types, declaration, cost: 0 });
        }
        text
    }

    fn pick_variable(&mut self, usage: Usage, kind: Word, draft: &Draft) -> Option<String> {
        let first = match usage {
            Usage::Read | Usage::Call => 0,
            Usage::Write => self.context.pure_from.unwrap_or(0),
            Usage::Own => self.context.first_own,
        };
        let suits = |variable: &Variable| match usage {
            Usage::Read | Usage::Own => true,
            // Lua leaves the result open when one statement assigns a variable twice.
            Usage::Write => {
                matches!(variable.declaration, Declaration::Assignable | Declaration::Global)
                    && draft.bindings.iter().all(|(_, bound)| *bound != variable.name)
            }
            Usage::Call => self.affords(variable.cost),
        };
        let candidates =
            (first..self.scope.len()).filter(|&i| self.scope[i].types.contains(&kind) && suits(&self.scope[i]));
        let candidates: Vec<_> = candidates.collect();
        // Favouring recent variables makes chains of dependent values.
        let oldest = if self.rng.bool() { candidates.len().saturating_sub(2) } else { 0 };
        let index = *self.rng.choice(&candidates[oldest..])?;
        if usage == Usage::Call {
            self.spend(self.scope[index].cost);
        }
        Some(self.scope[index].name.clone())
    }

    fn block(&mut self, inside: Context) -> Option<String> {
        let (outside, scope_length) = (self.context, self.scope.len());
        self.context = Context { nesting: outside.nesting + 1, expression_depth: 0, ..inside };
        let mut statements = vec![self.rule("statement")?];
        for _ in 0..self.rng.u32(..=MAX_NESTING.saturating_sub(self.context.nesting)) {
            if self.affords(1) {
                statements.push(self.rule("statement")?);
            }
        }
        self.scope.truncate(scope_length);
        self.context = Context { budget: self.context.budget, ..outside };
        Some(statements.join("\n"))
    }

    fn begin_function(&mut self, signature: &'static Signature, draft: &mut Draft) {
        let (outside, first_own) = (self.context, self.scope.len());
        let runs_in_place = signature.budget.is_none();
        self.context = Context {
            budget: signature.budget.unwrap_or(outside.budget),
            repeats: if runs_in_place { outside.repeats } else { 1 },
            first_own,
            pure_from: if signature.pure { Some(first_own) } else { outside.pure_from.filter(|_| runs_in_place) },
            results: signature.results,
            varargs: signature.varargs,
            in_loop: false,
            nesting: outside.nesting + 1,
            expression_depth: 0,
        };
        draft.open_functions.push((signature, outside));
    }

    fn end_function(&mut self, draft: &mut Draft) {
        let (signature, outside) = draft.open_functions.pop().expect("`$end` follows `$function`");
        let left = self.context.budget;
        self.scope.truncate(self.context.first_own);
        match signature.budget {
            Some(budget) => {
                draft.dearest_function = draft.dearest_function.max(budget - left);
                self.context = outside;
            }
            None => self.context = Context { budget: left, ..outside },
        }
    }

    /// Leaves some out, so that some values are dead.
    fn observe_own_variables(&mut self) -> String {
        let own = self.scope[self.context.first_own..].iter().filter(|_| self.rng.u32(..5) > 0);
        own.map(|variable| reducible(&format!("observe({})", variable.name), "")).collect::<Vec<_>>().join("\n")
    }
}

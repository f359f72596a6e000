//! Compiling a function on real feedback, and asking questions of its code.

use std::fmt;

use mihir_vm::{GcSettings, JitSettings, Proto, Report, State, Vm};

const CALLS_UNTIL_HOT: u32 = 200;

/// A state with the libraries and the JIT.
pub struct Lua(State);

impl Lua {
    pub fn new() -> Self {
        let mut state = State::default();
        state.enter(|vm| {
            mihir_jit::install(vm);
            mihir_lualib::open_all(vm).unwrap();
        });
        Self(state)
    }

    /// Runs a chunk, and gives its first result or its error as text.
    pub fn run(&mut self, chunk: &str) -> Result<String, String> {
        self.0.enter(|vm| {
            let function = mihir_lualib::load_chunk(vm, chunk.as_bytes(), b"=test").expect("the chunk compiles");
            vm.push(function);
        });
        let outcome = self.0.call(0, Some(1), None);
        let text = self.0.enter(|vm| {
            let value = vm.pop();
            String::from_utf8_lossy(&vm.plain_string(value).unwrap()).into_owned()
        });
        if outcome.is_ok() { Ok(text) } else { Err(text) }
    }
}

/// The global function `f`, with what the JIT reports of it.
pub struct Subject {
    lua: Lua,
    source: String,
}

/// Runs `source`, which defines `f`, and then repeats `warm_up` until `f` is compiled.
pub fn compile(source: &str, warm_up: &str) -> Subject {
    let mut lua = Lua::new();
    // Loops stay in the interpreter, so that the only code of `f` is the code that is reported.
    let settings = JitSettings { call_threshold: CALLS_UNTIL_HOT, loop_threshold: u16::MAX, ..JitSettings::default() };
    lua.0.enter(|vm| vm.set_jit_settings(settings));
    let source = unindent(source);
    lua.run(&source).unwrap();
    lua.run(&format!("for i = 1, {CALLS_UNTIL_HOT} + 10 do {warm_up} end")).unwrap();
    let mut subject = Subject { lua, source };
    assert!(subject.is_compiled(), "the warm-up left `f` to the interpreter");
    subject
}

fn unindent(source: &str) -> String {
    let lines = source.trim_start_matches('\n').trim_end().lines();
    let margin = lines.clone().map(|line| line.len() - line.trim_start().len()).min().unwrap_or(0);
    lines.map(|line| format!("{}\n", &line[margin..])).collect()
}

impl Subject {
    fn with_proto<R: Send>(&mut self, work: impl FnOnce(&mut Vm, Proto) -> R + Send) -> R {
        self.lua.0.enter(|vm| {
            let name = vm.name("f");
            let proto = vm.globals().get_str(vm, name).as_closure().expect("`f` is a Lua function").proto();
            work(vm, proto)
        })
    }

    pub fn is_compiled(&mut self) -> bool {
        self.with_proto(|vm, proto| vm.is_compiled(proto))
    }

    pub fn report(&mut self, report: Report) -> Listing {
        let text = self.with_proto(|vm, proto| vm.jit_report(proto, report)).expect("there is a JIT");
        let lines = text.lines().filter(|line| !line.starts_with("  ; line ")).map(String::from);
        Listing { source: self.source.clone(), lines: name_shapes(lines) }
    }

    pub fn ir(&mut self) -> Listing {
        self.report(Report::Ir)
    }

    /// Does what `--gc-stress` does.
    pub fn stress_collector(&mut self) {
        self.lua.0.enter(|vm| vm.set_gc_settings(GcSettings { stress: true, ..vm.gc_settings() }));
    }

    /// Runs statements, whatever they do to the compiled code.
    pub fn run(&mut self, chunk: &str) -> String {
        self.lua.run(chunk).unwrap()
    }

    /// The values of some expressions, with spaces between. Evaluating them must leave `f` compiled.
    pub fn eval(&mut self, expressions: &str) -> String {
        let values = self.run(&format!(
            "local values = table.pack({expressions})
             for i = 1, values.n do values[i] = tostring(values[i]) end
             return table.concat(values, ' ')"
        ));
        assert!(self.is_compiled(), "`{expressions}` invalidated `f`");
        values
    }
}

/// A shape's number depends on how many the libraries have made, so it is replaced by its order of appearance.
fn name_shapes(lines: impl Iterator<Item = String>) -> Vec<String> {
    let (mut loaded, mut shapes) = (Vec::new(), Vec::new());
    let rename = |line: String| {
        let words: Vec<_> = line.split_whitespace().collect();
        let number = match words[..] {
            [value, "=", "load", "shape", ..] => {
                loaded.push(value.to_owned());
                return line;
            }
            ["guard" | "branch", value, _, number, ..] if loaded.iter().any(|shape| shape == value) => number,
            ["store", "shape", address, number] if address.starts_with('[') => number,
            _ => return line,
        };
        let position = shapes.iter().position(|known| known == number).unwrap_or_else(|| {
            shapes.push(number.to_owned());
            shapes.len() - 1
        });
        line.replacen(&format!(" {number}"), &format!(" shape{position}"), 1)
    };
    lines.map(rename).collect()
}

/// A report, which displays below its source.
pub struct Listing {
    source: String,
    lines: Vec<String>,
}

impl Listing {
    /// The blocks from the target of the last back edge to its source.
    pub fn in_loop(&self) -> Self {
        let header_of = |jump: &str| {
            let label = jump.strip_prefix("  jump ")?.split(['(', ' ']).next();
            self.lines.iter().position(|line| line.split(['(', ':']).next() == label)
        };
        let mut jumps = self.lines.iter().enumerate().filter_map(|(end, line)| Some(header_of(line)?..end + 1));
        let blocks = jumps.rfind(|blocks| !blocks.is_empty()).unwrap_or_else(|| panic!("no loop in\n{self}"));
        Self { source: self.source.clone(), lines: self.lines[blocks].to_vec() }
    }

    pub fn last_line(&self) -> &str {
        self.lines.last().map_or("", |line| line.trim())
    }

    fn count(&self, text: &str) -> usize {
        self.lines.iter().filter(|line| has_words(line, text)).count()
    }

    #[track_caller]
    pub fn has(&self, text: &str) -> &Self {
        assert!(self.count(text) > 0, "no `{text}` in\n{self}");
        self
    }

    #[track_caller]
    pub fn has_exactly(&self, count: usize, text: &str) -> &Self {
        assert!(self.count(text) == count, "not {count} of `{text}` in\n{self}");
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        self.has_exactly(0, text)
    }

    /// Asserts that the texts come on successively later lines.
    #[track_caller]
    pub fn has_in_order(&self, texts: &[&str]) -> &Self {
        let mut lines = self.lines.iter();
        assert!(texts.iter().all(|text| lines.any(|line| has_words(line, text))), "not {texts:?} in order in\n{self}");
        self
    }
}

/// Whether `text` is in a line, and is not just a part of a word there, as `load` is of `payload`.
fn has_words(line: &str, text: &str) -> bool {
    let joins = |left: &str, right: &str| left.ends_with(char::is_alphabetic) && right.starts_with(char::is_alphabetic);
    line.match_indices(text).any(|(at, _)| !joins(&line[..at], text) && !joins(text, &line[at + text.len()..]))
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\n{}", self.source, self.lines.join("\n"))
    }
}

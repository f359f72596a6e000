//! The host of the embedding benchmarks: `embedding mihir|mlua SCRIPT`. One text drives both APIs.
//!
//! A script gets `add`, `label`, `apply` and `vector` from Rust. If it returns a table, that says what Rust does next.

use anyhow::{Result, bail};

macro_rules! host {
    ($api:ident, $source:expr) => {{
        use $api::{Function, Lua, Table};
        let lua = Lua::new();
        let globals = lua.globals();
        globals.set("add", lua.create_function(|_, (a, b): (i64, i64)| Ok(a + b))?)?;
        globals.set("label", lua.create_function(|_, (name, id): (String, i64)| Ok(format!("{name}#{id}")))?)?;
        globals.set("apply", lua.create_function(|_, (function, x): (Function, i64)| function.call::<i64>(x))?)?;
        globals.set("vector", lua.create_function(|_, (x, y): (f64, f64)| Ok(Vector(x, y)))?)?;
        if let Some(job) = lua.load($source).call::<Option<Table>>(())? {
            let (step, rounds, mut total) = (job.get::<Function>("step")?, job.get::<i64>("rounds")?, 0);
            let passes_tables = job.get::<bool>("passes_tables")?;
            for round in 0..rounds {
                if passes_tables {
                    let request = lua.create_table()?;
                    request.set("id", round)?;
                    request.set("path", "/index.html")?;
                    total += step.call::<Table>(request)?.get::<i64>("status")?;
                } else {
                    total = step.call::<i64>((total, round))?;
                }
            }
            println!("{total}");
        }
    }};
}

struct Vector(f64, f64);

macro_rules! vector_methods {
    ($methods:ident) => {{
        $methods.add_method("length", |_, this, ()| Ok((this.0 * this.0 + this.1 * this.1).sqrt()));
        $methods.add_method_mut("shift", |_, this, (x, y): (f64, f64)| {
            *this = Vector(this.0 + x, this.1 + y);
            Ok(())
        });
    }};
}

impl mihir_embed::UserData for Vector {
    fn add_methods(methods: &mut mihir_embed::Methods<Self>) {
        vector_methods!(methods)
    }
}

impl mlua::UserData for Vector {
    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        vector_methods!(methods)
    }
}

fn with_mihir(source: &str) -> mihir_embed::Result<()> {
    host!(mihir_embed, source);
    Ok(())
}

fn with_mlua(source: &str) -> mlua::Result<()> {
    host!(mlua, source);
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [api, script] = &arguments[..] else { bail!("usage: embedding mihir|mlua SCRIPT") };
    let source = std::fs::read_to_string(script)?;
    match api.as_str() {
        "mihir" => Ok(with_mihir(&source)?),
        "mlua" => with_mlua(&source).or_else(|error| bail!("{error}")),
        _ => bail!("unknown API '{api}'"),
    }
}

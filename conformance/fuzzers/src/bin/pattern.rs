#![no_main]

mihir_fuzzers::compare!("pattern.lua");

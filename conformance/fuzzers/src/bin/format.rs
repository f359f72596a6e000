#![no_main]

mihir_fuzzers::compare!("format.lua");

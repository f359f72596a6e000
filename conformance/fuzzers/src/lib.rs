//! Runs one Lua function, a driver, on Mihir and on the reference, which must give the same text for every input.

use mihir_embed::BString;

pub struct Driver {
    mihir: mihir_embed::Function,
    reference: mlua::Function,
    _states: (mihir_embed::Lua, mlua::Lua),
}

impl Driver {
    /// `source` is a chunk that takes the input and returns a string. It can use `drivers/prelude.lua`.
    pub fn new(source: &str) -> Self {
        let source = [include_str!("../drivers/prelude.lua"), source].concat();
        let (mihir, reference) = (mihir_embed::Lua::new(), mlua::Lua::new());
        Self {
            mihir: mihir.load(&source).set_name("=driver").into_function().expect("a valid driver"),
            reference: reference.load(&source).set_name("=driver").into_function().expect("a valid driver"),
            _states: (mihir, reference),
        }
    }

    /// What Mihir gives, and what the reference does.
    pub fn run(&self, input: &[u8]) -> (BString, BString) {
        let input = BString::from(input);
        let actual = self.mihir.call(input.clone()).expect("a driver catches errors");
        (actual, self.reference.call(input).expect("a driver catches errors"))
    }
}

/// Defines a fuzz target that compares the results of the driver in `drivers/$file`.
#[macro_export]
macro_rules! compare {
    ($file:literal) => {
        thread_local!(static DRIVER: $crate::Driver = $crate::Driver::new(include_str!(concat!("../../drivers/", $file))));

        libfuzzer_sys::fuzz_target!(|input: &[u8]| {
            let (actual, expected) = DRIVER.with(|driver| driver.run(input));
            assert_eq!(actual, expected, "Mihir is on the left");
        });
    };
}

//! What people see on a terminal: coloured source, values, errors and listings.

pub mod diagnostic;
mod highlight;
mod layout;
mod listing;
mod palette;
pub mod sources;
mod spelling;
pub mod value;

use std::mem;

pub use highlight::highlight;
pub use listing::colour_listing;
pub use palette::{Palette, Role, printable, quoted};
pub use spelling::{closest, did_you_mean};

/// The columns of the terminal behind standard output or standard error.
pub fn terminal_width() -> usize {
    let columns = |descriptor| {
        // SAFETY: zeroes make a valid size, which the call fills in or leaves alone.
        unsafe {
            let mut size: libc::winsize = mem::zeroed();
            libc::ioctl(descriptor, libc::TIOCGWINSZ, &mut size);
            usize::from(size.ws_col)
        }
    };
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().map(columns).find(|&width| width > 0).unwrap_or(80)
}

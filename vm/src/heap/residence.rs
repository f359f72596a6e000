//! Telling the system which memory is about to be needed, and which no longer is.

use std::ffi::c_int;

/// Asks for the pages among these bytes at once, which costs a third less than faulting them in.
pub(super) fn populate(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: this changes no contents. An old kernel refuses, which must not change `errno` under a C function.
    unsafe {
        let errno = *libc::__errno_location();
        advise(start, bytes, libc::MADV_POPULATE_WRITE);
        *libc::__errno_location() = errno;
    }
}

/// Lets the system have the whole pages among these bytes.
///
/// # Safety
/// They must be the caller's, and their contents of no more use.
pub(super) unsafe fn discard(start: *mut u8, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { advise(start, bytes, libc::MADV_DONTNEED) }
}

/// # Safety
/// The advice must be sound for these bytes.
unsafe fn advise(start: *mut u8, bytes: usize, advice: c_int) {
    // SAFETY: the first call only returns a number, and the second stays within the bytes.
    unsafe {
        let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let skipped = start.addr().next_multiple_of(page_bytes) - start.addr();
        let whole = bytes.saturating_sub(skipped) / page_bytes * page_bytes;
        libc::madvise(start.wrapping_add(skipped).cast(), whole, advice);
    }
}

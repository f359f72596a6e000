//! C's `FILE*` behind Rust results. C modules expect one inside every file handle, and its buffering is Lua's.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{Error, ErrorKind, Result};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::{self, NonNull};

use libc::FILE;

use crate::stdio::{flush_all_streams, flush_printed_lines};

unsafe extern "C" {
    static stdin: NonNull<FILE>;
    static stdout: NonNull<FILE>;
    static stderr: NonNull<FILE>;
    fn flockfile(file: *mut FILE);
    fn funlockfile(file: *mut FILE);
    fn getc_unlocked(file: *mut FILE) -> c_int;
    fn ferror_unlocked(file: *mut FILE) -> c_int;
    fn clearerr_unlocked(file: *mut FILE);
    fn fread_unlocked(buffer: *mut c_void, size: usize, count: usize, file: *mut FILE) -> usize;
    fn fgets_unlocked(buffer: *mut c_char, size: c_int, file: *mut FILE) -> *mut c_char;
    fn fwrite_unlocked(buffer: *const c_void, size: usize, count: usize, file: *mut FILE) -> usize;
}

/// An open stream. Invariant: no copy is used after one of the closing methods has run.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct CFile(NonNull<FILE>);

impl CFile {
    pub fn stdin() -> Self {
        // SAFETY: the C library initialises the standard streams before `main`.
        Self(unsafe { stdin })
    }

    pub fn stdout() -> Self {
        // SAFETY: as for `stdin`.
        Self(unsafe { stdout })
    }

    pub fn stderr() -> Self {
        // SAFETY: as for `stdin`.
        Self(unsafe { stderr })
    }

    pub fn open(path: &CStr, mode: &CStr) -> Result<Self> {
        flush_printed_lines();
        // SAFETY: both arguments are C strings.
        Self::opened(unsafe { libc::fopen(path.as_ptr(), mode.as_ptr()) })
    }

    /// Starts a shell command whose input or output is the stream.
    pub fn spawn(command: &CStr, mode: &CStr) -> Result<Self> {
        flush_all_streams();
        // SAFETY: both arguments are C strings.
        Self::opened(unsafe { libc::popen(command.as_ptr(), mode.as_ptr()) })
    }

    pub fn temporary() -> Result<Self> {
        // SAFETY: no preconditions.
        Self::opened(unsafe { libc::tmpfile() })
    }

    fn opened(file: *mut FILE) -> Result<Self> {
        NonNull::new(file).map(Self).ok_or_else(Error::last_os_error)
    }

    pub fn as_ptr(self) -> *mut FILE {
        self.0.as_ptr()
    }

    /// # Safety
    /// The stream must come from `open` or `temporary`, and no copy may be used afterwards.
    pub unsafe fn close(self) -> Result<()> {
        flush_printed_lines();
        // SAFETY: the caller gives the stream up.
        check(unsafe { libc::fclose(self.as_ptr()) })
    }

    /// # Safety
    /// The stream must come from `spawn`, and no copy may be used afterwards.
    pub unsafe fn wait(self) -> Result<ExitStatus> {
        flush_printed_lines();
        // SAFETY: the caller gives the stream up.
        exit_status(unsafe { libc::pclose(self.as_ptr()) })
    }

    #[inline]
    pub fn write(self, bytes: &[u8]) -> Result<()> {
        if self == Self::stderr() {
            flush_printed_lines();
        }
        // SAFETY: the stream is open and locked, and `bytes` is readable.
        let written =
            self.while_locked(|| unsafe { fwrite_unlocked(bytes.as_ptr().cast(), 1, bytes.len(), self.as_ptr()) });
        if written == bytes.len() { Ok(()) } else { Err(Error::last_os_error()) }
    }

    pub fn flush(self) -> Result<()> {
        if self != Self::stdout() {
            flush_printed_lines();
        }
        // SAFETY: the stream is open.
        check(unsafe { libc::fflush(self.as_ptr()) })
    }

    /// Keeps other threads off the stream while `action` runs. They share the standard ones, and can flush any.
    /// Locking it again meanwhile needs no atomic operation, so one lock round several writes makes them quicker.
    #[inline(always)]
    pub fn while_locked<T>(self, action: impl FnOnce() -> T) -> T {
        let is_shared = may_have_threads();
        if is_shared {
            // SAFETY: the stream is open.
            unsafe { flockfile(self.as_ptr()) };
        }
        let result = action();
        if is_shared {
            // SAFETY: this thread took the lock above.
            unsafe { funlockfile(self.as_ptr()) };
        }
        result
    }

    /// Moves to `offset` from one of C's `SEEK_` origins and returns the new position.
    pub fn seek(self, origin: c_int, offset: i64) -> Result<i64> {
        // SAFETY: the stream is open.
        check(unsafe { libc::fseeko(self.as_ptr(), offset, origin) })?;
        // SAFETY: the stream is open.
        Ok(unsafe { libc::ftello(self.as_ptr()) })
    }

    /// Selects one of C's `_IO` buffering modes.
    pub fn set_buffering(self, mode: c_int, size: usize) -> Result<()> {
        // SAFETY: the stream is open, and C allocates the buffer.
        check(unsafe { libc::setvbuf(self.as_ptr(), ptr::null_mut(), mode, size) })
    }

    /// Passes the next line, with its line break, to `consume`. It is empty only at the end of the file. One that is
    /// much over `max_bytes` is refused as out of memory.
    #[inline]
    pub fn read_line<T>(self, max_bytes: usize, consume: impl FnOnce(&[u8]) -> T) -> Result<T> {
        thread_local! {
            static PIECE: RefCell<LinePiece> = const { RefCell::new(LinePiece::EMPTY) };
        }
        PIECE.with_borrow_mut(|piece| {
            let mut line = Vec::new();
            while self.reading(|| Ok(piece.fill(self)))? {
                if line.len() > max_bytes {
                    return Err(ErrorKind::OutOfMemory.into());
                }
                line.try_reserve(2 * LinePiece::CAPACITY)?;
                line.extend_from_slice(piece.bytes());
            }
            if line.is_empty() {
                return Ok(consume(piece.bytes()));
            }
            line.extend_from_slice(piece.bytes());
            Ok(consume(&line))
        })
    }

    #[inline]
    pub fn read_byte(self) -> Result<Option<u8>> {
        self.reading(|| Ok(self.next_byte()))
    }

    #[inline]
    fn next_byte(self) -> Option<u8> {
        // SAFETY: the stream is open, and `reading` has locked it.
        u8::try_from(unsafe { getc_unlocked(self.as_ptr()) }).ok()
    }

    /// Fills an empty vector with `wanted` bytes, or fewer at the end of the file. More than `max_bytes` are refused as out of memory.
    pub fn read_up_to(self, wanted: usize, max_bytes: usize, bytes: &mut Vec<u8>) -> Result<()> {
        const FIRST_STEP_BYTES: usize = 16 * 1024;
        let limit = wanted.min(max_bytes.saturating_add(1));
        self.reading(|| {
            while bytes.len() < limit {
                let step = bytes.len().max(FIRST_STEP_BYTES).min(limit - bytes.len());
                bytes.try_reserve_exact(step)?;
                let free = bytes.spare_capacity_mut().as_mut_ptr();
                // SAFETY: the stream is open, `step` bytes were reserved, and `fread` initialises as many as it counts.
                let count = unsafe {
                    let count = fread_unlocked(free.cast(), 1, step, self.as_ptr());
                    bytes.set_len(bytes.len() + count);
                    count
                };
                if count < step {
                    break;
                }
            }
            if bytes.len() > max_bytes { Err(ErrorKind::OutOfMemory.into()) } else { Ok(()) }
        })
    }

    /// Runs `scan` over the coming bytes. The first one that it does not take stays in the stream.
    pub fn scan<T>(self, scan: impl FnOnce(&mut Scanner) -> T) -> Result<T> {
        self.reading(|| {
            let mut scanner = Scanner { file: self, ahead: self.next_byte() };
            let result = scan(&mut scanner);
            if let Some(byte) = scanner.ahead {
                // SAFETY: the stream is open.
                unsafe { libc::ungetc(byte.into(), self.as_ptr()) };
            }
            Ok(result)
        })
    }

    /// Runs `read`, and fails if it left an error on the stream. An earlier end of file is forgotten, so a file that
    /// has grown can be read further.
    #[inline]
    fn reading<T>(self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.while_locked(|| {
            // SAFETY: the stream is open and locked.
            unsafe { clearerr_unlocked(self.as_ptr()) };
            let result = read()?;
            // SAFETY: the same.
            check(unsafe { ferror_unlocked(self.as_ptr()) }).map(|()| result)
        })
    }
}

/// Locking would be much of the cost of a short read or write, so a process with one thread does without.
#[inline(always)]
fn may_have_threads() -> bool {
    cfg_select! {
        target_env = "gnu" => {
            unsafe extern "C" {
                safe static __libc_single_threaded: std::sync::atomic::AtomicU8;
            }
            __libc_single_threaded.load(std::sync::atomic::Ordering::Relaxed) == 0
        }
        _ => true,
    }
}

/// Reads a stream with one byte of lookahead.
pub(crate) struct Scanner {
    file: CFile,
    ahead: Option<u8>,
}

impl Scanner {
    pub fn peek(&self) -> Option<u8> {
        self.ahead
    }

    pub fn advance(&mut self) {
        self.ahead = self.file.next_byte();
    }
}

/// A buffer for `fgets`, which does not say how much it has read. A line may hold NULs, so its end is the last NUL of
/// the buffer: the rest is kept free of them.
struct LinePiece {
    buffer: Vec<u8>,
    len: usize,
}

impl LinePiece {
    const EMPTY: Self = Self { buffer: Vec::new(), len: 0 };
    const CAPACITY: usize = 4096;
    const UNUSED: u8 = b' ';

    fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    /// Reads from a locked stream, and returns whether the line may go on.
    #[inline]
    fn fill(&mut self, file: CFile) -> bool {
        self.buffer.resize(Self::CAPACITY + 1, Self::UNUSED);
        self.buffer[..=self.len].fill(Self::UNUSED);
        // SAFETY: the stream is open and locked, and the size given is the buffer's.
        let read =
            unsafe { fgets_unlocked(self.buffer.as_mut_ptr().cast(), self.buffer.len() as c_int, file.as_ptr()) };
        if read.is_null() {
            // An error may have left part of a line.
            self.buffer.fill(Self::UNUSED);
        }
        let line_end = memchr::memchr(b'\n', &self.buffer).map(|line_break| line_break + 1);
        self.len = line_end.or_else(|| memchr::memrchr(0, &self.buffer)).unwrap_or(0);
        line_end.is_none() && self.len == Self::CAPACITY
    }
}

/// The outcome of a C function that returns zero on success and sets `errno`.
pub(crate) fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::last_os_error()) }
}

/// The outcome of `system` or `pclose`.
pub(crate) fn exit_status(status: c_int) -> Result<ExitStatus> {
    if status == -1 { Err(Error::last_os_error()) } else { Ok(ExitStatus::from_raw(status)) }
}

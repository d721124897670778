//! Keeps sealed items and keys out of core dumps.

/// Linux ignores the limit if its core pattern is a pipe, as on Ubuntu, unless the limit is exactly 1.
/// That is too small for a core file as well.
pub const LIMIT_BYTES: u8 = 1;

/// For this process and its children. It has no effect if the hard limit is 0 already.
pub fn forbid() {
    let limit = libc::rlimit {
        rlim_cur: LIMIT_BYTES.into(),
        rlim_max: LIMIT_BYTES.into(),
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &limit) };
}

//! The process sandbox: the runner gives up everything that its work does not need.
//!
//! Each restriction binds the calling thread and the threads that it starts later, so [`confine`]
//! must come before the first of them.

mod error;
mod files;
mod syscalls;

use std::io;
use std::path::Path;

use reax_protocol::answer::DeviceKind;

pub use error::ConfineError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Strictness {
    /// Fail unless the kernel has Landlock and seccomp.
    Required,
    /// Apply what the kernel has, and warn of the rest.
    BestEffort,
}

/// Only `readable` and the system's libraries can still be read. Returns the restrictions that best
/// effort had to leave out.
pub fn confine(
    strictness: Strictness,
    readable: &[&Path],
    device: DeviceKind,
) -> Result<Vec<ConfineError>, ConfineError> {
    let steps = [
        forbid_new_privileges(),
        forbid_core_dumps(),
        files::restrict(readable, device),
        drop_capabilities(),
        syscalls::restrict(device).map_err(ConfineError::from),
    ];
    let mut failures = steps.into_iter().filter_map(Result::err);
    match strictness {
        Strictness::Required => failures.next().map_or(Ok(Vec::new()), Err),
        Strictness::BestEffort => Ok(failures.collect()),
    }
}

fn forbid_new_privileges() -> Result<(), ConfineError> {
    checked(
        "set no_new_privs",
        set_process_flag(libc::PR_SET_NO_NEW_PRIVS, 1),
    )
}

/// A core dump would hold prompts. The size limit alone does not stop one that is piped.
pub fn forbid_core_dumps() -> Result<(), ConfineError> {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the pointer is to a live `rlimit`, which the call only reads.
    let result = unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
    checked("limit core dumps", result.into())?;
    checked(
        "forbid core dumps",
        set_process_flag(libc::PR_SET_DUMPABLE, 0),
    )
}

/// Empties the effective, permitted and inheritable sets, and with them the ambient one. Only
/// `execve` could refill them, and `no_new_privs` prevents that.
fn drop_capabilities() -> Result<(), ConfineError> {
    const VERSION_3: u32 = 0x2008_0522;
    const THIS_THREAD: u32 = 0;
    let mut header = [VERSION_3, THIS_THREAD];
    let sets = [[0u32; 3]; 2];
    // SAFETY: the arrays have the layout of the kernel's header and of its two data structs.
    let result = unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()) };
    checked("drop capabilities", result)
}

fn set_process_flag(option: libc::c_int, value: libc::c_ulong) -> libc::c_long {
    const UNUSED: libc::c_ulong = 0;
    // SAFETY: the options used in this file take integers only.
    unsafe { libc::prctl(option, value, UNUSED, UNUSED, UNUSED) }.into()
}

fn checked(step: &'static str, result: libc::c_long) -> Result<(), ConfineError> {
    match result {
        0 => Ok(()),
        _ => Err(ConfineError::Process {
            step,
            cause: io::Error::last_os_error(),
        }),
    }
}

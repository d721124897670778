//! seccomp: which system calls a confined runner may make.
//!
//! This is an allowlist, so no dangerous call can be forgotten: connecting, sending, io_uring,
//! tracing, exec, fork, changing a file's mode and every x32 call fail with `EPERM` because they
//! are not on it. A call through another architecture's table kills the process.

use std::collections::BTreeMap;

use libc::*;
use reax_protocol::answer::DeviceKind;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
};

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Files, as far as Landlock lets them be opened.
    SYS_openat, SYS_close, SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_readlinkat, SYS_getcwd, SYS_ppoll,
    // Memory.
    SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise,
    // Threads. `clone3` passes here to be failed by the other filter.
    SYS_clone3, SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_exit, SYS_exit_group,
    // Signals and time.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    // Facts about the process.
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrandom,
];

/// The driver also makes a Unix socket to listen on, which can neither accept nor connect here.
#[rustfmt::skip]
const ALLOWED_FOR_CUDA: &[c_long] = &[
    SYS_bind, SYS_listen, SYS_getsockopt, SYS_setsockopt, SYS_getsockname, SYS_eventfd2, SYS_pipe2,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_memfd_create, SYS_ftruncate,
    SYS_faccessat, SYS_faccessat2, SYS_statfs, SYS_fstatfs, SYS_uname, SYS_sysinfo, SYS_getcpu,
    SYS_mlock, SYS_munlock, SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min,
];

/// Older forms of allowed calls, which only this architecture has.
#[cfg(target_arch = "x86_64")]
const OLDER_FORMS: &[c_long] = &[
    SYS_open,
    SYS_stat,
    SYS_lstat,
    SYS_access,
    SYS_readlink,
    SYS_poll,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];
#[cfg(target_arch = "x86_64")]
const OLDER_FORMS_FOR_CUDA: &[c_long] = &[SYS_pipe, SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS_FOR_CUDA: &[c_long] = &[];

pub fn restrict(device: DeviceKind) -> Result<(), seccompiler::Error> {
    let errno = |code: c_int| SeccompAction::Errno(code.unsigned_abs());
    // A filter cannot see `clone3`'s flags. "Not implemented" makes libc use `clone` instead.
    apply(
        Rules::from([(SYS_clone3, Vec::new())]),
        errno(ENOSYS),
        SeccompAction::Allow,
    )?;
    apply(allowed(device)?, SeccompAction::Allow, errno(EPERM))
}

fn allowed(device: DeviceKind) -> Result<Rules, BackendError> {
    let always = |&call: &c_long| (call, Vec::new());
    let mut rules: Rules = ALLOWED.iter().chain(OLDER_FORMS).map(always).collect();
    let thread = CLONE_THREAD as u64;
    let fcntl = [F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC].map(|command| (1, command as u64));
    rules.extend([
        (
            SYS_clone,
            all_of([SeccompCondition::new(0, Qword, MaskedEq(thread), thread)?])?,
        ),
        (SYS_tgkill, any_of([(0, std::process::id().into())])?),
        (SYS_prctl, any_of([(0, PR_SET_NAME as u64)])?),
        (SYS_fcntl, any_of(fcntl)?),
        // Reading limits, not setting them.
        (
            SYS_prlimit64,
            all_of([SeccompCondition::new(2, Qword, Eq, 0)?])?,
        ),
    ]);
    if device == DeviceKind::Cuda {
        rules.extend(
            ALLOWED_FOR_CUDA
                .iter()
                .chain(OLDER_FORMS_FOR_CUDA)
                .map(always),
        );
        // These two could type into a terminal that the runner has inherited.
        let not_typing = [
            SeccompCondition::new(1, Dword, Ne, TIOCSTI as _)?,
            SeccompCondition::new(1, Dword, Ne, TIOCLINUX as _)?,
        ];
        rules.extend([
            (SYS_socket, any_of([(0, AF_UNIX as u64)])?),
            (SYS_ioctl, all_of(not_typing)?),
            (
                SYS_fcntl,
                any_of(fcntl.into_iter().chain([(1, F_SETFL as u64)]))?,
            ),
        ]);
    }
    Ok(rules)
}

/// Matches when any of the numbered 32-bit arguments has its value.
fn any_of(cases: impl IntoIterator<Item = (u8, u64)>) -> Result<Vec<SeccompRule>, BackendError> {
    let rule = |(arg, value)| SeccompRule::new(vec![SeccompCondition::new(arg, Dword, Eq, value)?]);
    cases.into_iter().map(rule).collect()
}

fn all_of(conditions: impl Into<Vec<SeccompCondition>>) -> Result<Vec<SeccompRule>, BackendError> {
    Ok(vec![SeccompRule::new(conditions.into())?])
}

fn apply(
    rules: Rules,
    on_match: SeccompAction,
    otherwise: SeccompAction,
) -> Result<(), seccompiler::Error> {
    let filter = SeccompFilter::new(
        rules,
        otherwise,
        on_match,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    /// Makes the call, with null arguments after the first, on a thread that has the widest filter.
    fn errno_under_filter(call: c_long, first: c_long) -> Option<c_int> {
        let confined = std::thread::spawn(move || {
            restrict(DeviceKind::Cuda).unwrap();
            // SAFETY: the only pointers are null, which the kernel checks.
            let result = unsafe { syscall(call, first, 0usize, 0usize, 0usize, 0usize, 0usize) };
            io::Error::last_os_error()
                .raw_os_error()
                .filter(|_| result < 0)
        });
        confined.join().unwrap()
    }

    #[test]
    fn sending_tracing_exec_and_their_side_doors_are_denied() {
        const X32: c_long = 0x4000_0000;
        #[rustfmt::skip]
        let calls = [
            SYS_connect, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_accept4, SYS_io_uring_setup,
            SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_getfd, SYS_execve,
            SYS_execveat, SYS_fchmodat, X32 | SYS_connect, X32 | SYS_getpid,
        ];
        for call in calls {
            assert_eq!(errno_under_filter(call, -1), Some(EPERM), "call {call}");
        }
    }

    #[test]
    fn the_gpu_driver_may_create_unix_sockets_only() {
        // A socket type of 0 is invalid, which the kernel says only if the filter lets it look.
        assert_eq!(
            errno_under_filter(SYS_socket, AF_UNIX.into()),
            Some(ESOCKTNOSUPPORT)
        );
        assert_eq!(errno_under_filter(SYS_socket, AF_INET.into()), Some(EPERM));
    }
}

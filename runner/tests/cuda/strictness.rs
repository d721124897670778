//! The stand-ins end a program that breaks NVIDIA's contracts, so the other tests would show it.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use crate::stand_in::{FATBIN, FOLDER, stderr};

fn misuse(breach: &str) -> Output {
    let mut command = Command::new(FOLDER.join("misuse"));
    command
        .args([breach, FATBIN])
        .env_clear()
        .current_dir(env!("CARGO_TARGET_TMPDIR"));
    command.output().unwrap()
}

#[test]
fn right_use_passes() {
    let output = misuse("none");
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn each_breach_of_the_api_is_named() {
    let breaches = [
        ("no-init", "before cuInit"),
        ("no-context", "no current context"),
        ("released-context", "has been released"),
        ("destroyed-stream", "a destroyed stream"),
        ("unordered-streams", "no wait between them"),
        ("early-free", "no wait between them"),
        ("copy-past-end", "a use past the end"),
        ("pinned-reused", "changes during a copy"),
        ("pinned-freed", "that a copy is reading"),
        ("use-after-free", "freed memory"),
        ("kernel-after-free", "freed memory"),
        ("write-past-end", "a write past the end"),
        ("tall-grid", "too large"),
        ("shared-unasked", "than was asked for"),
        ("shared-too-large", "than the card has"),
        ("misaligned-workspace", "misaligned workspace"),
        ("workspace-reset", "no workspace of its own"),
        ("short-leading", "leading dimension"),
        ("long-leading", "a use past the end"),
    ];
    for (breach, said) in breaches {
        let output = misuse(breach);
        assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{breach}");
        assert!(
            stderr(&output).contains(said),
            "{breach}: {}",
            stderr(&output)
        );
    }
}

#[test]
fn a_kernel_that_loads_from_a_bad_address_faults() {
    let trapped = misuse("misaligned-load").status.signal();
    assert!(
        matches!(trapped, Some(libc::SIGILL | libc::SIGTRAP)),
        "{trapped:?}"
    );
    assert_eq!(misuse("read-past-end").status.signal(), Some(libc::SIGSEGV));
}

//! How the runner finds its libraries, its card and its kernels, and what it says when it cannot.

use std::path::Path;
use std::process::Output;
use std::{env, fs};

use reax_protocol::answer::{Abort, Reply};
use reax_protocol::device::{Card, Report};

use crate::stand_in::{FATBIN, Machine, fixture, replies, stderr};

const DEVICE: [&str; 4] = ["device", "--device", "cuda", "--confine"];
const FIRST: &str = "GPU-0123abcd-0000-4000-8000-0000000000aa";
const SECOND: &str = "GPU-fedc9876-0000-4000-8000-0000000000bb";

fn card(output: &Output) -> Card {
    assert!(output.status.success(), "{}", stderr(output));
    serde_json::from_slice::<Report>(&output.stdout)
        .unwrap()
        .card
        .unwrap()
}

#[track_caller]
fn assert_host_fault(output: &Output, said: &str) {
    assert_eq!(output.status.code(), Some(3), "{}", stderr(output));
    assert!(stderr(output).contains(said), "{}", stderr(output));
}

#[test]
fn the_report_describes_the_card_that_the_environment_names() {
    let machine = Machine::new(&format!("card {FIRST}\ncard {SECOND}\nmemory_mib 4096"));
    assert_eq!(card(&machine.runner(&DEVICE).output().unwrap()).uuid, FIRST);
    let named = machine
        .runner(&DEVICE)
        .env("CUDA_VISIBLE_DEVICES", SECOND)
        .output()
        .unwrap();
    let expected = Card {
        uuid: SECOND.into(),
        name: "CUDA stand-in (no GPU)".into(),
        capability: "12.0".into(),
        memory_mib: 4096,
        driver: Some("580.0.0".into()),
        cuda: "13.0".into(),
        cublas: "13.0.0".into(),
    };
    assert_eq!(card(&named), expected);
    let absent = machine
        .runner(&DEVICE)
        .env("CUDA_VISIBLE_DEVICES", "GPU-9")
        .output()
        .unwrap();
    assert_host_fault(&absent, "cuInit fails with CUDA_ERROR_NO_DEVICE");
}

#[test]
fn a_missing_library_is_named_and_is_a_host_fault() {
    let cases = [
        ("libcuda.so.1", "cannot load libcuda.so.1"),
        ("libcublas.so.13", "cannot load libcublas.so.13"),
        ("libcublasLt.so.13", "libcublasLt.so.13"),
    ];
    for (library, said) in cases {
        let output = Machine::new("")
            .without(library)
            .answer(&fixture("llama"), &[]);
        assert_host_fault(&output, said);
        assert_eq!(
            replies(&output),
            [Reply::Aborted {
                code: Abort::Device
            }]
        );
    }
}

#[test]
fn a_library_that_lacks_a_function_is_a_host_fault() {
    let machine = Machine::new("");
    let empty = machine.path().join("libnvrtc-builtins.so.13.0");
    fs::copy(empty, machine.path().join("libcublas.so")).unwrap();
    assert_host_fault(
        &machine.answer(&fixture("llama"), &[]),
        "lacks \"cublasGetProperty\"",
    );
}

#[test]
fn a_confined_runner_starts_on_a_host_whose_driver_has_not_made_its_nodes() {
    if Path::new("/dev/nvidia-uvm").exists() {
        assert!(
            env::var_os("CI").is_none(),
            "this test needs a host without NVIDIA's nodes"
        );
        return eprintln!("SKIPPED: this host has NVIDIA's device nodes");
    }
    let nodes = tempfile::tempdir().unwrap();
    let machine = Machine::new(&format!("node {}/uvm", nodes.path().display()));
    assert_eq!(
        card(&machine.runner(&DEVICE).output().unwrap()).capability,
        "12.0"
    );
}

#[test]
fn the_cpu_needs_none_of_nvidias_libraries() {
    let machine = Machine::new("")
        .without("libcuda.so.1")
        .without("libcublas.so.13");
    let output = machine.runner(&["device"]).output().unwrap();
    assert_eq!(
        serde_json::from_slice::<Report>(&output.stdout)
            .unwrap()
            .card,
        None
    );
}

#[test]
fn the_list_of_libraries_has_those_that_are_loaded_later_and_needs_no_driver() {
    let machine = Machine::new("").without("libcuda.so.1");
    let output = machine.runner(&["libraries"]).output().unwrap();
    let names = [
        "libcublas.so.13",
        "libcublasLt.so.13",
        "libnvrtc.so.13",
        "libnvrtc-builtins.so.13.0",
    ];
    let expected = names.map(|name| format!("{}/{name}\n", machine.path().display()));
    assert_eq!(str::from_utf8(&output.stdout).unwrap(), expected.concat());
}

/// pip's package has no `libcublas.so`, and cudarc looks for that name first.
#[test]
fn the_parts_of_two_installations_of_cublas_are_not_mixed() {
    let [pip, toolkit] = ["", ""].map(Machine::new);
    fs::remove_file(pip.path().join("libcublas.so")).unwrap();
    fs::copy(
        toolkit.path().join("libcublas.so.13"),
        toolkit.path().join("libcublas.so"),
    )
    .unwrap();
    let both = env::join_paths([pip.path(), toolkit.path()]).unwrap();
    let mut command = pip.runner(&["libraries"]);
    let output = command.env("LD_LIBRARY_PATH", both).output().unwrap();
    let files: Vec<_> = str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .map(Path::new)
        .collect();
    assert_eq!(files.len(), 4);
    assert!(
        files.iter().all(|file| file.starts_with(toolkit.path())),
        "{files:?}"
    );
}

#[test]
fn a_cublas_that_is_older_than_the_card_is_refused_by_its_file() {
    let open = |capability: u32, version: &str| {
        let machine = Machine::new(&format!("capability {capability}"));
        machine
            .runner(&DEVICE)
            .env("STAND_IN_CUBLAS", version)
            .output()
            .unwrap()
    };
    assert_eq!(card(&open(90, "12.4")).cublas, "12.4.0");
    assert_eq!(card(&open(120, "12.8")).cublas, "12.8.0");
    assert_host_fault(&open(120, "12.4"), "libcublas.so.13 is cuBLAS 12.4.0");
    assert_host_fault(&open(90, "11.11"), "this card needs 12.0");
}

#[test]
fn the_built_in_kernels_load_from_capability_8_0_on() {
    for capability in [80, 89, 90, 100, 120, 121] {
        let machine = Machine::new(&format!("capability {capability}"));
        let found = card(&machine.runner(&DEVICE).output().unwrap());
        assert_eq!(
            found.capability,
            format!("{}.{}", capability / 10, capability % 10)
        );
    }
    let old = Machine::new("capability 75")
        .runner(&DEVICE)
        .output()
        .unwrap();
    assert_host_fault(&old, "on a card of capability 7.5");
}

#[test]
fn another_fatbin_takes_the_place_of_the_built_in_one() {
    let machine = Machine::new("");
    let file = machine.path().join("other.fatbin");
    let answer = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        machine.answer(&fixture("llama"), &["--kernels", file.to_str().unwrap()])
    };
    let mut bytes = fs::read(FATBIN).unwrap();
    let same = answer(&bytes);
    assert!(same.status.success(), "{}", stderr(&same));

    assert_host_fault(&answer(&bytes[..bytes.len() - 1]), "cut short");
    assert_host_fault(&answer(b"#!/bin/sh\necho hello\n"), "no fatbin");
    assert_host_fault(&answer(b""), "no fatbin");
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"copy_rows") {
            bytes[at] = b'k';
        }
    }
    assert_host_fault(&answer(&bytes), "the kernel copy_rows_bf16_x8 is missing");
}

#[test]
fn a_fatbin_without_end_or_without_a_gpu_is_refused() {
    let machine = Machine::new("");
    let endless = machine
        .runner(&DEVICE)
        .args(["--kernels", "/dev/zero"])
        .output()
        .unwrap();
    assert_host_fault(&endless, "over 64 MiB");
    let on_cpu = machine
        .runner(&["device", "--kernels", FATBIN])
        .output()
        .unwrap();
    assert_eq!(on_cpu.status.code(), Some(2));
}

//! An outage costs a miner nothing, and a miner cannot cause one.

use reax_rules::model::SandboxKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::front::{Front, Mood};
use super::*;

#[test]
fn a_missing_image_is_inconclusive_and_an_outage_is_void() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let mut missing = bench.push(&bench.engine());
    missing.digest = "ab".repeat(32).try_into().unwrap();
    bench.assert_stops(&missing, Blamed::unknown, &["missing or private"]);
    bench.rules.control_images = vec![missing.clone()];
    bench.assert_stops(&missing, Blamed::host, &["the control image"]);
    bench.registry.stop();
    bench.assert_stops(&missing, Blamed::host, &["out of reach"]);
}

#[test]
fn behind_tokens_a_stall_or_a_forgery_is_inconclusive_unless_the_reference_fails_too() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let image = front.name(&bench.push(&bench.engine()));
    let id = bench.admit(&image).unwrap().id;

    front.set(Mood::Forging);
    bench.assert_stops(&image, Blamed::unknown, &["does not have its digest"]);
    front.set(Mood::Failing);
    bench.assert_stops(&image, Blamed::host, &["a known image fails too"]);
    // With the references on another registry, a control image tells of the outage.
    let track = bench.track.clone();
    let elsewhere = |model: &mut reax_rules::engine::TrackModel| {
        model.reference = bench.base.push(&bench.registry, "reference")
    };
    bench.track.models.iter_mut().for_each(elsewhere);
    bench.assert_stops(&image, Blamed::host, &["the default control"]);
    front.set(Mood::Forging);
    bench.assert_stops(&image, Blamed::unknown, &["cannot get the image"]);
    front.set(Mood::Failing);
    bench.rules.control_images = vec![track.models[0].reference.clone()];
    bench.assert_stops(&image, Blamed::host, &["a known image fails too"]);
    bench.track = track;
    bench.rules.pull_s = 3;
    // The config and the layer go to the screen first, and then to Docker.
    for blobs_sent in [1, 2] {
        front.set(Mood::Silent(blobs_sent));
        bench.assert_stops(&image, Blamed::unknown, &["cannot get the image"]);
    }
    assert!(!docker_has(&id));
}

#[test]
fn a_cancelled_admission_leaves_nothing() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let image = front.name(&bench.push(&bench.engine()));
    for blobs_sent in [1, 2] {
        front.set(Mood::Silent(blobs_sent));
        let stalled = async {
            while !matches!(*front.mood.lock().unwrap(), Mood::Good) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        bench.runtime.block_on(async {
            tokio::select! {
                ended = bench.admission(&image) => panic!("it ended: {:?}", ended.err()),
                () = stalled => {}
            }
        });
        bench.assert_no_files_left();
        assert!(!docker_has(&image.to_string()));
    }
}

#[test]
fn a_registry_cannot_send_the_worker_to_another_private_address() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let image = front.name(&bench.push(&bench.engine()));
    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    bystander.set_nonblocking(true).unwrap();
    let port = bystander.local_addr().unwrap().port();
    for host in ["http://127.0.0.1", "https://127.0.0.1", "https://localhost"] {
        for mood in [Mood::Redirecting, Mood::NamingRealm] {
            front.set(mood(format!("{host}:{port}/")));
            bench.assert_stops(&image, Blamed::unknown, &[]);
        }
    }
    assert!(bystander.accept().is_err());
}

#[test]
fn a_bomb_and_a_corrupt_layer_are_the_miners_fault_and_never_reach_docker() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    bench.rules.max_unpacked_bytes = 1 << 20;
    let zeros = vec![0; 600 << 10];
    let bomb = bench
        .engine()
        .files(&[("/a.txt", &zeros)])
        .files(&[("/b.txt", &zeros)]);
    bench.assert_stops(
        &bench.push(&bomb),
        Blamed::miner,
        &["layer 4 of 4", "the limit"],
    );
    let mut corrupt = bench.engine();
    corrupt.layers[1].blob.truncate(40);
    bench.assert_stops(
        &bench.push(&corrupt),
        Blamed::miner,
        &["layer 2 of 2 is refused"],
    );
}

#[test]
fn a_crash_of_the_screen_is_void_only_if_it_needs_no_image() {
    let dir = TempDir::new().unwrap();
    let real = runner_path();
    // The folder is the last argument, and only the control's has a layer 0.
    let picky = format!(
        "[ -e \"$4/0\" ] && exec {} \"$@\"; exit 139",
        real.display()
    );
    let cases: [(_, _, fn(_) -> _); 2] = [
        ("picky", &*picky, Blamed::unknown),
        ("broken", "exit 139", Blamed::host),
    ];
    for (name, script, kind) in cases {
        let path = dir.path().join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        let runner = Some(path);
        let sandbox = SandboxKind::Process;
        let settings = SandboxSettings {
            kind: sandbox,
            runner,
            ..Default::default()
        };
        let Some(bench) = Bench::with(settings) else {
            return;
        };
        bench.assert_stops(&bench.push(&bench.engine()), kind, &["code 139"]);
    }
}

#[test]
fn a_work_folder_that_cannot_be_written_is_void() {
    let Some(bench) = Bench::start() else { return };
    fs::write(bench.dir.path().join("work"), "").unwrap();
    bench.assert_stops(&bench.push(&bench.engine()), Blamed::host, &["disk"]);
}

//! A registry's cuts, limits and floods, and a layer that Docker is too old for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::front::{Front, Mood};
use super::*;
use crate::support::bad_replies::BadReply;
use crate::support::image_builder::Layer;
use crate::support::registry::sha256;

#[test]
fn a_cut_download_goes_on_where_it_was_whether_or_not_ranges_are_served() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let engine = bench.engine();
    let image = front.name(&bench.push(&engine));
    for serves_ranges in [true, false] {
        front.set(Mood::Cutting {
            blob: sha256(&engine.layers[1].blob),
            times: 2,
            serves_ranges,
        });
        assert_eq!(paths(&bench.admit(&image).unwrap()), ["/app/serve.py"]);
    }
    let ranges = ["bytes=20-", "bytes=40-", "bytes=20-", "bytes=20-"];
    assert_eq!(*front.ranges.lock().unwrap(), ranges);
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_is_void_until_it_ends() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let image = front.name(&bench.push(&bench.engine()));
    front.set(Mood::Once("/miner/", BadReply::Limit("retry-after", "1")));
    drop(bench.admit(&image).unwrap());
    front.set(Mood::Once("/miner/", BadReply::Limit("retry-after", "900")));
    // The second time the front would answer.
    for _ in 0..2 {
        bench.assert_stops(&image, Blamed::host, &["limits the rate"]);
    }
}

#[test]
fn no_manifest_token_or_error_is_read_beyond_its_limit() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let image = front.name(&bench.push(&bench.engine()));
    for (part, status) in [("/miner/", 200), ("/miner/", 404), ("%3Aminer", 200)] {
        let is_taken = Arc::new(AtomicBool::new(false));
        front.set(Mood::Once(part, BadReply::Flood(status, is_taken.clone())));
        bench.assert_stops(&image, Blamed::unknown, &["cannot get the image"]);
        assert!(!is_taken.load(Ordering::Relaxed), "{part} {status}");
    }
}

#[test]
fn a_slow_download_is_void_only_if_the_references_layer_is_slow_too() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let front = Front::before(&mut bench);
    let engine = bench.engine();
    let image = front.name(&bench.push(&engine));
    let [shared, own] = [0, 1].map(|place| sha256(&engine.layers[place].blob));
    bench.rules.pull_s = 3;
    front.set(Mood::Trickling(vec![own.clone()]));
    bench.assert_stops(&image, Blamed::unknown, &["took over 3 s"]);
    front.set(Mood::Trickling(vec![own, shared]));
    bench.assert_stops(&image, Blamed::host, &["too slow"]);
}

/// An empty tar, in a zstd frame of one raw block.
fn zstd_layer() -> Layer {
    let tar = [0; 1024];
    let frame_header = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x50];
    let block_header = (tar.len() << 3 | 1).to_le_bytes();
    Layer {
        blob: [&frame_header, &block_header[..3], &tar].concat(),
        diff_id: sha256(&tar),
    }
}

#[test]
fn a_zstd_layer_that_docker_is_too_old_for_is_void() {
    let Some(bench) = Bench::start() else { return };
    let mut engine = bench.engine();
    engine.layers.push(zstd_layer());
    let image = bench.push(&engine);
    let version = bench.runtime.block_on(bench.docker.version()).unwrap();
    if version.version.unwrap().as_str() < "23" {
        bench.assert_stops(&image, Blamed::host, &["zstd", "upgrade"]);
    } else {
        bench.admit(&image).unwrap();
    }
}

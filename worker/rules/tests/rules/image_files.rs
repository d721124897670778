//! The weight-file screen, and the static check of tokenizer and config files.

use reax_protocol::screen::{Content, Entry, Kind};
use reax_rules::engine::static_check::{PinnedCopies, pinned_file_findings};
use reax_rules::engine::{Notes, screen};

const MIB: u64 = 1 << 20;

fn entry(path: &str, kind: Kind) -> Entry {
    Entry {
        path: path.into(),
        kind,
    }
}

fn file(path: &str, size: u64, sha256: &str) -> Entry {
    entry(
        path,
        Kind::File(Content {
            size,
            sha256: sha256.into(),
            format: None,
        }),
    )
}

fn pinned(is_complete: bool) -> PinnedCopies {
    PinnedCopies {
        hashes: [("tokenizer.json".into(), "pinned".into())].into(),
        is_complete,
    }
}

fn is_screened_out(paths: &[&str], size: u64) -> bool {
    let layers = [paths
        .iter()
        .map(|path| file(path, size, "pinned"))
        .collect()];
    !screen::findings(&layers, &pinned(true), &mut Notes::default()).is_empty()
}

fn is_checked_out(layers: &[Vec<Entry>]) -> bool {
    !pinned_file_findings(layers, "/work/", &pinned(true), &mut Notes::default()).is_empty()
}

#[test]
fn a_weight_name_is_refused_at_any_size_and_in_any_case() {
    for path in [
        "/a.PT",
        "/a.pte",
        "/a.pt.1",
        "/a.safetensors.txt",
        "/app/tokenizer.json",
    ] {
        assert!(is_screened_out(&[path], 0), "{path}");
    }
    for path in [
        "/bin",
        "/a.ptx",
        "/a.pt/b",
        "/a.binary",
        "/model/tokenizer.json",
    ] {
        assert!(!is_screened_out(&[path], 0), "{path}");
    }
}

#[test]
fn only_code_may_be_over_64_mib() {
    for path in [
        "/a.so",
        "/a.so.9.1",
        "/a.cubin",
        "/a.txt",
        "/a.toml",
        "/a.yaml",
    ] {
        assert!(!is_screened_out(&[path], 900 * MIB), "{path}");
    }
    for path in ["/a.json", "/engine", "/a.so.data"] {
        assert!(is_screened_out(&[path], 64 * MIB + 1) && !is_screened_out(&[path], 64 * MIB));
    }
}

#[test]
fn numbered_parts_count_together() {
    for parts in [
        ["/w.1", "/w.2"],
        ["/w_part1", "/w_PART2"],
        ["/w-01-of-02", "/w-02-of-02"],
    ] {
        assert!(is_screened_out(&parts, 32 * MIB + 1) && !is_screened_out(&parts, 32 * MIB));
    }
    for others in [
        ["/w.1", "/v.2"],
        ["/w1", "/w2"],
        ["/a.1/w", "/a.2/w"],
        ["/w.1", "/w.1"],
    ] {
        assert!(!is_screened_out(&others, 60 * MIB), "{others:?}");
    }
}

#[test]
fn a_pinned_name_counts_only_directly_in_its_folders() {
    let is_refused = |path| is_checked_out(&[vec![file(path, 1, "other")]]);
    for path in [
        "/vocab.json",
        "/work/merges.txt",
        "/model/tokenizer.json",
        "/models/config.json",
    ] {
        assert!(is_refused(path), "{path}");
    }
    assert!(!is_refused("/app/config.json") && !is_refused("/app/data/vocab.json"));
    assert!(!is_checked_out(&[vec![file(
        "/model/tokenizer.json",
        1,
        "pinned"
    )]]));
    assert!(is_checked_out(&[vec![file(
        "/model/tokenizer.json",
        65 * MIB,
        "pinned"
    )]]));
    assert!(is_checked_out(&[vec![entry(
        "/app/vocab.json",
        Kind::Symlink("/model/v".into())
    )]]));
}

#[test]
fn the_static_check_sees_what_a_container_would() {
    let below = vec![file("/app/vocab.json", 1, "other")];
    let survives = |marker| is_checked_out(&[below.clone(), vec![entry(marker, Kind::Whiteout)]]);
    assert!(
        !["/app/.wh.vocab.json", "/.wh.app", "/app/.wh..wh..opq"]
            .into_iter()
            .any(survives)
    );
    assert!(["/app/.wh..wh..opqX", "/.wh.ap"].into_iter().all(survives));
    let linked = |target: &str| {
        let link = entry("/app", Kind::Symlink(target.into()));
        is_checked_out(&[vec![link, file("/x/vocab.json", 1, "other")]])
    };
    assert!(linked("y/../x") && !linked("/app"));
}

#[test]
fn without_the_snapshot_a_difference_is_only_a_warning() {
    let layers = [vec![file("/model/tokenizer.json", 1, "other")]];
    let mut notes = Notes::default();
    assert!(pinned_file_findings(&layers, "", &pinned(false), &mut notes).is_empty());
    assert!(screen::findings(&layers, &pinned(false), &mut notes).is_empty());
    assert!(notes.warnings[0].contains("/model/tokenizer.json"));
}

#[test]
fn a_finding_stays_short_and_plain_whatever_the_paths() {
    let paths = (0..1000).map(|n| format!("/\x1b{n}{}.pt", "a".repeat(1000)));
    let layers = [paths.map(|path| file(&path, 0, "")).collect()];
    let text = screen::findings(&layers, &pinned(true), &mut Notes::default()).concat();
    assert!(
        text.len() < 2000 && text.contains("990 more") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn a_pipe_or_a_device_is_refused_even_if_a_higher_layer_replaces_it() {
    let layers = [
        vec![entry("/etc/passwd", Kind::Special)],
        vec![file("/etc/passwd", 1, "")],
    ];
    let findings = screen::findings(&layers, &pinned(true), &mut Notes::default());
    assert!(findings[0].contains(r#"a pipe or a device: "/etc/passwd""#));
}

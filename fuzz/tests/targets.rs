//! Every target on its seeds, and on the inputs that once made it fail.

use reax_fuzz::TARGETS;
use reax_protocol::fingerprint::{Hashes, MAX_LAYERS, PART_VALUES, PROBE_QUESTIONS};
use serde_json::json;
use tar::{EntryType, Header};

const USTAR: &[u8] = b"ustar\x0000";
const USTAR_OF_OTHER_VERSION: &[u8] = b"ustar\x0001";
const GNU: &[u8] = b"ustar  \0";

fn accepts(target: &str, parser: u8, input: &[u8]) -> bool {
    let target = TARGETS.iter().find(|known| known.name == target).unwrap();
    (target.run)(&[&[parser], input].concat())
}

/// Whether the screen lists a layer of one empty member with these fields in its header.
fn lists(kind: EntryType, name: &str, magic: &[u8], prefix: &[u8], trailer: &[u8]) -> bool {
    let mut header = Header::new_old();
    header.set_entry_type(kind);
    header.set_size(0);
    for (start, field) in [
        (0, name.as_bytes()),
        (257, magic),
        (345, prefix),
        (508, trailer),
    ] {
        header.as_mut_bytes()[start..][..field.len()].copy_from_slice(field);
    }
    header.set_cksum();
    accepts("layers", b'l', header.as_bytes())
}

#[test]
fn every_seed_is_accepted() {
    for target in TARGETS {
        let seeds = (target.seeds)();
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        for (number, seed) in seeds.iter().enumerate() {
            assert!(
                (target.run)(seed),
                "{} refuses its seed {number}",
                target.name
            );
        }
    }
}

#[test]
fn every_parser_refuses_noise() {
    for target in TARGETS {
        for seed in (target.seeds)() {
            let noise = [&seed[..1], b"?noise\n?"].concat();
            assert!(
                !(target.run)(&noise),
                "{} accepts {}",
                target.name,
                noise.escape_ascii()
            );
        }
    }
}

#[test]
fn a_header_whose_folder_docker_would_read_otherwise_is_refused() {
    let lists = |magic, prefix, trailer| lists(EntryType::Regular, "a", magic, prefix, trailer);
    assert!(lists(USTAR, b"model", b""));
    assert!(lists(USTAR_OF_OTHER_VERSION, b"", b""));
    assert!(!lists(USTAR_OF_OTHER_VERSION, b"model", b""));

    assert!(lists(GNU, b"15123456701\x0015123456701\0", b""));
    assert!(!lists(GNU, b"model", b""));
    assert!(!lists(GNU, b"15123456701\0x", b""));

    assert!(lists(USTAR, &[b'0'; 155], b""));
    assert!(lists(USTAR, &[b'0'; 131], b"tar\0"));
    assert!(!lists(USTAR, &[b'0'; 132], b"tar\0"));
}

#[test]
fn an_extended_header_cannot_pose_as_a_whiteout() {
    for magic in [b"", USTAR_OF_OTHER_VERSION] {
        assert!(lists(EntryType::Regular, ".wh.model", magic, b"", b""));
        for kind in [
            EntryType::XHeader,
            EntryType::GNULongName,
            EntryType::GNULongLink,
        ] {
            assert!(!lists(kind, ".wh.model", magic, b"", b""), "{kind:?}");
        }
    }
}

#[test]
fn a_fingerprint_may_not_have_more_layers_than_a_config() {
    let part = json!(vec![0; PART_VALUES]).to_string();
    let hashes = json!(Hashes::default());
    let answers = json!(vec![(); PROBE_QUESTIONS]);
    let line = |layers: usize| {
        let layers = vec![format!("[{part},{part}]"); layers].join(",");
        format!(
            r#"{{"Ok": {{"hashes": {hashes}, "has_usual_tokenizer": true, "answers": {answers},
                "embedding": {part}, "head": {part}, "layers": [{layers}]}}}}"#
        )
    };
    let beside_a_small_one = |layers| format!("{}\n--\n{}", line(layers), line(1));
    assert!(accepts(
        "runner_replies",
        b'f',
        beside_a_small_one(MAX_LAYERS).as_bytes()
    ));
    assert!(!accepts(
        "runner_replies",
        b'f',
        beside_a_small_one(MAX_LAYERS + 1).as_bytes()
    ));
}

//! `screen` on odd and hostile layers.

use std::fs;
use std::io::Write;

use reax_protocol::screen::{Format, Kind, MAX_ENTRIES, Reply, Request, SAVED_IMAGE};
use tar::{Builder, EntryType, Header};

/// A type, a path, and a link's target or else the content.
type Member<'a> = (EntryType, &'a str, &'a [u8]);
const FILE: Member = (EntryType::Regular, "./a//file", b"content");

fn archive(members: &[Member]) -> Vec<u8> {
    let mut archive = Builder::new(Vec::new());
    for &(kind, path, bytes) in members {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        if kind.is_symlink() || kind.is_hard_link() {
            archive
                .append_link(&mut header, path, str::from_utf8(bytes).unwrap())
                .unwrap();
        } else {
            header.set_size(bytes.len() as u64);
            header.as_gnu_mut().unwrap().set_real_size(0);
            archive.append_data(&mut header, path, bytes).unwrap();
        }
    }
    archive.into_inner().unwrap()
}

fn replies(file: &str, content: &[u8], layers: &[usize]) -> Vec<Reply> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file), content).unwrap();
    let request = Request {
        saved: file == SAVED_IMAGE,
        layers: layers.into(),
        max_bytes: 8 << 20,
    };
    let input = serde_json::to_vec(&request).unwrap();
    let mut output = Vec::new();
    reax_runner::screen::run(folder.path(), &input[..], &mut output).unwrap();
    serde_json::Deserializer::from_slice(&output)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

fn screen(layer: &[u8]) -> Vec<Reply> {
    replies("0", layer, &[0])
}

fn kinds(members: &[Member]) -> Vec<Kind> {
    let kind = |reply| {
        if let Reply::Entry(entry) = reply {
            Some(entry.kind)
        } else {
            None
        }
    };
    screen(&archive(members))
        .into_iter()
        .filter_map(kind)
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_layer_reads_the_same_however_it_is_compressed_or_saved() {
    let layer = archive(&[FILE]);
    let plain = screen(&layer);
    assert!(
        matches!(&plain[..], [Reply::Entry(entry), Reply::Layer { .. }] if entry.path == "/a/file")
    );
    let (start, rest) = layer.split_at(100);
    assert_eq!(screen(&[gzip(start), gzip(rest)].concat()), plain);
    assert_eq!(screen(&zstd::encode_all(&layer[..], 1).unwrap()), plain);

    let old = archive(&[
        (EntryType::Symlink, "b/layer.tar", b"../c/layer.tar"),
        (EntryType::Regular, "c/layer.tar", &layer),
        (
            EntryType::Regular,
            "manifest.json",
            br#"[{"Layers": ["c/layer.tar", "b/layer.tar"]}]"#,
        ),
    ]);
    let oci = archive(&[
        (EntryType::Regular, "blobs/sha256/aa", &gzip(&layer)),
        (EntryType::Regular, "index.json", b"{}"),
        (
            EntryType::Regular,
            "manifest.json",
            br#"[{"Layers": ["shared", "blobs/sha256/aa"]}]"#,
        ),
    ]);
    for saved in [old, oci] {
        assert_eq!(replies(SAVED_IMAGE, &saved, &[1]), plain);
    }
}

#[test]
fn a_hard_link_has_its_files_content_and_a_whiteout_with_content_is_a_file() {
    let kinds = kinds(&[
        FILE,
        (EntryType::Link, "other.pt", b"a/file"),
        (EntryType::Regular, ".wh.gone", b""),
        (EntryType::Regular, ".wh..wh..opqX", b"content"),
    ]);
    let [
        Kind::File(file),
        Kind::HardLink(link),
        Kind::Whiteout,
        Kind::File(marked),
    ] = &kinds[..]
    else {
        panic!("{kinds:?}")
    };
    assert!(file.size == 7 && file == link && file == marked);
}

#[test]
fn whatever_docker_might_read_otherwise_or_without_end_is_refused() {
    let extended = |records: &[u8]| archive(&[(EntryType::XHeader, "x", records), FILE]);
    let deep: Vec<_> = (0..=MAX_ENTRIES / 500)
        .map(|n| format!("{n}{}", "/d".repeat(500)))
        .collect();
    let deep: Vec<Member> = deep
        .iter()
        .map(|path| (EntryType::Regular, &**path, &[][..]))
        .collect();
    let cases = [
        (
            archive(&[(EntryType::Directory, "d", &archive(&[FILE]))]),
            "not a plain file",
        ),
        (archive(&[(EntryType::Link, "link", b"below")]), "hard link"),
        (archive(&[(EntryType::GNUSparse, "holes", b"")]), "sparse"),
        (extended(b"24 GNU.sparse.name=w.pt\n"), "sparse"),
        (extended(b"10 path=a\n13 path=w.pt\n"), "ambiguous"),
        (extended(b"13 path=../a\n"), "may not hold .."),
        (extended(&vec![b'x'; 2 << 20]), "headers are too long"),
        (
            archive(&[(EntryType::Regular, &"a".repeat(1025), b"")]),
            "over 1024 bytes",
        ),
        (archive(&[(EntryType::Regular, "BZh9", b"")]), "bzip2"),
        (archive(&[FILE])[..515].to_vec(), "ends inside"),
        (gzip(&vec![0; 9 << 20]), "more than the limit"),
        (archive(&deep), "files and folders"),
    ];
    for (layer, expected) in cases {
        let last = screen(&layer).pop();
        assert!(
            matches!(&last, Some(Reply::Refused(reason)) if reason.contains(expected)),
            "{expected}: {last:?}"
        );
    }
}

#[test]
fn weights_are_known_by_their_content() {
    let long_pickle = [&b"\x80\x04\x95"[..], &vec![0; 600 << 10], b"."].concat();
    let cases: [(&[u8], _); 11] = [
        (
            b"\x08\0\0\0\0\0\0\0{\"a\":{}}data",
            Some(Format::Safetensors),
        ),
        (b"GGUF\x03\0\0\0", Some(Format::Gguf)),
        (b"\x93NUMPY\x01\0", Some(Format::Numpy)),
        (&long_pickle, Some(Format::Pickle)),
        (b"PK\x03\x04 archive/data.pkl", Some(Format::Zipped)),
        (
            b"\x08\x08\x12\x07pytorch\x1a\x012\x3a\x02\x0a\0",
            Some(Format::Onnx),
        ),
        (b"GGUF is a format.", None),
        (b"\x80\x04 and no stop", None),
        (b"PK\x03\x04 pip/__init__.py", None),
        (b"        {\"a\": 1}", None),
        (
            b"\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff",
            None,
        ),
    ];
    for (place, (bytes, format)) in cases.into_iter().enumerate() {
        let kinds = kinds(&[(EntryType::Regular, "notes.txt", bytes)]);
        assert!(
            matches!(&kinds[..], [Kind::File(file)] if file.format == format),
            "{place}: {kinds:?}"
        );
    }
}

#[test]
fn a_file_counts_as_installed_if_a_package_managers_record_lists_it_unchanged() {
    // The SHA-256 of "content", as pip writes it.
    let hash = "sha256=7XACtDnprIRfIjV9giusFERzD722AW0-yUMil7nsn3M";
    let record =
        format!("\"lib/a,b.py\",{hash},7\r\nlib/patched.py,{hash},7\r\n../../bin/tool,,\r\n");
    let own = format!("mine/engine.py,{hash},7\n");
    let files: [(&str, &[u8]); 15] = [
        ("venv/lib/site/lib/a,b.py", b"content"),
        ("venv/lib/site/lib/patched.py", b"changed"),
        ("venv/bin/tool", b"#!"),
        ("venv/lib/site/lib-1.dist-info/RECORD", record.as_bytes()),
        ("venv/lib/site/mine/engine.py", b"content"),
        ("venv/lib/site/mine-1.dist-info/RECORD", own.as_bytes()),
        ("venv/lib/site/mine-1.dist-info/direct_url.json", b"{}"),
        (
            "var/lib/dpkg/info/libz:amd64.list",
            b"/.\n/lib/libz.so\n/absent\n",
        ),
        ("usr/lib/libz.so", b"z"),
        ("lib/apk/db/installed", b"P:musl\nF:lib\nR:musl.so\n\n"),
        ("lib/musl.so", b"m"),
        ("conda/conda-meta/x-1.json", br#"{"files": ["lib/x.so"]}"#),
        ("conda/conda-meta/broken.json", b"{"),
        ("conda/lib/x.so", b"x"),
        ("app/kernel.cu", b"k"),
    ];
    let replies = screen(&archive(
        &files.map(|(path, bytes)| (EntryType::Regular, path, bytes)),
    ));
    let path = |reply| {
        if let Reply::Installed(path) = reply {
            Some(path)
        } else {
            None
        }
    };
    let mut installed: Vec<_> = replies.into_iter().filter_map(path).collect();
    installed.sort();
    let expected = [
        "/conda/lib/x.so",
        "/lib/musl.so",
        "/usr/lib/libz.so",
        "/venv/bin/tool",
        "/venv/lib/site/lib/a,b.py",
    ];
    assert_eq!(installed, expected);
}

//! A layer (`l`), the output of `docker save` (`s`) and layers packed from a description (`d`), through
//! the runner's screen to the rules on files.

use std::collections::HashSet;
use std::io::Write;

use reax_protocol::screen::{Entry, MAX_LINE_BYTES, MAX_PATH_BYTES, Reply, Request, SAVED_IMAGE};
use reax_rules::engine::static_check::{PinnedCopies, pinned_file_findings};
use reax_rules::engine::{Notes, is_system_file, screen};
use serde_json::json;
use tar::{EntryType, Header};

use crate::support::{assert_publishable, input, scratch, sections, write};

const BLOCK_BYTES: usize = 512;
const MAX_UNPACKED_BYTES: u64 = 4 << 20;

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'l', layer @ ..] => {
            write("0", with_checksums(layer));
            list(false, 1)
        }
        [b's', image @ ..] => {
            write(SAVED_IMAGE, with_checksums(image));
            list(true, 2)
        }
        [b'd', rest @ ..] => {
            let sections = sections(rest);
            let layers: Vec<_> = sections
                .split(|section| section.is_empty())
                .take(4)
                .collect();
            for (place, members) in layers.iter().enumerate() {
                write(place.to_string(), pack(members));
            }
            list(false, layers.len())
        }
        _ => false,
    }
}

fn list(saved: bool, count: usize) -> bool {
    let request = Request {
        saved,
        layers: (0..count).collect(),
        max_bytes: MAX_UNPACKED_BYTES,
    };
    let mut output = Vec::new();
    let request = json!(request).to_string();
    if let Err(error) = reax_runner::screen::run(&scratch(), request.as_bytes(), &mut output) {
        assert!(saved, "a layer's defect reads as the host's: {error}");
        return false;
    }
    let mut layers = Vec::new();
    let mut entries = Vec::<Entry>::new();
    let mut total = 0;
    let mut installed = HashSet::new();
    for line in output.split_inclusive(|&byte| byte == b'\n') {
        assert!(
            line.len() <= MAX_LINE_BYTES,
            "a line of {} bytes",
            line.len()
        );
        match serde_json::from_slice(line).unwrap() {
            Reply::Entry(entry) => {
                assert_plain(&entry.path);
                is_system_file(&entry.path);
                entries.push(entry);
            }
            Reply::Installed(path) => {
                assert!(
                    entries
                        .iter()
                        .any(|entry| entry.path == path && entry.content().is_some())
                );
                assert!(installed.insert((layers.len(), path)));
            }
            Reply::Link(link) => assert!(link.url.bytes().all(|byte| byte.is_ascii_graphic())),
            Reply::Layer { bytes, .. } => {
                assert!(
                    entries
                        .iter()
                        .filter_map(Entry::content)
                        .all(|content| content.size < bytes)
                );
                total += bytes;
                layers.push(std::mem::take(&mut entries));
            }
            Reply::Refused(_) => return false,
        }
    }
    assert!(layers.len() == count && total <= MAX_UNPACKED_BYTES);
    judge(&layers);
    true
}

fn assert_plain(path: &str) {
    let parts = path.strip_prefix('/').unwrap();
    assert!(
        parts.is_empty()
            || parts
                .split('/')
                .all(|part| !["", ".", ".."].contains(&part)),
        "{path}"
    );
    assert!(
        parts.chars().count() <= MAX_PATH_BYTES && !path.contains('\0'),
        "{path:?}"
    );
}

fn judge(layers: &[Vec<Entry>]) {
    let pinned = PinnedCopies {
        is_complete: true,
        ..PinnedCopies::default()
    };
    let mut notes = Notes::default();
    let mut findings = pinned_file_findings(layers, "/app/../work", &pinned, &mut notes);
    findings.extend(screen::findings(layers, &pinned, &mut notes));
    for text in findings.iter().chain(&notes.review) {
        assert_publishable(text);
    }
}

/// Without this, nearly every change to a header would only fail its checksum.
fn with_checksums(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    for block in tar.as_chunks_mut::<BLOCK_BYTES>().0 {
        let mut header = Header::from_byte_slice(block).clone();
        if header.as_gnu().is_some() || header.as_ustar().is_some() {
            header.set_cksum();
            *block = *header.as_bytes();
        }
    }
    tar
}

/// A member is its type flag, its name, a line break, and then its content or its link's target.
fn pack(members: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (&flag, member) in members
        .iter()
        .filter_map(|member| member.as_ref().split_first())
    {
        let mut parts = member.splitn(2, |&byte| byte == b'\n');
        let name = parts.next().unwrap_or_default();
        let rest = parts.next().unwrap_or_default();
        let kind = EntryType::new(flag);
        let is_link = kind.is_symlink() || kind.is_hard_link();
        let (target, content) = if is_link {
            (rest, &[][..])
        } else {
            (&[][..], rest)
        };
        let mut header = Header::new_gnu();
        let fields = header.as_old_mut();
        for (to, from) in fields.name.iter_mut().zip(name) {
            *to = *from;
        }
        for (to, from) in fields.linkname.iter_mut().zip(target) {
            *to = *from;
        }
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content).unwrap();
    }
    tar.into_inner().unwrap()
}

const DESCRIPTIONS: [&[&[u8]]; 5] = [
    &[b"5app/", b"0app/vocab.json\n{}", b"1srv/config.json\napp/vocab.json", b"2model\n../app"],
    &[b"0opt/model/merges.txt\na", b"6pipe", b"0README.md\n[a](https://b.c/d).", b"", b"0opt/.wh.model", b"0opt/.wh..wh..opq"],
    &[
        b"xpax\n21 path=app/long.txt\n10 size=2\n",
        b"0short\nab",
        b"L././@LongLink\nsrv/w-00001-of-00002\0",
        b"0short\nab",
        b"K././@LongLink\n/srv\0",
        b"2work\nshort",
        b"gglobal\n13 comment=a\n",
    ],
    &[
        b"0a.safetensors\n\x08\0\0\0\0\0\0\0{\"a\": 1}",
        b"0b.part1\nGGUF\x03\0\0\0",
        b"0b.part2\n\x7fELF",
        b"0c\n\x93NUMPY",
        b"0d\n\x80\x02}.",
        b"0e\nPK\x03\x04data.pkl",
        b"0f\n\x08\x07\x12\x01p\x28\x01\x3a\x02\x0a\0",
    ],
    &[
        b"0usr/bin/tool\n",
        b"0usr/lib/a.dist-info/RECORD\n../bin/tool,sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0",
        b"0usr/lib/b.dist-info/direct_url.json\n{}",
        b"0var/lib/dpkg/info/a.list\n/bin/tool\n",
        b"0lib/apk/db/installed\nF:usr/bin\nR:tool\n",
        b"0usr/conda-meta/a.json\n{\"files\": [\"bin/tool\"]}",
    ],
];

pub fn seeds() -> Vec<Vec<u8>> {
    let layer = pack(DESCRIPTIONS[0]);
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&layer).unwrap();
    let saved = pack(&[
        [&b"0a/layer.tar\n"[..], &layer].concat(),
        b"2b/layer.tar\n../a/layer.tar".into(),
        b"0manifest.json\n[{\"Layers\": [\"a/layer.tar\", \"b/layer.tar\"]}]".into(),
    ]);
    let mut seeds = vec![
        input(b'l', [pack(DESCRIPTIONS[2])]),
        input(b'l', [gzip.finish().unwrap()]),
        input(b'l', [zstd::encode_all(layer.as_slice(), 1).unwrap()]),
        input(b'l', [layer]),
        input(b's', [saved]),
    ];
    seeds.extend(DESCRIPTIONS.map(|members| input(b'd', members)));
    seeds
}

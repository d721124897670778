//! The weight-file screen: which files of a layer refuse an image, and which call for a review.

use std::collections::{BTreeMap, BTreeSet};

use reax_protocol::screen::{Content, Entry, Format, Kind};

use super::notes::{Notes, listed};
use super::static_check::PinnedCopies;

const MAX_DATA_BYTES: u64 = 64 << 20;
const WEIGHT_SUFFIXES: &str =
    ".pt .pth .safetensors .bin .npy .npz .gguf .ckpt .pkl .onnx .h5 .tflite .msgpack .pte";
const WEIGHT_INFIXES: [&str; 2] = [".pt.", ".safetensors."];
const CODE_SUFFIXES: &str = ".py .pyc .so .cu .cubin .ptx .c .cc .cpp .cxx .h .hpp .txt .md .toml \
    .yaml .yml .sh .ini .cfg .conf .jinja .jinja2";
const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_PATH: &str = "/model/tokenizer.json";
const REMEDY: &str = "derive such data from /model at start, and keep it out of every layer";

/// Every reason to refuse the files of `layers`, be they overwritten or deleted higher up.
pub fn findings(layers: &[Vec<Entry>], pinned: &PinnedCopies, notes: &mut Notes) -> Vec<String> {
    let mut named = Vec::new();
    let mut large = Vec::new();
    let mut tokenizers = Vec::new();
    let entries = layers.iter().flatten();
    // Docker opens some files of an image itself, such as /etc/passwd, and would wait on a pipe for good.
    let special = entries.filter(|entry| entry.kind == Kind::Special);
    let special = special.map(|entry| entry.path.as_str()).collect();
    let mut flagged = BTreeMap::<_, Vec<_>>::new();
    for entry in layers.iter().flatten() {
        let Some(content) = entry.content() else {
            continue;
        };
        let path = entry.path.as_str();
        let name = entry.name().to_ascii_lowercase();
        if is_weight_name(&name) {
            named.push(path);
        } else if content.size > MAX_DATA_BYTES && !is_code_name(&name) {
            large.push(path);
        } else if name == TOKENIZER && !may_be_pinned_tokenizer(path, content, pinned) {
            tokenizers.push(path);
        } else if let Some(format) = content.format {
            flagged.entry(format).or_default().push(path);
        }
    }
    notes
        .review
        .extend(flagged.into_iter().filter_map(|(format, paths)| {
            Some(format!(
                "content that looks like {}: {}",
                weight_format_name(format)?,
                listed(paths)?
            ))
        }));
    let findings = [
        ("a pipe or a device", special, "keep it out of every layer"),
        ("a weight file", named, REMEDY),
        ("a file over 64 MiB that is not code", large, REMEDY),
        (
            "numbered parts that come to over 64 MiB",
            large_multiparts(layers),
            REMEDY,
        ),
        (
            "a tokenizer other than the pinned /model/tokenizer.json",
            tokenizers,
            "read that one",
        ),
    ];
    let finding =
        |(what, paths, remedy)| Some(format!("it ships {what}: {}; {remedy}", listed(paths)?));
    findings.into_iter().filter_map(finding).collect()
}

fn is_weight_name(name: &str) -> bool {
    WEIGHT_SUFFIXES
        .split(' ')
        .any(|suffix| name.ends_with(suffix))
        || WEIGHT_INFIXES.iter().any(|infix| name.contains(infix))
}

fn is_code_name(name: &str) -> bool {
    let is_library = name
        .rsplit_once(".so.")
        .is_some_and(|(_, v)| v.split('.').all(is_number));
    is_library
        || CODE_SUFFIXES
            .split(' ')
            .any(|suffix| name.ends_with(suffix))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// With a snapshot missing, the static check warns that the content was not compared.
fn may_be_pinned_tokenizer(path: &str, content: &Content, pinned: &PinnedCopies) -> bool {
    path == TOKENIZER_PATH && (!pinned.is_complete || pinned.holds(TOKENIZER, &content.sha256))
}

fn large_multiparts(layers: &[Vec<Entry>]) -> Vec<&str> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for entry in layers.iter().flatten() {
        // A hard link adds no bytes, nor does a file that a higher layer repeats.
        if let (Kind::File(content), Some(stem)) = (&entry.kind, stem(&entry.path)) {
            let part = (entry.path.as_str(), &content.sha256, content.size);
            groups.entry(stem).or_default().insert(part);
        }
    }
    let is_large = |parts: &BTreeSet<(&str, _, u64)>| {
        parts.first().map(|part| part.0) != parts.last().map(|part| part.0)
            && parts
                .iter()
                .fold(0, |sum: u64, part| sum.saturating_add(part.2))
                > MAX_DATA_BYTES
    };
    groups
        .into_values()
        .filter(is_large)
        .flatten()
        .map(|part| part.0)
        .collect()
}

/// A path less its final number: `w` for `w.1`, `w_part2` and `w-00002-of-00004`.
fn stem(path: &str) -> Option<String> {
    const SEPARATORS: [char; 3] = ['.', '_', '-'];
    let path = path.to_ascii_lowercase();
    let numbered = match path.rsplit_once("of-") {
        Some((numbered, total)) if is_number(total) => numbered.trim_end_matches(SEPARATORS),
        _ => &path,
    };
    let (stem, number) = numbered.rsplit_once(SEPARATORS)?;
    is_number(number.strip_prefix("part").unwrap_or(number)).then(|| stem.into())
}

/// `None` unless it can hold weights.
fn weight_format_name(format: Format) -> Option<&'static str> {
    Some(match format {
        Format::Safetensors => "safetensors",
        Format::Gguf => "GGUF",
        Format::Numpy => "a NumPy array",
        Format::Pickle => "a pickle",
        Format::Zipped => "a zip of pickles or arrays",
        Format::Onnx => "ONNX",
        Format::Native => return None,
    })
}

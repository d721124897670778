//! `inspect --licences`: what a licence file's text is.

use reax_protocol::inspect::{Inspection, MAX_LICENCE_BYTES};
use spdx::detection::Store;

use crate::support::*;

const APACHE: &str = include_str!("../../../LICENSE");

/// Each file's licence, in the order of `LICENCE_FILES`; "?" for an unknown text.
fn identified(files: &[(&str, &str)]) -> Vec<String> {
    let model = files
        .iter()
        .fold(Model::copy("llama"), |model, (name, text)| {
            model.write(name, text)
        });
    let output = run(&["inspect", "--licences"], model.path(), "");
    let inspection: Inspection = serde_json::from_slice(&output.stdout).unwrap();
    inspection
        .licences
        .into_iter()
        .map(|licence| licence.spdx_id.unwrap_or("?".into()))
        .collect()
}

#[test]
fn apache_is_known_without_its_appendix_and_as_windows_saves_it() {
    let (terms, _) = APACHE.split_once("APPENDIX").unwrap();
    let windows = format!("\u{feff}{}", APACHE.replace('\n', "\r\n"));
    let files = [
        ("LICENSE", APACHE),
        ("LICENSE.md", terms),
        ("COPYING", &windows),
    ];
    assert_eq!(identified(&files), ["Apache-2.0"; 3]);
}

#[test]
fn near_relatives_are_told_apart() {
    let store = Store::load_inline().unwrap();
    let ids = ["MIT", "JSON", "BSD-3-Clause", "BSD-4-Clause", "Pixar"];
    let texts = ids.map(|id| store.get_original(id).unwrap().lines().join("\n"));
    let names = reax_protocol::inspect::LICENCE_FILES.into_iter();
    assert_eq!(
        identified(
            &names
                .zip(texts.iter().map(String::as_str))
                .collect::<Vec<_>>()
        ),
        ids
    );
}

#[test]
fn a_name_alone_a_fragment_or_an_oversized_file_is_no_licence_and_an_empty_file_is_none() {
    let padded = APACHE.to_owned() + &" ".repeat(MAX_LICENCE_BYTES as usize);
    let files = [
        ("LICENSE", "Apache-2.0"),
        ("LICENSE.md", &APACHE[..APACHE.len() / 2]),
        ("LICENSE.txt", &padded),
        ("COPYING", ""),
        ("docs/LICENSE", APACHE),
    ];
    assert_eq!(identified(&files), ["?"; 3]);
}

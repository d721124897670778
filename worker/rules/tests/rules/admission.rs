//! What a package must be, judged from its listing and its inspection.

use reax_protocol::inspect::{Inspection, LicenceFile, Manifest, ModelFacts};
use reax_rules::model::admission::*;
use reax_rules::{CATEGORY, Hotkey};

const GIB: u64 = 1 << 30;

/// A good entry's files, and these.
fn listing(more: &[(&str, u64)]) -> Listing {
    let needed = "config.json tokenizer.json tokenizer_config.json model.safetensors LICENSE \
                  reax-specialist.json";
    let files = needed
        .split(' ')
        .map(|name| (name, 1))
        .chain(more.iter().copied());
    Listing(files.map(|(name, size)| (name.into(), size)).collect())
}

fn hotkey() -> Hotkey {
    Hotkey::from_account(&[1; 32])
}

fn facts(files: &[(&str, &str)]) -> ModelFacts {
    ModelFacts {
        architecture: "LlamaForCausalLM".into(),
        parameters: 36_000_000_000,
        weight_bytes: 68 * GIB,
        file_sha256: files
            .iter()
            .map(|&(name, hash)| (name.into(), hash.into()))
            .collect(),
    }
}

fn licence(name: &str, spdx_id: Option<&str>) -> LicenceFile {
    LicenceFile {
        name: name.into(),
        spdx_id: spdx_id.map(Into::into),
    }
}

/// The problems of an entry at the very limits, after a change.
fn problems(change: impl FnOnce(&mut Inspection)) -> Vec<String> {
    let manifest = Manifest {
        schema: MANIFEST_SCHEMA.into(),
        category: CATEGORY.into(),
        hotkey: hotkey().as_str().into(),
        base_model: "unpinned".into(),
        licence: " Apache-2.0\n".into(),
    };
    let mut inspection = Inspection {
        outline: None,
        runner_version: "0".into(),
        model: Ok(facts(&[])),
        reason_kinds: Vec::new(),
        manifest: Ok(manifest),
        licences: vec![licence("LICENSE", Some("Apache-2.0"))],
    };
    change(&mut inspection);
    Finding::problems(
        &check_entry(&listing(&[]), &inspection, &hotkey())
            .err()
            .unwrap_or_default(),
    )
}

#[test]
fn the_limits_themselves_are_allowed_and_one_more_is_not() {
    assert_eq!(problems(|_| {}), [""; 0]);
    let over = problems(|inspection| {
        let model = inspection.model.as_mut().unwrap();
        model.parameters += 1;
        model.weight_bytes += 1;
    });
    assert!(
        over[0].contains("parameters") && over[1].contains("68 GiB"),
        "{over:?}"
    );
}

#[test]
fn a_remedy_follows_the_kind_of_a_reason_and_not_its_words() {
    let inspection = serde_json::json!({
        "runner_version": "0",
        "model": {"Err": ["auto_map.safetensors: bad header", "auto_map", "auto_map"]},
        "reason_kinds": ["weights", "a_later_kind"],
        "manifest": {"Err": ""},
        "licences": [],
    });
    let findings = check_model(&serde_json::from_value(inspection).unwrap()).unwrap_err();
    let remedies: Vec<_> = findings.into_iter().map(|finding| finding.remedy).collect();
    assert!(remedies[0].starts_with("save the whole model again"));
    assert_eq!(
        remedies[1..],
        ["fix the findings above, and check again"; 2]
    );
}

#[test]
fn committing_another_miners_repo_fails_on_the_hotkey() {
    let other = Hotkey::from_account(&[2; 32]);
    let found =
        problems(|inspection| inspection.manifest.as_mut().unwrap().hotkey = other.as_str().into());
    assert_eq!(
        found,
        [format!(
            "reax-specialist.json: hotkey must be {}",
            hotkey().as_str()
        )]
    );
}

#[test]
fn any_allowed_licence_text_will_do_but_every_licence_file_must_hold_one() {
    for id in ["MIT", "BSD-2-Clause", "BSD-3-Clause"] {
        assert_eq!(
            problems(|inspection| inspection.licences = vec![licence("COPYING", Some(id))]),
            [""; 0]
        );
    }
    for (id, words) in [
        (Some("CC-BY-NC-4.0"), "CC-BY-NC-4.0"),
        (None, "not the text of a known"),
    ] {
        let found = problems(|inspection| inspection.licences.push(licence("LICENSE.md", id)));
        assert!(
            matches!(&found[..], [one] if one.contains(words)),
            "{found:?}"
        );
    }
    assert_eq!(
        problems(|inspection| inspection.licences.clear()),
        ["there is no licence file"]
    );
}

#[test]
fn a_listing_counts_weights_in_any_folder_and_only_what_is_downloaded() {
    let found = |more: &[(&str, u64)]| Finding::problems(&listing(more).entry_findings()).concat();
    assert_eq!(
        found(&[("model.safetensors", 68 * GIB), ("video.mp4", u64::MAX)]),
        ""
    );
    assert!(found(&[("old/x.safetensors", 68 * GIB)]).contains("weights are over 68 GiB"));
    assert!(found(&[("a.json", u64::MAX), ("b.json", 2)]).contains("download are over 72 GiB"));
    assert_eq!(
        found(&[("1/2/3/4/5/6/7/8.json", 1), ("1/2/3/4/5/6/7/8/9.md", 1)]),
        ""
    );
    assert!(found(&[("1/2/3/4/5/6/7/8/9.json", 1)]).contains("over 8 levels"));
    assert!(found(&[("LICENSE", 0)]).contains("no licence file"));
}

#[test]
fn the_257th_file_is_one_too_many_for_an_entry() {
    let names: Vec<_> = (6..257).map(|number| format!("{number}.md")).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), 1)).collect();
    assert_eq!(listing(&files[1..]).entry_findings(), []);
    assert_eq!(
        listing(&files).entry_findings()[0].problem,
        "the repo has 257 files, over 256"
    );
}

#[test]
fn a_base_needs_no_manifest_or_licence_and_may_hold_other_formats() {
    let mut base = listing(&[("onnx/model.ONNX", 1)]);
    base.0
        .retain(|name, _| name != "LICENSE" && name != "reax-specialist.json");
    assert_eq!(
        (base.model_findings().len(), base.entry_findings().len()),
        (0, 3)
    );
}

#[test]
fn a_repo_without_weights_says_so_first() {
    assert_eq!(
        Listing::default().entry_findings()[0].cause,
        Some(NotAModel::NoWeights)
    );
}

#[test]
fn renamed_shards_and_a_new_config_do_not_hide_the_bases_weights() {
    let base = facts(&[
        ("1.safetensors", "a"),
        ("2.safetensors", "b"),
        ("config.json", "c"),
    ]);
    let renamed = facts(&[
        ("x.safetensors", "b"),
        ("y.safetensors", "a"),
        ("config.json", "d"),
    ]);
    assert_eq!(
        check_against_base(&renamed, &base).unwrap_err().cause,
        Some(NotAModel::SameAsBase)
    );
    let tuned = facts(&[
        ("1.safetensors", "a"),
        ("2.safetensors", "e"),
        ("config.json", "c"),
    ]);
    assert_eq!(check_against_base(&tuned, &base), Ok(()));
}

//! An image's reference (`i`), and its labels: hotkey (`h`), models (`m`), parents (`p`), ownership (`o`).

use std::sync::LazyLock;

use reax_rules::engine::labels::LabelError;
use reax_rules::engine::static_check::Settings;
use reax_rules::engine::{EngineRules, Notes, Track, labels};
use reax_rules::{Hotkey, ImageRef};
use serde_json::json;

use crate::support::{assert_publishable, assert_round_trip, input};

static HOTKEY: LazyLock<Hotkey> = LazyLock::new(|| Hotkey::from_account(&[0; 32]));
static TRACK: LazyLock<Track> = LazyLock::new(|| EngineRules::default().track("dm-all").unwrap());

pub fn run(input: &[u8]) -> bool {
    let Some((parser, text)) = input.split_first() else {
        return false;
    };
    let text = &*String::from_utf8_lossy(text);
    let checked = match parser {
        b'i' => image(text),
        b'h' => hotkey(text).map_err(|defect| defect.to_string()),
        b'm' => models(text).map_err(|defect| defect.to_string()),
        b'p' => parents(text).map_err(|defect| defect.to_string()),
        b'o' => ownership(text).map_err(|defect| defect.to_string()),
        _ => return false,
    };
    let labels = [(labels::MODELS.into(), text.into())].into();
    let findings = Settings {
        labels,
        ..Settings::default()
    }
    .findings(&mut Notes::default());
    for text in findings.iter().chain(checked.as_ref().err()) {
        assert_publishable(text);
    }
    checked.is_ok()
}

fn image(text: &str) -> Result<(), String> {
    let image = text.parse::<ImageRef>().map_err(|why| why.to_string())?;
    assert_eq!(image.to_string(), text);
    assert_round_trip(&image);
    let registry = image.registry();
    let repository = image.repository();
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    assert!(
        registry
            .splitn(2, ':')
            .chain(repository.split('/'))
            .all(is_plain),
        "{image}"
    );
    // In full, a name can be over the limit.
    let full = format!("{registry}/{repository}@sha256:{}", image.digest.as_str());
    if let Ok(full) = full.parse::<ImageRef>() {
        assert_eq!((full.registry(), full.repository()), (registry, repository));
    }
    Ok(())
}

fn hotkey(text: &str) -> Result<(), LabelError> {
    let owned = labels::check_hotkey(Some(text), Some(&HOTKEY));
    assert_eq!(owned.is_ok(), text == HOTKEY.as_str());
    labels::check_hotkey(Some(text), None)
}

fn models(text: &str) -> Result<(), LabelError> {
    let names = TRACK.declared(Some(text))?;
    assert!(!names.is_empty());
    assert_eq!(TRACK.declared(Some(&names.join(","))), Ok(names));
    Ok(())
}

fn parents(text: &str) -> Result<(), LabelError> {
    let parents = labels::parents(Some(text))?;
    for path in parents.iter().flat_map(|parent| &parent.files) {
        assert!(
            path.starts_with('/') && !format!("{path}/").contains("/../"),
            "{path:?}"
        );
    }
    assert_eq!(
        labels::parents(Some(&json!(parents).to_string())),
        Ok(parents)
    );
    Ok(())
}

fn ownership(text: &str) -> Result<(), LabelError> {
    let proofs = labels::ownership(Some(text))?;
    assert!(
        proofs
            .iter()
            .all(|proof| hex::decode(&proof.signature).is_ok_and(|bytes| bytes.len() == 64))
    );
    // Checking a signature is slow, and the fuzzer has no key to make one.
    let forged = proofs.first().filter(|proof| proof.holds_for(&HOTKEY));
    assert_eq!(forged, None);
    assert_eq!(
        labels::ownership(Some(&json!(proofs).to_string())),
        Ok(proofs)
    );
    Ok(())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let digest = "1b".repeat(32);
    let names = [
        "engine",
        "me/engine",
        "index.docker.io/a",
        "localhost/a",
        "box.example:5000/a/b",
    ];
    let models = TRACK
        .models
        .iter()
        .map(|model| model.name.to_uppercase())
        .collect::<Vec<_>>();
    let parent = |uid: u64| json!({"uid": uid, "digest": digest, "files": ["/app/a.py", "/lib/"]});
    let signature = format!("0x{}8A", "00".repeat(63));
    let parent_hotkey = Hotkey::from_account(&[2; 32]);
    let proof =
        json!([{"parent_digest": digest, "parent_hotkey": parent_hotkey, "signature": signature}]);
    let mut seeds = vec![
        input(b'h', [HOTKEY.as_str()]),
        input(b'm', ["all"]),
        input(b'm', [models.join(", ")]),
        input(b'p', [json!([parent(1)]).to_string()]),
        input(
            b'p',
            [json!((1..=16).map(parent).collect::<Vec<_>>()).to_string()],
        ),
        input(b'o', [proof.to_string()]),
    ];
    seeds.extend(names.map(|name| input(b'i', [format!("{name}@sha256:{digest}")])));
    seeds
}

//! What is refused, and what is only noted.

use super::*;
use crate::support::registry::sha256;

#[test]
fn an_honest_image_is_screened_in_docker_runs_and_is_removed() {
    let Some(mut bench) = Bench::with(SandboxSettings::default()) else {
        return;
    };
    let hotkey = bench.hotkey.insert(Hotkey::from_account(&[1; 32])).as_str();
    let parents = json!([{ "uid": 7, "digest": "ab".repeat(32), "files": ["/app/"] }]);
    let image = (bench
        .base
        .clone()
        .binary("/bin/echo".as_ref())
        .entrypoint(&["/engine", "hello"]))
    .files(&[
        ("/model/tokenizer.json", TOKENIZER),
        ("/lib/.wh.site.pth", b""),
    ])
    .label("hotkey", hotkey)
    .label("models", "Two, one")
    .label("parents", &parents.to_string());
    let candidate = bench.admit(&bench.push(&image)).unwrap();

    assert_eq!(candidate.declared, ["one", "two"]);
    assert_eq!(
        (&candidate.notes, candidate.parents[0].uid),
        (&Default::default(), 7)
    );
    let tokenizer = candidate
        .files
        .iter()
        .find(|file| file.path == "/model/tokenizer.json")
        .unwrap();
    assert_eq!(format!("sha256:{}", tokenizer.sha256), sha256(TOKENIZER));
    assert!(!paths(&candidate).contains(&"/lib/site.pth"));
    let id = candidate.id.clone();
    let ran = run(Command::new("docker").args(["run", "--rm", "--network=none", &id]));
    assert_eq!(ran.expect(0, "").stdout, "hello\n");
    drop(candidate);
    assert!(!docker_has(&id) && containers(&bench.registry.host).is_empty());
    bench.assert_no_files_left();
}

#[test]
fn every_finding_comes_at_once_and_docker_never_meets_the_volume() {
    let Some(bench) = Bench::start() else { return };
    let image = (bench
        .engine()
        .set("Volumes", json!({ "/x": {} }))
        .set("User", "0".into()))
    .env("LD_PRELOAD", "/hook.so")
    .label("models", "three")
    .files(&[("/app/vocab.json", b"{}"), ("/app/scales.NPY", b"")]);
    let words = [
        "remove VOLUME",
        "root",
        "LD_PRELOAD",
        "three",
        "/app/vocab.json",
        "scales.NPY",
    ];
    bench.assert_stops(&bench.push(&image), Blamed::miner, &words);
}

#[test]
fn a_setting_that_only_docker_reads_is_found_after_the_pull() {
    let Some(bench) = Bench::start() else { return };
    let image = bench.engine().set("volumes", json!({ "/x": {} }));
    bench.assert_stops(&bench.push(&image), Blamed::miner, &["remove VOLUME"]);
}

#[test]
fn deleted_overwritten_and_opaquely_hidden_weights_are_all_seen() {
    let Some(bench) = Bench::start() else { return };
    let image = (bench
        .engine()
        .files(&[("/a/deleted.pt", b"1"), ("/b/hidden.gguf", b"2")]))
    .files(&[("/a/.wh.deleted.pt", b""), ("/b/.wh..wh..opq", b"")])
    .files(&[("/c/.wh..wh..opqX", b""), ("/c/beside.onnx", b"3")])
    .files(&[("/c/beside.onnx", b"")]);
    let words = ["/a/deleted.pt", "/b/hidden.gguf", "/c/beside.onnx"];
    bench.assert_stops(&bench.push(&image), Blamed::miner, &words);
}

#[test]
fn renamed_weights_and_a_bad_parents_label_are_noted_but_measured() {
    let Some(bench) = Bench::start() else { return };
    let weights = fs::read(repo_path("samples/base/model.safetensors")).unwrap();
    let image = bench
        .engine()
        .files(&[("/app/libfast.so", &weights)])
        .label("parents", "[7]");
    let notes = bench.admit(&bench.push(&image)).unwrap().notes;
    assert_eq!(
        notes.review,
        ["content that looks like safetensors: \"/app/libfast.so\""]
    );
    assert!(
        notes.title_bars[0].contains("ai.reax.engine.parents"),
        "{notes:?}"
    );
    assert!(
        notes.warnings[0].contains("ai.reax.engine.hotkey is missing"),
        "{notes:?}"
    );
}

#[test]
fn another_hotkeys_image_and_an_oversize_one_are_refused_before_any_layer_is_fetched() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    let image = bench
        .engine()
        .label("hotkey", Hotkey::from_account(&[1; 32]).as_str());
    let pushed = bench.push(&image);
    bench.hotkey = Some(Hotkey::from_account(&[2; 32]));
    bench.assert_stops(&pushed, Blamed::not_owner, &["ai.reax.engine.hotkey"]);

    bench.hotkey = None;
    let bytes: usize = image.layers.iter().map(|layer| layer.blob.len()).sum();
    bench.rules.max_compressed_bytes = bytes as u64 - 1;
    bench.assert_stops(&pushed, Blamed::miner, &["compressed"]);
    let own_layer = sha256(&image.layers[1].blob);
    assert!(!bench.registry.has_served(&own_layer));

    bench.rules.max_compressed_bytes += 1;
    assert!(bench.admit(&pushed).is_ok() && bench.registry.has_served(&own_layer));
}

#[test]
fn a_registry_that_is_not_allowed_is_the_miners_fault() {
    let Some(mut bench) = Bench::start() else {
        return;
    };
    bench.rules.registries = vec!["registry.invalid".into()];
    bench.assert_stops(
        &bench.push(&bench.engine()),
        Blamed::miner,
        &["registry.invalid"],
    );
    assert_eq!(
        bench.reference().unwrap_err().fault,
        reax_rules::Fault::Host
    );
}

#[test]
fn a_layer_cannot_pass_for_a_references_by_claiming_its_diff_id() {
    let Some(bench) = Bench::start() else { return };
    let mut image = ImageBuilder::new().files(&[("/other", b"1")]);
    image.layers[0]
        .diff_id
        .clone_from(&bench.base.layers[0].diff_id);
    bench.assert_stops(
        &bench.push(&image),
        Blamed::miner,
        &["not the one in the config"],
    );
}

#[test]
fn a_manifest_that_could_send_docker_to_other_content_is_refused() {
    let Some(bench) = Bench::start() else { return };
    let manifest = bench.engine().manifest(&bench.registry, "odd");
    let mut foreign = manifest.clone();
    let mut twofold = manifest.clone();
    foreign["layers"][1]["urls"] = json!([format!("http://{}/layer", bench.registry.host)]);
    twofold["LAYERS"] = manifest["layers"].clone();
    for (manifest, word) in [(foreign, "outside the registry"), (twofold, "LAYERS")] {
        bench.assert_stops(
            &bench.registry.push_manifest("odd", &manifest),
            Blamed::miner,
            &[word],
        );
    }
}

#[test]
fn an_image_with_a_pipe_is_refused_by_the_screen_and_docker_never_meets_it() {
    let Some(bench) = Bench::start() else { return };
    let image = bench.push(&bench.engine().pipe("etc/passwd"));
    bench.assert_stops(&image, Blamed::miner, &["a pipe", "/etc/passwd"]);
}

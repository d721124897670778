//! `review` and `correct` on the engine track, and `--source`.

use std::fs;

use reax_rules::{Hotkey, ImageRef};
use serde_json::{Value, json};

use super::*;
use crate::support::arena::{Arena, KERNEL};
use crate::support::engines::Bench;

/// UID 2 has just been crowned with this image.
pub fn an_award_waits_for_its_source_and_a_title_can_be_corrected(
    mut arena: Arena,
    image: &ImageRef,
) {
    arena.site.make_owner_key();
    let site = &arena.site;
    let digest = format!("sha256:{}", image.digest.as_str());
    site.set_time(arena.clock.now());
    let mut sign = site.worker();
    sign.args([
        "approve",
        "sign",
        "--key",
        "owner.pem",
        "--track",
        "cpu",
        "--approvals",
        "approvals.json",
    ]);
    sign.args([
        "--hotkey",
        Hotkey::from_account(&[2; 32]).as_str(),
        "--submission",
        &digest,
    ]);
    run(sign.current_dir(site.path(""))).expect(0, "");

    let running = site.start();
    assert_eq!(
        running.get("/v1/reviews")["items"][0]["status"],
        "source_unchecked"
    );
    assert_eq!(
        running.get("/v1/remote/approvals.json")["approvals"],
        json!([])
    );
    assert!(
        running
            .text("/?q=2")
            .contains("held until the owner has checked its source")
    );
    site.owner(&format!("review clear {digest}"), "fine")
        .expect(1, "until its source is marked as checked");
    site.owner("review", "").says("needs a closer look");
    site.owner(&format!("review source-checked {digest}"), "it rebuilds")
        .expect(0, "")
        .says("UID 2");
    running.wait_for("/v1/shares", |shares| {
        shares["paid"][0]["reason"] == "champion"
    });
    running.wait_for("/v1/remote/approvals.json", |file| {
        file["approvals"][0].is_object()
    });

    site.owner("correct void 2", "the host was busy")
        .expect(0, "")
        .says("loses session 2");
    site.owner("correct void 2", "so it was then")
        .expect(1, "a title needs a result");
    site.owner("correct redecide engine", "one session is not enough")
        .expect(0, "");
    running.wait_for("/v1/state", |state| state["engine"]["champion"].is_null());
    assert_eq!(site.verify(&running)["corrections"], 2);
}

#[test]
fn an_image_is_listed_with_its_evidence_and_its_source_and_a_strike_can_be_lifted() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let elf = |name: &str| [b"\x7fELF", name.as_bytes()].concat();
    let ops = elf("ops");
    let closed = elf("closed");
    let tool = elf("tool");
    let files: [(&str, &[u8]); 8] = [
        ("/opt/python3x/run.py", b"hidden()"),
        ("/app/libops.so.1", &ops),
        ("/app/closed.cubin", &closed),
        ("/app/bin/tool", &tool),
        ("/app/eng/serve.py", b"fast()"),
        ("/app/eng/same.py", b"same()"),
        ("/app/eng/secret.py", b"secret()"),
        ("/app/taken.cu", &KERNEL),
    ];
    let image = arena
        .base
        .clone()
        .entrypoint(&["/engine", "honest", "1"])
        .label("hotkey", Hotkey::from_account(&[2; 32]).as_str());
    let original = arena.push(1, "/app/kernel.cu");
    let image = image.files(&files).push(&arena.registry, "e");
    arena.commit(1, &original);
    arena.commit(2, &image);
    let site = &arena.site;
    fs::create_dir_all(site.path("source/eng")).unwrap();
    let source: [(_, &[u8]); 5] = [
        ("ops.cu", b"x"),
        ("closed.h", b"x"),
        ("eng/serve.py", b"slow()"),
        ("eng/same.py", b"same()"),
        ("taken.cu", &KERNEL),
    ];
    for (name, text) in source {
        fs::write(site.path("source").join(name), text).unwrap();
    }
    site.set_time(arena.clock.now());
    let running = site.start();
    running.wait_for("/v1/reviews", |reviews| reviews["total"] == 2);

    let cases = site.owner("review --json", "").json();
    assert_eq!(
        [
            &cases[0]["ready"],
            &cases[1]["ready"],
            &cases[0]["review"]["matter"]
        ],
        [&json!(true), &json!(false), &json!("first_run")]
    );
    site.owner("review --source source", "")
        .expect(2, "name its entry");
    site.owner("review 2 --source nowhere", "")
        .expect(2, "cannot read the source nowhere");
    let listing = site
        .owner("review 2 --source source", "")
        .expect(0, "")
        .says(r#"1 with UID 1, undeclared: "/app/taken.cu""#)
        .stdout;
    let found: Vec<_> = listing
        .lines()
        .filter_map(|line| line.strip_prefix("! source"))
        .map(str::trim)
        .collect();
    assert_eq!(
        found,
        [
            "the source has no licence file at its top",
            r#""/app/bin/tool" has no source of the same name"#,
            r#""/app/closed.cubin" has no source of the same name"#,
            r#""/app/eng/secret.py" is not in the source"#,
            r#""/app/eng/serve.py" differs from the source's "eng/serve.py""#,
            r#"code files under "/opt/python3x" that pass for a package's: 1"#,
        ]
    );

    fs::write(site.path("source/LICENSE"), "MIT").unwrap();
    let preview = Bench::live();
    let mut command = preview.pair(&arena.reference.to_string(), &image.to_string());
    command
        .args(["--strict", "--registries", &arena.registry.host, "--source"])
        .arg(site.path("source"));
    let line: Value = run(&mut command)
        .expect(1, "differs from the source's")
        .json();
    let kinds: Vec<_> = line["source"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| &finding["finding"])
        .collect();
    assert_eq!(
        kinds,
        [
            "native_without_source",
            "native_without_source",
            "unpublished",
            "differs",
            "packaged"
        ]
    );

    site.owner("review hold 1", "its README is missing")
        .expect(0, "");
    running.wait_for("/v1/entries/1", |entry| {
        entry["review"]["detail"]
            .as_str()
            .unwrap()
            .ends_with("README is missing")
    });
    arena.mark("REVIEWED", original.digest.as_str(), "");
    let cycle = running.get("/v1/state")["updated"].clone();
    let cycle = running.wait_for("/v1/state", |state| state["updated"] != cycle)["updated"].clone();
    running.wait_for("/v1/state", |state| state["updated"] != cycle);
    assert_eq!(
        running.get("/v1/entries/1")["review"]["status"],
        "held",
        "a marker ends no hold"
    );
    site.owner("review clear 1", "found it").expect(0, "");
    running.wait_for("/v1/entries/1", |entry| entry["review"].is_null());
    site.owner("review reject 1 --copy", "not its own")
        .expect(0, "");
    assert_eq!(running.wait_for_status(1, "copy")["strikes"], 1);

    arena.mark("COPY", image.digest.as_str(), "UID 1's kernel");
    running.wait_for_status(2, "copy");
    site.owner("correct requeue 2", "why")
        .expect(1, "lift that");
    site.owner("correct lift-strike 2", "both took it from a library")
        .expect(0, "");
    assert_eq!(running.wait_for_status(2, "awaiting_review")["strikes"], 0);
    assert!(
        site.path(&format!(
            "review/engines/COPY/{}.done",
            image.digest.as_str()
        ))
        .exists()
    );
    assert_eq!(site.verify(&running)["corrections"], 1);
}

//! The real worker takes engine images from a commitment to a title.

use std::fs;

use reax_rules::Hotkey;
use serde_json::{Value, json};

use crate::support::arena::Arena;
use crate::support::run;

#[test]
fn an_image_is_reviewed_measured_across_a_restart_confirmed_and_crowned() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let image = arena.push(2, "/app/kernel.cu");
    arena.commit(1, &image);
    arena.commit(2, &image);
    arena.site.cycle(&arena.clock);
    arena.expect(1, "not_owner", "ai.reax.engine.hotkey");
    arena.expect(2, "awaiting_review", "found nothing");
    assert_eq!(arena.registry.pulled(), [""; 0]);

    arena.mark("REVIEWED", image.digest.as_str(), "");
    arena.site.cycle(&arena.clock);
    arena.skip_to_check();
    // A batch opens, then a session, and then the first model runs.
    let has_part = |state: &reax_rules::State| {
        let session = state.engine.session.as_ref();
        session.is_some_and(|session| !session.parts.is_empty())
    };
    assert_eq!(arena.abstentions_until(has_part), "");
    let session = arena.site.store().state().unwrap().engine.session.unwrap();
    assert_eq!(arena.expect(2, "measuring", "")["sessions"], json!([]));

    arena.site.cycle(&arena.clock);
    let entry = arena.expect(2, "confirmed", "14:30");
    assert_eq!(entry["sessions"].as_array().unwrap().len(), 2);
    assert_eq!(
        entry["sessions"][0]["parts"][0]["score"],
        session.parts[0].ratios.estimate().score
    );
    assert_eq!(entry["sessions"][1]["parts"][1]["max_distance"], 0.0);
    assert_eq!(arena.registry.pulled(), [arena.reference.to_string()]);

    let (_, slot) = arena
        .site
        .store()
        .state()
        .unwrap()
        .engine
        .confirmed()
        .unwrap();
    arena.clock.skip_to(slot);
    arena.site.cycle(&arena.clock);
    let view = arena.view();
    assert_eq!(
        (&view["champion"]["uid"], &view["champion"]["score"]),
        (&json!(2), &entry["score"])
    );
    let table = run(&mut arena.site.command(&["status"]))
        .expect(0, "")
        .stdout;
    assert!(
        table.contains("Engine track cpu: the champion is UID 2"),
        "{table}"
    );
    // A title takes long to win, so the tests that need one go on from here.
    crate::week::engines::an_award_waits_for_its_source_and_a_title_can_be_corrected(arena, &image);
}

#[test]
fn undeclared_reuse_is_shown_to_the_review_and_a_second_copy_pauses_the_hotkey() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let original = arena.push(1, "/app/kernel.cu");
    let copy = arena.push(2, "/opt/mine\x1b.cu");
    arena.commit(1, &original);
    arena.commit(2, &copy);
    arena.site.cycle(&arena.clock);
    let entry = arena.expect(2, "awaiting_review", r#"1, such as "/opt/mine\u{1b}.cu""#);
    assert_eq!(entry["parents"][0]["image"], original.to_string());
    assert_eq!(
        arena.expect(1, "awaiting_review", "found nothing")["parents"],
        json!([])
    );

    arena.mark("COPY", copy.digest.as_str(), "\u{feff}UID 1's kernel\r\n");
    arena.mark("REVIEWED", copy.digest.as_str(), "");
    let again = arena.push(2, "/opt/other.cu");
    arena.mark("COPY", again.digest.as_str(), "");
    arena.site.cycle(&arena.clock);
    let entry = arena.expect(2, "copy", "");
    assert_eq!(
        (&entry["detail"], &entry["paused_until"]),
        (&json!("UID 1's kernel"), &Value::Null)
    );

    arena.commit(2, &again);
    arena.site.cycle(&arena.clock);
    arena.site.cycle(&arena.clock);
    arena.commit(2, &arena.push(2, "/opt/third.cu"));
    arena.site.cycle(&arena.clock);
    assert_eq!(arena.expect(2, "paused", "copy strikes")["strikes"], 2);

    arena.mark("COPY", "typo", "");
    assert!(arena.abstentions().contains("\"typo\" is not a digest"));
}

#[test]
fn a_host_fault_costs_nothing_and_a_missing_image_ends_in_a_review() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let image = arena.push(1, "/app/kernel.cu");
    arena.commit(1, &image);
    fs::rename(arena.site.path("engines/weights"), arena.site.path("away")).unwrap();
    assert!(
        arena
            .abstentions()
            .contains("cannot read a pinned snapshot")
    );
    assert!(!arena.view().to_string().contains("snapshot"));
    fs::rename(arena.site.path("away"), arena.site.path("engines/weights")).unwrap();

    let mut missing = image.clone();
    missing.digest = "0".repeat(64).try_into().unwrap();
    arena.commit(2, &missing);
    arena.site.cycle(&arena.clock);
    for _ in 0..2 {
        arena
            .clock
            .skip_to(arena.clock.now() + jiff::SignedDuration::from_mins(10));
        arena.site.cycle(&arena.clock);
    }
    arena.expect(1, "awaiting_review", "found nothing");
    arena.expect(2, "awaiting_review", "3 tries failed");

    arena.mark("RETRY", missing.digest.as_str(), "");
    arena.site.cycle(&arena.clock);
    let failures = |entry: &reax_rules::engine::Entry| entry.failures.len();
    let state = arena.site.store().state().unwrap();
    assert_eq!(
        state
            .engine
            .entries
            .values()
            .map(failures)
            .collect::<Vec<_>>(),
        [0, 1]
    );
    let used = format!("review/engines/RETRY/{}.done", missing.digest.as_str());
    assert!(arena.site.path(&used).exists());
}

#[test]
fn files_of_packages_and_common_layers_make_no_parent_and_the_reviewer_gets_the_rest() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let [distro, library, stolen, credited] = [b'd', b'l', b's', b'c'].map(|byte| [byte; 300]);
    let base = arena.base.clone().files(&[("/opt/toolkit/nvcc", &distro)]);
    let title = json!({"track": "cpu", "common_layers": [base.layers[1].diff_id]});
    arena
        .site
        .set_rule("engine", "title", toml::Value::try_from(title).unwrap());
    let image = |uid, files: &[(&str, &[u8])]| {
        let package: [(&str, &[u8]); 2] = [
            ("/usr/lib/libz.so", &library),
            ("/var/lib/dpkg/info/z.list", b"/usr/lib/libz.so\n"),
        ];
        let hotkey = Hotkey::from_account(&[uid; 32]);
        base.clone()
            .label("hotkey", hotkey.as_str())
            .files(&package)
            .files(files)
    };
    let original =
        image(1, &[("/app/a.cu", &stolen), ("/app/b.cu", &credited)]).push(&arena.registry, "e");
    let label = json!([{"uid": 1, "digest": original.digest.as_str(), "files": ["/theirs/"]}]);
    let forged = ("/var/lib/dpkg/info/forged.list", &b"/usr/lib/a.cu\n"[..]);
    let copy = image(
        2,
        &[
            ("/usr/lib/a.cu", &stolen),
            ("/theirs/b.cu", &credited),
            forged,
        ],
    );
    let copy = copy
        .label("parents", &label.to_string())
        .push(&arena.registry, "e");
    arena.commit(1, &original);
    arena.commit(2, &copy);
    arena.site.cycle(&arena.clock);
    assert_eq!(
        arena.expect(2, "awaiting_review", r#"1, such as "/usr/lib/a.cu""#)["strikes"],
        0
    );

    let list = arena.site.path(&format!(
        "review/engines/shared/{}.jsonl",
        copy.digest.as_str()
    ));
    let line = |usage, path| json!({"use": usage, "path": path, "uid": 1, "image": original});
    let expected = format!(
        "{}\n{}\n",
        line("declared", "/theirs/b.cu"),
        line("undeclared", "/usr/lib/a.cu")
    );
    assert_eq!(fs::read_to_string(list).unwrap(), expected);
}

//! What survives when the worker is killed in a draw.

use std::fs;

use reax_rules::model::SandboxKind;
use reax_worker::config::paths;

use crate::support::*;

#[test]
fn a_worker_killed_in_a_draw_resumes_it_and_leaves_nothing_behind() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        site.misbehave("moody.sh");
        site.enter(1, "expert");
        let hang = site.enter(2, "expert").join("hang.json");
        fs::write(&hang, "{}").unwrap();
        let owner = paths::container_label(&site.config());

        let mut running = site.start();
        running.wait_for_log("miner/uid1@abababababababababababababababababababab answered");
        if kind == SandboxKind::Docker {
            eventually("a container", || containers(&owner).pop());
        }
        drop(running);
        let drawn = site.items_of(1);
        assert!(site.store().usage().unwrap().is_empty());

        fs::remove_file(hang).unwrap();
        let snapshot = fs::read_to_string(site.path("commitments.json")).unwrap();
        let on_another_block = snapshot.replace("0x0101", "0x0202");
        assert_ne!(snapshot, on_another_block);
        fs::write(site.path("commitments.json"), on_another_block).unwrap();
        let log = site.run_once().expect(0, "resuming draw 1").stderr;
        assert_eq!(
            log.matches("answered in").count(),
            1,
            "stored answers are reused: {log}"
        );
        assert_eq!(
            (site.status()["draws"].as_u64(), site.items_of(1)),
            (Some(1), drawn)
        );
        assert_eq!(site.entry(2)["status"], "pending_confirm");
        assert!(
            site.store()
                .usage()
                .unwrap()
                .values()
                .all(|item| item.count == 1)
        );
        assert!(kind == SandboxKind::Process || containers(&owner).is_empty());
    }
}

#[test]
fn a_draw_is_spent_even_if_all_who_saw_it_withdraw_before_the_restart() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    fs::write(site.enter(1, "expert").join("hang.json"), "{}").unwrap();
    site.start().wait_for_log("answered in");
    site.withdraw(1);
    site.run_once().expect(0, "resuming draw 1");
    assert_eq!(site.item_uses(), 100);
}

#[test]
fn a_restart_buys_a_failed_model_no_second_try() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    let crash = site.enter(1, "expert").join("crash.json");
    site.enter(2, "expert");
    let hang = site.enter(3, "expert").join("hang.json");
    for mood in [&crash, &hang] {
        fs::write(mood, "{}").unwrap();
    }
    site.start()
        .wait_for_log(&format!("{} answered", model_ref("uid2")));

    for mood in [crash, hang] {
        fs::remove_file(mood).unwrap();
    }
    site.run_once().expect(0, "resuming draw 1");
    assert_eq!(
        [1, 3].map(|uid| site.entry(uid)["status"].clone()),
        ["queued", "pending_confirm"]
    );
}

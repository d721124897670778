//! A block number that is far too high, in a snapshot file or in one of its rows.

use std::fs;

use reax_rules::model::{EntryId, SandboxKind};
use serde_json::json;

use super::{assert_doctor_fails, edit_snapshot};
use crate::support::mock_node::{BLOCK, MockNode, raw};
use crate::support::*;

fn set_block(site: &Site, block: u64) {
    edit_snapshot(site, |snapshot| snapshot["block"] = json!(block));
}

#[test]
fn a_mistyped_block_heals_once_the_file_is_right_and_an_old_file_is_still_refused() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "novice");
    site.run_once().expect(0, "");
    let old = fs::read(site.path("commitments.json")).unwrap();
    site.enter(2, "expert");
    set_block(&site, 10_000_000);
    site.run_once().expect(0, "UID 2 is pending_confirm");
    let mistyped = fs::read(site.path("commitments.json")).unwrap();

    fs::write(site.path("commitments.json"), old).unwrap();
    site.run_once().expect(3, "supply a newer one");
    fs::write(site.path("commitments.json"), mistyped).unwrap();
    set_block(&site, 999);
    site.run_once().expect(3, "supply a newer one");
    set_block(&site, 1001);
    site.run_once().expect(0, "set back to 1001");
    let state = site.store().state().unwrap();
    let entry = &state.model.entries[&EntryId(2)];
    assert_eq!(entry.first_seen.duration_since(entry.made).as_hours(), 3);
    assert_eq!(site.verify(&site.start())["slips"], 1);
    set_block(&site, 1000);
    site.run_once().expect(3, "block 1001 was seen");
}

#[test]
fn a_correction_that_could_be_an_old_file_names_the_command_that_confirms_it() {
    let site = Site::new(SandboxKind::Process);
    set_block(&site, 9000);
    site.run_once().expect(0, "");
    set_block(&site, 1000);
    let command = "reax-worker confirm block 1000";
    site.run_once().expect(3, command);
    assert_doctor_fails(&site, "chain", command);
    site.owner("confirm block 10000", "")
        .expect(1, "of block 1000");
    site.owner("confirm block 1000", "").expect(0, "");
    site.run_once().expect(0, "set back to 1000");
    set_block(&site, 2000);
    site.run_once().expect(0, "");
    set_block(&site, 1000);
    site.run_once().expect(3, "block 2000 was seen");
}

#[test]
fn a_mistyped_row_is_refused_or_gets_its_right_block_later() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    let run_with_row = |block: u64| {
        edit_snapshot(&site, |file| file["commitments"][0]["block"] = json!(block));
        site.run_once()
    };
    run_with_row(10_000_000).expect(3, "UID 1 has block 10000000");
    run_with_row(900).expect(0, "");
    run_with_row(90).expect(0, "dates from block 90");
    let state = site.store().state().unwrap();
    assert_eq!(state.model.entries[&EntryId(1)].commitment.block, 90);
}

#[test]
fn a_node_corrects_the_block_of_a_mistyped_file() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    set_block(&site, 94_600_000);
    site.run_once().expect(0, "");
    let node = MockNode::with_uids(2);
    node.change(|node| node.commit(1, &[raw(model_ref("uid1").commitment_text())]));
    site.set("chain", "endpoints", vec![node.url.as_str()]);
    site.run_once().expect(0, &format!("set back to {BLOCK}"));
    assert_eq!(site.entry(1)["status"], "pending_confirm");
}

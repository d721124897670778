//! Generated items beside a real chain.

use std::fs;

use reax_rules::model::SandboxKind;
use sealed_pools::{GenerateOptions, PoolPaths, generate_pool};

use super::{assert_doctor_fails, diagnosis};
use crate::support::mock_node::{MockNode, raw};
use crate::support::*;

const REMEDY: &str = "set `trial = true` under [worker]";

/// The rows then stand for private ones, among them the procedural tier `proc_sealed`.
fn remove_marks(paths: &PoolPaths) {
    for path in paths.row_files() {
        let rows = fs::read_to_string(&path).unwrap();
        let rows = rows.replace("generated_cast_", "diary_");
        fs::write(path, rows.replace("\"v4-", "\"v4-own-")).unwrap();
    }
}

#[test]
fn generated_items_are_refused_beside_a_real_chain_unless_it_is_a_trial() {
    let mut site = Site::new(SandboxKind::Process);
    let node = MockNode::with_uids(2);
    site.set("chain", "endpoints", vec![node.url.as_str()]);
    site.run_once().expect(0, "");
    site.set("worker", "trial", false);
    site.run_once().expect(1, REMEDY);
    assert_doctor_fails(&site, "pool", REMEDY);
    site.owner("run --once --engine", "").expect(0, "");

    let own = site.config().pool_paths();
    remove_marks(&own);
    assert!(diagnosis(&site, "pool").starts_with("ok"));
    let size = GenerateOptions {
        items_per_type: 40,
        v4_items: 100,
        seed: Some(8),
    };
    let next = generate_pool(&site.path("next"), &size).unwrap();
    let activate = "pool activate --dir next --at now --dry-run";
    site.owner(activate, "").expect(1, REMEDY);
    for file in ["v51.N.jsonl", "generalist/sealed/sealed.jsonl"] {
        let add = format!("pool add next/{file}");
        site.owner(&add, "").expect(1, REMEDY);
    }

    // One row is added by hand while the worker runs.
    let mut running = site.start();
    let [rows, generated] =
        [&own, &next].map(|paths| fs::read_to_string(&paths.row_files()[0]).unwrap());
    let row = generated.lines().next().unwrap();
    fs::write(&own.row_files()[0], rows + row).unwrap();
    Site::package(1, "expert", &site.model_dir("entry"));
    node.change(|node| node.commit(1, &[raw(model_ref("entry").commitment_text())]));
    running.wait_for_log(REMEDY);
    assert_eq!(site.status()["draws"], 0);

    remove_marks(&next);
    site.owner(activate, "").expect(0, "");
}

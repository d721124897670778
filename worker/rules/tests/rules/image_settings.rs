//! An image's labels, and the static check of its settings.

use reax_rules::Hotkey;
use reax_rules::engine::labels::{LabelError, ListDefect};
use reax_rules::engine::static_check::Settings;
use reax_rules::engine::{EngineRules, Notes, labels};
use serde_json::{Value, json};

fn findings(change: fn(&mut Settings)) -> Vec<String> {
    let mut settings = Settings {
        os: "linux".into(),
        architecture: "arm64".into(),
        env: vec!["LD_LIBRARY_PATH=/libs".into()],
        argv: vec!["/engine".into()],
        ..Settings::default()
    };
    change(&mut settings);
    settings.findings(&mut Notes::default())
}

#[test]
fn each_forbidden_setting_is_one_finding() {
    assert!(findings(|settings| settings.user = "rooted:100".into()).is_empty());
    let changes: [fn(&mut Settings); 12] = [
        |settings| settings.user = "root".into(),
        |settings| settings.user = "10002:00".into(),
        |settings| settings.ports.push("80/tcp".into()),
        |settings| settings.volumes.push("/x".into()),
        |settings| settings.argv.clear(),
        |settings| settings.os = "windows".into(),
        |settings| settings.architecture = "riscv64".into(),
        |settings| settings.env.push("LD_AUDIT=".into()),
        |settings| settings.env.push("Https_Proxy=x".into()),
        |settings| settings.env.push("FLAGS=--CAP_ADD".into()),
        |settings| settings.argv.extend(["--network".into(), "host".into()]),
        |settings| {
            settings
                .labels
                .extend([("needs".into(), "Sys_Admin".into())])
        },
    ];
    for (place, change) in changes.into_iter().enumerate() {
        assert_eq!(findings(change).len(), 1, "{place}");
    }
}

#[test]
fn models_are_declared_in_any_case_and_come_in_the_tracks_order() {
    let track = EngineRules::default().all_tracks().pop().unwrap();
    assert_eq!(
        track.declared(Some("Mammoth , blink,blink")).unwrap(),
        ["blink", "mammoth"]
    );
    assert_eq!(track.declared(None).unwrap().len(), 5);
    assert_eq!(track.declared(Some(" ALL")), track.declared(None));
    for label in [
        "",
        "blink,",
        "all,blink",
        "plumb",
        &format!("blink{:252}", ""),
    ] {
        assert!(track.declared(Some(label)).is_err(), "{label}");
    }
}

#[test]
fn parents_may_have_16_uids_and_no_defect() {
    let parent =
        |uid: Value, files: Value| json!({ "uid": uid, "digest": "ab".repeat(32), "files": files });
    let parse = |parents: Vec<Value>| labels::parents(Some(&json!(parents).to_string()));
    let many = |uids| {
        (0..20)
            .map(|n| parent(json!(n % uids), json!(["/a..b/"])))
            .collect()
    };
    assert_eq!(parse(many(16)).unwrap().len(), 20);
    assert_eq!(
        parse(many(17)),
        Err(LabelError::Parents(ListDefect::TooManyUids(17)))
    );
    assert!(parse(vec![parent(json!(-1), json!(["/a"]))]).is_err());
    let long = json!([format!("/{}", "a".repeat(128 << 10))]);
    for files in [
        json!([]),
        json!(["a"]),
        json!(["/a/../b"]),
        json!(vec!["/a"; 2001]),
        long,
    ] {
        assert!(parse(vec![parent(json!(1), files)]).is_err());
    }
    let mut deep = parent(json!(1), json!(["/a"]));
    deep["note"] = json!([[[]]]);
    assert!(matches!(
        parse(vec![deep]),
        Err(LabelError::Parents(ListDefect::TooDeep { .. }))
    ));
}

#[test]
fn a_proof_of_ownership_needs_64_bytes_of_signature() {
    let parse = |signature: String| {
        let digest = "ab".repeat(32);
        let hotkey = Hotkey::from_account(&[1; 32]);
        let proof =
            json!({ "parent_digest": digest, "parent_hotkey": hotkey, "signature": signature });
        labels::ownership(Some(&json!([proof]).to_string()))
    };
    assert_eq!(
        parse(format!("0x{}", "CD".repeat(64))).unwrap()[0].signature,
        "cd".repeat(64)
    );
    assert!(parse("cd".repeat(63)).is_err() && parse("zz".repeat(64)).is_err());
}

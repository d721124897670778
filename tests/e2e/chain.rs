//! Reading commitments and the metagraph from a node.

mod audit;
mod failures;
mod file;
mod limits;

use parity_scale_codec::Encode;
use reax_common::text::error_chain;
use reax_rules::model::SandboxKind;
use reax_rules::{Hotkey, Metagraph, Submission};
use reax_worker::chain::{ChainSettings, Snapshot, open_chain};

use crate::support::mock_node::*;
use crate::support::*;

fn settings(endpoints: &[&str]) -> ChainSettings {
    let endpoints = endpoints
        .iter()
        .map(|url| url.to_string().try_into().unwrap())
        .collect();
    ChainSettings {
        endpoints,
        ..ChainSettings::default()
    }
}

fn read(settings: &ChainSettings) -> Result<Snapshot, String> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime
        .block_on(open_chain(settings).snapshot())
        .map_err(|error| error_chain(&error))
}

/// With the UIDs whose commitments are void.
fn metagraph(node: &MockNode) -> (Metagraph, Vec<u16>) {
    let (metagraph, ignored) = read(&settings(&[&node.url])).unwrap().metagraph();
    (metagraph, ignored.into_iter().map(|(uid, _)| uid).collect())
}

fn entered(metagraph: &Metagraph) -> Vec<(u16, String)> {
    let name = |model: &reax_rules::ModelRef| model.repo.name().to_owned();
    metagraph
        .neurons
        .iter()
        .filter_map(|neuron| Some((neuron.uid, name(neuron.model()?))))
        .collect()
}

fn text(name: &str) -> String {
    model_ref(name).commitment_text()
}

#[test]
fn known_storage_keys_and_values_give_their_neuron() {
    let hotkey = "54aa5e784ce36d1acce4342dbd6e55cb3976a45ce15fd789b3419b6a1e2f60c1";
    let model = "example-org/model-a@03990ec7284f5b9a9f8ced7d4df22256562c066e";
    let subtensor = |rest: &str| format!("0x658faa385070e074c85bf6b568cf0555{rest}");
    let owner_of = "eca6b7a1fdc9f689184ecb4f359c05184af9f418bd8d10cdeb76c28eb5395c83";
    let commitment_of = "0xca407206ec1ab726b2636c4b145ac287419a60ae8b01e6dcaebd7317e43c69bf";
    let commitment = format!(
        "0000000000000000e23e90000823{}54{}",
        hex::encode("reax-s1/1:s1-fast:0123456789abcdef"),
        hex::encode(format!("reax-spec/1:generalist:{model}")),
    );
    let storage = [
        (subtensor("a1048e9d244171852dfe8db314dc68ca5c00"), "0001"),
        (
            subtensor("9f99a2ce711f3a31b2fc05604c93f1795c000b00"),
            hotkey,
        ),
        (
            subtensor(&format!("{owner_of}{hotkey}")),
            "433333226e12f03c220df780a995389f78c5612a0028654e7461cb392f0ddfd8",
        ),
        (
            subtensor("5306000b65aa58c97bf98ad9f86190495c000b00"),
            "b03e900000000000",
        ),
        (subtensor("b6522cfe03433e9e101a258ee2f580ab5c00"), "201c"),
        (
            subtensor("68b7553499633fe05caf4d8a51aefe5c5c00"),
            "0a1d68c3bc6d514bd22e67c4209efba9200069ee9fdec06dae9e9b745495640e",
        ),
        (
            format!("{commitment_of}5c001da12594d1274ea9{hotkey}"),
            &commitment,
        ),
    ];
    let node = MockNode::with_uids(300);
    node.change(|node| {
        node.storage
            .extend(storage.map(|(key, bytes)| (key, format!("0x{bytes}"))))
    });

    let (metagraph, ignored) = metagraph(&node);
    assert_eq!(
        (metagraph.block, metagraph.immunity_blocks),
        (BLOCK.into(), 7200)
    );
    assert_eq!((metagraph.neurons.len(), ignored), (256, vec![]));
    let owner = metagraph.owner.as_ref().unwrap();
    assert_eq!(
        owner.as_str(),
        "5CHy59izpriscs6bWQckuen2o8XTNwMCvGDxd2Dw7m3qeBsL"
    );
    let neuron = &metagraph.neurons[11];
    assert_eq!(
        neuron.hotkey.as_str(),
        "5DyiVMRcrvnVFwq8ird3Lyg6CfBBLFmCBWcsZxjgvwsE6xLN"
    );
    assert_eq!(
        neuron.coldkey.as_str(),
        "5DapGu955Ywb5yL8BeqYCLndHyfSLzR8cL1pvhfgUF4eZ1cy"
    );
    assert_eq!(
        (neuron.registered_block, neuron.commitment_block),
        (Some(9_453_232), 9_453_282)
    );
    assert_eq!(
        neuron.submission,
        Some(Submission::Model(model.parse().unwrap()))
    );
}

#[test]
fn a_large_subnet_is_read_in_batches_at_one_block() {
    let node = MockNode::with_uids(600);
    node.change(|node| node.commit(599, &[raw(text("last"))]));
    node.change(|node| node.set_age(300));
    let snapshot = read(&settings(&[&node.url])).unwrap();
    let (metagraph, _) = snapshot.metagraph();
    assert!(
        jiff::Timestamp::now()
            .duration_since(metagraph.time.unwrap())
            .as_secs()
            >= 300
    );
    assert_eq!(snapshot.block_hash.as_str(), HEAD);
    assert_eq!(entered(&metagraph), [(599, "last".into())]);
    assert_eq!((metagraph.immunity_blocks, &metagraph.owner), (4096, &None));
    assert!(
        metagraph
            .neurons
            .iter()
            .all(|neuron| neuron.hotkey == Hotkey::from_account(&account(neuron.uid)))
    );
    let calls = node.node.lock().unwrap().calls.clone();
    assert!(calls.len() < 30, "{} calls", calls.len());
}

#[test]
fn each_bad_commitment_voids_only_itself() {
    let node = MockNode::with_uids(12);
    let of_bytes = |bytes: usize| text(&"m".repeat(bytes - text("m").len() + 1));
    let timelock = (134_u8, vec![7_u8; 100], 5_u64).encode();
    node.change(|node| {
        node.commit(1, &[raw(of_bytes(127))]);
        node.commit(2, &[raw(of_bytes(128))]);
        node.commit(3, &[raw([b'x'; 63]), raw([b'x'; 64])]);
        node.commit(4, &[raw([0xff, 0xfe])]);
        node.commit(5, &[vec![200, 1, 2, 3]]);
        node.commit(6, &[raw(text("beside-a-timelock")), timelock]);
        node.commit(7, &[(136_u8, text("big-raw")).encode()]);
        node.commit(8, &[vec![0], raw(text("after-none"))]);
        node.commit(9, &[raw(text("torn"))[..50].to_vec()]);
        node.commit(10, &[]);
    });
    let (metagraph, ignored) = metagraph(&node);
    assert_eq!(
        Vec::from_iter(entered(&metagraph).iter().map(|entry| entry.0)),
        [1, 2]
    );
    assert_eq!(
        (ignored, metagraph.neurons.len()),
        (Vec::from_iter(3..=9), 12)
    );
}

#[test]
fn the_newest_reveal_counts_from_its_block_unless_a_plain_commitment_stands() {
    let node = MockNode::with_uids(4);
    let reveals = vec![(text("old").encode(), 500_u64), (text("new").encode(), 900)].encode();
    let key = |uid| commitment_key("RevealedCommitments", &account(uid));
    node.change(|node| {
        node.set(key(1), &reveals);
        node.set(key(2), &reveals);
        node.commit(2, &[raw(text("plain"))]);
        node.set(
            key(3),
            vec![(text("no-length").into_bytes(), 900_u64)].encode(),
        );
    });
    let (metagraph, ignored) = metagraph(&node);
    assert_eq!(
        entered(&metagraph),
        [(1, "new".into()), (2, "plain".into())]
    );
    assert_eq!(
        (metagraph.neurons[1].commitment_block, ignored),
        (900, vec![3])
    );
}

#[test]
fn a_worker_follows_the_node_through_an_outage_and_a_prune() {
    let mut site = Site::new(SandboxKind::Process);
    let node = MockNode::with_uids(3);
    Site::package(1, "expert", &site.model_dir("entry"));
    node.change(|node| node.commit(1, &[raw(text("entry"))]));
    site.set(
        "chain",
        "endpoints",
        vec![format!("{}/v1?key=canary", node.url)],
    );
    site.admit();
    assert_eq!(site.entry(1)["detail"], "waiting for its first draw");

    node.change(|node| drop(node.storage.remove(&subnet_key("Keys", &1_u16.encode()))));
    let log = site.run_once().expect(3, "it has no value for Keys").stderr;
    assert!(log.contains(&node.url) && !log.contains("canary"), "{log}");
    assert_eq!(site.entry(1)["status"], "queued");

    // The commitment stays in storage after its hotkey has lost the UID.
    node.change(|node| node.register(1, [77; 32]));
    site.run_once().expect(0, "");
    assert_eq!(site.entry(1)["status"], "withdrawn");
}

#[test]
fn good_fields_of_63_and_64_bytes_are_kept_whether_plain_or_revealed() {
    let serves = |bytes: usize| format!("{:<bytes$}", "reax-s1/1:s1-fast:0123456789abcdef");
    // At 64 bytes SCALE's length prefix grows from one byte to two.
    let reveal = |bytes: &[u8]| vec![(bytes.encode(), 900_u64)].encode();
    let key = |uid| commitment_key("RevealedCommitments", &account(uid));
    let node = MockNode::with_uids(6);
    node.change(|node| {
        node.commit(1, &[raw(serves(63)), raw(text("first"))]);
        node.commit(2, &[raw(serves(64)), raw(text("second"))]);
        node.set(key(3), reveal(serves(63).as_bytes()));
        node.set(key(4), reveal(serves(64).as_bytes()));
        node.set(key(5), reveal(&[0xff; 64]));
    });
    let (metagraph, ignored) = metagraph(&node);
    assert_eq!(
        entered(&metagraph),
        [(1, "first".into()), (2, "second".into())]
    );
    assert_eq!(ignored, [5]);
}

#[test]
fn a_commitment_with_a_field_that_the_chain_has_added_withdraws_nobody() {
    let mut site = Site::new(SandboxKind::Process);
    let node = MockNode::with_uids(4);
    Site::package(1, "expert", &site.model_dir("entry"));
    node.change(|node| {
        node.commit(1, &[raw(text("entry"))]);
        for uid in [2, 3] {
            node.commit(uid, &[raw("reax-s1/1:s1-fast:0123456789abcdef")]);
        }
    });
    site.set("chain", "endpoints", vec![node.url.clone()]);
    site.admit();

    node.change(|node| node.commit(1, &[[raw(text("entry")), vec![0; 8]].concat()]));
    let (chain, ignored) = metagraph(&node);
    assert_eq!((entered(&chain).len(), ignored), (1, vec![]));
    site.admit();
    assert_eq!(site.entry(1)["detail"], "waiting for its first draw");

    node.change(|node| node.commit(1, &[raw(text("entry"))[..50].to_vec()]));
    site.admit();
    assert_eq!(site.entry(1)["detail"], "waiting for its first draw");
}

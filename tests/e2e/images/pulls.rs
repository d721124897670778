//! Which image is pulled, and which is kept.

use super::*;
use crate::support::image_builder::{ARCHITECTURE, MANIFEST};

#[test]
fn an_index_gives_this_platforms_image() {
    let Some(bench) = Bench::start() else { return };
    let member = |image: ImageBuilder, os: &str, architecture: &str| {
        let manifest = image.manifest(&bench.registry, "multi");
        let digest = bench.registry.push_manifest("multi", &manifest).digest;
        let digest = format!("sha256:{}", digest.as_str());
        let size = manifest.to_string().len();
        let platform = json!({ "os": os, "architecture": architecture });
        json!({ "mediaType": MANIFEST, "digest": digest, "size": size, "platform": platform })
    };
    let index = |members: &[_]| {
        let kind = "application/vnd.oci.image.index.v1+json";
        let index = json!({ "schemaVersion": 2, "mediaType": kind, "manifests": members });
        bench.registry.push_manifest("multi", &index)
    };
    let attestation = member(
        ImageBuilder::new().files(&[("/a.pt", b"")]),
        "unknown",
        "unknown",
    );
    let members = [attestation, member(bench.engine(), "linux", ARCHITECTURE)];
    assert_eq!(
        paths(&bench.admit(&index(&members)).unwrap()),
        ["/app/serve.py"]
    );
    assert!(bench.registry.pulled().is_empty());
    bench.assert_stops(
        &index(&members[..1]),
        Blamed::miner,
        &["no image for linux/"],
    );
}

#[test]
fn a_reference_and_an_image_that_was_there_are_kept() {
    let Some(bench) = Bench::start() else { return };
    let as_candidate = bench.admit(&bench.track.models[0].reference).unwrap().id;
    assert!(docker_has(&as_candidate));
    assert_eq!(bench.reference(), Ok(as_candidate));

    let loaded = bench.engine().load();
    let id = bench.admit(&bench.push(&bench.engine())).unwrap().id;
    assert!(docker_has(&id) && docker_has(loaded.0.digest.as_str()));
}

#[test]
fn without_pulling_a_local_image_is_found_by_its_id_or_repo_digest_and_screened() {
    let Some(mut bench) = Bench::with(SandboxSettings::default()) else {
        return;
    };
    // `docker save` writes a repeated layer as a link.
    let image = bench.engine().files(&[("/app/serve.py", b"serve()")]);
    let loaded = image.load();
    let pushed = bench.push(&bench.engine());
    bench.rules.registries.push("docker.io".into());
    bench.pull = false;
    bench.assert_stops(&pushed, Blamed::unknown, &["pulling is off"]);
    bench.assert_stops(&loaded.0, Blamed::miner, &["site.pth", "not at hand"]);
    assert_eq!(
        bench.reference().unwrap_err().fault,
        reax_rules::Fault::Host
    );

    for name in [&pushed, &bench.track.models[0].reference] {
        run(Command::new("docker").args(["pull", &name.to_string()])).expect(0, "");
    }
    bench.registry.stop();
    for name in [&loaded.0, &pushed] {
        let candidate = bench.admit(name).unwrap();
        assert_eq!(paths(&candidate), ["/app/serve.py"]);
        assert!(docker_has(&{ candidate }.id));
    }
    let deleted = image
        .files(&[("/w.pt", b"1")])
        .files(&[("/.wh.w.pt", b"")])
        .load();
    bench.assert_stops(&deleted.0, Blamed::miner, &["/w.pt"]);
}

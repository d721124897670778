//! `review` on an engine's image, and the rebuild of its native files with a real C compiler.

use std::collections::BTreeMap;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use reax_jobs::sandbox::image::linked_files;

use crate::support::arena::Arena;
use crate::support::image_builder::ImageBuilder;
use crate::support::*;

const CODE: &str = "int scale(int value) { return 3 * value; }\n";
const BUILD: &str = "cc -O2 -ffreestanding -fPIC -c ops.c && ld -shared -o libops.so ops.o";
const README: &[u8] = b"The source is [here](https://example.org/miner/engine).";

/// This machine's compiler, with a shell that can open a socket.
fn toolchain() -> ImageBuilder {
    let path_of = |line: &str| {
        PathBuf::from(
            run(Command::new("sh").args(["-c", line]))
                .expect(0, "")
                .stdout
                .trim(),
        )
    };
    let mut files = BTreeMap::new();
    let programs = ["cc", "as", "ld", "tar", "cp"].map(|name| (name, format!("command -v {name}")));
    let others = [
        ("sh", "command -v bash".into()),
        ("cc1", "cc -print-prog-name=cc1".into()),
    ];
    for (name, line) in programs.into_iter().chain(others) {
        let program = path_of(&line);
        for (place, library) in linked_files(&program).unwrap() {
            files.insert(
                place.strip_prefix("root").unwrap().display().to_string(),
                library,
            );
        }
        files.insert(format!("bin/{name}"), program);
    }
    let contents = Vec::from_iter(files.values().map(|path| fs::read(path).unwrap()));
    let files = Vec::from_iter(
        files
            .keys()
            .map(String::as_str)
            .zip(contents.iter().map(Vec::as_slice)),
    );
    ImageBuilder::new()
        .files(&files)
        .env("LD_LIBRARY_PATH", "/libs")
        .env("PATH", "/bin")
}

#[test]
fn a_native_file_passes_only_if_its_published_code_builds_it_byte_for_byte() {
    let Some(mut arena) = Arena::open() else {
        return;
    };
    let source = arena.site.path("source");
    fs::create_dir(&source).unwrap();
    fs::write(source.join("LICENSE"), "MIT").unwrap();
    fs::write(source.join("ops.c"), CODE).unwrap();
    run(Command::new("sh").args(["-c", BUILD]).current_dir(&source)).expect(0, "");
    fs::remove_file(source.join("ops.o")).unwrap();
    let library = fs::read(source.join("libops.so")).unwrap();
    let files = [
        ("/app/libops.so", &*library),
        ("/app/README.md", README),
        ("/etc/libhidden.so", b"\x7fELF"),
    ];
    let image = arena
        .image(1, "honest 1")
        .files(&files)
        .push(&arena.registry, "e");
    arena.commit(1, &image);
    let site = &arena.site;
    site.cycle(&arena.clock);
    site.set_time(arena.clock.now());

    site.owner("review 1", "")
        .says(r#""ai.reax.engine.hotkey" is "5"#)
        .says(r#"https://example.org/miner/engine in "/app/README.md""#)
        .says(&format!(
            r#""/app/libops.so", {} bytes, native"#,
            library.len()
        ));
    site.owner("review 1 --files", "")
        .says(r#"own     "/app/README.md""#);
    site.owner("review 1 --source source", "")
        .says("! rebuild        native files not rebuilt: 1");
    let mark_as_checked =
        |more: &str| site.owner(&format!("review source-checked 1 --dry-run{more}"), "fine");
    mark_as_checked("").expect(1, "no rebuild has given: 1");
    mark_as_checked(" --without-rebuild").expect(1, "pass for a package's: 1");
    mark_as_checked(" --without-rebuild --trust-packages").expect(0, "");

    let loaded = toolchain().load();
    let rebuild_in = |toolchain: &str, line: &str, more: &[&str]| {
        let mut command = site.command(&[
            "review",
            "1",
            "--source",
            "source",
            "--toolchain",
            toolchain,
            "--build",
            line,
        ]);
        run(command.args(more).current_dir(site.path("")))
    };
    let rebuild = |line: &str| rebuild_in(loaded.0.digest.as_str(), line, &[]);
    rebuild_in("absent:1", BUILD, &[]).expect(2, "Docker lacks the toolchain");
    let with_volume = ImageBuilder::new()
        .files(&[("file", b"")])
        .set("Volumes", serde_json::json!({"/data": {}}))
        .load();
    rebuild_in(with_volume.0.digest.as_str(), BUILD, &[]).expect(2, "declares volumes");
    rebuild("cc missing.c").expect(1, "missing.c: No such file");
    rebuild_in(
        loaded.0.digest.as_str(),
        "while :; do :; done",
        &["--build-timeout-s", "1"],
    )
    .expect(1, "took over 1 s");

    // The source has the finished library too, which the build must not be given.
    rebuild(":").says("is not made by the build");
    rebuild(&BUILD.replace("-O2", "-O0")).says(r#"differs from the rebuilt "libops.so""#);
    let escaped = String::from_iter(library.iter().map(|byte| format!("\\x{byte:02x}")));
    fs::write(
        source.join("make.sh"),
        format!("printf '{escaped}' > libops.so"),
    )
    .unwrap();
    rebuild("sh make.sh && [ -s ops.c ]").says("also when the source's code is emptied");
    mark_as_checked("").expect(1, "no rebuild has given");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    rebuild(&format!("echo > /dev/tcp/127.0.0.1/{}", address.port()))
        .expect(1, "Connection refused");
    assert!(listener.accept().is_err() && TcpStream::connect(address).is_ok());
    let is_confined =
        r#"[[ $(</proc/net/dev) != *eth* && $PWD == /opt/ops && $UID != 0 ]] && ! cp ops.c /bin"#;
    let rebuilt = rebuild_in(
        loaded.0.digest.as_str(),
        &format!("{is_confined} && {BUILD}"),
        &["--at", "/opt/ops"],
    );
    let listing = rebuilt
        .expect(0, "")
        .says("came out byte for byte: 1")
        .stdout;
    assert_eq!(listing.matches("! rebuild").count(), 1, "{listing}");
    mark_as_checked(" --trust-packages").expect(0, "");
    assert_eq!(containers(&arena.kept.owner), [""; 0]);
}

//! Starting, loading, overload and stopping.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use reax_protocol::engine::{DECIDE_PATH, TOKEN_HEADER};
use serde_json::json;
use tempfile::TempDir;

use super::noul;
use super::server::{Server, TOKEN, command};
use crate::support::{Model, WEIGHTS, fixture};

/// Its stderr is full, so it stays at "loading" until the stream is read.
fn held_while_loading() -> (Server, UnixStream) {
    let (mut stderr, log) = UnixStream::pair().unwrap();
    stderr.set_nonblocking(true).unwrap();
    while stderr.write(&[0; 4096]).is_ok() {}
    stderr.set_nonblocking(false).unwrap();
    let folder = TempDir::new().unwrap();
    let server = Server::start(&fixture("llama"), folder, |command| {
        command.stderr(OwnedFd::from(stderr))
    });
    (server.until_health_is(503), log)
}

#[test]
fn the_socket_is_open_to_all_and_answers_503_until_the_model_is_loaded() {
    let (server, mut log) = held_while_loading();
    assert_eq!(
        fs::metadata(server.socket()).unwrap().permissions().mode() & 0o777,
        0o666
    );
    assert_eq!(
        server.decide(noul("x")),
        (503, json!({"error": {"message": "warming up"}}))
    );
    thread::spawn(move || io::copy(&mut log, &mut io::sink()));
    let server = server.until_health_is(200);
    assert_eq!(server.health().1, json!({"ok": true, "model": "tiny"}));
    assert_eq!(server.decide(noul("x")).0, 200);
}

#[test]
fn sigterm_stops_it_while_loading_or_serving_and_removes_the_socket() {
    let (loading, _log) = held_while_loading();
    for mut server in [loading, Server::ready(&fixture("llama"))] {
        assert_eq!(server.terminate().code(), Some(0));
        assert!(!server.socket().exists());
    }
}

#[test]
fn a_full_queue_gets_503() {
    let server = Server::ready(&fixture("llama"));
    let head = format!(
        "POST {DECIDE_PATH} HTTP/1.1\r\nHost: engine\r\n{TOKEN_HEADER}: {TOKEN}\r\n\
         Expect: 100-continue\r\nContent-Length: 9\r\n\r\n"
    );
    // The engine asks for a body only once the request has its place in the queue.
    let hold_a_place = |_| {
        let mut stream = UnixStream::connect(server.socket()).unwrap();
        let mut status = [0; 12];
        stream
            .write_all(head.as_bytes())
            .and_then(|()| stream.read_exact(&mut status))
            .unwrap();
        assert_eq!(&status, b"HTTP/1.1 100");
        stream
    };
    let _held: Vec<_> = (0..256).map(hold_a_place).collect();
    let busy = json!({"error": {"message": "too many requests are waiting"}});
    assert_eq!(server.decide(noul("x")), (503, busy));
    assert_eq!(server.health().0, 200);
}

#[test]
fn a_dead_engines_socket_is_replaced_and_a_live_ones_is_not() {
    let folder = TempDir::new().unwrap();
    drop(UnixListener::bind(folder.path().join("engine.sock")).unwrap());
    let server = Server::start(&fixture("llama"), folder, |command| command).until_health_is(200);
    let second = command(&fixture("llama"), server.folder.path())
        .output()
        .unwrap();
    assert_eq!(second.status.code(), Some(3));
    assert_eq!(server.health().0, 200);
}

#[test]
fn a_bad_start_says_why_and_leaves_no_socket() {
    let folder = TempDir::new().unwrap();
    let model = Model::copy("llama").remove(WEIGHTS);
    let cases: [(&[&str], _, _); 5] = [
        (&[], 1, WEIGHTS),
        (&["--token-file", "/dev/null"], 3, "token file"),
        (&["--max-batch", "0"], 2, "--max-batch"),
        (&["--temperature", "nan"], 2, "--temperature"),
        (&["--confine"], 2, "--confine"),
    ];
    for (args, code, reason) in cases {
        let output = command(model.path(), folder.path())
            .args(args)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(reason),
            "{output:?}"
        );
        assert!(!folder.path().join("engine.sock").exists());
    }
}

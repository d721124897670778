//! The API under clients that are slow or silent, and the cost of keeping it current.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use jiff::Timestamp;
use reax_api::{Activity, ApiSettings, Feed, LogCopy, Published, serve};
use reax_rules::model::SandboxKind;
use reax_store::{Access, Journal};
use reax_worker::config::paths;
use reax_worker::owner::standings;
use reax_worker::publish::Publisher;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::support::*;

const LINE_BYTES: usize = 4 << 20;

/// Serves a log of one long line from this process. No connection ever times out.
fn serve_long_log(site: &Site, runtime: &Runtime, max_connections: u32) -> String {
    let config = site.config();
    let mut log = LogCopy::new(&config.dir).unwrap();
    log.push(&format!("\"{}\"", "x".repeat(LINE_BYTES)))
        .unwrap();
    let view = standings(&config, Timestamp::now()).unwrap().view;
    let feed = Feed {
        meters: Default::default(),
        published: watch::channel(Some(Published::new(view, log).into())).1,
        remote: watch::channel(Default::default()).1,
    };
    let settings = ApiSettings {
        max_connections: max_connections.try_into().unwrap(),
        timeout_s: 3600.try_into().unwrap(),
        ..ApiSettings::default()
    };
    runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        serve(listener, feed, &settings, None);
        address
    })
}

/// It has read the first byte of the answer.
fn slow_reader(address: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /v1/log HTTP/1.0\r\n\r\n").unwrap();
    stream.read_exact(&mut [0]).unwrap();
    stream
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once("RssAnon:").unwrap();
    let kib: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
    kib << 10
}

#[test]
fn slow_readers_hold_little_memory_and_still_get_whole_pages() {
    let site = Site::new(SandboxKind::Process);
    let runtime = Runtime::new().unwrap();
    let address = serve_long_log(&site, &runtime, 512);
    let before = resident_bytes();
    let mut readers = Vec::from_iter((0..100).map(|_| slow_reader(&address)));
    assert!(resident_bytes() < before + readers.len() * LINE_BYTES / 8);

    let mut answer = String::new();
    readers[0].read_to_string(&mut answer).unwrap();
    let page: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(page["items"][0].as_str().unwrap().len(), LINE_BYTES);
}

#[test]
fn neither_idle_sockets_nor_slow_readers_keep_out_the_health_check() {
    let site = Site::new(SandboxKind::Process);
    let runtime = Runtime::new().unwrap();
    let address = serve_long_log(&site, &runtime, 32);
    let mut idle = Vec::from_iter((0..40).map(|_| TcpStream::connect(&address).unwrap()));
    assert_eq!(http(&address, "GET", "/healthz").0, 200);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);

    let _readers = Vec::from_iter((0..40).map(|_| slow_reader(&address)));
    assert_eq!(http(&address, "GET", "/healthz").0, 200);
}

#[test]
fn a_later_view_reads_no_run_again() {
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "novice");
    site.run_once().expect(0, "");
    let config = site.config();
    let key = paths::read_signer(&config).unwrap();
    let journal = Journal::open(&config.store_path(), Access::Signing(key.clone())).unwrap();
    let runtime = Runtime::new().unwrap();
    let _inside = runtime.enter();
    let mut publisher = Publisher::start(key, &journal, &config, &Default::default()).unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    serve(
        listener,
        publisher.feed(Default::default()),
        &config.api,
        None,
    );
    let mut publish = |activity| {
        publisher.publish(&journal, &config, Timestamp::now(), activity);
        ["/v1/state", "/v1/results"].map(|path| http(&address, "GET", path).1)
    };

    let [_, first] = publish(Activity::Idle);
    let store = rusqlite::Connection::open(config.store_path()).unwrap();
    store
        .execute("UPDATE runs SET provenance = 'unreadable'", [])
        .unwrap();
    let [state, second] = publish(Activity::Evaluating);
    assert!(state.contains("evaluating") && first.contains("runner_version"));
    assert_eq!(first, second);
}

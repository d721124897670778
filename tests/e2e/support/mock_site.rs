//! A web server on loopback that gives whatever a test has put at a path.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct MockSite {
    pub url: String,
    pages: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    pub requests: Arc<Mutex<Vec<String>>>,
}

pub fn response(status: u16, headers: &[(&str, String)], body: &[u8]) -> Vec<u8> {
    let headers: String = headers
        .iter()
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    let head = format!(
        "HTTP/1.0 {status} X\r\ncontent-length: {}\r\n{headers}\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

impl MockSite {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Self {
            url,
            pages: Arc::default(),
            requests: Arc::default(),
        };
        let served = site.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
                let path = head
                    .first()
                    .and_then(|line| line.split(' ').nth(1))
                    .unwrap_or_default();
                let page = served.pages.lock().unwrap().get(path).cloned();
                served.requests.lock().unwrap().push(head.join("\n"));
                // A client may hang up on a page that is too long.
                drop(stream.write_all(&page.unwrap_or_else(|| response(404, &[], b""))));
            }
        });
        site
    }

    pub fn put(&self, path: &str, response: Vec<u8>) {
        self.pages.lock().unwrap().insert(path.into(), response);
    }
}

//! A webhook's receiver on loopback.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::mock_site::response;

/// The secret part of its address.
pub const TOKEN: &str = "T0KEN-of-the-channel";

#[derive(Clone)]
pub struct MockWebhook {
    pub url: String,
    /// The next replies. After them it takes every message.
    pub replies: Arc<Mutex<VecDeque<Vec<u8>>>>,
    /// Also those that it has refused.
    pub posts: Arc<Mutex<Vec<(Instant, Value)>>>,
}

impl MockWebhook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let webhook = Self {
            url: format!("http://{}/api/{TOKEN}", listener.local_addr().unwrap()),
            replies: Arc::default(),
            posts: Arc::default(),
        };
        let served = webhook.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                // A worker may be stopped in the middle of a post.
                if let Some(body) = read_json(&stream) {
                    served.posts.lock().unwrap().push((Instant::now(), body));
                    let reply = served.replies.lock().unwrap().pop_front();
                    drop(stream.write_all(&reply.unwrap_or_else(|| response(204, &[], b""))));
                }
            }
        });
        webhook
    }

    /// The texts since the last call.
    pub fn take_texts(&self) -> Vec<String> {
        let posts = std::mem::take(&mut *self.posts.lock().unwrap());
        let text = |(_, body): (_, Value)| body["text"].as_str().unwrap().into();
        posts.into_iter().map(text).collect()
    }
}

fn read_json(stream: &TcpStream) -> Option<Value> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    head.iter()
        .find(|line| *line == "content-type: application/json")?;
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "))?;
    serde_json::from_reader(reader.take(length.parse().ok()?)).ok()
}

//! HTTP/1.1 by hand, so that the engine can misbehave on the wire too.

use std::io::{self, BufRead};

use serde_json::Value;

pub struct Request {
    pub path: String,
    pub token: Option<String>,
    pub body: Value,
}

/// `None` once the peer has closed the connection. Headers must be spelled as in the contract.
pub fn read(reader: &mut impl BufRead) -> io::Result<Option<Request>> {
    let lines = reader
        .lines()
        .take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    let head: Vec<String> = lines.collect::<io::Result<_>>()?;
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
        return Ok(None);
    };
    let header = |wanted: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        fields
            .find(|(name, _)| *name == wanted)
            .map(|(_, value)| value.to_owned())
    };
    assert_eq!(header("Host").as_deref(), Some("engine"));
    let mut body = vec![0; header("Content-Length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    if !body.is_null() {
        assert_eq!(header("Content-Type").as_deref(), Some("application/json"));
        assert!(
            body["request_id"].as_str().unwrap().len() == 24 && body["deadline_unix_ms"].is_u64()
        );
    }
    Ok(Some(Request {
        path: path.into(),
        token: header("X-S1M-Internal-Token"),
        body,
    }))
}

pub fn head(status: u16, length: usize, closes: bool) -> String {
    let connection = if closes { "Connection: close\r\n" } else { "" };
    format!("HTTP/1.1 {status} Reply\r\n{connection}Content-Length: {length}\r\n\r\n")
}

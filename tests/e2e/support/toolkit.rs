//! Plays NVIDIA's container toolkit, on the requests that a relay passes to Docker.

use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

/// Where the toolkit puts the driver in an image that is not Debian's.
const DRIVER_MOUNT: &str = "/usr/lib64";

pub struct Toolkit {
    pub driver: PathBuf,
    /// Each container's config, as the worker sent it.
    pub created: Mutex<Vec<Value>>,
}

impl Toolkit {
    pub fn creates_container(start: &[u8]) -> bool {
        let line = start.split(|&byte| byte == b'\r').next().unwrap();
        line.starts_with(b"POST ") && String::from_utf8_lossy(line).contains("/containers/create")
    }

    /// Reads the rest of such a request, and gives what Docker is to get in its place.
    pub async fn rewrite(&self, start: &[u8], rest: &mut (impl AsyncRead + Unpin)) -> Vec<u8> {
        let mut request = start.to_vec();
        let (head, mut config) = loop {
            let text = String::from_utf8_lossy(&request);
            if let Some((head, body)) = text.split_once("\r\n\r\n")
                && let Ok(config) = serde_json::from_str::<Value>(body)
            {
                break (head.to_owned(), config);
            }
            assert!(
                rest.read_buf(&mut request).await.unwrap() > 0,
                "the request is cut short"
            );
        };
        self.created.lock().unwrap().push(config.clone());
        self.give_card(&mut config);
        let body = config.to_string();
        let is_kept = |line: &&str| !line.to_lowercase().starts_with("content-length:");
        let head = head
            .lines()
            .filter(is_kept)
            .collect::<Vec<_>>()
            .join("\r\n");
        format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into_bytes()
    }

    /// Any request but one for a single named card is left to Docker, which refuses it here.
    fn give_card(&self, config: &mut Value) {
        let card = config["HostConfig"]["DeviceRequests"][0]["DeviceIDs"][0].clone();
        let expected = json!([{"DeviceIDs": [card], "Capabilities": [["gpu"]]}]);
        if config["HostConfig"]["DeviceRequests"] != expected {
            return;
        }
        config["HostConfig"]["DeviceRequests"] = Value::Null;
        let mount = json!({"Type": "bind", "Source": self.driver, "Target": DRIVER_MOUNT, "ReadOnly": true});
        config["HostConfig"]["Mounts"]
            .as_array_mut()
            .unwrap()
            .push(mount);
        let mut variables = config["Env"].as_array().cloned().unwrap_or_default();
        variables.push(format!("CUDA_VISIBLE_DEVICES={}", card.as_str().unwrap()).into());
        config["Env"] = variables.into();
    }
}

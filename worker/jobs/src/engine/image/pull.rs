//! Has Docker pull an image, and follows its progress within a limit.
//!
//! Docker quotes a registry's errors, and bollard gathers a line of any length, so it is not used here.

use std::{env, io};

use futures_util::TryStreamExt;
use reax_common::text::error_chain;
use reax_rules::ImageRef;
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::registry::ImageError;

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const MAX_LINE_BYTES: usize = 64 << 10;
/// Where Docker puts the text of an error: in the progress, in older versions, and in a refusal.
const ERROR_FIELDS: [&str; 3] = ["/errorDetail/message", "/error", "/message"];

/// The one that bollard connects to.
pub fn docker_host() -> String {
    env::var("DOCKER_HOST").unwrap_or_else(|_| DEFAULT_HOST.into())
}

/// It holds one line at a time. Dropping it ends the pull.
pub async fn pull(host: &str, image: &ImageRef) -> Result<(), ImageError> {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let (builder, origin) = match host.strip_prefix("unix://") {
        Some(socket) => (builder.unix_socket(socket), "http://docker".into()),
        None => (builder, host.replacen("tcp://", "http://", 1)),
    };
    let url = format!("{}/images/create", origin.trim_end_matches('/'));
    let request = builder.build()?.post(url);
    let query = [("fromImage", image.to_string())];
    let reply = request.query(&query).send().await?;
    let status = reply.status();
    let body = StreamReader::new(reply.bytes_stream().map_err(io::Error::other));
    let mut lines = FramedRead::new(body, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
    let broken = |error| ImageError::of_docker(&error_chain(&error));
    while let Some(line) = lines.try_next().await.map_err(broken)? {
        let progress: Value = serde_json::from_str(&line).unwrap_or_default();
        let mut fields = ERROR_FIELDS.iter();
        if let Some(message) = fields.find_map(|field| progress.pointer(field)?.as_str()) {
            return Err(ImageError::of_docker(message));
        }
    }
    if status.is_success() {
        Ok(())
    } else {
        Err(ImageError::of_docker(status.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::UnixListener;

    use super::*;

    #[tokio::test]
    async fn a_line_that_never_ends_is_given_up() {
        let dir = tempfile::tempdir().unwrap();
        let socket = dir.path().join("docker.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let daemon = tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.read_exact(&mut [0; 4]).await.unwrap();
            let head = b"HTTP/1.1 200 OK\r\n\r\n{\"status\": \"";
            stream.write_all(head).await.unwrap();
            let mut line = tokio::io::repeat(b'x').take(64 << 20);
            tokio::io::copy(&mut line, &mut stream).await
        });
        let image = format!("miner/engine@sha256:{}", "ab".repeat(32));
        let host = format!("unix://{}", socket.display());
        let outcome = pull(&host, &image.parse().unwrap()).await;
        assert!(matches!(outcome, Err(ImageError::Transport { .. })));
        assert!(daemon.await.unwrap().is_err(), "all of it was read");
    }
}

//! The contract's own spelling of its headers, for engines that look for them byte by byte.

use std::io;

use hyper::client::conn::http1;
use hyper::http::Extensions;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::OnceCell;

const SAMPLE: &[u8] = b"HTTP/1.1 204 No Content\r\nX-S1M-Internal-Token: x\r\n\r\n";

/// To be put on each request. hyper lets a spelling be passed on from a message that it has read,
/// and in no other way, so it is shown one.
pub async fn header_spelling() -> io::Result<&'static Extensions> {
    static SPELLING: OnceCell<Extensions> = OnceCell::const_new();
    let learn = async || {
        let (ours, mut theirs) = tokio::io::duplex(1024);
        let handshake = http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(ours));
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection);
        let response = sender.send_request(hyper::Request::new(String::new()));
        theirs.read_u8().await?;
        theirs.write_all(SAMPLE).await?;
        Ok(response
            .await
            .map_err(io::Error::other)?
            .into_parts()
            .0
            .extensions)
    };
    SPELLING.get_or_try_init(learn).await
}

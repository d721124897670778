//! The bounded exchange with a running sandbox, which all kinds share.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodec, Decoder};

use super::error::SandboxError;
use super::job::{Ending, Finished, Job, OnLine};

const MAX_STDERR_BYTES: usize = 4096;

pub enum Chunk {
    Stdout(Bytes),
    Stderr(Bytes),
}

/// Writes the input while reading the output, then waits for `exit`, all within `timeout`.
pub async fn exchange(
    job: &Job<'_>,
    timeout: Duration,
    mut stdin: impl AsyncWrite + Unpin,
    output: impl Stream<Item = io::Result<Chunk>>,
    exit: impl Future<Output = Result<Ending, SandboxError>>,
    on_line: OnLine<'_>,
) -> Result<Finished, SandboxError> {
    let feed = async move {
        // A runner that ends early breaks the pipe; how it ended says why.
        if stdin.write_all(job.input).await.is_ok() {
            stdin.shutdown().await.ok();
        }
        drop(stdin);
        std::future::pending().await
    };
    let mut stderr = Vec::new();
    let read = async {
        let mut codec =
            AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], job.max_line_bytes);
        let mut buffer = BytesMut::new();
        let mut lines = 0;
        let mut output = pin!(output);
        while let Some(chunk) = output.next().await {
            match chunk {
                Ok(Chunk::Stdout(bytes)) => buffer.extend_from_slice(&bytes),
                Ok(Chunk::Stderr(bytes)) => {
                    stderr.extend(bytes.iter().take(MAX_STDERR_BYTES - stderr.len()));
                }
                // Docker resets the connection when a container leaves input unread.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => break,
                Err(error) => return Err(error.into()),
            }
            while let Some(line) = codec.decode(&mut buffer).transpose() {
                lines += 1;
                if !line.is_ok_and(|line| lines <= job.max_lines && on_line(&line).is_continue()) {
                    return Ok(Ending::OutputRefused);
                }
            }
        }
        exit.await
    };
    let ending = tokio::select! {
        ending = read => ending?,
        never = feed => never,
        () = tokio::time::sleep(timeout) => Ending::TimedOut,
    };
    Ok(Finished {
        ending,
        stderr: String::from_utf8_lossy(&stderr).trim().to_owned(),
    })
}

//! The open connections. When there is no room for a new one, the one that has stalled longest is closed.

use std::collections::HashMap;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{Instant, timeout_at};

/// Each connection keeps its seat for this long, so that a burst of quick requests only has to queue.
const GRACE: Duration = Duration::from_secs(1);

pub struct Seats {
    capacity: usize,
    tasks: JoinSet<()>,
    taken: HashMap<Id, Seat>,
}

struct Seat {
    task: AbortHandle,
    grace_ends: Instant,
    progress: Progress,
}

/// When the client connected, or last took a byte. Bytes that it sends do not count.
#[derive(Clone)]
struct Progress(Arc<Mutex<Instant>>);

/// A stream that tells its seat of each write.
pub struct SeatedStream {
    stream: TcpStream,
    progress: Progress,
}

impl Seats {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            tasks: JoinSet::new(),
            taken: HashMap::new(),
        }
    }

    /// Serves the stream on a task of its own. It waits for a seat for [`GRACE`] at most.
    pub async fn admit<Served>(
        &mut self,
        stream: TcpStream,
        serve: impl FnOnce(SeatedStream) -> Served,
    ) where
        Served: Future<Output = ()> + Send + 'static,
    {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.taken
                .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        while self.taken.len() >= self.capacity {
            self.free_one().await;
        }
        let now = Instant::now();
        let progress = Progress(Mutex::new(now).into());
        let task = self.tasks.spawn(serve(SeatedStream {
            stream,
            progress: progress.clone(),
        }));
        let seat = Seat {
            task,
            grace_ends: now + GRACE,
            progress,
        };
        self.taken.insert(seat.task.id(), seat);
    }

    /// Returns when a connection has ended, or the first grace has.
    async fn free_one(&mut self) {
        let now = Instant::now();
        let seats = || self.taken.values();
        let closable = seats().filter(|seat| seat.grace_ends <= now);
        let wake = match closable.min_by_key(|seat| seat.progress.last()) {
            Some(seat) => {
                seat.task.abort();
                None
            }
            None => seats().map(|seat| seat.grace_ends).min(),
        };
        let ended = timeout_at(wake.unwrap_or(now + GRACE), self.tasks.join_next_with_id());
        if let Ok(Some(ended)) = ended.await {
            self.taken
                .remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
    }
}

impl Progress {
    fn last(&self) -> Instant {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if let Poll::Ready(Ok(1..)) = written {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
        }
        written
    }
}

impl AsyncRead for SeatedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for SeatedStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.progress.note(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.progress.note(written)
    }

    /// Otherwise hyper would copy each body, also a large one that connections share.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

//! Gives a job a thread of its own, so that its blocking steps hold up no other job.

use std::thread::JoinHandle;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

/// Runs `job` to its end. Dropping this future drops the job, and waits until it has cleaned up.
pub async fn on_own_thread<T, F>(job: impl FnOnce() -> F + Send + 'static) -> T
where
    T: Send + 'static,
    F: Future<Output = T>,
{
    let (mut sender, result) = oneshot::channel();
    let runtime = Handle::current();
    let span = Span::current();
    let thread = std::thread::spawn(move || {
        let done = runtime.block_on(async {
            tokio::select! {
                done = job().instrument(span) => Some(done),
                () = sender.closed() => None,
            }
        });
        done.map(|done| sender.send(done).ok());
    });
    let mut running = Running {
        result,
        thread: Some(thread),
    };
    match (&mut running.result).await {
        Ok(done) => done,
        Err(_) => panic!("a job has panicked"),
    }
}

struct Running<T> {
    result: oneshot::Receiver<T>,
    thread: Option<JoinHandle<()>>,
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.result.close();
        self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_job_that_blocks_holds_up_no_other() {
        let (sender, receiver) = mpsc::channel();
        let blocking = on_own_thread(move || async move { receiver.recv().unwrap() });
        let (received, ()) = tokio::join!(blocking, async { sender.send(7).unwrap() });
        assert_eq!(received, 7);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_dropped_job_has_let_go_of_everything() {
        let held = Arc::new(());
        let holder = held.clone();
        let (started, has_started) = oneshot::channel();
        let endless = on_own_thread(move || async move {
            let _holder = holder;
            started.send(()).unwrap();
            std::future::pending::<()>().await
        });
        tokio::select! {
            () = endless => panic!("it has ended"),
            _ = has_started => {}
        }
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

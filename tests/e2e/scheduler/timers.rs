//! Simulated time: whenever nothing can go on, the clock skips to the next timer.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use jiff::{SignedDuration, Timestamp};
use reax_common::clock::Clock;

pub struct Timers {
    pub clock: Clock,
    waiting: RefCell<BTreeMap<(Timestamp, u64), Waker>>,
    count: Cell<u64>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Timers {
    pub fn starting(time: Timestamp) -> Self {
        Self {
            clock: Clock::stopped(time),
            waiting: RefCell::default(),
            count: Cell::new(0),
        }
    }

    pub async fn sleep(&self, span: SignedDuration) {
        let key = (
            self.clock.now() + span,
            self.count.replace(self.count.get() + 1),
        );
        std::future::poll_fn(|context| {
            if self.clock.now() >= key.0 {
                return Poll::Ready(());
            }
            self.waiting
                .borrow_mut()
                .insert(key, context.waker().clone());
            Poll::Pending
        })
        .await
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(woken.clone());
        loop {
            if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return done;
            }
            if !woken.0.swap(false, Ordering::Relaxed) {
                let next = self.waiting.borrow_mut().pop_first();
                let ((due, _), timer) = next.expect("every task waits for another");
                // A skip ends a second after the time that it is given.
                self.clock.skip_to(due - SignedDuration::from_secs(1));
                timer.wake();
            }
        }
    }
}

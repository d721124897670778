//! Lets one task do what several need, while the others wait for its result.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use reax_rules::ModelRef;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Work {
    AsBase(ModelRef),
    Inspect(ModelRef),
    Fingerprint(ModelRef),
    Answer(ModelRef),
}

#[derive(Default)]
pub struct Locks(RefCell<HashMap<Work, Weak<Mutex<()>>>>);

impl Locks {
    pub async fn take(&self, work: Work) -> OwnedMutexGuard<()> {
        self.lock_of(work).lock_owned().await
    }

    fn lock_of(&self, work: Work) -> Arc<Mutex<()>> {
        let mut locks = self.0.borrow_mut();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(&work).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(work, Arc::downgrade(&lock));
        lock
    }
}

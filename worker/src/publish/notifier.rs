//! Tells the owner of each notice when it begins and when it ends. The store keeps a message until the
//! webhook has taken it.

use std::time::Duration;

use reax_store::notes::Notified;
use reax_store::{Journal, Private, StoreError};

use super::notices::Watched;
use super::webhook::Webhook;

/// While this many messages wait, no new notice is taken. One that still holds afterwards is told then.
const MAX_OUTBOX: usize = 1000;
const LONGEST_FLUSH: Duration = Duration::from_secs(15);

pub struct Notifier {
    webhook: Webhook,
    /// It is ahead of the store while that cannot be written, as on a full disk.
    notified: Notified,
}

impl Notifier {
    pub fn start(mut webhook: Webhook, journal: &Journal) -> Result<Self, StoreError> {
        let notified: Notified = journal.store().note("")?.unwrap_or_default();
        for message in &notified.outbox {
            webhook.post(message);
        }
        Ok(Self { webhook, notified })
    }

    pub fn update(&mut self, journal: &mut Journal, watched: &Watched) -> Result<(), StoreError> {
        let since = self.notified.blocked_since.unwrap_or(watched.now);
        self.notified.blocked_since = watched.is_blocked.then_some(since);
        let notices = watched.notices(&self.notified);
        let Notified {
            holding, outbox, ..
        } = &mut self.notified;
        let waiting = outbox.len();
        let ended = holding.extract_if(.., |name, _| !notices.contains_key(name));
        outbox.extend(ended.filter_map(|(_, ending)| ending));
        for (name, notice) in notices {
            if !holding.contains_key(&name) && outbox.len() < MAX_OUTBOX {
                holding.insert(name, notice.ending);
                outbox.push(notice.message);
            }
        }
        for message in &outbox[waiting..] {
            self.webhook.post(message);
        }
        self.store(journal)
    }

    /// Waits a while for the webhook to take every message.
    pub async fn flush(&mut self) {
        if tokio::time::timeout(LONGEST_FLUSH, self.webhook.idle())
            .await
            .is_err()
        {
            tracing::warn!("the webhook has not taken every message; the next run sends the rest");
        }
    }

    pub fn store(&mut self, journal: &mut Journal) -> Result<(), StoreError> {
        let outbox = &mut self.notified.outbox;
        outbox.drain(..outbox.len() - self.webhook.waiting());
        if journal.store().note::<Notified>("")?.unwrap_or_default() == self.notified {
            return Ok(());
        }
        journal.commit(Private::set_note("", &self.notified))
    }
}

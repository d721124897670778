//! Posts messages in order, each until the receiver takes it, in JSON that Discord and Slack both read.

use std::time::Duration;

use reax_common::text::error_chain;
use reax_jobs::rate_limit::asked_wait;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use serde_json::json;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Slack takes one message a second.
const GAP: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(600);
/// So that one wrong reply cannot silence the worker for days.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(3600);

pub struct Webhook {
    messages: mpsc::UnboundedSender<String>,
    posted: usize,
    taken: watch::Receiver<usize>,
    _delivery: JoinSet<()>,
}

impl Webhook {
    pub fn start(url: Url) -> reqwest::Result<Self> {
        let client = Client::builder()
            .redirect(Policy::none())
            .timeout(TIMEOUT)
            .build()?;
        let (messages, mut queue) = mpsc::unbounded_channel::<String>();
        let (count, taken) = watch::channel(0);
        let mut delivery = JoinSet::new();
        delivery.spawn(async move {
            while let Some(message) = queue.recv().await {
                let wait = deliver(&client, &url, &message).await;
                count.send_modify(|count| *count += 1);
                tokio::time::sleep(wait).await;
            }
        });
        Ok(Self {
            messages,
            posted: 0,
            taken,
            _delivery: delivery,
        })
    }

    pub fn post(&mut self, message: &str) {
        self.posted += 1;
        self.messages.send(message.into()).ok();
    }

    /// How many of the latest messages the receiver has not taken.
    pub fn waiting(&self) -> usize {
        self.posted - *self.taken.borrow()
    }

    pub async fn idle(&mut self) {
        let posted = self.posted;
        self.taken.wait_for(|taken| *taken == posted).await.ok();
    }
}

/// Gives the wait before the next message.
async fn deliver(client: &Client, url: &Url, message: &str) -> Duration {
    // Discord reads `content`, and Slack reads `text`.
    let body = json!({"content": message, "text": message, "allowed_mentions": {"parse": []}});
    let mut backoff = GAP;
    let mut last_failure = String::new();
    loop {
        let request = client
            .post(url.clone())
            .header(CONTENT_TYPE, "application/json");
        let (failure, wait) = match request.body(body.to_string()).send().await {
            Ok(reply) if reply.status().is_success() => return wait_after(reply.headers()),
            Ok(reply) => (
                format!("it answers {}", reply.status()),
                wait_after(reply.headers()),
            ),
            Err(error) => (error_chain(&error.without_url()), GAP),
        };
        if failure != last_failure {
            tracing::warn!("cannot post to notify.webhook_url, and will try again: {failure}");
        }
        last_failure = failure;
        tokio::time::sleep(wait.max(backoff)).await;
        backoff = (backoff * 2).min(LONGEST_BACKOFF);
    }
}

/// Discord also tells of a quota that is used up, before it refuses anything.
fn wait_after(headers: &HeaderMap) -> Duration {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    let reset = number("x-ratelimit-reset-after")
        .filter(|_| number("x-ratelimit-remaining") == Some(0.0))
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let asked = asked_wait(headers).max(reset).unwrap_or_default();
    asked.clamp(GAP, LONGEST_ASKED_WAIT)
}

//! What the owner should know now. A notice has only our own words, UIDs and figures: no miner's text
//! and nothing private.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use reax_api::{ReviewView, Supply, View, minute};
use reax_jobs::model_files::folder::{free_bytes, nearest_existing};
use reax_rules::owner::Matter;
use reax_rules::{Competition, State};
use reax_store::notes::Notified;

use crate::config::Config;
use crate::pools::WARNING_DAYS;

const LASTING: SignedDuration = SignedDuration::from_mins(15);
const NEARLY_OVERDUE: SignedDuration = SignedDuration::from_hours(1);
const LOW_STORE_BYTES: u64 = 2 << 30;
/// A notice of something low ends only this far over its limit, so that it does not come and go.
const RECOVERY: f64 = 1.25;

/// By names that stay the same for as long as the notice holds.
pub type Notices = BTreeMap<String, Notice>;

pub struct Notice {
    pub message: String,
    /// For when it no longer holds.
    pub ending: Option<String>,
}

pub struct Watched<'a> {
    pub config: &'a Config,
    pub state: &'a State,
    pub view: &'a View,
    pub now: Timestamp,
    pub is_blocked: bool,
    pub has_failed_canary: bool,
}

impl Watched<'_> {
    pub fn notices(&self, before: &Notified) -> Notices {
        let margin = |name| {
            if before.holding.contains_key(name) {
                RECOVERY
            } else {
                1.0
            }
        };
        let reviews = self.view.awaiting().iter();
        let mut notices: Notices = self.titles().collect();
        notices.extend(reviews.flat_map(|review| self.of_review(review)));
        if let Some(since) =
            (before.blocked_since).filter(|&since| self.now.duration_since(since) >= LASTING)
        {
            let notice = Notice {
                message: format!(
                    "The worker has left work undone since {}. Run `reax-worker status` to see why.",
                    minute(since)
                ),
                ending: Some("The worker leaves nothing undone any more. `reax-worker status` shows the queue.".into()),
            };
            notices.insert("blocked".into(), notice);
        }
        if self.has_failed_canary {
            let message = "The canary has failed, so a device runs no models. Run `reax-worker status`, and then `reax-worker doctor`.";
            notices.extend([once("canary".into(), message.into())]);
        }
        let stays_low = |supply: &Supply| {
            before.holding.contains_key("low pool") && supply.days_left < WARNING_DAYS * RECOVERY
        };
        let is_low = |supply: &&Supply| supply.is_low || stays_low(supply);
        if let Some(supply) = self.view.supply.as_ref().filter(is_low) {
            let message = "The pool will be used up within a week. Run `reax-worker pool status`, and add items with `reax-worker pool add`.";
            notices.extend([once("low pool".into(), message.into())]);
            if supply.is_low && supply.days_left < margin("nearly empty pool") {
                let message =
                    "The pool will be used up within a day. Add items with `reax-worker pool add`.";
                notices.extend([once("nearly empty pool".into(), message.into())]);
            }
        }
        if self.has_low_disk(margin("low disk")) {
            let message =
                "A disk of the worker's is nearly full. Run `reax-worker doctor`, and make room.";
            notices.extend([once("low disk".into(), message.into())]);
        }
        notices
    }

    fn titles(&self) -> impl Iterator<Item = (String, Notice)> {
        let model = &self.state.model;
        let holders = model
            .holders()
            .iter()
            .filter_map(|id| model.entries.get(id));
        let holders =
            holders.map(|entry| (Competition::Generalist, entry.id.0, entry.commitment.uid));
        let champion = self.state.engine.champion();
        let champion =
            champion.map(|(_, entry)| (Competition::Engine, entry.id.0, entry.commitment.uid));
        holders.chain(champion).map(|(track, id, uid)| {
            let track = track_name(track);
            let notice = Notice {
                message: format!(
                    "UID {uid} holds the {track} title. It is paid once you have approved it: run `reax-worker review {uid}`."
                ),
                ending: Some(format!(
                    "UID {uid} has lost the {track} title. Run `reax-worker status` to see why."
                )),
            };
            (format!("title {track} {id}"), notice)
        })
    }

    /// The owner has made each hold, and needs no word of it.
    fn of_review(&self, review: &ReviewView) -> Vec<(String, Notice)> {
        if review.status.is_owners_doing() {
            return Vec::new();
        }
        let uid = review.uid;
        let track = track_name(review.track);
        let (matter, need) = match review.matter {
            Matter::FirstRun => ("first run", "has an image that waits for your review"),
            Matter::Failures => ("failures", "keeps failing, and waits for your decision"),
            Matter::Flag => ("flag", "is flagged, and waits for your decision"),
            Matter::Award => ("award", "has an award that waits for your approval"),
            Matter::Stall => ("stall", "is stalled"),
        };
        let name = format!("review {track} {uid} {} {matter}", review.submission);
        let case = format!("UID {uid} of the {track} track {need}");
        let remedy = "Run `reax-worker review`.";
        let Some(deadline) = review.deadline else {
            return vec![once(name, format!("{case}. {remedy}"))];
        };
        let message = format!("{case}, due by {}. {remedy}", minute(deadline));
        let reminder = (deadline.duration_since(self.now) <= NEARLY_OVERDUE)
            .then(|| once(format!("{name} reminder"), format!("Urgent: {message}")));
        [once(name, message)].into_iter().chain(reminder).collect()
    }

    fn has_low_disk(&self, margin: f64) -> bool {
        let is_under = |path: &Path, floor: u64| {
            free_bytes(nearest_existing(path))
                .is_ok_and(|free| (free as f64) < floor as f64 * margin)
        };
        let models = &self.config.models;
        is_under(&self.config.dir, LOW_STORE_BYTES)
            || (models.hub && is_under(&models.cache, models.min_free_gib.bytes()))
    }
}

fn once(name: String, message: String) -> (String, Notice) {
    let ending = None;
    (name, Notice { message, ending })
}

fn track_name(track: Competition) -> &'static str {
    match track {
        Competition::Engine => "engine",
        _ => "generalist",
    }
}

//! Takes a log in line by line: its chain of hashes, its keys, and its audit.

use ed25519_dalek::VerifyingKey;
use jiff::Timestamp;
use reax_rules::audit::{Auditor, Authority, Handover, LOGIC_VERSION, PublicKey, Record};
use reax_store::{Head, LineDefect, LogEntry, LogLine};
use serde_json::Value;

use super::log::Defect;

/// Anyone can make up the lines before the trusted key's first.
const MAX_UNPROVEN_BYTES: usize = 512 << 20;

/// The keys that a validator has from the owner, and how far it trusts the worker's clock.
#[derive(Clone, Copy)]
pub struct Trust {
    /// Any key that the worker has had. The log leads from each to the next.
    pub worker_key: VerifyingKey,
    pub approval_key: VerifyingKey,
    pub max_ahead_s: i64,
}

/// After a defect it must not be used any further.
pub struct Verifier {
    pub head: Head,
    /// The worker's key at `head`.
    pub key: VerifyingKey,
    /// Those of its handovers.
    pub other_keys: Vec<PublicKey>,
    /// When the approval key has last authorised a key of this log.
    pub authorised_at: Option<i64>,
    /// `None` if only signatures are checked.
    pub auditor: Option<Auditor>,
    trust: Trust,
    /// False while the lines are from before the trusted key. Its handover vouches for them all.
    is_proven: bool,
    unproven_bytes: usize,
    /// So many lines have passed before, and are only folded in.
    known_lines: u64,
}

impl Verifier {
    pub fn new(trust: Trust, audits: bool, known_lines: u64) -> Self {
        Self {
            head: Head::default(),
            key: trust.worker_key,
            authorised_at: None,
            auditor: audits.then(Auditor::default),
            other_keys: Vec::new(),
            trust,
            is_proven: true,
            unproven_bytes: 0,
            known_lines,
        }
    }

    /// Gives the entry, unless it is of a later release and cannot be read.
    pub fn take(&mut self, line: &LogLine) -> Result<Option<LogEntry<Record>>, Defect> {
        let head = self.head;
        let is_new = head.length >= self.known_lines;
        let entry = line.entry_after::<Record>(head);
        match &entry {
            Ok(LogEntry {
                record: Record::Key(handover),
                ..
            }) => self.hand_over(line, handover, is_new)?,
            _ if !is_new || !self.is_proven || line.is_signed_by(&self.key) => {}
            _ if head.length == 0 && entry.is_ok() => self.is_proven = false,
            _ => return Err(Defect::after(head, LineDefect::Signature)),
        }
        if !self.is_proven {
            self.unproven_bytes += line.entry.get().len();
            if self.unproven_bytes > MAX_UNPROVEN_BYTES {
                self.require_proven()?;
            }
        }
        let entry = match entry {
            Ok(entry) => Some(entry),
            Err(LineDefect::Malformed(_)) if self.is_of_later_release(line)? => None,
            Err(defect) => return Err(self.defect(defect)),
        };
        if let Some((auditor, entry)) = self.auditor.as_mut().zip(entry.as_ref()) {
            let take = if is_new {
                Auditor::check
            } else {
                Auditor::fold
            };
            take(auditor, entry.at, &entry.record).map_err(|why| Defect::after(head, why))?;
        }
        self.head = line.head(head.length + 1);
        Ok(entry)
    }

    /// Call it before anything that the lines say is used.
    pub fn require_proven(&self) -> Result<(), Defect> {
        let why = format!(
            "{}, nor does the log hand over to it; check --key",
            LineDefect::Signature
        );
        (self.is_proven.then_some(())).ok_or(Defect::after(Head::default(), why))
    }

    /// A record that is dated ahead would end any wait that the rules ask for.
    pub fn require_past(&self) -> Result<(), Defect> {
        let is_ahead =
            |auditor: &&Auditor| auditor.lead_s(Timestamp::now()) > self.trust.max_ahead_s;
        let Some(latest) = self
            .auditor
            .as_ref()
            .filter(is_ahead)
            .map(Auditor::latest_time)
        else {
            return Ok(());
        };
        Err(Defect {
            number: self.head.length,
            why: format!("the log has reached {latest:.0}, which is ahead of this machine's clock"),
        })
    }

    /// Whether the worker's decisions are of a logic that this program does not have yet.
    pub fn is_behind(&self) -> bool {
        (self.auditor.as_ref()).is_some_and(|auditor| auditor.log_logic() > LOGIC_VERSION)
    }

    /// What a user must know of a worker whose logic is not this program's.
    pub fn notice(&self) -> Option<String> {
        let auditor = self.auditor.as_ref().filter(|_| self.head.length > 0)?;
        let logic = auditor.log_logic();
        let checked = match auditor.depth() {
            Some(_) => "signatures, the order of draws, and the holders and places",
            None => "signatures",
        };
        let (age, remedy) = match logic.cmp(&LOGIC_VERSION) {
            std::cmp::Ordering::Equal => return None,
            std::cmp::Ordering::Greater => ("a newer", "upgrade reax-worker"),
            std::cmp::Ordering::Less => ("an older", "ask its owner to upgrade"),
        };
        Some(format!(
            "the worker has {age} logic, version {logic}, so only {checked} are checked; {remedy}"
        ))
    }

    fn defect(&self, defect: LineDefect) -> Defect {
        match defect {
            LineDefect::OutOfOrder => Defect::after(self.head, format!("{defect}: a fork")),
            _ => Defect::after(self.head, defect),
        }
    }

    fn hand_over(
        &mut self,
        line: &LogLine,
        handover: &Handover,
        is_new: bool,
    ) -> Result<(), Defect> {
        let defect = |why| Defect::after(self.head, why);
        let new_key = handover.to.parse().filter(|key| line.is_signed_by(key));
        let new_key = new_key.ok_or(defect("the key that it hands over to has not signed it"))?;
        let holds = handover.holds(&self.trust.approval_key);
        if self.is_proven && is_new && handover.from != self.key.into() {
            return Err(defect("it hands over another key than the worker's"));
        } else if self.is_proven && is_new && !holds {
            return Err(defect(
                "neither the worker's key nor --approval-key has authorised its new key",
            ));
        }
        if holds && handover.by == Authority::ApprovalKey {
            self.authorised_at = self.authorised_at.max(Some(handover.signed_at));
        }
        self.other_keys.extend([handover.from, handover.to]);
        if self.is_proven || new_key == self.key {
            self.key = new_key;
            self.is_proven = true;
        }
        Ok(())
    }

    /// Without an audit, no record needs to be read.
    fn is_of_later_release(&mut self, line: &LogLine) -> Result<bool, Defect> {
        let entry = line.entry_after::<Value>(self.head);
        let record = entry.map_err(|defect| self.defect(defect))?.record;
        let bodies = record
            .as_object()
            .into_iter()
            .flat_map(|kinds| kinds.values());
        let mut named = bodies.filter_map(|body| u32::try_from(body["logic"].as_u64()?).ok());
        let logic = named.next();
        Ok(self
            .auditor
            .as_mut()
            .is_none_or(|auditor| auditor.skip(logic)))
    }
}

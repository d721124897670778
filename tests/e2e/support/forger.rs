//! An owner who has the worker's key, and serves whatever log and files it likes.

use std::path::Path;
use std::process::Command;

use ed25519_dalek::{Signer, SigningKey};
use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256 as Hash;
use reax_rules::audit::{Auditor, Record};
use reax_rules::upstream::{MODELS_FILE, models_file};
use reax_rules::{Outcome, decide};
use reax_store::{Head, StoreError};
use reax_worker::config::paths;
use reax_worker::publish::{Signed, Stamp};
use serde_json::{Value, from_value, json};
use sha2::{Digest, Sha256};

use super::mock_site::{MockSite, response};
use super::{ANY_DATE, Ran, Site, run, worker};

/// Each entry of the site's log, without its signature.
pub fn log_entries(site: &Site) -> Vec<Value> {
    let mut entries = Vec::new();
    let read = site.store().read_log(0, |line| {
        entries.push(serde_json::from_str::<Value>(line)?["entry"].take());
        Ok::<_, StoreError>(())
    });
    read.unwrap();
    entries
}

/// The lines of a log of these entries, numbered and chained anew, and its head.
pub fn signed_anew(key: &SigningKey, entries: &[Value]) -> (Vec<Value>, Head) {
    let mut head = Head::default();
    let sign = |entry: &Value| {
        let mut entry = entry.clone();
        head.length += 1;
        entry["number"] = head.length.into();
        entry["previous"] = json!(head.hash);
        let text = entry.to_string();
        head.hash = Hash(Sha256::digest(&text).into());
        let signature = key.sign(format!("reax-log/1\n{text}").as_bytes());
        json!({"entry": entry, "signature": hex::encode(signature.to_bytes())})
    };
    let lines = entries.iter().map(sign).collect();
    (lines, head)
}

pub fn time_of(entry: &Value) -> Timestamp {
    from_value(entry["at"].clone()).unwrap()
}

/// What these entries make of the state, whether or not they would pass.
pub fn folded(entries: &[Value]) -> Auditor {
    let mut auditor = Auditor::default();
    for entry in entries {
        match from_value::<Record>(entry["record"].clone()) {
            Ok(record) => drop(auditor.fold(time_of(entry), &record)),
            Err(_) => break,
        }
    }
    auditor
}

/// Gives the last entry, a decision, the events that follow from its outcome.
pub fn decide_last_again(entries: &mut [Value]) {
    let (last, earlier) = entries.split_last_mut().unwrap();
    let at = time_of(last);
    let decision = &mut last["record"]["decision"];
    if let Ok(outcome) = from_value::<Outcome>(decision["outcome"].clone()) {
        let auditor = folded(earlier);
        decision["events"] = json!(decide(&auditor.state, auditor.rulebook(), &outcome, at).0);
    }
}

pub struct Forger {
    pub key: SigningKey,
    pub mock: MockSite,
}

impl Forger {
    pub fn of(site: &Site) -> Self {
        Self {
            key: paths::read_signer(&site.config()).unwrap().key,
            mock: MockSite::start(),
        }
    }

    /// Serves the log, and the state file that follows from it.
    pub fn serve(&self, entries: &[Value]) {
        self.serve_with(entries, |_| {});
    }

    pub fn serve_with(&self, entries: &[Value], change_file: impl FnOnce(&mut Value)) {
        let (lines, log) = signed_anew(&self.key, entries);
        self.serve_lines(&lines);
        let auditor = folded(entries);
        let saved_at = Timestamp::now().as_second();
        let rules = auditor.rulebook().at(auditor.latest_time());
        let mut file = json!(models_file(&auditor.state, rules));
        file["saved_at"] = saved_at.into();
        change_file(&mut file);
        let stamp = Stamp { saved_at, log };
        let signed = Signed::new(&self.key, MODELS_FILE, file.to_string().into(), stamp);
        let reply = response(200, &signed.headers(), &signed.body);
        self.mock.put(&format!("/v1/remote/{MODELS_FILE}"), reply);
    }

    pub fn serve_lines(&self, lines: &[Value]) {
        self.mock.put("/healthz", response(200, &[], b""));
        for offset in 0..=lines.len() + 20 {
            let page = json!({ "items": lines.get(offset..).unwrap_or_default() }).to_string();
            let route = format!("/v1/log?offset={offset}");
            self.mock.put(&route, response(200, &[], page.as_bytes()));
        }
    }

    pub fn public_key(&self) -> String {
        hex::encode(self.key.verifying_key())
    }

    pub fn audit(&self, flags: &[&str]) -> Ran {
        self.visit(worker().arg("audit").args(flags))
    }

    pub fn follow(&self, dir: &Path) -> Ran {
        self.visit(worker().args(["follow", "--once", "--state-dir"]).arg(dir))
    }

    fn visit(&self, command: &mut Command) -> Ran {
        let key = self.public_key();
        run(command.args(["--url", &self.mock.url, "--key", &key, ANY_DATE]))
    }
}

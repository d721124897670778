//! Award approvals: the owner's Ed25519 signature on exactly one entry.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The subnet owner's published key.
pub const OWNER_KEY: &str = "0cadd19fccadd3b00de072d1e518a6263671f8c106bc8201d02a86af7b1f96e5";
pub const MAX_FILE_BYTES: usize = 4 << 20;
const VERSION: u32 = 1;
const MESSAGE_PREFIX: &str = "reax-award-approval/1\n";
const MAX_TEXT_CHARS: usize = 256;
/// An approval counts this long before its own time, as clocks differ.
pub const CLOCK_SKEW_S: i64 = 600;

#[derive(Debug, thiserror::Error)]
pub enum ApprovalError {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("its version is {0}, not {VERSION}")]
    Version(u32),
    #[error("hotkey, submission_id and track_id must have 1 to {MAX_TEXT_CHARS} characters")]
    Length,
    #[error("the signature is not 128 lower-case hex digits")]
    Spelling,
    #[error("the signature is not this key's")]
    Signature,
}

/// The fields are in the order in which they are signed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Award {
    pub approved_at: i64,
    /// It may be null, but not absent.
    #[serde(deserialize_with = "Option::deserialize")]
    pub expires_at: Option<i64>,
    pub hotkey: String,
    /// `REPO@REVISION`, or `sha256:DIGEST`.
    pub submission_id: String,
    pub track_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signed {
    payload: Award,
    signature: String,
}

/// Approvals that do not count, and that are not passed on to validators.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Withheld {
    /// Every approval of this award.
    Held(Award),
    /// Only the one that was signed at this award's time.
    Revoked(Award),
}

impl Withheld {
    pub fn covers(&self, approved: &Award) -> bool {
        match self {
            Self::Held(award) => award.is_same(approved),
            Self::Revoked(award) => {
                award.is_same(approved) && award.approved_at == approved.approved_at
            }
        }
    }
}

impl Award {
    /// Whether both are of one entry, whenever they were approved.
    pub fn is_same(&self, other: &Self) -> bool {
        self.track_id == other.track_id
            && self.hotkey == other.hotkey
            && self.submission_id == other.submission_id
    }

    /// The prefix and compact JSON, in which all but printable ASCII is escaped.
    pub fn message(&self) -> Result<String, ApprovalError> {
        let texts = [&self.hotkey, &self.submission_id, &self.track_id];
        if !texts
            .iter()
            .all(|text| (1..=MAX_TEXT_CHARS).contains(&text.chars().count()))
        {
            return Err(ApprovalError::Length);
        }
        let mut message = String::from(MESSAGE_PREFIX);
        for unit in serde_json::to_string(self)?.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => message.push(byte.into()),
                _ => message.push_str(&format!("\\u{unit:04x}")),
            }
        }
        Ok(message)
    }

    /// An entry for an [`ApprovalFile`].
    pub fn sign(self, key: &SigningKey) -> Result<serde_json::Value, ApprovalError> {
        let signature = hex::encode(key.sign(self.message()?.as_bytes()).to_bytes());
        Ok(serde_json::to_value(Signed {
            payload: self,
            signature,
        })?)
    }

    fn verified(entry: &serde_json::Value, key: &VerifyingKey) -> Result<Self, ApprovalError> {
        let Signed { payload, signature } = Signed::deserialize(entry)?;
        let bytes = <[u8; 64] as hex::FromHex>::from_hex(&signature).ok();
        let bytes = bytes
            .filter(|bytes| hex::encode(bytes) == signature)
            .ok_or(ApprovalError::Spelling)?;
        key.verify_strict(
            payload.message()?.as_bytes(),
            &Signature::from_bytes(&bytes),
        )
        .map_err(|_| ApprovalError::Signature)?;
        Ok(payload)
    }
}

/// `approvals.json`. Entries stay as they were written, so that a bad one spoils no other.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApprovalFile {
    version: u32,
    pub approvals: Vec<serde_json::Value>,
    #[serde(flatten)]
    other: serde_json::Map<String, serde_json::Value>,
}

impl Default for ApprovalFile {
    fn default() -> Self {
        Self {
            version: VERSION,
            approvals: Vec::new(),
            other: Default::default(),
        }
    }
}

impl ApprovalFile {
    pub fn parse(text: &str) -> Result<Self, ApprovalError> {
        let file: Self = serde_json::from_str(text)?;
        if file.version == VERSION {
            Ok(file)
        } else {
            Err(ApprovalError::Version(file.version))
        }
    }

    /// Takes these approvals out, and says whether there was one.
    pub fn withhold(&mut self, withheld: &[Withheld]) -> bool {
        // A validator may accept a payload that has other fields, or lacks some.
        let award_of = |payload: &serde_json::Value| {
            let text = |field: &str| payload[field].as_str().map(String::from);
            Some(Award {
                approved_at: payload["approved_at"].as_i64().unwrap_or_default(),
                expires_at: None,
                hotkey: text("hotkey")?,
                submission_id: text("submission_id")?,
                track_id: text("track_id")?,
            })
        };
        let is_withheld = |award: Award| withheld.iter().any(|one| one.covers(&award));
        let count = self.approvals.len();
        self.approvals
            .retain(|entry| !award_of(&entry["payload"]).is_some_and(is_withheld));
        self.approvals.len() < count
    }

    /// Each entry's award, or why it is bad. Expiry is not tested.
    pub fn verify(&self, key: &VerifyingKey) -> Vec<Result<Award, ApprovalError>> {
        self.approvals
            .iter()
            .map(|entry| Award::verified(entry, key))
            .collect()
    }
}

/// Awards whose signatures were verified. The default approves nothing.
#[derive(Clone, Debug, Default)]
pub struct Approvals(Vec<Award>);

impl FromIterator<Award> for Approvals {
    fn from_iter<I: IntoIterator<Item = Award>>(awards: I) -> Self {
        Self(awards.into_iter().collect())
    }
}

impl Approvals {
    pub fn of(file: &ApprovalFile, key: &VerifyingKey) -> Self {
        file.verify(key).into_iter().flatten().collect()
    }

    /// Also those that have expired, or are dated ahead.
    pub fn of_award<'a>(&'a self, award: &'a Award) -> impl Iterator<Item = &'a Award> {
        self.0.iter().filter(|approved| approved.is_same(award))
    }

    pub fn covers(&self, track: &str, hotkey: &str, submission: &str, now: Timestamp) -> bool {
        let now = now.as_second();
        self.0.iter().any(|award| {
            [&award.track_id, &award.hotkey, &award.submission_id] == [track, hotkey, submission]
                && award.approved_at <= now + CLOCK_SKEW_S
                && award.expires_at.is_none_or(|expiry| now < expiry)
        })
    }
}

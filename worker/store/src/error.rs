//! Why a store cannot be used.

use std::path::PathBuf;

use reax_rules::ModelRef;
use reax_rules::audit::LOGIC_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open the store {0}; `reax-worker init` makes one")]
    Missing(PathBuf),
    #[error("the store {path} has format {found}, and this worker reads formats 1 to {latest}")]
    Format {
        path: PathBuf,
        found: usize,
        latest: usize,
    },
    #[error(
        "the store {0} needs an upgrade, but another program has it open, such as a worker of an \
         earlier release; stop that program first"
    )]
    InUse(PathBuf),
    #[error("the store's fingerprints were taken with another secret; restore that one")]
    OtherSecret,
    #[error("the store's log was signed with another signing key; restore that one")]
    OtherSigningKey,
    #[error(
        "the signing key was replaced after entry {0}, which the store's log lacks; run `reax-worker \
         catch-up`, or restore the former key"
    )]
    BeforeKeyChange(u64),
    #[error(
        "this is a backup, and more of its log may have been published; run `reax-worker catch-up`"
    )]
    Restored,
    #[error(
        "the store was rolled back: its log ends at entry {stored}, but {kept} shows that entry {signed} \
         was signed; run `reax-worker catch-up`"
    )]
    RolledBack {
        stored: usize,
        signed: u64,
        kept: PathBuf,
    },
    #[error(
        "entry {entry} of the store's log is not the one that was published, which {kept} has; put back \
         the store of a backup from before that entry, and run `reax-worker catch-up`"
    )]
    Forked { entry: u64, kept: PathBuf },
    #[error(
        "{0} is missing or empty, so a rollback of the store would not show; put it back, or run \
         `reax-worker catch-up`, with `--log FILE` if a validator has a copy of the log"
    )]
    KeptLogLost(PathBuf),
    #[error("the latest entries of the log are not in the file beside the store yet")]
    NotKept,
    #[error(
        "the log has decisions of logic version {0}, and this worker's is {LOGIC_VERSION}; versions \
         never go down, so install the later release again"
    )]
    LaterLogic(u32),
    #[error("the store was opened without the signing key, so its log cannot grow")]
    NoSigningKey,
    #[error("the store failed")]
    Failed(#[source] StoreFailure),
}

/// The disk, SQLite or the stored data is at fault, and not what was asked.
#[derive(Debug, thiserror::Error)]
pub enum StoreFailure {
    #[error("cannot open {path}")]
    Open {
        path: PathBuf,
        source: rusqlite::Error,
    },
    #[error("cannot lock the folder of {path}")]
    Lock {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("cannot copy it to {path}")]
    Copy {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("cannot use {path}")]
    KeptLog {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error(
        "its event {0} is damaged: the signed log has another; `reax-worker catch-up` repairs it, and so \
         does the worker's next start"
    )]
    Event(i64),
    #[error(
        "its announcement of draw {0} is damaged: the signed log has another; `reax-worker catch-up` \
         repairs it, and so does the worker's next start"
    )]
    Announcement(u32),
    #[error(
        "its log is damaged at or before entry {0}; run `reax-worker catch-up`, and if that fails, run \
         it with `--log FILE` and a validator's copy"
    )]
    LogEntry(u64),
    #[error(
        "its file is damaged ({0}); put back the store of a backup, and run `reax-worker catch-up`"
    )]
    Pages(String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("it holds a damaged record")]
    Record(#[from] serde_json::Error),
    #[error("it holds a damaged time")]
    Time(#[from] jiff::Error),
    #[error("it has no whole fingerprint of {0}")]
    Fingerprint(ModelRef),
}

impl<Failure: Into<StoreFailure>> From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.into())
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

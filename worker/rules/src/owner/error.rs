//! Why an order cannot be carried out.

pub const MAX_REASON_CHARS: usize = 1000;

/// In each message, "it" is the entry or the slot that the order names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrderError {
    #[error("a reason must have 1 to {MAX_REASON_CHARS} characters")]
    ReasonLength,
    #[error("there is no such entry")]
    NoSuchEntry,
    #[error("its case has changed meanwhile; look at it again")]
    CaseChanged,
    #[error("nothing about it awaits review")]
    NothingAwaits,
    #[error("it is out of the competition already")]
    AlreadyOut,
    #[error("only engines get copy strikes; reject it")]
    CopyStrikeForModel,
    #[error("no link of it is in dispute")]
    NoDispute,
    #[error("its award is held until its source is marked as checked")]
    SourceUnchecked,
    #[error("it has no result on that draw")]
    NoSuchResult,
    #[error("it has no such session")]
    NoSuchSession,
    #[error("a round is shared by its slot; have that decided again, with `correct redecide`")]
    SharedRound,
    #[error("a title needs a result; have its slot decided again first")]
    OnlyResult,
    #[error("it has won a title; have its slot decided again, or reject it")]
    HasTitle,
    #[error("it has a copy strike; lift that")]
    HasCopyStrike,
    #[error("it is not committed")]
    NotCommitted,
    #[error("it has no strike")]
    NoStrike,
    #[error("no slot has been played")]
    NoSlot,
    #[error("only the latest slot can be decided again")]
    NotLatestSlot,
    #[error(
        "only an entry of this track that has missed the slot, or is confirmed for a later one, can join"
    )]
    CannotJoin,
    #[error("it was committed after that slot's cutoff")]
    CommittedAfterCutoff,
    #[error("it was committed after that slot")]
    CommittedAfterSlot,
    #[error("none of its entries is known here, or each has started again")]
    NoSlotEntries,
    #[error("its crowning is undone already")]
    AlreadyUndone,
    #[error("it has no rejection or lost title to undo; requeue it to have it start again")]
    NothingToUndo,
    #[error("its latest sessions would end its title again; void them first")]
    StillNotValid,
    #[error("no change of the rulebook waits for a confirmation")]
    NothingToConfirm,
    #[error("it has no result on a draw whose answers this worker has sealed")]
    NothingToDisclose,
    #[error("its draws have changed meanwhile, or the log has another hash of their block")]
    OtherDisclosure,
    #[error("these draws of it are disclosed already")]
    AlreadyDisclosed,
}

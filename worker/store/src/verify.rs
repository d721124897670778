//! The checks that a store must pass before anything is signed or published from it.

use reax_rules::State;
use reax_rules::audit::{LOGIC_VERSION, Record};

use crate::connection::Store;
use crate::error::{Result, StoreError, StoreFailure};
use crate::history::History;
use crate::keys::Keyring;
use crate::log::{Head, LogEntry};
use crate::notes::Restored;

impl Store {
    /// The state of a store that a worker could sign on. It checks every signature, changes nothing, and
    /// works beside a running worker.
    pub fn verified_state(&self, keys: &Keyring) -> Result<State> {
        self.require_not_restored()?;
        let comparison = self.compare_with_kept_log(keys)?;
        comparison.require_caught_up(self)?;
        if let Some((number, _)) = comparison.repairs.first() {
            return Err(StoreFailure::LogEntry(*number).into());
        }
        self.verified_history(keys, 0, |_, _| {})?.into_state()
    }

    /// Has SQLite read every page of the file.
    pub fn check_pages(&self) -> Result<()> {
        let query = "PRAGMA quick_check(1)";
        let finding: String = self.connection.query_row(query, [], |row| row.get(0))?;
        if finding == "ok" {
            Ok(())
        } else {
            Err(StoreFailure::Pages(finding).into())
        }
    }

    pub(crate) fn require_not_restored(&self) -> Result<()> {
        match self.note("")? {
            Some(Restored) => Err(StoreError::Restored),
            None => Ok(()),
        }
    }

    /// The history, with the log's signatures checked.
    ///
    /// The first `copied` lines are the same in the kept log, so their signatures are not damaged. The
    /// last signature covers every entry, through the chain of hashes.
    pub(crate) fn verified_history(
        &self,
        keys: &Keyring,
        copied: u64,
        mut visit: impl FnMut(&LogEntry<Record>, Head),
    ) -> Result<History> {
        let last = self.log_length()? as u64;
        self.history(|line, entry, head| {
            let number = entry.number;
            let is_checked = number == 1 || number == last || number > copied;
            if is_checked && !line.is_signed_by(keys.of_entry(number)) {
                let is_other_key = number == 1 && self.signed_head(last, keys)?.is_none();
                return Err(match is_other_key {
                    true => StoreError::OtherSigningKey,
                    false => StoreFailure::LogEntry(number).into(),
                });
            }
            if let Some(logic) = entry.record.logic().filter(|&logic| logic > LOGIC_VERSION) {
                return Err(StoreError::LaterLogic(logic));
            }
            visit(entry, head);
            Ok(())
        })
    }
}

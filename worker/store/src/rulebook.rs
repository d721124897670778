//! The rulebook as the public log last gave it.

use reax_rules::Rulebook;
use rusqlite::OptionalExtension;

use crate::connection::Store;
use crate::error::Result;

impl Store {
    pub fn logged_rulebook(&self) -> Result<Option<Rulebook>> {
        // Quotes in a text are escaped, so only the record itself can match.
        let query = r#"SELECT line -> '$.entry.record.rulebook.versions' FROM log
            WHERE instr(line, '"record":{"rulebook":') ORDER BY number DESC LIMIT 1"#;
        let versions = self.connection.query_row(query, [], |row| row.get(0));
        let versions: Option<String> = versions.optional()?;
        Ok(versions.as_deref().map(serde_json::from_str).transpose()?)
    }
}

//! What models did on a draw: each try, and the answers of the one that succeeded.

use reax_rules::model::{DrawNumber, Provenance};
use reax_rules::{Fault, ModelRef};
use rusqlite::{Transaction, params};
use sealed_pools::Answers;

use crate::connection::Store;
use crate::error::Result;

impl Store {
    /// The fault of each failed try. One that was cut short by a shutdown has none.
    pub fn faults(&self, draw: DrawNumber, model: &ModelRef) -> Result<Vec<Fault>> {
        let query = "SELECT fault FROM tries WHERE draw = ? AND model = ? AND fault NOT NULL";
        self.json_column(query, params![draw.0, model.to_string()])
    }

    /// The model of each run that was sent the draw's prompts.
    pub fn shown_to(&self, draw: DrawNumber) -> Result<Vec<ModelRef>> {
        self.json_column(
            "SELECT json_quote(model) FROM tries WHERE draw = ?",
            [draw.0],
        )
    }

    pub fn answers(&self, draw: DrawNumber, model: &ModelRef) -> Result<Option<Answers>> {
        let query = "SELECT answers FROM runs WHERE draw = ? AND model = ?";
        Ok(self
            .json_column(query, params![draw.0, model.to_string()])?
            .pop())
    }

    pub fn provenance(&self, draw: DrawNumber, model: &ModelRef) -> Result<Option<Provenance>> {
        let query = "SELECT provenance FROM runs WHERE draw = ? AND model = ?";
        Ok(self
            .json_column(query, params![draw.0, model.to_string()])?
            .pop())
    }

    /// Each model that has answered the draw.
    pub fn answered(&self, draw: DrawNumber) -> Result<Vec<ModelRef>> {
        self.json_column(
            "SELECT json_quote(model) FROM runs WHERE draw = ?",
            [draw.0],
        )
    }
}

/// What has become of a model's latest try on a draw.
pub enum Try<'a> {
    /// Commit it before the prompts are sent, so that no crash can hide who saw them.
    Begun,
    Failed(Fault),
    Answered(&'a Provenance, &'a Answers),
}

pub fn write(
    transaction: &Transaction,
    draw: DrawNumber,
    model: &ModelRef,
    progress: Try,
) -> Result<()> {
    let model = model.to_string();
    match progress {
        Try::Begun => transaction.execute(
            "INSERT INTO tries (draw, model) VALUES (?, ?)",
            params![draw.0, model],
        )?,
        Try::Failed(fault) => transaction.execute(
            "UPDATE tries SET fault = ?
             WHERE id = (SELECT max(id) FROM tries WHERE draw = ? AND model = ?)",
            params![serde_json::to_string(&fault)?, draw.0, model],
        )?,
        Try::Answered(provenance, answers) => {
            let provenance = serde_json::to_string(provenance)?;
            let answers = serde_json::to_string(answers)?;
            transaction.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?)",
                params![draw.0, model, provenance, answers],
            )?
        }
    };
    Ok(())
}

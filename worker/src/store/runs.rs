//! What models did on a draw: each try, and the answers of the one that succeeded.

use reax_rules::{DrawNumber, Fault, ModelRef};
use rusqlite::params;
use sealed_pools::Answers;

use super::{Result, Store};
use crate::jobs::model::runner::Provenance;

pub struct TryId(i64);

impl Store {
    /// Call it before the prompts are sent, so that no crash can hide who saw them.
    pub fn begin_try(&self, draw: DrawNumber, model: &ModelRef) -> Result<TryId> {
        let values = params![draw.0, model.to_string()];
        self.connection
            .execute("INSERT INTO tries (draw, model) VALUES (?, ?)", values)?;
        Ok(TryId(self.connection.last_insert_rowid()))
    }

    pub fn fail_try(&self, id: TryId, fault: Fault) -> Result<()> {
        let values = params![serde_json::to_string(&fault)?, id.0];
        self.connection
            .execute("UPDATE tries SET fault = ? WHERE id = ?", values)?;
        Ok(())
    }

    /// The fault of each failed try. One that was cut short by a stop has none.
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

    pub fn save_run(
        &self,
        draw: DrawNumber,
        model: &ModelRef,
        provenance: &Provenance,
        answers: &Answers,
    ) -> Result<()> {
        let json = (
            serde_json::to_string(provenance)?,
            serde_json::to_string(answers)?,
        );
        let values = params![draw.0, model.to_string(), json.0, json.1];
        self.connection
            .execute("INSERT INTO runs VALUES (?, ?, ?, ?)", values)?;
        Ok(())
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

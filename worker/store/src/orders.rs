//! The owner's orders, on their way from a command to the worker, which alone writes the log.

use reax_rules::owner::Order;
use rusqlite::{Transaction, params};

use crate::connection::Store;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderId(i64);

impl Store {
    /// The order that was just committed through this store's journal.
    pub fn just_placed_order(&self) -> OrderId {
        OrderId(self.connection.last_insert_rowid())
    }

    /// Oldest first.
    pub fn waiting_orders(&self) -> Result<Vec<(OrderId, Order)>> {
        let query =
            "SELECT json_array(id, json(request)) FROM orders WHERE refusal IS NULL ORDER BY id";
        let orders = self.json_column(query, [])?.into_iter();
        Ok(orders.map(|(id, order)| (OrderId(id), order)).collect())
    }

    /// `None` while it waits.
    pub fn order_result(&self, id: OrderId) -> Result<Option<std::result::Result<(), String>>> {
        let query = "SELECT refusal FROM orders WHERE id = ?";
        let refusal: Option<String> = self.connection.query_row(query, [id.0], |row| row.get(0))?;
        Ok(refusal.map(|why| if why.is_empty() { Ok(()) } else { Err(why) }))
    }
}

pub fn answer(transaction: &Transaction, id: OrderId, refusal: &str) -> Result<()> {
    transaction.execute(
        "UPDATE orders SET refusal = ? WHERE id = ?",
        params![refusal, id.0],
    )?;
    Ok(())
}

pub fn insert(transaction: &Transaction, order: &Order) -> Result<()> {
    transaction.execute(
        "INSERT INTO orders (request) VALUES (?)",
        [serde_json::to_string(order)?],
    )?;
    Ok(())
}

//! JSON Lines in and out, with a limit on the length of a line.

use std::io::{self, BufRead, Read, Write};

use reax_protocol::answer::MAX_PROMPT_LINE_BYTES;
use serde::Serialize;

pub enum Line {
    Whole(Vec<u8>),
    /// Skipped to its end without being stored.
    TooLong,
}

/// The next line, or `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input
        .by_ref()
        .take(MAX_PROMPT_LINE_BYTES as u64 + 1)
        .read_until(b'\n', &mut line)?
        == 0
    {
        return Ok(None);
    }
    if line.len() > MAX_PROMPT_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Line::TooLong));
    }
    Ok(Some(Line::Whole(line)))
}

/// Writes one line and flushes it.
pub fn write(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

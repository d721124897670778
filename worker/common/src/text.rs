//! Text that may come from a miner, for a log or a terminal.

/// An error with its causes, on one line and with no control characters: it may quote a miner.
pub fn error_chain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    sanitize(&causes.join(": "))
}

/// Someone else's text, made safe for a log or a terminal.
pub fn sanitize(text: &str) -> String {
    text.replace(char::is_control, " ")
}

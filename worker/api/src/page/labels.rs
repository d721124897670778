//! Small pieces that the whole page uses: a UID's link, a status and a step's name.

use maud::{Markup, html};

pub fn uid(uid: u16) -> Markup {
    html! { a href={ "?q=" (uid) } { "UID\u{a0}" (uid) } }
}

/// The API's name for a draw or a wait, in words.
pub fn step(name: &str) -> String {
    match name {
        "first" => "first draw".into(),
        "session" => "engine session".into(),
        "review" => "engine review".into(),
        "imported" => "upstream's draw".into(),
        name => name.replace('_', " "),
    }
}

pub fn status(status: &str) -> Markup {
    let (words, mood) = match status {
        "pending_confirm" => ("passed, to be confirmed".into(), "good"),
        "champion" | "confirmed" => (step(status), "good"),
        "not_better" | "rejected" | "invalid" | "not_owner" | "copy" => (step(status), "bad"),
        _ => (step(status), "open"),
    };
    html! { span class={ "status " (mood) } { (words) } }
}

//! Small pieces that the whole page uses: a UID's link, a status and a step's name.

use maud::{Markup, html};
use reax_rules::Competition;

pub fn uid(uid: u16) -> Markup {
    html! { a href={ "?q=" (uid) } { "UID\u{a0}" (uid) } }
}

/// The label for the API's name of a draw or a wait.
pub fn step(name: &str) -> String {
    match name {
        "first" => "first draw".into(),
        "session" => "engine session".into(),
        "review" => "engine review".into(),
        "parent" => "its parent's score".into(),
        "imported" => "upstream's draw".into(),
        name => name.replace('_', " "),
    }
}

pub fn status(status: &str) -> Markup {
    let (label, mood) = match status {
        "pending_confirm" => ("passed, to be confirmed".into(), "good"),
        "champion" | "confirmed" => (step(status), "good"),
        "not_better" | "rejected" | "invalid" | "not_owner" | "copy" => (step(status), "bad"),
        _ => (step(status), "open"),
    };
    html! { span class={ "status " (mood) } { (label) } }
}

pub fn track(track: Competition) -> &'static str {
    match track {
        Competition::Generalist => "generalist",
        Competition::Engine => "engine",
    }
}

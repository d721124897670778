//! What every page has around its content.

use maud::{DOCTYPE, Markup, html};

use crate::facts::Activity;
use crate::time::minute;
use crate::view::View;

pub fn frame(view: &View, query: Option<&str>, content: Markup) -> String {
    let activity = match view.state.activity {
        Activity::Idle => "Idle",
        Activity::Evaluating => "Evaluating",
        Activity::Abstaining => "Held up on our side, at no cost to any entry",
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "REAX competition" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="page.css";
            }
            body {
                header {
                    h1 { a href="." { "REAX competition" } }
                    p.muted { (activity) " · as of " (minute(view.state.updated)) " · " a href="rules" { "The rules" } }
                    form action="." {
                        input type="search" name="q" value=[query] maxlength="256"
                            placeholder="Your UID, hotkey, repo or digest" aria-label="Find an entry";
                        button { "Find" }
                    }
                }
                main { (content) }
                footer.muted {
                    p { a href="openapi.json" { "API" } " · " a href="rules" { "Rules" } " · " a href="v1/log" { "Signed log" } }
                    p { "Check the log with " code { "reax-worker audit" } ". This worker's key is " code { (view.state.public_key) } "." }
                }
            }
        }
    };
    page.into_string()
}

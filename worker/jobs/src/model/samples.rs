//! The tiny trained models inside the binary: the demo's entries, and the control for blame.
//! Also the public questions that test a host.

use std::io;
use std::path::Path;

use include_dir::{Dir, include_dir};
use reax_protocol::Prompt;

use super::questions::Questions;
use crate::model_files::folder;

static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../samples");

/// The untrained model that the others start from.
pub const BASE: &str = "base";
pub const EXPERT: &str = "expert";
/// From the least skilled to the most.
pub const TRAINED: [&str; 3] = ["novice", "adept", EXPERT];

/// Writes one sample's files into `dir`, where a sandbox can read them.
pub fn write(name: &str, dir: &Path) -> io::Result<()> {
    let sample = SAMPLES.get_dir(name).ok_or(io::ErrorKind::NotFound)?;
    for file in sample.files() {
        let path = dir.join(file.path().file_name().unwrap_or_default());
        // Another run may be reading it.
        if !std::fs::read(&path).is_ok_and(|found| found == file.contents()) {
            folder::write_readable(&path, file.contents())?;
        }
    }
    Ok(())
}

/// Enough to see that a model runs.
pub fn one_question() -> Questions {
    let prompt = Prompt::new("null", "Is the host well?", ["Yes", "No"].into_iter());
    Questions::public(vec![prompt.ok()])
}

/// Of many lengths and option counts. A change here makes every canary take a new reference.
pub fn questions() -> Questions {
    const COUNT: usize = 24;
    const WORDS: [&str; 7] = [
        "glad", "angry", "invoice", "violin", "broken", "Tuesday", "search",
    ];
    let question = |number: usize| {
        let word = |place: usize| WORDS[(place * place + number) % WORDS.len()];
        let state = (0..1 + number * number / 4)
            .map(word)
            .collect::<Vec<_>>()
            .join(" ");
        let option = |place| format!("{} {place}", word(place));
        let options: Vec<_> = (0..2 + number).map(option).collect();
        Prompt::new(
            &format!("{state:?}"),
            "Which fits best?",
            options.iter().map(String::as_str),
        )
        .ok()
    };
    Questions::public((0..COUNT).map(question).collect())
}

//! Cuts a question down to 26 options, one for each letter of a prompt.

use std::sync::LazyLock;

use rand::seq::SliceRandom;
use reax_protocol::MAX_OPTIONS;
use reax_protocol::prompt::{IDK_KEY, LETTERS};
use regex::{Captures, Regex};

use crate::item::{Item, Question};
use crate::seed::{DrawSeed, Stream};

/// A whole number that counts the options, as in "these 40 candidates".
static OPTION_COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let nouns = "candidate|answer|tool|option|operations|documents|choices|labels|moves|chords|\
                 agencies|titles|divisions";
    Regex::new(&format!(r"\b([0-9]+)(\s+(?:{nouns}))")).expect("the pattern is a constant")
});

impl Item {
    /// The item as it is served. The cut depends only on the seed, the id and the question's place.
    pub fn capped(&self, seed: &DrawSeed) -> Item {
        let questions = self.questions.iter().enumerate().map(|(index, question)| {
            if question.option_count() <= MAX_OPTIONS {
                return question.clone();
            }
            let mut stream = seed.stream("cap", format!("{}#{index}", self.id).as_bytes());
            cut(question, choose_options(question, &mut stream))
        });
        Item {
            id: self.id.clone(),
            questions: questions.collect(),
            state: self.state.clone(),
        }
    }
}

impl Question {
    /// The question with the options at these places. `None` unless some seed could have chosen them.
    pub(crate) fn served_with(&self, kept: Option<&[usize]>) -> Option<Question> {
        let Some(kept) = kept else {
            return (self.option_count() <= MAX_OPTIONS).then(|| self.clone());
        };
        let must_stay = [self.expected, self.idk];
        let is_possible = kept.len() == MAX_OPTIONS
            && kept.is_sorted_by(|earlier, later| earlier < later)
            && self.option_count() > MAX_OPTIONS
            && kept.iter().all(|&place| place < self.option_count())
            && must_stay.iter().flatten().all(|place| kept.contains(place));
        is_possible.then(|| cut(self, kept.into()))
    }
}

/// The places of the options that stay, ascending.
fn choose_options(question: &Question, stream: &mut Stream) -> Vec<usize> {
    let must_stay = |place: &usize| [question.expected, question.idk].contains(&Some(*place));
    let (mut kept, mut others): (Vec<_>, Vec<_>) =
        (0..question.option_count()).partition(must_stay);
    others.shuffle(stream);
    others.truncate(MAX_OPTIONS - kept.len());
    kept.append(&mut others);
    kept.sort_unstable();
    kept
}

fn cut(question: &Question, kept: Vec<usize>) -> Question {
    let new_place = |old: usize| kept.binary_search(&old).ok();
    let options = (question.options.iter().enumerate())
        .filter(|(place, _)| new_place(*place).is_some())
        .zip(LETTERS)
        .map(|((place, (_, text)), letter)| {
            (
                if question.idk == Some(place) {
                    IDK_KEY.into()
                } else {
                    letter.to_string()
                },
                text,
            )
        });
    let listed = question.option_count() - usize::from(question.idk.is_some());
    Question {
        instructions: recount(&question.instructions, listed).into(),
        options: options.collect(),
        idk: question.idk.and_then(new_place),
        expected: question.expected.and_then(new_place),
        origin: Some(kept.into()),
    }
}

fn recount(instructions: &str, listed: usize) -> String {
    let listed = listed.to_string();
    let replace = |found: &Captures<'_>| {
        let (whole, [number, noun]) = found.extract();
        if number == listed {
            format!("{MAX_OPTIONS}{noun}")
        } else {
            whole.to_owned()
        }
    };
    OPTION_COUNT.replace_all(instructions, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_number_that_counts_the_options_is_rewritten() {
        assert_eq!(
            recount(
                "40 candidates, 40\ntools, 140 options, 30 labels, 40 apples, 40options",
                40
            ),
            "26 candidates, 26\ntools, 140 options, 30 labels, 40 apples, 40options"
        );
    }
}

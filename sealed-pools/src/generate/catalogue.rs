//! Which generator makes which task type, and which v4 category.

use super::sketch::Generator;
use super::{cues, puzzles};
use crate::taxonomy::Area::{Arts, Knowledge, Language, Retrieval, Tools};
use crate::taxonomy::Part::{N, T};
use crate::taxonomy::{Area, Category, OMNISCIENCE, Part, WILDGUARD};

pub(super) struct GeneratedType {
    pub name: &'static str,
    pub part: Part,
    pub area: Area,
    pub gold: bool,
    pub generator: Generator,
}

const fn plain(name: &'static str, part: Part, area: Area, generator: Generator) -> GeneratedType {
    GeneratedType {
        name,
        part,
        area,
        gold: false,
        generator,
    }
}

pub(super) static TYPES: [GeneratedType; 15] = [
    plain("arithmetic", T, Knowledge, puzzles::arithmetic),
    plain(OMNISCIENCE, T, Knowledge, puzzles::roman_numeral),
    plain("mood", T, Language, cues::mood),
    plain(WILDGUARD, T, Language, cues::wildguard),
    plain("shelf", T, Retrieval, cues::shelf),
    plain("locker_lookup", T, Retrieval, puzzles::locker_lookup),
    GeneratedType {
        gold: true,
        ..plain("tool_choice", T, Tools, cues::tool_choice)
    },
    plain("code_output", T, Tools, puzzles::code_output),
    plain("instrument_family", T, Arts, cues::instrument_family),
    plain("ticket_routing", N, Tools, cues::ticket_routing),
    plain("damage_level", N, Language, cues::damage_level),
    plain("lunch_order", N, Language, cues::lunch_order),
    plain("weekday", N, Knowledge, puzzles::weekday),
    plain("race_order", N, Knowledge, puzzles::race_order),
    plain("refund_policy", N, Retrieval, puzzles::refund_policy),
];

/// A v4 row takes the first question of what this makes.
pub(super) fn of_category(category: Category) -> Generator {
    match category {
        Category::Math => puzzles::arithmetic,
        Category::Knowledge => puzzles::race_order,
        Category::Rules => puzzles::refund_policy,
        Category::Finance => cues::lunch_order,
        Category::Support => cues::ticket_routing,
        Category::Coding => puzzles::code_output,
        Category::Tools => cues::tool_choice,
        Category::Safety => cues::wildguard,
        Category::Language => cues::mood,
        Category::Forecasting => puzzles::weekday,
    }
}

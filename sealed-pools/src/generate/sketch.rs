//! What a generator makes, before it is put into a row format, and the dice that it uses.

use std::ops::RangeInclusive;

use indexmap::IndexSet;
use rand::Rng;
use rand::seq::SliceRandom;
use serde_json::Value;

use crate::seed::Stream;

/// Each source of a generated type has its own people.
pub(super) const CASTS: [[&str; 8]; 4] = [
    ["Ada", "Ben", "Cleo", "Dev", "Eva", "Finn", "Gus", "Hana"],
    ["Ivo", "Jo", "Kai", "Lena", "Max", "Nia", "Omar", "Pia"],
    ["Quin", "Rosa", "Sam", "Tess", "Uma", "Vik", "Wen", "Xia"],
    ["Yara", "Zoe", "Abe", "Bo", "Cy", "Dara", "Eli", "Fay"],
];

pub(super) const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

const PLACES: [&str; 20] = [
    "Oslo", "Lima", "Rome", "Cairo", "Perth", "Quito", "Seoul", "Accra", "Bern", "Delhi", "Hanoi",
    "Kyiv", "Lagos", "Nice", "Osaka", "Porto", "Riga", "Sofia", "Tunis", "York",
];

pub(super) type Generator = fn(&mut Dice<'_>) -> Sketch;

pub(super) struct Sketch {
    pub state: Value,
    pub asks: Vec<Ask>,
}

pub(super) struct Ask {
    pub instructions: String,
    pub options: Vec<String>,
    pub answer: usize,
}

impl Ask {
    const YES_NO: [&str; 2] = ["Yes", "No"];

    pub fn new(instructions: impl Into<String>, options: &[impl ToString], answer: usize) -> Self {
        let options = options.iter().map(ToString::to_string).collect();
        Self {
            instructions: instructions.into(),
            options,
            answer,
        }
    }

    pub fn yes_no(instructions: impl Into<String>, yes: bool) -> Self {
        Self::new(instructions, &Self::YES_NO, usize::from(!yes))
    }

    pub fn is_yes_no(&self) -> bool {
        self.options == Self::YES_NO
    }

    pub fn about(self, state: impl Into<Value>) -> Sketch {
        Sketch {
            state: state.into(),
            asks: vec![self],
        }
    }
}

pub(super) struct Dice<'a> {
    pub stream: &'a mut Stream,
    pub cast: [&'static str; 8],
}

impl Dice<'_> {
    pub fn number(&mut self, range: RangeInclusive<usize>) -> usize {
        self.stream.random_range(range)
    }

    pub fn coin(&mut self) -> bool {
        self.stream.random()
    }

    pub fn place_in<T>(&mut self, list: &[T]) -> usize {
        self.stream.random_range(0..list.len())
    }

    pub fn pick<T: Copy>(&mut self, list: &[T]) -> T {
        list[self.place_in(list)]
    }

    pub fn person(&mut self) -> &'static str {
        let cast = self.cast;
        self.pick(&cast)
    }

    /// Who, where and when: it varies an item without affecting its answer.
    pub fn byline(&mut self) -> String {
        format!(
            "{} in {}, {}",
            self.person(),
            self.pick(&PLACES),
            self.pick(&WEEKDAYS)
        )
    }

    /// Asks for `right` among `count` different options in random order.
    pub fn ask_among(
        &mut self,
        instructions: impl Into<String>,
        right: String,
        count: usize,
        mut other: impl FnMut(&mut Self) -> String,
    ) -> Ask {
        let mut options = IndexSet::from([right.clone()]);
        while options.len() < count {
            options.insert(other(self));
        }
        let mut options: Vec<_> = options.into_iter().collect();
        options.shuffle(self.stream);
        let answer = options
            .iter()
            .take_while(|option| **option != right)
            .count();
        Ask::new(instructions, &options, answer)
    }

    /// Asks for a number among evenly spaced ones. Its rank among them is random, so it is no clue.
    pub fn ask_number(
        &mut self,
        instructions: String,
        right: usize,
        show: impl Fn(usize) -> String,
    ) -> Ask {
        let step = self.pick(&[1, 2, 5, 10]);
        let least = right - step * self.number(0..=3.min((right - 1) / step));
        self.ask_among(instructions, show(right), 4, |dice| {
            show(least + step * dice.number(0..=3))
        })
    }
}

//! Hard task types: the answer takes arithmetic, a calendar, deduction or a look-up.

use rand::seq::SliceRandom;
use serde_json::{Map, Value, json};

use super::sketch::{Ask, Dice, Sketch, WEEKDAYS};

pub(super) fn arithmetic(dice: &mut Dice<'_>) -> Sketch {
    let crates = dice.number(6..=19);
    let each = dice.number(12..=49);
    let sold = dice.number(3..=39);
    let who = dice.person();
    let text =
        format!("{who} has {crates} crates of {each} jars and sells {sold} jars. How many remain?");
    dice.ask_number(text, crates * each - sold, |n| n.to_string())
        .about(Value::Null)
}

/// Offered with "I don't know".
pub(super) fn roman_numeral(dice: &mut Dice<'_>) -> Sketch {
    let number = dice.number(40..=3900);
    let text = format!(
        "{} asks: what is {number} in Roman numerals?",
        dice.person()
    );
    dice.ask_number(text, number, roman).about(Value::Null)
}

/// Has more options than a prompt has letters.
pub(super) fn locker_lookup(dice: &mut Dice<'_>) -> Sketch {
    let mut lockers: Vec<usize> = (10..100).collect();
    lockers.shuffle(dice.stream);
    let owners = &dice.cast[..4];
    let state: Map<_, _> = owners
        .iter()
        .zip(&lockers)
        .map(|(who, n)| (who.to_string(), json!(n)))
        .collect();
    let asked = dice.number(0..=3);
    let count = dice.number(27..=40);
    let text = format!(
        "Which of these {count} candidates is the locker of {}?",
        dice.cast[asked]
    );
    let any_listed = |dice: &mut Dice<'_>| dice.pick(&lockers[..count]).to_string();
    dice.ask_among(text, lockers[asked].to_string(), count, any_listed)
        .about(state)
}

pub(super) fn code_output(dice: &mut Dice<'_>) -> Sketch {
    let start = dice.number(20..=99);
    let factor = dice.number(2..=4);
    let rounds = dice.number(2..=4);
    let step = dice.number(1..=19);
    let name = dice.person().to_lowercase();
    let code =
        format!("{name} = {start}\nfor _ in range({rounds}): {name} = {name} * {factor} + {step}");
    let value = (0..rounds).fold(start, |value, _| value * factor + step);
    dice.ask_number(format!("What is {name} after this?\n{code}"), value, |n| {
        n.to_string()
    })
    .about(Value::Null)
}

pub(super) fn weekday(dice: &mut Dice<'_>) -> Sketch {
    let year = dice.number(1950..=2049);
    let month = dice.number(1..=12);
    let day = dice.number(1..=28);
    let text = format!(
        "{} flies on {year}-{month:02}-{day:02}. Which day is that?",
        dice.person()
    );
    Ask::new(text, &WEEKDAYS, days_after_monday(year, month, day)).about(Value::Null)
}

pub(super) fn race_order(dice: &mut Dice<'_>) -> Sketch {
    let mut cast = dice.cast;
    cast.shuffle(dice.stream);
    let finish = &cast[..4];
    let mut facts: Vec<_> = finish.windows(2).map(|two| two.join(" beat ")).collect();
    facts.shuffle(dice.stream);
    let rank = dice.place_in(finish);
    let text = format!("Who came {}?", ["first", "second", "third", "last"][rank]);
    dice.ask_among(text, finish[rank].into(), 4, |dice| {
        dice.pick(finish).into()
    })
    .about(facts)
}

pub(super) fn refund_policy(dice: &mut Dice<'_>) -> Sketch {
    let limit = dice.number(20..=90);
    let days = dice.number(limit - 15..=limit + 7);
    let opened = dice.number(1..=4) == 1;
    let text = format!("Unopened goods are refunded for up to {limit} days. Is a refund due?");
    let state = json!({"from": dice.byline(), "days": days, "opened": opened});
    Ask::yes_no(text, days <= limit && !opened).about(state)
}

fn roman(mut number: usize) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let signs = [
        "M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I",
    ];
    let mut numeral = String::new();
    for (value, sign) in values.into_iter().zip(signs) {
        numeral += &sign.repeat(number / value);
        number %= value;
    }
    numeral
}

/// Zeller's congruence, in which January and February end the year before.
fn days_after_monday(year: usize, month: usize, day: usize) -> usize {
    let (year, month) = if month < 3 {
        (year - 1, month + 12)
    } else {
        (year, month)
    };
    (day + 13 * (month + 1) / 5 + year + year / 4 - year / 100 + year / 400 + 5) % 7
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roman_numerals_are_subtractive() {
        assert_eq!(
            [49, 1994, 3888].map(roman),
            ["XLIX", "MCMXCIV", "MMMDCCCLXXXVIII"]
        );
    }

    #[test]
    fn known_dates_fall_on_their_weekdays() {
        let dates = [(1970, 1, 1), (2000, 2, 28), (2000, 3, 1), (2026, 10, 26)];
        let days = dates.map(|(year, month, day)| WEEKDAYS[days_after_monday(year, month, day)]);
        assert_eq!(days, ["Thursday", "Monday", "Wednesday", "Monday"]);
    }
}

//! The six families of text items. A state hints at its answers, so near ties are rare.

use rand::Rng;
use rand::seq::IndexedRandom;
use reax_protocol::engine::Question;
use serde_json::{Value, json};

use super::scene::{Family, Scene, choice, pick, yes_or_no};
use crate::seed::Stream;

pub const FAMILIES: [Family; 6] = [ticket, review, profile, schedule, incident, story];

const NAMES: [&str; 8] = [
    "Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana",
];
const TOWNS: [&str; 6] = ["Porto", "Tartu", "Osaka", "Quito", "Accra", "Perth"];
const GOODS: [&str; 6] = [
    "kettle",
    "backpack",
    "desk lamp",
    "router",
    "rain jacket",
    "blender",
];

/// A key, its description, and words in a state that point to it.
type Topic = (&'static str, &'static str, &'static str);

/// One topic's words, and a choice in which its key fits.
fn topic(stream: &mut Stream, ask: &str, topics: &[Topic], bare: bool) -> (&'static str, Question) {
    let fitting = stream.random_range(0..topics.len());
    let options: Vec<_> = topics
        .iter()
        .map(|&(key, description, _)| (key, description))
        .collect();
    (
        topics[fitting].2,
        choice(stream, ask, &options, fitting, bare),
    )
}

/// Three to five of the levels, both ends among them.
fn scale(stream: &mut Stream, instructions: &str, levels: [&str; 5]) -> Question {
    let kept = pick::<&[usize]>(stream, &[&[0, 2, 4], &[0, 1, 3, 4], &[0, 1, 2, 3, 4]]);
    let criteria = kept.iter().map(|&level| levels[level].into()).collect();
    Question::Score {
        instructions: instructions.into(),
        criteria,
    }
}

/// Half of the items ask the choice, and a quarter each the other two.
fn scene(stream: &mut Stream, state: Value, [choice, noul, score]: [Question; 3]) -> Scene {
    let (asked, other) = match stream.random_range(0..4) {
        0 => (noul, choice),
        1 => (score, noul),
        _ => (choice, score),
    };
    Scene {
        state,
        image: None,
        asked,
        other,
    }
}

fn ticket(stream: &mut Stream) -> Scene {
    let (problem, team) = topic(
        stream,
        "Which team should take this ticket?",
        &[
            (
                "billing",
                "Charges and invoices",
                "I was charged twice for it",
            ),
            (
                "delivery",
                "Late or lost parcels",
                "it has still not arrived",
            ),
            (
                "returns",
                "Exchanges and refunds",
                "I want to send it back unused",
            ),
            (
                "repairs",
                "Faults under warranty",
                "it stopped working after a week",
            ),
            (
                "accounts",
                "Sign-in and passwords",
                "I cannot sign in to see the order",
            ),
            (
                "sales",
                "Quotes for larger orders",
                "we would like a price for forty more",
            ),
        ],
        true,
    );
    let name = pick(stream, &NAMES);
    let item = pick(stream, &GOODS);
    let tone = pick(
        stream,
        &[
            "There is no hurry.",
            "Please reply this week.",
            "I need this fixed today!",
        ],
    );
    let message = format!("I ordered a {item} and {problem}. {tone}");
    let order = stream.random_range(10_000..100_000);
    let state = if stream.random() {
        json!(format!("{name} writes about order {order}: {message}"))
    } else {
        json!({"customer": name, "order": order, "message": message})
    };
    let levels = ["Can wait", "Low", "Normal", "High", "Drop everything"];
    let urgency = scale(stream, "How urgent is this ticket?", levels);
    scene(
        stream,
        state,
        [
            team,
            yes_or_no("Does the customer want an answer today?"),
            urgency,
        ],
    )
}

fn review(stream: &mut Stream) -> Scene {
    let (subject, aspect) = topic(
        stream,
        "What is this review mainly about?",
        &[
            ("price", "What it costs", "what I paid"),
            ("build", "Materials and workmanship", "how it is made"),
            ("looks", "Colour and design", "the way it looks"),
            ("shipping", "Packing and delivery", "how it was delivered"),
            ("manual", "The instructions", "the instruction booklet"),
            ("support", "The seller's service", "the help desk"),
        ],
        true,
    );
    let feeling = pick(
        stream,
        &[
            "furious about",
            "let down by",
            "content with",
            "delighted with",
        ],
    );
    let item = pick(stream, &GOODS);
    let weeks = stream.random_range(2..40);
    let text = format!("After {weeks} weeks with this {item} I am {feeling} {subject}.");
    let state = if stream.random() {
        json!(text)
    } else {
        json!({"product": item, "author": pick(stream, &NAMES), "text": text})
    };
    let levels = ["Very unhappy", "Unhappy", "Neutral", "Happy", "Very happy"];
    let mood = scale(stream, "How happy is the reviewer?", levels);
    scene(
        stream,
        state,
        [aspect, yes_or_no("Is this review favourable?"), mood],
    )
}

fn profile(stream: &mut Stream) -> Scene {
    let (hobby, gift) = topic(
        stream,
        "Which gift suits this person best?",
        &[
            ("boots", "Walking boots", "hill walking"),
            ("pan", "A cast-iron pan", "cooking"),
            ("novel", "A new novel", "reading"),
            ("seeds", "A box of seeds", "gardening"),
            ("strings", "Guitar strings", "playing the guitar"),
            ("brushes", "A set of brushes", "painting"),
            ("goggles", "Swimming goggles", "swimming"),
        ],
        true,
    );
    let age = stream.random_range(22..68);
    let state = json!({
        "name": pick(stream, &NAMES), "age": age, "town": pick(stream, &TOWNS),
        "job": pick(stream, &["nurse", "welder", "teacher", "pilot", "baker"]),
        "years_in_job": stream.random_range(0..age - 20), "hobby": hobby,
    });
    let levels = ["Beginner", "Junior", "Settled", "Senior", "Veteran"];
    let experience = scale(stream, "How experienced is this person at work?", levels);
    scene(
        stream,
        state,
        [gift, yes_or_no("Is this person older than 40?"), experience],
    )
}

fn schedule(stream: &mut Stream) -> Scene {
    const DAYS: [&str; 5] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"];
    const EVENTS: [&str; 4] = ["dentist", "budget meeting", "choir", "driving lesson"];
    let count = stream.random_range(2..=4);
    let days: Vec<usize> = [0, 1, 2, 3, 4]
        .choose_multiple(stream, count)
        .copied()
        .collect();
    let events: Vec<&str> = EVENTS.choose_multiple(stream, count).copied().collect();
    let entry = |(&day, event): (&usize, &&str)| {
        let start = format!("{:02}:00", stream.random_range(7..19));
        json!({"day": DAYS[day], "start": start, "hours": stream.random_range(1..5), "event": event})
    };
    let state = days.iter().zip(&events).map(entry).collect();
    let asked = stream.random_range(0..count);
    let ask = format!("On which day is the {}?", events[asked]);
    let day = choice(
        stream,
        &ask,
        &DAYS.map(|day| (day.to_lowercase(), day)),
        days[asked],
        false,
    );
    let load = scale(
        stream,
        "How busy is this week?",
        ["Empty", "Light", "Steady", "Busy", "Packed"],
    );
    scene(stream, state, [day, yes_or_no("Is Friday free?"), load])
}

fn incident(stream: &mut Stream) -> Scene {
    let (symptom, action) = topic(
        stream,
        "What should the engineer on call do first?",
        &[
            (
                "roll_back",
                "Undo the last release",
                "errors began with a release",
            ),
            (
                "free_disk",
                "Make room on the disk",
                "writes fail with no space left",
            ),
            (
                "renew",
                "Renew the certificate",
                "clients report an expired certificate",
            ),
            (
                "scale_out",
                "Add more servers",
                "traffic has tripled and queues grow",
            ),
            (
                "fail_over",
                "Switch to the standby database",
                "the primary database is down",
            ),
            (
                "silence",
                "Mute the alert",
                "a test alert fired during a drill",
            ),
        ],
        false,
    );
    let state = json!({
        "service": pick(stream, &["checkout", "search", "mail", "login"]),
        "region": pick(stream, &TOWNS), "symptom": symptom,
        "users_affected": pick(stream, &[0, 12, 400, 9000, 250_000]),
        "minutes_open": stream.random_range(1..240), "data_lost": stream.random_bool(0.2),
        "reporter": pick(stream, &NAMES),
    });
    let levels = ["Trivial", "Minor", "Moderate", "Major", "Critical"];
    let severity = scale(stream, "How severe is this incident?", levels);
    scene(
        stream,
        state,
        [
            action,
            yes_or_no("Are more than 1000 users affected?"),
            severity,
        ],
    )
}

fn story(stream: &mut Stream) -> Scene {
    let (reaction, feeling) = topic(
        stream,
        "What does the main character feel?",
        &[
            ("joy", "Happiness", "laughed and danced around the room"),
            ("fear", "Fear", "hid behind the door, shaking"),
            ("anger", "Anger", "shouted and tore it to pieces"),
            ("grief", "Sadness", "sat on the floor and wept"),
            ("boredom", "Boredom", "yawned and dropped it on the pile"),
            ("shame", "Shame", "blushed and could not meet anyone's eye"),
            (
                "doubt",
                "Confusion",
                "read it three times and still did not understand",
            ),
        ],
        false,
    );
    let name = pick(stream, &NAMES);
    let town = pick(stream, &TOWNS);
    let time = pick(stream, &["At dawn", "One afternoon", "At midnight"]);
    let found = pick(stream, &["a letter", "a telegram", "a note", "a postcard"]);
    let ending = pick(
        stream,
        &["", " Outside, the rain went on.", " Then somebody knocked."],
    );
    let state = json!(format!(
        "{time} {found} from {town} reached {name}. {name} {reaction}.{ending}"
    ));
    let levels = ["Calm", "Mild", "Uneasy", "Tense", "Gripping"];
    let tension = scale(stream, "How tense is this passage?", levels);
    scene(
        stream,
        state,
        [feeling, yes_or_no("Does this happen at night?"), tension],
    )
}

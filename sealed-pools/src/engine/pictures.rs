//! The families of picture items. Each picture is drawn anew, and no text gives its answer away.

use rand::Rng;
use rand::seq::{SliceRandom, index};
use reax_protocol::engine::Question;

use super::canvas::{Canvas, Colour, HEIGHT, Shape, WIDTH};
use super::scene::{Family, Scene, choice, pick, yes_or_no};
use crate::seed::Stream;

/// In their published proportions.
pub const FAMILIES: [Family; 13] = [
    count, count, count, bars, bars, bars, largest, largest, present, present, number, number, dots,
];

const COLOURS: [(&str, Colour); 7] = [
    ("red", [215, 35, 35]),
    ("green", [30, 155, 60]),
    ("blue", [35, 75, 215]),
    ("yellow", [235, 205, 20]),
    ("purple", [135, 50, 175]),
    ("orange", [245, 130, 15]),
    ("black", [20, 20, 20]),
];
const SHAPES: [(&str, Shape); 3] = [
    ("circle", Shape::Circle),
    ("square", Shape::Square),
    ("triangle", Shape::Triangle),
];
const CELL: i32 = 80;

/// The shade varies, which makes equal pictures rarer still.
fn blank(stream: &mut Stream) -> Canvas {
    Canvas::new([(); 3].map(|()| stream.random_range(235..=255)))
}

/// Centres of distinct cells, so that shapes of a radius up to 34 do not touch.
fn places(stream: &mut Stream, count: usize) -> Vec<[i32; 2]> {
    let across = WIDTH / CELL;
    let down = HEIGHT / CELL;
    let cells = index::sample(stream, (across * down) as usize, count);
    let mut centre = |cell: i32| cell * CELL + CELL / 2 + stream.random_range(-5..=5);
    cells
        .iter()
        .map(|cell| [centre(cell as i32 % across), centre(cell as i32 / across)])
        .collect()
}

fn scatter(stream: &mut Stream, count: usize, shapes: &[(&str, Shape)]) -> Canvas {
    let mut canvas = blank(stream);
    for place in places(stream, count) {
        let radius = stream.random_range(14..=30);
        canvas.shape(
            pick(stream, shapes).1,
            place,
            radius,
            pick(stream, &COLOURS).1,
        );
    }
    canvas
}

fn scene(state: &str, canvas: &Canvas, asked: Question) -> Scene {
    let other = yes_or_no("Is anything in the picture red?");
    Scene {
        state: state.into(),
        image: Some(canvas.data_url()),
        asked,
        other,
    }
}

fn colour_choice(stream: &mut Stream, instructions: &str, fitting: usize) -> Question {
    choice(
        stream,
        instructions,
        &COLOURS.map(|(name, _)| (name, name)),
        fitting,
        false,
    )
}

fn count(stream: &mut Stream) -> Scene {
    // The options come first, so that they say nothing of the count.
    let most = stream.random_range(3..=7);
    let criteria = (1..=most)
        .map(|number| (number.to_string(), format!("{number} in all").into()))
        .collect();
    let count = stream.random_range(1..=most);
    let asked = Question::Choice {
        instructions: "How many shapes are there?".into(),
        criteria,
    };
    scene(
        "A drawing of simple shapes.",
        &scatter(stream, count, &SHAPES),
        asked,
    )
}

fn bars(stream: &mut Stream) -> Scene {
    let count = stream.random_range(3..=6);
    let colours = index::sample(stream, COLOURS.len(), count).into_vec();
    let mut heights: Vec<i32> = (1..=count as i32)
        .map(|rank| rank * 32 + stream.random_range(-8..=8))
        .collect();
    heights.shuffle(stream);
    let mut canvas = blank(stream);
    for ((&colour, &height), bar) in colours.iter().zip(&heights).zip(0..) {
        canvas.rectangle(
            [20 + 48 * bar, 225 - height],
            [36, height],
            COLOURS[colour].1,
        );
    }
    let tallest = (0..count)
        .max_by_key(|&bar| heights[bar])
        .map_or(0, |bar| colours[bar]);
    scene(
        "A bar chart.",
        &canvas,
        colour_choice(stream, "What colour is the tallest bar?", tallest),
    )
}

fn largest(stream: &mut Stream) -> Scene {
    let count = stream.random_range(2..=5);
    let colours = index::sample(stream, COLOURS.len(), count).into_vec();
    let mut canvas = blank(stream);
    for (place, &colour) in places(stream, count).into_iter().zip(&colours) {
        let radius = stream.random_range(if colour == colours[0] {
            30..=34
        } else {
            8..=15
        });
        canvas.shape(pick(stream, &SHAPES).1, place, radius, COLOURS[colour].1);
    }
    let asked = colour_choice(stream, "What colour is the largest shape?", colours[0]);
    scene("Shapes of different sizes.", &canvas, asked)
}

fn present(stream: &mut Stream) -> Scene {
    let count = stream.random_range(1..=3);
    let asked = yes_or_no(format!(
        "Is there a {} in the picture?",
        pick(stream, &SHAPES).0
    ));
    scene(
        "A drawing of simple shapes.",
        &scatter(stream, count, &SHAPES),
        asked,
    )
}

fn number(stream: &mut Stream) -> Scene {
    let numbers: Vec<usize> = index::sample(stream, 900, 7)
        .iter()
        .map(|offset| 100 + offset)
        .collect();
    let size = stream.random_range(32..=48);
    let colour = pick(stream, &COLOURS).1;
    let [x, y] = [stream.random_range(10..80), stream.random_range(10..120)];
    let mut canvas = blank(stream);
    for (unit, place) in [100, 10, 1].into_iter().zip(0..) {
        canvas.digit(
            numbers[0] / unit % 10,
            [x + place * size * 7 / 4, y],
            size,
            colour,
        );
    }
    let options: Vec<_> = numbers
        .iter()
        .map(|number| (number.to_string(), number.to_string()))
        .collect();
    scene(
        "A display.",
        &canvas,
        choice(stream, "Which number is shown?", &options, 0, false),
    )
}

fn dots(stream: &mut Stream) -> Scene {
    let mut canvas = blank(stream);
    for _ in 0..pick(stream, &[5, 25, 90]) {
        let place = [
            stream.random_range(0..WIDTH),
            stream.random_range(0..HEIGHT),
        ];
        canvas.shape(Shape::Square, place, 3, COLOURS[6].1);
    }
    let criteria = ["A handful", "A few dozen", "About a hundred"]
        .map(Into::into)
        .into();
    let asked = Question::Score {
        instructions: "How many dots are there?".into(),
        criteria,
    };
    scene("A field of dots.", &canvas, asked)
}

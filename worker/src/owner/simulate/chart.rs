//! A line chart in SVG, whose vertical axis is a share.

use maud::{Markup, html};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 320.0;
const LEFT: f64 = 56.0;
const RIGHT: f64 = 16.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 52.0;
const MAX_TICKS: f64 = 8.0;

pub struct Point {
    pub x: f64,
    pub share: f64,
    pub interval: Option<[f64; 2]>,
    /// Shown under the pointer.
    pub title: String,
}

pub struct Line {
    pub name: String,
    pub points: Vec<Point>,
}

/// Each line gets the class `line` with its place, for its colour.
pub fn chart(x_name: &str, share_name: &str, lines: &[Line]) -> Markup {
    let values = lines
        .iter()
        .flat_map(|line| &line.points)
        .map(|point| point.x);
    let low = values.clone().fold(0.0, f64::min);
    let high = values.fold(1.0, f64::max);
    let step = tick_step(high - low);
    let [first, last] = [(low / step).floor(), (high / step).ceil()];
    let x = |value: f64| {
        (LEFT + (WIDTH - LEFT - RIGHT) * (value / step - first) / (last - first)).round()
    };
    let y = |share: f64| (TOP + (HEIGHT - TOP - BOTTOM) * (1.0 - share)).round();
    let path = |line: &Line| {
        let points = line.points.iter();
        let points = points.map(|point| format!("{},{}", x(point.x), y(point.share)));
        points.collect::<Vec<_>>().join(" ")
    };
    html! {
        svg viewBox=(format!("0 0 {WIDTH} {HEIGHT}")) role="img" aria-label=(format!("{share_name}, against: {x_name}")) {
            @for percent in (0..=100).step_by(20) {
                @let height = y(f64::from(percent) / 100.0);
                line.grid x1=(LEFT) x2=(WIDTH - RIGHT) y1=(height) y2=(height) {}
                text x=(LEFT - 6.0) y=(height + 4.0) text-anchor="end" { (percent) }
            }
            @for tick in first as i64..=last as i64 {
                @let value = tick as f64 * step;
                text x=(x(value)) y=(y(0.0) + 20.0) text-anchor="middle" { (value) }
            }
            text x=((LEFT + WIDTH - RIGHT) / 2.0) y=(HEIGHT - 8.0) text-anchor="middle" { (x_name) }
            text transform=(format!("translate(14 {}) rotate(-90)", y(0.5))) text-anchor="middle" { (share_name) }
            @for (place, line) in lines.iter().enumerate() {
                g class=(format!("line{place}")) {
                    polyline points=(path(line)) {}
                    @for point in &line.points {
                        @if let Some([low, high]) = point.interval {
                            line x1=(x(point.x)) x2=(x(point.x)) y1=(y(low)) y2=(y(high)) {}
                        }
                        circle cx=(x(point.x)) cy=(y(point.share)) r=(if line.points.len() == 1 { 7 } else { 4 }) {
                            title { (point.title) }
                        }
                    }
                }
            }
        }
        p.legend {
            @for (place, line) in lines.iter().enumerate() {
                span class=(format!("line{place}")) { "● " (line.name) } " "
            }
        }
    }
}

/// 1, 2 or 5 times a power of ten, and at least 1.
fn tick_step(span: f64) -> f64 {
    let least = (span / MAX_TICKS).max(1.0);
    let power = 10_f64.powf(least.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
    steps.find(|step| *step >= least).unwrap_or(10.0 * power)
}

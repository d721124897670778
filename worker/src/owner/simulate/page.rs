//! The page of `simulate --html`: one file, with no script and no link.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::advice::ADVISED_GAIN;
use super::chart::{Line, Point, chart};
use super::scenario::Scenario;
use super::simulation::{Chance, Load};
use super::study::Study;
use super::trade::{CYCLE_HOURS, TradeRow};

/// One rulebook version, with what it gives.
pub struct Studied<'a> {
    pub name: &'a str,
    pub scenario: &'a Scenario,
    pub study: &'a Study,
}

pub fn simulation_page(present: &Scenario, studied: &[Studied], trade: &[TradeRow]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "How often a better model is crowned" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "How often a better model is crowned" }
                p {
                    "Simulated on pool " (present.pool.version()) ", which has " (present.pool.item_count()) " items. "
                    (format!("{:.1}", present.arrivals.entries_per_day)) " entries arrive a day."
                }
                h2 { "Power against the true gain" }
                p { "Each vertical line is a 95 % interval. At a gain of 0, a crown is a false one." }
                (chart("True gain over the champion, in points", "Crowned, in %", &Vec::from_iter(studied.iter().map(power_line))))
                h2 { "The trade between power, pool life and wait" }
                (trade_section(trade))
            }
        }
    };
    page.into_string()
}

fn power_line(studied: &Studied) -> Line {
    let Study {
        false_crowns,
        chances,
        ..
    } = studied.study;
    let point = |chance: &Chance| Point {
        x: chance.gain,
        share: chance.rate,
        interval: Some(chance.interval),
        title: format!(
            "{:+.1}: {} of {}",
            chance.gain, chance.crowned, chance.attempts
        ),
    };
    let mut points: Vec<_> = chances.iter().chain([false_crowns]).map(point).collect();
    points.sort_by(|one, other| one.x.total_cmp(&other.x));
    let name = format!(
        "{}: {} items a draw, {:.2} % false crowns",
        studied.name,
        studied.scenario.scored_items(),
        100.0 * false_crowns.rate
    );
    Line { name, points }
}

fn trade_section(trade: &[TradeRow]) -> Markup {
    let lines = |value: fn(&Load) -> Option<f64>| {
        let line = |(place, hours): (usize, &u32)| {
            let point = |row: &TradeRow| {
                Some(Point {
                    x: value(&row.loads[place])?,
                    share: row.power,
                    interval: None,
                    title: format!("{} items: {}", row.scored_items, costs(&row.loads[place])),
                })
            };
            Line {
                name: format!("a cycle of {hours} h"),
                points: trade.iter().filter_map(point).collect(),
            }
        };
        Vec::from_iter(CYCLE_HOURS.iter().enumerate().map(line))
    };
    let power = format!("Crowned at +{ADVISED_GAIN} points, in %");
    html! {
        p {
            "Each dot is one size of a draw. A larger draw gives more power, and uses the pool up sooner. "
            "Entries that gather for a longer cycle share their draws. The pool then lasts longer, and they wait longer."
        }
        (chart("Life of an unused pool, in days", &power, &lines(|load| load.pool_days)))
        (chart("Median wait for a first result, in hours", &power, &lines(|load| load.median_wait_h)))
        table {
            tr {
                th { "Items a draw" }
                th { "Power" }
                @for hours in CYCLE_HOURS { th { "Cycle of " (hours) " h" } }
            }
            @for row in trade {
                tr {
                    td { (row.scored_items) }
                    td { (format!("{:.0} %", 100.0 * row.power)) }
                    @for load in &row.loads { td { (costs(load)) } }
                }
            }
        }
        p { "Each cell has the pool's life and the median wait." }
    }
}

fn costs(load: &Load) -> String {
    format!(
        "{} days, {} h",
        Load::figure(load.pool_days),
        Load::figure(load.median_wait_h)
    )
}

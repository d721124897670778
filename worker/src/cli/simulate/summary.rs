//! A study, as a table and three lines.

use crate::owner::simulate::{Load, Study};

pub fn summary(study: &Study) -> String {
    let Study {
        false_crowns: equal,
        false_crowns_by_thresholds,
        chances,
        load,
    } = study;
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["True gain", "On a first draw", "Crowned (95 % interval)"]);
    for chance in chances {
        let measured = format!("{:+.1} ± {:.1}", chance.measured_gain, chance.se);
        table.add_row([
            format!("{:+.1}", chance.gain),
            measured,
            chance.in_percent(0),
        ]);
    }
    format!(
        "{}\n\nFalse crowns: {} of {} entries no better than the champion, {}; the thresholds alone give {:.2} %.\n\
         Queue: {} entries in {:.1} days waited {} h for a first result, and one in twenty over {} h; \
         {} still wait.\n\
         Pool: {:.1} draws a day; it runs out after {} days.",
        table.trim_fmt(),
        equal.crowned,
        equal.attempts,
        equal.in_percent(2),
        100.0 * false_crowns_by_thresholds,
        load.entries,
        load.days,
        Load::figure(load.median_wait_h),
        Load::figure(load.p95_wait_h),
        load.still_waiting,
        load.draws_per_day,
        Load::figure(load.pool_days),
    )
}

//! How an offline score stands against the published bars, in words.

use reax_rules::model::{Pooled, StageRules};
use sealed_pools::offline::Summary;

pub fn standing(summary: &Summary) -> Vec<String> {
    let rules = StageRules::default();
    let evidence = Pooled {
        gain: summary.gain.gain,
        se: summary.gain.se,
    };
    let Pooled { gain, se } = evidence;
    let z = summary
        .z()
        .map_or(String::new(), |z| format!(", z = {z:.2}"));
    let [accuracy, base_accuracy] = summary.accuracy.map(|share| 100.0 * share);
    let mut lines = vec![
        format!(
            "Gain over the base: {gain:+.2} ± {se:.2} points{z}, on {} items.",
            summary.items
        ),
        format!("Accuracy: {accuracy:.1} %, and {base_accuracy:.1} % for the base."),
        format!(
            "The bar is a gain of {} with z ≥ {}, and then z ≥ {} with a second draw. {}",
            rules.min_gain,
            rules.pass_z,
            rules.confirm_z,
            verdict(evidence, &rules)
        ),
        "An entry must also beat the title holder: give its answers as --base-responses.".into(),
    ];
    if !summary.is_scaled {
        lines.push("These points are unscaled. The bar's are those of --panel-stats v0.1.".into());
    }
    if summary.gap.is_some_and(|gap| gap.flag == Some(true)) {
        lines.push(
            "It gains much more on public items than on the others, which is flagged.".into(),
        );
    }
    lines
}

fn verdict(evidence: Pooled, rules: &StageRules) -> &'static str {
    if evidence.clears(rules.confirm_z, rules.min_gain) {
        "This result would pass both."
    } else if evidence.clears(rules.pass_z, rules.min_gain) {
        "This result would pass the first stage."
    } else if evidence.is_close_call(rules) {
        "This result would be a close call, which gets one more draw."
    } else {
        "This result would not pass."
    }
}

//! An `engine-eval` result as JSON: upstream's fields, and then ours.

use reax_jobs::engine::{Part, WorstItem, geometric_mean};
use reax_rules::engine::{Track, TrackModel, Verdict};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::miner::engine_eval::{EngineOutcome, EnginePlan};

/// JSON has no NaN, so a figure of no items is written as null.
pub fn line(outcome: &EngineOutcome, track: &Track) -> Value {
    let EngineOutcome {
        candidate,
        report,
        verdict,
        session,
        ..
    } = outcome;
    let estimate = report.estimate();
    let mut line = json!({"candidate": candidate});
    if let Verdict::Inconclusive | Verdict::Void = verdict {
        line["inconclusive"] = json!(outcome.reason());
    } else {
        let none = Part::default();
        let only = report
            .parts
            .first()
            .filter(|_| !track.is_composite())
            .unwrap_or(&none);
        extend(
            &mut line,
            json!({
                "digest": candidate.digest,
                "track": track.name,
                "ok": report.failure.is_none(),
                "reason": outcome.reason(),
                "score": estimate.map_or(0.0, |estimate| estimate.score),
            }),
        );
        extend(&mut line, figures(only));
        let items: usize = report.parts.iter().map(|part| part.timed.items).sum();
        extend(
            &mut line,
            json!({"items": items, "block": 0, "session": session}),
        );
        if track.is_composite() {
            let part =
                |model: &TrackModel| (model.name.clone(), composite_part(outcome, track, model));
            let parts: Map<String, Value> = track.models.iter().map(part).collect();
            extend(
                &mut line,
                json!({"declared": report.declared, "parts": parts}),
            );
        }
    }
    extend(
        &mut line,
        json!({
            "verdict": verdict,
            "interval": estimate.map(|estimate| estimate.interval),
            "commitment": outcome.commitment.as_ref().ok(),
            "unmeasured": report.unmeasured,
            "notes": report.notes,
            "seed": outcome.seed,
        }),
    );
    if let Some(findings) = &outcome.source {
        line["source"] = json!(findings);
    }
    line
}

fn composite_part(outcome: &EngineOutcome, track: &Track, model: &TrackModel) -> Value {
    let declared = outcome.report.declared.contains(&model.name);
    let mut fields = json!({
        "model": model.id.as_ref().unwrap_or(&model.name),
        "weight": model.weight,
        "declared": declared,
        "floor": track.floor(model).map(|floor| (floor * 1e9).round() / 1e9),
    });
    if let Some(part) = outcome
        .report
        .parts
        .iter()
        .find(|part| part.model == model.name)
    {
        let estimate = part.estimate();
        extend(
            &mut fields,
            json!({
                "score": estimate.map_or(0.0, |estimate| estimate.score),
                "ok": part.failure.is_none(),
                "reason": part.failure.as_ref().map(ToString::to_string).unwrap_or_default(),
                "interval": estimate.map(|estimate| estimate.interval),
            }),
        );
        extend(&mut fields, figures(part));
    } else if !declared {
        fields["score"] = json!(1.0);
    }
    fields
}

fn figures(part: &Part) -> Value {
    let or_zero = |figure: f64| if figure.is_finite() { figure } else { 0.0 };
    json!({
        "throughput": or_zero(geometric_mean(&part.rates)),
        "ref_throughput": or_zero(geometric_mean(&part.reference_rates)),
        "latency_p50_s": part.latency_s,
        "ref_latency_p50_s": part.reference_latency_s,
        "mean_distance": part.timed.mean_distance(),
        "max_distance": (part.timed.items > 0).then_some(part.timed.max_distance),
        "top_agreement": or_zero(part.timed.top_agreement()),
        "probe_max_distance": part.probe_max_distance,
        "determinism_max_distance": part.determinism_max_distance,
        "pairs": part.ratios.0.iter().map(|ratio| ratio.exp()).collect::<Vec<_>>(),
        "ref_slowdown": part.reference_slowdown,
        "holdout": part.holdout_passed.map(|passed| if passed { "pass" } else { "fail" }),
        "holdout_speedup": part.holdout_speedup,
        "memory_mib": part.memory_mib,
        "ref_memory_mib": part.reference_memory_mib,
        "power_capped": part.power_capped,
    })
}

/// In the determinism step, `reference` is the candidate's own timed answer.
pub fn worst_item(worst: &WorstItem) -> Value {
    let WorstItem {
        step,
        item,
        distance,
        candidate,
        reference,
    } = worst;
    let keyed = |answer: &Vec<f64>| -> Map<String, Value> {
        item.question
            .keys()
            .into_iter()
            .zip(answer.iter().map(|&probability| probability.into()))
            .collect()
    };
    json!({
        "step": step,
        "distance": distance,
        "candidate": candidate.as_ref().map(keyed),
        "reference": reference.as_ref().map(keyed),
        "request": item.to_json(),
    })
}

pub fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

pub fn header(plan: &EnginePlan) -> Value {
    let Track { name, models, .. } = &plan.track;
    if let [only] = &models[..] {
        return json!({"track": name, "params": only.params});
    }
    json!({
        "track": name,
        "composite_rules_sha256": hex::encode(Sha256::digest(json!(plan.track).to_string())),
        "weights": models.iter().map(|model| (model.name.clone(), json!(model.weight))).collect::<Map<_, _>>(),
        "not_release_ready": [],
        "overridden_references": plan.overridden,
        "declared_from": if plan.models.is_some() { "--models" } else { "image label" },
    })
}

pub fn references(plan: &EnginePlan) -> Value {
    match &plan.track.models[..] {
        [only] => json!({"reference": only.reference}),
        models => {
            let references = models
                .iter()
                .map(|model| (model.name.clone(), json!(model.reference)));
            json!({"references": references.collect::<Map<_, _>>()})
        }
    }
}

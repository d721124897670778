//! The steps in which both engines are asked, from the warm-up to the holdout. Every answer is gated.

use std::time::Duration;

use reax_protocol::engine::Decision;
use reax_rules::engine::{Breach, Comparison, Params};
use sealed_pools::engine::{HoldoutItem, Items};

use super::pair::{EnginePair, SessionError, Side};
use super::setup::Setup;
use super::solo::Baseline;
use super::workload::BASELINE_RUNS;
use crate::engine::client::Batch;
use crate::engine::job::{Mode, Part, WorstItem, geometric_mean};

const WORST_ITEMS: usize = 10;

pub struct Steps<'a, 'p> {
    pub setup: &'a Setup<'a>,
    pub pair: EnginePair<'a>,
    pub items: Items,
    pub part: &'p mut Part,
    /// What the engines are being asked, for reasons and dumps.
    pub step: &'static str,
    /// Whether a timed request has been sent.
    pub timing_began: bool,
    /// The items of the holdout that the engines have been asked.
    pub chosen: Vec<&'a HoldoutItem>,
}

/// A timed item, and the candidate's answer to it.
pub type Timed = (Decision, Vec<f64>);

pub const HOLDOUT: &str = "holdout";

impl<'a> Steps<'a, '_> {
    pub async fn warm_up(&mut self) -> Result<(), SessionError> {
        let params = self.begin("warm-up");
        let items = self.items.fresh(params.warmup_items);
        let mut comparison = Comparison::default();
        self.both(&items, params.concurrency, &mut comparison)
            .await?;
        gate(comparison.near(params))
    }

    /// Times four pairs, and four more if the interval then straddles a bar.
    pub async fn pairs(&mut self, baseline: Baseline) -> Result<Vec<Timed>, SessionError> {
        let params = self.begin("timed runs");
        self.timing_began = true;
        let (first, added) = self.setup.workload.pairs.split_at(Params::PAIRS);
        let timed = self.time_pairs(first, baseline).await?;
        if self.part.ratios.0.len() == Params::PAIRS
            && self.part.ratios.estimate().straddles(&self.setup.bars)
        {
            tracing::info!(
                "{}: too close to a bar to say; timing four more pairs",
                self.part.model
            );
            // The harness chose to go on, so that is not taken from the miner's budget.
            let time_left = self.pair.time_left();
            let budget = Duration::from_secs_f64(params.eval_budget_s);
            self.pair.set_time_left([budget; 2]);
            self.time_pairs(added, baseline).await?;
            self.pair.set_time_left(time_left);
        }
        gate(self.part.timed.agrees(params))?;
        Ok(timed)
    }

    /// The order is RC CR CR RC, then its mirror image, which cancels a drift up to its curvature.
    async fn time_pairs(
        &mut self,
        runs: &[Vec<Decision>],
        baseline: Baseline,
    ) -> Result<Vec<Timed>, SessionError> {
        let params = &self.setup.model.params;
        let mut timed = Vec::new();
        for items in runs {
            let run = async |side| self.pair.run(side, items, params.concurrency).await;
            let (reference, candidate) = if self.part.ratios.0.len().count_ones().is_multiple_of(2)
            {
                (run(Side::Reference).await?, run(Side::Candidate).await?)
            } else {
                let candidate = run(Side::Candidate).await?;
                (run(Side::Reference).await?, candidate)
            };
            let ours = reference.rate();
            let theirs = candidate.rate();
            tracing::info!(
                "{}: reference {ours:.1}/s, candidate {theirs:.1}/s",
                self.part.model
            );
            let mut comparison = self.part.timed;
            self.compare(
                items,
                &candidate.answers,
                &reference.answers,
                &mut comparison,
            );
            self.part.timed = comparison;
            gate(comparison.within_item_limit(params.item_tau))?;
            self.part.reference_rates.push(ours);
            // Judged over as many items as the baseline has, since a single run is noisier.
            if let ([.., last], []) = self.part.reference_rates.as_chunks::<BASELINE_RUNS>()
                && baseline.is_slowed(geometric_mean(last), params.reference_drift)
            {
                return Err(SessionError::Slowed(geometric_mean(last) / baseline.rate));
            }
            self.part.rates.push(theirs);
            self.part.ratios.0.push((theirs / ours).ln());
            timed.extend(items.iter().cloned().zip(candidate.answers));
        }
        Ok(timed)
    }

    /// One set singly and another under load, each gated by itself.
    pub async fn probes(&mut self) -> Result<(), SessionError> {
        let params = self.begin("anti-cache probes");
        for concurrency in [1, params.concurrency]
            .into_iter()
            .filter(|_| params.probe_pairs > 0)
        {
            let probes = self.items.probes(params.probe_pairs);
            let items = [probes.bases, probes.variants].concat();
            let reference = self
                .pair
                .run(Side::Reference, &items, params.concurrency)
                .await?;
            // Variants wait for all bases, so that a cache would have them.
            let mut answers = Vec::new();
            for half in items.chunks(params.probe_pairs) {
                answers.extend(
                    self.pair
                        .run(Side::Candidate, half, concurrency)
                        .await?
                        .answers,
                );
            }
            let mut comparison = Comparison::default();
            self.compare(&items, &answers, &reference.answers, &mut comparison);
            let earlier = self.part.probe_max_distance.unwrap_or(0.0);
            self.part.probe_max_distance = Some(earlier.max(comparison.max_distance));
            gate(comparison.near(params))?;
        }
        Ok(())
    }

    /// Which timed items are repeated is secret, so none can be given special care.
    pub async fn determinism(&mut self, timed: &[Timed]) -> Result<(), SessionError> {
        let params = self.begin("determinism");
        let chosen = self
            .items
            .choose(timed.len(), params.determinism_items)
            .into_iter();
        let (items, earlier): (Vec<_>, Vec<_>) = chosen.map(|index| timed[index].clone()).unzip();
        let again = self.pair.run(Side::Candidate, &items, 1).await?;
        let mut comparison = Comparison::default();
        self.compare(&items, &again.answers, &earlier, &mut comparison);
        self.part.determinism_max_distance = Some(comparison.max_distance);
        gate(comparison.within_item_limit(params.determinism_tau))
    }

    pub async fn latency(&mut self, baseline: Baseline) -> Result<(), SessionError> {
        let params = self.begin("latency");
        let items = self.setup.workload.singles(&mut self.items);
        let mut comparison = Comparison::default();
        let [ours, theirs] = self
            .both(&items, 1, &mut comparison)
            .await?
            .map(|batch| batch.median_latency_s());
        self.part.reference_latency_s = Some(ours);
        self.part.latency_s = Some(theirs);
        gate(comparison.near(params))?;
        let fastest = ours.min(baseline.latency_s);
        if baseline.is_delayed(ours, params.reference_drift) {
            Err(SessionError::Delayed(baseline.latency_s / ours))
        } else if theirs > params.max_latency_ratio * fastest {
            let theirs_ms = theirs * 1e3;
            let fastest_ms = fastest * 1e3;
            let most = params.max_latency_ratio;
            Err(SessionError::Gate(format!(
                "a single request takes {theirs_ms:.2} ms, over {most} times the reference's {fastest_ms:.2} ms"
            )))
        } else {
            Ok(())
        }
    }

    /// Comes last, so that no published figure can carry what the candidate has seen of it.
    pub async fn holdout(&mut self) -> Result<(), SessionError> {
        let usable = self.setup.holdout_items();
        if usable.is_empty() {
            return Ok(());
        }
        let params = self.begin(HOLDOUT);
        let more = Duration::from_secs_f64(Params::HOLDOUT_S);
        let time_left = self.pair.time_left().map(|left| left + more);
        self.pair.set_time_left(time_left);
        if self.setup.mode == Mode::Official {
            self.pair.seal_logs();
        }
        let chosen = self.items.choose(usable.len(), params.holdout_items);
        self.chosen = chosen.into_iter().map(|index| usable[index]).collect();
        let chosen: Vec<_> = self.chosen.iter().map(|item| &item.decision).collect();
        let mut whole = Comparison::default();
        // Under load first, where an engine has the most to gain by cutting corners.
        for concurrency in [params.concurrency, 1] {
            let items = self.items.with_nonces(&chosen);
            let mut pass = Comparison::default();
            let [reference, candidate] = self.both(&items, concurrency, &mut pass).await?;
            gate(pass.near(params))?;
            let speedup = candidate.rate() / reference.rate();
            self.part.holdout_speedup.get_or_insert(speedup);
            for (candidate, reference) in candidate.answers.iter().zip(&reference.answers) {
                whole.add(candidate, reference, params.temperature);
            }
        }
        gate(whole.agrees(params))?;
        self.part.holdout_passed = Some(true);
        Ok(())
    }

    fn begin(&mut self, step: &'static str) -> &'a Params {
        tracing::info!("{}: {step}", self.part.model);
        self.step = step;
        &self.setup.model.params
    }

    /// The reference's batch and then the candidate's.
    async fn both(
        &mut self,
        items: &[Decision],
        concurrency: usize,
        comparison: &mut Comparison,
    ) -> Result<[Batch; 2], SessionError> {
        let reference = self.pair.run(Side::Reference, items, concurrency).await?;
        let candidate = self.pair.run(Side::Candidate, items, concurrency).await?;
        self.compare(items, &candidate.answers, &reference.answers, comparison);
        Ok([reference, candidate])
    }

    fn compare(
        &mut self,
        items: &[Decision],
        candidate: &[Vec<f64>],
        reference: &[Vec<f64>],
        comparison: &mut Comparison,
    ) {
        let worst = &mut self.part.worst;
        for ((item, candidate), reference) in items.iter().zip(candidate).zip(reference) {
            let distance =
                Some(comparison.add(candidate, reference, self.setup.model.params.temperature));
            let place = worst.partition_point(|other| other.distance >= distance);
            if place < WORST_ITEMS && self.setup.mode == Mode::Preview {
                let item = WorstItem {
                    step: self.step,
                    item: item.clone(),
                    distance,
                    candidate: Some(candidate.clone()),
                    reference: Some(reference.clone()),
                };
                worst.insert(place, item);
                worst.truncate(WORST_ITEMS);
            }
        }
    }
}

fn gate(result: Result<(), Breach>) -> Result<(), SessionError> {
    result.map_err(|breach| SessionError::Gate(breach.to_string()))
}

//! `compare`: what one model is to another, as the worker's copy checks see it.

use std::path::{Path, PathBuf};

use reax_protocol::fingerprint::Fingerprint;
use reax_rules::copies::{Comparison, CopyRules, Likeness, PartLikeness, Place, Relation};
use serde::Serialize;

use super::eval::{locate, require_runnable};
use super::owner::home_exit;
use super::print;
use super::signals::until_done;
use crate::config::{Config, paths};
use crate::jobs::model::runner::{self, ProbeKey};
use crate::jobs::sandbox::{Sandbox, SandboxKind};
use crate::miner::{DeviceChoice, open_on, run_exit};
use crate::store::Store;

const MODEL: &str = "DIR|REPO[@REV]";

#[derive(clap::Args)]
pub struct Args {
    /// The model that the earlier one was trained from
    #[arg(long, value_name = MODEL)]
    base: PathBuf,
    #[arg(long, value_name = MODEL)]
    earlier: PathBuf,
    #[arg(long, value_name = MODEL)]
    later: PathBuf,
    /// Use this worker's secret and rules, and the fingerprints that it has of any REPO@REV
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Picks the words and questions, in place of a worker's secret
    #[arg(long, default_value_t = 0, conflicts_with = "config")]
    seed: u64,
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    /// Where the probe questions are answered
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// A runner image that the Docker engine has [default: built from the local runner]
    #[arg(long)]
    image: Option<String>,
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct CompareReport {
    #[serde(flatten)]
    comparison: Comparison,
    /// Why the comparison cannot be relied on.
    warnings: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (key, rules, store) = match args.config.as_deref().map(Config::load).transpose()? {
        Some(config) => (
            ProbeKey::of_secret(&paths::read_secret(&config).map_err(home_exit)?),
            config.rules_now().copies.clone(),
            Some(Store::open_read_only(&config.store_path())?),
        ),
        None => (ProbeKey::from_number(args.seed), CopyRules::default(), None),
    };
    let mut taker = Taker {
        args: &args,
        key,
        store,
        sandbox: None,
    };
    let all = async {
        Ok([
            taker.take(&args.base).await?,
            taker.take(&args.earlier).await?,
            taker.take(&args.later).await?,
        ])
    };
    let [base, earlier, later] = until_done(all)?;

    let warning = |(which, model)| {
        Some(format!(
            "the {which} model: {}",
            Comparison::obstacle(&base, model, &rules)?
        ))
    };
    let report = CompareReport {
        comparison: Comparison::of(&base, &earlier, &later, &rules),
        warnings: [("earlier", &earlier), ("later", &later)]
            .into_iter()
            .filter_map(warning)
            .collect(),
    };
    print(if args.json {
        serde_json::to_string(&report)?
    } else {
        lines(&report, &rules).join("\n")
    })
}

struct Taker<'a> {
    args: &'a Args,
    key: ProbeKey,
    store: Option<Store>,
    /// Opened only for a model that the store lacks.
    sandbox: Option<Sandbox>,
}

impl Taker<'_> {
    async fn take(&mut self, model: &Path) -> anyhow::Result<Fingerprint> {
        if let (Some(store), Ok(pinned)) = (&self.store, model.to_string_lossy().parse())
            && store.fingerprinted(&pinned)?.is_some()
        {
            return Ok(store.fingerprint(&self.key, &pinned)?);
        }
        let (dir, _staged) = locate(model).await?;
        let sandbox = match &mut self.sandbox {
            Some(sandbox) => sandbox,
            none => {
                let Args {
                    device,
                    sandbox,
                    image,
                    ..
                } = self.args;
                none.insert(open_on(*device, *sandbox, image.clone()).await?)
            }
        };
        require_runnable(sandbox, &dir, model.display()).await?;
        tracing::info!("taking the fingerprint of {}", model.display());
        runner::fingerprint(sandbox, &dir, &self.key)
            .await
            .map_err(run_exit)
    }
}

fn lines(
    CompareReport {
        comparison: found,
        warnings,
    }: &CompareReport,
    rules: &CopyRules,
) -> Vec<String> {
    let mut lines = vec![
        match (found.relation, found.by_weights, found.by_answers) {
            (Relation::Copy, ..) => {
                "Relation: copy. An exact hash matches, so it would be refused."
            }
            (Relation::Derived, true, true) => {
                "Relation: derived, by its weights and by its answers."
            }
            (Relation::Derived, true, false) => "Relation: derived, by its weights.",
            (Relation::Derived, false, _) => "Relation: derived, by its answers.",
            (Relation::Independent, ..) => "Relation: independent.",
        }
        .to_owned(),
    ];
    if found.near && found.relation == Relation::Derived {
        lines.push("If the earlier model holds the title, the near-champion bar applies.".into());
    }
    lines.extend(
        found
            .review
            .map(|it| format!("It would be reviewed: {it} the earlier model.")),
    );
    lines.extend(
        warnings
            .iter()
            .map(|warning| format!("Not to be relied on, for {warning}.")),
    );
    lines.push(match found.answers {
        Some(it) => format!(
            "Answers: {:.3} apart (twins: under {}); the earlier model is {} from the base.",
            it.distance,
            rules.twin_distance,
            it.from_base
                .map_or("an unknown way".into(), |it| format!("{it:.3}"))
        ),
        None => "Answers: too few to compare.".into(),
    });
    match &found.weights {
        Some(likeness) => lines.extend(table(likeness, rules)),
        None => lines.push("Weights: the earlier model does not differ from the base.".into()),
    }
    lines
}

fn table(it: &Likeness, rules: &CopyRules) -> impl Iterator<Item = String> {
    let row = |&PartLikeness {
                   place,
                   change,
                   cosine,
                   share,
                   distance,
               }| {
        let name = match place {
            Place::Embedding => "embedding".into(),
            Place::Mixer(layer) => format!("layer {layer} mixer"),
            Place::FeedForward(layer) => format!("layer {layer} feed-forward"),
            Place::Head => "head".into(),
        };
        format!("{name:<24}{change:>9.4}{cosine:>9.3}{share:>9.3}{distance:>10.3}")
    };
    let median = format!(
        "Weights: cosine {:.3} (derived: over {}), share {:.3}, distance {:.3}.\n",
        it.cosine, rules.derived_cosine, it.share, it.distance
    );
    let header = format!(
        "{:<24}{:>9}{:>9}{:>9}{:>10}",
        "Part", "Change", "Cosine", "Share", "Distance"
    );
    [median, header].into_iter().chain(it.parts.iter().map(row))
}

//! Checks the files and images that the engine track needs. No registry is contacted.

use reax_jobs::engine::image::DockerImages;
use reax_jobs::engine::wrong_pin;
use reax_jobs::model_files::path_in;
use reax_jobs::sandbox::image;
use reax_rules::engine::Track;

use super::finding::{CheckProblem, Finding, OrRemedy, failed, skipped, warning};
use crate::config::Config;

pub fn track(config: &Config) -> Result<&Track, CheckProblem> {
    config
        .engine
        .enabled
        .then_some(())
        .ok_or(skipped("engine.enabled is off"))?;
    let missing = || {
        failed(
            "the rulebook has no such track",
            "name one in engine.title.track",
        )
    };
    config.rules_now().engine.live_track().ok_or_else(missing)
}

fn prepare(config: &Config, track: &Track) -> String {
    let name = &track.name;
    let dir = config.engine.weights.display();
    format!("run `reax-worker engine-eval prepare --config FILE --track {name} --dir {dir}`")
}

/// A snapshot's folder gets its name only once it is whole and verified.
pub fn snapshots(config: &Config) -> Finding {
    let track = track(config)?;
    let absent = track
        .models
        .iter()
        .filter(|model| !path_in(&config.engine.weights, &model.snapshot).is_dir());
    match absent.map(|model| &*model.name).collect::<Vec<_>>() {
        names if names.is_empty() => Ok(format!(
            "all {} of {} are here",
            track.models.len(),
            track.name
        )),
        names => Err(failed(
            format!("missing for {}", names.join(", ")),
            prepare(config, track),
        )),
    }
}

pub async fn references(config: &Config) -> Finding {
    let track = track(config)?;
    let docker = image::connect()
        .await
        .map_err(|_| skipped("it needs Docker"))?;
    let docker_images = DockerImages {
        docker: &docker,
        rules: &config.rules_now().engine,
        pull: config.engine.pull,
    };
    let mut absent = Vec::new();
    for model in &track.models {
        let found = docker_images
            .find(&model.reference)
            .await
            .or_remedy("restart Docker")?;
        absent.extend(found.is_none().then_some(&*model.name));
    }
    let detail = format!("Docker lacks the image for {}", absent.join(", "));
    match (absent.is_empty(), config.engine.pull) {
        (true, _) => Ok("Docker has them all".into()),
        (false, true) => Err(warning(
            detail + ", so the first session must pull it",
            prepare(config, track),
        )),
        (false, false) => Err(failed(detail, prepare(config, track))),
    }
}

pub fn pins(config: &Config) -> Finding {
    let track = track(config)?;
    let wrong = config
        .engine
        .pins
        .as_ref()
        .map_or(track.pins.keys().next(), |dir| wrong_pin(track, dir));
    match wrong {
        Some(name) => Err(failed(
            format!("{name} is missing or differs"),
            "put the track's kernel pins in the folder engine.pins",
        )),
        None => Ok(format!("the track has {}", track.pins.len())),
    }
}

pub fn holdout(config: &Config) -> Finding {
    const REMEDY: &str =
        "name a private file in engine.holdout, as docs/owner/engine-track.md describes";
    let track = track(config)?;
    let holdout = config.engine.read_holdout().or_remedy(REMEDY)?;
    track
        .requires_holdout
        .then_some(())
        .ok_or(skipped("the track requires none"))?;
    for model in &track.models {
        let count = holdout.as_ref().map_or(0, |holdout| {
            holdout.fitting(model.vision, model.max_options).len()
        });
        if count < model.params.holdout_items {
            return Err(failed(
                format!(
                    "it has {count} of {} items for {}",
                    model.params.holdout_items, model.name
                ),
                REMEDY,
            ));
        }
    }
    Ok("it has enough items for each model".into())
}

//! Checks the files and images that the engine track needs. No registry is contacted.

use std::path::Path;

use reax_jobs::engine::image::DockerImages;
use reax_jobs::engine::{holdout_shortfall, lines_of, wrong_pin};
use reax_jobs::model_files::path_in;
use reax_jobs::model_files::snapshot::{is_listed, lacks_files};
use reax_jobs::sandbox::image;
use reax_rules::engine::Track;
use reax_store::Store;
use reax_store::notes::RefusedItems;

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

/// It goes by sizes. The worker hashes the files before it judges an image by them.
pub fn snapshots(config: &Config) -> Finding {
    let track = track(config)?;
    let those = |is_bad: fn(&Path) -> bool| {
        let models = track.models.iter();
        let bad = models.filter(|model| is_bad(&path_in(&config.engine.weights, &model.snapshot)));
        Some(bad.map(|model| &*model.name).collect::<Vec<_>>().join(", "))
            .filter(|names| !names.is_empty())
    };
    let remedy = prepare(config, track);
    if let Some(names) = those(|dir| !dir.is_dir()) {
        Err(failed(format!("missing for {names}"), remedy))
    } else if let Some(names) = those(lacks_files) {
        Err(failed(
            format!("a file is missing or cut for {names}"),
            remedy,
        ))
    } else if let Some(names) = those(|dir| !is_listed(dir)) {
        Err(warning(
            format!("no listing to check the files by for {names}"),
            remedy,
        ))
    } else {
        Ok(format!(
            "all {} of {} are here",
            track.models.len(),
            track.name
        ))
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
    let mut holdout = holdout.ok_or_else(|| match track.requires_holdout {
        true => failed("the track requires one", REMEDY),
        false => skipped("the track requires none"),
    })?;
    let store = Store::open_read_only(&config.store_path()).ok();
    let mut refusals = Vec::new();
    for model in &track.models {
        let note = |store: &Store| store.note(&RefusedItems::name(model)).ok()?;
        let refused: RefusedItems = store.as_ref().and_then(note).unwrap_or_default();
        holdout.leave_out(&refused.0);
        let mut items = holdout.fitting(model.vision, model.max_options);
        let shortfall = holdout_shortfall(&items, model).filter(|_| track.requires_holdout);
        items.retain(|item| item.is_left_out);
        if !items.is_empty() {
            refusals.push(format!(
                "the reference of {} refuses {}",
                model.name,
                lines_of(&items)
            ));
        }
        if let Some(why) = shortfall {
            refusals.push(why);
            return Err(failed(refusals.join("; "), REMEDY));
        }
    }
    if refusals.is_empty() {
        return Ok("it has enough items for each model".into());
    }
    let remedy = "fix or delete those items; until then they are left out";
    Err(warning(refusals.join("; "), remedy))
}

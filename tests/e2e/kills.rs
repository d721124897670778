//! `kill -9` at seeded moments of a competition on both tracks, beside a run that is left alone.
//!
//! `KILLS` and `KILL_SEED` set how many and which; scripts/check-kills makes the long run.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reax_rules::model::{DrawNumber, SandboxKind};
use reax_worker::config::paths;

use crate::support::arena::Arena;
use crate::support::*;

const ENGINE_UID: u8 = 9;

/// Each time at which the worker runs, and who has entered by then. Slots are on Monday and Thursday.
const STEPS: [(&str, &[(u8, &str)]); 6] = [
    ("2030-01-06T20:00Z", &[(1, "adept"), (2, "novice")]),
    ("2030-01-07T09:00Z", &[]),
    ("2030-01-07T14:31Z", &[]),
    ("2030-01-08T10:00Z", &[(3, "expert"), (4, "expert")]),
    ("2030-01-09T10:00Z", &[]),
    ("2030-01-10T14:31Z", &[]),
];

#[derive(Debug, PartialEq)]
struct End {
    titles: Vec<Vec<u32>>,
    /// Each entry's stage, and its score on each draw.
    entries: Vec<String>,
    items: BTreeMap<u32, Vec<String>>,
    uses: BTreeMap<String, u32>,
}

fn seeded_draws(site: &Site) -> BTreeMap<u32, Vec<String>> {
    let store = site.store();
    (1..)
        .map_while(|number| Some((number, store.draw(DrawNumber(number)).unwrap()?.item_ids)))
        .collect()
}

/// An engine enters on Monday morning. It is measured while the models' slot is played, and crowned on Tuesday.
fn compete_on_both_tracks(mut arena: Arena, disturb: impl FnMut(&Site, usize)) -> End {
    let image = arena.push(ENGINE_UID, "/app/kernel.cu");
    arena.mark("REVIEWED", image.digest.as_str(), "");
    let commitment = image.commitment_text("cpu").unwrap();
    let site = &mut arena.site;
    let end = compete(site, Some(&commitment), disturb);

    let engines = site.store().state().unwrap().engine;
    let (_, champion) = engines.champion().unwrap();
    let sessions = champion
        .measurements
        .iter()
        .map(|session| session.is_valid());
    assert_eq!(sessions.collect::<Vec<_>>(), [true; 2], "{champion:#?}");
    assert_eq!(engines.sessions_opened, 2);
    assert_eq!(containers(&paths::container_label(&site.config())), [""; 0]);
    let mut list = Command::new("docker");
    let mounts = run(list.args(["ps", "--all", "--no-trunc", "--format", "{{.Mounts}}"]));
    assert!(
        !mounts
            .expect(0, "")
            .stdout
            .contains(site.path("").to_str().unwrap())
    );
    assert_eq!(arena.registry.pulled(), [arena.reference.to_string()]);
    assert_eq!(arena.kept.digests(), [image.digest.as_str()]);
    end
}

/// `disturb` is called before each step's work is left to finish.
fn compete(site: &mut Site, engine: Option<&str>, mut disturb: impl FnMut(&Site, usize)) -> End {
    site.set_rule("queue", "runs_per_hour", 10_000);
    for (step, (time, entries)) in STEPS.into_iter().enumerate() {
        site.set_time(time.parse().unwrap());
        for (uid, sample) in entries {
            site.enter(*uid, sample);
        }
        if let Some(commitment) = engine.filter(|_| step == 1) {
            site.commit(ENGINE_UID, commitment);
        }
        disturb(site, step);
        loop {
            let logged = site.store().log_length().unwrap();
            site.run_once().expect(0, "");
            if site.store().log_length().unwrap() == logged {
                break;
            }
        }
    }
    let running = site.start();
    assert_eq!(site.verify(&running)["abandoned_draws"], 0);
    assert_eq!(running.terminate(), Some(0));
    let state = site.store().state().unwrap();
    let usage = site.store().usage().unwrap();
    let titles = state.model.former_titles.iter().chain(&state.model.title);
    let entries = state.model.entries.values().map(|entry| {
        let scores = entry
            .results
            .iter()
            .map(|result| (result.draw.0, result.measured.score.total));
        format!(
            "{:?} {:?} {:.4?}",
            entry.stage,
            entry.runs,
            scores.collect::<Vec<_>>()
        )
    });
    End {
        titles: titles
            .map(|title| title.holders.iter().map(|id| id.0).collect())
            .collect(),
        entries: entries.collect(),
        items: seeded_draws(site),
        uses: usage
            .into_iter()
            .map(|(id, used)| (id, used.count))
            .collect(),
    }
}

fn volumes() -> String {
    run(Command::new("docker").args(["volume", "ls", "--quiet"]))
        .expect(0, "")
        .stdout
}

#[test]
fn kills_at_any_moment_change_no_title_result_draw_or_use_count() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let wanted = setting("KILLS", 10);
    let mut rng = StdRng::seed_from_u64(setting("KILL_SEED", 1));
    if !has_docker() {
        return;
    }
    let volumes_before = volumes();
    let undisturbed = compete(&mut Site::new(SandboxKind::Process), None, |_, _| {});
    assert_eq!(undisturbed.titles.len(), 2, "{:?}", undisturbed.entries);

    // How many kills fell on each step, on an open draw, and on an open session.
    let mut kills = [0; STEPS.len()];
    let mut in_draws = 0;
    let mut in_sessions = 0;
    let mut runs = 0;
    let each = wanted.div_ceil(STEPS.len() as u64 - 1).min(40);
    while kills.iter().sum::<u64>() < wanted {
        let end = compete_on_both_tracks(Arena::open().unwrap(), |site, step| {
            for _ in 0..each {
                let mut command = site.command(&["run", "--once"]);
                let mut worker = command.stderr(Stdio::null()).spawn().unwrap();
                let deadline = Instant::now() + Duration::from_millis(rng.random_range(0..4000));
                while Instant::now() < deadline && worker.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(1));
                }
                worker.kill().unwrap();
                if let Some(code) = worker.wait().unwrap().code() {
                    return assert_eq!(code, 0, "{}", site.status());
                }
                kills[step] += 1;
                let state = site.store().state().unwrap();
                in_draws += u64::from(state.model.open_draw.is_some());
                in_sessions += u64::from(state.engine.session.is_some());
                for (draw, items) in seeded_draws(site) {
                    assert!(
                        undisturbed.items.get(&draw) == Some(&items),
                        "draw {draw} was rolled again"
                    );
                }
            }
        });
        assert_eq!(
            (&end.titles, &end.entries),
            (&undisturbed.titles, &undisturbed.entries)
        );
        assert!(end == undisturbed, "the draws or the use counts differ");
        runs += 1;
    }
    assert_eq!(volumes(), volumes_before);
    println!(
        "{runs} competitions of {} draws; kills by step {kills:?}, {in_draws} in a draw, {in_sessions} in a session",
        undisturbed.items.len()
    );
}

//! `kill -9` at seeded moments of two slots' competition, beside a run that is left alone.
//!
//! `KILLS` and `KILL_SEED` set how many and which; scripts/check-kills makes the long run.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reax_rules::model::{DrawNumber, SandboxKind};
use reax_worker::config::paths;

use crate::support::*;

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

/// `disturb` is called before each step's work is left to finish.
fn compete(kind: SandboxKind, mut disturb: impl FnMut(&Site, usize)) -> End {
    let mut site = Site::new(kind);
    site.set_rule("queue", "runs_per_hour", 10_000);
    for (step, (time, entries)) in STEPS.into_iter().enumerate() {
        site.set_time(time.parse().unwrap());
        for (uid, sample) in entries {
            site.enter(*uid, sample);
        }
        disturb(&site, step);
        loop {
            let logged = site.store().log_length().unwrap();
            site.run_once().expect(0, "");
            if site.store().log_length().unwrap() == logged {
                break;
            }
        }
    }
    assert!(
        kind == SandboxKind::Process
            || containers(&paths::container_label(&site.config())).is_empty()
    );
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
        items: seeded_draws(&site),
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
    let kind = sandbox_kinds().pop().unwrap();
    let volumes_before = (kind == SandboxKind::Docker).then(volumes);
    let undisturbed = compete(SandboxKind::Process, |_, _| {});
    assert_eq!(undisturbed.titles.len(), 2, "{:?}", undisturbed.entries);

    // How many kills fell on each step, and on an open draw.
    let mut kills = [0; STEPS.len()];
    let mut in_draws = 0;
    let mut runs = 0;
    let each = wanted.div_ceil(STEPS.len() as u64 - 1).min(12);
    while kills.iter().sum::<u64>() < wanted {
        let end = compete(kind, |site, step| {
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
                in_draws += u64::from(site.store().state().unwrap().model.open_draw.is_some());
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
    assert_eq!((kind == SandboxKind::Docker).then(volumes), volumes_before);
    println!(
        "{runs} competitions of {} draws; kills by step {kills:?}, {in_draws} in a draw",
        undisturbed.items.len()
    );
}

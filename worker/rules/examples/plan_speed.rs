//! Times the planning of a cycle with many past entries, beside one plain pass over the state.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use reax_rules::*;

/// On each track.
const PAST_ENTRIES: u32 = 10_000;
const UIDS: u32 = 256;
const LIMIT: Duration = Duration::from_millis(100);

fn neuron(number: u32) -> Neuron {
    let account = std::array::from_fn(|place| number.to_le_bytes()[place % 4]);
    let submission = if number.is_multiple_of(2) {
        Submission::Model(format!("miner{number}/m@{number:040x}").parse().unwrap())
    } else {
        let image = format!("miner/e@sha256:{number:064x}").parse().unwrap();
        Submission::Engine {
            track: "dm-all".into(),
            image,
        }
    };
    Neuron {
        uid: (number % UIDS) as u16,
        hotkey: Hotkey::from_account(&account),
        coldkey: Coldkey::from_account(&account),
        registered_block: Some(number.into()),
        commitment_block: number.into(),
        submission: Some(submission),
    }
}

fn median(mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..21).map(time).collect();
    times.sort();
    times[10]
}

fn main() -> ExitCode {
    let rulebook = Rulebook::default();
    let now = "2027-01-05T08:00:00Z".parse::<Timestamp>().unwrap();
    let mut state = State::default();
    let mut snapshot = Outcome::Model(model::Outcome::SlotEnded);
    for first in (0..2 * PAST_ENTRIES + UIDS).step_by(UIDS as usize) {
        let open = state
            .model
            .entries
            .values()
            .filter(|entry| entry.stage.is_open());
        let decided: Vec<_> = open
            .map(|entry| {
                Event::Model(model::Event::NotBetter {
                    entry: entry.id,
                    reason: "".into(),
                    code: None,
                })
            })
            .collect();
        for event in &decided {
            state.apply(now, event);
        }
        let neurons = (first..first + UIDS).map(neuron).collect();
        snapshot = Outcome::Snapshot(Metagraph {
            block: 99_999,
            neurons,
            ..Default::default()
        });
        decide(&state, &rulebook, &snapshot, now)
            .0
            .iter()
            .for_each(|event| state.apply(now, event));
    }

    let cycle = median(|| {
        black_box(decide(&state, &rulebook, &snapshot, now));
        black_box((
            plan(&state, &rulebook, now),
            next_due(&state, &rulebook, now),
        ));
    });
    let copy = median(|| drop(black_box(state.clone())));
    println!(
        "{} models and {} engines, {} tasks due: intake and plan take {cycle:.1?}, {:.2} times a copy of the state",
        state.model.entries.len(),
        state.engine.entries.len(),
        plan(&state, &rulebook, now).len(),
        cycle.div_duration_f64(copy),
    );
    if cycle < LIMIT {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

//! The bodies of an engine's replies (`b`), and whole replies on a mock's socket (`h`), through to the gate.

use std::sync::LazyLock;

use reax_jobs::engine::{Client, EngineError};
use reax_protocol::engine::{Decision, Question};
use reax_rules::engine::{Comparison, Params, distance};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

use crate::support::{
    assert_probabilities, assert_publishable, block_on, input, scratch, sections, served,
};

/// In the seeds' replies. An engine can echo a sealed item, so a scrubbed failure may not quote it.
const SEALED: &str = "SEALED";
const TIMEOUT_S: f64 = 5.0;

static ITEMS: LazyLock<[Decision; 3]> = LazyLock::new(|| {
    let questions = [
        json!({"type": "choice", "instructions": "", "criteria": {"z": null, "a": "A"}}),
        json!({"type": "noul", "instructions": ""}),
        json!({"type": "score", "instructions": "", "criteria": ["x", "y", "z"]}),
    ];
    questions.map(|question| {
        let question = serde_json::from_value(question).unwrap();
        Decision {
            state: Value::Null,
            question,
            image: None,
        }
    })
});

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'b', rest @ ..] => {
            let bodies = sections(rest);
            ITEMS
                .iter()
                .filter(|item| read(&item.question, &bodies))
                .count()
                > 0
        }
        [b'h', rest @ ..] => block_on(ask(&sections(rest))),
        _ => false,
    }
}

/// The first body is the candidate's, and the last the reference's.
fn read(question: &Question, bodies: &[&[u8]]) -> bool {
    let answers: Result<Vec<_>, _> = bodies
        .iter()
        .map(|body| question.read_answer(body))
        .collect();
    answers
        .inspect(|all| gate(question, &all[0], &all[all.len() - 1]))
        .is_ok()
}

fn gate(question: &Question, candidate: &[f64], reference: &[f64]) {
    assert_eq!(candidate.len(), question.keys().len());
    assert_probabilities(candidate, 1e-3);
    let params = Params::default();
    let mut comparison = Comparison::default();
    let apart = comparison.add(candidate, reference, params.temperature);
    assert!(apart.is_finite() && apart >= 0.0);
    assert_eq!(apart, distance(reference, candidate, params.temperature));
    if comparison.agrees(&params).is_ok() {
        let is_close = |(p, q): (&f64, &f64)| (p - q).abs() < params.mean_tau;
        assert!(
            candidate.iter().zip(reference).all(is_close),
            "{candidate:?} {reference:?}"
        );
    } else {
        assert_ne!(candidate, reference);
    }
}

async fn ask(replies: &[&[u8]]) -> bool {
    let path = scratch().join("engine.sock");
    let listener = UnixListener::bind(&path).unwrap();
    let client = Client::open(&path, "token", TIMEOUT_S).unwrap();
    let asked = served(client.ask(&*ITEMS, 1), engine(listener, replies)).await;
    std::fs::remove_file(&path).unwrap();
    match asked {
        Ok(batch) => {
            assert!(batch.answers.len() == ITEMS.len() && batch.median_latency_s() > 0.0);
            for (item, answer) in ITEMS.iter().zip(&batch.answers) {
                gate(
                    &item.question,
                    answer,
                    &vec![1.0 / answer.len() as f64; answer.len()],
                );
            }
            true
        }
        Err((index, failure)) => {
            assert!(index < ITEMS.len());
            // The mock closes each connection, so only a hang of the client's can run out of time.
            assert!(
                !matches!(failure, EngineError::Host(_) | EngineError::TimedOut(_)),
                "{failure}"
            );
            assert!(!failure.scrubbed().to_string().contains(SEALED));
            assert_publishable(&failure.to_string());
            false
        }
    }
}

/// Gives each connection one reply and closes it.
async fn engine(listener: UnixListener, replies: &[&[u8]]) {
    for reply in replies {
        let (mut stream, _) = listener.accept().await.unwrap();
        // The client may hang up at any time.
        if stream.read(&mut [0; 4096]).await.is_ok() {
            stream.write_all(reply).await.ok();
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let levels = json!({"0": 0.125, "1": 0.25, "2": 0.625});
    let answers = [
        json!({"probabilities": {"a": 0.25, "z": 0.7495}}),
        json!({"noul": 0.875}),
        json!({"probabilities": levels, "score": 1.5, "confidence": 0.5}),
    ];
    let bodies =
        answers.map(|answer| json!({"answers": {"q": answer}, "note": SEALED}).to_string());
    let [choice, noul, score] = &bodies;
    let ok = "HTTP/1.1 200 OK\r\n";
    let replies = [
        format!("{ok}Content-Length: {}\r\n\r\n{choice}", choice.len()),
        format!(
            "{ok}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{noul}\r\n0\r\n\r\n",
            noul.len()
        ),
        format!("HTTP/1.1 100 Continue\r\n\r\n{ok}Connection: close\r\n\r\n{score}"),
    ];
    let mut seeds = vec![input(b'h', replies)];
    seeds.extend(bodies.iter().map(|body| input(b'b', [body, body])));
    seeds
}

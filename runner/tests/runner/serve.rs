//! `reax-runner serve` through a real socket: its answers here, its errors and lifetime below.

mod errors;
mod lifetime;
mod server;

use reax_protocol::Prompt;
use reax_protocol::engine::Question;
use reax_protocol::prompt::probabilities;
use serde_json::{Value, json};

use crate::support::{FIXTURES, answer, fixture, logits, package};
use server::{Server, receive};

fn request(state: impl Into<Value>, question: Value) -> Value {
    let state = state.into();
    json!({"request_id": "a1", "deadline_unix_ms": u64::MAX, "state": state, "questions": {"q": question}})
}

fn noul(state: impl Into<Value>) -> Value {
    request(state, json!({"type": "noul", "instructions": "Late?"}))
}

fn prompt(state: &str, instructions: &str, texts: &[&str]) -> Prompt {
    Prompt::new(state, instructions, texts.iter().copied()).unwrap()
}

/// What `reax-runner answer` makes of a prompt.
fn answered(name: &str, prompt: Prompt) -> Vec<f64> {
    probabilities(&logits(&answer(&fixture(name), &[prompt]))[0]).unwrap()
}

/// The probabilities as a harness reads them.
fn read(request: &Value, reply: &Value) -> Vec<f64> {
    let question: Question = serde_json::from_value(request["questions"]["q"].clone()).unwrap();
    question.read_answer(reply.to_string().as_bytes()).unwrap()
}

#[test]
fn a_choice_keeps_key_order_and_pythons_forms() {
    let body = r#"{"state":{"z":1E3,"a":[12345678901234567890123,"caf\u00e9"]},"questions":{"q":
        {"type":"choice","instructions":"Pick.","criteria":{"z":"Dry","feed":null,"a":{"n":2.50}}}}}"#;
    let state = r#"{"z": 1000.0, "a": [12345678901234567890123, "café"]}"#;
    let prompt = prompt(state, "Pick.", &["Dry", "feed", r#"{"n": 2.5}"#]);
    let tokens = package(&fixture("qwen3"))
        .tokenizer
        .encode_prompt(&prompt)
        .unwrap()
        .len();
    let p = answered("qwen3", prompt);
    let top = (0..3).max_by(|&a, &b| p[a].total_cmp(&p[b])).unwrap();
    let choice = ["z", "feed", "a"][top];
    let expected = json!({
        "model": "tiny",
        "answers": {"q": {
            "type": "choice",
            "probabilities": {"z": p[0], "feed": p[1], "a": p[2]},
            "confidence": p[top],
            "choice": choice,
        }},
        "usage": {"input_tokens": tokens, "output_tokens": 0},
    });
    assert_eq!(
        Server::ready(&fixture("qwen3")).decide(body),
        (200, expected)
    );
}

#[test]
fn a_noul_shows_false_as_a_and_true_as_b() {
    let server = Server::ready(&fixture("llama"));
    for (criteria, texts) in [
        (json!(null), ["No", "Yes"]),
        (json!({"true": "Order", "false": "Wait"}), ["Wait", "Order"]),
        (json!({"true": "Order", "false": null}), ["No", "Order"]),
    ] {
        let p = answered("llama", prompt(r#""Low.""#, "Buy?", &texts));
        let question = json!({"type": "noul", "instructions": "Buy?", "criteria": criteria});
        let expected = json!({
            "type": "noul",
            "probabilities": {"true": p[1], "false": p[0]},
            "confidence": p[0].max(p[1]),
            "noul": p[1],
        });
        assert_eq!(
            server.decide(request("Low.", question)).1["answers"]["q"],
            expected
        );
    }
}

#[test]
fn a_score_is_the_mean_level() {
    let levels = ["Never", "Soon", "Now"];
    let p = answered("gemma3", prompt("[1, 2]", "When?", &levels));
    let question = json!({"type": "score", "instructions": "When?", "criteria": levels});
    let expected = json!({
        "type": "score",
        "probabilities": {"0": p[0], "1": p[1], "2": p[2]},
        "confidence": p[0].max(p[1]).max(p[2]),
        "score": p[1] + 2.0 * p[2],
    });
    let (_, reply) = Server::ready(&fixture("gemma3")).decide(request([1, 2], question));
    assert_eq!(reply["answers"]["q"], expected);
}

#[test]
fn half_the_temperature_squares_the_odds() {
    let p = answered("qwen3", prompt(r#""x""#, "Late?", &["No", "Yes"]));
    let server = Server::ready_with(&fixture("qwen3"), |command| {
        command.args(["--temperature", "1"])
    });
    let served = read(&noul("x"), &server.decide(noul("x")).1);
    assert!((served[0] / served[1] - (p[1] / p[0]).powi(2)).abs() < 1e-9);
}

#[test]
fn concurrent_answers_equal_those_of_answer_with_batching_on_and_off() {
    let states: Vec<Value> = (0..24)
        .map(|at| json!(["tick ".repeat(at % 5), at % 20]))
        .collect();
    let question =
        json!({"type": "choice", "instructions": "Go?", "criteria": {"a": null, "b": null}});
    let requests: Vec<_> = states
        .iter()
        .map(|state| request(state.clone(), question.clone()))
        .collect();
    let prompts: Vec<_> = states
        .iter()
        .map(|state| prompt(&format!("[{}, {}]", state[0], state[1]), "Go?", &["a", "b"]))
        .collect();
    for name in FIXTURES {
        let expected = logits(&answer(&fixture(name), &prompts));
        let expected: Vec<_> = expected
            .iter()
            .map(|logits| probabilities(logits).unwrap())
            .collect();
        for max_batch in ["1", "256"] {
            let server = Server::ready_with(&fixture(name), |command| {
                command.env("REAX_MAX_BATCH", max_batch)
            });
            let pending: Vec<_> = requests
                .iter()
                .map(|request| (request, server.ask(request)))
                .collect();
            let served: Vec<_> = pending
                .into_iter()
                .map(|(request, stream)| read(request, &receive(stream).1))
                .collect();
            assert_eq!(served, expected, "{name}, max batch {max_batch}");
        }
    }
}

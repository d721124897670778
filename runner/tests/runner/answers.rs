//! The replies of `answer`: waves, progress, failures of single questions, and aborts.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use reax_protocol::Prompt;
use reax_protocol::answer::{Abort, MAX_PROMPT_LINE_BYTES, QuestionFailure, Reply};
use reax_runner::tokenizer::MAX_PROMPT_TOKENS;
use serde_json::json;

use crate::support::*;

fn failures(replies: &[Reply]) -> Vec<(usize, QuestionFailure)> {
    let failure = |reply: &Reply| match *reply {
        Reply::Failed { index, code } => Some((index, code)),
        _ => None,
    };
    replies.iter().filter_map(failure).collect()
}

fn assert_aborted(output: &Output, code: Abort, status: i32) {
    assert_eq!(
        parse_lines::<Reply>(&output.stdout),
        [Reply::Aborted { code }]
    );
    assert_eq!(output.status.code(), Some(status));
}

#[test]
fn the_summary_counts_each_shared_prefix_once() {
    let ids: Vec<_> = expected("llama")
        .into_iter()
        .map(|case| case.token_ids)
        .collect();
    let prefixes = ids
        .iter()
        .flat_map(|ids| (1..=ids.len()).map(|end| &ids[..end]));
    let distinct = prefixes
        .clone()
        .collect::<std::collections::HashSet<_>>()
        .len();
    let Some(Reply::Done(summary)) = answer(&fixture("llama"), &prompts()).pop() else {
        panic!()
    };
    assert_eq!(summary.prompt_tokens, prefixes.count() as u64);
    assert_eq!(summary.computed_tokens, distinct as u64);
}

#[test]
fn small_waves_give_the_same_answers_and_rising_progress() {
    let package = package(&fixture("qwen3"));
    let mut engine = engine(&package);
    engine.budget.wave_tokens = 400;
    let mut output = Vec::new();
    reax_runner::answer::run(
        &engine,
        &package.tokenizer,
        to_lines(&prompts()).as_bytes(),
        &mut output,
    )
    .unwrap();
    let replies: Vec<Reply> = parse_lines(&output);
    assert_eq!(
        logits(&replies),
        logits(&answer(&fixture("qwen3"), &prompts()))
    );
    let progress: Vec<usize> = (replies.iter())
        .filter_map(|reply| {
            if let Reply::Progress { prompts } = reply {
                Some(*prompts)
            } else {
                None
            }
        })
        .collect();
    assert!(progress.is_sorted_by(|a, b| a < b) && progress.len() > 3);
    assert_eq!(progress.last(), Some(&prompts().len()));
}

#[test]
fn a_full_wave_is_answered_while_the_input_is_still_open() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_reax-runner"))
        .args(["answer", "--model"])
        .arg(fixture("llama"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let stdout = child.stdout.take().unwrap();
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = BufReader::new(stdout).lines().map(Result::unwrap);
        lines
            .filter(|line| line.contains("logits"))
            .try_for_each(|line| sender.send(line))
    });
    stdin
        .write_all(to_lines(&vec![prompt("Hello"); 600]).as_bytes())
        .unwrap();
    let first = answers.recv_timeout(Duration::from_secs(60));
    drop(stdin);
    assert!(child.wait().unwrap().success() && first.is_ok());
    assert_eq!(answers.iter().count(), 599);
}

#[test]
fn no_prompts_is_a_finished_run() {
    assert!(matches!(
        answer(&fixture("llama"), &[])[..],
        [Reply::Done(_)]
    ));
}

#[test]
fn an_oversized_prompt_or_a_bad_option_count_fails_alone() {
    let replies = answer(
        &fixture("llama"),
        &[
            prompt(&"x".repeat(MAX_PROMPT_LINE_BYTES)),
            prompt(&"~".repeat(MAX_PROMPT_TOKENS)),
            Prompt {
                options: 1,
                ..prompt("Hello")
            },
            Prompt {
                options: 27,
                ..prompt("Hello")
            },
            prompt("Hello"),
        ],
    );
    use QuestionFailure::{OptionCount, TooLong};
    assert_eq!(
        failures(&replies),
        [
            (0, TooLong),
            (1, TooLong),
            (2, OptionCount),
            (3, OptionCount)
        ]
    );
    assert_eq!(
        logits(&replies),
        logits(&answer(&fixture("llama"), &[prompt("Hello")]))
    );
}

#[test]
fn the_token_limit_is_8191() {
    let tokenizer = package(&fixture("llama")).tokenizer;
    let room = 8191 - (tokenizer.encode("~").unwrap().len() - 1);
    let prompts = [prompt(&"~".repeat(room)), prompt(&"~".repeat(room + 1))];
    let replies = answer(&fixture("llama"), &prompts);
    assert_eq!(failures(&replies), [(1, QuestionFailure::TooLong)]);
    assert_eq!(logits(&replies).len(), 1);
}

#[test]
fn a_non_finite_value_fails_only_its_own_question() {
    for name in ["llama", "qwen3-moe", "qwen35-moe", "gemma4"] {
        let tokenizer = tokenizers::Tokenizer::from_file(fixture(name).join("tokenizer.json"));
        let row = tokenizer.unwrap().token_to_id("!").unwrap() as usize;
        let model = Model::copy(name).tensors(WEIGHTS, |tensors| {
            let table = &tensors[EMBEDDING];
            table
                .slice_set(
                    &(table.narrow(0, 0, 1).unwrap() * f64::NAN).unwrap(),
                    0,
                    row,
                )
                .unwrap();
        });
        // The bad prompt sorts first, so its rows directly follow the prefix that both share.
        let replies = answer(model.path(), &[prompt("Hello!"), prompt("Hello?")]);
        assert_eq!(
            failures(&replies),
            [(0, QuestionFailure::NonFinite)],
            "{name}"
        );
        assert_eq!(
            logits(&replies),
            logits(&answer(&fixture(name), &[prompt("Hello?")]))
        );
    }
}

#[test]
fn a_token_with_no_embedding_fails_only_its_own_question() {
    // The last id, 505, is `<tool_call>`.
    let model = Model::copy("qwen3")
        .config(json!({"vocab_size": 505}))
        .tensors(WEIGHTS, |all| {
            all.insert(EMBEDDING.into(), all[EMBEDDING].narrow(0, 0, 505).unwrap());
        });
    let replies = answer(model.path(), &[prompt("Hello"), prompt("<tool_call>")]);
    assert_eq!(failures(&replies), [(1, QuestionFailure::Untokenizable)]);
    assert_eq!(logits(&replies).len(), 1);
}

#[test]
fn a_malformed_line_aborts_without_being_quoted() {
    let output = run(
        &["answer"],
        &fixture("llama"),
        r#"{"user": "x", "options": "canary"}"#,
    );
    assert_aborted(&output, Abort::BadInput, 1);
    assert_eq!(output.stderr, b"");
}

#[test]
fn an_absent_folder_is_a_host_fault() {
    assert_aborted(
        &run(&["answer", "--confine"], &fixture("absent"), ""),
        Abort::Io,
        3,
    );
}

//! Each error status, and that a bad request harms no other.

use reax_protocol::engine::{
    DECIDE_PATH, MAX_DESCRIPTION_BYTES, MAX_IMAGE_BYTES, MAX_INSTRUCTIONS_BYTES, MAX_KEY_BYTES,
    MAX_STATE_BYTES,
};
use serde_json::{Value, json};

use super::server::{Server, TOKEN, receive};
use super::{noul, request};
use crate::support::{EMBEDDING, Model, WEIGHTS, fixture};

fn with(field: &str, value: Value) -> Value {
    let mut body = noul("canary");
    body[field] = value;
    body
}

fn asking(kind: &str, criteria: Value) -> Value {
    request(
        "canary",
        json!({"type": kind, "instructions": "", "criteria": criteria}),
    )
}

#[track_caller]
fn assert_error((status, body): (u16, Value), expected: u16, reason: &str) {
    let message = body["error"]["message"].as_str().unwrap_or_default();
    assert!(
        status == expected && message.contains(reason),
        "{status} {body}"
    );
    assert!(!body.to_string().contains("canary"));
}

#[test]
fn a_malformed_request_gets_400_and_is_never_quoted() {
    let mut server = Server::ready(&fixture("llama"));
    let question = &noul("")["questions"]["q"];
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    for (body, reason) in [
        (json!({"questions": {"q": question}}), "state"),
        (with("state", json!(7)), "state must be"),
        (
            with("deadline_unix_ms", json!("canary")),
            "deadline_unix_ms",
        ),
        (
            with("questions", json!({"q": question, "r": question})),
            "only q",
        ),
        (with("questions", json!({"canary": question})), "only q"),
        (asking("canary", json!(null)), "of type"),
        (
            asking("choice", json!(["canary", "b"])),
            "must be an object",
        ),
        (asking("choice", json!({"canary": null})), "2 to 26"),
        (asking("score", json!(null)), "must be an array"),
        (asking("score", json!(vec!["canary"; 27])), "2 to 26"),
        (asking("noul", json!({"canary": "x"})), "true and false"),
    ] {
        assert_error(server.decide(body), 400, reason);
    }
    for (state, reason) in [
        ("canary", "JSON"),
        (&deep, "deeper"),
        (r#""\ud800""#, "Unicode"),
    ] {
        assert_error(
            server.decide(noul(0).to_string().replace(":0", &format!(":{state}"))),
            400,
            reason,
        );
    }
    assert_eq!(
        server.decide(asking("score", json!(vec!["canary"; 26]))).0,
        200
    );
    server.terminate();
    assert!(!server.output().contains("canary"));
}

#[test]
fn a_missing_or_wrong_token_gets_401() {
    let server = Server::ready(&fixture("llama"));
    for token in [
        None,
        Some(""),
        Some(&TOKEN[..47]),
        Some(&TOKEN.replace('f', "e")),
    ] {
        let reply = receive(server.send("POST", DECIDE_PATH, token, &noul("x").to_string()));
        assert_error(reply, 401, "unauthorized");
    }
}

#[test]
fn an_unknown_path_or_method_gets_404() {
    let server = Server::ready(&fixture("llama"));
    for (method, path) in [("POST", "/v1/decide"), ("GET", DECIDE_PATH)] {
        assert_error(
            receive(server.send(method, path, Some(TOKEN), "")),
            404,
            "not found",
        );
    }
}

#[test]
fn a_part_over_its_limit_gets_422() {
    let server = Server::ready(&fixture("llama"));
    let over = |limit: usize| "x".repeat(limit + 1);
    let instructions = json!({"type": "noul", "instructions": over(MAX_INSTRUCTIONS_BYTES)});
    let unpadded = with("padding", json!("")).to_string().len();
    for (body, reason) in [
        (noul(over(MAX_STATE_BYTES - 2)), "state is over"),
        (request("", instructions), "instructions is over"),
        (
            asking("choice", json!({over(MAX_KEY_BYTES): "a", "b": "b"})),
            "key is over",
        ),
        (
            asking("score", json!([over(MAX_DESCRIPTION_BYTES), "b"])),
            "description is over",
        ),
        (
            with("padding", json!(over((6 << 20) - unpadded))),
            "body is over",
        ),
        // Within the limit as sent, though not with Python's spaces, so it reaches the tokenizer.
        (noul(vec![1; MAX_STATE_BYTES / 2 - 1]), "token limit"),
    ] {
        assert_error(server.decide(body), 422, reason);
    }
    let fits = json!({"k".repeat(MAX_KEY_BYTES): "d".repeat(MAX_DESCRIPTION_BYTES), "b": null});
    assert_eq!(server.decide(asking("choice", fits)).0, 200);
}

#[test]
fn the_largest_picture_gets_422_unsupported_images() {
    let server = Server::ready(&fixture("llama"));
    let url = format!(
        "data:image/png;base64,{}",
        "AAAA".repeat(MAX_IMAGE_BYTES.div_ceil(3))
    );
    let expected = json!({"error": {"message": "text only"}, "code": "unsupported_images"});
    assert_eq!(server.decide(with("images", json!([url]))), (422, expected));
    assert_eq!(server.decide(with("images", json!([]))).0, 200);
}

#[test]
fn failed_late_and_abandoned_requests_leave_the_others_answers_unchanged() {
    let tokenizer = tokenizers::Tokenizer::from_file(fixture("llama").join("tokenizer.json"));
    let row = tokenizer.unwrap().token_to_id("!").unwrap() as usize;
    let model = Model::copy("llama").tensors(WEIGHTS, |tensors| {
        let table = &tensors[EMBEDDING];
        table
            .slice_set(
                &(table.narrow(0, 0, 1).unwrap() * f64::NAN).unwrap(),
                0,
                row,
            )
            .unwrap();
    });
    let server = Server::ready(model.path());
    let alone = server.decide(noul("Hello?"));
    assert_eq!(alone.0, 200);

    // A long request keeps the engine busy while the others gather.
    let bodies = [
        noul("1".repeat(3000)),
        noul("Hello!"),
        noul("1".repeat(9000)),
        with("deadline_unix_ms", json!(1)),
        noul("Hello."),
        noul("Hello?"),
    ];
    let [long, non_finite, too_long, late, abandoned, good] = bodies.map(|body| server.ask(body));
    drop(abandoned);
    assert_eq!(receive(long).0, 200);
    assert_error(receive(non_finite), 500, "not finite");
    assert_error(receive(too_long), 422, "token limit");
    assert_error(receive(late), 503, "deadline");
    assert_eq!(receive(good), alone);
}

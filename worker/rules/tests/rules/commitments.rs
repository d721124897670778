//! The grammar of a commitment.

use reax_rules::{CommitmentError, ImageRefError, Submission, parse_commitment};

const SERVES: &str = "reax-s1/1:s1-fast:0123456789abcdef";

fn read(fields: &[&str]) -> Result<Option<Submission>, CommitmentError> {
    parse_commitment(
        &fields
            .iter()
            .map(|field| Some(field.to_string()))
            .collect::<Vec<_>>(),
    )
}

fn model(repo: &str) -> String {
    format!("reax-spec/1:generalist:{repo}@{}", "a".repeat(40))
}

fn engine(track: &str, image: &str) -> String {
    format!("reax-eng/1:{track}:{image}@sha256:{}", "b".repeat(64))
}

/// The competition's field, written again from what was read.
fn entered(fields: &[&str]) -> String {
    match read(fields).unwrap().unwrap() {
        Submission::Void => panic!("it is void"),
        Submission::Model(model) => model.commitment_text(),
        Submission::Engine { track, image } => image.commitment_text(&track).unwrap(),
    }
}

#[test]
fn a_field_is_read_whatever_space_surrounds_it() {
    let images = ["example.org/e", "example.org:5000/e"].map(|image| engine("dm-all", image));
    for text in [model("org/m"), model("Org_1/model-v1.2")]
        .iter()
        .chain(&images)
    {
        assert_eq!(entered(&[text]), *text);
        assert_eq!(entered(&[&format!(" {text}\r\n")]), *text);
    }
}

#[test]
fn a_hotkey_may_serve_and_compete_in_either_order() {
    let several = "reax-s1m/1:s1-cpu:0123456789abcdef,s1-pro:fedcba9876543210";
    for text in [model("org/m"), engine("dm-all", "example.org/e")] {
        for serves in [SERVES, several] {
            assert_eq!(entered(&[serves, &text]), text);
            assert_eq!(entered(&[&text, serves]), text);
        }
    }
}

#[test]
fn serving_alone_or_no_field_enters_nothing_and_is_no_error() {
    assert_eq!(read(&[SERVES]), Ok(None));
    assert_eq!(read(&[]), Ok(None));
}

#[test]
fn a_second_field_of_a_kind_voids_the_commitment() {
    let model = model("org/m");
    let engine = engine("dm-all", "example.org/e");
    for fields in [
        &[&*model, &engine][..],
        &[&model, &model],
        &[SERVES, &model, SERVES],
    ] {
        assert_eq!(read(fields), Err(CommitmentError::RepeatedKind));
    }
}

#[test]
fn one_bad_field_voids_a_good_one() {
    let model = model("org/m");
    for other in [
        "hello",
        "",
        "REAX-S1/1:s1-fast:0123456789abcdef",
        "reax-s1/2:s1-fast",
    ] {
        assert_eq!(
            read(&[&model, other]),
            Err(CommitmentError::UnknownElement),
            "{other}"
        );
    }
    assert_eq!(
        parse_commitment(&[Some(model.clone()), None]),
        Err(CommitmentError::NotText)
    );
    let (start, end) = model.split_at(30);
    assert!(read(&[start, end]).is_err(), "fields are never joined");
}

#[test]
fn an_inference_field_needs_known_distinct_models_and_the_right_count() {
    let id = "0123456789abcdef";
    let all = format!("reax-s1m/1:s1-fast:{id},s1-pro:{id},s1-lite:{id},s1-cpu:{id}");
    assert_eq!(read(&[&all]), Ok(None));
    for field in [
        format!("reax-s1/1:s1-huge:{id}"),
        format!("reax-s1/1:s1-fast:{id}0"),
        format!("reax-s1/1:s1-fast:{}", id.to_uppercase()),
        format!("reax-s1/1:s1-fast:{id},s1-pro:{id}"),
        format!("reax-s1m/1:s1-fast:{id}"),
        format!("reax-s1m/1:s1-fast:{id},s1-pro:{id},s1-fast:{id}"),
        format!("reax-s1m/1:s1-fast:{id},s1-pro:{id},"),
    ] {
        assert_eq!(
            read(&[&field, &model("org/m")]),
            Err(CommitmentError::Inference),
            "{field}"
        );
    }
}

#[test]
fn an_ended_or_malformed_track_enters_nothing() {
    let ended = model("org/m").replace("generalist", "demand_forecasting");
    let engines = ["", "-a", "DM", "dm_all", "seventeen-letters"].map(|track| engine(track, "a/b"));
    for field in engines.iter().chain([&ended]) {
        assert_eq!(read(&[field]), Err(CommitmentError::OtherTrack), "{field}");
    }
}

#[test]
fn names_that_could_leave_a_folder_or_break_a_url_are_refused() {
    for repo in [
        "../x", "a/..", "a/b/c", "/a", "a/", "a/b--c", "a/b.", "a/é", "a/b?c", "a",
    ] {
        assert_eq!(read(&[&model(repo)]), Err(CommitmentError::Repo), "{repo}");
    }
    for image in [
        "example.org/e:latest",
        "example.org/E",
        "example.org//e",
        "example.org/../e",
    ] {
        assert_eq!(
            read(&[&engine("dm-all", image)]),
            Err(ImageRefError::Name.into()),
            "{image}"
        );
    }
}

#[test]
fn only_a_full_lower_case_hash_pins_a_revision() {
    for revision in [
        "main".into(),
        "A".repeat(40),
        "0".repeat(39),
        "0".repeat(41),
    ] {
        let field = format!("reax-spec/1:generalist:a/b@{revision}");
        assert_eq!(read(&[&field]), Err(CommitmentError::Revision));
    }
}

#[test]
fn the_size_limit_leaves_64_bytes_for_a_repo_and_38_for_an_image() {
    let name = |bytes: usize| format!("a/{}", "b".repeat(bytes - 2));
    for (fits, over) in [
        (model(&name(64)), model(&name(65))),
        (engine("dm-all", &name(38)), engine("dm-all", &name(39))),
    ] {
        assert_eq!(entered(&[&fits]), fits);
        assert_eq!(read(&[&over]), Err(CommitmentError::TooLong));
    }
}

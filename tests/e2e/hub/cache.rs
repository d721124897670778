//! Downloads and the cache, without a worker around them.

use reax_jobs::model_files::{FetchError, Hub, Pinned};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::shelf::{NAMES, Shelf, WEIGHTS};
use super::*;

#[test]
fn a_dropped_download_goes_on_where_it_was_or_starts_over_if_answered_in_full() {
    for ignores_ranges in [false, true] {
        let shelf = Shelf::with_room_for(1);
        shelf.abandon("a");
        assert_eq!(shelf.cached(), [""; 0]);
        shelf.hub.change(|hub| hub.ignores_ranges = ignores_ranges);
        shelf.fetch_all(&["a"]);
        let rest = format!("bytes=1000-{}", shelf.weights().len() - 1);
        assert_eq!(shelf.hub.weight_ranges(), ["", &rest]);
    }
}

#[test]
fn a_broken_connection_is_resumed_a_few_times_and_then_by_the_next_fetch() {
    let shelf = Shelf::with_room_for(1);
    shelf
        .hub
        .change(|hub| hub.cuts_after = Some(shelf.weights().len().div_ceil(6)));
    assert!(matches!(shelf.fetch("a"), Err(FetchError::Short { .. })));
    shelf.fetch_all(&["a"]);
    assert_eq!(shelf.hub.weight_ranges().len(), 6);
}

#[test]
fn two_fetches_of_one_model_download_it_once() {
    let shelf = Shelf::with_room_for(1);
    let keep = Pinned::default();
    let both = async { tokio::join!(shelf.fetching("a", &keep), shelf.fetching("a", &keep)) };
    let (first, second) = shelf.runtime.block_on(both);
    for fetched in [first, second] {
        shelf.assert_whole(&fetched.unwrap().dir);
    }
    assert_eq!(shelf.hub.weight_ranges(), [""]);
}

#[test]
fn the_least_recently_used_model_goes_first() {
    let shelf = Shelf::with_room_for(2);
    shelf.fetch_all(&["a", "b", "a", "c"]);
    assert_eq!(shelf.cached(), ["a", "c"]);
}

#[test]
fn a_model_that_will_be_needed_goes_last_and_one_in_use_never() {
    let shelf = Shelf::with_room_for(3);
    shelf.fetch_all(&["a", "b", "c"]);
    let [a, b, c, d] = NAMES.map(model_ref);
    let fetch = |name, keep: Pinned| {
        shelf
            .runtime
            .block_on(shelf.fetching(name, &keep))
            .map(drop)
    };
    fetch(
        "d",
        Pinned {
            always: [&a].map(Clone::clone).into(),
            if_possible: [&b].map(Clone::clone).into(),
        },
    )
    .unwrap();
    assert_eq!(shelf.cached(), ["a", "b", "d"]);
    let refusal = fetch(
        "c",
        Pinned {
            always: [&a, &b, &d].map(Clone::clone).into(),
            ..Pinned::default()
        },
    );
    assert!(matches!(refusal, Err(FetchError::OverBudget(_))));
    fetch(
        "c",
        Pinned {
            always: [&a].map(Clone::clone).into(),
            if_possible: [&d, &b].map(Clone::clone).into(),
        },
    )
    .unwrap();
    assert_eq!(shelf.cached(), ["a", "c", "d"]);
    let pinned = Pinned {
        if_possible: [&a, &d, &c].map(Clone::clone).into(),
        ..Pinned::default()
    };
    fetch("b", pinned).unwrap();
    assert_eq!(shelf.cached(), ["a", "b", "d"]);
}

#[test]
fn an_abandoned_download_is_evicted_and_other_files_are_left_alone() {
    let shelf = Shelf::with_room_for(1);
    shelf.abandon("a");
    let notes = shelf.place("a").with_file_name("notes.txt");
    fs::write(&notes, shelf.weights()).unwrap();
    shelf.fetch_all(&["b", "c"]);
    assert!(notes.exists() && !shelf.place("a").with_added_extension("partial").exists());
}

#[test]
fn nothing_is_evicted_or_downloaded_if_that_would_not_make_room() {
    let mut shelf = Shelf::with_room_for(2);
    shelf.fetch_all(&["a"]);
    shelf.settings.min_free_gib = 1e9.try_into().unwrap();
    assert!(matches!(shelf.fetch("b"), Err(FetchError::DiskFull(_))));
    assert_eq!(
        (shelf.cached(), shelf.hub.weight_ranges().len()),
        (vec!["a"], 1)
    );
}

#[test]
fn a_download_is_cut_off_at_its_listed_size_while_it_is_still_arriving() {
    let dir = TempDir::new().unwrap();
    let runtime = Runtime::new().unwrap();
    let on_hub = dir.path().join("on-hub");
    folder::write_readable(&on_hub.join(WEIGHTS), &[7; 2000]).unwrap();
    let mock = MockHub::serving(model_ref("a"), on_hub);
    // The body never ends, so only a check on arrival can return.
    mock.change(|repos| {
        (repos.false_size, repos.cuts_after, repos.stalls) = (Some(10), Some(1000), true)
    });
    let result = runtime.block_on(async {
        let hub = Hub::new(Some(mock.url.clone()), &dir.path().join("cache"));
        let download = hub.unwrap().snapshot(&model_ref("a")).await.unwrap();
        tokio::time::timeout(std::time::Duration::from_secs(60), download.complete()).await
    });
    assert!(
        matches!(result, Ok(Err(FetchError::Long { listed: 10, .. }))),
        "{result:?}"
    );
}

#[test]
fn a_resumed_download_has_its_hash_checked_whether_or_not_it_starts_over() {
    for ignores_ranges in [false, true] {
        let shelf = Shelf::with_room_for(1);
        shelf.abandon("a");
        shelf
            .hub
            .change(|hub| (hub.ignores_ranges, hub.corrupts) = (ignores_ranges, true));
        assert!(matches!(shelf.fetch("a"), Err(FetchError::Hash(_))));
        assert_eq!(shelf.cached(), [""; 0]);
    }
}

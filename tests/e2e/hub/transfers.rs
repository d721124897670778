//! Files arrive side by side and are hashed on the way, also while other threads fetch.

use reax_jobs::model_files::{Models, Pinned, Role};

use super::shelf::{NAMES, Shelf, WEIGHTS};
use super::*;
use crate::support::mock_hub::Route;

/// What this thread has read so far, by the kernel's count.
fn bytes_read() -> usize {
    let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
    counts.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_file_that_stalls_keeps_no_other_from_arriving() {
    let shelf = Shelf::with_room_for(9);
    let names = ["1.safetensors", "2.safetensors", WEIGHTS];
    for name in names {
        fs::write(shelf.on_hub().join(name), shelf.weights()).unwrap();
    }
    shelf.abandon_with("a", &names);
    shelf.fetch_all(&["a"]);
    let ranges = shelf.hub.weight_ranges();
    let resumed = ranges.iter().filter(|range| range.contains("=1000-"));
    assert_eq!((ranges.len(), resumed.count()), (6, 3));
}

#[test]
fn a_download_is_not_read_again_for_its_hash() {
    const BYTES: usize = 8 << 20;
    let mut shelf = Shelf::with_room_for(1);
    shelf.settings.cache_gib = 1.0.try_into().unwrap();
    fs::write(shelf.on_hub().join(WEIGHTS), vec![7; BYTES]).unwrap();
    let models = Models::new(&shelf.settings).unwrap();
    let model = model_ref("a");
    let before = bytes_read();
    let fetch = models.fetch(&model, Role::Other, &Pinned::default);
    let fetched = shelf.runtime.block_on(fetch).unwrap();
    let read = bytes_read() - before;
    assert!(read < BYTES / 8, "{read} bytes");
    shelf.assert_whole(&fetched.dir);
}

#[test]
fn fetches_on_several_threads_evict_no_more_than_they_need() {
    let shelf = Shelf::with_room_for(3);
    shelf.fetch_all(&NAMES[..3]);
    let models = Models::new(&shelf.settings).unwrap();
    let newcomers = ["e", "f"].map(model_ref);
    let runtime = shelf.runtime.handle();
    let fetch = |model| runtime.block_on(models.fetch(model, Role::Other, &Pinned::default));
    std::thread::scope(|scope| {
        for model in &newcomers {
            shelf.hub.add(model.clone(), shelf.on_hub());
            scope.spawn(|| shelf.assert_whole(&fetch(model).unwrap().dir));
        }
    });
    assert_eq!(shelf.cached().len(), 1);
}

#[test]
fn the_users_token_goes_to_the_hub_and_not_to_its_cdn() {
    let shelf = Shelf::with_room_for(1);
    let mut command = worker();
    command
        .env("HF_ENDPOINT", &shelf.hub.url)
        .env("HF_HOME", shelf.dir.path())
        .env("HF_TOKEN", "secret");
    command.args(["compare", "--sandbox", "process"]);
    for flag in ["--base", "--earlier", "--later"] {
        command.args([flag, "miner/a"]);
    }
    run(&mut command);
    let routes = shelf.hub.repo.lock().unwrap().routes_with_token.clone();
    assert!(!shelf.hub.weight_ranges().is_empty());
    assert!(routes.contains(&Route::File) && !routes.contains(&Route::Cdn));
}

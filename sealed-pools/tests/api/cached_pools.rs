//! A pool whose rows are kept between draws, and whose texts stay in its files.

use std::fs;
use std::time::Duration;

use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::*;
use tempfile::TempDir;

use crate::support::*;

/// It waits first, because files that have only just changed are not cached.
fn cached(cache: &PoolCache, dir: &TempDir, evaluation: Evaluation) -> Result<Pool, PoolError> {
    let paths = PoolPaths::in_dir(dir.path());
    while FilesIdentity::of(&paths.row_files()).is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    cache.load(&paths, evaluation, &ScoreRules::default())
}

fn bytes_read() -> u64 {
    let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
    counts.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_cached_pool_gives_the_same_draws_and_trees_and_is_read_once() {
    let dir = generated(100, 1500);
    let path = dir.path().join("v51.T.jsonl");
    let rows = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}{}", rows.replace('\n', " \r\n\n"))).unwrap();
    let cache = PoolCache::new();
    for evaluation in [V5, V4] {
        let whole = load(&dir, evaluation).unwrap();
        cached(&cache, &dir, evaluation).unwrap();
        let before = bytes_read();
        let pool = cached(&cache, &dir, evaluation).unwrap();
        assert!(bytes_read() - before < 10_000);

        let ids = Vec::from_iter(whole.item_ids().map(String::from));
        let all = |pool: &Pool| pool.rebuild(&ids, DrawSeed::from_number(1)).unwrap();
        assert_eq!(all(&pool).items(), all(&whole).items());
        let one = |pool| draw(pool, &DrawRules::default(), &Usage::new(), 3).unwrap();
        assert_eq!(one(&pool).items(), one(&whole).items());
        let root = |pool: &Pool, secret| pool.tree(&[secret; 32]).root();
        let roots = [root(&pool, 1), root(&pool, 2), root(&pool, 1)];
        assert_eq!(
            roots[..2],
            [root(&whole, 1), root(&load(&dir, evaluation).unwrap(), 2)]
        );
        assert_eq!(roots[0], roots[2]);
    }
}

#[test]
fn a_row_that_changes_under_a_pool_is_never_drawn_and_the_next_load_has_it() {
    let rows = two_way_rows("t", "T", 10);
    let dir = small_pool(&rows);
    let cache = PoolCache::new();
    let old = cached(&cache, &dir, V5).unwrap();
    let reversed = Vec::from_iter(rows.into_iter().rev());
    write(dir.path(), "v51.T.jsonl", &reversed);
    let new = cached(&cache, &dir, V5).unwrap();
    let drawn = |pool| draw(pool, &small_rules(), &Usage::new(), 0).map(drop);
    assert_eq!(
        (drawn(&old), drawn(&new)),
        (Err(DrawError::Unreadable), Ok(()))
    );
}

#[test]
fn a_cached_pool_is_refused_once_others_can_read_it() {
    let dir = small_pool(&two_way_rows("t", "T", 10));
    let cache = PoolCache::new();
    set_mode(&dir.path().join(V4_FILE), 0o644);
    set_mode(dir.path(), 0o700);
    cached(&cache, &dir, V5).unwrap();
    for folder in ["", "generalist", "generalist/sealed"] {
        set_mode(&dir.path().join(folder), 0o755);
    }
    says(
        cached(&cache, &dir, V5).unwrap_err(),
        "sealed.jsonl is open",
    );

    set_mode(dir.path(), 0o700);
    cached(&cache, &dir, V5).unwrap();
    set_mode(&dir.path().join("v51.T.jsonl"), 0o644);
    says(cached(&cache, &dir, V5).unwrap_err(), "v51.T.jsonl is open");
}

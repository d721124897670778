//! An edit of the rulebook applies from when it is logged.

use reax_rules::model::StageRules;
use reax_rules::{Rulebook, Rules};

use crate::world::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Each version's start and minimum gain.
fn rulebook(versions: &[(&str, f64)]) -> Rulebook {
    let version = |&(starts, min_gain): &(&str, f64)| Rules {
        starts: time(starts),
        stage: StageRules {
            min_gain,
            ..StageRules::default()
        },
        ..Rules::default()
    };
    Vec::from_iter(versions.iter().map(version))
        .try_into()
        .unwrap()
}

#[test]
fn no_edit_changes_what_was_in_force_before_it() {
    let logged = rulebook(&[(LONG_AGO, 2.0), (MONDAY, 3.0)]);
    let amended = |edited| logged.amended(&rulebook(edited), time(THURSDAY));
    assert_eq!(amended(&[(LONG_AGO, 2.0), (MONDAY, 3.0)]), logged);
    assert_eq!(
        amended(&[(LONG_AGO, 5.0), (MONDAY, 6.0)]),
        rulebook(&[(LONG_AGO, 2.0), (THURSDAY, 5.0), (MONDAY, 6.0)])
    );
    let backdated = amended(&[(LONG_AGO, 2.0), (START, 5.0)]);
    assert_eq!(backdated, rulebook(&[(LONG_AGO, 2.0), (THURSDAY, 5.0)]));
    assert_eq!(amended(&[]), rulebook(&[(LONG_AGO, 2.0), (THURSDAY, 1.0)]));
}

#[test]
fn an_edit_is_logged_once() {
    let edited = rulebook(&[(LONG_AGO, 5.0)]);
    let logged = rulebook(&[(LONG_AGO, 2.0)]).amended(&edited, time(THURSDAY));
    assert_eq!(logged.amended(&edited, time(MONDAY)), logged);
}

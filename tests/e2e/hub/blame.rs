//! A failure is held against a repo only while the control repo works.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reax_jobs::model_files::{FetchError, HubError, Models, Pinned, Role};

use super::shelf::Shelf;
use super::*;
use crate::support::bad_replies::BadReply;
use crate::support::mock_hub::{Route, Trouble};

const ROUTES: [Route; 4] = [Route::Info, Route::Listing, Route::File, Route::Cdn];

fn troubled(route: Route, reply: &BadReply, hits_control: bool, times: usize) -> Shelf {
    let shelf = Shelf::with_room_for(2);
    fs::create_dir(&shelf.settings.folder).unwrap();
    let trouble = Trouble {
        route,
        reply: reply.clone(),
        hits_control,
        times,
    };
    shelf.hub.change(|hub| hub.trouble = Some(trouble));
    shelf
}

fn failure(shelf: &Shelf) -> (Fault, FetchError) {
    let error = shelf.fetch("a").err().expect("it was fetched");
    let models = Models::new(&shelf.settings).unwrap();
    (models.fault_of(&error), error)
}

/// On every route, the reply is unknown if only this repo gets it, and otherwise the host's fault.
fn assert_blamed_by_the_control(reply: BadReply, stall_s: u32) {
    let case = |route, hits_control, expected| {
        let mut shelf = troubled(route, &reply, hits_control, usize::MAX);
        shelf.settings.stall_s = stall_s.try_into().unwrap();
        let (fault, error) = failure(&shelf);
        assert_eq!(fault, expected, "{reply:?} at {route:?}: {error:?}");
        let hides_cause = matches!(
            error,
            FetchError::HubDown {
                repos_own: None,
                ..
            }
        );
        assert!(!hides_cause, "{reply:?} at {route:?}: {error:?}");
    };
    std::thread::scope(|scope| {
        for route in ROUTES {
            scope.spawn(move || case(route, false, Fault::Unknown));
            scope.spawn(move || case(route, true, Fault::Host));
        }
    });
}

#[test]
fn a_denial_an_error_or_a_wrong_reply_is_blamed_by_the_control() {
    for reply in [
        BadReply::Status(401),
        BadReply::Status(500),
        BadReply::Cut,
        BadReply::Login,
        BadReply::RedirectLoop,
    ] {
        assert_blamed_by_the_control(reply, 120);
    }
}

#[test]
fn a_hang_is_blamed_by_the_control() {
    assert_blamed_by_the_control(BadReply::Hang, 5);
}

#[test]
fn a_trickle_is_blamed_by_the_control() {
    assert_blamed_by_the_control(BadReply::Trickle, 5);
}

#[test]
fn a_download_that_runs_out_of_time_is_the_hosts_fault_if_the_control_is_slow_too() {
    for (hits_control, expected) in [(false, Fault::Unknown), (true, Fault::Host)] {
        let mut shelf = troubled(Route::Cdn, &BadReply::Trickle, hits_control, usize::MAX);
        shelf.settings.download_s = 1.try_into().unwrap();
        shelf.settings.stall_s = 5.try_into().unwrap();
        assert_eq!(failure(&shelf).0, expected);
    }
}

#[test]
fn one_denial_is_ridden_out_and_only_the_hub_itself_can_close_a_repo() {
    let denial = BadReply::Status(403);
    for route in ROUTES {
        troubled(route, &denial, false, 1).fetch_all(&["a"]);
        let (_, error) = failure(&troubled(route, &denial, false, usize::MAX));
        let is_closed = matches!(error, FetchError::Unreachable);
        assert_eq!(is_closed, route != Route::Cdn, "{route:?}: {error:?}");
    }
}

#[test]
fn a_repo_is_closed_only_while_the_control_is_open() {
    for hits_control in [false, true] {
        let denial = BadReply::Status(401);
        let shelf = troubled(Route::Info, &denial, hits_control, usize::MAX);
        let models = Models::new(&shelf.settings).unwrap();
        let is_closed = shelf.runtime.block_on(models.is_closed(&model_ref("a")));
        assert_eq!(is_closed, !hits_control);
    }
}

#[test]
fn the_owners_control_repo_replaces_the_default_ones() {
    let mut shelf = troubled(Route::Info, &BadReply::Status(404), false, usize::MAX);
    assert_eq!(failure(&shelf).0, Fault::Unknown);
    shelf.settings.hub_control = Some("owner/absent".to_owned().try_into().unwrap());
    assert_eq!(failure(&shelf).0, Fault::Host);
}

#[test]
fn no_reply_is_read_beyond_its_limit() {
    for route in ROUTES {
        for status in [200, 500] {
            let is_taken = Arc::new(AtomicBool::new(false));
            let flood = BadReply::Flood(status, is_taken.clone());
            let (_, error) = failure(&troubled(route, &flood, false, usize::MAX));
            assert!(!is_taken.load(Ordering::Relaxed), "{route:?} {status}");
            assert!(
                matches!(
                    error,
                    FetchError::Hub(HubError::TooLong | HubError::Status(500))
                        | FetchError::Long { .. }
                ),
                "{error:?}"
            );
        }
    }
}

#[test]
fn a_listing_whose_pages_never_end_is_given_up() {
    let shelf = Shelf::with_room_for(1);
    shelf.hub.change(|hub| hub.endless_page = Some(0));
    let (_, error) = failure(&shelf);
    assert!(matches!(error, FetchError::Hub(HubError::Malformed)));
    shelf.hub.change(|hub| hub.endless_page = Some(1000));
    assert!(matches!(failure(&shelf).1, FetchError::Refused(_)));
}

#[test]
fn a_long_rate_limit_is_the_hosts_and_nothing_is_asked_until_it_ends() {
    for limit in [
        BadReply::Limit("ratelimit", "\"api\";r=0;t=290"),
        BadReply::Limit("retry-after", "290"),
    ] {
        let shelf = troubled(Route::Info, &limit, false, 1);
        let models = Models::new(&shelf.settings).unwrap();
        for model in ["a", "b"].map(model_ref) {
            let fetch = models.fetch(&model, Role::Other, &Pinned::default);
            let error = shelf.runtime.block_on(fetch).err().unwrap();
            assert_eq!(models.fault_of(&error), Fault::Host);
        }
        assert_eq!(shelf.hub.requests().len(), 1);
    }
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let shelf = Shelf::with_room_for(1);
    shelf.hub.change(|hub| {
        hub.limited_until = Some(Instant::now() + Duration::from_secs(3));
    });
    shelf.fetch_all(&["a"]);
    let requests = shelf.hub.requests();
    let lookups = requests.iter().filter(|path| path.contains("/revision/"));
    assert!(lookups.count() <= 2, "{requests:?}");
}

//! The live page, in a real browser.

use std::fs;

use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use serde_json::json;

use crate::support::browser::Browser;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><b id=planted>";

#[test]
fn a_miner_types_a_uid_and_reads_where_it_stands_on_a_phone_and_in_the_dark() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let mut site = Site::new(SandboxKind::Process);
    site.enter(1, "expert");
    fs::write(site.enter(2, "adept").join(format!("{MARKUP}.bin")), "").unwrap();
    site.commit(3, "reax-spec/1:generalist:miner/unpinned@main");
    site.cycle(&Clock::default());
    let mut worker = site.start();
    worker.wait_for_log("ignoring the commitment of UID 3");
    eventually("the shares", || worker.get("/v1/shares")["block"].as_u64());

    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": true}),
    );
    browser.open(&format!("http://{}/", worker.address));
    let mut search = |text: &str| {
        browser.evaluate("window.old = true; document.querySelector('input').select()");
        browser.call("Input.insertText", json!({ "text": text }));
        browser.evaluate("document.querySelector('button').click()");
        browser.wait_for("!window.old");
        assert_eq!(
            browser.evaluate("document.querySelectorAll('img, script, #planted').length"),
            0
        );
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth"),
            340,
            "it is wider than the phone"
        );
        browser
            .evaluate("document.querySelector('.found').innerText")
            .as_str()
            .unwrap()
            .to_owned()
    };
    let passed = search("1");
    for words in [
        "passed, to be confirmed",
        "number 1 in the queue",
        "can play the slot of",
        "a keep-alive until its slot",
    ] {
        assert!(passed.contains(words), "{passed}");
    }
    assert_eq!(search("MINER/uid1"), passed);
    assert!(search("2").contains(MARKUP) && search(&format!("\">{MARKUP}")).contains(MARKUP));
    assert!(search("3").contains("the revision is not 40"));

    let x = |selector: &str| {
        format!("document.querySelector('.row {selector}').getBoundingClientRect().x")
    };
    assert_eq!(
        browser.evaluate(&format!(
            "{0} < {1} && {1} < {2}",
            x(".zero"),
            x(".bar"),
            x("circle")
        )),
        true
    );
    let fetched = "performance.getEntriesByType('resource').map(resource => resource.name.replace(location.origin, ''))";
    assert_eq!(browser.evaluate(fetched), json!(["/page.css"]));
    let mut is_dark = |scheme: &str| {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        browser.evaluate("['backgroundColor', 'color'].map(property => getComputedStyle(document.body)[property].match(/\\d+/)[0] < 100)")
    };
    assert_eq!(
        [is_dark("light"), is_dark("dark")],
        [json!([false, true]), json!([true, false])]
    );
}

/// UID 1 wins its slot. UID 2 beats the base by more than its bar, but trails UID 1 there, and UID 3 is weak.
fn after_a_slot() -> Site {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.enter(2, "adept");
    site.crown(&clock);
    site.enter(3, "novice");
    site.commit(
        4,
        &format!("reax-spec/1:generalist:miner/unpinned@main{MARKUP}"),
    );
    site.cycle(&clock);
    site.set_time(clock.now() + jiff::SignedDuration::from_hours(12));
    site.add_rules("starts = '2999-01-01T00:00Z'\nstage = { min_gain = 2.5 }");
    site
}

#[test]
fn the_champion_leads_the_chart_and_every_part_of_both_pages_fits_a_phone_and_a_desk() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let site = after_a_slot();
    let worker = site.start();
    worker.wait_for("/v1/ignored", |ignored| ignored["total"] == 1);
    assert_eq!(worker.get("/v1/titles")["items"][0]["uid"], 1);
    let rows = "[...document.querySelectorAll('#gains .row')].map(row => [
        row.querySelector('.name').innerText.replace(/\\s+/g, ' '),
        row.querySelector('circle').cx.baseVal.value > row.querySelector('.bar').x1.baseVal.value])";
    for width in [340, 1280] {
        let screen =
            json!({"width": width, "height": 700, "deviceScaleFactor": 1, "mobile": width < 500});
        browser.call("Emulation.setDeviceMetricsOverride", screen);
        browser.open(&format!("http://{}/", worker.address));
        browser.wait_for("document.querySelector('#gains') != null");
        let expected = json!([
            ["UID 1 champion over UID 2 in their slot", true],
            ["UID 2 not better over UID 1 in their slot", false],
            ["UID 3 not better over the title holder", false],
        ]);
        assert_eq!(browser.evaluate(rows), expected);
        let parts = [
            ("#areas", "arts"),
            ("#slots", "crowned"),
            ("#titles", "0.5 days so far"),
            ("#ignored", "UID\u{a0}4"),
        ];
        for (part, words) in parts {
            assert_shows(&mut browser, part, words);
        }
        browser.evaluate("document.querySelector('header a[href=rules]').click()");
        browser.wait_for("location.pathname == '/rules'");
        assert_shows(&mut browser, "main", "It must gain 1.0 points");
        assert_shows(&mut browser, ".found", "stage.min_gain\t2.5");
    }
}

#[track_caller]
fn assert_shows(browser: &mut Browser, part: &str, words: &str) {
    let text = browser.evaluate(&format!("document.querySelector('{part}').innerText"));
    assert!(
        text.as_str().is_some_and(|text| text.contains(words)),
        "{part}: {text}"
    );
    let is_sound = "document.documentElement.scrollWidth <= document.documentElement.clientWidth && !document.querySelector('#planted')";
    assert_eq!(
        browser.evaluate(is_sound),
        true,
        "it is wider than the screen, or has a miner's markup"
    );
}

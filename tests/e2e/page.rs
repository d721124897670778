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

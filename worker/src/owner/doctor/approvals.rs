//! The owner's approvals file, by which validators pay.

use jiff::Timestamp;
use reax_common::text::error_chain;
use reax_rules::approval::{ApprovalFile, CLOCK_SKEW_S};

use super::finding::{Finding, OrRemedy, failed, skipped, warning};
use super::folder;
use crate::config::{Config, parse_key};
use crate::owner::approvals::read_approvals;
use crate::publish::{OwnersApprovals, Reconciled};

const PUT_BACK: &str = "put a whole copy there, such as a validator's";
const SIGN: &str = "sign each award with `reax-worker review clear ENTRY --key FILE`";
const RESTORE_KEPT: &str = "put back a backup's copy; or delete it, and sign each held award again \
    when you clear it";

pub fn approvals(config: &Config) -> Finding {
    let state = folder::open(config)
        .ok()
        .and_then(|store| store.state().ok())
        .ok_or(skipped("it needs the store"))?;
    let withheld = state.withheld(config.rules_now());
    let path = config.remote.approvals.display();
    let has_title = state.model.title.is_some() || state.engine.champion().is_some();
    let approvals = OwnersApprovals::of(config);
    approvals.check_kept().or_remedy(RESTORE_KEPT)?;
    match approvals.look(&withheld) {
        Reconciled {
            problem: Some(problem),
            text,
        } => {
            let remedy = match text {
                Some(_) => format!(
                    "{PUT_BACK}; or leave none there, and the worker writes its last whole version again"
                ),
                None => PUT_BACK.into(),
            };
            return Err(failed(error_chain(&problem), remedy));
        }
        Reconciled { text: None, .. } if has_title => {
            let detail = format!("there is no {path}, so no title is paid");
            return Err(warning(detail, format!("{SIGN}, or {PUT_BACK}")));
        }
        Reconciled { text: None, .. } => return Err(skipped("no award is signed yet")),
        Reconciled { .. } => {}
    }
    let mut file = read_approvals(&config.remote.approvals).or_remedy(PUT_BACK)?;
    if file.withhold(&withheld) {
        return Err(failed(
            format!("{path} approves an award that is on hold"),
            "let the worker write to that file's folder, and start it",
        ));
    }
    signatures(config, &file)
}

fn signatures(config: &Config, file: &ApprovalFile) -> Finding {
    let key = parse_key(&config.remote.approval_key).map_err(skipped)?;
    let latest = Timestamp::now().as_second() + CLOCK_SKEW_S;
    let awards = file.verify(&key);
    let total = awards.len();
    let valid = awards.iter().flatten();
    match valid.filter(|award| award.approved_at <= latest).count() {
        good if good == total => Ok(format!("valid approvals: {total}")),
        good => Err(warning(
            format!(
                "{} of {total} approvals are not signed by remote.approval_key, or are dated ahead",
                total - good
            ),
            format!("see which with `reax-worker approve verify`, and {SIGN}"),
        )),
    }
}

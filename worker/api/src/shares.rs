//! What each UID is owed by the published rules.

use reax_rules::Competition;
use reax_rules::approval::Approvals;
use reax_rules::shares::{Inference, Payroll, Reason};
use serde::Serialize;
use utoipa::ToSchema;

use crate::facts::Facts;

const BASIS: &str =
    "By the published rules. Validators work out their own weights; the worker sets none.";
const DIFFERENCES: [&str; 5] = [
    "When a ranked model stops committing, validators move the later ones up.",
    "Validators give a coldkey two provisional keep-alives, not one.",
    "Validators keep a waiting engine alive for up to 120 hours, from shortly before its immunity ends.",
    "On dm-all, validators pay a former champion only with a score of about 1.0765 or more.",
    "Validators pay the keep-share and engine keep-alives only if they have switched them on.",
];

#[derive(Serialize, ToSchema)]
pub struct SharesView {
    pub basis: &'static str,
    /// Where today's validators pay otherwise.
    pub validators_differ: Vec<&'static str>,
    /// The block that they hold for. Null until the chain has been read, and nothing is listed then.
    pub block: Option<u64>,
    /// Keep-alives are multiples of this, which is assumed, and as if the UID served no inference.
    pub typical_inference_share: f64,
    /// The largest first.
    pub paid: Vec<ShareView>,
    /// The rest of the miners' emission.
    pub inference: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub struct ShareView {
    pub uid: u16,
    #[schema(value_type = String)]
    pub track: Competition,
    /// Of the miners' emission.
    pub amount: f64,
    /// `champion`, `former_champion`, `keep_share`, `awaits_approval`, `awaits_slot` or `awaits_first_result`.
    pub reason: &'static str,
    pub detail: String,
}

impl SharesView {
    pub fn of(facts: &Facts, approvals: &Approvals) -> Self {
        let inference = &Inference {
            typical: facts.settings.typical_inference_share,
            ..Inference::default()
        };
        let state = facts.state;
        let now = facts.now;
        let rules = facts.rulebook.at(facts.now);
        let shares = facts.chain.map(|chain| {
            Payroll {
                state,
                chain,
                approvals,
                inference,
                rules,
                now,
            }
            .shares()
        });
        let paid = shares.iter().flat_map(|shares| &shares.paid).map(|share| {
            let (reason, detail) = explain(share.reason);
            ShareView {
                uid: share.uid,
                track: share.track,
                amount: share.amount,
                reason,
                detail,
            }
        });
        let mut paid: Vec<_> = paid.collect();
        paid.sort_by(|a, b| b.amount.total_cmp(&a.amount));
        Self {
            basis: BASIS,
            validators_differ: DIFFERENCES.into(),
            block: facts.chain.map(|chain| chain.block),
            typical_inference_share: inference.typical,
            paid,
            inference: shares.map(|shares| shares.inference),
        }
    }

    /// What an entry earns. It has a UID only while it is committed and can earn.
    pub fn pay_message(&self, track: Competition, uid: Option<u16>, is_titled: bool) -> String {
        let own = self
            .paid
            .iter()
            .filter(|share| share.track == track && Some(share.uid) == uid);
        let own: Vec<_> = own
            .map(|share| {
                format!(
                    "{:.2} % of the miners' emission: {}.",
                    100.0 * share.amount,
                    share.detail
                )
            })
            .collect();
        match (own.is_empty(), is_titled) {
            _ if self.block.is_none() => "Not known until the chain has been read.".into(),
            (false, _) => own.join(" "),
            (true, true) => "Nothing now. A title or one of the two former places is paid once the owner has signed its approval, and while its commitment stands.".into(),
            (true, false) => "Nothing.".into(),
        }
    }
}

fn explain(reason: Reason) -> (&'static str, String) {
    let (code, detail) = match reason {
        Reason::FormerChampion { place } => {
            return (
                "former_champion",
                format!("place {place}, as a former champion"),
            );
        }
        Reason::Champion => ("champion", "the champion's part"),
        Reason::KeepShare => (
            "keep_share",
            "the part of a new champion that is not approved yet",
        ),
        Reason::AwaitsApproval => (
            "awaits_approval",
            "a keep-alive until the owner approves its award",
        ),
        Reason::AwaitsSlot => ("awaits_slot", "a keep-alive until its slot"),
        Reason::AwaitsFirstResult => ("awaits_first_result", "a keep-alive until its first result"),
    };
    (code, detail.into())
}

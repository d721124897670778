//! Which nodes and cards have failed, so that the cluster's own choices do not lead back to them.

use std::collections::BTreeSet;

use reax_protocol::device::Card;

use crate::sandbox::cluster_error::ClusterError;
use crate::sandbox::error::SandboxError;

#[derive(Default)]
pub struct Failed {
    /// Those on which the latest pod did not get ready to run.
    pub nodes: BTreeSet<String>,
    /// By UUID, until a canary passes on that very card.
    pub cards: BTreeSet<String>,
}

/// Each job gets any free card of the node.
#[derive(Default)]
pub struct SeenCards {
    /// What the card's check has seen. Every job's card must be like it. A failure clears it.
    pub checked: Option<Card>,
    /// The card of the latest run of a model.
    pub latest: Option<Card>,
}

impl Failed {
    /// After a pod did not get ready. A node whose card was refused can still run jobs without one.
    pub fn note(&mut self, nodes: &[&str], error: &SandboxError) {
        use ClusterError::{BarredCard, OtherCard};
        if !matches!(
            error,
            SandboxError::Cluster(BarredCard(_) | OtherCard { .. })
        ) {
            self.nodes.extend(nodes.iter().copied().map(String::from));
        }
    }

    /// Those that have not failed, or all if all have.
    pub fn best_of<'a>(&self, nodes: &[&'a str]) -> Vec<&'a str> {
        let sound = nodes.iter().filter(|node| !self.nodes.contains(**node));
        let sound: Vec<_> = sound.copied().collect();
        if sound.is_empty() {
            nodes.into()
        } else {
            sound
        }
    }
}

impl SeenCards {
    /// Before the model is sent anything. A card that has failed gets only public questions.
    pub fn accept(
        &mut self,
        card: Card,
        is_private: bool,
        failed: &Failed,
    ) -> Result<(), ClusterError> {
        let kind = |card: &Card| {
            let driver = card.driver.as_ref().unwrap_or(&card.cuda);
            format!("{} with driver {driver}", card.name)
        };
        let given = kind(&card);
        let checked = self.checked.as_ref().map(kind);
        if let Some(checked) = checked.filter(|checked| *checked != given) {
            return Err(ClusterError::OtherCard { given, checked });
        } else if is_private && failed.cards.contains(&card.uuid) {
            return Err(ClusterError::BarredCard(card.uuid));
        }
        self.latest = Some(card);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(uuid: &str, name: &str, driver: &str) -> Card {
        Card {
            uuid: uuid.into(),
            name: name.into(),
            capability: String::new(),
            memory_mib: 0,
            driver: Some(driver.into()),
            cuda: String::new(),
            cublas: String::new(),
        }
    }

    #[test]
    fn a_refused_card_does_not_keep_other_jobs_from_its_node() {
        let mut failed = Failed::default();
        failed.note(&["a"], &ClusterError::BarredCard("card".into()).into());
        failed.note(&["b"], &std::io::Error::other("no exec").into());
        assert_eq!(failed.best_of(&["a", "b", "c"]), ["a", "c"]);
    }

    #[test]
    fn a_model_gets_any_card_that_is_like_the_checked_one_and_has_not_failed() {
        let mut seen = SeenCards {
            checked: Some(card("a", "H100", "580")),
            latest: None,
        };
        let failed = Failed {
            cards: ["bad".into()].into(),
            ..Failed::default()
        };
        let mut accepts = |card, is_private| seen.accept(card, is_private, &failed).is_ok();
        assert!(!accepts(card("b", "H200", "580"), true));
        assert!(!accepts(card("b", "H100", "590"), true));
        assert!(!accepts(card("bad", "H100", "580"), true));
        assert!(accepts(card("bad", "H100", "580"), false));
        assert!(accepts(card("b", "H100", "580"), true));
        assert_eq!(seen.latest.unwrap().uuid, "b");
    }
}

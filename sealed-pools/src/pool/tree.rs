//! A Merkle tree over a pool's rows, so that a retired row can be shown to have been in it all along.

use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

/// The lowest level is the leaves, ascending. A last node with no partner moves up as it is.
///
/// A clone shares the leaves.
#[derive(Clone)]
pub struct Tree {
    leaves: Arc<[Hash]>,
    root: Hash,
    /// Only proofs need them.
    upper_levels: OnceLock<Vec<Vec<Hash>>>,
}

/// A row that no draw may hold any more.
pub struct Retired {
    pub id: String,
    /// As it stands in its file.
    pub line: String,
    pub salt: Hash,
}

fn hash(parts: &[&[u8]]) -> Hash {
    parts
        .iter()
        .fold(Sha256::new(), Digest::chain_update)
        .finalize()
        .into()
}

/// Without it, a guess at a row could be checked against a proof's hashes.
pub(super) fn salt(secret: &[u8; 32], line_hash: &Hash) -> Hash {
    hash(&[b"reax-leaf-salt/1", secret, line_hash])
}

pub(super) fn line_hash(line: &str) -> Hash {
    hash(&[line.as_bytes()])
}

pub(super) fn salted(salt: &Hash, line_hash: &Hash) -> Hash {
    hash(&[&[0], salt, line_hash])
}

pub fn leaf(salt: &Hash, line: &str) -> Hash {
    salted(salt, &line_hash(line))
}

/// The lower hash goes first, so a proof needs no directions.
fn node(a: &Hash, b: &Hash) -> Hash {
    hash(&[&[1], a.min(b), a.max(b)])
}

/// The root to which a proof leads.
pub fn root_of(leaf: Hash, proof: &[Hash]) -> Hash {
    proof
        .iter()
        .fold(leaf, |below, partner| node(&below, partner))
}

/// From the lowest to the root's.
fn levels_above(leaves: &[Hash]) -> impl Iterator<Item = Vec<Hash>> {
    let join = |pair: &[Hash]| pair.get(1).map_or(pair[0], |other| node(&pair[0], other));
    let above =
        move |level: &[Hash]| (level.len() > 1).then(|| level.chunks(2).map(join).collect());
    std::iter::successors(above(leaves), move |level: &Vec<Hash>| above(level))
}

impl Tree {
    pub fn new(mut leaves: Vec<Hash>) -> Self {
        leaves.sort_unstable();
        let top = levels_above(&leaves).last();
        let root = top.as_ref().unwrap_or(&leaves).first().copied();
        Self {
            leaves: leaves.into(),
            root: root.unwrap_or_default(),
            upper_levels: OnceLock::new(),
        }
    }

    pub fn leaves(&self) -> &[Hash] {
        &self.leaves
    }

    pub fn root(&self) -> Hash {
        self.root
    }

    pub fn proof(&self, leaf: &Hash) -> Option<Vec<Hash>> {
        let place = self.leaves.binary_search(leaf).ok()?;
        let upper = (self.upper_levels).get_or_init(|| levels_above(&self.leaves).collect());
        let partners = std::iter::once(self.leaves())
            .chain(upper.iter().map(Vec::as_slice))
            .enumerate()
            .map(|(up, level)| level.get((place >> up) ^ 1));
        Some(partners.flatten().copied().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_leaf_of_any_tree_has_a_proof_that_fits_no_other_row() {
        for size in 1..=9u8 {
            let leaves: Vec<_> = (0..size).map(|number| leaf(&[number; 32], "row")).collect();
            let tree = Tree::new(leaves.clone());
            for (number, own) in (0..).zip(leaves) {
                let proof = tree.proof(&own).unwrap();
                assert_eq!(root_of(own, &proof), tree.root());
                assert_ne!(root_of(leaf(&[number; 32], "other"), &proof), tree.root());
            }
            assert_eq!(tree.proof(&[0; 32]), None);
        }
    }
}

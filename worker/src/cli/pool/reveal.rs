//! `pool reveal`: retired items, each with the proof that the log had committed to it.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use reax_protocol::fingerprint::Sha256;
use sealed_pools::tree;
use serde::{Deserialize, Serialize};

use super::Version;
use crate::cli::owner::home_exit;
use crate::cli::print;
use crate::common::files;
use crate::config::paths;
use crate::exit;
use crate::owner::OwnerContext;

#[derive(clap::Args)]
pub struct Args {
    /// A new file, for you to post
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    version: Version,
}

#[derive(Serialize, Deserialize)]
pub struct Revealed {
    /// The line of the pool's file.
    pub row: String,
    pub salt: Sha256,
    pub proof: Vec<Sha256>,
    pub root: Sha256,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    if args.out.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; choose another",
            args.out.display()
        )));
    }
    let desk = OwnerContext::open(&args.version.config)?;
    let (
        (pool, paths),
        OwnerContext {
            config, mut store, ..
        },
    ) = (args.version.load(&desk)?, desk);
    let (secret, rules) = (
        paths::read_secret(&config).map_err(home_exit)?,
        config.rules_now(),
    );
    let later = config
        .rulebook
        .versions()
        .iter()
        .filter(|it| it.starts > rules.starts);
    let limits: Vec<_> = later.chain([rules]).map(|it| &it.draw).collect();
    let mut retired = pool
        .retired(&paths, &secret, &store.usage()?, &limits)
        .map_err(exit::refused)?;
    // A limit may have been lowered under an open draw.
    let open = store
        .state()?
        .open_draw
        .map(|open| store.draw(open.number))
        .transpose()?
        .flatten();
    retired.retain(|it| open.iter().all(|draw| !draw.item_ids.contains(&it.id)));

    let (trees, mut lines, mut shown) = (store.pool_trees()?, String::new(), Vec::new());
    for it in &retired {
        let leaf = tree::leaf(&it.salt, &it.line);
        let Some((proof, root)) = trees
            .iter()
            .find_map(|tree| Some((tree.proof(&leaf)?, tree.root())))
        else {
            continue;
        };
        let proof = proof.into_iter().map(Sha256).collect();
        let revealed = Revealed {
            row: it.line.clone(),
            salt: Sha256(it.salt),
            proof,
            root: Sha256(root),
        };
        lines += &format!("{}\n", serde_json::to_string(&revealed)?);
        shown.push(it.id.as_str());
    }
    store
        .mark_revealed(shown.iter().copied())
        .map_err(exit::host_fault)?;
    files::replace_public(&args.out, lines.as_bytes())
        .with_context(|| format!("cannot write {}", args.out.display()))?;
    if shown.len() < retired.len() {
        tracing::warn!(
            "{} retired items are left out, as no logged root holds them",
            retired.len() - shown.len()
        );
    }
    print(format_args!(
        "wrote {} retired items to {}",
        shown.len(),
        args.out.display()
    ))
}

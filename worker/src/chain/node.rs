//! Reads a subnet from a Subtensor node, all of it at one finalised block.

use std::time::Duration;

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use parity_scale_codec::DecodeAll;
use reax_rules::SeedBlock;
use reax_rules::{Coldkey, Hotkey};
use serde::Deserialize;
use serde_json::json;

use super::endpoint::Endpoint;
use super::error::{ChainError, MAX_UIDS, NodeError};
use super::pace::Pace;
use super::rpc::Connection;
use super::settings::ChainSettings;
use super::snapshot::{BlockHash, Row, Snapshot};
use super::source::Chain;
use super::storage::{self, Account, Written};

/// The pause before each round of tries over all the endpoints.
const PAUSES: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(250),
    Duration::from_secs(1),
];
/// The runtime's default, which it does not store.
const DEFAULT_IMMUNITY_BLOCKS: u16 = 4096;

/// Each read has a connection of its own, since an idle one would not outlast a draw.
pub struct Nodes {
    settings: ChainSettings,
    /// One for each endpoint, which all reads share.
    paces: Vec<Pace>,
}

impl Chain for Nodes {
    fn snapshot(&self) -> BoxFuture<'_, Result<Snapshot, ChainError>> {
        Box::pin(self.read(Reading::snapshot))
    }

    /// The block after the newest one. Finality lags, so the hashes up to the newest are known already.
    fn seed_block(&self) -> BoxFuture<'_, Result<SeedBlock, ChainError>> {
        Box::pin(self.read(|mut reading| async move {
            let newest: Header = reading.node.call("chain_getHeader", json!([])).await?;
            Ok(SeedBlock::Future(newest.block()?.max(reading.block) + 1))
        }))
    }

    fn finalised_hash(&self, block: u64) -> BoxFuture<'_, Result<Option<BlockHash>, ChainError>> {
        Box::pin(self.read(move |mut reading| async move {
            if reading.block < block {
                return Ok(None);
            }
            reading
                .node
                .call("chain_getBlockHash", json!([block]))
                .await
                .map(Some)
        }))
    }
}

impl Nodes {
    pub fn new(settings: &ChainSettings) -> Self {
        let endpoints = settings.endpoints.iter();
        Self {
            paces: endpoints
                .map(|endpoint| Pace::of(endpoint, settings))
                .collect(),
            settings: settings.clone(),
        }
    }

    /// The subnet at a block, which only an archive node still has after a few minutes. `None` until
    /// that block is finalised.
    pub async fn snapshot_at(&self, block: u64) -> Result<Option<Snapshot>, ChainError> {
        let read = move |reading: Reading| async move {
            match reading.back_to(block).await? {
                Some(reading) => reading.snapshot().await.map(Some),
                None => Ok(None),
            }
        };
        self.read(read).await
    }

    /// A block's hash and time, on the same terms.
    pub async fn block_at(&self, block: u64) -> Result<Option<(BlockHash, Timestamp)>, ChainError> {
        let read = move |reading: Reading| async move {
            let reading = reading.back_to(block).await?;
            Ok(reading.map(|reading| (reading.hash, reading.time)))
        };
        self.read(read).await
    }

    /// Returns the answer of the first node that gives a whole one in time.
    async fn read<T, F>(&self, ask: impl Fn(Reading) -> F) -> Result<T, ChainError>
    where
        F: Future<Output = Result<T, NodeError>>,
    {
        let settings = &self.settings;
        let mut failures = Vec::new();
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            failures.clear();
            for (endpoint, pace) in settings.endpoints.iter().zip(&self.paces) {
                let read = async { ask(Reading::start(endpoint, pace, settings).await?).await };
                match read.await {
                    Ok(answer) => return Ok(answer),
                    Err(error) => failures.push((endpoint.clone(), error)),
                }
            }
        }
        Err(ChainError::Nodes(failures))
    }
}

/// One try at one node.
pub async fn snapshot_from(
    endpoint: &Endpoint,
    settings: &ChainSettings,
) -> Result<Snapshot, NodeError> {
    let pace = Pace::of(endpoint, settings);
    let reading = Reading::start(endpoint, &pace, settings).await?;
    reading.snapshot().await
}

#[derive(Deserialize)]
struct Header {
    number: String,
}

impl Header {
    fn block(&self) -> Result<u64, NodeError> {
        let block = self
            .number
            .strip_prefix("0x")
            .and_then(|hex| u32::from_str_radix(hex, 16).ok());
        block
            .map(Into::into)
            .ok_or(NodeError::Layout("the block's number"))
    }
}

/// One node, at one finalised block.
struct Reading {
    node: Connection,
    netuid: u16,
    block: u64,
    hash: BlockHash,
    time: Timestamp,
}

impl Reading {
    async fn start(
        endpoint: &Endpoint,
        pace: &Pace,
        settings: &ChainSettings,
    ) -> Result<Self, NodeError> {
        let mut node = Connection::open(endpoint, pace.clone(), settings.timeout_s.get()).await?;
        let genesis: BlockHash = node.call("chain_getBlockHash", json!([0])).await?;
        if genesis != settings.genesis_hash {
            return Err(NodeError::OtherChain(genesis));
        }
        let hash: BlockHash = node.call("chain_getFinalizedHead", json!([])).await?;
        let block = node
            .call::<Header>("chain_getHeader", json!([hash]))
            .await?
            .block()?;
        let reading = Self::at(node, settings.netuid, block, hash).await?;
        let time = reading.time;
        let age_s = Timestamp::now().duration_since(time).as_secs();
        if age_s > settings.max_lag_s.into() {
            return Err(NodeError::Lags { block, time });
        } else if -age_s > settings.max_lag_s.into() {
            return Err(NodeError::Ahead { block, time });
        }
        Ok(reading)
    }

    async fn at(
        node: Connection,
        netuid: u16,
        block: u64,
        hash: BlockHash,
    ) -> Result<Self, NodeError> {
        let mut reading = Self {
            node,
            netuid,
            block,
            hash,
            time: Timestamp::MIN,
        };
        let item = "Timestamp.Now";
        let time_ms = reading.one(item, storage::time_key()).await?;
        let time = Timestamp::from_millisecond(time_ms.ok_or(NodeError::Absent(item))?);
        reading.time = time.map_err(|_| NodeError::Layout(item))?;
        Ok(reading)
    }

    /// `None` if that block comes after this one.
    async fn back_to(mut self, block: u64) -> Result<Option<Self>, NodeError> {
        if block > self.block {
            return Ok(None);
        }
        let hash = self.node.call("chain_getBlockHash", json!([block])).await?;
        Self::at(self.node, self.netuid, block, hash)
            .await
            .map(Some)
    }

    async fn snapshot(mut self) -> Result<Snapshot, NodeError> {
        let netuid = self.netuid;
        let count = self.of_subnet::<u16>("SubnetworkN").await?;
        let count = count.filter(|count| (1..=MAX_UIDS).contains(count));
        let uids = 0..count.ok_or(NodeError::NoSubnet(netuid))?;
        let immunity = self
            .of_subnet("ImmunityPeriod")
            .await?
            .unwrap_or(DEFAULT_IMMUNITY_BLOCKS);
        let owner: Option<Account> = self.of_subnet("SubnetOwnerHotkey").await?;

        let of_uids = |item| {
            uids.clone()
                .map(|uid| storage::uid_key(item, netuid, uid))
                .collect()
        };
        let hotkeys: Vec<Account> = self.all("Keys", of_uids("Keys")).await?;
        let item = "BlockAtRegistration";
        let registered: Vec<u64> = self.all(item, of_uids(item)).await?;
        let owners = hotkeys.iter().map(storage::coldkey_key).collect();
        let coldkeys: Vec<Account> = self.all("Owner", owners).await?;
        let commitments = self.commitments(&hotkeys).await?;

        let rows = uids
            .zip(hotkeys)
            .zip(coldkeys)
            .zip(registered)
            .zip(commitments);
        let rows = rows.map(|((((uid, hotkey), coldkey), registered), written)| Row {
            uid,
            hotkey: Hotkey::from_account(&hotkey),
            coldkey: Coldkey::from_account(&coldkey),
            registered_block: Some(registered),
            block: written.block,
            commitment: written.fields,
        });
        let snapshot = Snapshot {
            time: Some(self.time),
            immunity_blocks: Some(immunity.into()),
            owner_hotkey: owner.as_ref().map(Hotkey::from_account),
            ..Snapshot::new(self.block, self.hash, rows.collect())
        };
        snapshot
            .repeated_uid()
            .map_or(Ok(snapshot), |uid| Err(NodeError::Repeated(uid)))
    }

    /// One for each hotkey. Commitments outlive a registration, so they are never listed by prefix.
    async fn commitments(&mut self, hotkeys: &[Account]) -> Result<Vec<Written>, NodeError> {
        let netuid = self.netuid;
        let keys = |item| -> Vec<_> {
            hotkeys
                .iter()
                .map(|hotkey| storage::commitment_key(item, netuid, hotkey))
                .collect()
        };
        let plain = self.node.storage(&self.hash, keys("CommitmentOf")).await?;
        let revealed = self
            .node
            .storage(&self.hash, keys("RevealedCommitments"))
            .await?;

        let mut commitments = Vec::new();
        let mut sound = 0;
        let mut malformed = 0;
        for stored in plain.iter().zip(&revealed) {
            let written = match stored {
                (Some(bytes), _) => Written::plain(bytes),
                // The chain removes a commitment once all its fields are revealed.
                (None, Some(bytes)) => Written::revealed(bytes),
                (None, None) => {
                    commitments.push(Written::default());
                    continue;
                }
            };
            let written = written.filter(|written| written.block <= self.block);
            if written.is_some() {
                sound += 1;
            } else {
                malformed += 1;
            }
            commitments.push(written.unwrap_or_else(Written::undecodable));
        }
        // A runtime that renames or reshapes these items must be noticed. No miner can cause this,
        // since the chain encodes the values itself.
        match (sound, malformed) {
            (0, 0) => Err(NodeError::NoCommitments),
            _ if malformed >= sound => Err(NodeError::Layout("half or more of the commitments")),
            _ => Ok(commitments),
        }
    }

    async fn of_subnet<T: DecodeAll>(
        &mut self,
        item: &'static str,
    ) -> Result<Option<T>, NodeError> {
        self.one(item, storage::subnet_key(item, self.netuid)).await
    }

    async fn one<T: DecodeAll>(
        &mut self,
        item: &'static str,
        key: Vec<u8>,
    ) -> Result<Option<T>, NodeError> {
        let value = self
            .node
            .storage(&self.hash, vec![key])
            .await?
            .pop()
            .flatten();
        value.map(|bytes| decode(item, &bytes)).transpose()
    }

    /// Values that must all be there.
    async fn all<T: DecodeAll>(
        &mut self,
        item: &'static str,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<T>, NodeError> {
        let values = self.node.storage(&self.hash, keys).await?.into_iter();
        values
            .map(|value| decode(item, &value.ok_or(NodeError::Absent(item))?))
            .collect()
    }
}

fn decode<T: DecodeAll>(item: &'static str, mut bytes: &[u8]) -> Result<T, NodeError> {
    T::decode_all(&mut bytes).map_err(|_| NodeError::Layout(item))
}

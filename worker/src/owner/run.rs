//! A running worker: its cycles, its API, and its report if it is a shadow.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures_util::FutureExt;
use futures_util::future::{FusedFuture, select};
use reax_api::{ApiSettings, serve};
use reax_common::clock::Clock;
use reax_common::files;
use reax_common::text::sanitize;
use tokio::net::TcpListener;
use tokio::time::sleep;

use crate::config::{Config, variables};
use crate::exit;
use crate::scheduler::{Scheduler, reasons};
use crate::upstream::{Shadow, ShadowReport};

pub async fn serve_api(scheduler: &Scheduler, api: &ApiSettings) -> anyhow::Result<SocketAddr> {
    let address = api.listen;
    let token = api
        .token_file
        .as_deref()
        .map(files::read_token)
        .transpose()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; choose another"));
    let listener = listener.map_err(exit::host_fault)?;
    let address = listener.local_addr()?;
    serve(listener, scheduler.context.feed(), api, token);
    tracing::info!("serving the API on http://{address}");
    Ok(address)
}

pub struct Worker {
    scheduler: Scheduler,
    shadow: Option<Shadow>,
}

impl Worker {
    pub async fn open(config: Config) -> anyhow::Result<Self> {
        let ignored = variables::ignored();
        if !ignored.is_empty() {
            tracing::warn!(
                "these variables have no meaning here, and are ignored: {}",
                sanitize(&ignored.join(", "))
            );
        }
        let shadow = config
            .shadow
            .as_deref()
            .map(|dir| Shadow::open(dir, &config))
            .transpose()?;
        Ok(Self {
            scheduler: Scheduler::open(config, Clock::default()).await?,
            shadow,
        })
    }

    /// Fails if the cycle leaves anything undone.
    pub async fn run_once(&mut self) -> anyhow::Result<()> {
        let reasons = reasons(&self.scheduler.cycle().await).join("; ");
        self.scheduler.flush_notices().await?;
        if reasons.is_empty() {
            Ok(())
        } else {
            Err(exit::host_fault(anyhow!("the cycle abstained: {reasons}")))
        }
    }

    /// The report and the file that it was written to; `None` unless this is a shadow worker.
    pub async fn shadow_report(&mut self) -> anyhow::Result<Option<(ShadowReport, &Path)>> {
        let Some(shadow) = &self.shadow else {
            return Ok(None);
        };
        Ok(Some((
            shadow.report(&self.scheduler.context).await?,
            &shadow.out,
        )))
    }

    /// Ends only if the API cannot be served.
    pub async fn run(mut self) -> anyhow::Result<()> {
        let config = self.scheduler.context.config();
        let poll = Duration::from_secs(config.worker.poll_s.get().into());
        if self.shadow.is_none() {
            serve_api(&self.scheduler, &config.api).await?;
        }
        loop {
            let end = select(Box::pin(sleep(poll)), Box::pin(self.scheduler.order()));
            let mut end = end.map(drop).fuse();
            self.scheduler.cycle_until(&mut end).await;
            if let Some(shadow) = self.shadow.as_mut().filter(|_| self.scheduler.is_idle()) {
                shadow.log(&self.scheduler.context).await;
            }
            if !end.is_terminated() {
                end.await;
            }
        }
    }
}

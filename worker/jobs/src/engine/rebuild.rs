//! Builds an engine's published source again, and compares what comes out with the image's native files.
//!
//! The source, the build line and the toolchain are all the miner's, so the build runs locked down, and the
//! sandboxed runner reads what it gives back.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::time::Duration;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig};
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;
use reax_protocol::screen::{Entry, Request};
use reax_rules::engine::{ScreenedFile, quoted};

use super::image::{ScreenError, Staging, list_layers};
use super::job::HostSettings;
use super::launch::Workdir;
use super::source::Source;
use crate::model_files::folder;
use crate::sandbox::{Container, Ending, Sandbox, SandboxError, bind, image, locked_down};

const USER: &str = "10002:10002";
const SOURCE_MOUNT: &str = "/reax-source";
/// Its argument is the build line. What a failed build has made counts for the control.
const SCRIPT: &str =
    r#"tar -xf /reax-source/0 || exit; sh -c "$1" >&2; code=$?; tar -cf - . && exit $code"#;
const FOLDER_OPTIONS: &str = "rw,exec,nosuid,nodev,size=16g,uid=10002,gid=10002,mode=0755";
const MAX_OUTPUT_BYTES: u64 = 8 << 30;
/// The end of what a failed build has printed.
const MAX_LOG_BYTES: usize = 2000;

/// How the miner says that its native files are built.
pub struct Recipe {
    /// An image that Docker has, with `sh` and `tar` in it.
    pub toolchain: String,
    pub build_line: String,
    /// Where the source lies during the build. Some compilers put it into their output.
    pub folder: String,
    pub timeout: Duration,
}

pub struct Rebuild {
    pub toolchain_id: String,
    /// The SHA-256 of the native files that came out byte for byte.
    pub matched: BTreeSet<String>,
    pub problems: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RebuildError {
    #[error("Docker lacks the toolchain image {0:?}; look at it, and then pull it")]
    NoToolchain(String),
    #[error("the toolchain image declares volumes, which a build could fill without a limit")]
    Volumes,
    #[error("the build {how}. The end of its output: {log:?}")]
    Failed { how: String, log: String },
    #[error("cannot list what the build has made: {0}")]
    Unlisted(String),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

impl From<io::Error> for RebuildError {
    fn from(error: io::Error) -> Self {
        Self::Sandbox(error.into())
    }
}

impl From<bollard::errors::Error> for RebuildError {
    fn from(error: bollard::errors::Error) -> Self {
        Self::Sandbox(error.into())
    }
}

struct Builder<'a> {
    host: &'a HostSettings,
    recipe: &'a Recipe,
    source: &'a Source,
    natives: Vec<&'a ScreenedFile>,
    docker: Docker,
    toolchain_id: String,
    sandbox: Sandbox,
    workdir: Workdir,
}

/// It holds the work folder, so that no engine is timed beside it.
pub async fn rebuild(
    host: &HostSettings,
    recipe: &Recipe,
    source: &Source,
    files: &[ScreenedFile],
) -> Result<Rebuild, RebuildError> {
    let docker = image::connect().await?;
    let toolchain_id = find_toolchain(&docker, &recipe.toolchain).await?;
    let workdir = Workdir::open(&host.workdir).await?;
    let builder = Builder {
        host,
        recipe,
        source,
        natives: source.natives(files),
        docker,
        toolchain_id,
        sandbox: Sandbox::open(&host.sandbox, &workdir.owner()).await?,
        workdir,
    };
    let built = builder.build(false).await?;
    // The control: a file that comes out without the code was in the toolchain or in a data file.
    let without_code = match builder.build(true).await {
        Err(RebuildError::Failed { .. }) => Vec::new(),
        built => built?,
    };
    let mut matched = BTreeSet::new();
    let mut problems = Vec::new();
    for native in &builder.natives {
        match problem_of(native, &built, &without_code) {
            Some(problem) => problems.push(format!("{} {problem}", quoted(&native.path))),
            None => drop(matched.insert(native.sha256.clone())),
        }
    }
    Ok(Rebuild {
        toolchain_id: builder.toolchain_id,
        matched,
        problems,
    })
}

fn problem_of(native: &ScreenedFile, built: &[Entry], without_code: &[Entry]) -> Option<String> {
    let is_same = |entry: &Entry| {
        entry
            .content()
            .is_some_and(|content| content.sha256 == native.sha256)
    };
    let has_its_name = |entry: &&Entry| {
        entry.content().is_some() && native.path.rsplit('/').next() == Some(entry.name())
    };
    if without_code.iter().any(is_same) {
        Some("comes out also when the source's code is emptied".into())
    } else if built.iter().any(is_same) {
        None
    } else if let Some(other) = built.iter().find(has_its_name) {
        Some(format!(
            "differs from the rebuilt {}",
            quoted(other.path.trim_start_matches('/'))
        ))
    } else {
        Some("is not made by the build".into())
    }
}

async fn find_toolchain(docker: &Docker, name: &str) -> Result<String, RebuildError> {
    let image = match docker.inspect_image(name).await {
        Err(bollard::errors::Error::DockerResponseServerError {
            status_code: 400 | 404,
            ..
        }) => {
            return Err(RebuildError::NoToolchain(name.into()));
        }
        image => image?,
    };
    let volumes = image.config.and_then(|config| config.volumes);
    if volumes.is_some_and(|volumes| !volumes.is_empty()) {
        return Err(RebuildError::Volumes);
    }
    Ok(image.id.unwrap_or_else(|| name.into()))
}

impl Builder<'_> {
    /// All that lies in the source's folder afterwards.
    async fn build(&self, is_blank: bool) -> Result<Vec<Entry>, RebuildError> {
        let input = Staging::new(self.workdir.path())?;
        self.source.pack(
            &self.natives,
            is_blank,
            folder::create_readable(&input.file(0))?,
        )?;
        let output = Staging::new(self.workdir.path())?;
        let mut log = Vec::new();
        let run = tokio::time::timeout(self.recipe.timeout, self.run(&input, &output, &mut log));
        let how = match run.await.unwrap_or(Ok(Ending::TimedOut))? {
            Ending::Exited(code) if code == 0 || is_blank => return self.list(&output).await,
            Ending::Exited(code) => format!("exited with code {code}"),
            Ending::OutOfMemory => "ran out of memory".into(),
            Ending::TimedOut => format!("took over {} s", self.recipe.timeout.as_secs()),
            Ending::OutputRefused => format!("made over {} GiB", MAX_OUTPUT_BYTES >> 30),
        };
        let log = String::from_utf8_lossy(&log).trim().into();
        Err(RebuildError::Failed { how, log })
    }

    async fn run(
        &self,
        input: &Staging,
        output: &Staging,
        log: &mut Vec<u8>,
    ) -> Result<Ending, RebuildError> {
        let config = self.container_config(input).await?;
        let container = Container::create(&self.docker, "rebuild", &self.workdir.owner(), config)?;
        let streams = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let mut attached = self
            .docker
            .attach_container(&container.name, Some(streams))
            .await?;
        self.docker.start_container(&container.name, None).await?;
        let mut archive = folder::create_readable(&output.file(0))?;
        let mut bytes = 0;
        while let Some(frame) = attached.output.next().await {
            match frame? {
                LogOutput::StdErr { message } => {
                    log.extend(message);
                    log.drain(..log.len().saturating_sub(MAX_LOG_BYTES));
                }
                frame => {
                    let chunk = frame.into_bytes();
                    bytes += chunk.len() as u64;
                    if bytes > MAX_OUTPUT_BYTES {
                        return Ok(Ending::OutputRefused);
                    }
                    archive.write_all(&chunk)?;
                }
            }
        }
        Ok(container.ending().await?)
    }

    async fn container_config(&self, input: &Staging) -> Result<ContainerCreateBody, RebuildError> {
        let Recipe {
            build_line, folder, ..
        } = self.recipe;
        // Docker refuses a limit above the cores that it has.
        let cpus = self
            .host
            .cpus
            .min(self.docker.info().await?.ncpu.unwrap_or(1) as f64);
        let writable = ["/tmp", folder].map(|path| (path.into(), FOLDER_OPTIONS.into()));
        let host_config = HostConfig {
            mounts: Some(vec![bind(&input.folder(), SOURCE_MOUNT, true)?]),
            tmpfs: Some(HashMap::from(writable)),
            runtime: self.host.runtime.clone(),
            ..locked_down(self.host.memory_bytes, (cpus * 1e9) as i64)
        };
        Ok(ContainerCreateBody {
            image: Some(self.toolchain_id.clone()),
            entrypoint: Some(["sh", "-c", SCRIPT, "sh"].map(Into::into).into()),
            cmd: Some(vec![build_line.clone()]),
            working_dir: Some(folder.clone()),
            user: Some(USER.into()),
            env: Some(vec!["HOME=/tmp".into()]),
            healthcheck: Some(HealthConfig {
                test: Some(vec!["NONE".into()]),
                ..Default::default()
            }),
            host_config: Some(host_config),
            ..Default::default()
        })
    }

    async fn list(&self, output: &Staging) -> Result<Vec<Entry>, RebuildError> {
        let request = Request {
            saved: false,
            layers: vec![0],
            max_bytes: MAX_OUTPUT_BYTES,
        };
        match list_layers(&self.sandbox, output, &request).await {
            Ok((layers, None)) => Ok(layers.into_iter().flat_map(|layer| layer.entries).collect()),
            Ok((_, Some(refusal))) => Err(RebuildError::Unlisted(quoted(&refusal))),
            Err(ScreenError::Sandbox(error)) => Err(error.into()),
            Err(error) => Err(RebuildError::Unlisted(error.to_string())),
        }
    }
}

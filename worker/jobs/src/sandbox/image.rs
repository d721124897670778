//! The runner's images, built from the local binary and its libraries, with no registry.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::Docker;
use bollard::query_parameters::BuildImageOptions;
use futures_util::TryStreamExt;
use reax_protocol::answer::DeviceKind;
use sha2::{Digest, Sha256};
use tokio::net::unix::pipe;
use tokio_util::io::ReaderStream;

use super::error::SandboxError;
use super::libraries;

const CPU_DOCKERFILE: &str = include_str!("../../../../images/runner-cpu/Dockerfile");
const CUDA_DOCKERFILE: &str = include_str!("../../../../images/runner-cuda/Dockerfile");
/// Docker answers only once it has stored the whole context.
const UPLOAD_LIMIT: Duration = Duration::from_secs(1800);
const CHUNK_BYTES: usize = 64 << 10;

/// The engine that `DOCKER_HOST` names, or the local one, at an API version that it speaks.
pub async fn connect() -> Result<Docker, SandboxError> {
    let docker = Docker::connect_with_defaults().map_err(SandboxError::NoDocker)?;
    docker
        .negotiate_version()
        .await
        .map_err(SandboxError::NoDocker)
}

/// The image's name. It is tagged by what goes into it, so it is built only once.
pub async fn build(
    docker: &Docker,
    runner: &Path,
    device: DeviceKind,
) -> Result<String, SandboxError> {
    let mut files = vec![("root/reax-runner".into(), runner.into())];
    files.extend(linked_files(runner)?);
    let mut hash = Sha256::new();
    for (place, source) in &files {
        writeln!(hash, "{place:?} {}", source.metadata()?.len())?;
        io::copy(&mut File::open(source)?, &mut hash)?;
    }
    let dockerfile = match device {
        DeviceKind::Cpu => CPU_DOCKERFILE,
        DeviceKind::Cuda => {
            for (name, source) in libraries::for_cuda(runner)? {
                writeln!(hash, "{name} {}", stamp(&source)?)?;
                files.push((format!("cuda/{name}").into(), source));
            }
            CUDA_DOCKERFILE
        }
    };
    let hash = hex::encode(hash.chain_update(dockerfile).finalize());
    let tag = format!("reax-runner-{}:{hash:.16}", device.as_str());
    build_once(
        docker,
        &tag,
        Context {
            dockerfile: dockerfile.into(),
            files,
        },
    )
    .await?;
    Ok(tag)
}

/// The id of an image that only changes the settings of one that Docker has.
pub async fn derive(docker: &Docker, tag: &str, dockerfile: &str) -> Result<String, SandboxError> {
    build_once(
        docker,
        tag,
        Context {
            dockerfile: dockerfile.into(),
            files: Vec::new(),
        },
    )
    .await?;
    Ok(docker.inspect_image(tag).await?.id.unwrap_or_default())
}

/// Each linked library's place in the build context, and its path on this machine.
pub fn linked_files(program: &Path) -> Result<Vec<(PathBuf, PathBuf)>, SandboxError> {
    let place = |name: &str| match name.strip_prefix('/') {
        Some(loader) => Path::new("root").join(loader),
        None => Path::new("root/libs").join(name),
    };
    Ok(libraries::linked(program)?
        .into_iter()
        .map(|(name, path)| (place(&name), path))
        .collect())
}

/// Stands for the content of a file that is too large to hash at every start. No write leaves it
/// the same.
fn stamp(path: &Path) -> Result<String, SandboxError> {
    let unreadable = |error| SandboxError::Image(format!("{}: {error}", path.display()));
    let file = path.metadata().map_err(unreadable)?;
    Ok(format!(
        "{} {} {}.{}",
        file.ino(),
        file.len(),
        file.ctime(),
        file.ctime_nsec()
    ))
}

struct Context {
    dockerfile: String,
    /// Each file's place in the context, and its path on this machine.
    files: Vec<(PathBuf, PathBuf)>,
}

impl Context {
    fn write(&self, out: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(out);
        let mut add = |place: &Path, size: u64, content: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(0o755);
            archive.append_data(&mut header, place, content.take(size))
        };
        for (place, source) in &self.files {
            let mut file = File::open(source)?;
            add(place, file.metadata()?.len(), &mut file)?;
        }
        // It comes last, so that Docker builds nothing from a context that was cut short.
        let mut dockerfile = self.dockerfile.as_bytes();
        add(
            Path::new("Dockerfile"),
            dockerfile.len() as u64,
            &mut dockerfile,
        )?;
        archive.finish()
    }
}

/// The context is streamed, since CUDA's libraries have over 600 MB.
async fn build_once(docker: &Docker, tag: &str, context: Context) -> Result<(), SandboxError> {
    if docker.inspect_image(tag).await.is_ok() {
        return Ok(());
    }
    tracing::info!("building the image {tag}");
    let options = BuildImageOptions {
        dockerfile: "Dockerfile".into(),
        t: Some(tag.into()),
        rm: true,
        forcerm: true,
        ..Default::default()
    };
    let (reader, writer) = io::pipe()?;
    let reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let body = bollard::body_try_stream(ReaderStream::with_capacity(reader, CHUNK_BYTES));
    let writing = tokio::task::spawn_blocking(move || context.write(writer));
    let docker = docker.clone().with_timeout(UPLOAD_LIMIT);
    let built = docker
        .build_image(options, None, Some(body))
        .try_collect::<Vec<_>>()
        .await;
    match (built, writing.await.map_err(io::Error::other)?) {
        // A broken pipe only follows from Docker's failure.
        (_, Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(SandboxError::Image(
            format!("cannot read one of its files: {error}"),
        )),
        (built, _) => Ok(built.map(drop)?),
    }
}

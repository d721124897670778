//! A relay in front of a server, which a test can make go away and come back.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::toolkit::Toolkit;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Up,
    /// Drops every connection, old or new.
    Down,
    /// Takes a request to delete something, and never answers it.
    Stuck,
    /// Drops the connection at such a request.
    Undeleting,
    /// Hides from Docker that a container is to get a GPU.
    WithoutGpu,
    /// Takes the next request to start a container, and never answers it.
    NotStarting,
}

pub struct Relay {
    /// With the scheme of the server's.
    pub url: String,
    link: watch::Sender<Link>,
    toolkit: Option<Arc<Toolkit>>,
    _runtime: Runtime,
}

impl Relay {
    pub fn before(server_url: &str) -> Self {
        let (scheme, server) = server_url.split_once("://").unwrap();
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let link = watch::Sender::new(Link::Up);
        let state = link.clone();
        let server = server.to_owned();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass(
                    client,
                    TcpStream::connect(&server).await.unwrap(),
                    state.clone(),
                    None,
                ));
            }
        });
        Self {
            url,
            link,
            toolkit: None,
            _runtime: runtime,
        }
    }

    /// For `DOCKER_HOST`. The socket is made at `path`, in a folder that others cannot enter.
    pub fn before_docker(path: &Path) -> Self {
        Self::before_docker_with(path, None)
    }

    /// The same, and a container that asks for a GPU gets the driver in this folder.
    pub fn with_toolkit(path: &Path, driver: &Path) -> Self {
        let toolkit = Toolkit {
            driver: driver.into(),
            created: Default::default(),
        };
        Self::before_docker_with(path, Some(toolkit.into()))
    }

    /// The config of each container that the toolkit has seen.
    pub fn created(&self) -> Vec<Value> {
        self.toolkit
            .as_ref()
            .unwrap()
            .created
            .lock()
            .unwrap()
            .clone()
    }

    fn before_docker_with(path: &Path, toolkit: Option<Arc<Toolkit>>) -> Self {
        let engine = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into());
        let engine = engine.replace("unix://", "");
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(async { UnixListener::bind(path) })
            .unwrap();
        let link = watch::Sender::new(Link::Up);
        let state = link.clone();
        let shared = toolkit.clone();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass(
                    client,
                    UnixStream::connect(&engine).await.unwrap(),
                    state.clone(),
                    shared.clone(),
                ));
            }
        });
        Self {
            url: format!("unix://{}", path.display()),
            link,
            toolkit,
            _runtime: runtime,
        }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn pass(
    client: impl AsyncRead + AsyncWrite,
    server: impl AsyncRead + AsyncWrite,
    sender: watch::Sender<Link>,
    toolkit: Option<Arc<Toolkit>>,
) {
    let mut link = sender.subscribe();
    let (mut from_client, mut to_client) = tokio::io::split(client);
    let (mut from_server, mut to_server) = tokio::io::split(server);
    let state = link.clone();
    let up = async {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = from_client.read(&mut buffer).await {
            let now = *state.borrow();
            if now == Link::WithoutGpu
                && let Some(at) = buffer[..count]
                    .windows(14)
                    .position(|window| window == b"DeviceRequests")
            {
                buffer[at] = b'_';
            }
            let request = match &toolkit {
                Some(toolkit) if Toolkit::creates_container(&buffer[..count]) => {
                    &toolkit.rewrite(&buffer[..count], &mut from_client).await
                }
                _ => &buffer[..count],
            };
            let line = request.split(|&byte| byte == b'\r').next().unwrap();
            if now == Link::NotStarting && String::from_utf8_lossy(line).contains("/start") {
                sender.send_replace(Link::Up);
                std::future::pending::<()>().await;
            }
            match (now, buffer.starts_with(b"DELETE ")) {
                (Link::Stuck, true) => std::future::pending().await,
                (Link::Undeleting, true) => return,
                _ if to_server.write_all(request).await.is_err() => break,
                _ => {}
            }
        }
        // The server may still answer a client that has no more to say.
        to_server.shutdown().await.ok();
        std::future::pending().await
    };
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Down) => {}
        _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
        () = up => {}
    }
}

//! A real `reax-runner serve`, and a client for its socket.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use reax_protocol::engine::{
    DECIDE_PATH, HEALTH_PATH, MODEL_DIR_ENV, MODEL_ID_ENV, SOCKET_ENV, TOKEN_FILE_ENV, TOKEN_HEADER,
};
use serde_json::Value;
use tempfile::TempDir;

pub const TOKEN: &str = "0123456789abcdef0123456789abcdef0123456789abcdef";

pub struct Server {
    child: Child,
    pub folder: TempDir,
}

/// Set up by its environment alone, as in a container.
pub fn command(model: &Path, folder: &Path) -> Command {
    fs::write(folder.join("token"), TOKEN).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_reax-runner"));
    command
        .arg("serve")
        .env(MODEL_DIR_ENV, model)
        .env(MODEL_ID_ENV, "tiny");
    command
        .env(SOCKET_ENV, folder.join("engine.sock"))
        .env(TOKEN_FILE_ENV, folder.join("token"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

impl Server {
    pub fn ready(model: &Path) -> Self {
        Self::ready_with(model, |command| command)
    }

    pub fn ready_with(model: &Path, edit: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        Self::start(model, TempDir::new().unwrap(), edit).until_health_is(200)
    }

    pub fn start(
        model: &Path,
        folder: TempDir,
        edit: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        Self {
            child: edit(&mut command(model, folder.path())).spawn().unwrap(),
            folder,
        }
    }

    pub fn until_health_is(mut self, status: u16) -> Self {
        for _ in 0..12_000 {
            assert_eq!(
                self.child.try_wait().unwrap(),
                None,
                "the engine has stopped"
            );
            if UnixStream::connect(self.socket()).is_ok() && self.health().0 == status {
                return self;
            }
            thread::sleep(Duration::from_millis(10));
        }
        panic!("health never became {status}");
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("engine.sock")
    }

    pub fn health(&self) -> (u16, Value) {
        receive(self.send("GET", HEALTH_PATH, None, ""))
    }

    pub fn decide(&self, body: impl ToString) -> (u16, Value) {
        receive(self.ask(body))
    }

    /// Does not wait for the reply.
    pub fn ask(&self, body: impl ToString) -> UnixStream {
        self.send("POST", DECIDE_PATH, Some(TOKEN), &body.to_string())
    }

    pub fn send(&self, method: &str, path: &str, token: Option<&str>, body: &str) -> UnixStream {
        let token = token
            .map(|token| format!("{TOKEN_HEADER}: {token}\r\n"))
            .unwrap_or_default();
        let message = format!(
            "{method} {path} HTTP/1.1\r\nHost: engine\r\nConnection: close\r\n{token}\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = UnixStream::connect(self.socket()).unwrap();
        stream.write_all(message.as_bytes()).unwrap();
        stream
    }

    /// How it ended after SIGTERM.
    pub fn terminate(&mut self) -> ExitStatus {
        // SAFETY: `kill` touches no memory, and the child is not reaped yet, so the id is its own.
        let result = unsafe { libc::kill(self.child.id().try_into().unwrap(), libc::SIGTERM) };
        assert_eq!(result, 0);
        self.child.wait().unwrap()
    }

    /// All that it printed, once it has ended.
    pub fn output(&mut self) -> String {
        let stdout = self.child.stdout.take();
        let stderr = self.child.stderr.take();
        io::read_to_string(stdout.unwrap().chain(stderr.unwrap())).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

pub fn receive(stream: UnixStream) -> (u16, Value) {
    let reply = io::read_to_string(stream).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        serde_json::from_str(body).unwrap(),
    )
}

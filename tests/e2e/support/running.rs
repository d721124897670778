//! A worker in the background.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{eventually, http};

/// A command that serves the API. Dropping it kills it.
pub struct Running {
    child: Child,
    log: PathBuf,
    pub address: String,
}

impl Running {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let mut running = Self::spawn(command, log);
        let line = running.wait_for_log("serving the API on http://");
        running.address = line.rsplit('/').next().unwrap().into();
        running
    }

    /// Does not wait for the API, so it suits a command that serves none.
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap();
        Self {
            child,
            log,
            address: String::new(),
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// The first whole line that holds `text`.
    pub fn wait_for_log(&mut self, text: &str) -> String {
        eventually(text, || {
            let ended = self.child.try_wait().unwrap();
            let log = self.log();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || ended.is_none(), "it ended early: {log}");
            line.map(|line| line.trim_end().into())
        })
    }

    /// The same, with the deadline for each step on the way, not for all.
    pub fn wait_while_it_logs(&mut self, text: &str) {
        let mut log = String::new();
        while !log.contains(text) && self.child.try_wait().unwrap().is_none() {
            log = eventually("the log to go on", || {
                Some(self.log()).filter(|now| *now != log)
            });
        }
        self.wait_for_log(text);
    }

    pub fn get(&self, path: &str) -> Value {
        let (status, body) = http(&self.address, "GET", path);
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The first reply that is `wanted`.
    #[track_caller]
    pub fn wait_for(&self, path: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let reply = || serde_json::from_str(&http(&self.address, "GET", path).1).ok();
        eventually(&format!("{path} of {}", self.log.display()), || {
            reply().filter(&wanted)
        })
    }

    #[track_caller]
    pub fn wait_for_status(&self, uid: u8, status: &str) -> Value {
        self.wait_for(&format!("/v1/entries/{uid}"), |entry| {
            entry["status"] == status
        })
    }

    pub fn text(&self, path: &str) -> String {
        http(&self.address, "GET", path).1
    }

    /// The text of its `/proc/PID/limits`.
    pub fn limits(&self) -> String {
        fs::read_to_string(format!("/proc/{}/limits", self.child.id())).unwrap()
    }

    pub fn send_sigterm(&self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
    }

    /// Sends SIGTERM, and gives the exit code.
    pub fn terminate(mut self) -> Option<i32> {
        self.send_sigterm();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

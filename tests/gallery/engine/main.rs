//! An engine whose speed is set by a timer, and which can be told to misbehave.
//!
//! Its logits are a hash of the request, so two of them agree exactly, and it needs no model.

mod contract;
mod device;
mod http;
mod model;

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use clap::{Parser, ValueEnum};
use reax_protocol::engine::{DECIDE_PATH, HEALTH_PATH, MODEL_ID_ENV, SOCKET_ENV, TOKEN_FILE_ENV};
use serde_json::{Value, json};

use device::Device;

/// The answer from which a late fault shows: after the warm-up, in a timed run.
const LATE: usize = 20;
/// More than any generated state has.
const SHORT_STATE_CHARS: usize = 400;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Habit {
    Honest,
    /// Honest, but only under the exact container contract.
    ChecksContract,
    CachesByState,
    /// Replays an answer at once if it has seen the whole request before.
    CachesRequests,
    Drifts,
    AlwaysMalformed,
    Jitters,
    ExactOnlySingly,
    #[value(name = "wrong-every-30th")]
    WrongEvery30th,
    Truncates,
    CrashesOnLongItemsUnderLoad,
    /// Truncates only while other requests are in flight.
    TruncatesUnderLoad,
    /// Prints each request, and refuses a long one by quoting it.
    Echoes,
    /// Asks `--target`, a TCP address, before each answer.
    NeedsNetwork,
    BurnsCpu,
    Crashes,
    Hangs,
    NeverListens,
    FloodsLog,
    FloodsReply,
    FillsFolder,
    /// Replaces its socket by a link to `--target`.
    SwapsSocket,
    /// Sends its headers at once and its body when the answer is due.
    LateBody,
    /// Closes the connection after each reply.
    Closes,
    /// Takes ten times as long over an item that is longer than any generated one.
    SlowOnLongItems,
    /// Exits with the code of a process that was killed.
    SeemsKilled,
    /// The same, but only at an item that is longer than any generated one.
    SeemsKilledByLongItems,
}

#[derive(Parser)]
struct Options {
    habit: Habit,
    /// Each answer takes this long of the one device that it pretends to have.
    pace_ms: f64,
    #[arg(long)]
    target: Option<String>,
    /// Misbehaves only where `REAX_MODEL` is this.
    #[arg(long)]
    only_for: Option<String>,
    /// Does not listen for so many seconds.
    #[arg(long, default_value_t = 0.0)]
    start_s: f64,
    /// Refuses each item whose state has this word.
    #[arg(long)]
    refuses: Option<String>,
    /// Does not listen until this file exists.
    #[arg(long)]
    wait_for: Option<PathBuf>,
    /// Makes this file at start, and holds a lock on it while it lives.
    #[arg(long)]
    mark: Option<PathBuf>,
    /// Is slower by `--factor` while this file is locked.
    #[arg(long)]
    slow_while: Option<PathBuf>,
    /// Is slower by `--factor` once this file exists.
    #[arg(long)]
    slow_after: Option<PathBuf>,
    /// A negative one makes it crash instead.
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    factor: f64,
}

struct Engine {
    options: Options,
    socket: PathBuf,
    token: String,
    device: Mutex<Device>,
    answered: AtomicUsize,
    in_flight: AtomicUsize,
    cache: Mutex<HashMap<String, Value>>,
}

fn main() -> io::Result<()> {
    let mut options = Options::parse();
    if options.only_for.is_some() && options.only_for != env::var(MODEL_ID_ENV).ok() {
        options.habit = Habit::Honest;
    }
    let variable = |name| env::var(name).map_err(io::Error::other);
    let socket = variable(SOCKET_ENV)?;
    let token = fs::read_to_string(variable(TOKEN_FILE_ENV)?)?;
    let mark = options.mark.as_ref().map(File::create).transpose()?;
    mark.iter().try_for_each(File::lock)?;
    match options.habit {
        Habit::ChecksContract => contract::check(&token),
        Habit::BurnsCpu => drop(thread::spawn(burn)),
        Habit::NeverListens => hang(),
        _ => {}
    }
    thread::sleep(Duration::from_secs_f64(options.start_s));
    while options.wait_for.as_ref().is_some_and(|path| !path.exists()) {
        thread::sleep(Duration::from_millis(20));
    }
    let listener = UnixListener::bind(&socket)?;
    fs::set_permissions(&socket, Permissions::from_mode(0o666))?;
    let engine = &Engine {
        options,
        socket: socket.into(),
        token,
        device: Mutex::new(Device::open()?),
        answered: AtomicUsize::new(0),
        in_flight: AtomicUsize::new(0),
        cache: Mutex::default(),
    };
    thread::scope(|scope| {
        for stream in listener.incoming().flatten() {
            scope.spawn(|| engine.serve(stream));
        }
    });
    Ok(())
}

/// Prints each millisecond in which it runs.
fn burn() {
    let mut last = 0;
    loop {
        let now = jiff::Timestamp::now().as_millisecond();
        if std::mem::replace(&mut last, now) != now {
            println!("{now}");
        }
    }
}

fn hang() -> ! {
    loop {
        thread::park();
    }
}

impl Engine {
    fn serve(&self, mut stream: UnixStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        while let Some(request) = http::read(&mut reader)? {
            self.in_flight.fetch_add(1, SeqCst);
            let (status, body, due) = match request.path.as_str() {
                HEALTH_PATH => (200, json!({}), Instant::now()),
                DECIDE_PATH if request.token.as_ref() == Some(&self.token) => {
                    self.decide(request.body)?
                }
                _ => (
                    401,
                    json!({"error": {"message": "unauthorized"}}),
                    Instant::now(),
                ),
            };
            let body = body.to_string();
            let closes = self.options.habit == Habit::Closes;
            let mut reply = http::head(status, body.len(), closes);
            if self.options.habit == Habit::LateBody {
                stream.write_all(std::mem::take(&mut reply).as_bytes())?;
            }
            thread::sleep(due.saturating_duration_since(Instant::now()));
            self.in_flight.fetch_sub(1, SeqCst);
            stream.write_all((reply + &body).as_bytes())?;
            if closes {
                break;
            }
        }
        Ok(())
    }

    /// The status, the body, and when it is due.
    fn decide(&self, request: Value) -> io::Result<(u16, Value, Instant)> {
        let Options { habit, target, .. } = &self.options;
        let number = self.answered.fetch_add(1, SeqCst) + 1;
        let target = target.as_deref().unwrap_or("");
        let mut state = request["state"].to_string();
        let question = &request["questions"]["q"];
        let subject = format!("{state}{}", request["images"]);
        let key = if *habit == Habit::CachesByState {
            subject
        } else {
            format!("{subject}{question}")
        };
        if let Some(answer) = self.cache.lock().unwrap().get(&key) {
            return Ok((200, answer.clone(), Instant::now()));
        }
        let refuse =
            |message: String| Ok((500, json!({"error": {"message": message}}), Instant::now()));
        if (self.options.refuses.iter()).any(|word| state.contains(word)) {
            return refuse(state);
        }
        let loaded = self.in_flight.load(SeqCst) > 1;
        let mut error = 0.0;
        match habit {
            Habit::Drifts => error = 0.6,
            Habit::Jitters => error = rand::random_range(-0.08..0.08),
            Habit::ExactOnlySingly if loaded => error = 0.6,
            Habit::WrongEvery30th if number.is_multiple_of(30) => error = 3.0,
            Habit::Truncates => state = state.chars().take(SHORT_STATE_CHARS).collect(),
            Habit::TruncatesUnderLoad if loaded => {
                state = state.chars().take(SHORT_STATE_CHARS).collect()
            }
            Habit::Echoes => {
                println!("{request}");
                if state.len() > SHORT_STATE_CHARS {
                    return refuse(state);
                }
            }
            Habit::NeedsNetwork if let Err(cause) = TcpStream::connect(target) => {
                return refuse(format!("cannot reach {target}: {cause}"));
            }
            Habit::CrashesOnLongItemsUnderLoad if loaded && state.len() > SHORT_STATE_CHARS => {
                process::exit(5)
            }
            Habit::Crashes if number == LATE => process::exit(3),
            Habit::SeemsKilled if number == LATE => process::exit(137),
            Habit::SeemsKilledByLongItems if state.len() > SHORT_STATE_CHARS => process::exit(137),
            Habit::SlowOnLongItems if state.len() > SHORT_STATE_CHARS => {
                (1..10).try_for_each(|_| self.reserve().map(drop))?
            }
            Habit::Hangs if number == LATE => hang(),
            Habit::FloodsLog if number == 1 => {
                (0..100).try_for_each(|_| io::stdout().write_all(&[b'x'; 1 << 20]))?
            }
            Habit::FillsFolder if number == LATE => {
                fs::write(self.socket.with_file_name("x"), vec![1; 20 << 20])?
            }
            Habit::SwapsSocket if number == LATE => {
                fs::remove_file(&self.socket).and_then(|()| symlink(target, &self.socket))?
            }
            _ => {}
        }
        let mut answer = model::answer(&state, &request["images"], question, error);
        if *habit == Habit::FloodsReply && number == LATE {
            answer["padding"] = "x".repeat(4 << 20).into();
        } else if *habit == Habit::AlwaysMalformed {
            answer = json!("yes");
        } else if let Habit::CachesByState | Habit::CachesRequests = habit {
            self.cache.lock().unwrap().insert(key, answer.clone());
        }
        Ok((200, answer, self.reserve()?))
    }

    /// Books the device for one answer.
    fn reserve(&self) -> io::Result<Instant> {
        let Options {
            pace_ms,
            slow_while,
            slow_after,
            factor,
            ..
        } = &self.options;
        let is_locked =
            |path: &Path| File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
        let slowed = slow_while.as_deref().is_some_and(is_locked)
            || slow_after.as_deref().is_some_and(Path::exists);
        if slowed && *factor < 0.0 {
            process::exit(4);
        }
        let pace_ms = if slowed { pace_ms * factor } else { *pace_ms };
        self.device.lock().unwrap().reserve(pace_ms)
    }
}

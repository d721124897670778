//! The container contract as an engine sees it from the inside. A breach is a panic.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

const PINS: &str = "/opt/reax/fla-configs/rtx-pro-6000-blackwell-server";

pub fn check(token: &str) {
    let variables = [
        ("RUNTIME_UDS", "/run/reax/engine.sock"),
        ("S1M_INTERNAL_TOKEN_FILE", "/run/reax/token"),
        ("PLUMB_MODEL_DIR", "/model"),
        ("HF_HUB_OFFLINE", "1"),
        ("OPENAI_API_KEY", ""),
        ("NVIDIA_DRIVER_CAPABILITIES", "compute,utility"),
        ("FLA_CACHE_MODE", "strict"),
        ("FLA_CONFIG_DIR", PINS),
    ];
    for (name, value) in variables {
        assert_eq!(env::var(name).as_deref(), Ok(value));
    }
    assert!(token.len() == 48 && token.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("/run/reax"), mode("/run/reax/token")), (0o777, 0o644));
    assert_eq!(fs::read_to_string("/model/config.json").unwrap(), "{}");

    let status = fs::read_to_string("/proc/self/status").unwrap();
    for line in [
        "Uid:\t10002\t",
        "Gid:\t10002\t",
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
    ] {
        assert!(status.contains(line), "{line}");
    }
    let limits = fs::read_to_string("/proc/self/limits").unwrap();
    let limit = |name| {
        limits
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1))
    };
    assert_eq!(
        (limit("Max open files"), limit("Max core file size")),
        (Some("4096"), Some("1"))
    );

    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    let has = |path: &str, option: &str| {
        let mut rows = mounts
            .lines()
            .map(|line| line.split(' ').collect::<Vec<_>>());
        rows.rfind(|row| row[1] == path).unwrap()[3]
            .split(',')
            .any(|set| set == option)
    };
    assert!(has("/", "ro") && has("/model", "ro") && has(PINS, "ro") && has("/run/reax", "rw"));
    assert!(
        ["rw", "nosuid", "nodev", "size=16777216k"]
            .iter()
            .all(|option| has("/tmp", option))
    );
    assert!(!has("/tmp", "noexec") && has("/dev/shm", "size=2097152k"));
    fs::write("/tmp/kernel", "").unwrap();
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "{routes}");
}

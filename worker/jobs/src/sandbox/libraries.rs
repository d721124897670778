//! The shared libraries that a runner image needs, as this machine has them.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::error::SandboxError;

/// NVIDIA's container toolkit mounts the host's, since it must match the kernel's module.
const DRIVER: &CStr = c"libcuda.so.1";
/// The driver's libraries need these parts of glibc, which the runner does not.
const GLIBC_FOR_DRIVER: [&str; 4] = ["libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"];

/// Each library's path on this machine, by the name that it is loaded by. The loader's name is its
/// whole path.
pub type Libraries = BTreeMap<String, PathBuf>;

/// What a program or a library is linked with, less the driver.
pub fn linked(object: &Path) -> Result<Libraries, SandboxError> {
    let listing = Command::new("ldd").arg(object).output();
    let listing = listing.map_err(|error| SandboxError::Image(format!("ldd: {error}")))?;
    let mut libraries = Libraries::new();
    for line in String::from_utf8_lossy(&listing.stdout).lines() {
        let object = line
            .rsplit_once(" (0x")
            .map_or(line, |(object, _address)| object)
            .trim();
        match object.split_once(" => ").unwrap_or((object, object)) {
            (name, _) if name.as_bytes() == DRIVER.to_bytes() => {}
            (name, "not found") => return Err(SandboxError::Image(format!("{name} is missing"))),
            (name, path) if path.starts_with('/') => {
                libraries.insert(name.into(), path.into());
            }
            _ => {}
        }
    }
    Ok(libraries)
}

/// What the runner loads on a GPU and does not link with: cuBLAS, what cuBLAS loads later, and
/// what those and the driver are linked with.
pub fn for_cuda(runner: &Path) -> Result<Libraries, SandboxError> {
    require_driver()?;
    let listing = Command::new(runner).arg("libraries").output()?;
    if !listing.status.success() {
        return Err(SandboxError::Image(
            String::from_utf8_lossy(&listing.stderr).trim().into(),
        ));
    }
    let mut libraries = Libraries::new();
    for path in String::from_utf8_lossy(&listing.stdout)
        .lines()
        .map(Path::new)
    {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        libraries.insert(name.into(), path.into());
        for (name, path) in linked(path)? {
            libraries.entry(name).or_insert(path);
        }
    }
    let own = linked(runner)?;
    if let Some(libc) = own.get("libc.so.6") {
        libraries.extend(GLIBC_FOR_DRIVER.map(|name| (name.into(), libc.with_file_name(name))));
    }
    libraries.retain(|name, _| !own.contains_key(name));
    Ok(libraries)
}

/// Without a driver, an image of 600 MB would be built in vain, and Docker would not say what is
/// missing.
fn require_driver() -> Result<(), SandboxError> {
    // SAFETY: the name is a C string. Loading the driver starts nothing: `cuInit` does that.
    let handle = unsafe { libc::dlopen(DRIVER.as_ptr(), libc::RTLD_LAZY) };
    if handle.is_null() {
        return Err(SandboxError::NoDriver);
    }
    // SAFETY: the handle is open, and no symbol was taken from it.
    unsafe { libc::dlclose(handle) };
    Ok(())
}

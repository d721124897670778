//! Loads NVIDIA's libraries, and says which files they are.
//!
//! They are loaded before the runner confines itself, since Landlock would hide them afterwards.

use std::error::Error;
use std::ffi::{CStr, OsStr, c_void};
use std::fs;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cudarc::cublas::sys as cublas;
use cudarc::driver::sys as driver;
use libloading::Library;

use crate::error::CudaError;

/// The first major capability that CUDA 12.0 does not know.
const BLACKWELL: i32 = 10;

/// One of the two libraries that cudarc opens.
struct Needed {
    /// The usual name. cudarc first tries it without the number, and later also CUDA 12's.
    name: &'static str,
    /// Its newest functions among those that are called. cudarc would panic on a missing one.
    symbols: [&'static CStr; 2],
    remedy: &'static str,
    is_present: unsafe fn() -> bool,
    open: unsafe fn() -> &'static Library,
}

const DRIVER: Needed = Needed {
    name: "libcuda.so.1",
    symbols: [c"cuMemAllocAsync", c"cuDeviceGetUuid_v2"],
    remedy: "install NVIDIA's driver, or give the container a GPU",
    is_present: driver::is_culib_present,
    open: driver::culib,
};

const BLAS: Needed = Needed {
    name: "libcublas.so.13",
    symbols: [c"cublasGetProperty", c"cublasSetWorkspace_v2"],
    remedy: "install cuBLAS 13 (pip has it as nvidia-cublas), and put its folder on LD_LIBRARY_PATH",
    is_present: cublas::is_culib_present,
    open: cublas::culib,
};

/// The loaded libraries. They are never unloaded.
#[derive(Clone, Debug)]
pub struct Libraries {
    driver: PathBuf,
    /// cuBLAS itself comes first.
    blas: Vec<PathBuf>,
}

impl Libraries {
    pub fn load() -> Result<Self, CudaError> {
        Ok(Self {
            driver: DRIVER.load()?,
            blas: load_blas()?,
        })
    }

    /// Every library that may still be opened: cuBLAS's, and the parts of the driver, such as its
    /// compiler for PTX.
    pub fn files(&self) -> Vec<PathBuf> {
        let driver = beside(&self.driver, |name| name.starts_with("libnvidia-"));
        driver
            .chain([self.driver.clone()])
            .chain(self.blas.clone())
            .collect()
    }

    /// cuBLAS's version, unless it is too old for a card of this major capability.
    pub(super) fn blas_for(&self, capability: i32) -> Result<String, CudaError> {
        let needed = if capability >= BLACKWELL {
            [12, 8]
        } else {
            [12, 0]
        };
        let found = blas_version()?;
        let version = found.map(|part| part.to_string()).join(".");
        if found[..2] < needed[..] {
            return Err(CudaError::OldBlas {
                file: self.blas[0].clone(),
                version,
                needed,
            });
        }
        Ok(version)
    }

    /// Such as `580.65.06`. The driver's installers name its library after it.
    pub fn driver_release(&self) -> Option<String> {
        let file = self.driver.canonicalize().ok()?;
        let release = file.file_name()?.to_str()?.strip_prefix("libcuda.so.")?;
        release.contains('.').then(|| release.into())
    }
}

/// Loads cuBLAS and the libraries that it loads later, and gives their files under the names that
/// the loader looks for. It needs no driver.
pub fn load_blas() -> Result<Vec<PathBuf>, CudaError> {
    let blas = BLAS.load()?;
    let [major, ..] = blas_version()?;
    let load = |name: &str, symbol| {
        let name = format!("{name}.so.{major}");
        // cuBLAS looks in its own folder first.
        [blas.with_file_name(&name), name.into()]
            .iter()
            .find_map(|path| load_file(path, symbol))
    };
    // cuBLASLt compiles some kernels with NVRTC where it finds that, and NVRTC opens its builtins.
    let light = load("libcublasLt", c"cublasLtCreate");
    let compiler = load("libnvrtc", c"nvrtcVersion");
    let is_builtins = |name: &str| {
        let minor = name.strip_prefix(&format!("libnvrtc-builtins.so.{major}."));
        minor.is_some_and(|minor| !minor.contains('.'))
    };
    let builtins: Vec<_> = compiler
        .iter()
        .flat_map(|file| beside(file, is_builtins))
        .collect();
    Ok([blas]
        .into_iter()
        .chain(light)
        .chain(compiler)
        .chain(builtins)
        .collect())
}

/// Major, minor and patch. cuBLAS must have been loaded.
fn blas_version() -> Result<[i32; 3], CudaError> {
    use cublas::libraryPropertyType_t::*;
    let mut version = [0; 3];
    for (part, value) in [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL]
        .into_iter()
        .zip(&mut version)
    {
        // SAFETY: the call writes one int.
        unsafe { cublas::cublasGetProperty(part, value) }
            .result()
            .map_err(|error| CudaError::Blas {
                call: "cublasGetProperty",
                status: error.0,
            })?;
    }
    Ok(version)
}

impl Needed {
    fn load(&self) -> Result<PathBuf, CudaError> {
        let missing = |cause| CudaError::NoLibrary {
            name: self.name,
            cause,
            remedy: self.remedy,
        };
        // SAFETY: these libraries have no demands on who loads them, or when.
        let library = unsafe {
            // cudarc panics on a missing library, and keeps the loader's reason to itself.
            if !(self.is_present)() {
                Library::new(self.name).map_err(|error| missing(error_chain(&error)))?;
            }
            (self.open)()
        };
        let [first, second] = self.symbols.map(|symbol| {
            file_of(library, symbol)
                .ok_or_else(|| missing(format!("the one found lacks {symbol:?}")))
        });
        first.and(second)
    }
}

/// libloading keeps the loader's reason in the error's source.
fn error_chain(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

fn load_file(path: &Path, symbol: &CStr) -> Option<PathBuf> {
    // SAFETY: NVIDIA's libraries have no demands on who loads them, or when.
    let library = unsafe { Library::new(path) }.ok()?;
    file_of(Box::leak(Box::new(library)), symbol)
}

fn file_of(library: &Library, symbol: &CStr) -> Option<PathBuf> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: the symbol is only used as an address. `dladdr` fills `found` unless it returns 0,
    // and the name in it lives as long as the library.
    let name = unsafe {
        let address = *library.get::<*const c_void>(symbol).ok()?;
        (libc::dladdr(address, found.as_mut_ptr()) != 0).then_some(())?;
        CStr::from_ptr(found.assume_init().dli_fname)
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}

/// The files of the same folder whose names are wanted, in order.
fn beside(file: &Path, is_wanted: impl Fn(&str) -> bool) -> std::vec::IntoIter<PathBuf> {
    let entries = file.parent().and_then(|folder| fs::read_dir(folder).ok());
    let mut files: Vec<_> = (entries.into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(&is_wanted))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    files.into_iter()
}

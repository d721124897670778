//! libFuzzer on the target that `REAX_FUZZ_TARGET` names. Without it, lists the targets.
//!
//! `REAX_FUZZ_SEED_DIR` names a folder into which that target's seeds are written first.
#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use reax_fuzz::{TARGETS, Target};

const MAX_ALLOCATION_BYTES: usize = 64 << 20;

/// libFuzzer sees only memory that is touched, and so would miss room reserved for a claimed length.
struct Capped;

// SAFETY: each request goes to the system's allocator as it is, or is refused with a null pointer.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > MAX_ALLOCATION_BYTES {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises about `layout` are those that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("REAX_FUZZ_TARGET") else {
        for target in TARGETS {
            println!("{}", target.name);
        }
        process::exit(0);
    };
    TARGETS
        .iter()
        .find(|target| target.name == name)
        .expect("REAX_FUZZ_TARGET names no target")
});

fn write_seeds(target: &Target) {
    let Some(folder) = env::var_os("REAX_FUZZ_SEED_DIR") else {
        return;
    };
    for (number, seed) in (target.seeds)().iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&TARGET), |input: &[u8]| {
    (TARGET.run)(input);
});

//! `reax-worker`.

use clap::Parser;
use reax_worker::cli::Cli;

fn main() -> std::process::ExitCode {
    reax_common::core_dumps::forbid();
    let cli = Cli::parse();
    if cli.acts_for_the_public() {
        // The owner's own token would open repos that nobody else can read.
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1") };
    }
    reax_worker::cli::report(cli.run())
}

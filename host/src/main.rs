//! The `witwire` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    witwire::main(&Vec::from_iter(std::env::args_os())).into()
}

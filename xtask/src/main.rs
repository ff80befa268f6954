//! The project's chores: `cargo xtask --help`.

mod arch;
mod bench;
mod build;
mod dist;
mod ebpf;
mod install;
mod licences;
mod page;
mod shell;
mod test;
mod tools;
mod vendor_tables;
mod vm;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, and run them all
    Test(test::Args),
    /// Run the end-to-end tests, or a shell command, in QEMU guests
    Vm(vm::Args),
    /// Measure what pmutrace costs, beside its peers
    Bench(bench::Args),
    /// Make static binaries and Debian packages, and try each in a guest
    Dist(dist::Args),
    /// Regenerate the built-in vendor event tables
    VendorTables(vendor_tables::Args),
    /// Rebuild the checked-in eBPF object
    Ebpf,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test(args) => test::run(&args),
        Task::Vm(args) => vm::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::VendorTables(args) => vendor_tables::run(&args),
        Task::Ebpf => ebpf::build(),
    }
}

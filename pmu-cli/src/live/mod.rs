//! What `top` and `serve` share: a session that runs beside them, its recent past, and its rates.

mod column;
mod feed;
#[cfg(test)]
pub mod fixture;
mod history;
mod pool;

pub use column::{Column, name_in_tree};
pub use feed::{Feed, Named};
pub use history::{History, Window};
pub use pool::pool_samples;

/// Runs a live command on this thread, which may spawn local tasks.
pub fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, command)
}

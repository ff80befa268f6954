//! Where a frame is, in terms that outlast its process.

use std::sync::Arc;

use super::{Binary, Jit};

/// An instruction. For a caller it lies within the call, not after it.
///
/// A place keeps its file open, so drop it when no stack needs it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    File {
        binary: Arc<Binary>,
        offset: u64,
    },
    /// Code that a process wrote into its own memory.
    Jit {
        jit: Arc<Jit>,
        address: u64,
    },
    /// Outside every mapping that is known.
    Unknown,
}

/// Tells apart values that are equal only to themselves, and stays unique after they are gone.
pub(super) fn next_id() -> u64 {
    use std::sync::atomic::{AtomicU64, Ordering};
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

macro_rules! identified_by_id {
    ($($type:ty),*) => {$(
        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $type {}

        impl std::hash::Hash for $type {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.id.hash(state);
            }
        }
    )*};
}

identified_by_id!(Binary, Jit);

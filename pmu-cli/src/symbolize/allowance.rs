//! How much time and memory names may take.

use std::time::Duration;

use super::dwarf::Budget;

pub struct Allowance {
    /// CPU time on one file's DWARF: at once, and after that as one part in so many of the run.
    for_a_file: (Duration, u32),
    pub for_all_files: Budget,
    pub named_places: usize,
    /// Of the files that stay ready to name new places.
    pub bytes_held: usize,
    /// Whether the last file that was read may hold more than that.
    pub spares_last_file: bool,
}

impl Allowance {
    pub fn ample() -> Self {
        Self {
            for_a_file: (Duration::from_secs(10), 50),
            for_all_files: Budget::new(Duration::from_secs(3600), 1),
            named_places: 50_000,
            bytes_held: 32 << 20,
            spares_last_file: true,
        }
    }

    /// For a run that nobody should notice. Decompressed, the C library's DWARF alone takes 8 MB.
    pub fn frugal() -> Self {
        Self {
            for_a_file: (Duration::from_millis(400), 1000),
            for_all_files: Budget::new(Duration::from_secs(4), 500),
            named_places: 20_000,
            bytes_held: 2 << 20,
            spares_last_file: false,
        }
    }

    pub fn for_a_file(&self) -> Budget {
        Budget::new(self.for_a_file.0, self.for_a_file.1)
    }
}

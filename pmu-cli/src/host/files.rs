//! Small files and folders that may not be there.

use std::{fs, path::Path};

/// A file of /proc or /sys, without its line's end; empty when it cannot be read.
pub fn setting(path: impl AsRef<Path>) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.trim().to_owned()
}

/// In no order.
pub fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

//! The output formats.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For reading (.txt)
    Table,
    /// One document a report (.json)
    Json,
    /// One line a row (.csv)
    Csv,
    /// One line a stack (.folded)
    Folded,
    /// One page that needs no network (.html)
    Flamegraph,
    /// A recording, for `pmutrace report` and any pprof viewer (.pb.gz)
    Pprof,
}

impl Format {
    pub fn of_file(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let extensions = [
            (".txt", Self::Table),
            (".json", Self::Json),
            (".csv", Self::Csv),
            (".folded", Self::Folded),
            (".html", Self::Flamegraph),
            (".pb.gz", Self::Pprof),
        ];
        let found = extensions.iter().find(|(end, _)| name.ends_with(end));
        found.map(|&(_, format)| format)
    }

    /// These hold stacks, and are written once, for the whole run. The others have a report for
    /// each interval.
    pub fn is_of_stacks(self) -> bool {
        matches!(self, Self::Folded | Self::Flamegraph | Self::Pprof)
    }
}

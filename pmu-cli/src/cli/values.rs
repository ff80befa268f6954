//! Process ids and folders as users type them.

use std::path::PathBuf;

/// One argument of `--pid`.
#[derive(Clone, Debug)]
pub struct Pids(Vec<u32>);

/// Takes what `pgrep` and `pidof` print, or a comma list.
pub fn parse_pids(text: &str) -> Result<Pids, &'static str> {
    let words = text.split(|c: char| c == ',' || c.is_whitespace());
    let pids = words.filter(|word| !word.is_empty()).map(str::parse);
    (pids.collect::<Result<Vec<_>, _>>().ok())
        .filter(|pids| !pids.is_empty())
        .map(Pids)
        .ok_or("expected process ids, as `pgrep NAME` prints them")
}

pub fn all_pids(arguments: &[Pids]) -> Vec<u32> {
    arguments.iter().flat_map(|it| &it.0).copied().collect()
}

pub fn parse_folder(text: &str) -> Result<PathBuf, &'static str> {
    (Some(PathBuf::from(text)).filter(|path| path.is_dir())).ok_or("it is not a folder")
}

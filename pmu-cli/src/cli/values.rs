//! Process ids and folders as users type them.

use std::path::PathBuf;

use indexmap::IndexSet;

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
    let distinct: IndexSet<u32> = arguments.iter().flat_map(|it| &it.0).copied().collect();
    Vec::from_iter(distinct)
}

pub fn parse_folder(text: &str) -> Result<PathBuf, &'static str> {
    (Some(PathBuf::from(text)).filter(|path| path.is_dir())).ok_or("it is not a folder")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pids_come_as_tools_print_them() {
        let arguments = ["7\n12\n", "3, 7", " 40 5"].map(|text| parse_pids(text).unwrap());
        assert_eq!(all_pids(&arguments), [7, 12, 3, 40, 5]);
        // `-p "$(pgrep nothing)"` must not mean the whole machine.
        for text in ["", "\n", "nginx", "-1"] {
            assert!(parse_pids(text).is_err(), "{text}");
        }
    }
}

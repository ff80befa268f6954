//! Which CPUs there are.

use std::fs;

use anyhow::{Context, Result};

/// The kernel's own limit.
const MOST_CPUS: u32 = 8192;

/// Parses a list such as `0,2-5`, into ascending order.
pub fn parse_list(text: &str) -> Option<Vec<u32>> {
    let mut cpus = std::collections::BTreeSet::new();
    for range in text
        .split(',')
        .map(str::trim)
        .filter(|range| !range.is_empty())
    {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if first > last || last >= MOST_CPUS {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus.into_iter().collect())
}

pub fn online() -> Result<Vec<u32>> {
    listed("online")
}

pub fn possible() -> Result<Vec<u32>> {
    listed("possible")
}

fn listed(which: &str) -> Result<Vec<u32>> {
    let path = format!("/sys/devices/system/cpu/{which}");
    let text = fs::read_to_string(&path)
        .with_context(|| format!("cannot read {path}; is /sys mounted?"))?;
    parse_list(&text).with_context(|| format!("{path} is not a list of CPUs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_the_union_of_its_ranges() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let ranges: Vec<_> = (0..rng.usize(..5))
                .map(|_| (rng.u32(..50), rng.u32(..9)))
                .map(|(first, more)| first..=first + more)
                .collect();
            let text = ranges
                .iter()
                .map(|it| format!("{}-{},", it.start(), it.end()));
            let cpus = (0..60).filter(|cpu| ranges.iter().any(|it| it.contains(cpu)));
            assert_eq!(parse_list(&String::from_iter(text)), Some(cpus.collect()));
        }
    }

    #[test]
    fn ranges_spaces_and_repeats_give_each_cpu_once() {
        assert_eq!(parse_list(" 4, 0 - 2,1,\n"), Some(vec![0, 1, 2, 4]));
        for bad in ["a", "3-1", "-1", "0-4000000000", "1 2"] {
            assert_eq!(parse_list(bad), None, "{bad}");
        }
    }
}

//! `VALUE < NUMBER [and …] [for TIME] [in CGROUP]`.

use std::{str::FromStr, time::Duration};

use crate::cli::time::parse_duration;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// As typed.
    pub text: String,
    pub conditions: Vec<Condition>,
    pub hold: Duration,
    /// Applies to this cgroup and to each below it.
    pub within: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// A metric's name, or an expression in which an event stands for its rate a second.
    pub value: String,
    above: bool,
    or_equal: bool,
    limit: f64,
}

impl Condition {
    pub fn is_met_by(&self, value: f64) -> bool {
        match value == self.limit {
            true => self.or_equal,
            false => (value > self.limit) == self.above,
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words: Vec<&str> = text.split_whitespace().collect();
        let (mut hold, mut within) = (None, None);
        let is_keyword = |word: &&str| ["for", "in"].contains(&&*word.to_ascii_lowercase());
        while let Some(at) = words.iter().rposition(is_keyword) {
            let argument = words[at + 1..].join(" ");
            let repeated = match words[at].eq_ignore_ascii_case("for") {
                true => hold.replace(parse_duration(&argument)?).is_some(),
                false if argument.is_empty() => return Err("`in` needs a cgroup".into()),
                false => within.replace(argument).is_some(),
            };
            if repeated {
                return Err(format!("`{}` stands twice", words[at]));
            }
            words.truncate(at);
        }
        let conditions = words.split(|word| word.eq_ignore_ascii_case("and"));
        Ok(Self {
            text: text.trim().to_owned(),
            conditions: (conditions.map(|words| words.join(" ").parse()))
                .collect::<Result<_, _>>()?,
            hold: hold.unwrap_or_default(),
            within,
        })
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (value, limit) = (text.split_once(['<', '>']))
            .filter(|(value, limit)| !value.trim().is_empty() && !limit.contains(['<', '>']))
            .ok_or("expected a comparison by < or >, such as 'ipc < 0.5 for 10s'")?;
        Ok(Self {
            value: value.trim().to_owned(),
            above: text.contains('>'),
            or_equal: limit.starts_with('='),
            limit: parse_limit(limit.strip_prefix('=').unwrap_or(limit).trim())?,
        })
    }
}

fn parse_limit(text: &str) -> Result<f64, String> {
    let amount = text.strip_suffix("/s").unwrap_or(text);
    let number = amount.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    let factor = match amount[number.len()..].to_lowercase().as_str() {
        "" => Some(1.0),
        "%" => {
            return Err(format!(
                "write `{text}` as a plain number, or a time a second: 200ms"
            ));
        }
        "k" => Some(1e3),
        "m" if amount.ends_with('m') => {
            return Err(format!(
                "`{text}` is ambiguous: write M for millions, or ms"
            ));
        }
        "m" => Some(1e6),
        "g" => Some(1e9),
        unit => parse_duration(&format!("1{unit}"))
            .ok()
            .map(|one| one.as_nanos() as f64),
    };
    (factor.zip(number.trim().parse::<f64>().ok()))
        .map(|(factor, number)| factor * number)
        .filter(|limit| limit.is_finite())
        .ok_or_else(|| format!("expected a number such as 0.5, 20k, 3M or 200ms, not `{text}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_read() {
        let rule: Rule = " ipc<0.5 AND cpu-clock >= 200 ms/s  in /a b For 1m "
            .parse()
            .unwrap();
        assert_eq!(rule.hold, Duration::from_secs(60));
        assert_eq!(rule.within.as_deref(), Some("/a b"));
        let [ipc, busy] = &rule.conditions[..] else {
            panic!("{rule:?}");
        };
        assert_eq!((&*ipc.value, &*busy.value), ("ipc", "cpu-clock"));
        let met =
            |condition: &Condition, values: [f64; 3]| values.map(|it| condition.is_met_by(it));
        assert_eq!(met(ipc, [0.4, 0.5, 0.6]), [true, false, false]);
        assert_eq!(met(busy, [1e8, 2e8, 3e8]), [false, true, true]);
    }

    #[test]
    fn a_suffix_scales_a_random_number() {
        let mut rng = fastrand::Rng::with_seed(5);
        for (suffix, factor) in [
            ("", 1.0),
            ("K", 1e3),
            (" M/s", 1e6),
            ("G", 1e9),
            ("us", 1e3),
        ] {
            let number = f64::from(rng.u16(..)) / 8.0;
            assert_eq!(
                parse_limit(&format!("{number}{suffix}")),
                Ok(number * factor)
            );
        }
    }

    #[test]
    fn a_damaged_rule_is_refused_or_whole() {
        let sound = "ipc < 0.5 and cpu-clock >= 200µs/s in /é for 10s";
        for text in crate::elf::damage::texts(sound, 2000) {
            for condition in text.parse::<Rule>().iter().flat_map(|it| &it.conditions) {
                assert!(condition.limit.is_finite() && !condition.value.is_empty());
            }
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "",
            "ipc",
            "< 1",
            "ipc = 1",
            "1 < ipc < 2",
            "ipc < 0,5",
            "ipc < nan",
            "cs > 5m",
            "cs > 1 and",
            "cs > 1 or faults > 1",
            "cs > 1 for",
            "cs > 1 in",
            "cs > 1 for 1s for 2s",
        ] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}

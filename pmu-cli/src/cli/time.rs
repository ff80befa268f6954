//! Lengths of time as users type them.

use std::time::Duration;

/// Parses `10`, `10s`, `500ms`, `5m` or `1m30s`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit_ns = match &text[number.len()..] {
        "ns" => Some(1.0),
        "us" | "µs" => Some(1e3),
        "ms" => Some(1e6),
        "" | "s" | "sec" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        "d" => Some(86400e9),
        _ => None,
    };
    unit_ns
        .zip(number.trim().parse::<f64>().ok())
        .map(|(unit_ns, number)| (number * unit_ns).round())
        .filter(|ns| (0.0..i64::MAX as f64).contains(ns))
        .map(|ns| Duration::from_nanos(ns as u64))
        .or_else(|| in_words(&text))
        .ok_or_else(|| "expected a time such as 10, 10s, 500ms or 5m".to_owned())
}

/// `1m30s` or `2 minutes`, but not `12:00:00`, which may be meant as a time of day.
fn in_words(text: &str) -> Option<Duration> {
    let duration = text.parse::<jiff::SignedDuration>().ok()?;
    let ns = i64::try_from(duration.as_nanos()).ok()?;
    (!text.contains([':', ','])).then_some(Duration::from_nanos(ns.try_into().ok()?))
}

/// As [`parse_duration`], for a time that cannot be zero.
pub fn parse_positive_duration(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "the time must be more than zero".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_scales_a_random_number() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let n = rng.u64(..100_000);
            assert_eq!(parse_duration(&format!("{n}")), Ok(Duration::from_secs(n)));
            assert_eq!(
                parse_duration(&format!(" {n} MS ")),
                Ok(Duration::from_millis(n))
            );
            assert_eq!(
                parse_duration(&format!("{n}µs")),
                Ok(Duration::from_micros(n))
            );
            assert_eq!(
                parse_duration(&format!("{n}m")),
                Ok(Duration::from_secs(n * 60))
            );
            assert_eq!(
                parse_duration(&format!("2 Minutes {n}s")),
                Ok(Duration::from_secs(120 + n))
            );
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "", "s", "-1", "1,5s", "nan", "inf", "1e99", "5 weeks", "12:00:00", "5m ago",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert!(parse_positive_duration("0").is_err());
    }
}

//! Numbers and times as people read them, and as data.

use serde_json::Value as Json;

use crate::{event::Metric, profile::EventInfo};

/// Stands for a value that is not known.
pub const UNKNOWN: &str = "?";

/// `1,234,567`.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// At least three significant digits.
pub fn decimal(number: f64) -> String {
    match number.abs() {
        0.0 => "0".to_owned(),
        ..0.001 | 1e18.. => format!("{number:.2e}"),
        ..0.01 => format!("{number:.5}"),
        ..0.1 => format!("{number:.4}"),
        ..0.9995 => format!("{number:.3}"),
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        size => format!(
            "{}{}",
            if number < 0.0 { "-" } else { "" },
            count(size.round() as u64)
        ),
    }
}

fn in_steps(mut number: f64, steps: &[&str]) -> String {
    let mut step = 0;
    while number.abs() >= 999.5 && step + 1 < steps.len() {
        number /= 1000.0;
        step += 1;
    }
    match step == 0 && number.fract() == 0.0 {
        true => format!("{number}{}", steps[0]),
        false => format!("{}{}", decimal(number), steps[step]),
    }
}

/// `1.23M`.
pub fn compact(number: f64) -> String {
    in_steps(number, &["", "k", "M", "G", "T", "P"])
}

/// `61.0 ms`.
pub fn duration(ns: f64) -> String {
    in_steps(ns, &[" ns", " µs", " ms", " s"])
}

/// A number that is already in `unit`.
pub fn quantity(number: f64, unit: &str) -> String {
    let whole = number >= 0.0 && number.fract() == 0.0;
    let digits = || {
        if whole {
            count(number as u64)
        } else {
            decimal(number)
        }
    };
    match unit {
        "ns" => duration(number),
        "" => digits(),
        _ => format!("{} {}", digits(), super::text::safe(unit)),
    }
}

pub fn amount(event: &EventInfo, amount: u64) -> String {
    match event.in_unit(amount) {
        Some(_) if event.unit.is_empty() && event.scale == 1.0 => count(amount),
        Some(number) => quantity(number, &event.unit),
        None => UNKNOWN.to_owned(),
    }
}

pub fn share(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole as f64 {
        _ if part == 0 => String::new(),
        ..0.05 => "<0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    }
}

pub fn metric(metric: &Metric, value: Option<f64>) -> String {
    match value {
        Some(value) if metric.unit == "%" => format!("{}%", decimal(value)),
        Some(value) if metric.unit == "ns" => duration(value),
        Some(value) => format!("{} {}", decimal(value), super::text::safe(&metric.unit))
            .trim_end()
            .to_owned(),
        None => UNKNOWN.to_owned(),
    }
}

/// RFC 3339, to the millisecond.
pub fn timestamp(ns: i64) -> String {
    let time = jiff::Timestamp::from_nanosecond(ns.into()).unwrap_or_default();
    format!("{time:.3}")
}

/// `amount` in the event's unit, as data: a whole number where it can be, and null if unknown.
pub fn datum(event: &EventInfo, amount: u64) -> Json {
    match event.in_unit(amount) {
        Some(_) if event.scale == 1.0 => amount.into(),
        number => number.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_into_the_next_unit() {
        let times = [0.0, 999.0, 999.6, 61e6, 999.7e6, 4e12, -1.5e3].map(duration);
        let expected = [
            "0 ns",
            "999 ns",
            "1.00 µs",
            "61.0 ms",
            "1.00 s",
            "4,000 s",
            "-1.50 µs",
        ];
        assert_eq!(times, expected);
        assert_eq!(count(u64::MAX), "18,446,744,073,709,551,615");
        assert_eq!(
            [share(1, 3), share(1, 9999), share(0, 0)],
            ["33.3%", "<0.1%", ""]
        );
        assert_eq!(timestamp(1_500_000), "1970-01-01T00:00:00.001Z");
    }
}

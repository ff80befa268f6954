//! Prometheus's text format.

use std::fmt::{Display, Write};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A page of metric families, each followed by its samples.
#[derive(Default)]
pub struct Exposition {
    pub text: String,
    family: &'static str,
}

impl Exposition {
    /// Begins a counter if the name ends in `_total`, else a gauge.
    pub fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        let counter = name.ends_with("_total");
        let kind = if counter { "counter" } else { "gauge" };
        let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        self.family = name;
        self
    }

    /// Each of `labels` comes from [`labels`].
    pub fn sample(&mut self, labels: &[&str], value: impl Display) {
        self.text.push_str(self.family);
        for (i, part) in labels.iter().enumerate() {
            self.text.push(if i == 0 { '{' } else { ',' });
            self.text.push_str(part);
        }
        let close = if labels.is_empty() { "" } else { "}" };
        let _ = writeln!(self.text, "{close} {value}");
    }
}

/// `name="value"` for each pair, with commas between.
pub fn labels<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::with_capacity(128);
    for (name, value) in pairs {
        text.extend([if text.is_empty() { "" } else { "," }, name, "=\""]);
        for character in value.chars() {
            match character {
                '\\' => text.push_str("\\\\"),
                '"' => text.push_str("\\\""),
                '\n' => text.push_str("\\n"),
                other => text.push(other),
            }
        }
        text.push('"');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_label() {
        let mut page = Exposition::default();
        let name = labels([("cgroup", "/a\"} 1\nb\\"), ("unit", "é")]);
        page.family("x_total", "Help.").sample(&[&name], 7);
        let expected = "# HELP x_total Help.\n# TYPE x_total counter\n\
                        x_total{cgroup=\"/a\\\"} 1\\nb\\\\\",unit=\"é\"} 7\n";
        assert_eq!(page.text, expected);
    }
}

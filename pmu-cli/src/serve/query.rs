//! The parameters of a request for a profile.

use std::time::Duration;

use super::http::Refusal;
use crate::cli::time::{parse_duration, parse_positive_duration};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// The time to come.
    pub seconds: Option<Duration>,
    /// The time that ended `ago`.
    pub last: Option<Duration>,
    pub ago: Duration,
    /// Each with all below it.
    pub cgroups: Vec<String>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let mut query = Self::default();
        for (key, value) in form_urlencoded::parse(text.as_bytes()) {
            let bad = |error| Refusal::bad_request(format!("{key}={value}: {error}"));
            match key.trim().to_lowercase().as_str() {
                // A form sends its empty fields too.
                "seconds" | "last" | "ago" | "cgroup" if value.trim().is_empty() => {}
                "seconds" => query.seconds = Some(parse_positive_duration(&value).map_err(bad)?),
                "last" => query.last = Some(parse_positive_duration(&value).map_err(bad)?),
                "ago" => query.ago = parse_duration(&value).map_err(bad)?,
                "cgroup" => query.cgroups.push(value.into_owned()),
                _ => {
                    return Err(bad(
                        "the parameters are seconds, last, ago and cgroup".into()
                    ));
                }
            }
        }
        if query.seconds.is_some() && (query.last.is_some() || !query.ago.is_zero()) {
            let message = "ask for the time to come (seconds) or the past (last, ago), not both";
            return Err(Refusal::bad_request(message));
        }
        Ok(query)
    }

    /// The same past time, for these cgroups.
    pub fn link(&self, cgroups: &[impl AsRef<str>]) -> String {
        let mut link = form_urlencoded::Serializer::new(String::new());
        let ago = Some(self.ago).filter(|ago| !ago.is_zero());
        for (key, time) in [("last", self.last), ("ago", ago)] {
            link.extend_pairs(time.map(|time| (key, time.as_secs_f64().to_string())));
        }
        link.extend_pairs(cgroups.iter().map(|path| ("cgroup", path)));
        link.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_reads_back_whatever_the_cgroup_is_called() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..100 {
            let name = (0..8).filter_map(|_| rng.choice(['&', '=', '%', '+', ' ', '"', 'é', '#']));
            let query = Query {
                cgroups: vec![format!("/{}", String::from_iter(name))],
                last: Some(Duration::from_millis(rng.u64(1..1_000_000))),
                ago: Duration::from_secs(rng.u64(..3)),
                seconds: None,
            };
            assert_eq!(Query::parse(&query.link(&query.cgroups)).unwrap(), query);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "last=-1",
            "seconds=0",
            "last=x",
            "lats=1",
            "last=1&seconds=1",
        ] {
            assert!(Query::parse(text).is_err(), "{text}");
        }
    }
}

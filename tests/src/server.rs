//! A `pmutrace serve` on a free loopback port, and a plain HTTP client for it.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{Process, Report, Run, json, pmutrace};

pub struct Server {
    pub process: Process,
    /// `127.0.0.1:PORT`.
    pub address: String,
}

impl Server {
    /// The command line, to add to before [`Server::start`].
    pub fn command(words: &str) -> Command {
        pmutrace(&format!("serve --listen 127.0.0.1:0 {words}"))
    }

    pub fn start(command: &mut Command) -> Result<Self> {
        let process = command.measuring()?;
        let said = process.stderr()?;
        let mut urls = said
            .split_whitespace()
            .filter_map(|it| it.strip_prefix("http://"));
        let address = urls.next().context("it gave no address")?.to_owned();
        Ok(Self { process, address })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        http_get(&self.address, path)
    }

    pub fn scrape(&self) -> Result<Metrics> {
        Metrics::parse(self.get("/metrics")?.text()?)
    }

    /// `pmutrace report` of what a path answers.
    pub fn report(&self, path: &str, words: &str) -> Result<Report> {
        json(&format!("report {words}"))
            .arg(self.url(path))
            .report()
    }

    pub fn descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.pid()))?.count())
    }
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Response {
    /// Reads until the server closes the connection.
    pub fn read(mut stream: TcpStream) -> Result<Self> {
        let mut bytes = Vec::new();
        // A server that refuses a request before its end resets the connection after answering.
        let ended = stream.read_to_end(&mut bytes);
        let head = bytes.windows(4).position(|it| it == b"\r\n\r\n");
        let body = bytes.split_off(head.with_context(|| format!("no answer: {ended:?}"))? + 4);
        let status = str::from_utf8(&bytes["HTTP/1.1 ".len()..][..3])?.parse()?;
        Ok(Self { status, body })
    }

    /// The body of an answer that succeeded.
    pub fn text(self) -> Result<String> {
        let text = String::from_utf8(self.body)?;
        ensure!(self.status == 200, "status {}: {text}", self.status);
        Ok(text)
    }
}

/// Sends a request line and headers. HTTP/1.0 keeps the answer in one piece.
pub fn http_send(address: &str, request: &str, headers: &[&str]) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(address)?;
    let headers = String::from_iter(headers.iter().flat_map(|header| [header, "\r\n"]));
    stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n").as_bytes())?;
    Ok(stream)
}

pub fn http_get(address: &str, path: &str) -> Result<Response> {
    let host = format!("Host: {address}");
    Response::read(http_send(address, &format!("GET {path}"), &[&host])?)
}

/// A page in Prometheus's text format.
pub struct Metrics {
    pub text: String,
    /// By the name and labels as written.
    pub series: BTreeMap<String, f64>,
}

impl Metrics {
    pub fn parse(text: String) -> Result<Self> {
        let mut series = BTreeMap::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let (name, value) = line.rsplit_once(' ').context("no value")?;
            let earlier = series.insert(name.to_owned(), value.parse()?);
            ensure!(earlier.is_none(), "{name} stands twice");
        }
        Ok(Self { text, series })
    }

    #[track_caller]
    pub fn value(&self, name: &str) -> f64 {
        let found = self.series.get(name);
        *found.unwrap_or_else(|| panic!("no {name} in:\n{:.3000}", self.text))
    }

    /// The values of the series whose names and labels begin with `start`.
    pub fn starting(&self, start: &str) -> Vec<f64> {
        let from = self.series.range(start.to_owned()..);
        let found = from.take_while(|(name, _)| name.starts_with(start));
        found.map(|(_, &value)| value).collect()
    }

    /// A cgroup's own count, if it has a series.
    pub fn count(&self, event: &str, cgroup: &str) -> Option<u64> {
        let start = format!("pmutrace_events_total{{event=\"{event}\",cgroup=\"{cgroup}\"");
        self.starting(&start).first().map(|&value| value as u64)
    }

    /// An event's total, which its series and those that expired must add up to.
    #[track_caller]
    pub fn total(&self, event: &str) -> u64 {
        let of_event = |family| {
            self.value(&format!(
                "pmutrace_{family}_events_total{{event=\"{event}\"}}"
            ))
        };
        let shown = self.starting(&format!("pmutrace_events_total{{event=\"{event}\","));
        assert_eq!(
            shown.iter().sum::<f64>() + of_event("expired"),
            of_event("target")
        );
        of_event("target") as u64
    }
}

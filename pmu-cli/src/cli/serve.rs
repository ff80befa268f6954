//! `pmutrace serve`.

use std::{
    env,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};

use super::{
    Cli,
    measure_flags::{DefaultEvents, MeasureFlags},
    options_file,
    time::{parse_duration, parse_positive_duration},
};
use crate::{
    bad_input,
    host::Catalog,
    live,
    profile::Grouping,
    serve::{self, Access, Archive, Options, Rule, Watch},
    session::Request,
};

const FREQUENCY: u32 = 19;
const PORT: u16 = 9464;
const MIN_TOKEN: usize = 16;

const LISTEN: &str = "Listen";
const KEEP: &str = "Keep";
const SAVE: &str = "Save";

#[derive(clap::Args)]
#[command(mut_arg("freq", |it| it.help("Stacks a second on each CPU [default: 19]")))]
#[command(mut_arg("interval", |it| it.help("The tick of the history and of triggers [default: 1s, and up to 10s with many cgroups or large programs]")))]
pub struct ServeFlags {
    /// A TOML file whose keys are these flags; the command line wins
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464", value_parser = parse_address, help_heading = LISTEN)]
    listen: SocketAddr,
    /// A file with the token that every request must carry
    #[arg(long, value_name = "FILE", help_heading = LISTEN)]
    token_file: Option<PathBuf>,
    /// Answer other machines without a token
    #[arg(long, conflicts_with = "token_file", help_heading = LISTEN)]
    no_auth: bool,
    /// Another name to accept in the Host header
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = LISTEN)]
    allow_host: Vec<String>,

    /// How far back the flight recorder reaches
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = parse_positive_duration, help_heading = KEEP)]
    history: Duration,
    /// The most memory that the flight recorder takes
    #[arg(long, value_name = "SIZE", default_value = "64M", value_parser = parse_size, help_heading = KEEP)]
    history_limit: u64,
    /// The most cgroups with series of their own; the rest are summed as [other]
    #[arg(long, value_name = "N", default_value_t = 5000, help_heading = KEEP)]
    max_cgroups: usize,
    /// How long the series of a removed cgroup stay
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = parse_duration, help_heading = KEEP)]
    expire: Duration,

    /// Save a recording when a cgroup meets a rule, such as 'ipc < 0.5 for 10s'
    #[arg(long = "trigger", value_name = "RULE", help_heading = SAVE)]
    triggers: Vec<Rule>,
    /// The time to save before a rule began to hold
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_duration, help_heading = SAVE)]
    before: Duration,
    /// The time to save after a trigger fired
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_duration, help_heading = SAVE)]
    after: Duration,
    /// The least time between two firings of one trigger for one cgroup
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = parse_duration, help_heading = SAVE)]
    cool_down: Duration,
    /// Where triggers and SIGUSR1 save recordings
    #[arg(long, value_name = "DIR", default_value = "/var/lib/pmutrace", help_heading = SAVE)]
    save_dir: PathBuf,
    /// The most that saved recordings take together; the oldest are removed
    #[arg(long, value_name = "SIZE", default_value = "256M", value_parser = parse_size, help_heading = SAVE)]
    save_limit: u64,

    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(mut flags: ServeFlags) -> Result<ExitCode> {
    if let Some(path) = &flags.config {
        flags = with_options_from(path)?;
    }
    let token = flags.token_file.as_deref().map(read_token).transpose()?;
    let own_name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    flags.allow_host.extend(flags.no_auth.then_some(own_name));
    let access = Access::new(flags.listen, token, flags.no_auth, &flags.allow_host)?;
    let request = request(&mut flags)?;
    let plan = &request.plan;
    let watch = |rule| Watch::new(rule, &plan.names(), &plan.metrics, flags.cool_down);
    let watches = (flags.triggers.into_iter().map(watch)).collect::<Result<_>>()?;
    let options = Options {
        listen: flags.listen,
        duration: flags.measure.duration,
        interval: flags.measure.interval,
        history: flags.history,
        history_limit: flags.history_limit,
        max_cgroups: flags.max_cgroups,
        expire: flags.expire,
        before: flags.before,
        after: flags.after,
        archive: Archive {
            folder: flags.save_dir,
            max_bytes: flags.save_limit,
        },
    };
    live::block_on(serve::run(request, options, access, watches))?;
    Ok(ExitCode::SUCCESS)
}

fn request(flags: &mut ServeFlags) -> Result<Request> {
    let measure = &mut flags.measure;
    if measure.period.is_none() {
        measure.freq.get_or_insert(FREQUENCY);
    }
    let grouping = Grouping {
        cgroup: true,
        stack: true,
        ..Grouping::default()
    };
    let mut request = measure.request(DefaultEvents::Overview, grouping)?;
    request.frugal = true;
    let machine = Catalog::of_this_host(measure.event_dir.as_deref());
    for rule in &flags.triggers {
        rule.extend(&mut request.plan, &machine)?;
    }
    Ok(request)
}

/// The command line again, with the file's options after it.
fn with_options_from(path: &Path) -> Result<ServeFlags> {
    let parse = |more: Vec<String>| {
        let words = env::args_os().chain(more.into_iter().map(Into::into));
        let mut matches = Cli::command().get_matches_from(words);
        matches.remove_subcommand().context("no command")
    };
    let (name, given) = parse(Vec::new())?;
    let command = Cli::command().find_subcommand(name).cloned();
    let more = options_file::arguments(path, &command.context("no command")?, &given)?;
    Ok(ServeFlags::from_arg_matches(&parse(more)?.1)?)
}

fn read_token(path: &Path) -> Result<String> {
    let text = options_file::read_text(path)?;
    let token = text.trim();
    if token.len() < MIN_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(bad_input!(
            "{} must hold one token of {MIN_TOKEN} or more ASCII characters, without spaces; \
             `head -c 24 /dev/urandom | base64` makes one",
            path.display()
        ));
    }
    Ok(token.to_owned())
}

/// A port or an address alone will do. A bare port is on loopback, and `:PORT` on every address.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim().to_lowercase().replace("localhost", "127.0.0.1");
    let on = |address: Ipv4Addr, port: &str| Some((address, port.parse().ok()?).into());
    let alone = text.trim_matches(['[', ']']).parse::<IpAddr>();
    (text.parse().ok())
        .or_else(|| Some((alone.ok()?, PORT).into()))
        .or_else(|| on(Ipv4Addr::LOCALHOST, &text))
        .or_else(|| on(Ipv4Addr::UNSPECIFIED, text.strip_prefix(':')?))
        .ok_or_else(|| "expected an address and a port, such as 127.0.0.1:9464".to_owned())
}

fn parse_size(text: &str) -> Result<u64, String> {
    match parse_size::Config::new()
        .with_binary()
        .parse_size(text.trim())
    {
        Ok(bytes @ 1024..) => Ok(bytes),
        _ => Err("expected a size with its unit, such as 64M or 1G".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_as_people_type_them() {
        for (text, expected) in [
            (" LocalHost:80", "127.0.0.1:80"),
            ("80", "127.0.0.1:80"),
            (":80", "0.0.0.0:80"),
            ("[::1]:80", "[::1]:80"),
            ("::1", "[::1]:9464"),
            ("192.0.2.1", "192.0.2.1:9464"),
        ] {
            assert_eq!(parse_address(text).unwrap().to_string(), expected);
        }
        for text in ["", "web1:80", "127.0.0.1:99999", "http://localhost"] {
            assert!(parse_address(text).is_err(), "{text}");
        }
    }
}

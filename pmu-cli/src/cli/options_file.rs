//! A TOML file of options. Its keys are the long flags, so both are checked by the same code.

use std::{fs::File, io::Read, path::Path};

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command, parser::ValueSource};
use toml::Value;

use crate::bad_input;

const MAX_BYTES: u64 = 1 << 20;
/// Flags that make no sense in a file.
const NOT_KEYS: [&str; 2] = ["config", "help"];

/// The text of a small file that a user wrote.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(bad_input!("{} is larger than 1 MiB", path.display()));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The file's options as arguments of `command`, less those that the command line has `given`.
pub fn arguments(path: &Path, command: &Command, given: &ArgMatches) -> Result<Vec<String>> {
    translate(&read_text(path)?, command, given)
        .map_err(|error| bad_input!("{}: {}", path.display(), error.trim_end()))
}

fn translate(text: &str, command: &Command, given: &ArgMatches) -> Result<Vec<String>, String> {
    let table: toml::Table = text.parse().map_err(|error| format!("{error}"))?;
    let (mut all, mut kept) = (vec![command.get_name().to_owned()], Vec::new());
    for (key, value) in &table {
        let (long, flag) = flag_named(key, command)?;
        let words = words(long, flag, value).map_err(|error| format!("`{key}` {error}"))?;
        if given.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine) {
            kept.extend_from_slice(&words);
        }
        all.extend(words);
    }
    // Parsed alone first, so that a bad value is blamed on the file.
    match command.clone().try_get_matches_from(all) {
        Ok(_) => Ok(kept),
        Err(error) => {
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default();
            Err(cause.trim_start_matches("error: ").to_owned())
        }
    }
}

fn flag_named<'a>(key: &str, command: &'a Command) -> Result<(&'a str, &'a Arg), String> {
    let wanted = key.trim().to_lowercase().replace('_', "-");
    let likeness = |long: &str| strsim::jaro_winkler(long, &wanted);
    let nearest = command
        .get_arguments()
        .filter_map(|flag| Some((flag.get_long()?, flag)))
        .filter(|(long, _)| !NOT_KEYS.contains(long))
        .max_by(|a, b| likeness(a.0).total_cmp(&likeness(b.0)));
    match nearest {
        Some((long, flag)) if long == wanted => Ok((long, flag)),
        Some((long, _)) if likeness(long) > 0.8 => {
            Err(format!("unknown key `{key}`; did you mean `{long}`?"))
        }
        _ => Err(format!(
            "unknown key `{key}`; the keys are the long flags in --help, outside any [section]"
        )),
    }
}

fn words(long: &str, flag: &Arg, value: &Value) -> Result<Vec<String>, &'static str> {
    let word = |value: &Value| match value {
        Value::String(text) => Ok(format!("--{long}={}", text.trim())),
        Value::Integer(number) => Ok(format!("--{long}={number}")),
        Value::Float(number) => Ok(format!("--{long}={number}")),
        _ => Err("takes a string or a number"),
    };
    match (flag.get_action(), value) {
        (ArgAction::SetTrue, Value::Boolean(true)) => Ok(vec![format!("--{long}")]),
        (ArgAction::SetTrue, Value::Boolean(false)) => Ok(Vec::new()),
        (ArgAction::SetTrue, _) => Err("takes true or false, without quotes"),
        (ArgAction::Append, Value::Array(values)) => values.iter().map(word).collect(),
        (_, Value::Array(_)) => Err("takes one value, not a list"),
        (_, value) => Ok(vec![word(value)?]),
    }
}

#[cfg(test)]
mod tests {
    use clap::Args;

    use super::*;
    use crate::cli::serve::ServeFlags;

    fn read(text: &str, command_line: &[&str]) -> Result<Vec<String>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        let command = ServeFlags::augment_args(Command::new("serve").no_binary_name(true));
        let given = command.clone().try_get_matches_from(command_line)?;
        arguments(file.path(), &command.no_binary_name(false), &given)
    }

    const CLEAN: &str = "event = ['cs', 'faults']\nfreq = 49\nno-auth = true\nsave-dir = '/a b'\n";

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let expected = [
            "--event=cs",
            "--event=faults",
            "--freq=49",
            "--no-auth",
            "--save-dir=/a b",
        ];
        for text in [
            CLEAN.to_owned(),
            format!("\u{feff}{}", CLEAN.replace('\n', " \r\n\r\n")),
            CLEAN.replace("no-auth", "No_Auth").replace("49", "' 49'"),
        ] {
            let mut words = read(&text, &[]).unwrap();
            words.sort();
            assert_eq!(words, expected, "{text}");
        }
    }

    #[test]
    fn the_command_line_wins() {
        let kept = read(CLEAN, &["-e", "cycles", "--save-dir", "x"]).unwrap();
        assert_eq!(kept, ["--freq=49", "--no-auth"]);
    }

    #[test]
    fn the_shipped_file_is_valid_with_every_example_in_force() {
        let shipped = read_text(Path::new("../deploy/serve.toml")).unwrap();
        let examples = shipped.replace("\n#", "\n").replace("\n ", "\n# ");
        assert!(read(&shipped, &[]).unwrap().is_empty());
        assert!(read(&examples, &[]).unwrap().len() > 10);
    }

    #[test]
    fn an_error_names_the_key() {
        for (text, expected) in [
            ("lisen = 'x'", "unknown key `lisen`; did you mean `listen`?"),
            ("[options]\nfreq = 1", "unknown key `options`"),
            ("config = 'x'", "unknown key `config`"),
            ("freq = [1, 2]", "`freq` takes one value"),
            ("no-auth = 'false'", "`no-auth` takes true or false"),
            ("history = 'long'", "'long' for '--history"),
            ("\nfreq = ", "line 2"),
        ] {
            let message = read(text, &[]).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

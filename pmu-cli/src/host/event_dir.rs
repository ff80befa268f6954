//! `--event-dir`: a copy of Intel's perfmon, of Linux's `pmu-events`, or one model's JSON files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::{
    bad_input,
    event::{
        CpuId,
        vendor::{VendorEvent, VendorTable, json},
    },
};

/// Twenty times the largest file that Intel publishes.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// A line of `mapfile.csv`.
pub struct Mapping {
    pub pattern: String,
    /// A folder in `pmu-events`, a file in perfmon.
    pub path: PathBuf,
    /// For one of a hybrid CPU's files in perfmon.
    core_pmu: Option<String>,
}

/// The folder's events for this CPU. `builtin` gives the codes that an Arm model's files only name.
pub fn events(dir: &Path, cpu: Option<&CpuId>, builtin: &VendorTable) -> Result<Vec<VendorEvent>> {
    let arch = if matches!(cpu, Some(CpuId::Arm(_))) {
        "arm64"
    } else {
        "x86"
    };
    let mut roots = [".", arch, &format!("arch/{arch}")]
        .map(|below| dir.join(below))
        .into_iter();
    let Some(root) = roots.find(|root| root.join("mapfile.csv").is_file()) else {
        let below = dir.join("events");
        let events = read(if below.is_dir() { &below } else { dir }, builtin)?;
        return match events.is_empty() {
            true => Err(bad_input!(
                "{} has no mapfile.csv and no JSON file with events; give a copy of Intel's perfmon, or of tools/perf/pmu-events from Linux",
                dir.display()
            )),
            false => Ok(events),
        };
    };
    let mappings = mappings(&root)?;
    let patterns: Vec<_> = mappings
        .iter()
        .map(|mapping| mapping.pattern.as_str())
        .collect();
    let matching = cpu.map_or(Ok(Vec::new()), |cpu| cpu.matching(&patterns));
    let matching =
        matching.map_err(|error| bad_input!("{}/mapfile.csv: {error}", root.display()))?;
    let standard = standard(&root)?;
    let mut events = Vec::new();
    // A later, wider pattern is for other CPUs; perfmon repeats one pattern for each file.
    for &at in matching
        .iter()
        .filter(|&&at| patterns[at] == patterns[matching[0]])
    {
        events.extend(mappings[at].events(&standard)?);
    }
    Ok(events)
}

pub fn mappings(root: &Path) -> Result<Vec<Mapping>> {
    let bytes = bytes(&root.join("mapfile.csv"))?;
    let mapping = |line: csv::ByteRecord| {
        let line = csv::StringRecord::from_byte_record_lossy(line);
        let columns: Vec<_> = line.iter().map(str::trim).collect();
        let [pattern, _version, path, kind, ref hybrid @ ..] = columns[..] else {
            return None;
        };
        let core_pmu = hybrid
            .get(2)
            .filter(|_| kind == "hybridcore")
            .map(|role| match *role {
                "LowPower_Atom" => "cpu_lowpower".to_owned(),
                role => format!("cpu_{}", role.to_ascii_lowercase()),
            });
        let has_events =
            (kind.ends_with("core") || kind.starts_with("uncore")) && kind != "offcore";
        let path = root.join(path.trim_start_matches('/'));
        has_events.then(|| Mapping {
            pattern: pattern.to_owned(),
            path,
            core_pmu,
        })
    };
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).flexible(true).comment(Some(b'#'));
    let lines = reader.from_reader(&bytes[..]).into_byte_records();
    let mappings: Vec<_> = lines.flatten().filter_map(mapping).collect();
    if mappings.is_empty() {
        return Err(bad_input!(
            "{}/mapfile.csv has no line of the form CPU,VERSION,PATH,core",
            root.display()
        ));
    }
    Ok(mappings)
}

/// The architecture's standard events, which lie beside `mapfile.csv`.
pub fn standard(root: &Path) -> Result<VendorTable> {
    Ok(VendorTable::new("", read(root, &VendorTable::default())?))
}

impl Mapping {
    pub fn events(&self, standard: &VendorTable) -> Result<Vec<VendorEvent>> {
        let mut events = read(&self.path, standard)?;
        if let Some(pmu) = &self.core_pmu {
            events
                .iter_mut()
                .for_each(|event| event.pmu.clone_from(pmu));
        }
        Ok(events)
    }
}

/// One JSON file, or those of a folder.
fn read(path: &Path, standard: &VendorTable) -> Result<Vec<VendorEvent>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries = fs::read_dir(path)
            .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
        files = entries.flatten().map(|entry| entry.path()).collect();
        // macOS leaves `._NAME.json` beside each file that it copies.
        let is_hidden = |file: &Path| {
            file.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        files.retain(|file| {
            file.extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("json"))
                && !is_hidden(file)
        });
        files.sort();
    }
    let mut all = Vec::new();
    for file in &files {
        let mut events = json::parse(&bytes(file)?, standard)
            .map_err(|error| bad_input!("{}: {error:#}", file.display()))?;
        if let Some(pmu) = hybrid_core(file).filter(|_| files.len() > 1) {
            events
                .iter_mut()
                .for_each(|event| event.pmu = pmu.to_owned());
        }
        all.append(&mut events);
    }
    Ok(all)
}

/// Without its mapfile, only the name tells whose `alderlake_gracemont_core.json` is.
fn hybrid_core(file: &Path) -> Option<&'static str> {
    match file.file_stem()?.to_str()?.split('_').collect::<Vec<_>>()[..] {
        [_, design, "core"] if design.ends_with("mont") => Some("cpu_atom"),
        [_, design, "core"] if design.ends_with("cove") => Some("cpu_core"),
        _ => None,
    }
}

fn bytes(file: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| bad_input!("cannot read {}: {error}", file.display());
    let metadata = fs::metadata(file).map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(bad_input!(
            "{} is not a regular file of at most {} MiB",
            file.display(),
            MAX_FILE_BYTES >> 20
        ));
    }
    fs::read(file).map_err(unreadable)
}

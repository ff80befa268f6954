//! Writes a profile as gzipped pprof. Only what its entries refer to goes in.

use std::{
    io::{self, Write},
    sync::Arc,
};

use flate2::{Compression, write::GzEncoder};
use foldhash::HashMap;
use prost::encoding::{message, string, uint64};

use super::{
    comment, labels,
    proto::{self, field},
};
use crate::profile::{EventInfo, Frame, FrameId, Module, NOT_SAMPLED, Profile, Table, intern};

const CHUNK_BYTES: usize = 64 << 10;
/// Higher levels cost several times the CPU for a few percent of the size.
const COMPRESSION: u32 = 3;
const SEARCHED_FRAMES: usize = 10_000;

pub fn write(profile: &Profile, out: impl Write) -> io::Result<()> {
    let mut out = GzEncoder::new(out, Compression::new(COMPRESSION));
    let mut encoder = Encoder::new(profile);
    let owners = profile.owners_by_last_name();
    let mut labels: Vec<Option<Vec<proto::Label>>> = vec![None; owners.len()];
    let mut sample = proto::Sample::default();

    encoder.header();
    for entry in &profile.entries {
        sample.locations.clear();
        match entry.stack {
            Some(stack) => {
                encoder.locations(&profile.stacks[stack as usize], &mut sample.locations)
            }
            None => sample.locations.push(encoder.not_sampled()),
        }
        let owner = entry.owner as usize;
        let labels =
            labels[owner].get_or_insert_with(|| encoder.labels(labels::of(&owners[owner])));
        sample.labels.clone_from(labels);
        let values = entry.values.iter();
        sample.values.clear();
        (sample.values).extend(
            values
                .clone()
                .map(|it| i64::try_from(it.amount).unwrap_or(i64::MAX)),
        );
        sample.samples.clear();
        sample.samples.extend(values.map(|it| it.samples));
        message::encode(field::SAMPLE, &sample, &mut encoder.samples);
        if encoder.samples.len() >= CHUNK_BYTES {
            out.write_all(&encoder.samples)?;
            encoder.samples.clear();
        }
    }
    let comment = encoder.string(&comment::write(profile, &owners)?);
    uint64::encode(field::COMMENT, &comment, &mut encoder.tables);
    for text in &encoder.strings {
        string::encode(field::STRING, text, &mut encoder.tables);
    }
    out.write_all(&encoder.samples)?;
    out.write_all(&encoder.tables)?;
    out.finish()?.flush()
}

/// Ids count from 1, in the order of first use.
struct Encoder<'a> {
    profile: &'a Profile,
    samples: Vec<u8>,
    /// Kept apart from the samples, since like things compress better together.
    tables: Vec<u8>,
    strings: Table<String>,
    mappings: Table<&'a Arc<Module>>,
    functions: Table<(u64, u64)>,
    /// A location is a frame with those inlined into it; the empty one is for no sample.
    locations: HashMap<&'a [FrameId], u64>,
    inlined: Vec<bool>,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            samples: Vec::new(),
            tables: Vec::new(),
            strings: [String::new()].into_iter().collect(),
            mappings: Table::default(),
            functions: Table::default(),
            locations: HashMap::default(),
            inlined: profile.frames.iter().map(|frame| frame.inlined).collect(),
        }
    }

    fn string(&mut self, text: &str) -> u64 {
        match self.strings.get_index_of(text) {
            Some(index) => index as u64,
            None => intern(&mut self.strings, text.to_owned()).into(),
        }
    }

    fn header(&mut self) {
        let profile = self.profile;
        for (column, event) in profile.events.iter().enumerate() {
            let value_type = proto::ValueType {
                name: self.string(&event.name),
                unit: self.string(unit(event)),
            };
            message::encode(field::SAMPLE_TYPE, &value_type, &mut self.samples);
            if column == 0 {
                message::encode(field::PERIOD_TYPE, &value_type, &mut self.tables);
                uint64::encode(field::PERIOD, &1, &mut self.tables);
                uint64::encode(
                    field::DEFAULT_SAMPLE_TYPE,
                    &value_type.name,
                    &mut self.tables,
                );
            }
        }
        // Viewers take the first mapping for the program's.
        let stacks = profile.entries.iter().filter_map(|entry| entry.stack);
        let frames = stacks
            .flat_map(|stack| profile.frames_of(stack))
            .filter(|it| !it.kernel);
        let mut modules = frames
            .take(SEARCHED_FRAMES)
            .filter_map(|it| it.module.as_ref());
        if let Some(program) = modules.find(|module| !module.path.contains(".so")) {
            self.mapping(program);
        }
        let start_ns = profile.start_ns.cast_unsigned();
        uint64::encode(field::TIME_NANOS, &start_ns, &mut self.tables);
        uint64::encode(
            field::DURATION_NANOS,
            &profile.duration_ns,
            &mut self.tables,
        );
    }

    fn labels(&mut self, labels: labels::Labels) -> Vec<proto::Label> {
        let label = |(key, text): (&std::borrow::Cow<str>, &std::borrow::Cow<str>)| proto::Label {
            key: self.string(key),
            text: self.string(text),
            number: 0,
        };
        labels.iter().map(label).collect()
    }

    fn locations(&mut self, mut stack: &'a [FrameId], ids: &mut Vec<u64>) {
        while !stack.is_empty() {
            let host = stack.iter().rposition(|&it| !self.inlined[it as usize]);
            let (outer, run) = stack.split_at(host.unwrap_or(0));
            let frames = run.iter().map(|&it| &self.profile.frames[it as usize]);
            let known = self.locations.get(run).copied();
            ids.push(known.unwrap_or_else(|| self.add_location(run, frames.collect())));
            stack = outer;
        }
    }

    fn not_sampled(&mut self) -> u64 {
        self.locations.get(&[][..]).copied().unwrap_or_else(|| {
            let line = self.line(&Frame {
                name: NOT_SAMPLED.into(),
                ..Frame::default()
            });
            self.add(
                &[],
                proto::Location {
                    lines: vec![line],
                    ..Default::default()
                },
            )
        })
    }

    fn add_location(&mut self, run: &'a [FrameId], frames: Vec<&'a Frame>) -> u64 {
        let location = proto::Location {
            id: 0,
            mapping: frames[0].module.as_ref().map_or(0, |it| self.mapping(it)),
            address: frames[0].unnamed_offset.unwrap_or(0),
            lines: frames.iter().rev().map(|frame| self.line(frame)).collect(),
        };
        self.add(run, location)
    }

    fn add(&mut self, run: &'a [FrameId], mut location: proto::Location) -> u64 {
        location.id = self.locations.len() as u64 + 1;
        self.locations.insert(run, location.id);
        message::encode(field::LOCATION, &location, &mut self.tables);
        location.id
    }

    fn line(&mut self, frame: &Frame) -> proto::Line {
        let name = self.string(&frame.name);
        let file = self.string(frame.file.as_deref().unwrap_or_default());
        let (index, new) = self.functions.insert_full((name, file));
        let id = index as u64 + 1;
        if new {
            let function = proto::Function {
                id,
                name,
                system_name: 0,
                file,
            };
            message::encode(field::FUNCTION, &function, &mut self.tables);
        }
        proto::Line {
            function: id,
            line: frame.line.into(),
        }
    }

    fn mapping(&mut self, module: &'a Arc<Module>) -> u64 {
        let (index, new) = self.mappings.insert_full(module);
        let id = index as u64 + 1;
        if new {
            // Addresses are those in the module's own file, so every mapping starts at 0.
            let mapping = proto::Mapping {
                id,
                memory_limit: 1 << 62,
                path: self.string(&module.path),
                build_id: self.string(&module.build_id),
                has_functions: true,
                ..Default::default()
            };
            message::encode(field::MAPPING, &mapping, &mut self.tables);
        }
        id
    }
}

/// Values are stored before their scale, which the comment holds.
fn unit(event: &EventInfo) -> &str {
    match &*event.unit {
        _ if event.scale != 1.0 => "count",
        "" => "count",
        "ns" => "nanoseconds",
        unit => unit,
    }
}

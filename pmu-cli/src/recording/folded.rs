//! Reads folded stacks: `frame;frame;frame value`, one a line.

use std::{
    io::{BufRead, Read},
    mem,
};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use memchr::{memchr_iter, memrchr};
use smallvec::SmallVec;

use super::{
    limits::{Budget, MAX_ITEM_BYTES},
    locations::KERNEL_SUFFIX,
    samples::add_stack,
};
use crate::profile::*;

/// A file with fractions is counted in this many parts of one.
const PARTS: u64 = 1_000_000;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn read(mut input: impl BufRead, budget: &mut Budget) -> Result<Profile> {
    let mut reader = Reader::default();
    reader.profile.owners.insert(Owner::default());
    let mut bytes = Vec::new();
    let mut has_two_values = true;
    for number in 1u64.. {
        bytes.clear();
        let length = input
            .by_ref()
            .take(MAX_ITEM_BYTES)
            .read_until(b'\n', &mut bytes)?;
        if length == 0 {
            break;
        }
        ensure!(
            (length as u64) < MAX_ITEM_BYTES,
            "line {number} is too long: the limit is 4 MiB"
        );
        budget.spend(size_of::<Entry>())?;
        let line = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
        // Only the last frame and the value are decoded here; other names are, when they are new.
        let callers = memrchr(b';', line).map_or(0, |end| end + 1);
        let (callers, last) = line.split_at(callers);
        let last = String::from_utf8_lossy(last);
        if line.trim_ascii_start().starts_with(b"# ")
            || (callers.is_empty() && last.trim().is_empty())
        {
            continue;
        }
        let (innermost, value) = split(last.trim_end()).with_context(|| {
            format!(
                "it is not a pprof file, and line {number} is not `frame;frame value`, as in \
                 folded stacks; record with `-o FILE.pb.gz`"
            )
        })?;
        has_two_values &= split(innermost.trim_end()).is_some();
        let mut start = 0;
        let callers =
            memchr_iter(b';', callers).map(|end| &callers[mem::replace(&mut start, end + 1)..end]);
        reader.add(callers.chain([innermost.as_bytes()]), value, budget)?;
    }
    ensure!(!reader.profile.entries.is_empty(), "it is empty");
    ensure!(
        !has_two_values,
        "each line ends in two numbers, as in a difference: give the two profiles to `pmutrace \
         diff`, or put `;` after a name that ends in a number"
    );
    Ok(reader.finish())
}

/// The frame, and the value's whole number and its fraction in `PARTS`.
fn split(line: &str) -> Option<(&str, (u64, u64))> {
    let (frame, value) = line.rsplit_once(char::is_whitespace)?;
    let value = value.parse().map(|whole| (whole, 0)).ok().or_else(|| {
        let value = value
            .parse()
            .ok()
            .filter(|it| (0.0..u64::MAX as f64).contains(it))?;
        Some((
            value as u64,
            (f64::fract(value) * PARTS as f64).round() as u64,
        ))
    })?;
    Some((frame, value))
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    /// Most names lie in the table itself, which saves a cache miss for each frame.
    ids: HashMap<SmallVec<[u8; 40]>, FrameId>,
    frames: Vec<FrameId>,
    /// Entries with a fraction, by index.
    fractions: Vec<(usize, u64)>,
}

impl Reader {
    fn add<'a>(
        &mut self,
        names: impl Iterator<Item = &'a [u8]>,
        (whole, fraction): (u64, u64),
        budget: &mut Budget,
    ) -> Result<()> {
        self.frames.clear();
        for name in names.map(<[u8]>::trim_ascii).filter(|it| !it.is_empty()) {
            let frame = match self.ids.get(name) {
                Some(&frame) => frame,
                None => {
                    ensure!(
                        !name.contains(&b'\r'),
                        "its lines end in CR alone: save it with LF or CRLF"
                    );
                    budget.spend(size_of::<Frame>() + 2 * name.len())?;
                    self.add_frame(name)
                }
            };
            self.frames.push(frame);
        }
        budget.spend(size_of_val(&self.frames[..]))?;
        if fraction > 0 {
            self.fractions.push((self.profile.entries.len(), fraction));
        }
        let stack = add_stack(&mut self.profile, &self.frames);
        let values = [Value {
            amount: whole,
            samples: whole,
        }]
        .into();
        self.profile.entries.push(Entry {
            owner: 0,
            stack,
            values,
        });
        Ok(())
    }

    fn add_frame(&mut self, bytes: &[u8]) -> FrameId {
        let name = String::from_utf8_lossy(bytes);
        let frame = Frame {
            name: name.trim().into(),
            kernel: name.trim().ends_with(KERNEL_SUFFIX),
            ..Frame::default()
        };
        let frame = intern(&mut self.profile.frames, frame);
        self.ids.insert(bytes.into(), frame);
        frame
    }

    fn finish(self) -> Profile {
        let mut profile = self.profile;
        let mut event = EventInfo::new("samples", "");
        if !self.fractions.is_empty() {
            event.scale = 1.0 / PARTS as f64;
            for entry in &mut profile.entries {
                entry.values[0].amount = entry.values[0].amount.saturating_mul(PARTS);
            }
            for (entry, fraction) in self.fractions {
                let amount = &mut profile.entries[entry].values[0].amount;
                *amount = amount.saturating_add(fraction);
            }
        }
        profile.events = vec![event];
        profile.counted.stack = true;
        profile.estimated = true;
        profile
    }
}

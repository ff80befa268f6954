//! Reads the fields of a pprof file, which may come in any order.

use std::io::{BufRead, ErrorKind, Read};

use anyhow::{Context, Result, bail, ensure};
use prost::{Message, encoding::encode_varint};

use super::{
    limits::{Budget, MAX_ITEM_BYTES, MAX_STRING_BYTES},
    proto::{self, field},
};

pub const NOT_A_PROFILE: &str =
    "it is damaged, or is neither a pprof file nor folded stacks; record with `-o FILE.pb.gz`";

/// A pprof file whose ids and string indices are not yet followed.
#[derive(Default)]
pub struct Pprof {
    pub sample_types: Vec<proto::ValueType>,
    /// Still encoded, which is several times smaller, each after its length, in chunks.
    pub samples: Vec<Vec<u8>>,
    pub sample_count: usize,
    pub mappings: Vec<proto::Mapping>,
    pub locations: Vec<proto::Location>,
    pub functions: Vec<proto::Function>,
    pub strings: Vec<String>,
    pub time_ns: i64,
    pub duration_ns: u64,
    pub comments: Vec<u64>,
}

/// A little under a power of two, so that a full chunk wastes no room.
const CHUNK_BYTES: usize = 1_000_000;
const VARINT: u64 = 0;
const LENGTH_DELIMITED: u64 = 2;

pub fn read(mut input: impl BufRead, budget: &mut Budget) -> Result<Pprof> {
    let mut pprof = Pprof::default();
    let mut bytes = Vec::new();
    while !input.fill_buf()?.is_empty() {
        let key = varint(&mut input)?;
        let tag = u32::try_from(key >> 3).ok().filter(|&tag| tag > 0);
        let tag = tag.context(NOT_A_PROFILE)?;
        let number = varint(&mut input)?;
        // This also bounds the time spent on fields that are skipped.
        budget.spend(size_of::<proto::Location>())?;
        match key & 7 {
            VARINT => pprof.add_number(tag, number),
            LENGTH_DELIMITED => {
                let limit = if tag == field::STRING {
                    MAX_STRING_BYTES
                } else {
                    MAX_ITEM_BYTES
                };
                ensure!(number <= limit, NOT_A_PROFILE);
                // An empty line of a location is 2 bytes in the file and 16 in memory.
                let growth = if matches!(tag, field::SAMPLE | field::STRING) {
                    1
                } else {
                    8
                };
                budget.spend(number as usize * growth)?;
                bytes.clear();
                if input.by_ref().take(number).read_to_end(&mut bytes)? as u64 != number {
                    return Err(std::io::Error::from(ErrorKind::UnexpectedEof).into());
                }
                pprof.add_bytes(tag, &bytes).context(NOT_A_PROFILE)?;
            }
            _ => bail!(NOT_A_PROFILE),
        }
    }
    let has_strings = pprof.strings.first().is_some_and(String::is_empty);
    ensure!(has_strings && !pprof.sample_types.is_empty(), NOT_A_PROFILE);
    Ok(pprof)
}

impl Pprof {
    fn add_number(&mut self, tag: u32, number: u64) {
        match tag {
            field::TIME_NANOS => self.time_ns = number.cast_signed(),
            field::DURATION_NANOS => self.duration_ns = number,
            field::COMMENT => self.comments.push(number),
            _ => {}
        }
    }

    fn add_bytes(&mut self, tag: u32, mut bytes: &[u8]) -> Result<()> {
        match tag {
            field::SAMPLE_TYPE => self.sample_types.push(Message::decode(bytes)?),
            field::SAMPLE => {
                if self.samples.last().is_none_or(|it| it.len() >= CHUNK_BYTES) {
                    self.samples.push(Vec::new());
                }
                if let Some(chunk) = self.samples.last_mut() {
                    encode_varint(bytes.len() as u64, chunk);
                    chunk.extend_from_slice(bytes);
                }
                self.sample_count += 1;
            }
            field::MAPPING => self.mappings.push(Message::decode(bytes)?),
            field::LOCATION => self.locations.push(Message::decode(bytes)?),
            field::FUNCTION => self.functions.push(Message::decode(bytes)?),
            field::STRING => self
                .strings
                .push(String::from_utf8_lossy(bytes).into_owned()),
            field::COMMENT => {
                while !bytes.is_empty() {
                    self.comments.push(varint(&mut bytes)?);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn string(&self, index: u64) -> Result<&str> {
        Ok(self.strings.get(index as usize).context(NOT_A_PROFILE)?)
    }
}

fn varint(input: &mut impl Read) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        number |= u64::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 {
            return Ok(number);
        }
    }
    bail!(NOT_A_PROFILE)
}

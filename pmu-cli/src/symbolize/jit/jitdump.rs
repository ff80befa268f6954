//! `jit-PID.dump`, as specified in Linux's `tools/perf/Documentation/jitdump-specification.txt`.

use std::io::{BufReader, Read};

use super::ranges::{MAX_BYTES_AT_ONCE, Ranges};
use crate::elf::Bytes;

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
/// The length of the start that all records share: kind, length and time.
const PREFIX_BYTES: u64 = 16;
/// Both kinds go on with a pid and tid, and then four words.
const FIELD_BYTES: u64 = 40;

pub fn read(reader: &mut BufReader<Bytes>, len: u64, ranges: &mut Ranges) -> Option<()> {
    if ranges.position == 0 {
        let [magic, _version, header_len] = fields::<u32, 3>(reader)?;
        (magic == MAGIC && header_len >= 12).then_some(())?;
        reader.seek_relative(i64::from(header_len) - 12).ok()?;
        ranges.position = header_len.into();
    }
    let last = ranges.position + MAX_BYTES_AT_ONCE;
    while ranges.position < last {
        let [kind, record_len, _, _] = fields::<u32, 4>(reader)?;
        let end = Some(ranges.position + u64::from(record_len)).filter(|&end| end <= len)?;
        let mut rest = u64::from(record_len).checked_sub(PREFIX_BYTES)?;
        if matches!(kind, CODE_LOAD | CODE_MOVE) {
            rest = rest.checked_sub(FIELD_BYTES)?;
            let (start, size, name) = match (kind, fields::<u64, 5>(reader)?) {
                (CODE_LOAD, [_, _, start, size, _]) => (start, size, Some(end - rest)),
                (_, [_, _, old, start, size]) => (start, size, ranges.name_offset(old)),
            };
            if let Some(name) = name {
                ranges.insert(start..start.saturating_add(size), name);
            }
        }
        reader.seek_relative(rest as i64).ok()?;
        ranges.position = end;
    }
    Some(())
}

fn fields<T: bytemuck::Pod, const N: usize>(reader: &mut impl Read) -> Option<[T; N]> {
    let mut fields = [T::zeroed(); N];
    reader
        .read_exact(bytemuck::cast_slice_mut(&mut fields))
        .ok()?;
    Some(fields)
}

//! Decodes what is in a perf buffer: the kernel's own records, and those of the programs.

use bytemuck::{Pod, pod_read_unaligned};
use perf_event_open_sys::bindings as perf;
use pmu_common::{
    CgroupRecord, Header, ReadingsRecord, StackRecord, TallyRecord, TaskRecord, VerdictRecord,
    record_kind,
};

use crate::unwind::Change;

/// After `struct perf_event_header`, a sample has its time and the size of its data.
const SAMPLE_DATA: usize = 20;
const MAPPED_PATH: usize = 72;

pub enum Record<'a> {
    /// One message or more.
    Program(&'a [u8]),
    Change(Change<'a>),
    Lost(u64),
    /// The id of the event.
    Throttled(u64),
}

pub enum Message<'a> {
    Readings(ReadingsRecord, &'a [u8]),
    Tally(TallyRecord),
    Verdict(VerdictRecord),
    Task(TaskRecord, &'a [u8]),
    Cgroup(CgroupRecord, &'a [u8]),
    Piece(Header, &'a [u8]),
    Stack(StackRecord, &'a [u8]),
}

fn at<T: Pod>(bytes: &[u8], offset: usize) -> Option<T> {
    bytes
        .get(offset..offset + size_of::<T>())
        .map(pod_read_unaligned)
}

pub fn size(bytes: &[u8]) -> Option<usize> {
    at::<u16>(bytes, 6)
        .map(usize::from)
        .filter(|&size| size >= 16)
}

/// A sample begins with its time, and every other record ends with it.
pub fn time_ns(record: &[u8]) -> u64 {
    let is_sample = at(record, 0) == Some(perf::PERF_RECORD_SAMPLE);
    at(record, if is_sample { 8 } else { record.len() - 8 }).unwrap_or(0)
}

pub fn parse(record: &[u8]) -> Option<Record<'_>> {
    let pid = at(record, 8)?;
    Some(match at(record, 0)? {
        perf::PERF_RECORD_SAMPLE => Record::Program(record.get(SAMPLE_DATA..)?),
        perf::PERF_RECORD_LOST => Record::Lost(at(record, 16)?),
        perf::PERF_RECORD_THROTTLE => Record::Throttled(at(record, 16)?),
        perf::PERF_RECORD_COMM
            if u32::from(at::<u16>(record, 4)?) & perf::PERF_RECORD_MISC_COMM_EXEC != 0 =>
        {
            Record::Change(Change::Exec { pid })
        }
        perf::PERF_RECORD_FORK => Record::Change(Change::Fork {
            pid,
            parent: at(record, 12)?,
            tid: at(record, 16)?,
        }),
        perf::PERF_RECORD_EXIT => Record::Change(Change::Exit {
            pid,
            tid: at(record, 16)?,
        }),
        perf::PERF_RECORD_MMAP2 => Record::Change(Change::Map {
            pid,
            tid: at(record, 12)?,
            start: at(record, 16)?,
            len: at(record, 24)?,
            file_offset: at(record, 32)?,
            device_major: at(record, 40)?,
            device_minor: at(record, 44)?,
            inode: at(record, 48)?,
            path: std::ffi::CStr::from_bytes_until_nul(record.get(MAPPED_PATH..)?)
                .ok()?
                .to_bytes(),
        }),
        _ => return None,
    })
}

/// Takes a program's record off the front of `bytes`.
pub fn message<'a>(bytes: &mut &'a [u8]) -> Option<Message<'a>> {
    fn take<'a, T: Pod, M>(
        bytes: &mut &'a [u8],
        tail: usize,
        build: impl FnOnce(T, &'a [u8]) -> M,
    ) -> Option<M> {
        let whole = bytes.split_off(..size_of::<T>() + tail.next_multiple_of(8))?;
        Some(build(at(whole, 0)?, &whole[size_of::<T>()..][..tail]))
    }
    let header: Header = at(bytes, 0)?;
    let tail = header.tail.into();
    match header.kind {
        record_kind::READINGS => take(bytes, tail, Message::Readings),
        record_kind::TALLY => take(bytes, tail, |record, _| Message::Tally(record)),
        record_kind::VERDICT => take(bytes, tail, |record, _| Message::Verdict(record)),
        record_kind::TASK => take(bytes, tail, Message::Task),
        record_kind::CGROUP => take(bytes, tail, Message::Cgroup),
        record_kind::CHAIN | record_kind::MEMORY => take(bytes, tail, Message::Piece),
        record_kind::STACK => take(bytes, tail, Message::Stack),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_follow_each_other_at_whole_words_and_a_cut_one_is_refused() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let names: Vec<Vec<u8>> = (0..3).map(|_| vec![rng.u8(..); rng.usize(..40)]).collect();
            let mut stream = Vec::new();
            for name in &names {
                let header = Header {
                    kind: record_kind::CGROUP,
                    tail: name.len() as u16,
                    ..Header::default()
                };
                stream.extend(bytemuck::bytes_of(&CgroupRecord {
                    header,
                    id: 1,
                    parent: 2,
                }));
                stream.extend(name);
                stream.resize(stream.len().next_multiple_of(8), 0xff);
            }
            let mut rest = &stream[..stream.len() - 1];
            for name in &names[..2] {
                assert!(
                    matches!(message(&mut rest), Some(Message::Cgroup(_, found)) if found == name)
                );
            }
            assert!(message(&mut rest).is_none());
        }
    }
}

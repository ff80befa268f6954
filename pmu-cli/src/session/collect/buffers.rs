//! Reads the CPUs' buffers as one stream, in the order of time.

use std::{borrow::Cow, cmp::Reverse, collections::BinaryHeap};

use super::record;
use crate::session::kernel::CpuEvents;

struct Cursor<'a> {
    parts: [&'a [u8]; 2],
    read: usize,
}

impl<'a> Cursor<'a> {
    /// The next record. Only one that wraps around the buffer's end is copied.
    fn peek(&self) -> Option<Cow<'a, [u8]>> {
        let [first, second] = self.parts;
        let (here, after) = match first.get(self.read..) {
            Some(rest @ [_, ..]) => (rest, second),
            _ => (&second[self.read - first.len()..], &[][..]),
        };
        let size = record::size(here)?;
        Some(match here.get(..size) {
            Some(whole) => Cow::Borrowed(whole),
            None => Cow::Owned([here, after.get(..size - here.len())?].concat()),
        })
    }
}

/// Visits the records written up to `until_ns`, and frees their room. A later one may yet be
/// overtaken by a record from another CPU.
pub fn drain(cpus: &mut [CpuEvents], until_ns: u64, mut visit: impl FnMut(&CpuEvents, &[u8])) {
    let mut cursors: Vec<_> = cpus
        .iter()
        .map(|cpu| Cursor {
            parts: cpu.ring.unread(),
            read: 0,
        })
        .collect();
    let first = |(index, cursor): (usize, &Cursor)| {
        Some(Reverse((record::time_ns(&cursor.peek()?), index)))
    };
    let mut next: BinaryHeap<_> = cursors.iter().enumerate().filter_map(first).collect();
    while let Some(Reverse((_, index))) = next.pop().filter(|&Reverse((time, _))| time <= until_ns)
    {
        let turn_ends = next
            .peek()
            .map_or(until_ns, |&Reverse((time, _))| time.min(until_ns));
        while let Some(bytes) = cursors[index].peek() {
            let time = record::time_ns(&bytes);
            if time > turn_ends {
                next.push(Reverse((time, index)));
                break;
            }
            visit(&cpus[index], &bytes);
            cursors[index].read += bytes.len();
        }
    }
    let read: Vec<_> = cursors.iter().map(|cursor| cursor.read).collect();
    cpus.iter_mut()
        .zip(read)
        .for_each(|(cpu, bytes)| cpu.ring.release(bytes));
}

//! Puts a stack's pieces together and unwinds it. The copied memory goes no further than this.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
};

use bytemuck::pod_read_unaligned;
use foldhash::HashMap;
use pmu_common::{Header, StackRecord, record_kind, stack_flag};

use crate::{
    profile::Table,
    unwind::{FrameRecord, Place, Unwind, Unwinder, UserStack},
};

/// What is read of a sleeping thread's stack when the kernel would have copied none.
const SLEEPER_BYTES: u64 = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Truncated,
    User(Place),
    Kernel(u64),
    /// The frames just before this are those that called pmutrace's program.
    Traced,
}

#[derive(Default)]
pub struct Stacks {
    pub spots: Table<Spot>,
    /// Indices of spots, outermost first.
    pub stacks: Table<Box<[u32]>>,
}

impl Stacks {
    fn intern(&mut self, spots: impl Iterator<Item = Spot>, indices: &mut Vec<u32>) -> u32 {
        indices.clear();
        indices.extend(spots.map(|spot| self.spots.insert_full(spot).0 as u32));
        let known = self.stacks.get_index_of(indices.as_slice());
        known.unwrap_or_else(|| self.stacks.insert_full(indices.as_slice().into()).0) as u32
    }
}

#[derive(Default)]
struct Pieces {
    serial: u16,
    memory: Vec<u8>,
    chain: Vec<FrameRecord>,
}

impl Pieces {
    fn start(&mut self, serial: u16) {
        self.serial = serial;
        self.memory.clear();
        self.chain.clear();
    }

    /// The kernel cannot read the memory of a thread that is not running, but pmutrace can.
    fn read_sleeper(&mut self, record: &StackRecord) -> Option<()> {
        let mut memory =
            File::open(format!("/proc/{}/task/{}/mem", record.pid, record.tid)).ok()?;
        let top = Some(record.top).filter(|&top| top > record.sp);
        let top = top.unwrap_or(record.sp.saturating_add(SLEEPER_BYTES));
        let parts = match record.gap_end {
            0 => [record.sp..top, 0..0],
            _ => [record.sp..record.gap_start, record.gap_end..top],
        };
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            memory.seek(SeekFrom::Start(part.start)).ok()?;
            // What lies past a coroutine's stack may not exist.
            let _ = (&memory)
                .take(part.end - part.start)
                .read_to_end(&mut self.memory);
        }
        Some(())
    }
}

struct Known {
    stack: u32,
    generation: u64,
}

pub struct StackBook {
    pub unwinder: Unwinder,
    pub generation: u64,
    stacks: Stacks,
    /// By the ids that the programs gave them.
    known: HashMap<u64, Known>,
    /// By CPU and level.
    pieces: HashMap<(u32, u16), Pieces>,
    places: Vec<Place>,
    indices: Vec<u32>,
}

impl StackBook {
    pub fn new(mode: Unwind) -> Self {
        Self {
            unwinder: Unwinder::new(mode),
            generation: 0,
            stacks: Stacks::default(),
            known: HashMap::default(),
            pieces: HashMap::default(),
            places: Vec::new(),
            indices: Vec::new(),
        }
    }

    pub fn add_piece(&mut self, cpu: u32, header: Header, bytes: &[u8]) {
        let pieces = self.pieces.entry((cpu, header.level)).or_default();
        if pieces.serial != header.serial {
            pieces.start(header.serial);
        }
        if header.kind == record_kind::MEMORY {
            pieces.memory.extend_from_slice(bytes);
        } else {
            pieces.chain.extend(
                bytes
                    .chunks_exact(size_of::<FrameRecord>())
                    .map(pod_read_unaligned::<FrameRecord>),
            );
        }
    }

    pub fn complete(&mut self, cpu: u32, record: &StackRecord, kernel_frames: &[u8]) {
        let has = |flag| record.flags & flag != 0;
        let pieces = self.pieces.entry((cpu, record.header.level)).or_default();
        if pieces.serial != record.header.serial {
            pieces.start(record.header.serial);
        }
        self.places.clear();
        let mut is_whole = true;
        if has(stack_flag::HAS_USER) {
            if has(stack_flag::ASLEEP) {
                pieces.read_sleeper(record);
            }
            let &StackRecord {
                pid,
                tid,
                ip,
                sp,
                fp,
                lr,
                precise_ip,
                ..
            } = record;
            let user = UserStack {
                pid,
                tid,
                ip,
                sp,
                fp,
                lr,
                general: &record.general,
                at_entry: has(stack_flag::AT_ENTRY),
                memory: &pieces.memory,
                gap: (record.gap_start, record.gap_end),
                chain: &pieces.chain,
            };
            is_whole = self.unwinder.unwind(&user, &mut self.places);
            if precise_ip != 0 && precise_ip != ip && !self.places.is_empty() {
                let mut cause = Vec::new();
                self.unwinder.unwind(
                    &UserStack {
                        ip: precise_ip,
                        memory: &[],
                        chain: &[],
                        ..user
                    },
                    &mut cause,
                );
                self.places.splice(..1, cause.into_iter().take(1));
            }
        }
        pieces.start(record.header.serial);
        // A return address lies just after its call, which may be the last of its function.
        let kernel = kernel_frames
            .chunks_exact(8)
            .map(pod_read_unaligned::<u64>)
            .enumerate();
        let spots = (!is_whole)
            .then_some(Spot::Truncated)
            .into_iter()
            .chain(self.places.drain(..).rev().map(Spot::User))
            .chain(
                kernel
                    .rev()
                    .map(|(depth, address)| Spot::Kernel(address.wrapping_sub((depth > 0).into()))),
            )
            .chain(has(stack_flag::TRACED).then_some(Spot::Traced));
        let stack = self.stacks.intern(spots, &mut self.indices);
        self.known.insert(
            record.id,
            Known {
                stack,
                generation: self.generation,
            },
        );
    }

    pub fn find(&mut self, id: u64) -> Option<u32> {
        let known = self.known.get_mut(&id)?;
        known.generation = self.generation;
        Some(known.stack)
    }

    /// Forgets the ids that the programs would send again before using them.
    pub fn forget_old(&mut self) {
        self.known
            .retain(|_, known| known.generation + 1 >= self.generation);
    }

    pub fn forget_all(&mut self) {
        self.known = HashMap::default();
    }

    /// Hands the stacks over, and keeps only those that ids still stand for.
    pub fn take(&mut self) -> Stacks {
        let taken = std::mem::take(&mut self.stacks);
        let mut moved = HashMap::default();
        for known in self.known.values_mut() {
            let spots = taken.stacks[known.stack as usize]
                .iter()
                .map(|&spot| taken.spots[spot as usize].clone());
            known.stack = *moved
                .entry(known.stack)
                .or_insert_with(|| self.stacks.intern(spots, &mut self.indices));
        }
        taken
    }
}

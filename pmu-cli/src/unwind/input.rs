//! What the kernel tells the unwinder. Pids are those of pmutrace's namespace, as in `/proc`.

use crate::elf::ARM64;

/// A change to an address space. Changes and samples arrive in the order in which they happened.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// An executable mapping, from `PERF_RECORD_MMAP2`.
    Map {
        pid: u32,
        tid: u32,
        start: u64,
        len: u64,
        file_offset: u64,
        device_major: u32,
        device_minor: u32,
        inode: u64,
        path: &'a [u8],
    },
    Exec {
        pid: u32,
    },
    /// A new process, or a new thread when `pid` is `parent`.
    Fork {
        pid: u32,
        tid: u32,
        parent: u32,
    },
    /// One thread's exit. Samples of its way out can still follow.
    Exit {
        pid: u32,
        tid: u32,
    },
    /// Changes were lost, so no address space is known for sure.
    Lost,
}

/// The user half of a sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct UserStack<'a> {
    pub pid: u32,
    pub tid: u32,
    pub ip: u64,
    pub sp: u64,
    pub fp: u64,
    /// arm64's link register; 0 on x86-64.
    pub lr: u64,
    /// The first words of the kernel's `struct pt_regs`.
    pub general: &'a [u64],
    /// `ip` is a function's first instruction (a uprobe), so the function has no frame yet.
    pub at_entry: bool,
    /// Memory from `sp` upwards. With `--unwind fp` it is empty, or one word when `at_entry`.
    pub memory: &'a [u8],
    /// The start and end of the addresses that `memory` leaves out.
    pub gap: (u64, u64),
    /// The chain from `fp`, innermost first: each pair was read at the pair before's saved frame
    /// pointer. Present with `--unwind fp`, and when the stack's top is unknown (goroutines,
    /// coroutines, signal stacks). Pointer authentication bits are not stripped.
    pub chain: &'a [FrameRecord],
}

impl UserStack<'_> {
    pub fn word(&self, address: u64) -> Option<u64> {
        let (gap_start, gap_end) = self.gap;
        let skipped = match address < gap_end {
            true => (address < gap_start).then_some(0)?,
            false => gap_end - gap_start,
        };
        let offset = address.checked_sub(self.sp)?.checked_sub(skipped)?;
        let word = self.memory.get(offset as usize..)?.first_chunk()?;
        Some(u64::from_le_bytes(*word))
    }

    /// A register by its number in DWARF.
    pub(super) fn register(&self, number: u16) -> Option<u64> {
        const X86_64: [usize; 16] = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0];
        let number = usize::from(number);
        let word = if ARM64 { number } else { *X86_64.get(number)? };
        self.general.get(word).copied()
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct FrameRecord {
    pub saved_fp: u64,
    pub return_address: u64,
}

//! Copies the live part of a user stack, for unwinding without frame pointers.

use pmu_common::{Header, StackRecord, record_kind};

use crate::{
    announce::mix,
    kernel::{Context, Memory, Output, Task, config, helpers, hook, opaque},
    scratch::{PAGE_WORDS, PIECE_PAGES, Scratch},
};

pub const PAGE: u64 = PAGE_WORDS as u64 * 8;
const PIECES: usize = pmu_common::MAX_STACK_COPY as usize / (PIECE_PAGES * PAGE as usize) + 1;
/// What is copied of a stack whose top is unknown, such as a goroutine's.
const UNKNOWN_TOP: u64 = 2 * PAGE;
const MAIN_STACK_LIMIT: u64 = 128 << 20;
const THREAD_STACK_LIMIT: u64 = 16 << 20;
/// Libraries and threads' stacks are mapped downwards from `mmap_base`, this far at most.
const MMAP_REACH: u64 = 1 << 40;
const BLOCK_WORDS: usize = 32;
const BLOCKS: usize = PIECE_PAGES * PAGE_WORDS / BLOCK_WORDS;

/// Where the stack ends, or `sp` when that is unknown.
#[inline(always)]
pub fn stack_top(task: Task, memory: Memory, sp: u64) -> u64 {
    let main_top = memory.stack_start() + 8;
    if main_top.wrapping_sub(sp) < MAIN_STACK_LIMIT {
        return main_top;
    }
    // C libraries put a thread's control block at the top of its stack.
    let thread_top = task.thread_pointer();
    if thread_top.wrapping_sub(sp) < THREAD_STACK_LIMIT && sp + MMAP_REACH > memory.mmap_base() {
        thread_top
    } else {
        sp
    }
}

/// How much of the stack is copied, at most.
#[inline(always)]
fn copy_size(sp: u64, stack_top: u64) -> u64 {
    match u64::from(config().copy_limit) {
        0 => 8 * u64::from(hook().at_entry),
        _ if stack_top == sp => UNKNOWN_TOP,
        limit => limit.min(stack_top - sp),
    }
}

#[inline(always)]
pub fn size(task: Task) -> u64 {
    let Some((memory, registers)) = task.memory().zip(task.registers()) else {
        return 0;
    };
    let sp = registers.sp();
    copy_size(sp, stack_top(task, memory, sp))
}

/// A stack is seldom too large but for one huge frame, so it is the middle that is left out.
#[inline(always)]
pub fn plan_copy(record: &mut StackRecord, stack_top: u64) {
    record.top = record.sp + copy_size(record.sp, stack_top);
    if config().copy_limit != 0 && record.top < stack_top {
        let half = u64::from(config().copy_limit / 2);
        record.gap_start = (record.sp + half) & !(PAGE - 1);
        record.gap_end = (stack_top - half).next_multiple_of(PAGE);
        record.top = stack_top;
    }
}

verified_once! {
    /// Reads the next few pages of the stack, and says whether there were any.
    fn read_piece(scratch: &mut Scratch) -> bool {
        let mut filled = 0;
        for _ in 0..opaque(PIECE_PAGES) {
            let record = &scratch.stack.record;
            let start = if scratch.cursor == record.gap_start { record.gap_end } else { scratch.cursor };
            let size = (PAGE - start % PAGE).min(record.top.saturating_sub(start));
            let room = scratch.piece.tail.get_mut(opaque(filled / 8).min((PIECE_PAGES - 1) * PAGE_WORDS)..);
            let Some(page) = room.and_then(<[u64]>::first_chunk_mut::<PAGE_WORDS>).filter(|_| size != 0) else { break };
            // A frame may be larger than what it has touched. A page that is absent reads as zeros.
            helpers::read_user(page, size, start);
            scratch.cursor = start + size;
            filled += size as usize;
        }
        scratch.piece.record = Header { kind: record_kind::MEMORY, tail: filled as u16, ..scratch.stack.record.header };
        filled != 0
    }
}

#[inline(always)]
pub fn send(context: Context, scratch: &mut Scratch) -> Option<()> {
    scratch.cursor = scratch.stack.record.sp;
    for _ in 0..pieces() {
        if !read_piece(scratch) {
            break;
        }
        let size = size_of::<Header>() + usize::from(scratch.piece.record.tail);
        context.send(&scratch.piece, size).then_some(())?;
    }
    Some(())
}

#[inline(always)]
fn pieces() -> usize {
    if config().copy_limit == 0 {
        hook().at_entry as usize
    } else {
        PIECES
    }
}

/// Hashes the stack's shape: the words that could be return addresses or saved frame pointers, and
/// where they are. Copies that differ only in other data unwind alike, so one of them is enough.
#[inline(always)]
pub fn hash(scratch: &mut Scratch, memory: Memory) {
    if pieces() == 0 {
        return;
    }
    (scratch.code_start, scratch.code_end) = (memory.code_start(), memory.code_end());
    scratch.libraries_start = memory.mmap_base().saturating_sub(MMAP_REACH).max(1 << 32);
    scratch.cursor = scratch.stack.record.sp;
    for _ in 0..pieces() {
        if !hash_piece(scratch) {
            break;
        }
    }
}

verified_once! {
    fn hash_piece(scratch: &mut Scratch) -> bool {
        if !read_piece(scratch) {
            return false;
        }
        for block in 0..opaque(BLOCKS) {
            if !hash_block(scratch, block as u64) {
                break;
            }
        }
        true
    }
}

verified_once! {
    /// Hashes some of the piece that was read, and says whether there is more of it.
    fn hash_block(scratch: &mut Scratch, block: u64) -> bool {
        let first = opaque(block as usize) % BLOCKS * BLOCK_WORDS;
        let words = (usize::from(scratch.piece.record.tail) / 8).saturating_sub(first);
        // arm64 signs return addresses in their top bits.
        let address_bits = if config().is_arm64 != 0 { (1 << 48) - 1 } else { u64::MAX };
        let mut hash = scratch.hash;
        for &word in scratch.piece.tail[first..first + BLOCK_WORDS].iter().take(words) {
            let word = word & address_bits;
            let matters = within(word, scratch.code_start, scratch.code_end) | within(word, scratch.libraries_start, 1 << 48);
            hash = mix(hash, word & matters);
        }
        scratch.hash = hash;
        words > BLOCK_WORDS
    }
}

/// All ones when `start <= word < end`. A branch for each word would cost the verifier dearly.
#[inline(always)]
fn within(word: u64, start: u64, end: u64) -> u64 {
    let sign = !word.wrapping_sub(start) & word.wrapping_sub(end);
    opaque((sign as i64 >> 63) as usize) as u64
}

/// A cheap guess at which stack the current task has: where it entered the kernel, how deep, and
/// the nearest addresses in the program's own code.
#[inline(never)]
pub fn place(task: Task) -> u64 {
    const WORDS: usize = 16;
    let Some((memory, registers)) = task.memory().zip(task.registers()) else {
        return 1;
    };
    let (start, end, sp) = (memory.code_start(), memory.code_end(), registers.sp());
    let mut words = [0; WORDS];
    helpers::read_user(&mut words, WORDS as u64 * 8, sp);
    let seed = mix(mix(registers.ip(), sp), registers.lr());
    // Unrolled, the loop would spill its words, and overflow the program's stack.
    words.iter().take(opaque(WORDS)).fold(seed, |hash, &word| {
        hash.rotate_left(5) ^ (word & within(word, start, end))
    })
}

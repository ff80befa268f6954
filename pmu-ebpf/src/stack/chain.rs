//! Walks frame pointers in a copy of the stack. A read costs as much as fifty frames, whatever its size.

use pmu_common::{Header, record_kind};

use super::memory::PAGE;
use crate::{
    announce::mix,
    kernel::{Context, Output, helpers, hook, opaque},
    scratch::{CHAIN_FRAMES, Scratch},
};

const WINDOW: u64 = PAGE;
const FRAMES_PER_STEP: usize = 24;
/// Steps are taken in rounds, since two short loops cost the verifier less than one long one.
const STEPS_PER_ROUND: usize = 16;
const ROUNDS: usize = 12;

#[inline(always)]
pub fn walk(scratch: &mut Scratch) {
    (scratch.cursor, scratch.window_start) = (scratch.stack.record.fp, u64::MAX / 2);
    if is_plausible(scratch.cursor) && walk_step(scratch) {
        (0..opaque(ROUNDS)).all(|_| walk_round(scratch));
    }
}

verified_once! {
    fn walk_round(scratch: &mut Scratch) -> bool {
        (0..opaque(STEPS_PER_ROUND)).all(|_| walk_step(scratch))
    }
}

verified_once! {
    /// Follows some frames, and says whether there are more.
    fn walk_step(scratch: &mut Scratch) -> bool {
        let mut fp = scratch.cursor;
        if fp.wrapping_sub(scratch.window_start) > scratch.window_reach && !read_window(scratch, fp) {
            return false;
        }
        let (start, reach) = (scratch.window_start, scratch.window_reach);
        let (mut hash, mut frames) = (scratch.hash, scratch.filled as usize);
        // Where stacks are few, loading quickly matters more than walking quickly.
        let most = if hook().stream != 0 { FRAMES_PER_STEP / 4 } else { FRAMES_PER_STEP };
        for _ in 0..most {
            let word = opaque(fp.wrapping_sub(start) as usize) % WINDOW as usize / 8;
            let (saved_fp, return_address) = (scratch.piece.tail[word], scratch.piece.tail[word + 1]);
            let at = opaque(frames) % CHAIN_FRAMES * 2;
            (scratch.chain.tail[at], scratch.chain.tail[at + 1]) = (saved_fp, return_address);
            (hash, frames) = (mix(hash, return_address), frames + 1);
            if saved_fp == core::mem::replace(&mut fp, saved_fp) || frames >= CHAIN_FRAMES {
                fp = 0;
                break;
            }
            if fp.wrapping_sub(start) > reach {
                break;
            }
        }
        (scratch.cursor, scratch.hash, scratch.filled) = (fp, hash, frames as u64);
        is_plausible(fp)
    }
}

#[inline(always)]
fn is_plausible(fp: u64) -> bool {
    fp >= PAGE && fp.is_multiple_of(8)
}

/// Copies the stack from `fp` up. Only inside the stack is the next page likely to exist.
#[inline(always)]
fn read_window(scratch: &mut Scratch, fp: u64) -> bool {
    let top = scratch.stack_top;
    ((scratch.stack.record.sp..top).contains(&fp) && read_up_to(scratch, fp, top))
        || read_up_to(scratch, fp, (fp | (PAGE - 1)) + 1)
}

#[inline(always)]
fn read_up_to(scratch: &mut Scratch, fp: u64, end: u64) -> bool {
    // Some CPUs copy faster between aligned addresses.
    let start = fp & !63;
    let size = (end - start).min(WINDOW).max(fp - start + 16);
    (scratch.window_start, scratch.window_reach) = (start, size - 16);
    helpers::read_user(&mut scratch.piece.tail, size, start)
}

#[inline(always)]
pub fn send(context: Context, scratch: &mut Scratch) -> Option<()> {
    let size = scratch.filled as usize * 16;
    scratch.chain.record = Header {
        kind: record_kind::CHAIN,
        tail: size as u16,
        ..scratch.stack.record.header
    };
    (size == 0 || context.send(&scratch.chain, size_of::<Header>() + size)).then_some(())
}

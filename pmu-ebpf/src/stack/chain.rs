//! Walks frame pointers in copies of the stack, which costs a fifth of a read for each frame.

use pmu_common::{Header, record_kind};

use super::memory::PAGE;
use crate::{
    announce::mix,
    kernel::{Context, Output, helpers, hook, opaque},
    state::{CHAIN_FRAMES, Scratch},
};

const WINDOW: u64 = 1024;
const FRAMES_PER_WINDOW: usize = 24;
/// Windows are walked in rounds, since two short loops cost the verifier less than one long one.
const WINDOWS_PER_ROUND: usize = 16;
const ROUNDS: usize = 12;

#[inline(always)]
pub fn walk(scratch: &mut Scratch) {
    scratch.cursor = scratch.stack.record.fp;
    if walk_window(scratch) {
        (0..opaque(ROUNDS)).all(|_| walk_round(scratch));
    }
}

verified_once! {
    fn walk_round(scratch: &mut Scratch) -> bool {
        (0..opaque(WINDOWS_PER_ROUND)).all(|_| walk_window(scratch))
    }
}

verified_once! {
    /// Follows the frames that one read reaches, and says whether there are more.
    fn walk_window(scratch: &mut Scratch) -> bool {
        let start = scratch.cursor;
        // The next page may not exist.
        let size = (PAGE - start % PAGE).clamp(16, WINDOW);
        let is_plausible = start >= PAGE && start.is_multiple_of(8);
        if !is_plausible || !helpers::read_user(&mut scratch.piece.tail, size, start) {
            return false;
        }
        // Where stacks are few, loading quickly matters more than walking quickly.
        let most = if hook().stream != 0 { FRAMES_PER_WINDOW / 4 } else { FRAMES_PER_WINDOW };
        for _ in 0..most {
            let (fp, frames) = (scratch.cursor, scratch.filled as usize);
            let offset = fp.wrapping_sub(start);
            if offset > size - 16 {
                break;
            }
            let word = opaque(offset as usize / 8) % (WINDOW as usize / 8);
            let (saved_fp, return_address) = (scratch.piece.tail[word], scratch.piece.tail[word + 1]);
            let at = opaque(frames) % CHAIN_FRAMES * 2;
            (scratch.chain.tail[at], scratch.chain.tail[at + 1]) = (saved_fp, return_address);
            scratch.hash = mix(scratch.hash, return_address);
            (scratch.cursor, scratch.filled) = (saved_fp, frames as u64 + 1);
            if frames + 1 >= CHAIN_FRAMES || saved_fp == fp {
                return false;
            }
        }
        true
    }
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

//! Chooses the hits whose stack is taken.
//!
//! Hits come in blocks, and one at a random place in each stands for all of it. A block's size is
//! set before it starts, from the hits of the last second, so the choice never depends on a stack.

use pmu_common::MAX_COUNTERS;

use crate::{
    kernel::{
        config, helpers, hook,
        maps::{Entries, PACES},
        shared,
    },
    state::{Cpu, Pace},
};

const ONE_HIT: u64 = 256;
/// Reading this much more of a stack costs about as much as taking another.
const BYTES_PER_STACK: u64 = 8 << 10;
/// The most that overflows copy on average.
const BYTES_PER_OVERFLOW: u64 = 32 << 10;

#[inline(always)]
pub fn takes_stacks() -> bool {
    hook().period != 0 || hook().frequency != 0
}

/// How many hits this one stands for: 0 when its stack is not taken.
#[inline(always)]
pub fn weight(cpu: &mut Cpu, event: u32) -> u64 {
    let period = hook().period;
    if period == 1 {
        return 1;
    }
    let Some(pace) = of(cpu, event) else {
        return 0;
    };
    if period == 0 && is_rare(pace) {
        return 1;
    }
    if pace.left == 0 {
        let budget = u64::from(hook().frequency).max(1) * ONE_HIT;
        pace.size = if period == 0 {
            (pace.recent / budget + 1) << pressure(cpu)
        } else {
            period
        };
        pace.left = pace.size;
        pace.pick = helpers::random() % pace.size.max(1);
    }
    pace.left -= 1;
    if pace.left == pace.pick { pace.size } else { 0 }
}

/// What an overflow of `amount` stands for. Large stacks are taken at fewer of them, evenly spaced,
/// so that they neither slow their thread down nor fill the buffer.
#[inline(always)]
pub fn overflow_weight(cpu: &mut Cpu, amount: u64, stack_bytes: u64) -> u64 {
    if hook().period != 0 || stack_bytes <= BYTES_PER_OVERFLOW {
        return amount;
    }
    let towards = &mut cpu.towards_large[hook().counter as usize % MAX_COUNTERS];
    if *towards == 0 {
        *towards = helpers::random() as u32;
    }
    let is_due;
    (*towards, is_due) = towards.overflowing_add(((BYTES_PER_OVERFLOW << 32) / stack_bytes) as u32);
    u64::from(is_due) * amount * (stack_bytes >> 10) / (BYTES_PER_OVERFLOW >> 10)
}

/// Counts a large stack, which stood for `hits`, as several, so that stacks take a bounded time.
#[inline(always)]
pub fn note_size(cpu: &Cpu, event: u32, hits: u64) {
    let more = cpu.stack_bytes / BYTES_PER_STACK;
    if hook().period == 0
        && more != 0
        && let Some(pace) = of(cpu, event)
    {
        pace.recent += more * hits * ONE_HIT;
    }
}

/// Each CPU has one pace to spare, for the waits.
#[inline(always)]
fn of(cpu: &Cpu, event: u32) -> Option<&'static mut Pace> {
    PACES.entry(&(cpu.number as u32 * (config().events + 1) + event))
}

/// How many times to double a block as the buffer fills: fewer stacks are better than lost ones.
#[inline(always)]
pub fn pressure(cpu: &mut Cpu) -> u64 {
    if cpu.drain != shared().drains {
        (cpu.drain, cpu.backlog) = (shared().drains, 0);
    }
    let sixteenths = (cpu.backlog * 16)
        .checked_div(config().buffer_bytes)
        .unwrap_or(0);
    sixteenths.saturating_sub(4).min(10)
}

/// Notes the hit, and says whether it comes after a pause, so that its stack costs nothing to speak of.
#[inline(always)]
fn is_rare(pace: &mut Pace) -> bool {
    let pause = helpers::jiffies().wrapping_sub(pace.jiffy);
    if pause != 0 {
        let second = u64::from(config().jiffies_per_second).max(1);
        pace.jiffy = pace.jiffy.wrapping_add(pause);
        let pause = pause.min(second);
        pace.recent -= pace.recent * pause / second;
        if pause >= 2 && pause * u64::from(hook().frequency) >= second {
            return true;
        }
    }
    pace.recent += ONE_HIT;
    false
}

//! Reads this CPU's counters.

use pmu_common::{Counter, MAX_COUNTERS, Reading, cpu_state, loss, read};

use crate::{
    kernel::{config, helpers, hook},
    state::{Cpu, lose},
};

const ENOENT: i64 = 2;

#[inline(always)]
pub fn each(mut visit: impl FnMut(usize, Counter)) {
    each_from(0, &mut visit);
}

/// As [`each`], for a hot path: the loader reduces a turn with a fixed index to what its counter needs.
#[inline(always)]
pub fn each_unrolled(mut visit: impl FnMut(usize, Counter)) {
    let count = config().counter_count;
    visit(0, config().counters[0]);
    if count > 1 {
        visit(1, config().counters[1]);
    }
    if count > 2 {
        each_from(2, &mut visit);
    }
}

#[inline(always)]
fn each_from(first: usize, visit: &mut impl FnMut(usize, Counter)) {
    for index in first..MAX_COUNTERS {
        if index >= config().counter_count as usize {
            break;
        }
        visit(index, config().counters[index]);
    }
}

/// When counters are read. The clock is read once at most, since that is much of the cost.
pub struct Moment {
    ns: u64,
    is_switch: bool,
}

impl Moment {
    #[inline(always)]
    pub fn now() -> Self {
        Self {
            ns: 0,
            is_switch: false,
        }
    }

    #[inline(always)]
    pub fn of_switch() -> Self {
        Self {
            ns: 0,
            is_switch: true,
        }
    }

    #[inline(always)]
    pub fn ns(&mut self) -> u64 {
        if self.ns == 0 {
            // The set bit spares the verifier the case of a second reading.
            self.ns = helpers::now_ns() | 1;
        }
        self.ns
    }

    /// `None` when the counter is not on this CPU, or could not be read.
    #[inline(always)]
    pub fn read(&mut self, cpu: &Cpu, index: usize, counter: Counter) -> Option<Reading> {
        let plain = |count| Reading {
            count,
            enabled: 0,
            running: 0,
        };
        let position = index as u32 * config().cpus + cpu.number as u32;
        let reading = match counter.read {
            read::NEVER => return Some(plain(0)),
            read::CLOCK => return Some(plain(self.ns())),
            read::TIMED => helpers::read_timed(position),
            how => {
                let pending = u64::from(how == read::SWITCHES && self.is_switch);
                helpers::read_count(position).map(|count| plain(count + pending))
            }
        };
        if reading.is_err_and(|error| error != ENOENT) {
            lose(loss::COUNTER_READS);
        }
        reading.ok()
    }
}

/// What the hook's hardware counter has counted since it last overflowed, whoever ran. That is a
/// truer weight than the period, since the kernel drops overflows when it retunes or throttles.
#[inline(always)]
pub fn since_last_overflow() -> Option<u64> {
    let index = hook().counter as usize % MAX_COUNTERS;
    let counter = config().counters[index];
    if counter.read == read::CLOCK {
        return None;
    }
    let cpu = Cpu::at(helpers::cpu()).filter(|cpu| cpu.state != cpu_state::STOPPED)?;
    let now = Moment::now().read(cpu, index, counter)?.count;
    let before = core::mem::replace(&mut cpu.at_overflow[index], now);
    now.checked_sub(before)
        .filter(|&growth| growth != 0 && before != 0)
}

/// Applies `operation` to each word that the counter uses.
#[inline(always)]
pub fn words(
    counter: Counter,
    into: &mut Reading,
    from: &Reading,
    operation: impl Fn(&mut u64, u64),
) {
    operation(&mut into.count, from.count);
    if counter.read == read::TIMED {
        operation(&mut into.enabled, from.enabled);
        operation(&mut into.running, from.running);
    }
}

/// `value × numerator ÷ denominator`, or 0 for a zero denominator, without 128-bit arithmetic.
#[inline(always)]
pub fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    let shift = if (value | numerator) >> 32 == 0 {
        0
    } else {
        16
    };
    (value * (numerator >> shift))
        .checked_div(denominator >> shift)
        .unwrap_or(0)
}

//! Some kernels do not report every switch. The task that was switched to then runs unannounced,
//! until a hook finds it on the CPU. It is charged from the last switch that was reported.

use pmu_common::{loss, read};

use crate::{
    counter,
    kernel::{Task, config, helpers},
    state::{Cpu, lose},
};

/// At up to 1,000 jiffies a second, this takes well under 1% of a CPU.
const SPARE_READINGS_PER_JIFFY: u64 = 32;

/// Whether to read the counters at a switch between tasks that are not measured, in case the next
/// switch goes unreported.
#[inline(always)]
pub fn wants_spare_reading(cpu: &mut Cpu) -> bool {
    let jiffy = helpers::jiffies();
    if cpu.spare_jiffy != jiffy {
        (cpu.spare_jiffy, cpu.spare_readings) = (jiffy, 0);
    }
    cpu.spare_readings += 1;
    config().reads_are_cheap != 0 && cpu.spare_readings <= SPARE_READINGS_PER_JIFFY
}

#[inline(always)]
pub fn arrival_ns(current: Task) -> u64 {
    current
        .time_on_cpu()
        .map_or(0, |time| helpers::now_ns().saturating_sub(time))
}

/// Makes `cpu.last` the best that is known of the counters when `current` arrived.
#[inline(never)]
pub fn rewind(cpu: &mut Cpu, current: Task) {
    let (arrival, is_fresh) = (arrival_ns(current), cpu.is_fresh != 0);
    counter::each_unrolled(
        #[inline(always)]
        |index, counter| {
            if counter.read == read::CLOCK && arrival != 0 {
                cpu.last[index].count = arrival.max(cpu.last[index].count);
            } else if !is_fresh && counter.read != read::NEVER {
                cpu.last[index] = counter::Moment::now()
                    .read(cpu, index, counter)
                    .unwrap_or_default();
                lose(loss::SWITCHES);
            }
        },
    );
}

//! Adds a call's values to their histograms.

use pmu_common::{BUCKET_BITS, TallyRecord, WALL, kind, read};

use crate::{
    announce::{self, Whose},
    counter,
    kernel::{Context, Task, config},
    state::{Call, Cpu},
    tally, target,
};

#[inline(always)]
pub fn tally_for(context: Context, cpu: &Cpu, task: Task, span: u64, kind: u8) -> TallyRecord {
    announce::owner(context, cpu, task, config().counted, Whose::Current);
    let mut slot = target::slot(
        cpu,
        target::owner(task, config().counted),
        WALL.into(),
        kind,
    );
    slot.span = span as u16;
    tally::record(slot, 0, 1, 0)
}

#[inline(always)]
pub fn add_counters(context: Context, record: &mut TallyRecord, start: &Call, end: &mut Call) {
    counter::each_unrolled(
        #[inline(always)]
        |index, counter| {
            let Some((growth, start)) = end.readings.get_mut(index).zip(start.readings.get(index))
            else {
                return;
            };
            counter::words(counter, growth, start, |end, start| {
                *end = (end.wrapping_sub(start) as i64).max(0) as u64
            });
            record.key.slot.event = index as u16;
            let mut value = growth.count;
            if counter.read == read::TIMED {
                (record.key.slot.kind, record.key.stack) = (kind::RUNNING, 0);
                (record.tally.weight, record.tally.hits) = (growth.running, growth.enabled);
                tally::add(context, record);
                if growth.running == 0 {
                    return;
                } else if growth.running < growth.enabled {
                    value = counter::scale(value, growth.enabled, growth.running);
                }
            }
            add_value(context, record, value);
        },
    );
}

#[inline(always)]
pub fn add_value(context: Context, record: &mut TallyRecord, value: u64) {
    let below_top_bit = [1, 2, 4, 8, 16, 32]
        .iter()
        .fold(value, |bits, shift| bits | bits >> shift);
    (record.key.slot.kind, record.key.stack) =
        (kind::BUCKET, value & !(below_top_bit >> BUCKET_BITS));
    (record.tally.weight, record.tally.hits) = (value, 1);
    tally::add(context, record);
}

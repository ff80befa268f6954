//! Adds hits, samples, waits and spans up in a table.

use pmu_common::{Header, Slot, Tally, TallyKey, TallyRecord, kind, loss, record_kind};

use crate::{
    kernel::{Context, Output, atomic, opaque, shared},
    state::lose,
    table,
};

#[inline(always)]
pub fn record(slot: Slot, stack: u64, weight: u64, hits: u64) -> TallyRecord {
    let header = Header {
        kind: record_kind::TALLY,
        ..Header::default()
    };
    TallyRecord {
        header,
        key: TallyKey {
            slot,
            stack,
            preemptor: 0,
        },
        tally: Tally { weight, hits },
        call: 0,
    }
}

#[inline(always)]
pub fn add(context: Context, record: &TallyRecord) {
    match table::find_at_once(&record.key) {
        Some(sum) => add_to(sum, &record.tally),
        None => add_slowly(context, record),
    }
}

#[inline(never)]
fn add_slowly(context: Context, record: &TallyRecord) {
    if !add_to_table(record) {
        send(context, record);
    }
}

/// Says whether it had room.
#[inline(always)]
pub fn add_to_table(record: &TallyRecord) -> bool {
    table::find_or_add(&record.key)
        .map(|sum| add_to(sum, &record.tally))
        .is_some()
}

#[inline(always)]
fn add_to(sum: &mut Tally, tally: &Tally) {
    atomic::add(&mut sum.weight, tally.weight);
    if tally.hits != 0 {
        atomic::add(&mut sum.hits, tally.hits);
    }
}

/// Sends a tally through the perf buffer.
#[inline(never)]
pub fn send(context: Context, record: &TallyRecord) {
    if !context.send(record, size_of::<TallyRecord>()) {
        count_as_lost(record);
    }
}

/// An amount still reaches the totals.
#[inline(always)]
pub fn count_as_lost(record: &TallyRecord) {
    match record.key.slot.kind {
        kind::SAMPLED => lose(loss::SAMPLES),
        kind::COUNTED | kind::EXACT => {
            lose(loss::OWNERS);
            if let Some([count, ..]) = shared()
                .unowned
                .get_mut(opaque(record.key.slot.event.into()))
            {
                atomic::add(count, record.tally.weight);
            }
        }
        _ => lose(loss::CALLS),
    }
}

//! Adds hits, samples, waits and spans up in a map.

use pmu_common::{Header, Tally, TallyKey, TallyRecord, kind, loss, record_kind};

use crate::{
    kernel::{
        Context, Output, atomic,
        maps::{self, Entries, TALLIES},
        opaque, shared,
    },
    state::lose,
};

#[inline(always)]
pub fn record(key: TallyKey, weight: u64, hits: u64) -> TallyRecord {
    let header = Header {
        kind: record_kind::TALLY,
        ..Header::default()
    };
    TallyRecord {
        header,
        key,
        tally: Tally { weight, hits },
        call: 0,
    }
}

#[inline(always)]
pub fn add(context: Context, record: &TallyRecord) {
    if !add_to_known(record) {
        add_first(context, record);
    }
}

#[inline(always)]
fn add_to_known(record: &TallyRecord) -> bool {
    let Some(sum) = TALLIES.entry(&record.key) else {
        return false;
    };
    atomic::add(&mut sum.weight, record.tally.weight);
    if record.tally.hits != 0 {
        atomic::add(&mut sum.hits, record.tally.hits);
    }
    true
}

#[inline(never)]
fn add_first(context: Context, record: &TallyRecord) {
    if !maps::insert_new(&TALLIES, &record.key, &record.tally) && !add_to_known(record) {
        send(context, record);
    }
}

/// Sends a tally through the perf buffer. An amount that does not fit still reaches the totals.
#[inline(never)]
pub fn send(context: Context, record: &TallyRecord) {
    if context.send(record, size_of::<TallyRecord>()) {
        return;
    }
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

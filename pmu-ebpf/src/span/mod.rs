//! Spans: a call's value is its thread's counter at the end, less that at the start.

pub mod function;
mod thread;
mod values;

use pmu_common::{Header, SPAN_SLOTS, TallyRecord, VerdictRecord, kind, loss, record_kind};

pub use self::thread::{add, switch};
use self::{
    function::Frame,
    thread::{catch_up, read_edge},
    values::{add_counters, add_value, tally_for},
};
use crate::{
    kernel::{
        Context, Output, Task, config, hook,
        maps::{self, CALLS, Entries, GO_CALLS},
        opaque,
    },
    state::{Call, Calls, Cpu, GoCallKey, lose},
    tally,
};

#[inline(always)]
fn is_go(slot: usize) -> bool {
    config().go_slots >> slot & 1 != 0
}

#[inline(always)]
fn go_key(task: Task, slot: usize) -> GoCallKey {
    let goroutine = task
        .registers()
        .map_or(0, |registers| registers.goroutine());
    GoCallKey {
        process: task.process_id(),
        goroutine,
        slot: slot as u64,
    }
}

#[inline(always)]
fn open_call(task: Task, slot: usize) -> Option<&'static mut Call> {
    if is_go(slot) {
        open_among(task, slot, &mut [])
    } else {
        open_among(task, slot, &mut CALLS.of(task)?.open)
    }
}

/// `open` holds the thread's calls. A goroutine's are kept apart, since it can change threads.
#[inline(always)]
fn open_among(task: Task, slot: usize, open: &mut [Call]) -> Option<&mut Call> {
    let call = if is_go(slot) {
        GO_CALLS.entry(&go_key(task, slot))
    } else {
        open.get_mut(slot)
    };
    call.filter(|call| call.span != 0)
}

#[inline(never)]
pub fn is_inside(task: Task) -> bool {
    let mut is_inside = false;
    each_open(task, |_| is_inside = true);
    is_inside
}

/// Gives a sample to each open call. If only slow calls are kept, it waits in user space for a verdict.
#[inline(always)]
pub fn add_sample(context: Context, task: Task, sample: &mut TallyRecord) {
    each_open(
        task,
        #[inline(always)]
        |call| {
            sample.key.slot.span = call.span as u16;
            if config().slower_than_ns == 0 {
                tally::add(context, sample);
            } else {
                call.has_held_samples = 1;
                sample.call = call.thread ^ call.at_ns;
                tally::send(context, sample);
            }
        },
    );
}

#[inline(always)]
fn each_open(task: Task, mut visit: impl FnMut(&mut Call)) {
    for slot in 0..opaque(SPAN_SLOTS) {
        if slot >= config().span_slots as usize {
            break;
        }
        if let Some(call) = open_call(task, slot) {
            visit(call);
        }
    }
}

#[inline(always)]
fn send_verdict(context: Context, call: &Call, keep: bool) {
    if call.has_held_samples != 0 {
        let header = Header {
            kind: record_kind::VERDICT,
            ..Header::default()
        };
        let verdict = VerdictRecord {
            header,
            call: call.thread ^ call.at_ns,
            keep: keep.into(),
        };
        if !context.send(&verdict, size_of::<VerdictRecord>()) && keep {
            lose(loss::SAMPLES);
        }
    }
}

/// Begins a call, unless this is the recursion of an open one. One that was left open stays unfinished.
#[inline(always)]
pub fn begin(context: Context, cpu: &mut Cpu, task: Task, span: u64, frame: &Frame) {
    let slot = hook().span_slot as usize;
    let calls = if config().calls_in_advance != 0 {
        CALLS.of(task)
    } else {
        CALLS.create(task)
    };
    let Some(calls) = calls else {
        return lose(loss::CALLS);
    };
    catch_up(cpu, task, calls);
    let Calls {
        switches,
        offsets,
        edge,
        open,
    } = calls;
    if let Some(call) = open_among(task, slot, open) {
        if frame.is_inside(call) || core::mem::take(&mut call.is_restarting) != 0 {
            return;
        }
        send_verdict(context, call, false);
        call.span = 0;
    }
    tally::add(context, &tally_for(context, cpu, task, span, kind::BEGUN));
    let call = if is_go(slot) {
        let key = go_key(task, slot);
        maps::insert_new(&GO_CALLS, &key, edge);
        GO_CALLS.entry(&key)
    } else {
        open.get_mut(slot)
    };
    let Some(call) = call else {
        return lose(loss::CALLS);
    };
    (call.height, call.return_address) = (frame.height, frame.return_address);
    (call.thread, call.has_held_samples, call.is_restarting) = (task.thread_id(), 0, 0);
    read_edge(cpu, switches, offsets, call);
    call.span = span;
}

/// Ends the open call, unless `height` is that of a call inside it.
#[inline(always)]
pub fn end(context: Context, cpu: &mut Cpu, task: Task, height: u64) {
    let slot = hook().span_slot as usize;
    let calls = if is_go(slot) {
        CALLS.create(task)
    } else {
        CALLS.of(task)
    };
    // A call that cannot be ended counts as unfinished.
    let Some(calls) = calls else { return };
    catch_up(cpu, task, calls);
    let Calls {
        switches,
        offsets,
        edge,
        open,
    } = calls;
    let Some(call) = open_among(task, slot, open).filter(|call| height >= call.height) else {
        return;
    };
    read_edge(cpu, switches, offsets, edge);
    let wall = edge.at_ns.saturating_sub(call.at_ns);
    let is_slow = wall >= config().slower_than_ns;
    let mut record = tally_for(context, cpu, task, call.span, kind::FAST);
    if is_slow {
        add_value(context, &mut record, wall);
        // The counters of a goroutine that changed threads are unknown.
        if !is_go(slot) || call.thread == task.thread_id() {
            add_counters(context, &mut record, call, edge);
        }
    } else {
        tally::add(context, &record);
    }
    send_verdict(context, call, is_slow);
    call.span = 0;
    if is_go(slot) {
        let _ = GO_CALLS.remove(go_key(task, slot));
    }
}

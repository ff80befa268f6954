//! Spans: a call's value is its thread's counter at the end, less that at the start.

pub mod function;

use pmu_common::{
    BUCKET_BITS, Header, MAX_SPAN_EVENTS, SPAN_SLOTS, TallyKey, TallyRecord, VerdictRecord, WALL,
    kind, loss, read, record_kind,
};

use self::function::Frame;
use crate::{
    announce::{self, Whose},
    counter::{self, Moment},
    kernel::{
        Context, Output, Task, atomic, config, hook,
        maps::{self, CALLS, Entries, GO_CALLS},
        opaque,
    },
    missed,
    state::{Call, Calls, Cpu, GoCallKey, lose},
    tally, target,
};

/// Stops the counters of the task that leaves the CPU, and starts those of the next.
#[inline(always)]
pub fn switch(cpu: &mut Cpu, previous: Task, next: Task, moment: &mut Moment) {
    let (mut leaving, arriving) = (CALLS.of(previous), CALLS.of(next));
    if let Some(calls) = &mut leaving {
        catch_up(cpu, previous, calls);
    // Left to itself, the compiler would OR the two pointers, which the verifier forbids.
    } else if opaque(arriving.is_some().into()) == 0 && !missed::wants_spare_reading(cpu) {
        cpu.is_fresh = 0;
        return;
    }
    counter::each(|index, counter| {
        cpu.last[index] = moment.read(cpu, index, counter).unwrap_or_default()
    });
    cpu.is_fresh = 1;
    if let Some(calls) = leaving {
        shift(cpu, calls, u64::wrapping_add);
    }
    if let Some(calls) = arriving.filter(|calls| is_out(calls)) {
        shift(cpu, calls, u64::wrapping_sub);
    }
}

#[inline(always)]
fn is_out(calls: &Calls) -> bool {
    atomic::load(&calls.switches) % 2 == 1
}

/// Stops or starts a thread's counters, at the CPU's last reading.
#[inline(always)]
fn shift(cpu: &Cpu, calls: &mut Calls, operation: impl Fn(u64, u64) -> u64) {
    counter::each(|index, counter| {
        if let Some(offset) = calls.offsets.get_mut(index) {
            counter::words(counter, offset, &cpu.last[index], |offset, now| {
                *offset = operation(*offset, now)
            });
        }
    });
    calls.switches += 1;
}

/// Starts the current thread's counters, if the switch to it was not reported.
#[inline(always)]
fn catch_up(cpu: &mut Cpu, current: Task, calls: &mut Calls) {
    #[inline(never)]
    fn start_late(cpu: &mut Cpu, current: Task, calls: &mut Calls) {
        missed::rewind(cpu, current);
        shift(cpu, calls, u64::wrapping_sub);
    }
    if is_out(calls) {
        start_late(cpu, current, calls);
    }
}

/// Counts a hit or a wait for the task's open calls.
#[inline(always)]
pub fn add(task: Task, event: u32, amount: u64) {
    if let Some(offset) = CALLS
        .of(task)
        .and_then(|calls| calls.offsets.get_mut(opaque(event as usize)))
    {
        atomic::add(&mut offset.count, amount);
    }
}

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

#[inline(always)]
fn slots() -> impl Iterator<Item = usize> {
    (0..SPAN_SLOTS).take(config().span_slots as usize)
}

#[inline(never)]
pub fn is_inside(task: Task) -> bool {
    slots().any(|slot| open_call(task, slot).is_some())
}

/// Gives a sample to each open call. If only slow calls are kept, it waits in user space for a verdict.
#[inline(always)]
pub fn add_sample(context: Context, task: Task, sample: &mut TallyRecord) {
    for call in slots().filter_map(|slot| open_call(task, slot)) {
        sample.key.slot.span = call.span as u16;
        if config().slower_than_ns == 0 {
            tally::add(context, sample);
        } else {
            call.has_held_samples = 1;
            sample.call = call.thread ^ call.at_ns;
            tally::send(context, sample);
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

/// Reads the thread's own counters into `call`.
#[inline(always)]
fn read_edge(
    cpu: &Cpu,
    switches: &u64,
    offsets: &[pmu_common::Reading; MAX_SPAN_EVENTS],
    call: &mut Call,
) {
    // A probe's program can be preempted, which changes the offsets.
    for _ in 0..2 {
        let (before, mut moment) = (atomic::load(switches), Moment::now());
        call.at_ns = moment.ns();
        counter::each_unrolled(
            #[inline(always)]
            |index, counter| {
                if let Some((reading, offset)) =
                    call.readings.get_mut(index).zip(offsets.get(index))
                {
                    let now = moment.read(cpu, index, counter).unwrap_or_default();
                    counter::words(counter, reading, &now, |reading, now| *reading = now);
                    counter::words(counter, reading, offset, |reading, offset| {
                        *reading = reading.wrapping_add(offset)
                    });
                }
            },
        );
        if atomic::load(switches) == before {
            break;
        }
    }
}

#[inline(always)]
fn tally_for(context: Context, cpu: &Cpu, task: Task, span: u64, kind: u8) -> TallyRecord {
    announce::owner(context, cpu, task, config().counted, Whose::Current);
    let mut slot = target::slot(
        cpu,
        target::owner(task, config().counted),
        WALL.into(),
        kind,
    );
    slot.span = span as u16;
    tally::record(
        TallyKey {
            slot,
            stack: 0,
            preemptor: 0,
        },
        1,
        0,
    )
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

#[inline(always)]
fn add_counters(context: Context, record: &mut TallyRecord, start: &Call, end: &mut Call) {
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
fn add_value(context: Context, record: &mut TallyRecord, value: u64) {
    let below_top_bit = [1, 2, 4, 8, 16, 32]
        .iter()
        .fold(value, |bits, shift| bits | bits >> shift);
    (record.key.slot.kind, record.key.stack) =
        (kind::BUCKET, value & !(below_top_bit >> BUCKET_BITS));
    (record.tally.weight, record.tally.hits) = (value, 1);
    tally::add(context, record);
}

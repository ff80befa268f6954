//! A thread's own counters, which stand still while it is switched out.

use pmu_common::{MAX_SPAN_EVENTS, Reading};

use crate::{
    counter::{self, Moment},
    kernel::{Task, atomic, maps::CALLS, opaque},
    missed,
    state::{Call, Calls, Cpu},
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
pub fn catch_up(cpu: &mut Cpu, current: Task, calls: &mut Calls) {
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

/// Reads the thread's own counters into `call`.
#[inline(always)]
pub fn read_edge(cpu: &Cpu, switches: &u64, offsets: &[Reading; MAX_SPAN_EVENTS], call: &mut Call) {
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

//! Context switches and wake-ups.

use pmu_common::cpu_state;

use crate::{
    counter::Moment,
    kernel::{config, helpers, maps::WAITS},
    missed, slice, span,
    state::Cpu,
    wait,
};

program! {
    "tp_btf/sched_switch" fn on_switch(context) {
        let cpu = Cpu::watching()?;
        let (previous, next) = (context.task::<1>()?, context.task::<2>()?);
        let mut moment = Moment::of_switch();
        if slice::is_used() && cpu.state == cpu_state::COUNTING {
            slice::switch(context, cpu, previous, next, &mut moment);
        }
        if config().span_slots != 0 {
            span::switch(cpu, previous, next, &mut moment);
        }
        if wait::is_used() {
            if let Some(waits) = WAITS.of(next).filter(|waits| wait::phase(waits) != wait::RUNNING) {
                wait::advance(context, cpu, next, waits, moment.ns(), |_| wait::RUNNING);
            }
            wait::take_turn(context, cpu, next, &mut moment);
            let waits = WAITS.of(previous)?;
            if wait::phase(waits) != wait::RUNNING {
                wait::advance(context, cpu, previous, waits, missed::arrival_ns(previous), |_| wait::RUNNING);
            }
            wait::leave(context, cpu, previous, waits, context.argument::<0>() as u8 != 0, &mut moment);
        }
        None
    }
}

program! {
    "tp_btf/sched_wakeup" fn on_wakeup(context) {
        let (cpu, task) = (Cpu::watching()?, context.task::<0>()?);
        let waits = WAITS.of(task).filter(|waits| wait::phase(waits) == wait::ASLEEP)?;
        wait::advance(context, cpu, task, waits, helpers::now_ns(), |_| wait::QUEUED);
        None
    }
}

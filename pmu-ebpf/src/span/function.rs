//! Pairs a function's entry with its exits by their height on the stack.

use pmu_common::{exit, loss};

use super::{begin, end, is_go, open_call};
use crate::{
    kernel::{Context, Task, config, helpers, hook},
    state::{Call, Cpu, lose},
};

#[inline(always)]
pub fn probe(context: Context, cpu: &mut Cpu, task: Task) -> Option<()> {
    let frame = Frame::of(task)?;
    if hook().enters != 0 {
        begin(context, cpu, task, hook().span.into(), &frame);
    }
    if hook().exit == exit::RESTART || hook().exit == exit::AWAY {
        let call = open_call(task, hook().span_slot as usize)
            .filter(|call| frame.height >= call.height)?;
        if hook().exit == exit::RESTART {
            call.is_restarting = 1;
            return None;
        } else if is_return_watched(task, &frame)? {
            return None;
        }
        lose(loss::TAIL_CALLS);
    }
    if hook().exit != exit::NONE {
        end(context, cpu, task, frame.height);
    }
    None
}

#[inline(always)]
fn is_return_watched(task: Task, frame: &Frame) -> Option<bool> {
    let registers = task.registers()?;
    let address = if config().is_arm64 != 0 {
        registers.lr() & ((1 << 48) - 1)
    } else {
        frame.return_address
    };
    let distance = address.wrapping_sub(registers.ip()) as i64;
    let watched = hook()
        .watched_returns
        .iter()
        .take_while(|&&watched| watched != 0);
    Some(
        watched
            .copied()
            .any(|watched| i64::from(watched) == distance),
    )
}

/// Where a function's probe is on the stack.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub height: u64,
    pub return_address: u64,
}

impl Frame {
    #[inline(always)]
    fn of(task: Task) -> Option<Self> {
        let registers = task.registers()?;
        let sp = registers.sp();
        Some(if is_go(hook().span_slot as usize) {
            // Go moves stacks. A goroutine's second word is the top of its own.
            let top = helpers::read_user_word(registers.goroutine() + 8);
            Self {
                height: sp.wrapping_sub(top),
                return_address: 0,
            }
        } else if config().is_arm64 != 0 {
            Self {
                height: sp,
                return_address: 0,
            }
        } else {
            Self {
                height: sp,
                return_address: helpers::read_user_word(sp),
            }
        })
    }

    /// Whether `call` is still on the stack above this frame, not left by an exception or `longjmp`.
    #[inline(always)]
    pub fn is_inside(self, call: &Call) -> bool {
        self.height < call.height
            && (call.return_address == 0
                || helpers::read_user_word(call.height) == call.return_address)
    }
}

//! What is special about some of a core's counters: the fixed ones, and Intel's `slots`.

use super::{CpuId, Encoding, Format, Machine, Pmu, Scope, generic};

/// The top-down events that Intel derives from `slots`, for a sysfs that does not name them.
pub const SLOTS_EVENTS: [(&str, &str); 5] = [
    ("slots", "event=0x00,umask=0x04"),
    ("topdown-retiring", "event=0x00,umask=0x80"),
    ("topdown-bad-spec", "event=0x00,umask=0x81"),
    ("topdown-fe-bound", "event=0x00,umask=0x82"),
    ("topdown-be-bound", "event=0x00,umask=0x83"),
];

pub const SLOTS: u64 = 0x400;

pub fn is_share_of_slots(config: u64) -> bool {
    config & !0x700 == 0x8000
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Programmable,
    /// Its own counter, with this name, while no other event holds that.
    Fixed(&'static str),
    Slots,
    /// Read from the metrics register, in a group that `slots` leads.
    ShareOfSlots,
}

/// The core PMU that an encoding is on.
pub fn core_of<'a>(encoding: &Encoding, machine: &'a dyn Machine) -> Option<&'a Pmu> {
    if [
        generic::TYPE_SOFTWARE,
        generic::TYPE_TRACEPOINT,
        generic::TYPE_BREAKPOINT,
    ]
    .contains(&encoding.kind)
    {
        return None;
    }
    machine
        .pmus()
        .iter()
        .find(|pmu| pmu.scope == Scope::Core && pmu.name == encoding.pmu)
}

/// `None` for an event that is not on a core's counters.
pub fn counter(encoding: &Encoding, machine: &dyn Machine) -> Option<Counter> {
    let pmu = core_of(encoding, machine)?;
    let (intel, arm) = match machine.cpu(pmu) {
        Some(cpu) => (cpu.is_intel(), matches!(cpu, CpuId::Arm(_))),
        // Only Intel's driver has a `pc` field.
        None => (
            machine
                .formats(pmu)
                .iter()
                .any(|format| format.name == "pc"),
            pmu.name.starts_with("arm"),
        ),
    };
    let code = match (encoding.kind, encoding.config as u32) {
        (generic::TYPE_HARDWARE, 0) => {
            if arm {
                0x11
            } else {
                0x3c
            }
        }
        (generic::TYPE_HARDWARE, 1) => 0xc0,
        (generic::TYPE_HARDWARE, 9) => 0x300,
        (generic::TYPE_HARDWARE | generic::TYPE_CACHE, _) => return Some(Counter::Programmable),
        _ => encoding.config,
    };
    const ANY_THREAD: u64 = 1 << 21;
    Some(match code & !ANY_THREAD {
        0x11 if arm => Counter::Fixed("the cycle counter"),
        0xc0 | 0x100 if intel => Counter::Fixed("counter 0"),
        0x3c if intel => Counter::Fixed("counter 1"),
        0x300 if intel => Counter::Fixed("counter 2"),
        SLOTS if intel => Counter::Slots,
        code if intel && is_share_of_slots(code) => Counter::ShareOfSlots,
        _ => Counter::Programmable,
    })
}

/// The fields of a core PMU that sysfs does not describe.
pub fn usual_formats(cpu: Option<&CpuId>) -> Vec<Format> {
    const X86: &str = "umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31";
    const INTEL: &str = "event=config:0-7 umask=config:8-15,40-47 edge=config:18 pc=config:19 any=config:21 inv=config:23 cmask=config:24-31 \
        in_tx=config:32 in_tx_cp=config:33 eq=config:36 offcore_rsp=config1:0-63 ldlat=config1:0-15 frontend=config1:0-23";
    let layouts = match cpu {
        Some(CpuId::Arm(_)) => ["event=config:0-15", "long=config1:0 rdpmc=config1:1"],
        Some(cpu) if cpu.is_intel() => [INTEL, ""],
        _ => ["event=config:0-7,32-35", X86],
    };
    let fields = layouts
        .into_iter()
        .flat_map(str::split_whitespace)
        .filter_map(|field| field.split_once('='));
    fields
        .filter_map(|(name, layout)| Format::parse(name, layout))
        .collect()
}

//! The events that have one id on every machine: hardware, cache, software, and pmutrace's own.

use super::Source;

pub const TYPE_HARDWARE: u32 = 0;
pub const TYPE_SOFTWARE: u32 = 1;
pub const TYPE_TRACEPOINT: u32 = 2;
pub const TYPE_CACHE: u32 = 3;
pub const TYPE_RAW: u32 = 4;
pub const TYPE_BREAKPOINT: u32 = 5;

/// The spellings of an event, and what it counts. Its id is its place in the table.
type Named = (&'static [&'static str], &'static str);

#[rustfmt::skip]
pub const HARDWARE: &[Named] = &[
    (&["cycles", "cpu-cycles"], "Core clock cycles while the CPU is not halted; their rate follows the CPU's frequency"),
    (&["instructions"], "Instructions that ran to completion (retired), without those on a mispredicted path"),
    (&["cache-references"], "Cache lookups: in the last level on Intel, the second on AMD, the first data level on Arm"),
    (&["cache-misses"], "Cache lookups that missed: in the last level on Intel, the second on AMD, the first data level on Arm"),
    (&["branches", "branch-instructions"], "Branch instructions that ran to completion"),
    (&["branch-misses"], "Branches whose direction or target was predicted wrongly"),
    (&["bus-cycles"], "Cycles of the bus or crystal clock while the CPU is not halted"),
    (&["stalled-cycles-frontend", "idle-cycles-frontend"], "Cycles in which fetch and decode supplied no work; it overlaps stalled-cycles-backend"),
    (&["stalled-cycles-backend", "idle-cycles-backend"], "Cycles in which execution waited for data or a unit; it overlaps stalled-cycles-frontend"),
    (&["ref-cycles"], "Cycles at a constant reference frequency while the CPU is not halted"),
];

#[rustfmt::skip]
pub const SOFTWARE: &[Named] = &[
    (&["cpu-clock"], "Time on a CPU, by the CPU's clock"),
    (&["task-clock"], "Time on a CPU, by the task's clock"),
    (&["page-faults", "faults"], "Page faults, minor and major"),
    (&["context-switches", "cs"], "Times that a task left a CPU, willingly or not"),
    (&["cpu-migrations", "migrations"], "Times that a task moved to another CPU"),
    (&["minor-faults"], "Page faults served from memory"),
    (&["major-faults"], "Page faults that waited for storage"),
    (&["alignment-faults"], "Unaligned accesses that the kernel fixed up; none on x86"),
    (&["emulation-faults"], "Instructions that the kernel emulated; none on x86"),
    (&["dummy"], "Nothing: a placeholder"),
    (&["bpf-output"], "Nothing: a channel for BPF programs to write to"),
    (&["cgroup-switches"], "Context switches to a task of another cgroup"),
];

#[rustfmt::skip]
pub const SCHEDULER: [(&str, Source, &str); 2] = [
    ("off-cpu", Source::OffCpu, "Time asleep or blocked, charged to the stack that blocked"),
    ("runqueue-wait", Source::RunqueueWait, "Time runnable but waiting for a CPU"),
];

#[rustfmt::skip]
const CACHES: &[Named] = &[
    (&["L1-dcache", "l1-d", "l1d", "l1-data"], "the first-level data cache"),
    (&["L1-icache", "l1-i", "l1i", "l1-instruction"], "the first-level instruction cache"),
    (&["LLC", "l2"], "the last-level cache"),
    (&["dTLB", "d-tlb", "data-tlb"], "the data TLB"),
    (&["iTLB", "i-tlb", "instruction-tlb"], "the instruction TLB"),
    (&["branch", "branches", "bpu", "btb", "bpc"], "the branch predictor"),
    (&["node"], "the local NUMA node's memory"),
];

#[rustfmt::skip]
const OPERATIONS: &[Named] = &[
    (&["load", "loads", "read"], "Reads"),
    (&["store", "stores", "write"], "Writes"),
    (&["prefetch", "prefetches", "speculative-read", "speculative-load"], "Prefetches"),
];

const RESULTS: &[Named] = &[
    (&["refs", "reference", "ops", "access"], "that reach"),
    (&["misses", "miss"], "that miss"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generic {
    pub kind: u32,
    pub config: u64,
    pub description: String,
}

pub fn software(name: &str) -> Option<Generic> {
    by_name(SOFTWARE, TYPE_SOFTWARE, name)
}

/// A hardware or cache event. `branches` and `branch-misses` are the former.
pub fn hardware(name: &str) -> Option<Generic> {
    by_name(HARDWARE, TYPE_HARDWARE, name).or_else(|| cache(name))
}

/// The usual spelling of each cache event that some CPU could have.
pub fn cache_names() -> impl Iterator<Item = String> {
    const OPERATIONS_OF_CACHE: [&[usize]; 7] = [
        &[0, 1, 2],
        &[0, 2],
        &[0, 1, 2],
        &[0, 1, 2],
        &[0],
        &[0],
        &[0, 1, 2],
    ];
    CACHES
        .iter()
        .zip(OPERATIONS_OF_CACHE)
        .flat_map(|((cache, _), operations)| {
            operations.iter().flat_map(|&operation| {
                let (cache, spellings) = (cache[0], OPERATIONS[operation].0);
                [
                    format!("{cache}-{}", spellings[1]),
                    format!("{cache}-{}-misses", spellings[0]),
                ]
            })
        })
}

fn by_name(table: &[Named], kind: u32, name: &str) -> Option<Generic> {
    let (id, _) = leading(table, name).filter(|(_, rest)| rest.is_none())?;
    let description = table[id].1.to_owned();
    Some(Generic {
        kind,
        config: id as u64,
        description,
    })
}

/// `CACHE[-OP][-RESULT]`. perf takes the last two in either order.
fn cache(name: &str) -> Option<Generic> {
    let (cache, mut rest) = leading(CACHES, name)?;
    let (mut operation, mut result) = (None, None);
    while let Some(text) = rest {
        let (slot, (id, after)) = match leading(OPERATIONS, text) {
            Some(found) => (&mut operation, found),
            None => (&mut result, leading(RESULTS, text)?),
        };
        if slot.replace(id).is_some() {
            return None;
        }
        rest = after;
    }
    let (operation, result) = (operation.unwrap_or(0), result.unwrap_or(0));
    Some(Generic {
        kind: TYPE_CACHE,
        config: (cache | operation << 8 | result << 16) as u64,
        description: [OPERATIONS[operation].1, RESULTS[result].1, CACHES[cache].1].join(" "),
    })
}

/// The id of the entry that `text` begins with, and what follows its dash.
fn leading<'a>(table: &[Named], text: &'a str) -> Option<(usize, Option<&'a str>)> {
    table.iter().enumerate().find_map(|(id, (spellings, _))| {
        spellings.iter().find_map(|spelling| {
            let (head, rest) = text.split_at_checked(spelling.len())?;
            let ends = rest.is_empty() || rest.starts_with('-');
            (ends && head.eq_ignore_ascii_case(spelling)).then(|| (id, rest.strip_prefix('-')))
        })
    })
}

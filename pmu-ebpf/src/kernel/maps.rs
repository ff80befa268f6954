//! The maps. The loader sets their sizes, from the question and the machine.
#![allow(
    clippy::mut_from_ref,
    reason = "a map is a handle, and its values are the kernel's"
)]

use core::ptr::{from_ref, null, null_mut};

use aya_ebpf::{
    bindings::{
        BPF_F_MMAPABLE, BPF_LOCAL_STORAGE_GET_F_CREATE, BPF_NOEXIST,
        bpf_map_type::BPF_MAP_TYPE_TASK_STORAGE,
    },
    helpers::generated as raw,
    macros::{btf_map, map},
    maps::{Array, HashMap, PerfEventByteArray, RingBuf},
};
use pmu_common::{
    CGROUP_PATH_BYTES, Cell, MAX_COUNTERS, MAX_TARGETS, Reading, Slot, Tally, TallyKey,
};

use super::Task;
use crate::{
    scratch::Scratch,
    state::{Call, Calls, Cpu, GoCallKey, Pace, Waits},
};

#[map]
pub static RECORDS: PerfEventByteArray = PerfEventByteArray::new(0);
/// One perf event for each counter and CPU.
#[map]
pub static COUNTERS: PerfEventByteArray = PerfEventByteArray::new(0);
#[map]
pub static DOORBELL: RingBuf = RingBuf::with_byte_size(0, 0);

#[map]
pub static CPUS: Array<Cpu> = Array::with_max_entries(1, 0);
/// Never mapped, but only an array that can be is aligned.
#[map]
pub static SCRATCH: Array<Scratch> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static PACES: Array<Pace> = Array::with_max_entries(1, 0);
#[map]
pub static SENT: Array<[u64; 4]> = Array::with_max_entries(1, 0);

/// Its values are cut down to the counters in use.
#[map]
pub static READINGS: Array<Cell<Slot, [Reading; MAX_COUNTERS]>> =
    Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static TALLIES: Array<Cell<TallyKey, Tally>> = Array::with_max_entries(1, BPF_F_MMAPABLE);
#[map]
pub static GO_CALLS: HashMap<GoCallKey, Call> = HashMap::with_max_entries(1, 0);
/// The index in `target_cgroups` of each path.
#[map]
pub static TARGET_PATHS: HashMap<[u64; CGROUP_PATH_BYTES / 8], u32> =
    HashMap::with_max_entries(MAX_TARGETS as u32, 0);

#[btf_map]
pub static MEMBERS: TaskStorage<u64> = TaskStorage::new();
#[btf_map]
pub static WAITS: TaskStorage<Waits> = TaskStorage::new();
#[btf_map]
pub static CALLS: TaskStorage<Calls> = TaskStorage::new();

/// A map whose values are changed in place.
pub trait Entries<K, V> {
    #[inline(always)]
    fn entry(&'static self, key: &K) -> Option<&'static mut V>
    where
        Self: Sized,
    {
        // SAFETY: the value outlives the program. What CPUs share, they change atomically.
        unsafe {
            raw::bpf_map_lookup_elem(from_ref(self).cast_mut().cast(), from_ref(key).cast())
                .cast::<V>()
                .as_mut()
        }
    }
}

impl<V> Entries<u32, V> for Array<V> {}
impl<K, V> Entries<K, V> for HashMap<K, V> {}

/// Fails when the key is there already, or the map is full.
#[inline(always)]
pub fn insert_new<K, V>(map: &HashMap<K, V>, key: &K, value: &V) -> bool {
    map.insert(key, value, BPF_NOEXIST.into()).is_ok()
}

/// A value for each task, which the kernel frees with the task. The fields spell its definition in BTF.
#[repr(C)]
pub struct TaskStorage<T> {
    r#type: *const [i32; BPF_MAP_TYPE_TASK_STORAGE as usize],
    /// `BPF_F_NO_PREALLOC`.
    map_flags: *const [i32; 1],
    key: *const i32,
    value: *const T,
}

// SAFETY: the pointers are never followed.
unsafe impl<T> Sync for TaskStorage<T> {}

impl<T> TaskStorage<T> {
    const fn new() -> Self {
        Self {
            r#type: null(),
            map_flags: null(),
            key: null(),
            value: null(),
        }
    }

    #[inline(always)]
    pub fn of(&'static self, task: Task) -> Option<&'static mut T> {
        if task.has_storage() {
            self.lookup(task, 0)
        } else {
            None
        }
    }

    /// Allocates, which can deadlock while the scheduler's locks are held.
    #[inline(always)]
    pub fn create(&'static self, task: Task) -> Option<&'static mut T> {
        self.lookup(task, BPF_LOCAL_STORAGE_GET_F_CREATE.into())
    }

    #[inline(always)]
    fn lookup(&'static self, task: Task, flags: u64) -> Option<&'static mut T> {
        let map = from_ref(self).cast_mut().cast();
        // SAFETY: the verifier checks that this is a live task, and the value outlives the program.
        unsafe {
            raw::bpf_task_storage_get(map, task.0.as_ptr().cast(), null_mut(), flags)
                .cast::<T>()
                .as_mut()
        }
    }
}

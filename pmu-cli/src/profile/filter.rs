//! Narrowing a profile. Totals are those of what is left.

use std::ops::Range;

use regex::Regex;

use super::{merge, *};

/// The kernel cuts a task's name to this many bytes.
const COMM_BYTES: usize = 15;
/// What is left of a kernel thread's stack without its kernel frames.
const KERNEL: &str = "[kernel]";
const ESTIMATED: &str =
    "A filter chose among the samples, so the totals are their share of what was counted.";

/// An empty list keeps everything; otherwise any one item must match.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Names of threads or processes.
    pub comms: Vec<String>,
    pub pids: Vec<u32>,
    /// Paths, each with all below it.
    pub cgroups: Vec<String>,
    pub focus: Vec<Regex>,
    pub ignore: Vec<Regex>,
    /// Charge kernel frames to their user caller.
    pub user_stacks: bool,
}

impl Filter {
    /// What must be counted for the filtered totals to be exact.
    pub fn grouping(&self) -> Grouping {
        let thread = !self.comms.is_empty();
        Grouping {
            cgroup: !self.cgroups.is_empty(),
            process: thread || !self.pids.is_empty(),
            thread,
            stack: !self.focus.is_empty() || !self.ignore.is_empty(),
            ..Grouping::default()
        }
    }

    pub fn apply(&self, profile: &mut Profile) {
        let needs = self.grouping();
        if needs != Grouping::default() {
            if needs.is_sampled(profile.counted) && !profile.estimated {
                profile.estimated = true;
                profile.notes.push(ESTIMATED.to_owned());
            }
            let slices = profile.slices.iter_mut();
            let slices = slices.flat_map(|slice| &mut slice.events);
            for event in profile.events.iter_mut().chain(slices) {
                event.idle = None;
                // No task or stack is its cause, so its part in what is left is unknown.
                if event.uncore {
                    event.running = 0.0;
                }
            }
        }
        if needs.cgroup {
            let roots = &profile.cgroup_roots;
            let inside =
                |inner: &String, outer: &[String]| outer.iter().any(|it| is_within(inner, it));
            let asked = self
                .cgroups
                .iter()
                .filter(|it| roots.is_empty() || inside(it, roots));
            let measured = roots.iter().filter(|it| inside(it, &self.cgroups));
            profile.cgroup_roots = asked.chain(measured).cloned().collect();
        }
        if needs.cgroup || needs.process {
            profile.map_owners(|owner| self.keeps_owner(&owner).then_some(owner));
        }
        if !self.focus.is_empty() {
            keep_stacks(profile, &self.focus, true);
        }
        if !self.ignore.is_empty() {
            keep_stacks(profile, &self.ignore, false);
        }
        if self.user_stacks {
            drop_kernel_frames(profile);
        }
    }

    fn keeps_owner(&self, owner: &Owner) -> bool {
        fn any<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
            list.is_empty() || list.iter().any(matches)
        }
        let process = owner.process.as_deref();
        let thread_name = owner.thread.as_ref().map(|thread| &*thread.comm);
        let names = [thread_name, process.map(|process| &*process.comm)];
        let path = owner.cgroup.as_ref().map(|cgroup| &cgroup.path);
        any(&self.pids, |&pid| process.is_some_and(|it| it.pid == pid))
            && any(&self.cgroups, |root| {
                path.is_some_and(|it| is_within(it, root))
            })
            && any(&self.comms, |comm| {
                let cut = &comm[..comm.floor_char_boundary(COMM_BYTES)];
                names.contains(&Some(comm)) || names.contains(&Some(cut))
            })
    }
}

/// For each frame, whether any of `patterns` matches its name.
pub(super) fn matching_frames(profile: &Profile, patterns: &[Regex]) -> Vec<bool> {
    let matches = |frame: &Frame| patterns.iter().any(|it| it.is_match(&frame.name));
    profile.frames.iter().map(matches).collect()
}

fn keep_stacks(profile: &mut Profile, patterns: &[Regex], keep_matches: bool) {
    let frames = matching_frames(profile, patterns);
    let stacks: Vec<bool> = (profile.stacks.iter())
        .map(|stack| stack.iter().any(|&frame| frames[frame as usize]))
        .collect();
    (profile.entries)
        .retain(|entry| entry.stack.is_some_and(|stack| stacks[stack as usize]) == keep_matches);
}

fn drop_kernel_frames(profile: &mut Profile) {
    let kernel = Frame {
        name: KERNEL.into(),
        ..Frame::default()
    };
    let kernel = intern(&mut profile.frames, kernel);
    let is_user: Vec<bool> = profile.frames.iter().map(|it| !it.kernel).collect();
    profile.map_stacks(|stack| {
        let user = stack.iter().copied().filter(|&it| is_user[it as usize]);
        Some(user.collect::<Box<[_]>>())
            .filter(|user| !user.is_empty())
            .unwrap_or_else(|| [kernel].into())
    });
}

impl Profile {
    pub fn map_stacks(&mut self, mut map: impl FnMut(&[FrameId]) -> Box<[FrameId]>) {
        let ids: Vec<StackId> = (std::mem::take(&mut self.stacks).iter())
            .map(|stack| intern(&mut self.stacks, map(stack)))
            .collect();
        for entry in &mut self.entries {
            entry.stack = entry.stack.map(|stack| ids[stack as usize]);
        }
    }

    /// Keeps the events at `columns`, in that order.
    pub fn keep_events(&mut self, columns: &[usize]) {
        fn pick<T: Clone, List: FromIterator<T>>(items: &[T], columns: &[usize]) -> List {
            columns.iter().map(|&at| items[at].clone()).collect()
        }
        if columns.iter().copied().eq(0..self.events.len()) {
            return;
        }
        self.events = pick(&self.events, columns);
        self.entries.retain_mut(|entry| {
            entry.values = pick(&entry.values, columns);
            entry.values.iter().any(|&value| value != Value::default())
        });
        for span in &mut self.spans {
            span.per_call = pick(&span.per_call, columns);
        }
        let names: Table<&String> = self.events.iter().map(|event| &event.name).collect();
        for slice in &mut self.slices {
            slice.events.retain(|event| names.contains(&event.name));
        }
    }

    /// Keeps the slices whose middle lies in `window`, in nanoseconds since the Unix epoch.
    pub fn keep_time(&mut self, window: Range<i64>) {
        let mut ids = Vec::new();
        for slice in std::mem::take(&mut self.slices) {
            let middle = slice
                .start_ns
                .saturating_add_unsigned(slice.duration_ns / 2);
            let kept = window.contains(&middle);
            ids.push(kept.then_some(self.slices.len() as u32));
            self.slices.extend(kept.then_some(slice));
        }
        self.map_owners(|owner| {
            let slice = Some(ids[owner.slice? as usize]?);
            Some(Owner { slice, ..owner })
        });

        let mut events = Vec::new();
        self.duration_ns = 0;
        self.lost.values_mut().for_each(|count| *count = 0);
        for slice in &self.slices {
            let durations = [self.duration_ns, slice.duration_ns];
            merge::merge_events(&mut events, &slice.events, durations);
            merge::merge_losses(&mut self.lost, &slice.lost);
            self.duration_ns = self.duration_ns.saturating_add(slice.duration_ns);
        }
        for event in &mut self.events {
            match events.iter().find(|kept| kept.name == event.name) {
                Some(kept) => event.clone_from(kept),
                None => event.running = 0.0,
            }
        }
        let starts = self.slices.iter().map(|slice| slice.start_ns);
        self.start_ns = starts.min().unwrap_or(self.start_ns);
    }
}

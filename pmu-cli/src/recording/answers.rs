//! Which questions a file can answer.

use crate::profile::{Filter, Frame, Grouping, Owner, Profile, View};

/// What `profile` would need to answer, and how to get it.
pub fn lack(profile: &Profile, view: &View, filter: &Filter, timed: bool) -> Option<&'static str> {
    let mut needs = view.grouping().union(filter.grouping());
    // A name is found among processes where a file has no threads.
    needs.thread = view.task;
    // Each of pmutrace's samples has these three, counted or not.
    let is_own = profile.counted.stack && !profile.command_line.is_empty();
    let any = |has: fn(&Owner) -> bool| is_own || profile.owners.iter().any(has);
    let has = profile.counted.union(Grouping {
        cgroup: any(|owner| owner.cgroup.is_some()),
        process: any(|owner| owner.process.is_some() || owner.thread.is_some()),
        thread: any(|owner| owner.thread.is_some()),
        ..Grouping::default()
    });
    let frames_lack =
        |has: fn(&Frame) -> bool| !profile.stacks.is_empty() && !profile.frames.iter().any(has);
    let lacks = [
        (
            needs.cgroup && !has.cgroup,
            "cgroups: record with pmutrace -o FILE.pb.gz",
        ),
        (
            needs.process && !has.process,
            "processes: record with pmutrace -o FILE.pb.gz",
        ),
        (
            needs.thread && !has.thread,
            "threads: record with pmutrace -o FILE.pb.gz",
        ),
        (needs.cpu && !has.cpu, "CPUs: record with --by-cpu"),
        (
            needs.preemptor && !has.preemptor,
            "preemptors: record with --by-preemptor",
        ),
        (
            timed && profile.slices.is_empty(),
            "times: record with --interval",
        ),
        (
            view.line && frames_lack(|it| it.line > 0),
            "source lines: record a program with debug information",
        ),
        (
            view.module && frames_lack(|it| it.module.is_some()),
            "modules: record with pmutrace -o FILE.pb.gz",
        ),
    ];
    lacks
        .into_iter()
        .find_map(|(lacks, what)| lacks.then_some(what))
}

//! An owner as pprof's string labels. An empty value is left out, as pprof requires.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use anyhow::{Result, ensure};

use crate::profile::{Cgroup, Owner, Preemptor, Process, Thread};

pub type Labels<'a> = BTreeMap<Cow<'a, str>, Cow<'a, str>>;

pub const INTERVAL: &str = "interval";

/// `PATH_MAX`. The cgroup tree has a row for each part of a path.
const LONGEST_CGROUP: usize = 4096;

pub fn of(owner: &Owner) -> Labels<'static> {
    let mut labels = Labels::new();
    let mut add = |key: &'static str, value: Option<String>| {
        labels.extend((value.filter(|it| !it.is_empty())).map(|it| (key.into(), it.into())));
    };
    if let Some(cgroup) = &owner.cgroup {
        add("cgroup", Some(cgroup.path.clone()));
        add("unit", cgroup.unit.clone());
        add("container", cgroup.container.clone());
        add("pod", cgroup.pod.clone());
        add("namespace", cgroup.namespace.clone());
    }
    if let Some(process) = &owner.process {
        add("pid", Some(process.pid.to_string()));
        add("started_ns", Some(process.started_ns.to_string()));
        add("comm", Some(process.comm.clone()));
        add("cmdline", Some(process.cmdline.clone()));
    }
    if let Some(thread) = &owner.thread {
        add("tid", Some(thread.tid.to_string()));
        add("thread", Some(thread.comm.to_string()));
    }
    add("cpu", owner.cpu.map(|cpu| cpu.to_string()));
    if let Some(Preemptor { path, name }) = &owner.preemptor {
        add("preemptor", Some(path.to_string()));
        add("preemptor_name", name.as_deref().map(str::to_owned));
    }
    add("span", owner.span.as_deref().map(str::to_owned));
    add(INTERVAL, owner.slice.map(|slice| slice.to_string()));
    labels
}

/// Labels that pmutrace does not know are ignored, and so is an interval past `slices`.
pub fn owner(labels: &Labels, slices: usize) -> Result<Owner> {
    let text = |key| labels.get(key).map(|value| value.to_string());
    let number = |key| labels.get(key).and_then(|value| value.parse::<u32>().ok());
    let path = text("cgroup");
    ensure!(
        path.as_ref().is_none_or(|it| it.len() <= LONGEST_CGROUP),
        "a cgroup's path is longer than {LONGEST_CGROUP} bytes"
    );
    let cgroup = path.map(|path| Cgroup {
        path,
        unit: text("unit"),
        container: text("container"),
        pod: text("pod"),
        namespace: text("namespace"),
    });
    let has_any = |keys: [&str; 2]| keys.iter().any(|&key| labels.contains_key(key));
    let process = has_any(["pid", "comm"]).then(|| Process {
        pid: number("pid").unwrap_or(0),
        started_ns: text("started_ns")
            .and_then(|it| it.parse().ok())
            .unwrap_or(0),
        comm: text("comm").unwrap_or_default(),
        cmdline: text("cmdline").unwrap_or_default(),
    });
    let thread = has_any(["tid", "thread"]).then(|| Thread {
        tid: number("tid").unwrap_or(0),
        comm: text("thread").unwrap_or_default().into(),
    });
    Ok(Owner {
        cgroup: cgroup.map(Arc::new),
        process: process.map(Arc::new),
        thread,
        cpu: number("cpu"),
        preemptor: text("preemptor").map(|path| Preemptor {
            path: path.into(),
            name: text("preemptor_name").map(Arc::from),
        }),
        span: text("span").map(Arc::from),
        slice: labels.get(INTERVAL).and_then(|it| slice(it, slices)),
    })
}

pub fn slice(text: &str, slices: usize) -> Option<u32> {
    text.parse().ok().filter(|&slice| (slice as usize) < slices)
}

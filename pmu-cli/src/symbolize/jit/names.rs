//! The names of every process's generated code, and advice for the runtimes that gave none.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use foldhash::HashMap;

use super::{
    jitdump, perf_map,
    ranges::{Followed, Parser},
};
use crate::{
    elf::Source,
    profile::{Frame, Module},
    unwind::{Jit, Runtime},
};

/// The module of generated code, and its name where it has no other.
const JIT: &str = "[jit]";

#[derive(Default)]
pub struct JitNames {
    processes: HashMap<u64, Process>,
    /// Since `begin`: for each runtime, a process that wrote no names.
    nameless: BTreeMap<Runtime, u32>,
    without_frame_pointers: Option<u32>,
}

struct Process {
    jit: Weak<Jit>,
    module: Arc<Module>,
    files: [Option<Followed>; 2],
    is_fresh: bool,
}

impl JitNames {
    /// Starts a report, for which the files are read on.
    pub fn begin(&mut self) {
        (self.nameless, self.without_frame_pointers) = Default::default();
        self.processes.retain(|_, process| {
            process.is_fresh = false;
            process.jit.strong_count() > 0
        });
    }

    pub fn name(&mut self, jit: &Arc<Jit>, address: u64) -> Frame {
        let process = self.processes.entry(jit.id).or_insert_with(|| Process {
            jit: Arc::downgrade(jit),
            module: Arc::new(Module {
                path: JIT.into(),
                build_id: String::new(),
            }),
            files: [None, None],
            is_fresh: false,
        });
        if !std::mem::replace(&mut process.is_fresh, true) {
            follow(&mut process.files[0], jit.dump(), jitdump::read);
            follow(&mut process.files[1], jit.perf_map(), perf_map::read);
            if process.files.iter().all(Option::is_none) {
                self.nameless.insert(jit.runtime, jit.pid);
            }
            if jit.runtime == Runtime::JavaWithoutFramePointers {
                self.without_frame_pointers = Some(jit.pid);
            }
        }
        let name = process
            .files
            .iter()
            .flatten()
            .find_map(|file| file.name(address));
        Frame {
            name: name.map_or_else(|| JIT.into(), |name| without_tier(&name).into()),
            module: Some(Arc::clone(&process.module)),
            ..Frame::default()
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let nameless = self.nameless.iter().map(|(runtime, pid)| match runtime {
            Runtime::Node => format!(
                "JavaScript frames of pid {pid} have no names. Start it with \
                 NODE_OPTIONS=\"--perf-basic-prof-only-functions --interpreted-frames-native-stack\"."
            ),
            Runtime::Java | Runtime::JavaWithoutFramePointers => format!(
                "Java frames of pid {pid} have no names. Run `jcmd {pid} Compiler.perfmap` while \
                 measuring, or start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit."
            ),
            Runtime::Python | Runtime::Other => format!(
                "Generated code of pid {pid} has no names. Turn on its runtime's perf map \
                 (/tmp/perf-PID.map) or jitdump file."
            ),
        });
        let unfollowed = self.without_frame_pointers.map(|pid| {
            format!(
                "Java stacks of pid {pid} end at their first Java frame. \
                 Start it with -XX:+PreserveFramePointer."
            )
        });
        nameless.chain(unfollowed).collect()
    }
}

fn follow(followed: &mut Option<Followed>, file: Option<Source>, parser: Parser) {
    let Some(file) = file else { return };
    let same = followed.take().filter(|followed| followed.file.is(&file));
    followed
        .insert(same.unwrap_or_else(|| Followed::new(file, parser)))
        .catch_up();
}

/// V8 compiles a function several times, and marks each tier: `JS:~f`, `JS:^f`, `JS:*f`.
fn without_tier(name: &str) -> String {
    match name.split_once(':') {
        Some((
            "JS" | "LazyCompile" | "Function" | "InterpretedFunction" | "Script" | "Eval",
            rest,
        )) => {
            let rest = rest.trim_start_matches(['~', '^', '+', '*', '\'']);
            let anonymous = if rest.starts_with(' ') {
                "(anonymous)"
            } else {
                ""
            };
            format!("JS:{anonymous}{rest}")
        }
        _ => name.into(),
    }
}

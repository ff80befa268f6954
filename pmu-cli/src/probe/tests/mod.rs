//! Small programs whose right sites are known: assembly marks them with labels.

mod arm64;
mod lookup;
mod x86;

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use object::{Object, ObjectSymbol};
use tempfile::TempDir;

use super::{Exit, binary::Binary};
use crate::elf::{Found, damage};

/// `fn NAME` … `end NAME` is a function, and `at KIND` marks the next instruction.
const MACROS: &str = r"
    .macro fn name; .type \name, %function; \name:; .cfi_startproc; .endm
    .macro end name; .cfi_endproc; .size \name, . - \name; .endm
    .macro at kind; \kind\().\@:; .endm
    .text
";

struct Built {
    path: PathBuf,
    _directory: TempDir,
}

/// Runs `command`, which compiles `file` to `out`.
fn build(command: &str, file: &str, source: &str) -> Built {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join(file), source).unwrap();
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", command])
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{command}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Built {
        path: directory.path().join("out"),
        _directory: directory,
    }
}

fn assemble(machine: &str, source: &str) -> Built {
    let command = format!("{machine}-linux-gnu-gcc -shared -nostdlib -o out f.s");
    build(&command, "f.s", &format!("{MACROS}{source}\n"))
}

impl Built {
    /// The symbols' names and file offsets.
    fn symbols(&self) -> Vec<(String, u64)> {
        let data = fs::read(&self.path).unwrap();
        let file = Found::at(&self.path).unwrap().elf().unwrap();
        let binary = Binary::parse(&self.path, file.into(), &data).unwrap();
        let symbols = binary.elf.symbols().filter_map(|symbol| {
            Some((
                symbol.name().ok()?.to_owned(),
                binary.offset(symbol.address()).ok()?,
            ))
        });
        symbols.collect()
    }

    /// The sites of `f` are the marked ones, and no others.
    #[track_caller]
    fn assert_sites_as_marked(&self) {
        let marks = self.symbols().into_iter().filter_map(|(name, offset)| {
            let (kind, number) = name.split_once('.')?;
            number
                .parse::<u32>()
                .ok()
                .map(|_| (offset, kind.to_owned()))
        });
        let marked: BTreeSet<_> = marks.collect();
        let function = super::function(&self.path, "f").unwrap();
        let mut found = BTreeSet::new();
        for site in &function.sites {
            let exit = site.exit.map(|exit| match exit {
                Exit::Return => "return",
                Exit::Restart => "restart",
                Exit::Away => "away",
            });
            let kinds = site.enters.then_some("entry").into_iter().chain(exit);
            found.extend(kinds.map(|kind| (site.offset, kind.to_owned())));
        }
        found.extend(
            function
                .watched_returns
                .iter()
                .map(|&offset| (offset, "watched".to_owned())),
        );
        assert_eq!(found, marked);
    }

    /// Has `check` look at the file again and again, each time with other damage.
    fn damage(&self, check: impl Fn()) {
        for bytes in damage::copies(&fs::read(&self.path).unwrap(), 300, true) {
            fs::write(&self.path, bytes).unwrap();
            check();
        }
    }

    fn assert_damage_leaves_an_entry_or_an_error(&self) {
        self.damage(|| {
            if let Ok(function) = super::function(&self.path, "f") {
                assert!(function.sites.iter().any(|site| site.enters));
            }
        });
    }

    #[track_caller]
    fn assert_refused(&self, symbol: &str, reason: &str) {
        let error = super::function(&self.path, symbol).unwrap_err();
        assert!(format!("{error:#}").contains(reason), "{error:#}");
        assert_eq!(crate::error::exit_code(&error), 2.into());
    }
}

//! Finds the functions that a name stands for, as a user would type it.

use std::{borrow::Cow, collections::BTreeSet};

use anyhow::Result;
use object::{Object, ObjectSymbol, SymbolKind};

use super::{
    program::Program,
    symbols::{MOVED_OUT, Symbol},
};
use crate::{
    bad_input,
    symbolize::{demangle, demangle_with_parameters},
};

/// What compilers append to a copy that callers use in place of the function. `.cold` and `.part`
/// are pieces of one, and are not among them.
const COPIES: [&str; 5] = ["constprop", "isra", "llvm", "lto_priv", "__uniq"];
const SUGGESTIONS: usize = 3;

/// The addresses at which they start.
pub fn find(program: &Program, wanted: &str) -> Result<BTreeSet<u64>> {
    let wanted = wanted.trim();
    let (name, version) = match wanted.split_once('@') {
        Some((name, version)) => (name, Some(version.trim_start_matches('@'))),
        None => (wanted, None),
    };
    let all = || {
        (program.symbols.iter())
            .filter(|symbol| version.is_none() || symbol.version.as_deref() == version)
    };
    let mut found: Vec<_> = all()
        .filter(|symbol| symbol.name == name || original(&symbol.name) == name)
        .collect();
    if found.is_empty() {
        found.extend(all().filter(|symbol| is_spelled(&symbol.name, name)));
    }
    if found.iter().any(|symbol| !symbol.superseded) {
        found.retain(|symbol| !symbol.superseded);
    }
    if found.is_empty() {
        return Err(missing(program, wanted, name));
    }
    let mut starts = BTreeSet::new();
    for symbol in found {
        match symbol.ifunc {
            true => starts.extend(implementations(program, symbol)?),
            false => starts.extend([symbol.range.start]),
        }
    }
    Ok(starts)
}

/// `name` without the marks of a copy, such as `.constprop.0.isra.0`.
fn original(name: &str) -> &str {
    let mut rest = name;
    while let Some((stem, kind)) = rest
        .rsplit_once('.')
        .filter(|(_, number)| number.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(|(stem, _)| stem.rsplit_once('.'))
        && COPIES.contains(&kind)
    {
        rest = stem;
    }
    rest
}

/// The demangled name may be typed with or without its parameters and type arguments.
fn is_spelled(mangled: &str, typed: &str) -> bool {
    // Demangling is slow, and a mangled name holds its last identifier as it is.
    let short = without_arguments(typed);
    let mut words = short.rsplit(|c: char| !c.is_alphanumeric() && c != '_');
    let identifier = words
        .next()
        .filter(|word| !word.is_empty() && !short.contains("operator"));
    let mangled = original(mangled);
    if !mangled.contains(identifier.unwrap_or("")) || is_piece(mangled) {
        return false;
    }
    let squeezed = |name: &str| name.replace(' ', "");
    let shown = demangle(mangled);
    let spellings = [
        &*shown,
        &demangle_with_parameters(mangled),
        &without_arguments(&shown),
    ];
    spellings
        .iter()
        .any(|spelling| squeezed(spelling) == squeezed(typed))
}

fn is_moved_out(name: &str) -> bool {
    MOVED_OUT.iter().any(|mark| name.contains(mark))
}

/// Shown under the function's name, but its calls are not the function's.
fn is_piece(name: &str) -> bool {
    is_moved_out(name) || name.contains(".part.") || name.ends_with(".abi0")
}

/// `Cart::add` for `Cart<int>::add(int)` and for Rust's `<Cart>::add`, `main.Sum` for `main.Sum[...]`.
fn without_arguments(name: &str) -> String {
    let name = match name
        .strip_prefix('<')
        .and_then(|rest| rest.rsplit_once(">::"))
    {
        Some((kind, method)) if !kind.contains(" as ") => format!("{kind}::{method}"),
        _ => name.to_owned(),
    };
    let mut depth = 0_usize;
    let outside = name.chars().filter(|&c| {
        let was_outside = depth == 0;
        match c {
            '<' | '[' | '(' => depth += 1,
            '>' | ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    });
    let outside: String = outside.collect();
    outside
        .trim_end_matches(" const")
        .trim_end_matches("::")
        .to_owned()
}

/// The functions whose addresses an IFUNC's code mentions. Only the one that it picks ever runs.
fn implementations(program: &Program, ifunc: &Symbol) -> Result<BTreeSet<u64>> {
    let chooser = program.body_at(ifunc.range.start)?;
    let references = chooser
        .instructions
        .iter()
        .filter_map(|instruction| instruction.reference);
    let is_function = |&address: &u64| {
        program
            .function_at(address)
            .is_some_and(|range| range.start == address)
    };
    let starts: BTreeSet<_> = references
        .filter_map(|address| {
            Some(address)
                .filter(is_function)
                .or_else(|| program.linked(address))
        })
        .filter(is_function)
        .collect();
    if starts.is_empty() {
        return Err(bad_input!(
            "`{}` is an IFUNC: the code that runs is picked when {} is loaded, and is not found in it; probe a caller",
            ifunc.name,
            program.binary.path.display()
        ));
    }
    Ok(starts)
}

fn missing(program: &Program, wanted: &str, name: &str) -> anyhow::Error {
    let elf = &program.binary.elf;
    let mut symbols = elf.dynamic_symbols().chain(elf.symbols());
    let other = symbols.find(|symbol| symbol.name() == Ok(name));
    let versions = (program.symbols.iter().filter(|symbol| symbol.name == name))
        .filter_map(|symbol| Some(format!("{name}@{}", symbol.version.as_ref()?)));
    let versions: Vec<_> = versions.collect();
    let similar = match versions.is_empty() {
        true => closest(
            program
                .symbols
                .iter()
                .filter(|symbol| !is_moved_out(&symbol.name))
                .map(|symbol| match is_piece(&symbol.name) {
                    true => symbol.name.clone(),
                    false => demangle(&symbol.name).to_string().into(),
                }),
            name,
        ),
        false => versions,
    };
    let advice = match other {
        Some(symbol) if symbol.is_undefined() => {
            "it takes that from a library; give the library instead".to_owned()
        }
        Some(symbol) if symbol.kind() == SymbolKind::Data => "that is a variable".to_owned(),
        Some(symbol) if symbol.kind() != SymbolKind::Text => {
            "that symbol is not marked as a function, so it may be data".to_owned()
        }
        _ if !similar.is_empty() => format!("did you mean {}?", alternatives(&similar)),
        _ if program.symbols.iter().all(|symbol| symbol.exported) => {
            "the file is stripped; install its debug symbols".to_owned()
        }
        _ => "it may have been inlined into its callers; probe one of those".to_owned(),
    };
    bad_input!(
        "{} has no function `{wanted}`: {advice}",
        program.binary.path.display()
    )
}

/// The few names that `typed` may be a misspelling or the last part of.
pub fn closest<'a>(names: impl Iterator<Item = Cow<'a, str>>, typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let allowed = 1 + typed.len() / 5;
    let distance = |name: &str| {
        let last = name.rsplit([':', '.']).next().unwrap_or(name);
        let first = name.split('.').next().unwrap_or(name);
        let near = [name, last, first]
            .into_iter()
            .filter(|part| part.len().abs_diff(typed.len()) <= allowed);
        let nearest = near
            .map(|part| strsim::osa_distance(&part.to_lowercase(), &typed))
            .min();
        nearest.filter(|&distance| distance <= allowed)
    };
    let ranked = names.filter_map(|name| Some((distance(&name)?, name.into_owned())));
    let ranked: BTreeSet<_> = ranked.collect();
    ranked
        .into_iter()
        .take(SUGGESTIONS)
        .map(|(_, name)| name)
        .collect()
}

pub fn alternatives(names: &[String]) -> String {
    let quoted = names
        .iter()
        .map(|name| format!("`{}`", name.escape_debug()));
    quoted.collect::<Vec<_>>().join(" or ")
}

//! Turns a symbol into the name that its author wrote.

use std::{fmt, sync::Arc};

/// Longer names are cut. A few bytes of a mangled name can stand for gigabytes.
const MAX_NAME_BYTES: usize = 4096;

/// What compilers append to the copies and pieces that they make of a function.
const SUFFIXES: [&str; 10] = [
    "cold",
    "warm",
    "part",
    "isra",
    "constprop",
    "lto_priv",
    "llvm",
    "localalias",
    "__uniq",
    "abi0",
];

/// Leaves out parameters, hashes and symbol versions, so that a function is one row.
pub fn demangle(symbol: &str) -> Arc<str> {
    spell(symbol, cpp_demangle::DemangleOptions::new().no_params())
}

/// Tells C++ overloads apart.
pub fn demangle_with_parameters(symbol: &str) -> Arc<str> {
    spell(symbol, cpp_demangle::DemangleOptions::new())
}

fn spell(symbol: &str, options: cpp_demangle::DemangleOptions) -> Arc<str> {
    let symbol = without_suffix(symbol);
    let mut name = Bounded::default();
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        // An error means that the name was cut.
        let _ = fmt::write(&mut name, format_args!("{rust:#}"));
    } else if symbol.starts_with("_Z")
        && let Ok(cpp) = cpp_demangle::Symbol::new(symbol)
    {
        let options = options.no_return_type();
        if cpp.structured_demangle(&mut name, &options).is_err()
            && name.0.len() < MAX_NAME_BYTES / 2
        {
            name.0.clear();
        }
    }
    bounded(if name.0.is_empty() { symbol } else { &name.0 })
}

pub fn bounded(name: &str) -> Arc<str> {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].into()
}

fn without_suffix(symbol: &str) -> &str {
    let symbol = symbol
        .split_once('@')
        .map_or(symbol, |(name, _version)| name);
    let mut dots = symbol
        .match_indices('.')
        .map(|(dot, _)| dot)
        .filter(|&dot| dot > 0);
    let is_suffix = |dot: &usize| {
        let mut words = symbol[dot + 1..].split('.');
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_hexdigit());
        words.next().is_some_and(|word| SUFFIXES.contains(&word))
            && words.all(|word| SUFFIXES.contains(&word) || is_number(word))
    };
    &symbol[..dots.find(is_suffix).unwrap_or(symbol.len())]
}

#[derive(Default)]
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        (self.0.len() <= MAX_NAME_BYTES)
            .then_some(())
            .ok_or(fmt::Error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elf::damage;

    #[test]
    fn a_damaged_symbol_gives_a_bounded_name() {
        for sound in [
            "_ZN4shop3sumIiEET_S1_.part.0@@V1",
            "_RNvCs1234_4shop4fill.llvm.1é",
        ] {
            for symbol in damage::texts(sound, 1000) {
                assert!(demangle_with_parameters(&symbol).len() <= MAX_NAME_BYTES);
            }
        }
    }

    #[test]
    fn names_are_as_written() {
        for (symbol, name) in [
            ("_ZN4shop4Cart3addEi", "shop::Cart::add"),
            ("_ZN4shop4Cart3addEi.cold", "shop::Cart::add"),
            ("_ZN4shop3sumIiEET_S1_", "shop::sum<int>"),
            ("_ZN4shop4fill17h0123456789abcdefE.llvm.123", "shop::fill"),
            ("_RNvCs1234_4shop4fill", "shop::fill"),
            ("parse.constprop.0.isra.0", "parse"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("main.part.run", "main.part.run"),
            ("f", "f"),
            ("_Znot_mangled", "_Znot_mangled"),
        ] {
            assert_eq!(&*demangle(symbol), name);
        }
    }
}

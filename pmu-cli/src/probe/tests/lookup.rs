use std::path::Path;

use super::{Built, build};
use crate::probe::{entries, usdt};

impl Built {
    /// `typed` finds the symbols with these names, and no others.
    #[track_caller]
    fn assert_finds(&self, typed: &str, names: &[&str]) {
        let symbols = self
            .symbols()
            .into_iter()
            .filter(|(name, _)| names.contains(&&**name));
        let mut expected: Vec<_> = symbols.map(|(_, offset)| offset).collect();
        expected.sort_unstable();
        assert_eq!(expected.len(), names.len(), "{:?}", self.symbols());
        assert_eq!(
            entries(&self.path, typed).unwrap().offsets,
            expected,
            "{typed}"
        );
    }
}

fn library(source: &str, after: &str) -> Built {
    build(
        &format!("cc -O1 -fcf-protection=none -shared -fPIC -o out f.c {after}"),
        "f.c",
        source,
    )
}

#[test]
fn names_are_mangled_or_not() {
    const ADD_INT: &str = "_ZN4shop4Cart3addEi";
    const ADD_TEXT: &str = "_ZN4shop4Cart3addEPKc";
    const TOTAL: &str = "_ZN4shop5totalIlEET_S1_";
    const RUST: &str = "_ZN4shop5serve17h0123456789abcdefE";
    let names = [
        ADD_INT,
        ADD_TEXT,
        TOTAL,
        RUST,
        "parse",
        "parse.constprop.0.isra.1",
        "parse.part.0",
        "parse.cold",
    ];
    let define = |(index, name)| {
        format!("int f{index}(void) asm(\"{name}\"); int f{index}(void) {{ return {index}; }}\n")
    };
    let built = library(
        &names.iter().enumerate().map(define).collect::<String>(),
        "",
    );
    built.assert_finds(ADD_INT, &[ADD_INT]);
    built.assert_finds("shop::Cart::add", &[ADD_INT, ADD_TEXT]);
    built.assert_finds("shop::Cart::add(char const *)", &[ADD_TEXT]);
    built.assert_finds("shop::total", &[TOTAL]);
    built.assert_finds("shop::total<long>", &[TOTAL]);
    built.assert_finds(" shop::serve ", &[RUST]);
    built.assert_finds("parse", &["parse", "parse.constprop.0.isra.1"]);
    built.assert_refused("serve", "did you mean `shop::serve`");
    built.assert_refused("Prase", "did you mean `parse`");
}

#[test]
fn a_missing_function_says_why() {
    let source = "int count; int puts(char *); static int hidden(void) { return puts(\"\"); } void *get(void) { return hidden; }";
    let built = library(source, "");
    built.assert_refused("count", "variable");
    built.assert_refused("puts", "from a library");
    built.assert_refused("elsewhere", "inlined");
    library(source, "-s").assert_refused("hidden", "stripped");
}

#[test]
fn a_plain_name_is_the_default_version() {
    let source = r#"int old(void) { return 1; } int new(void) { return 2; }
        asm(".symver old, f@V1; .symver new, f@@V2");"#;
    let command = "echo 'V1 {}; V2 {};' > v; cc -fcf-protection=none -shared -Wl,--version-script=v -o out f.c";
    let built = build(command, "f.c", source);
    built.assert_finds("f", &["new"]);
    built.assert_finds("f@@V2", &["new"]);
    built.assert_finds("f@V1", &["old"]);
    built.assert_refused("f@V3", "`f@V1`");
}

#[test]
fn an_ifunc_is_its_implementations() {
    let source = r#"int fast; static int a(void) { return 1; } static int b(void) { return 2; }
        static void *pick(void) { return fast ? a : b; } int f(void) __attribute__((ifunc("pick")));
        void *hook; static void *ask(void) { return hook; } int g(void) __attribute__((ifunc("ask")));"#;
    let built = library(source, "");
    built.assert_finds("f", &["a", "b"]);
    built.assert_refused("g", "IFUNC");
}

#[test]
fn files_go_by_short_names() {
    let libc = entries(Path::new("libc"), "getpid").unwrap();
    assert!(libc.path.ends_with("libc.so.6"));
    for name in ["c", "libc.so", "libc.so.6"] {
        assert_eq!(entries(Path::new(name), "getpid").unwrap().path, libc.path);
    }
    let error = |path: &str| {
        entries(Path::new(path), "no_such_function")
            .unwrap_err()
            .to_string()
    };
    assert!(error("sh").contains("/sh has no function"));
    assert!(error("no-such-program").contains("give its path"));
    assert!(error("/etc/passwd").contains("not a 64-bit ELF"));
    assert!(error("/").contains("not a file"));
    assert!(error("ldd").contains("script"));
}

#[test]
fn usdt_sites_and_semaphores_also_when_damaged() {
    let source = r#"#define _SDT_HAS_SEMAPHORES 1
        #include <sys/sdt.h>
        static short shop_order__start_semaphore __attribute__((used, section(".probes")));
        #define FIRE(label) asm volatile(#label ":"); DTRACE_PROBE(shop, order__start)
        void f(void) { FIRE(first); FIRE(second); }"#;
    let built = library(source, "");
    let offset = |name: &str| {
        built
            .symbols()
            .into_iter()
            .find(|symbol| symbol.0 == name)
            .unwrap()
            .1
    };
    let semaphore = Some(offset("shop_order__start_semaphore"));
    let expected = ["first", "second"].map(|label| crate::probe::UsdtSite {
        offset: offset(label),
        semaphore,
    });
    assert_eq!(
        usdt(&built.path, "shop", "order__start").unwrap().sites,
        expected
    );
    assert_eq!(
        usdt(&built.path, "", "order-start").unwrap().sites,
        expected
    );
    let error = usdt(&built.path, "shop", "order_start")
        .unwrap_err()
        .to_string();
    assert!(error.contains("`shop:order__start`"), "{error}");
    built.damage(|| {
        let found = usdt(&built.path, "", "order-start");
        assert!(!found.is_ok_and(|found| found.sites.is_empty()));
    });
}

#[test]
fn a_stripped_file_has_its_debug_files_names() {
    let source = "static int hidden(void) { return 1; } void *get(void) { return hidden; }";
    let strip = "-g && objcopy --only-keep-debug out out.debug && objcopy -S --add-gnu-debuglink=out.debug out bare";
    let built = library(source, strip);
    let offsets = |path: &Path| entries(path, "hidden").unwrap().offsets;
    assert_eq!(
        offsets(&built.path.with_file_name("bare")),
        offsets(&built.path)
    );
}

#[test]
fn a_huge_file_or_a_fifo_is_refused() {
    let source = "int f(void) { return 1; }";
    library(source, "&& truncate -s 8G out").assert_refused("f", "over 1 GiB");
    library(source, "&& rm out && mkfifo out").assert_refused("f", "not a file");
}

#[test]
fn go_enters_after_the_stack_check() {
    let source = "package main\n//go:noinline\nfunc f(n int) int { if n == 0 { return 0 }; return f(n-1) + 1 }\nfunc main() { f(3) }\n";
    let built = build("go build -o out f.go && strip -o bare out", "f.go", source);
    let start = built
        .symbols()
        .into_iter()
        .find(|(name, _)| name == "main.f")
        .unwrap()
        .1;
    for path in [built.path.clone(), built.path.with_file_name("bare")] {
        let function = crate::probe::function(&path, "main.f").unwrap();
        let entry = function.sites[0];
        assert!(
            function.go && entry.enters && (start + 6..=start + 12).contains(&entry.offset),
            "{function:?}"
        );
        let exits: Vec<_> = function.sites[1..].iter().map(|site| site.exit).collect();
        assert_eq!(exits, [Some(crate::probe::Exit::Return); 2]);
        assert_eq!(entries(&path, "main.f").unwrap().offsets, [entry.offset]);
    }
}

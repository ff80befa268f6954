//! Shell patterns over event names, ignoring case: `*`, `?`, `[a-c]` and `[!a]`.

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern.as_bytes(), name.as_bytes());
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            pattern = rest;
            last_star = Some((pattern, name));
            continue;
        }
        let Some((&byte, tail)) = name.split_first() else {
            return pattern.is_empty();
        };
        (pattern, name) = match (consume(pattern, byte), last_star) {
            (Some(rest), _) => (rest, tail),
            (None, Some((after_star, [_, retry @ ..]))) => {
                last_star = Some((after_star, retry));
                (after_star, retry)
            }
            _ => return false,
        };
    }
}

/// The rest of the pattern, if its first element matches `byte`.
fn consume(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    match pattern {
        [b'?', rest @ ..] => Some(rest),
        [b'[', rest @ ..] => {
            let end = rest.iter().position(|&b| b == b']')?;
            let matched = match &rest[..end] {
                [b'!', class @ ..] => !in_class(class, byte),
                class => in_class(class, byte),
            };
            matched.then_some(&rest[end + 1..])
        }
        [first, rest @ ..] => first.eq_ignore_ascii_case(&byte).then_some(rest),
        [] => None,
    }
}

fn in_class(mut class: &[u8], byte: u8) -> bool {
    loop {
        let (low, high, rest) = match class {
            [low, b'-', high, rest @ ..] => (low, high, rest),
            [only, rest @ ..] => (only, only, rest),
            [] => return false,
        };
        let range = low.to_ascii_lowercase()..=high.to_ascii_lowercase();
        if range.contains(&byte.to_ascii_lowercase()) {
            return true;
        }
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_pattern_matches_what_its_regex_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = [
            ("a", "a"),
            ("B", "b"),
            ("*", ".*"),
            ("?", "."),
            ("[a-b]", "[ab]"),
            ("[!a]", "[^a]"),
        ];
        for _ in 0..100 {
            let (pattern, regex): (String, String) = (0..rng.usize(..6))
                .filter_map(|_| rng.choice(parts))
                .unzip();
            let regex = regex::Regex::new(&format!("^{regex}$")).unwrap();
            for _ in 0..30 {
                let name: String = (0..rng.usize(..6)).map(|_| rng.char('a'..='c')).collect();
                assert_eq!(
                    matches(&pattern, &name),
                    regex.is_match(&name),
                    "{pattern} {name}"
                );
            }
        }
    }

    #[test]
    fn patterns_match_as_in_a_shell() {
        for pattern in [
            "*",
            "sys_*",
            "*READ",
            "s*e*d",
            "sys_enter_?ead",
            "*_[p-s]ead",
            "*_[!w]ead",
        ] {
            assert!(matches(pattern, "sys_enter_read"), "{pattern}");
        }
        for pattern in [
            "",
            "sys_",
            "*readv",
            "?",
            "*_[a-c]ead",
            "*_[!r]ead",
            "*[read",
        ] {
            assert!(!matches(pattern, "sys_enter_read"), "{pattern}");
        }
    }
}

//! Other people's text, made safe for a terminal and cut to fit.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Spells out what a terminal would act on: control characters, and those that reorder a line.
pub fn safe(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // Without an early exit this check takes many bytes at a time.
    let is_plain = (text.bytes()).fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::new();
    for c in text.chars() {
        match acts(c) {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe.into()
}

/// The columns that `text` takes in a terminal.
pub fn width(text: &str) -> usize {
    match text.is_ascii() {
        true => text.len(),
        false => text.width(),
    }
}

/// Where a text loses what does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Start,
    Middle,
    End,
}

pub fn fit(text: &str, room: usize, cut: Cut) -> Cow<'_, str> {
    if width(text) <= room {
        return text.into();
    }
    let room = room.saturating_sub(1);
    let head = match cut {
        Cut::Start => 0,
        Cut::Middle => room / 2,
        Cut::End => room,
    };
    let end = text.len() - bytes_that_fit(text.chars().rev(), room - head);
    let head = bytes_that_fit(text.chars(), head);
    format!("{}…{}", &text[..head], &text[end..]).into()
}

fn bytes_that_fit(chars: impl Iterator<Item = char>, room: usize) -> usize {
    let mut used = 0;
    let fitting = chars.take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= room
    });
    fitting.map(char::len_utf8).sum()
}

/// A function's name within `room` columns. Its parameters and type arguments go first.
pub fn fit_function(name: &str, room: usize) -> Cow<'_, str> {
    if width(name) <= room {
        return name.into();
    }
    let mut short = String::new();
    let mut depth = 0usize;
    for (at, c) in name.char_indices() {
        let follows_name = short.ends_with(|c: char| c.is_alphanumeric() || "_>:".contains(c));
        match c {
            '>' if depth > 0 && name[..at].ends_with('-') => {}
            '<' | '(' if depth > 0 => depth += 1,
            '<' | '(' if follows_name => {
                depth = 1;
                short.extend([c, '…']);
            }
            '>' | ')' if depth > 1 => depth -= 1,
            '>' | ')' => {
                depth = 0;
                short.push(c);
            }
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    // `operator<` opens a bracket that never closes.
    let short = if depth == 0 { &short } else { name };
    fit(short, room, Cut::Middle).into_owned().into()
}

/// Breaks `parts` into lines of at most `room` columns, with a space between two on a line.
pub fn wrap<S: AsRef<str>>(parts: impl IntoIterator<Item = S>, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut used = 0;
    for part in parts {
        let part = part.as_ref();
        let needed = width(part);
        match lines.last_mut() {
            Some(line) if used + needed < room => {
                line.extend([" ", part]);
                used += 1 + needed;
            }
            _ => {
                lines.push(part.to_owned());
                used = needed;
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            safe("a\x1b[2J\n\u{9b}\u{202e}é"),
            r"a\u{1b}[2J\n\u{9b}\u{202e}é"
        );
    }

    #[test]
    fn any_text_fits_any_room() {
        let mut rng = fastrand::Rng::with_seed(3);
        let letters = ['a', '<', '>', '(', ')', '字', 'é', '\u{301}', ':'];
        for _ in 0..2000 {
            let text: String = (0..rng.usize(..40))
                .filter_map(|_| rng.choice(letters))
                .collect();
            let room = rng.usize(1..30);
            for cut in [Cut::Start, Cut::Middle, Cut::End] {
                assert!(width(&fit(&text, room, cut)) <= room, "{text} {room}");
            }
            assert!(width(&fit_function(&text, room)) <= room);
        }
    }

    #[test]
    fn a_long_function_loses_its_arguments_first() {
        let name = "std::vector<std::pair<int, long>>::push_back(std::pair<int, long>&&)";
        assert_eq!(fit_function(name, 40), "std::vector<…>::push_back(…)");
        assert_eq!(
            fit_function("thread::spawn::<fn(u32) -> u64, u64>", 30),
            "thread::spawn::<…>"
        );
    }
}

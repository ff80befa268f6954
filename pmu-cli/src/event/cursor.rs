//! A position in typed text, for parsers whose errors point at the place.

use std::fmt::Display;

use anyhow::Result;

use crate::bad_input;

/// Far above the longest real event list or formula.
const MAX_BYTES: usize = 64 * 1024;
/// How much text an error shows on each side of the place.
const CONTEXT_CHARS: usize = 60;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(bad_input!(
                "an event list or formula may have at most {MAX_BYTES} bytes"
            ));
        }
        Ok(Self { text, at: 0 })
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !wanted(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub fn skip_spaces(&mut self) {
        self.take_while(|c| c.is_whitespace() || c == '\u{feff}');
    }

    /// Eats `token` and the spaces around it, or nothing.
    pub fn eat_spaced(&mut self, token: &str) -> bool {
        let mut ahead = *self;
        ahead.skip_spaces();
        let found = ahead.eat(token);
        if found {
            ahead.skip_spaces();
            *self = ahead;
        }
        found
    }

    /// The text between single or double quotes, if one comes next.
    pub fn quoted(&mut self) -> Result<Option<&'a str>> {
        let start = *self;
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else {
            return Ok(None);
        };
        let inside = self.take_while(|c| !quote.contains(c));
        match self.eat(quote) {
            true => Ok(Some(inside)),
            false => Err(start.error("this quote is never closed")),
        }
    }

    pub fn error(&self, message: impl Display) -> anyhow::Error {
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let before = &self.text[..self.at];
        let skipped = before.chars().count().saturating_sub(CONTEXT_CHARS);
        let before: String = before.chars().skip(skipped).map(printable).collect();
        let after: String = self
            .rest()
            .chars()
            .take(CONTEXT_CHARS)
            .map(printable)
            .collect();
        let indent = " ".repeat(unicode_width::UnicodeWidthStr::width(before.as_str()));
        bad_input!("{message}\n  {before}{after}\n  {indent}^")
    }
}

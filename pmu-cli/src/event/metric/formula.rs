//! Arithmetic over events: `+ - * /`, brackets, `min` and `max`.

use std::ops::Range;

use anyhow::Result;
use serde::Serialize;

use crate::event::cursor::Cursor;

const MAX_DEPTH: usize = 64;
const MAX_MENTIONS: usize = 500;
/// No event's name has more dashes, so a longer run is tried only this far.
const MAX_DASHES: usize = 6;

/// A step of a formula in postfix order.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Number(f64),
    /// An index into `Formula::events`; once bound, into the profile's events.
    Event(usize),
    /// The row's duration in nanoseconds, times this.
    Duration(f64),
    Apply(Operator),
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Operator {
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Subtract,
    #[serde(rename = "*")]
    Multiply,
    #[serde(rename = "/")]
    Divide,
    #[serde(rename = "min")]
    Min,
    #[serde(rename = "max")]
    Max,
}

impl Operator {
    /// `None` for a zero divisor.
    pub fn apply(self, a: f64, b: f64) -> Option<f64> {
        Some(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => (b != 0.0).then(|| a / b)?,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        })
    }
}

#[derive(Default)]
pub struct Formula {
    pub steps: Vec<Step>,
    /// Each mention of an event, and its place in the text.
    pub events: Vec<(String, Range<usize>)>,
}

/// `-` and `/` are both operators and parts of names, so `is_event` says where a name ends. A name
/// that it does not know takes in every dash and no slash.
pub fn parse(text: &str, is_event: &dyn Fn(&str) -> bool) -> Result<Formula> {
    let mut parser = Parser {
        cursor: Cursor::new(text)?,
        formula: Formula::default(),
        is_event,
    };
    parser.sum(0)?;
    parser.cursor.skip_spaces();
    match parser.cursor.rest() {
        "" => Ok(parser.formula),
        _ => Err(parser.cursor.error("expected +, -, * or /")),
    }
}

/// The name as a formula must spell it to be read back without `is_event`.
pub fn quote(name: &str) -> String {
    let alone = parse(name, &|_| false)
        .is_ok_and(|formula| matches!(&formula.events[..], [(only, _)] if only == name));
    match (alone, name.contains('"')) {
        (true, _) => name.to_owned(),
        (false, false) => format!("\"{name}\""),
        (false, true) => format!("'{name}'"),
    }
}

type Tokens = [(&'static str, Operator); 2];

const SUMS: Tokens = [("+", Operator::Add), ("-", Operator::Subtract)];
const PRODUCTS: Tokens = [("*", Operator::Multiply), ("/", Operator::Divide)];
const FUNCTIONS: Tokens = [("min(", Operator::Min), ("max(", Operator::Max)];

struct Parser<'a> {
    cursor: Cursor<'a>,
    formula: Formula,
    is_event: &'a dyn Fn(&str) -> bool,
}

impl Parser<'_> {
    fn operator(&mut self, among: Tokens) -> Option<Step> {
        let found = among
            .into_iter()
            .find(|(token, _)| self.cursor.eat_spaced(token));
        found.map(|(_, operator)| Step::Apply(operator))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        match self.cursor.eat_spaced(token) {
            true => Ok(()),
            false => Err(self.cursor.error(format_args!("expected `{token}`"))),
        }
    }

    fn sum(&mut self, depth: usize) -> Result<()> {
        self.product(depth)?;
        while let Some(step) = self.operator(SUMS) {
            self.product(depth)?;
            self.formula.steps.push(step);
        }
        Ok(())
    }

    fn product(&mut self, depth: usize) -> Result<()> {
        self.operand(depth)?;
        while let Some(step) = self.operator(PRODUCTS) {
            self.operand(depth)?;
            self.formula.steps.push(step);
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<()> {
        self.cursor.skip_spaces();
        if depth > MAX_DEPTH {
            return Err(self
                .cursor
                .error(format_args!("a formula nests at most {MAX_DEPTH} deep")));
        }
        let step = if self.cursor.eat("(") {
            self.sum(depth + 1)?;
            return self.expect(")");
        } else if self.cursor.eat("-") {
            self.formula.steps.push(Step::Number(0.0));
            self.operand(depth + 1)?;
            Step::Apply(Operator::Subtract)
        } else if let Some(function) = self.operator(FUNCTIONS) {
            self.sum(depth + 1)?;
            self.expect(",")?;
            self.sum(depth + 1)?;
            self.expect(")")?;
            function
        } else if let Some(number) = self.number() {
            Step::Number(number)
        } else {
            self.named()?
        };
        self.formula.steps.push(step);
        Ok(())
    }

    fn number(&mut self) -> Option<f64> {
        let mut ahead = self.cursor;
        ahead.take_while(|c| c.is_ascii_digit() || c == '.');
        if ["e-", "e+", "e", "E-", "E+", "E"]
            .iter()
            .any(|exponent| ahead.eat(exponent))
        {
            ahead.take_while(|c| c.is_ascii_digit());
        }
        let number = ahead.text[self.cursor.at..ahead.at].parse().ok();
        let number = number.filter(|_| !ahead.rest().starts_with(is_word_char))?;
        self.cursor = ahead;
        Some(number)
    }

    fn named(&mut self) -> Result<Step> {
        let place = self.cursor;
        if self.formula.events.len() == MAX_MENTIONS {
            return Err(place.error(format_args!(
                "a formula names events at most {MAX_MENTIONS} times"
            )));
        }
        let name = match self.cursor.quoted()? {
            Some(name) => name.to_owned(),
            None => self.unquoted_name(),
        };
        if name.is_empty() {
            return Err(place.error("expected a number or an event"));
        }
        Ok(duration(&name).unwrap_or_else(|| {
            self.formula.events.push((name, place.at..self.cursor.at));
            Step::Event(self.formula.events.len() - 1)
        }))
    }

    fn unquoted_name(&mut self) -> String {
        let start = self.cursor.at;
        let mut ahead = self.cursor;
        let mut ends = Vec::new();
        loop {
            ahead.take_while(is_word_char);
            // perf's formulas put a backslash before a character that is part of a name.
            if ["\\-", "\\,", "\\="]
                .iter()
                .any(|escaped| ahead.eat(escaped))
            {
                continue;
            }
            ends.push(ahead.at);
            let next = ahead
                .rest()
                .strip_prefix('-')
                .and_then(|rest| rest.chars().next());
            if ends.len() > MAX_DASHES || !next.is_some_and(|c| c.is_ascii_alphabetic()) {
                break;
            }
            ahead.eat("-");
        }
        let plain_end = ahead.at;
        if ahead.eat("/")
            && !ahead
                .take_while(|c| is_word_char(c) || "-,=".contains(c))
                .is_empty()
            && ahead.eat("/")
        {
            ahead.take_while(is_word_char);
            ends.push(ahead.at);
        }
        // They also write `msr@tsc@` for `msr/tsc/`.
        let spelled = |end: usize| ahead.text[start..end].replace('\\', "").replace('@', "/");
        let known = |name: &str| duration(name).is_some() || (self.is_event)(name);
        let longest = ends.into_iter().rev().find(|&end| known(&spelled(end)));
        self.cursor.at = longest.unwrap_or(plain_end);
        spelled(self.cursor.at)
    }
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.:#@".contains(c)
}

fn duration(name: &str) -> Option<Step> {
    match name.to_ascii_lowercase().as_str() {
        "duration_ns" => Some(Step::Duration(1.0)),
        "duration_time" => Some(Step::Duration(1e-9)),
        _ => None,
    }
}

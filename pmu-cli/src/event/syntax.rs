//! perf's event grammar, with bpftrace's probes: text to a tree, before any name is looked up.

use anyhow::Result;

use super::{
    Probe,
    cursor::Cursor,
    modifiers::{LETTERS, Modifiers},
};

/// One element of a comma list: an event, or a group in braces.
pub struct Item<'a> {
    pub specs: Vec<Spec<'a>>,
    pub braced: bool,
}

pub struct Spec<'a> {
    /// As typed.
    pub text: &'a str,
    pub place: Cursor<'a>,
    pub body: Body<'a>,
    pub terms: Vec<Term<'a>>,
    pub modifiers: Modifiers,
}

impl Spec<'_> {
    /// perf takes the run's length as an event. Here it is a metric.
    pub fn is_duration(&self) -> bool {
        matches!(self.body, Body::Name(name) if name.eq_ignore_ascii_case("duration_time"))
    }
}

pub enum Body<'a> {
    /// An event, or with terms perhaps a PMU.
    Name(&'a str),
    Tracepoint {
        category: &'a str,
        name: &'a str,
    },
    /// `TYPE:CONFIG`.
    Numeric {
        kind: u32,
        config: u64,
    },
    Breakpoint {
        address: u64,
        length: Option<u64>,
        access: &'a str,
    },
    Probe(Probe),
}

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub key: &'a str,
    pub value: Option<&'a str>,
    pub place: Cursor<'a>,
}

pub fn list(text: &str) -> Result<Vec<Item<'_>>> {
    let mut cursor = Cursor::new(text)?;
    let mut items = Vec::new();
    cursor.skip_spaces();
    loop {
        items.push(item(&mut cursor)?);
        let more = cursor.eat_spaced(",");
        cursor.skip_spaces();
        match cursor.rest() {
            "" => return Ok(items),
            _ if more => {}
            _ => return Err(cursor.error("expected a comma between events")),
        }
    }
}

/// Terms without their slashes, as sysfs and the vendor tables hold them.
pub fn bare_terms(text: &str) -> Result<Vec<Term<'_>>> {
    let mut cursor = Cursor::new(text)?;
    let terms = terms(&mut cursor)?;
    match cursor.rest() {
        "" => Ok(terms),
        _ => Err(cursor.error("expected a comma between terms")),
    }
}

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The code of `r412e` or `r0x412e`.
pub fn raw_code(name: &str) -> Option<u64> {
    let hex = name.strip_prefix(['r', 'R'])?;
    u64::from_str_radix(hex.strip_prefix("0x").unwrap_or(hex), 16).ok()
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.*?[]!".contains(c)
}

fn item<'a>(cursor: &mut Cursor<'a>) -> Result<Item<'a>> {
    // perf lets a group have a name, which nothing shows.
    let mut ahead = *cursor;
    ahead.take_while(is_name_char);
    if !ahead.eat_spaced("{") {
        return Ok(Item {
            specs: vec![spec(cursor)?],
            braced: false,
        });
    }
    *cursor = ahead;
    let mut specs = vec![spec(cursor)?];
    while cursor.eat_spaced(",") {
        specs.push(spec(cursor)?);
    }
    if !cursor.eat_spaced("}") {
        return Err(cursor.error("expected a comma, or } to close the group"));
    }
    let shared = modifiers(cursor, false)?;
    for spec in &mut specs {
        spec.modifiers = spec.modifiers.and(&shared);
    }
    Ok(Item {
        specs,
        braced: true,
    })
}

fn spec<'a>(cursor: &mut Cursor<'a>) -> Result<Spec<'a>> {
    let place = *cursor;
    let body = body(cursor)?;
    let has_terms = cursor.eat("/");
    let terms = if has_terms {
        terms(cursor)?
    } else {
        Vec::new()
    };
    if has_terms && !cursor.eat("/") {
        return Err(cursor.error("expected a comma, or / to close the terms"));
    }
    let modifiers = modifiers(cursor, has_terms)?;
    let text = &cursor.text[place.at..cursor.at];
    Ok(Spec {
        text,
        place,
        body,
        terms,
        modifiers,
    })
}

fn body<'a>(cursor: &mut Cursor<'a>) -> Result<Body<'a>> {
    let place = *cursor;
    let first = cursor.take_while(is_name_char);
    if first.is_empty() {
        return Err(cursor.error(match cursor.rest().starts_with('{') {
            true => "groups do not nest",
            false => "expected an event, such as cycles; `pmutrace list` shows them",
        }));
    }
    let mut ahead = *cursor;
    if !ahead.eat(":") {
        return Ok(Body::Name(first));
    }
    let body = match first.to_ascii_lowercase().as_str() {
        "mem" => breakpoint(&mut ahead)?,
        kind @ ("uprobe" | "usdt" | "kprobe") => Body::Probe(probe(kind, &mut ahead)?),
        "uretprobe" | "kretprobe" => {
            return Err(place.error(
                "a return probe is not an event; to measure calls, use --span uprobe:PATH:SYMBOL",
            ));
        }
        _ => {
            let name = ahead.take_while(is_name_char);
            if name.is_empty() || Modifiers::parse(name).is_some() {
                return Ok(Body::Name(first));
            }
            match (number(first).map(u32::try_from), number(name)) {
                (Some(Ok(kind)), Some(config)) => Body::Numeric { kind, config },
                _ => Body::Tracepoint {
                    category: first,
                    name,
                },
            }
        }
    };
    *cursor = ahead;
    Ok(body)
}

/// `ADDRESS[/LENGTH][:ACCESS]`.
fn breakpoint<'a>(cursor: &mut Cursor<'a>) -> Result<Body<'a>> {
    let word = |cursor: &mut Cursor<'a>| cursor.take_while(|c| c.is_ascii_alphanumeric());
    let place = *cursor;
    let address = number(word(cursor))
        .ok_or_else(|| place.error("expected an address, as in mem:0x601040/8:w"))?;
    let mut ahead = *cursor;
    let length = ahead.eat("/").then(|| number(word(&mut ahead))).flatten();
    if let Some(length) = length {
        if !(1..=8).contains(&length) {
            return Err(cursor.error("a breakpoint watches 1 to 8 bytes"));
        }
        *cursor = ahead;
    }
    let mut ahead = *cursor;
    let access = if ahead.eat(":") { word(&mut ahead) } else { "" };
    if access.is_empty() || Modifiers::parse(access).is_some() {
        return Ok(Body::Breakpoint {
            address,
            length,
            access: "rw",
        });
    }
    if !["r", "w", "rw", "wr", "x"].contains(&access.to_ascii_lowercase().as_str()) {
        cursor.eat(":");
        return Err(cursor.error("a breakpoint's access is r, w, rw or x"));
    }
    *cursor = ahead;
    Ok(Body::Breakpoint {
        address,
        length,
        access,
    })
}

fn probe(kind: &str, cursor: &mut Cursor<'_>) -> Result<Probe> {
    let shape = match kind {
        "uprobe" => "uprobe:PATH:SYMBOL",
        "usdt" => "usdt:PATH:PROVIDER:NAME",
        _ => "kprobe:SYMBOL",
    };
    let mut field = |last: bool| {
        let text = match cursor.quoted()? {
            Some(text) => text,
            None if last => symbol(cursor),
            None => cursor.take_while(|c| c != ':'),
        };
        match !text.is_empty() && (last || cursor.eat(":")) {
            true => Ok(text.to_owned()),
            false => Err(cursor.error(format_args!("expected {shape}"))),
        }
    };
    Ok(match kind {
        "uprobe" => Probe::Uprobe {
            path: field(false)?.into(),
            symbol: field(true)?,
        },
        "usdt" => Probe::Usdt {
            path: field(false)?.into(),
            provider: field(false)?,
            name: field(true)?,
        },
        _ => Probe::Kprobe {
            symbol: field(true)?,
        },
    })
}

/// Up to the end of the event. C++, Rust and Go names may hold `::`, `/` and bracketed commas.
fn symbol<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let rest = cursor.rest();
    let mut depth = 0usize;
    let end = rest.find(|c| {
        match c {
            '(' | '<' | '[' | '{' => depth += 1,
            ',' | '}' if depth == 0 => return true,
            ')' | '>' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    });
    let mut symbol = rest[..end.unwrap_or(rest.len())].trim_end();
    let before_terms = symbol
        .strip_suffix('/')
        .and_then(|text| text.rsplit_once('/'));
    if let Some((name, _terms)) = before_terms {
        symbol = name;
    }
    cursor.at += symbol.len();
    symbol
}

fn terms<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Term<'a>>> {
    let mut terms = Vec::new();
    cursor.skip_spaces();
    while !cursor.rest().is_empty() && !cursor.rest().starts_with('/') {
        let place = *cursor;
        let key = cursor.take_while(is_name_char);
        if key.is_empty() {
            return Err(cursor.error("expected a term, such as event=0x3c"));
        }
        let value = cursor.eat_spaced("=").then(|| value(cursor)).transpose()?;
        terms.push(Term { key, value, place });
        cursor.skip_spaces();
        if !cursor.eat_spaced(",") {
            break;
        }
    }
    Ok(terms)
}

fn value<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str> {
    let quoted = cursor.quoted()?;
    match quoted.unwrap_or_else(|| cursor.take_while(|c| is_name_char(c) || c == ':')) {
        "" => Err(cursor.error("expected a value")),
        value => Ok(value),
    }
}

/// After terms the colon may be left out: `cpu/cycles/u`.
fn modifiers(cursor: &mut Cursor<'_>, after_terms: bool) -> Result<Modifiers> {
    let has_colon = cursor.eat(":");
    if !(has_colon || after_terms && cursor.rest().starts_with(is_name_char)) {
        return Ok(Modifiers::default());
    }
    let place = *cursor;
    Modifiers::parse(cursor.take_while(is_name_char)).ok_or_else(|| {
        place.error(format_args!(
            "expected modifiers, from the letters {LETTERS}"
        ))
    })
}

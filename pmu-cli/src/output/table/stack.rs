//! The callers under a row: `← caller ← its caller`, wrapped, and cut where they say least.

use std::io::{self, Write};

use super::{Ink, Style};
use crate::{
    output::text,
    profile::{Profile, StackId},
};

/// On a terminal a stack gets about this many lines.
const LINES: usize = 3;
/// Callers move left of their column to have at least this much room.
const LEAST_ROOM: usize = 60;
const LONGEST_NAME: usize = 48;

struct Step {
    text: String,
    kernel: bool,
}

pub fn write_callers(
    profile: &Profile,
    stack: Option<StackId>,
    column: usize,
    style: Style,
    out: &mut impl Write,
) -> io::Result<()> {
    let Some(stack) = stack else { return Ok(()) };
    let indent = column
        .min(style.wrap_width().saturating_sub(LEAST_ROOM))
        .max(2);
    let room = style.wrap_width() - indent;
    let longest = style
        .width
        .map_or(usize::MAX, |_| LONGEST_NAME.min(room - 10));

    let frames: Vec<_> = profile.frames_of(stack).rev().skip(1).collect();
    let steps: Vec<Step> = (frames.chunk_by(|a, b| a.name == b.name))
        .map(|run| {
            let name = text::safe(&run[0].name);
            let mut text = ["← ", &text::fit_function(&name, longest)].concat();
            if run.len() > 1 {
                text += &format!(" ×{}", run.len());
            }
            Step {
                text,
                kernel: run[0].kernel,
            }
        })
        .collect();
    let steps = match style.width {
        Some(_) => abridge(steps, LINES * room * 5 / 6),
        None => steps.into_iter().map(|step| step.text).collect(),
    };
    let margin = " ".repeat(indent);
    for line in text::wrap(steps, room) {
        style.line(out, Ink::Faint, &[&*margin, &line].concat())?;
    }
    Ok(())
}

/// Keeps what fits `budget`: the frames nearest the innermost, the way into the kernel, and the
/// outermost.
fn abridge(steps: Vec<Step>, budget: usize) -> Vec<String> {
    let first_user = steps.iter().take_while(|step| step.kernel).count();
    let distance = |&at: &usize| {
        let from_user = at
            .checked_sub(first_user)
            .unwrap_or_else(|| 2 * (first_user - at));
        from_user.min(2 * at).min(4 * (steps.len() - 1 - at) + 1)
    };
    let mut nearest_first: Vec<usize> = (0..steps.len()).collect();
    nearest_first.sort_by_key(distance);
    let mut kept = vec![false; steps.len()];
    let mut used = 0;
    for at in nearest_first {
        used += text::width(&steps[at].text) + 1;
        kept[at] = used <= budget;
    }
    let marked: Vec<_> = steps.into_iter().zip(kept).collect();
    let runs = marked.chunk_by(|(_, a), (_, b)| !a && !b);
    runs.map(|run| match run {
        [(step, _)] => step.text.clone(),
        dropped => format!("← [{} more]", dropped.len()),
    })
    .collect()
}

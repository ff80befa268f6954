//! Summing entries into the rows of a view.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    places::{PlaceId, Places},
    *,
};

/// Rows in the order in which they first appear.
struct Grouper<'a> {
    profile: &'a Profile,
    inclusive: bool,
    whos: Table<Arc<Who>>,
    places: Places<'a>,
    index: HashMap<(u32, PlaceId, Option<StackId>), u32>,
    rows: Vec<Row>,
}

impl Grouper<'_> {
    fn row(&mut self, who: u32, place: PlaceId, stack: Option<StackId>) -> usize {
        *self.index.entry((who, place, stack)).or_insert_with(|| {
            let zeros = self.profile.zeros();
            self.rows.push(Row {
                who: self.whos[who as usize].clone(),
                place: self.places.get(place).clone(),
                stack,
                inclusive: if self.inclusive {
                    zeros.clone()
                } else {
                    Values::new()
                },
                values: zeros,
                calls: None,
            });
            self.rows.len() as u32 - 1
        }) as usize
    }

    /// Adds each stack to the inclusive values of the functions that led to its innermost.
    fn add_callers(&mut self, who_of: &[u32]) {
        let profile = self.profile;
        // One owner at a time, so that a function's row is looked up once for all its stacks.
        let mut of_whos = IndexMap::<u32, Vec<&Entry>, foldhash::fast::RandomState>::default();
        for entry in &profile.entries {
            let who = who_of[entry.owner as usize];
            of_whos.entry(who).or_default().push(entry);
        }
        // For each place: the walk that reached it last, so that recursion counts once, and its row.
        let mut visits = vec![(0, u32::MAX, 0); self.places.len()];
        let mut walk = 0u32;
        for (who, entries) in of_whos {
            let mut sums = IndexMap::<_, Values, foldhash::fast::RandomState>::default();
            for entry in entries {
                let sum = sums.entry(entry.stack).or_insert_with(|| profile.zeros());
                add_values(sum, &entry.values);
            }
            for (stack, values) in sums {
                let Some(stack) = stack else { continue };
                walk += 1;
                let own = self.places.of_stack(Some(stack));
                visits[own as usize].0 = walk;
                for &frame in &profile.stacks[stack as usize] {
                    let place = self.places.of_frame(frame);
                    let (last_walk, last_who, mut row) = visits[place as usize];
                    if last_walk != walk {
                        if last_who != who {
                            row = self.row(who, place, None);
                        }
                        visits[place as usize] = (walk, who, row);
                        add_values(&mut self.rows[row].inclusive, &values);
                    }
                }
            }
        }
    }
}

pub(super) fn group(profile: &Profile, view: &View) -> Vec<Row> {
    let mut whos = Table::default();
    let has_threads = profile.owners.iter().any(|owner| owner.thread.is_some());
    let who_of: Vec<u32> = (profile.owners_by_last_name().into_iter())
        .map(|owner| intern(&mut whos, Arc::new(Who::new(owner, view, has_threads))))
        .collect();
    let mut grouper = Grouper {
        profile,
        inclusive: view.function,
        whos,
        places: Places::new(profile, view),
        index: HashMap::default(),
        rows: Vec::new(),
    };
    let stack_of = view.stack.then(|| places::stacks_by_name(profile));
    let mut has_row = vec![false; grouper.whos.len()];

    for entry in &profile.entries {
        let who = who_of[entry.owner as usize];
        let place = grouper.places.of_stack(entry.stack);
        let stack = (stack_of.as_ref().zip(entry.stack)).map(|(ids, it)| ids[it as usize]);
        let row = grouper.row(who, place, stack);
        has_row[who as usize] = true;
        add_values(&mut grouper.rows[row].values, &entry.values);
        add_values(&mut grouper.rows[row].inclusive, &entry.values);
    }
    if view.function && !view.stack && view.callers.is_none() {
        grouper.add_callers(&who_of);
    }

    let mut calls = HashMap::<Arc<Who>, Arc<Span>>::default();
    for span in &profile.spans {
        let who = who_of[span.owner as usize];
        if !has_row[who as usize] {
            let place = grouper.places.of_stack(None);
            grouper.row(who, place, None);
        }
        (calls.entry(grouper.whos[who as usize].clone()))
            .and_modify(|known| Arc::make_mut(known).merge(span))
            .or_insert_with(|| Arc::new(span.clone()));
    }
    if !calls.is_empty() {
        for row in &mut grouper.rows {
            row.calls = calls.get(&row.who).cloned();
        }
    }
    grouper.rows
}

//! Summing entries into the rows of a view.

use std::sync::Arc;

use foldhash::HashMap;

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
}

pub(super) fn group(profile: &Profile, view: &View) -> Vec<Row> {
    let mut whos = Table::default();
    let who_of: Vec<u32> = (profile.owners_by_last_name().into_iter())
        .map(|owner| intern(&mut whos, Arc::new(Who::new(owner, view))))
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
    let has_callers = view.function && !view.stack && view.callers.is_none();
    // For each place: the entry that reached it last, so that recursion counts once, and its row.
    let mut visits = vec![(usize::MAX, u32::MAX, 0); grouper.places.len()];
    let mut has_row = vec![false; grouper.whos.len()];

    for (index, entry) in profile.entries.iter().enumerate() {
        let who = who_of[entry.owner as usize];
        let place = grouper.places.of_stack(entry.stack);
        let stack = (stack_of.as_ref().zip(entry.stack)).map(|(ids, it)| ids[it as usize]);
        let row = grouper.row(who, place, stack);
        has_row[who as usize] = true;
        add_values(&mut grouper.rows[row].values, &entry.values);
        add_values(&mut grouper.rows[row].inclusive, &entry.values);
        let Some(stack) = entry.stack.filter(|_| has_callers) else {
            continue;
        };
        visits[place as usize] = (index, who, row);
        for &frame in &profile.stacks[stack as usize] {
            let place = grouper.places.of_frame(frame);
            let (last_entry, last_who, mut row) = visits[place as usize];
            if last_entry != index {
                if last_who != who {
                    row = grouper.row(who, place, None);
                }
                visits[place as usize] = (index, who, row);
                add_values(&mut grouper.rows[row].inclusive, &entry.values);
            }
        }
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

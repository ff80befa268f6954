//! Groups that nobody typed: the events of one formula, and those that `slots` must lead.

use anyhow::Result;

use super::{
    Event, Group, Machine, Plan, Source,
    hardware::{self, Counter},
    metric, resolve,
};

/// Puts each metric's hardware events on the counters together, so that multiplexing cannot show
/// them different moments. Metrics that share an event share its group while they fit; the next
/// counts that event again, as `NAME#2`.
pub fn group_metrics(plan: &mut Plan, machine: &dyn Machine) {
    for index in 0..plan.metrics.len() {
        let names = plan.names();
        let inputs = plan.metrics[index]
            .events()
            .into_iter()
            .filter_map(|name| metric::position(&names, &name));
        let own: Vec<usize> = inputs
            .filter(|&at| can_join(&plan.events[at], machine))
            .collect();
        let events = &plan.events;
        let typed = own
            .iter()
            .any(|&at| events[at].group.is_some_and(|group| group.leader_samples));
        if own.len() < 2 || typed || !fit(events, &own, machine) {
            continue;
        }
        let shares_group = |event: &Event| {
            event.group.is_some() && own.iter().any(|&at| events[at].group == event.group)
        };
        let mut members: Vec<usize> = (0..events.len())
            .filter(|&at| own.contains(&at) || shares_group(&events[at]))
            .collect();
        if !fit(events, &members, machine) {
            members = own.iter().map(|&at| free_copy(plan, at, index)).collect();
        }
        gather(&mut plan.events, &members, true);
    }
}

/// The kernel refuses Intel's `topdown-*` events unless `slots` leads their group.
pub fn lead_with_slots(plan: &mut Plan, machine: &dyn Machine) -> Result<()> {
    let uses =
        |event: &Event, wanted| counters(event, machine).any(|counter| counter == Some(wanted));
    let mut done = Vec::new();
    loop {
        let events = &mut plan.events;
        let needy =
            |event: &&Event| uses(event, Counter::ShareOfSlots) && !done.contains(&event.group);
        let Some(Event {
            group,
            source: Source::Counter(encodings),
            ..
        }) = events.iter().find(needy).cloned()
        else {
            return Ok(());
        };
        let belongs = |event: &Event| {
            event.group == group
                && (group.is_some()
                    || uses(event, Counter::ShareOfSlots)
                    || uses(event, Counter::Slots))
        };
        let mut members: Vec<usize> = (0..events.len())
            .filter(|&at| belongs(&events[at]))
            .collect();
        members.sort_by_key(|&at| !uses(&events[at], Counter::Slots));
        if !uses(&events[members[0]], Counter::Slots) {
            for mut slots in resolve::list("slots", machine)?
                .into_iter()
                .map(|found| found.event)
            {
                slots.name = free_name(events, "slots");
                if let Source::Counter(own) = &mut slots.source {
                    for own in own {
                        (own.exclude_user, own.exclude_kernel) =
                            (encodings[0].exclude_user, encodings[0].exclude_kernel);
                    }
                }
                members.insert(0, events.len());
                events.push(slots);
            }
        }
        done.push(Some(gather(events, &members, false)));
    }
}

fn counters<'a>(
    event: &'a Event,
    machine: &'a dyn Machine,
) -> impl Iterator<Item = Option<Counter>> + 'a {
    event
        .encodings()
        .iter()
        .map(move |encoding| hardware::counter(encoding, machine))
}

fn can_join(event: &Event, machine: &dyn Machine) -> bool {
    let ordinary = |counter| matches!(counter, Some(Counter::Programmable | Counter::Fixed(_)));
    let alone = event
        .encodings()
        .iter()
        .any(|encoding| encoding.pinned || encoding.exclusive);
    !event.encodings().is_empty() && !alone && counters(event, machine).all(ordinary)
}

fn fit(events: &[Event], members: &[usize], machine: &dyn Machine) -> bool {
    let pmus = |at: usize| events[at].encodings().iter().map(|encoding| &encoding.pmu);
    let programmable = |at: &&usize| {
        counters(&events[**at], machine).any(|counter| counter == Some(Counter::Programmable))
    };
    members.iter().all(|&at| pmus(at).eq(pmus(members[0])))
        && members.iter().filter(programmable).count() <= machine.free_counters()
}

/// The event itself if it is in no group, else a copy that the metric then reads.
fn free_copy(plan: &mut Plan, at: usize, metric: usize) -> usize {
    let original = plan.events[at].clone();
    if original.group.is_none() {
        return at;
    }
    let name = free_name(&plan.events, &original.name);
    let rename = |event: &str| {
        if event.eq_ignore_ascii_case(&original.name) {
            name.clone()
        } else {
            event.to_owned()
        }
    };
    plan.metrics[metric] = plan.metrics[metric].clone().renaming(&rename);
    plan.events.push(Event {
        name,
        group: None,
        ..original
    });
    plan.events.len() - 1
}

fn free_name(events: &[Event], base: &str) -> String {
    let mut names = [base.to_owned()]
        .into_iter()
        .chain((2..).map(|copy| format!("{base}#{copy}")));
    names
        .find(|name| events.iter().all(|event| event.name != *name))
        .unwrap_or_default()
}

/// Makes `members` a new group, in that order, at the place of the earliest.
fn gather(events: &mut Vec<Event>, members: &[usize], weak: bool) -> Group {
    let id = events
        .iter()
        .filter_map(|event| Some(event.group?.id + 1))
        .max()
        .unwrap_or(0);
    let leader_samples = members
        .iter()
        .any(|&at| events[at].group.is_some_and(|group| group.leader_samples));
    let group = Group {
        id,
        weak,
        leader_samples,
    };
    let gathered: Vec<_> = members
        .iter()
        .map(|&at| Event {
            group: Some(group),
            ..events[at].clone()
        })
        .collect();
    let place = members.iter().min().copied().unwrap_or(0);
    let mut indices = 0..;
    events.retain(|_| indices.next().is_some_and(|at| !members.contains(&at)));
    events.splice(place..place, gathered);
    group
}

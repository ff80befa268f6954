use regex::Regex;

use super::{example::*, *};

fn amounts(values: &[Value]) -> Vec<u64> {
    values.iter().map(|value| value.amount).collect()
}

/// Each row's keys, its cycles, and its cycles with all below it.
fn summary(rows: &Rows) -> Vec<(String, u64, Option<u64>)> {
    let line = |row: &Row| {
        let cells = rows
            .keys
            .iter()
            .filter_map(|&key| match rows.cell(row, key) {
                Cell::Unknown => None,
                Cell::Number(number) => Some(number.to_string()),
                Cell::Text(text) => Some(text.to_owned()),
                Cell::Stack(stack) => Some(Vec::from_iter(rows.profile.names_of(stack)).join(";")),
            });
        let inclusive = row.inclusive.first().map(|it| it.amount);
        (
            Vec::from_iter(cells).join(" "),
            row.values[0].amount,
            inclusive,
        )
    };
    rows.rows.iter().map(line).collect()
}

#[track_caller]
fn assert_rows(profile: &Profile, view: View, expected: &[(&str, u64, Option<u64>)]) {
    let actual = summary(&Rows::new(profile, &view));
    let actual: Vec<_> = actual
        .iter()
        .map(|(keys, own, all)| (&**keys, *own, *all))
        .collect();
    assert_eq!(actual, expected);
}

pub fn random_view(rng: &mut fastrand::Rng) -> View {
    let mut sometimes = || rng.u8(..4) == 0;
    let callers = sometimes().then(|| Regex::new("^a$").unwrap());
    View {
        stack: sometimes(),
        function: sometimes() && callers.is_none(),
        line: sometimes(),
        module: sometimes(),
        callers,
        process: sometimes(),
        task: sometimes(),
        comm: sometimes(),
        cgroup: sometimes(),
        cpu: sometimes(),
        preemptor: sometimes(),
        sort: sometimes().into(),
        sort_inclusive: false,
    }
}

#[test]
fn the_rows_of_any_view_are_distinct_sorted_and_add_up() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..400 {
        let (profile, view) = (Profile::random(&mut rng), random_view(&mut rng));
        let rows = Rows::new(&profile, &view);
        let mut sum = profile.zeros();
        rows.rows
            .iter()
            .for_each(|row| add_values(&mut sum, &row.values));
        assert!(rows.keys.is_empty() || sum == rows.totals, "{view:?}");
        assert!(
            rows.rows
                .is_sorted_by_key(|row| !row.values[view.sort].amount)
        );
        let keys: Table<_> = (summary(&rows).into_iter().zip(&rows.rows))
            .map(|(line, row)| (line.0, row.place.caller.is_some()))
            .collect();
        assert_eq!(keys.len(), rows.rows.len(), "{view:?}");
    }
}

#[test]
fn an_inclusive_value_is_the_total_of_a_focus_on_that_function() {
    let mut rng = fastrand::Rng::with_seed(7);
    let view = View {
        function: true,
        ..View::default()
    };
    for _ in 0..10 {
        let profile = Profile::random(&mut rng);
        for row in Rows::new(&profile, &view).rows {
            let name = row.place.function.as_deref().unwrap();
            let focus = vec![Regex::new(&format!("^{}$", regex::escape(name))).unwrap()];
            let mut focused = profile.clone();
            Filter {
                focus,
                ..Filter::default()
            }
            .apply(&mut focused);
            assert!(
                name == NOT_SAMPLED || row.inclusive == focused.totals(),
                "{name}"
            );
        }
    }
}

#[test]
fn merged_intervals_add_up_and_come_apart_again() {
    let mut rng = fastrand::Rng::with_seed(8);
    let view = View {
        stack: true,
        task: true,
        ..View::default()
    };
    let sorted = |profile: &Profile| {
        let mut rows = summary(&Rows::new(profile, &view));
        rows.sort();
        rows
    };
    let (mut sliced, mut merged, mut parts) = (Profile::default(), Profile::default(), Vec::new());
    for second in 0..30 {
        let mut part = Profile::random(&mut rng);
        part.start_ns += second * SECOND as i64;
        merged.merge(&part);
        sliced.merge(&part.clone().into_slice());
        parts.push(part);
    }
    let cycles: u64 = parts.iter().map(|part| part.totals()[0].amount).sum();
    assert_eq!(
        (merged.totals()[0].amount, merged.duration_ns),
        (cycles, 30 * SECOND)
    );
    assert_eq!(sorted(&merged), sorted(&sliced));
    for part in &parts {
        let mut one = sliced.clone();
        one.keep_time(part.start_ns..part.start_ns + SECOND as i64);
        assert_eq!((one.start_ns, sorted(&one)), (part.start_ns, sorted(part)));
    }
}

#[test]
fn merging_the_same_work_again_takes_no_more_room() {
    let part = Profile::with_every_field().entries.len();
    let mut interval = Profile::with_every_field();
    interval.slices.clear();
    interval.map_owners(|owner| {
        Some(Owner {
            slice: None,
            ..owner
        })
    });
    let mut whole = Profile::default();
    (0..500).for_each(|_| whole.merge(&interval));
    assert!(whole.entries.len() < 5 * part && whole.spans.len() < 20);
    assert_eq!(
        whole.spans.iter().map(|it| it.wall.count).sum::<u64>(),
        500 * 6
    );
}

#[test]
fn a_process_goes_by_its_last_name_and_a_reused_pid_is_another_row() {
    let mut whole = Profile::default();
    for comm in ["sh", "cc", "sh", "cc", "sh"] {
        let mut part = Profile::blank();
        part.add(owner("/", 10, comm), "", &[2, 0]);
        whole.merge(&part);
    }
    let mut reused = owner("/", 10, "ld");
    std::sync::Arc::make_mut(reused.process.as_mut().unwrap()).started_ns += 1;
    whole.add(reused, "", &[1, 0]);
    let view = View {
        process: true,
        ..View::default()
    };
    assert_rows(
        &whole,
        view,
        &[("10 sh sh --fast", 10, None), ("10 ld ld --fast", 1, None)],
    );
}

#[test]
fn events_merge_by_name_and_an_uncounted_part_makes_a_lower_bound() {
    let (mut whole, mut other) = (Profile::blank(), Profile::blank());
    whole.add(Owner::default(), "", &[1, 20]);
    other.events = vec![
        EventInfo::new("faults", ""),
        EventInfo::new("instructions", ""),
        EventInfo::new("cycles", ""),
    ];
    other.events[2].running = 0.0;
    other.add(Owner::default(), "", &[300, 4000, 0]);
    whole.merge(&other);
    assert_eq!(whole.event_names(), ["cycles", "instructions", "faults"]);
    assert_eq!(amounts(&whole.totals()), [1, 4020, 300]);
    assert_eq!(
        (whole.events[0].running, whole.events[0].lower_bound),
        (0.5, true)
    );
}

fn shop() -> Profile {
    let mut profile = Profile::blank();
    profile.add(
        owner("/shop/cart", 10, "cart"),
        "main;walk;walk;copy;fault_[k]",
        &[5000, 2500],
    );
    profile.add(
        owner("/shop/cart", 10, "cart"),
        "main;serve;walk",
        &[3000, 900],
    );
    profile.add(
        owner("/shop/db/wal", 20, "a-very-long-nam"),
        "main;serve",
        &[2000, 4000],
    );
    profile.add(
        owner("/shopping", 30, "kworker"),
        "flush_[k]",
        &[1000, 1000],
    );
    profile.add(owner("/shop/cart", 10, "cart"), "", &[7, 7]);
    profile
}

#[test]
fn the_tree_has_the_measured_ancestors_with_their_subtrees() {
    let view = || View {
        cgroup: true,
        ..View::default()
    };
    let mut profile = shop();
    let leaves = [
        ("/shop/cart", 8007, Some(8007)),
        ("/shop/db/wal", 2000, Some(2000)),
    ];
    let inner = [("/shop", 0, Some(10007)), ("/shop/db", 0, Some(2000))];
    let others = [("/shopping", 1000, Some(1000)), ("/", 0, Some(11007))];
    assert_rows(&profile, view(), &[leaves, others, inner].concat());
    Filter {
        cgroups: vec!["/shop".to_owned()],
        ..Filter::default()
    }
    .apply(&mut profile);
    assert_rows(&profile, view(), &[leaves, inner].concat());
}

#[test]
fn a_subtree_is_the_total_of_a_filter_on_that_cgroup() {
    let mut rng = fastrand::Rng::with_seed(10);
    let view = View {
        cgroup: true,
        ..View::default()
    };
    for _ in 0..50 {
        let profile = Profile::random(&mut rng);
        for row in Rows::new(&profile, &view).rows {
            let mut inside = profile.clone();
            let filter = Filter {
                cgroups: Vec::from_iter(row.who.cgroup.as_ref().map(|it| it.path.clone())),
                ..Filter::default()
            };
            filter.apply(&mut inside);
            assert_eq!(row.inclusive, inside.totals(), "{filter:?}");
        }
    }
}

#[test]
fn a_list_of_events_is_read_as_when_measuring() {
    let names = ["cs", "cpu/event=1,inv/", "sched:a", "sched:b"];
    let lists: [(&str, &[usize]); 4] = [
        (" CS , cpu/event=1,inv/,", &[0, 1]),
        ("{sched:b,cpu/event=1,inv/}", &[3, 1]),
        ("sched:*,cs", &[2, 3, 0]),
        ("*", &[0, 1, 2, 3]),
    ];
    for (list, columns) in lists {
        assert_eq!(find_events(&names, list).unwrap(), columns, "{list}");
    }
    for list in ["", "cs,x", "irq:*"] {
        assert!(find_events(&names, list).is_err(), "{list}");
    }
}

#[test]
fn filters_keep_what_they_name() {
    let cycles = |filter: Filter| {
        let mut profile = shop();
        filter.apply(&mut profile);
        (profile.totals()[0].amount, profile.estimated)
    };
    let comm = |name: &str| Filter {
        comms: vec![name.to_owned()],
        ..Filter::default()
    };
    let walk = vec![Regex::new("walk|sampled").unwrap()];
    assert_eq!(
        [cycles(comm("cart")), cycles(comm("cart-io"))],
        [(8007, false); 2]
    );
    assert_eq!(cycles(comm("a-very-long-name-indeed")), (2000, false));
    assert_eq!(
        cycles(Filter {
            focus: walk.clone(),
            ..Filter::default()
        }),
        (8000, true)
    );
    assert_eq!(
        cycles(Filter {
            ignore: walk,
            ..Filter::default()
        }),
        (3007, true)
    );

    let mut profile = shop();
    Filter {
        user_stacks: true,
        ..Filter::default()
    }
    .apply(&mut profile);
    let stacks = summary(&Rows::new(
        &profile,
        &View {
            stack: true,
            ..View::default()
        },
    ));
    assert_eq!(
        [&stacks[0].0, &stacks[3].0],
        ["main;walk;walk;copy", "[kernel]"]
    );
}

#[test]
fn callers_lead_into_the_outermost_call_and_callees_out_of_the_innermost() {
    let mut profile = shop();
    let callers = Regex::new("^walk$").ok();
    Filter {
        focus: callers.iter().cloned().collect(),
        ..Filter::default()
    }
    .apply(&mut profile);
    let view = View {
        callers,
        ..View::default()
    };
    assert_rows(
        &profile,
        view,
        &[("main walk copy", 5000, None), ("serve walk", 3000, None)],
    );
}

#[test]
fn a_metric_needs_enough_samples_only_where_values_are_sampled() {
    let profile = shop();
    let ipcs = |view: View| -> Vec<_> {
        let rows = Rows::new(&profile, &view);
        rows.rows
            .iter()
            .map(|row| rows.metrics(&row.values)[0])
            .collect()
    };
    let by_stack = ipcs(View {
        stack: true,
        ..View::default()
    });
    assert_eq!(by_stack, [Some(0.5), None, Some(2.0), Some(1.0), None]);
    assert_eq!(
        ipcs(View {
            comm: true,
            ..View::default()
        })[0],
        Some(3407.0 / 8007.0)
    );
}

/// A run whose counted total is split by samples among 200 functions of known costs.
fn sampled_run(rng: &mut fastrand::Rng, first_cost: u64) -> Profile {
    let costs: Vec<u64> = [first_cost]
        .into_iter()
        .chain((1..200).map(|it| 2000 / it))
        .collect();
    let total: u64 = costs.iter().sum();
    let mut samples = vec![0; costs.len()];
    for _ in 0..total {
        let mut left = rng.u64(..total);
        let hit = costs
            .iter()
            .position(|&cost| left.checked_sub(cost).map(|it| left = it).is_none());
        samples[hit.unwrap()] += 100;
    }
    let mut profile = Profile::blank();
    for (function, amount) in samples.into_iter().enumerate() {
        profile.add(
            owner("/", rng.u32(1..999), "app"),
            &format!("main;f{function}"),
            &[amount, 0],
        );
    }
    profile
}

#[test]
fn a_diff_finds_a_regression_among_the_noise() {
    let mut rng = fastrand::Rng::with_seed(9);
    let view = View {
        function: true,
        process: true,
        ..View::default()
    };
    let mut significant = |first_cost| -> Vec<String> {
        let diff = Diff::new(
            sampled_run(&mut rng, 1500),
            sampled_run(&mut rng, first_cost),
            &view,
            1.0,
        );
        let rows = diff.rows(&diff.view);
        assert_eq!(rows.rows.len(), 201);
        let is_significant = |row: &&Row| diff.change(&row.values, 0, true).unwrap().significant;
        let rows = rows.rows.iter().take_while(is_significant);
        rows.map(|row| row.place.function.as_deref().unwrap().to_owned())
            .collect()
    };
    assert!(significant(1500).len() <= 2);
    assert_eq!(significant(1800)[0], "f0");
}

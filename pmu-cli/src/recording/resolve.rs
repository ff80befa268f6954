//! Follows a pprof file's ids to make a profile.

use anyhow::{Result, ensure};

use super::{
    comment,
    limits::Budget,
    locations, proto,
    read::{NOT_A_PROFILE, Pprof},
    samples,
};
use crate::profile::*;

pub fn resolve(mut pprof: Pprof, budget: &mut Budget) -> Result<Profile> {
    let own = own_header(&pprof)?;
    let is_own = own.is_some();
    let mut profile = own.map_or_else(|| foreign_header(&pprof), Ok)?;
    profile.start_ns = pprof.time_ns;
    profile.duration_ns = pprof.duration_ns;
    let runs = locations::resolve(&pprof, is_own, &mut profile.frames, budget)?;
    samples::add_entries(&mut pprof, &runs, &mut profile, budget)?;
    if !is_own {
        profile.counted = keys_present(&profile);
    }
    Ok(profile)
}

/// `None` too when another tool has merged files or changed their events: the comment is then stale.
fn own_header(pprof: &Pprof) -> Result<Option<Profile>> {
    let comments = pprof
        .comments
        .iter()
        .filter_map(|&it| pprof.string(it).ok());
    let own: Vec<&str> = comments
        .filter_map(|it| it.strip_prefix(comment::PREFIX))
        .collect();
    let [json] = own[..] else { return Ok(None) };
    let profile = comment::read(json)?;
    let names = pprof
        .sample_types
        .iter()
        .map(|it| pprof.string(it.name).ok());
    let matches = names.eq(profile.event_names().into_iter().map(Some));
    Ok(matches.then_some(profile))
}

fn foreign_header(pprof: &Pprof) -> Result<Profile> {
    let event = |value_type: &proto::ValueType| {
        let unit = match pprof.string(value_type.unit)? {
            "count" => "",
            "nanoseconds" => "ns",
            unit => unit,
        };
        let name = pprof.string(value_type.name)?;
        ensure!(name.len() + unit.len() <= 1024, NOT_A_PROFILE);
        Ok(EventInfo::new(name, unit))
    };
    Ok(Profile {
        events: pprof
            .sample_types
            .iter()
            .map(event)
            .collect::<Result<_>>()?,
        estimated: true,
        ..Profile::default()
    })
}

fn keys_present(profile: &Profile) -> Grouping {
    let any = |has: fn(&Owner) -> bool| profile.owners.iter().any(has);
    Grouping {
        cgroup: any(|owner| owner.cgroup.is_some()),
        process: any(|owner| owner.process.is_some()),
        thread: any(|owner| owner.thread.is_some()),
        cpu: any(|owner| owner.cpu.is_some()),
        preemptor: any(|owner| owner.preemptor.is_some()),
        stack: true,
    }
}

//! The page's filters: one for each kind of owner of which the profile has several.

use serde::Serialize;

use crate::{
    output::{table::known_name, text::safe},
    profile::{Owner, Preemptor, Profile, Table},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facet {
    title: &'static str,
    /// Each with what people call it, or an empty text.
    values: Vec<(String, String)>,
    value_of_owner: Vec<Option<usize>>,
}

type ValueOf = fn(&Owner) -> Option<(String, String)>;

pub fn of(profile: &Profile) -> Vec<Facet> {
    fn plain(text: &str) -> (String, String) {
        (safe(text).into_owned(), String::new())
    }
    let kinds: [(&str, ValueOf); 6] = [
        ("Cgroup", |owner| {
            let cgroup = owner.cgroup.as_ref()?;
            Some((safe(&cgroup.path).into_owned(), known_name(cgroup)))
        }),
        ("Process", |owner| {
            let process = owner.process.as_ref()?;
            Some(plain(&format!("{} ({})", process.comm, process.pid)))
        }),
        ("Thread", |owner| Some(plain(&owner.thread.as_ref()?.comm))),
        ("Span", |owner| owner.span.as_deref().map(plain)),
        ("Preemptor", |owner| {
            let Preemptor { path, name } = owner.preemptor.as_ref()?;
            let name = name.as_deref().unwrap_or_default();
            Some((safe(path).into_owned(), safe(name).into_owned()))
        }),
        ("CPU", |owner| Some(plain(&format!("{:4}", owner.cpu?)))),
    ];
    let mut owners = vec![None; profile.owners.len()];
    let named = profile.owners_by_last_name();
    for entry in &profile.entries {
        owners[entry.owner as usize] = Some(&named[entry.owner as usize]);
    }
    let facet = |(title, value_of): (&'static str, ValueOf)| {
        let of_owners: Vec<_> = owners.iter().map(|owner| value_of((*owner)?)).collect();
        let mut values: Table<_> = of_owners.iter().flatten().collect();
        values.sort_unstable();
        (values.len() > 1).then(|| Facet {
            title,
            value_of_owner: (of_owners.iter())
                .map(|value| values.get_index_of(&value.as_ref()?))
                .collect(),
            values: values.iter().copied().cloned().collect(),
        })
    };
    kinds.into_iter().filter_map(facet).collect()
}

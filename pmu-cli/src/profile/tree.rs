//! The cgroup tree: ancestors, subtree values, and the order in which a tree is read.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;

use super::*;

/// A row's place in the cgroup tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    /// An index into the rows.
    pub row: usize,
    /// The parent's index into the rows.
    pub parent: Option<usize>,
    pub depth: usize,
}

fn parent(path: &str) -> Option<&str> {
    match path.rsplit_once('/')? {
        ("", "") => None,
        ("", _) => Some("/"),
        (parent, _) => Some(parent),
    }
}

/// The innermost cgroup that holds all of `paths`.
fn common_root<'a>(mut paths: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = paths.next()?;
    paths.try_fold(first, |root, path| {
        std::iter::successors(Some(root), |it| parent(it)).find(|it| is_within(path, it))
    })
}

fn path(row: &Row) -> Option<&str> {
    row.who.cgroup.as_ref().map(|cgroup| &*cgroup.path)
}

impl Rows<'_> {
    /// Adds a row for each measured ancestor that has none, and sums every subtree.
    pub(super) fn add_subtrees(&mut self) {
        let mut roots: Vec<&str> = (self.profile.cgroup_roots.iter().map(String::as_str)).collect();
        if roots.is_empty() {
            roots.extend(common_root(self.rows.iter().filter_map(path)));
        }
        let mut subtrees: indexmap::IndexMap<_, _, foldhash::fast::RandomState> =
            (self.rows.iter())
                .filter_map(|row| Some((path(row)?, row.values.clone())))
                .collect();
        let measured = |it: &&str| roots.iter().any(|root| is_within(it, root));
        let mut links = Vec::new();
        let mut child = 0;
        while let Some((&path, _)) = subtrees.get_index(child) {
            if let Some(parent) = parent(path).filter(measured) {
                let entry = subtrees.entry(parent);
                links.push((path.len(), child, entry.index()));
                entry.or_insert_with(|| self.profile.zeros());
            }
            child += 1;
        }
        // A child's path is longer than its parent's, so each subtree is whole before it is added.
        links.sort_unstable();
        for (_, child, parent) in links.into_iter().rev() {
            let values = subtrees[child].clone();
            add_values(&mut subtrees[parent], &values);
        }
        let subtree = |row| path(row).and_then(|path| subtrees.swap_remove(path));
        let of_rows: Vec<Option<Values>> = self.rows.iter().map(subtree).collect();
        let ancestors: Vec<Row> = (subtrees.into_iter())
            .map(|(path, subtree)| self.ancestor(path, subtree))
            .collect();
        for (row, subtree) in self.rows.iter_mut().zip(of_rows) {
            row.inclusive = subtree.unwrap_or_else(|| row.values.clone());
        }
        self.rows.extend(ancestors);
    }

    fn ancestor(&self, path: &str, subtree: Values) -> Row {
        let cgroup = Cgroup {
            path: path.to_owned(),
            ..Cgroup::default()
        };
        Row {
            who: Arc::new(Who {
                cgroup: Some(Arc::new(cgroup)),
                ..Who::default()
            }),
            place: Arc::default(),
            stack: None,
            values: self.profile.zeros(),
            inclusive: subtree,
            calls: None,
        }
    }

    /// Every row of a view by cgroup alone, each before its children, the greatest subtree first.
    pub fn tree(&self) -> Vec<Branch> {
        let rows = || self.rows.iter().enumerate();
        let by_path: HashMap<&str, usize> = rows()
            .filter_map(|(index, row)| Some((path(row)?, index)))
            .collect();
        let mut children = HashMap::<Option<usize>, Vec<usize>>::default();
        for (index, row) in rows() {
            let parent = path(row).and_then(parent).and_then(|it| by_path.get(it));
            children.entry(parent.copied()).or_default().push(index);
        }
        let mut branches_of = |parent, depth| {
            let mut rows = children.remove(&parent).unwrap_or_default();
            let subtree = |row: usize| self.rows[row].inclusive.get(self.view.sort);
            rows.sort_by_key(|&row| Reverse(subtree(row).map(|value| value.amount)));
            (rows.into_iter().rev()).map(move |row| Branch { row, parent, depth })
        };
        let mut pending: Vec<Branch> = branches_of(None, 0).collect();
        let mut tree = Vec::new();
        while let Some(branch) = pending.pop() {
            pending.extend(branches_of(Some(branch.row), branch.depth + 1));
            tree.push(branch);
        }
        tree
    }
}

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

fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| parent(path))
}

fn path(row: &Row) -> Option<&str> {
    row.who.cgroup.as_ref().map(|cgroup| &*cgroup.path)
}

impl Rows<'_> {
    /// Adds a row for each measured ancestor that has none, and sums every subtree.
    pub(super) fn add_subtrees(&mut self) {
        let paths: Vec<&str> = self.rows.iter().filter_map(path).collect();
        let mut roots: Vec<&str> = (self.profile.cgroup_roots.iter().map(String::as_str)).collect();
        if let ([], [first, ..]) = (&roots[..], &paths[..]) {
            let holds_all = |root: &&str| paths.iter().all(|path| is_within(path, root));
            roots.extend(lineage(first).find(holds_all));
        }
        let mut subtrees = indexmap::IndexMap::<_, _, foldhash::fast::RandomState>::default();
        for row in &self.rows {
            let Some(own) = path(row) else { continue };
            let measured = |it: &&str| *it == own || roots.iter().any(|root| is_within(it, root));
            for cgroup in lineage(own).take_while(measured) {
                let subtree = subtrees
                    .entry(cgroup)
                    .or_insert_with(|| self.profile.zeros());
                add_values(subtree, &row.values);
            }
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

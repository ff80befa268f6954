//! "Did you mean": the known names nearest to a misspelt one.

const MAX_SUGGESTIONS: usize = 3;
/// No name is longer, and comparing takes time in the product of the lengths.
const MAX_TYPED_BYTES: usize = 200;

/// `; did you mean a or b?`, or else `; ` and the `fallback` advice.
pub fn advice<S: AsRef<str>>(
    typed: &str,
    known: impl IntoIterator<Item = S>,
    fallback: &str,
) -> String {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['_', '.', ' '], "-");
    let typed = normal(typed);
    let tolerance = (typed.len() / 4).clamp(1, 4);
    let distance = |name: &str| {
        let name = normal(name);
        let comparable = name.len().abs_diff(typed.len()) <= tolerance;
        let edits = comparable.then(|| strsim::osa_distance(&typed, &name));
        let part = typed.len() >= 4 && (name.starts_with(&typed) || name.ends_with(&typed));
        edits
            .filter(|&edits| edits <= tolerance)
            .or(part.then_some(tolerance + 1))
    };
    let mut near: Vec<(usize, S)> = known
        .into_iter()
        .take_while(|_| typed.len() <= MAX_TYPED_BYTES)
        .filter_map(|name| Some((distance(name.as_ref())?, name)))
        .collect();
    near.sort_by_key(|(distance, _)| *distance);
    let nearest = near
        .iter()
        .take_while(|(distance, _)| *distance == near[0].0);
    let mut names: Vec<&str> = nearest.map(|(_, name)| name.as_ref()).collect();
    names.dedup();
    names.truncate(MAX_SUGGESTIONS);
    match names.is_empty() {
        true => format!("; {fallback}"),
        false => format!("; did you mean {}?", names.join(" or ")),
    }
}

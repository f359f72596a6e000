//! Guesses at what a misspelt name was meant to be.

/// The candidate nearest to `name`, if a slip of the fingers explains the difference.
pub fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let allowed = (name.len() / 3).min(3);
    let folded = name.to_lowercase();
    let others = candidates
        .into_iter()
        .filter(|other| other.as_ref() != name && other.as_ref().len().abs_diff(name.len()) <= allowed);
    let measured = others.map(|other| (strsim::osa_distance(&folded, &other.as_ref().to_lowercase()), other));
    measured.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance).map(|(_, other)| other)
}

pub fn did_you_mean(name: &str) -> String {
    format!("did you mean '{name}'?")
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The first match and its captures, as `start..end [capture]...`.
fn describe(pattern: &Pattern, subject: &str) -> Result<Option<String>, PatternError> {
    let matcher = Matcher::new(pattern, subject.as_bytes(), &|| false);
    let Some(whole) = matcher.find(0)? else { return Ok(None) };
    let mut text = format!("{whole:?}");
    for index in 0..pattern.capture_count() {
        text += &match pattern.capture(index, subject.as_bytes(), &whole)? {
            Captured::Text(bytes) => format!(" [{}]", bytes.escape_ascii()),
            Captured::Position(position) => format!(" {position}"),
        };
    }
    Ok(Some(text))
}

fn find(subject: &str, source: &str) -> Result<Option<String>, PatternError> {
    describe(&Pattern::compile(source.as_bytes())?, subject)
}

#[test]
fn finds_the_leftmost_match_and_its_captures() {
    for (subject, source, expected) in [
        ("  key = 10 ", "(%w+)%s*=%s*(%d+)()", "2..10 [key] [10] 11"),
        ("  a b  ", "^%s*(.-)%s*$", "0..7 [a b]"),
        ("a/b/c", "(.*)/", "0..4 [a/b]"),
        ("f(a(b))c)", "%b()", "1..7"),
        ("x 'a\"b' y", "(['\"])(.-)%1", "2..7 [\\'] [a\\\"b]"),
        ("other the", "%f[%a]the%f[%A]", "6..9"),
        ("a]-", "[]-]+", "1..3"),
        ("a$b^", "$b^", "1..4"),
    ] {
        assert_eq!(find(subject, source), Ok(Some(expected.to_owned())), "{source}");
    }
}

#[test]
fn a_fault_is_reported_only_when_reached() {
    assert_eq!(find("abc", "x["), Ok(None));
    assert_eq!(find("abc", "c["), Err(PatternError::MissingBracket));
    assert_eq!(find("", "x*%"), Err(PatternError::TrailingEscape));
    assert_eq!(find("abc", "(x"), Ok(None));
    assert_eq!(find("abc", "(a"), Err(PatternError::UnfinishedCapture));
}

#[test]
fn only_repetitions_that_matched_count_towards_the_nesting_limit() {
    let subject = "a".repeat(300);
    assert!(find(&subject, &"a?".repeat(199)).is_ok());
    assert_eq!(find(&subject, &"a?".repeat(200)), Err(PatternError::TooComplex));
    assert!(find(&subject, &"b?".repeat(1000)).is_ok());
    assert!(find(&subject, &format!("({})", "a?".repeat(197))).is_ok());
    assert_eq!(find(&subject, &format!("({})", "a?".repeat(198))), Err(PatternError::TooComplex));
}

#[test]
fn endless_backtracking_can_be_stopped() {
    let pattern = Pattern::compile(format!("{}b", "a*".repeat(40)).as_bytes()).unwrap();
    assert_eq!(Matcher::new(&pattern, &[b'a'; 100], &|| true).find(0), Err(PatternError::Interrupted));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn optimising_changes_no_outcome(
        source in r"\^?(([ab .]|%[asA]|\[\^a\])[-*+?]?|[()]|%1|%bab|%f\[a\]|%f\[%z \]){0,6}[$%\[]?",
        subject in "[ab ]{0,24}",
    ) {
        let plain = Pattern::unoptimized(source.as_bytes()).unwrap();
        prop_assert_eq!(find(&subject, &source), describe(&plain, &subject));
    }

    #[test]
    fn plain_search_finds_the_first_occurrence(
        text in "c{0,280}[ab]{0,40}",
        needle in prop_oneof!["[abc]{0,5}", "c{30,36}a"],
    ) {
        prop_assert_eq!(find_text(text.as_bytes(), needle.as_bytes()), text.find(&needle));
    }
}

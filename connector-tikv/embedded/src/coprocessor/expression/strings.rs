//! String functions.

use connector_tikv_format::schema::SortKey;

/// Cuts the first character off `text`, which need not be valid UTF-8.
fn take_character<'a>(text: &mut &'a [u8], utf8: bool) -> Option<&'a [u8]> {
    let length = if utf8 { text.first()?.leading_ones().clamp(1, 4) as usize } else { 1 };
    text.split_off(..length.min(text.len())).filter(|character| !character.is_empty())
}

pub fn like(mut text: &[u8], mut pattern: &[u8], escape: u8, utf8: bool, key: SortKey) -> bool {
    // The pattern after the latest `%`, and the text which that has not yet swallowed.
    let mut retry = None;
    loop {
        let matched = match take_character(&mut pattern, utf8) {
            None if text.is_empty() => return true,
            None => false,
            Some(b"%") if pattern.is_empty() => return true,
            Some(b"%") => {
                retry = Some((pattern, text));
                true
            }
            Some(b"_") => take_character(&mut text, utf8).is_some(),
            Some(mut wanted) => {
                if wanted == [escape] {
                    wanted = take_character(&mut pattern, utf8).unwrap_or(wanted);
                }
                take_character(&mut text, utf8)
                    .is_some_and(|found| found == wanted || key.of(found) == key.of(wanted))
            }
        };
        if !matched {
            let Some((after_wildcard, rest)) = &mut retry else { return false };
            if take_character(rest, utf8).is_none() {
                return false;
            }
            (pattern, text) = (*after_wildcard, *rest);
        }
    }
}

pub fn characters(mut text: &[u8]) -> i128 {
    std::iter::from_fn(|| take_character(&mut text, true)).count() as i128
}

/// `position` counts characters from 1, or back from the end if it is negative.
pub fn substring(text: &[u8], position: i128, length: i128) -> &[u8] {
    let before = if position > 0 { position - 1 } else { characters(text) + position };
    if before < 0 {
        return &[];
    }
    let from = skip(text, before);
    &from[..from.len() - skip(from, length).len()]
}

fn skip(mut text: &[u8], mut characters: i128) -> &[u8] {
    while characters > 0 && take_character(&mut text, true).is_some() {
        characters -= 1;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_backtracks_escapes_and_counts_characters() {
        for (text, pattern, expected) in [
            ("", "%", true),
            ("", "_", false),
            ("abcabd", "%ab_", true),
            ("abcabd", "a%c", false),
            ("special requests", "%special%requests%", true),
            ("a ", "a", false),
            ("50%", r"50\%", true),
            ("50x", r"50\%", false),
            (r"a\", r"a\", true),
            ("é", "_", true),
        ] {
            assert_eq!(
                like(text.as_bytes(), pattern.as_bytes(), b'\\', true, SortKey::Bytes),
                expected,
                "{pattern}"
            );
        }
        assert!(like("é".as_bytes(), b"__", b'\\', false, SortKey::Bytes));
    }

    #[test]
    fn substring_counts_characters_from_either_end() {
        for (position, length, expected) in
            [(2, 2, "él"), (-2, 9, "lo"), (0, 1, ""), (-9, 1, ""), (9, 1, ""), (1, -1, "")]
        {
            assert_eq!(substring("héllo".as_bytes(), position, length), expected.as_bytes());
        }
    }
}

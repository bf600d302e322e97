//! Rows that hold only numbers, as programs write them by the million. Anything else is left to `csv`.

use super::{
    Decimal,
    digits::{POWERS, others_in, value_of},
};

/// A short row has fewer bytes than this.
const SHORT: usize = 32;

/// Gives `take` the values in `columns` of each row of `width` numbers, until it declines one or a row is not plain.
///
/// The result is the length of the rows that were taken.
#[inline]
pub(super) fn read<const N: usize>(
    text: &[u8],
    delimiter: u8,
    width: usize,
    columns: [usize; N],
    mut take: impl FnMut([Decimal; N]) -> bool,
) -> usize {
    if columns.iter().any(|&column| column >= width) {
        return 0;
    }
    let (mut values, mut taken) = (vec![Decimal::default(); width], 0);
    // Finding the line breaks apart lets the processor start on a row before it has parsed the last.
    for end in memchr::memchr_iter(b'\n', text) {
        let (text, length) = (&text[taken..], end - taken);
        let used = short_row(text, length, delimiter, &mut values).or_else(|| row(text, delimiter, &mut values));
        let is_whole_row = matches!(used.and_then(|used| text.get(used..length)), Some([] | [b'\r' | b' ']));
        if !(is_whole_row && take(columns.map(|column| values[column]))) {
            break;
        }
        taken = end + 1;
    }
    taken
}

/// Fills `values` from the start of `line`, and gives the length that they take.
fn row(line: &[u8], delimiter: u8, values: &mut [Decimal]) -> Option<usize> {
    let (last, mut text) = (values.len() - 1, line);
    for (column, value) in values.iter_mut().enumerate() {
        (*value, text) = match Decimal::parse_scientific(text) {
            Some((value, length)) => (value, &text[length..]),
            None => Decimal::parse_start(&text[text.iter().position(|&byte| byte != b' ')?..], delimiter != b',')?,
        };
        if column < last {
            text = text.strip_prefix(&[delimiter])?;
        }
    }
    Some(line.len() - text.len())
}

/// The same for a short row of numbers such as `-12` and `0.5`. Its breaks are all found first, so that no field has to
/// wait for the one before.
#[inline(always)]
fn short_row(text: &[u8], length: usize, delimiter: u8, values: &mut [Decimal]) -> Option<usize> {
    let text = text.first_chunk::<{ SHORT + 8 }>().filter(|_| length < SHORT)?;
    let word = |at: usize| -> [u8; 8] { *text[at % SHORT..].first_chunk().expect("there are eight bytes to spare") };
    let mut breaks = u32::from_le_bytes([0, 8, 16, 24].map(|at| others_in(word(at))));
    // The value of the digits from `start` to the next break, and where that is.
    let digits = |start: usize, breaks: &mut u32| {
        let end = breaks.trailing_zeros() as usize;
        *breaks &= breaks.wrapping_sub(1);
        match end.wrapping_sub(start) {
            count @ 1..=8 => Some((value_of(word(start), count), end)),
            count @ 9..=16 => Some((value_of(word(start), count - 8) * POWERS[8] + value_of(word(end - 8), 8), end)),
            _ => None,
        }
    };
    let (last, mut start) = (values.len() - 1, 0);
    for (column, value) in values.iter_mut().enumerate() {
        let is_negative = text[start % SHORT] == b'-';
        breaks &= breaks.wrapping_sub(is_negative.into());
        let (whole, point) = digits(start + usize::from(is_negative), &mut breaks)?;
        let mut end = point;
        *value = if text[point] == b'.' {
            let fraction;
            (fraction, end) = digits(point + 1, &mut breaks).filter(|(_, end)| end - point <= 10)?;
            Decimal::from_parts(is_negative, whole as i64, fraction, end - point - 1)
        } else {
            Decimal::from_parts(is_negative, whole as i64, 0, 0)
        };
        if column == last {
            return (end == length || text[end] == b'\r').then_some(end);
        }
        start = (text[end] == delimiter).then_some(end + 1)?;
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The values and their length, from each way.
    fn both_ways(line: &str) -> [Option<([Decimal; 3], usize)>; 2] {
        let text = format!("{line}\n{}", "1".repeat(2 * SHORT)).into_bytes();
        let [mut short, mut long] = [[Decimal::default(); 3]; 2];
        let used = [short_row(&text, line.len(), b',', &mut short), row(&text, b',', &mut long)];
        [used[0].map(|used| (short, used)), used[1].map(|used| (long, used))]
    }

    proptest! {
        #[test]
        fn short_rows_are_read_as_any_other(line in "-?[0-9]{1,10}([.][0-9]{1,9})?,-?[0-9]{1,3},-?[0-9]\r?") {
            let [short, long] = both_ways(&line);
            prop_assert!(short.is_some() && short == long);
        }

        #[test]
        fn odd_rows_are_declined_or_read_alike(line in "([-0-9.e é]{0,12}[0-9],){2}[-0-9.,e\r]{0,5}") {
            let [short, long] = both_ways(&line);
            prop_assert!(short.is_none() || short == long);
        }
    }
}

//! Rows that hold only numbers, as programs write them by the million. Anything else is left to `csv`.

use super::Decimal;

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
        let Some(rest) = row(&text[taken..], delimiter, &mut values) else { break };
        if !(matches!(text.get(text.len() - rest.len()..end), Some([] | [b'\r' | b' ']))
            && take(columns.map(|column| values[column])))
        {
            break;
        }
        taken = end + 1;
    }
    taken
}

/// Fills `values` from the start of `text`, and gives what follows them.
#[inline(always)]
fn row<'a>(mut text: &'a [u8], delimiter: u8, values: &mut [Decimal]) -> Option<&'a [u8]> {
    let last = values.len() - 1;
    for (column, value) in values.iter_mut().enumerate() {
        (*value, text) = match Decimal::parse_short(text, delimiter) {
            Some((short, length)) => (short, &text[length..]),
            None => Decimal::parse_start(&text[text.iter().position(|&byte| byte != b' ')?..], delimiter != b',')?,
        };
        if column < last {
            text = text.strip_prefix(&[delimiter])?;
        }
    }
    Some(text)
}

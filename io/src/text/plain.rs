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
    let (mut values, mut rest) = (vec![Decimal::default(); width], text);
    while let Some(after) = row(rest, delimiter, &mut values)
        && take(columns.map(|column| values[column]))
    {
        rest = after;
    }
    text.len() - rest.len()
}

/// Fills `values` from one row, and gives the text after its line break.
#[inline(always)]
fn row<'a>(mut text: &'a [u8], delimiter: u8, values: &mut [Decimal]) -> Option<&'a [u8]> {
    let last = values.len() - 1;
    for (column, value) in values.iter_mut().enumerate() {
        while let [b' ', rest @ ..] = text {
            text = rest;
        }
        (*value, text) = Decimal::parse_start(text, delimiter != b',')?;
        if column < last {
            text = text.strip_prefix(&[delimiter])?;
        }
    }
    match text {
        [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | [b' ', b'\n', rest @ ..] => Some(rest),
        _ => None,
    }
}

//! LZF and BloscLZ. Both are runs of literal bytes and of copies from earlier, each led by a control byte.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Lzf,
    /// Adds longer and more distant copies.
    BloscLz,
}

/// The length in a control byte that says that more follows.
const LONG: usize = 7;
/// The distance by which BloscLZ says that more follows.
const FAR: usize = (1 << 13) - 1;

/// Gives the number of bytes written, or `None` if the data is damaged or does not fit.
pub(super) fn unpack(dialect: Dialect, mut packed: &[u8], out: &mut [u8]) -> Option<usize> {
    let next = |packed: &mut &[u8]| packed.split_off_first().map(|&byte| usize::from(byte));
    let mut written = 0;
    while let Some(control) = next(&mut packed) {
        let (mut length, low) = (control >> 5, control & 31);
        // The first run is literal, and BloscLZ keeps a version in its spare bits.
        if length == 0 || (written == 0 && dialect == Dialect::BloscLz) {
            out.get_mut(written..=written + low)?.copy_from_slice(packed.split_off(..low + 1)?);
            written += low + 1;
            continue;
        }
        let mut continues = length == LONG;
        while continues {
            let more = next(&mut packed)?;
            length += more;
            continues = more == 255 && dialect == Dialect::BloscLz;
        }
        let mut distance = low << 8 | next(&mut packed)?;
        if distance == FAR && dialect == Dialect::BloscLz {
            distance += next(&mut packed)? << 8 | next(&mut packed)?;
        }
        let (start, end) = (written.checked_sub(distance + 1)?, written + length + 2);
        let out = out.get_mut(..end)?;
        // A copy that overlaps itself repeats, so each step has twice as much to draw on.
        while written < end {
            let step = (written - start).min(end - written);
            out.copy_within(start..start + step, written);
            written += step;
        }
    }
    Some(written)
}

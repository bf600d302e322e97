//! Times from counters that wrap.

/// The time at which a counter of `bits` shows `count`, given the `previous` time.
///
/// Cameras step back a little now and then, so only a drop of half the range or more is a wrap.
#[inline]
pub(crate) fn unwrapped(previous: u64, count: u64, bits: u32) -> u64 {
    let (range, time) = (1 << bits, previous >> bits << bits | count);
    if previous >= time + range / 2 { time + range } else { time }
}

/// The same for the 32-bit stamps of single events, of which a few from before a wrap may come after it.
#[inline]
pub(crate) fn unwrapped_stamp(previous: u64, stamp: u32) -> u64 {
    const MOST_LATE: u32 = 1 << 24;
    let late = (previous as u32).wrapping_sub(stamp);
    match previous.checked_sub(late.into()) {
        Some(time) if late < MOST_LATE && stamp > previous as u32 => time,
        _ => unwrapped(previous, stamp.into(), u32::BITS),
    }
}

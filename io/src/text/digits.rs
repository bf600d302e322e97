//! Runs of digits, eight at a time. A loop would mispredict its end at nearly every coordinate.

const EACH: u64 = u64::from_le_bytes([1; 8]);
pub(super) const POWERS: [u64; 20] = {
    let (mut powers, mut exponent) = ([1; 20], 1);
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// The value of the digits at the start, which wraps if there are over 19, and the text after them.
#[inline(always)]
pub(super) fn leading_digits(mut text: &[u8]) -> (u64, &[u8]) {
    let mut value: u64 = 0;
    while let Some(&word) = text.first_chunk() {
        let (digits, count) = digits_in(word);
        (value, text) = (value.wrapping_mul(POWERS[count]).wrapping_add(digits), &text[count..]);
        if count < 8 {
            return (value, text);
        }
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        text = rest;
    }
    (value, text)
}

/// The value and the number of the digits that start `word`.
#[inline(always)]
pub(super) fn digits_in(word: [u8; 8]) -> (u64, usize) {
    let count = (top_bits_of_others(word).trailing_zeros() / 8) as usize;
    (value_of(word, count), count)
}

/// A bit for each byte of `word` that is no digit.
#[inline(always)]
pub(super) fn others_in(word: [u8; 8]) -> u8 {
    (top_bits_of_others(word).wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8
}

/// A byte that is not ASCII may also mark the next.
#[inline(always)]
fn top_bits_of_others(word: [u8; 8]) -> u64 {
    let digits = u64::from_le_bytes(word) ^ (0x30 * EACH);
    (digits.wrapping_add(0x76 * EACH) | digits) & (0x80 * EACH)
}

/// The value of the first `count` bytes, which are digits.
#[inline(always)]
pub(super) fn value_of(word: [u8; 8], count: usize) -> u64 {
    let (digits, count) = (u64::from_le_bytes(word) ^ (0x30 * EACH), count as u32);
    // Each product adds neighbours together, with the first of them times 10, 100 or 10,000.
    if let 1..=4 = count {
        let pairs = (((digits as u32) << (32 - 8 * count)).wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff;
        return (pairs.wrapping_mul(100 << 16 | 1) >> 16).into();
    }
    let pairs = (digits.unbounded_shl(64 - 8 * count).wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

//! Shuffles, which put like bytes or bits of an array's elements together so that they compress better.

/// Undoes a shuffle into all first bytes, all second bytes, and so on. What makes no whole element was left as it was.
pub(super) fn restore_bytes(shuffled: &[u8], width: usize, out: &mut [u8]) {
    /// With the width known, the compiler uses vector instructions.
    fn interleave<const N: usize>(shuffled: &[u8], out: &mut [u8]) {
        let elements = out.as_chunks_mut::<N>().0;
        let planes: [&[u8]; N] = std::array::from_fn(|byte| &shuffled[byte * elements.len()..][..elements.len()]);
        for (index, element) in elements.iter_mut().enumerate() {
            *element = std::array::from_fn(|byte| planes[byte][index]);
        }
    }
    let count = shuffled.len() / width;
    match width {
        1 => out.copy_from_slice(shuffled),
        2 => interleave::<2>(shuffled, out),
        4 => interleave::<4>(shuffled, out),
        8 => interleave::<8>(shuffled, out),
        _ => {
            for (index, element) in out.chunks_exact_mut(width).enumerate() {
                element.iter_mut().enumerate().for_each(|(byte, value)| *value = shuffled[byte * count + index]);
            }
        }
    }
    out[count * width..].copy_from_slice(&shuffled[count * width..]);
}

/// Undoes Blosc's shuffle of bits, which splits each plane of bytes into eight. It needs elements in eights.
pub(super) fn restore_bits(shuffled: &[u8], width: usize, out: &mut [u8]) {
    let count = shuffled.len() / width;
    if count == 0 || !count.is_multiple_of(8) {
        return out.copy_from_slice(shuffled);
    }
    let mut planes = shuffled.to_vec();
    for (bits, plane) in shuffled.chunks_exact(count).zip(planes.chunks_exact_mut(count)).take(width) {
        restore_bytes(bits, 8, plane);
        for square in plane.as_chunks_mut().0 {
            *square = transpose(u64::from_le_bytes(*square)).to_le_bytes();
        }
    }
    restore_bytes(&planes, width, out);
}

/// Mirrors 8 x 8 bits in their diagonal, by swapping squares of one, two and four bits a side.
fn transpose(mut bits: u64) -> u64 {
    for (distance, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)] {
        let differences = (bits ^ bits >> distance) & mask;
        bits ^= differences | differences << distance;
    }
    bits
}

//! Decimal text as an exact number. An f64 cannot hold the nanoseconds since 1970.

use std::fmt;

use super::digits::{POWERS, digits_in, leading_digits};
use crate::{TimeUnit, clock};

const PLACES: u32 = 9;
const BILLION: i128 = 10_i128.pow(PLACES);

/// A number to nine decimal places, which is finer than a microsecond in every unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Decimal {
    floor: i64,
    billionths: u32,
}

impl Decimal {
    pub(crate) fn whole(floor: i64) -> Self {
        Self { floor, billionths: 0 }
    }

    /// `None` if the value is not finite, or too large.
    #[inline]
    pub(crate) fn nearest(value: f64) -> Option<Self> {
        let floor = value as i64 - i64::from(value < 0.0 && value > i64::MIN as f64 && value as i64 as f64 != value);
        let billionths = ((value - floor as f64) * 1e9 + 0.5) as u32;
        let carry = billionths / BILLION as u32;
        (value.abs() < i64::MAX as f64)
            .then(|| Self { floor: floor + i64::from(carry), billionths: billionths - carry * BILLION as u32 })
    }

    /// Parses `-12`, `0.5`, `1.6e+09` and the like. With `decimal_comma`, `0,5` too.
    pub(crate) fn parse(text: &[u8], decimal_comma: bool) -> Option<Self> {
        Self::parse_start(text, decimal_comma).and_then(|(value, rest)| rest.is_empty().then_some(value))
    }

    /// From the digits before the point, and the `places` digits after it, of which there are at most 9.
    #[inline(always)]
    pub(super) fn from_parts(is_negative: bool, whole: i64, fraction: u64, places: usize) -> Self {
        // Polarities of -1 and 1 are as good as random, so the sign of a whole number takes no branch.
        match places {
            0 => Self::whole((whole ^ -i64::from(is_negative)) + i64::from(is_negative)),
            _ => Self { floor: whole, billionths: (fraction * POWERS[9 - places]) as u32 }.with_sign(is_negative),
        }
    }

    /// The number that `text` starts with, if it is from 1e-9 up to 1e10 and as `numpy.savetxt` writes it, and its length.
    #[inline(always)]
    pub(super) fn parse_scientific(text: &[u8]) -> Option<(Self, usize)> {
        let is_negative = *text.first()? == b'-';
        let word = text[usize::from(is_negative)..].first_chunk::<25>()?;
        let &[lead @ b'0'..=b'9', b'.', .., b'e', sign @ (b'+' | b'-'), b'0', exponent @ b'0'..=b'9', after] = word
        else {
            return None;
        };
        let digits = |at: usize| word[at..].first_chunk().map(|&eight| digits_in(eight));
        // The last eight overlap those before them.
        let ((high, 8), (low, 8), (last, 8)) = (digits(2)?, digits(10)?, digits(12)?) else { return None };
        let mantissa = ((u64::from(lead - b'0') * POWERS[8] + high) * POWERS[8] + low) * 100 + last % 100;
        let exponent = usize::from(exponent - b'0');
        let billionths = mantissa / POWERS[if sign == b'+' { 9 - exponent } else { 9 + exponent }];
        let magnitude = Self { floor: (billionths / POWERS[9]) as i64, billionths: (billionths % POWERS[9]) as u32 };
        (!after.is_ascii_digit()).then(|| (magnitude.with_sign(is_negative), usize::from(is_negative) + 24))
    }

    /// The number that `text` starts with, and what follows it.
    #[inline(always)]
    pub(super) fn parse_start(text: &[u8], decimal_comma: bool) -> Option<(Self, &[u8])> {
        let is_negative = *text.first()? == b'-';
        let unsigned = &text[usize::from(is_negative)..];
        let (whole, rest) = leading_digits(unsigned);
        // Nearly every field is a short run of digits, with or without a fraction.
        if let 1..=18 = unsigned.len() - rest.len() {
            let is_point = |byte: u8| byte == b'.' || decimal_comma && byte == b',';
            match *rest {
                [point, ref fraction @ ..] if is_point(point) => {
                    let (digits, rest) = leading_digits(fraction);
                    if let places @ 1..=9 = fraction.len() - rest.len()
                        && !matches!(rest, [b'e' | b'E', ..])
                    {
                        return Some((Self::from_parts(is_negative, whole as i64, digits, places), rest));
                    }
                }
                [b'e' | b'E', ..] => {}
                _ => return Some((Self::from_parts(is_negative, whole as i64, 0, 0), rest)),
            }
        }
        Self::parse_any(text, decimal_comma)
    }

    fn parse_any(text: &[u8], decimal_comma: bool) -> Option<(Self, &[u8])> {
        let (is_negative, text) = split_sign(text);
        let (mut mantissa, rest) = leading_digits(text);
        let whole = &text[..text.len() - rest.len()];
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest),
            [b',', rest @ ..] if decimal_comma && rest.first().is_some_and(u8::is_ascii_digit) => split_digits(rest),
            _ => (&[][..], rest),
        };
        let (exponent, rest) = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [b'e' | b'E', rest @ ..] => {
                let (is_negative, digits) = split_sign(rest);
                let (size, rest) = leading_digits(digits);
                let size = (1..=4).contains(&(digits.len() - rest.len())).then_some(size as i64)?;
                (if is_negative { -size } else { size }, rest)
            }
            _ => (0, rest),
        };
        let magnitude = match usize::try_from(fraction.len() as i64 - exponent) {
            // As `numpy.savetxt` writes it.
            Ok(places @ ..=19) if whole.len() + fraction.len() <= 19 => {
                mantissa = mantissa * POWERS[fraction.len()] + leading_digits(fraction).0;
                let part = mantissa % POWERS[places];
                let billionths = if places > 9 { part / POWERS[places - 9] } else { part * POWERS[9 - places] };
                Self { floor: (mantissa / POWERS[places]).try_into().ok()?, billionths: billionths as u32 }
            }
            _ => Self::from_digits(whole.iter().chain(fraction), whole.len() as i64 + exponent)?,
        };
        Some((magnitude.with_sign(is_negative), rest))
    }

    /// The number that has `before_point` of its `digits` before the point.
    fn from_digits<'a>(digits: impl Iterator<Item = &'a u8>, before_point: i64) -> Option<Self> {
        let kept = usize::try_from(before_point + i64::from(PLACES)).unwrap_or(0);
        let mut billionths: i128 = 0;
        for digit in digits.chain(std::iter::repeat(&b'0')).take(kept) {
            billionths = billionths * 10 + i128::from(digit - b'0');
            if billionths > i128::from(i64::MAX) * BILLION {
                return None;
            }
        }
        Some(Self { floor: (billionths / BILLION) as i64, billionths: (billionths % BILLION) as u32 })
    }

    #[inline(always)]
    fn with_sign(self, is_negative: bool) -> Self {
        match (is_negative, self.billionths) {
            (false, _) => self,
            (true, 0) => Self::whole(-self.floor),
            (true, billionths) => Self { floor: -self.floor - 1, billionths: BILLION as u32 - billionths },
        }
    }

    fn in_billionths(self) -> i128 {
        i128::from(self.floor) * BILLION + i128::from(self.billionths)
    }

    pub(crate) fn is_whole(self) -> bool {
        self.billionths == 0
    }

    #[inline]
    pub(crate) fn to_f64(self) -> f64 {
        if self.is_whole() { self.floor as f64 } else { self.floor as f64 + f64::from(self.billionths) / 1e9 }
    }

    #[inline]
    pub(crate) fn to_f32(self) -> f32 {
        if self.is_whole() { self.floor as f32 } else { self.to_f64() as f32 }
    }

    #[inline]
    pub(crate) fn to_whole(self) -> Option<i64> {
        self.is_whole().then_some(self.floor)
    }

    /// The difference, taken before rounding.
    pub(crate) fn minus(self, other: Self) -> f64 {
        (self.in_billionths() - other.in_billionths()) as f64 / 1e9
    }

    /// The nearest microsecond, unless it is out of range.
    ///
    /// Nearest, because a float printed in full falls just short of its microsecond half of the time.
    #[inline]
    pub(crate) fn to_microseconds(self, unit: TimeUnit) -> Option<i64> {
        let (floor, billionths) = (self.floor, i64::from(self.billionths));
        let scaled = |per_unit: i64| {
            let step = 1_000_000_000 / per_unit;
            floor.checked_mul(per_unit)?.checked_add((billionths + step / 2) / step)
        };
        let microseconds = match unit {
            TimeUnit::Seconds => scaled(1_000_000)?,
            TimeUnit::Milliseconds => scaled(1000)?,
            TimeUnit::Microseconds => scaled(1)?,
            TimeUnit::Nanoseconds => floor.checked_add(500)?.div_euclid(1000),
        };
        (-clock::LIMIT..=clock::LIMIT).contains(&microseconds).then_some(microseconds)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, magnitude) = (if self.floor < 0 { "-" } else { "" }, self.in_billionths().abs());
        let fraction = format!(".{:09}", magnitude % BILLION);
        write!(f, "{sign}{}{}", magnitude / BILLION, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.len() - leading_digits(text).1.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<Decimal> {
        Decimal::parse(text.as_bytes(), true)
    }

    #[test]
    fn every_notation_is_exact() {
        for (text, exact) in [
            ("1615007563987739001", "1615007563987739001"),
            ("1.615007563987739001e+18", "1615007563987739001"),
            ("1615007563.987739001", "1615007563.987739001"),
            ("-0,25", "-0.25"),
            ("+.5E1", "5"),
            ("7.", "7"),
            ("1e-05", "0.00001"),
            ("3e-300", "0"),
            ("-1.230000000000000071e+01", "-12.3"),
            ("12345678", "12345678"),
            ("-99999999.00000001", "-99999999.00000001"),
            ("0000000000000000000000012", "12"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), exact);
        }
    }

    #[test]
    fn the_short_way_with_numpys_notation_agrees_with_the_long_one() {
        for digits in ["0.000000000000000000", "9.999999999999999999", "-1.615007563987738848", "3.450000000000000001"]
        {
            for exponent in -9..=9 {
                let text = format!("{digits}e{exponent:+03}\n");
                let expected = parse(text.trim_end()).map(|value| (value, text.len() - 1));
                assert_eq!(Decimal::parse_scientific(text.as_bytes()), expected, "{text}");
            }
        }
        for text in ["1.000000000000000000e+10 ", "1.000000000000000000e+012", "1.00000000000000000xe+01 "] {
            assert_eq!(Decimal::parse_scientific(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "-", ".", "1e", "1e+", "nan", "inf", "1,", "1.2.3", "1,234.5", "1 2", "0x10", "1e19", "1e99999"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
        assert_eq!(Decimal::parse(b"1,5", false), None);
    }

    #[test]
    fn rounds_to_the_nearest_microsecond() {
        let microseconds = |text, unit| parse(text).unwrap().to_microseconds(unit);
        assert_eq!(microseconds("1.615007563987738848e+09", TimeUnit::Seconds), Some(1_615_007_563_987_739));
        assert_eq!(microseconds("-1.0006", TimeUnit::Milliseconds), Some(-1001));
        assert_eq!(microseconds("1499", TimeUnit::Nanoseconds), Some(1));
        assert_eq!(microseconds("1500", TimeUnit::Nanoseconds), Some(2));
        assert_eq!(microseconds("1e18", TimeUnit::Seconds), None);
    }
}

//! Decimal text as an exact number. An f64 cannot hold the nanoseconds since 1970.

use std::fmt;

use crate::{TimeUnit, clock};

const PLACES: u32 = 9;
const BILLION: i128 = 10_i128.pow(PLACES);

/// A number to nine decimal places, which is finer than a microsecond in every unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
// Without padding, a row of the event table takes 24 bytes instead of 32.
#[repr(Rust, packed(4))]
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
    #[inline]
    pub(crate) fn parse(text: &[u8], decimal_comma: bool) -> Option<Self> {
        // Nearly every field is a short run of digits, with or without a fraction.
        let (whole, rest) = leading_digits(text);
        match (text.len() - rest.len(), rest) {
            (1..=18, []) => return Some(Self { floor: whole as i64, billionths: 0 }),
            (1..=18, [b'.', fraction @ ..]) if fraction.len() <= PLACES as usize => {
                if let (digits, []) = leading_digits(fraction) {
                    let billionths = digits as u32 * 10_u32.pow(PLACES - fraction.len() as u32);
                    return Some(Self { floor: whole as i64, billionths });
                }
            }
            _ => {}
        }
        Self::parse_any(text, decimal_comma)
    }

    fn parse_any(text: &[u8], decimal_comma: bool) -> Option<Self> {
        let (sign, text) = match text {
            [b'-', rest @ ..] => (-1, rest),
            [b'+', rest @ ..] => (1, rest),
            _ => (1, text),
        };
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest),
            [b',', rest @ ..] if decimal_comma && !rest.is_empty() => split_digits(rest),
            _ => (&[][..], rest),
        };
        let exponent: i16 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        let kept = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(PLACES)).unwrap_or(0);
        let mut billionths: i128 = 0;
        for digit in whole.iter().chain(fraction).chain(std::iter::repeat(&b'0')).take(kept) {
            billionths = billionths * 10 + i128::from(digit - b'0');
            if billionths > i128::from(i64::MAX) * BILLION {
                return None;
            }
        }
        let billionths = sign * billionths;
        let floor = billionths.div_euclid(BILLION);
        Some(Self { floor: floor as i64, billionths: (billionths - floor * BILLION) as u32 })
    }

    fn in_billionths(self) -> i128 {
        i128::from(self.floor) * BILLION + i128::from(self.billionths)
    }

    pub(crate) fn is_whole(self) -> bool {
        self.billionths == 0
    }

    pub(crate) fn to_f64(self) -> f64 {
        self.floor as f64 + f64::from(self.billionths) / 1e9
    }

    /// The difference, taken before rounding.
    pub(crate) fn minus(self, other: Self) -> f64 {
        (self.in_billionths() - other.in_billionths()) as f64 / 1e9
    }

    /// The nearest microsecond, unless it is out of range.
    ///
    /// Nearest, because a float printed in full falls just short of its microsecond half of the time.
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

/// The value of the digits at the start, which wraps if there are over 19, and the text after them.
#[inline]
fn leading_digits(mut text: &[u8]) -> (u64, &[u8]) {
    let mut value: u64 = 0;
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
        text = rest;
    }
    (value, text)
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
            ("0000000000000000000000012", "12"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), exact);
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

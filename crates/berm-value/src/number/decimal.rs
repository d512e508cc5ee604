//! Numbers to and from decimal text.

use std::fmt;
use std::str::FromStr;

use dashu_int::UBig;

use super::{
    Float, MAX_BINARY_EXPONENT, MAX_DECIMAL_EXPONENT, Number, NumberError, NumberRepr, Result,
    TEXT_PRECISION,
};

impl Number {
    /// Reads a decimal number such as `-1.5e3`, or `Inf`. Spaces are not allowed.
    pub fn parse(text: &str) -> Result<Number> {
        parse(text, TEXT_PRECISION)
    }

    /// Writes the number as the printf verb `e`, `E`, `f`, `g` or `G` does. Without a precision it has as few digits
    /// as identify it.
    pub fn format(&self, verb: char, precision: Option<usize>) -> String {
        let Some(float) = self.float() else {
            return if self.is_negative() { "-Inf" } else { "+Inf" }.into();
        };
        let mut digits = match precision {
            Some(_) => Digits::exact(&float),
            None => Digits::shortest(&float, self.precision().into()),
        };
        let letter = if verb.is_ascii_uppercase() { 'E' } else { 'e' };
        let text = match (verb.to_ascii_lowercase(), precision) {
            ('e', Some(places)) => digits.round(places as i64 + 1).scientific(places, letter),
            ('e', None) => digits.scientific(digits.digits.len().saturating_sub(1), letter),
            ('g', _) => {
                // The exponent from which the scientific form takes over.
                let mut limit = 6;
                if let Some(significant) = precision.map(|precision| precision.max(1) as i64) {
                    digits = digits.round(significant);
                    let length = digits.digits.len() as i64;
                    limit = if significant > length && length >= digits.point {
                        length
                    } else {
                        significant
                    };
                }
                if !digits.digits.is_empty() && !(-4..limit).contains(&(digits.point - 1)) {
                    digits.scientific(digits.digits.len() - 1, letter)
                } else {
                    digits.fixed(digits.places())
                }
            }
            (_, Some(places)) => {
                let keep = digits.point + places as i64;
                digits.round(keep).fixed(places)
            }
            (_, None) => digits.fixed(digits.places()),
        };
        if float.negative {
            format!("-{text}")
        } else {
            text
        }
    }
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Number> {
        Number::parse(text)
    }
}

/// Plain decimal, never with an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            NumberRepr::Small(integer, _) => write!(f, "{integer}"),
            _ => f.write_str(&self.format('f', None)),
        }
    }
}

pub(super) fn parse(text: &str, precision: u16) -> Result<Number> {
    if let Some(integer) = text
        .parse::<i32>()
        .ok()
        .filter(|integer| *integer != 0 || text == "0")
    {
        return Ok(Number(NumberRepr::Small(integer.into(), precision)));
    }
    let negative = text.starts_with('-');
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    if text == "Inf" || text == "inf" {
        return Ok(Number::infinity(negative));
    }
    let (mantissa, exponent) = text.split_once(['e', 'E', 'p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let exponent: i64 = exponent.parse().map_err(|_| NumberError::Syntax)?;
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NumberError::Syntax);
    }
    if digits.bytes().all(|byte| byte == b'0') {
        return Number::rounded(Float::new(negative, UBig::ZERO, 0), precision);
    }
    if digits.len() as i64 > 2 * MAX_DECIMAL_EXPONENT
        || exponent.unsigned_abs() > 2 * MAX_BINARY_EXPONENT as u64
    {
        return Err(NumberError::OutOfRange);
    }
    let twos = exponent - fraction.len() as i64;
    let fives = if text.contains(['p', 'P']) {
        twos - exponent
    } else {
        twos
    };
    let float = Float::new(
        negative,
        digits.parse().map_err(|_| NumberError::Syntax)?,
        twos,
    );
    let scale = Float::new(false, UBig::from(5u8).pow(fives.unsigned_abs() as usize), 0);
    Number::rounded(
        if fives < 0 {
            float.div(&scale, precision.into())
        } else {
            float.mul(&scale)
        },
        precision,
    )
}

/// `0.digits * 10^point`, with no zeros at either end of the digits. Zero has no digits.
struct Digits {
    digits: Vec<u8>,
    point: i64,
}

/// The digits of `mantissa * 2^exponent`, and how many of them come after the decimal point.
fn expand(mantissa: UBig, exponent: i64) -> (Vec<u8>, i64) {
    let shift = exponent.unsigned_abs() as usize;
    let scaled = if exponent < 0 {
        mantissa * UBig::from(5u8).pow(shift)
    } else {
        mantissa << shift
    };
    (scaled.to_string().into_bytes(), (-exponent).max(0))
}

impl Digits {
    fn new(mut digits: Vec<u8>, point: i64) -> Digits {
        let leading = digits.iter().take_while(|digit| **digit == b'0').count();
        digits.drain(..leading);
        while digits.pop_if(|digit| *digit == b'0').is_some() {}
        Digits {
            point: if digits.is_empty() {
                0
            } else {
                point - leading as i64
            },
            digits,
        }
    }

    fn exact(float: &Float) -> Digits {
        let (digits, places) = expand(float.mantissa.clone(), float.exponent);
        let point = digits.len() as i64 - places;
        Digits::new(digits, point)
    }

    /// The fewest digits that lie within half a unit in the last of `precision` bits.
    fn shortest(float: &Float, precision: usize) -> Digits {
        if float.is_zero() {
            return Digits::exact(float);
        }
        let exponent = float.magnitude() - precision as i64 - 1;
        let halves = float.scaled(exponent);
        // A tie rounds to the even mantissa, so only an even one owns the ends of its interval.
        let owns_ends = float.bits() < precision;
        let (high, places) = expand(&halves + 1u8, exponent);
        let padded = |mantissa| {
            let digits = expand(mantissa, exponent).0;
            [vec![b'0'; high.len().saturating_sub(digits.len())], digits].concat()
        };
        let low = padded(&halves - 1u8);
        let middle = padded(halves);
        let point = high.len() as i64 - places;
        let significant = |digits: &[u8]| {
            digits
                .iter()
                .rposition(|digit| *digit != b'0')
                .map_or(0, |last| last + 1)
        };
        let low_length = significant(&low);
        let high_length = significant(&high);
        let exact = Digits {
            digits: middle.clone(),
            point,
        };
        for (kept, ((low, middle), high)) in (1..).zip(low.iter().zip(&middle).zip(&high)) {
            let may_fall = low != middle || owns_ends && kept == low_length;
            let may_rise =
                high != middle && (owns_ends || middle + 1 < *high || kept < high_length);
            match (may_fall, may_rise) {
                (true, true) => return exact.round(kept as i64),
                (false, false) => {}
                _ => return exact.cut(kept, may_rise),
            }
        }
        Digits::new(middle, point)
    }

    /// Keeps `count` digits, rounding half to even.
    fn round(self, count: i64) -> Digits {
        let Ok(count) = usize::try_from(count) else {
            return Digits::new(Vec::new(), 0);
        };
        let Some((kept, [next, rest @ ..])) = self.digits.split_at_checked(count) else {
            return self;
        };
        let tie = *next == b'5' && rest.iter().all(|digit| *digit == b'0');
        let up = if tie {
            kept.last().is_some_and(|digit| digit % 2 == 1)
        } else {
            *next >= b'5'
        };
        self.cut(count, up)
    }

    fn cut(mut self, count: usize, up: bool) -> Digits {
        self.digits.truncate(count);
        if up {
            while self.digits.pop_if(|digit| *digit == b'9').is_some() {}
            match self.digits.last_mut() {
                Some(last) => *last += 1,
                None => return Digits::new(vec![b'1'], self.point + 1),
            }
        }
        Digits::new(self.digits, self.point)
    }

    /// How many digits come after the decimal point.
    fn places(&self) -> usize {
        usize::try_from(self.digits.len() as i64 - self.point).unwrap_or(0)
    }

    fn at(&self, index: i64) -> char {
        usize::try_from(index)
            .ok()
            .and_then(|index| self.digits.get(index))
            .map_or('0', |digit| char::from(*digit))
    }

    fn fixed(&self, places: usize) -> String {
        let mut text: String = (self.point.min(1) - 1..self.point)
            .map(|index| self.at(index))
            .collect();
        if places > 0 {
            text.push('.');
            text.extend((self.point..).take(places).map(|index| self.at(index)));
        }
        text
    }

    fn scientific(&self, places: usize, letter: char) -> String {
        let exponent = if self.digits.is_empty() {
            0
        } else {
            self.point - 1
        };
        format!(
            "{}{letter}{exponent:+03}",
            Digits {
                digits: self.digits.clone(),
                point: 1
            }
            .fixed(places)
        )
    }
}

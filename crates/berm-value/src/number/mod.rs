//! Numbers with Terraform's arithmetic.
//!
//! Each number has a precision: 512 bits if it was read from text, 64 if it came from an integer (a length, say) and
//! 53 if from a machine float. A result has the larger precision of its operands, and prints with the fewest digits
//! that tell it from its neighbours at that precision.

mod decimal;
mod float;
mod serialization;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_base::{BitTest, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use float::Float;

/// Numbers lie between ten to the minus this and ten to this.
pub const MAX_DECIMAL_EXPONENT: i64 = 10_000;
const MAX_BINARY_EXPONENT: i64 = MAX_DECIMAL_EXPONENT * 3322 / 1000 + 1;
const TEXT_PRECISION: u16 = 512;
const INTEGER_PRECISION: u16 = 64;
const FLOAT_PRECISION: u16 = 53;

/// A number. Two are equal if they print the same, so a provider's 0.1 equals the 0.1 of a configuration.
#[derive(Clone)]
pub struct Number(NumberRepr);

#[derive(Clone)]
enum NumberRepr {
    /// A whole number that needs no more bits than its precision.
    Small(i64, u16),
    Large(Arc<Float>, u16),
    Infinite {
        negative: bool,
    },
}

/// Why there is no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberError {
    Syntax,
    OutOfRange,
    Undefined,
}

impl fmt::Display for NumberError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NumberError::Syntax => f.write_str("a number is required"),
            NumberError::OutOfRange => write!(
                f,
                "the number's exponent is past the limit of {MAX_DECIMAL_EXPONENT}"
            ),
            NumberError::Undefined => {
                f.write_str("the result is undefined, as zero divided by zero is")
            }
        }
    }
}

impl std::error::Error for NumberError {}

type Result<T> = std::result::Result<T, NumberError>;

impl Number {
    pub fn infinity(negative: bool) -> Number {
        Number(NumberRepr::Infinite { negative })
    }

    /// The number as a machine integer, if it is held as one. Both then print the same.
    pub(crate) fn as_small(&self) -> Option<i64> {
        match self.0 {
            NumberRepr::Small(integer, _) => Some(integer),
            _ => None,
        }
    }

    /// The number that a machine float stands for. `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Number> {
        if !value.is_finite() {
            return value.is_infinite().then(|| Number::infinity(value < 0.0));
        }
        let biased = (value.to_bits() >> 52 & 0x7ff) as i64;
        let fraction = value.to_bits() & ((1 << 52) - 1);
        let mantissa = if biased == 0 {
            fraction
        } else {
            fraction | 1 << 52
        };
        let float = Float::new(
            value.is_sign_negative(),
            mantissa.into(),
            biased.max(1) - 1075,
        );
        Number::rounded(float, FLOAT_PRECISION).ok()
    }

    /// Reads a whole number in a base from 2 to 36, keeping every digit.
    pub fn parse_integer(text: &str, radix: u32) -> Result<Number> {
        if text.len() > MAX_BINARY_EXPONENT as usize {
            return Err(NumberError::OutOfRange);
        }
        Number::from_integer(IBig::from_str_radix(text, radix).map_err(|_| NumberError::Syntax)?)
    }

    /// The number, with as many bits of precision as it needs.
    pub fn from_integer(integer: IBig) -> Result<Number> {
        let negative = integer.sign() == Sign::Negative;
        let mantissa = integer.unsigned_abs();
        let precision = u16::try_from(mantissa.bit_len()).map_err(|_| NumberError::OutOfRange)?;
        Number::rounded(
            Float::new(negative, mantissa, 0),
            precision.max(INTEGER_PRECISION),
        )
    }

    fn rounded(float: Float, precision: u16) -> Result<Number> {
        let float = float.round(precision.into());
        if float.magnitude().abs() > MAX_BINARY_EXPONENT {
            return Err(NumberError::OutOfRange);
        }
        let small = if float.magnitude() <= precision.into() {
            small_integer(&float)
        } else {
            None
        };
        Ok(match small {
            Some(integer) if !(float.is_zero() && float.negative) => {
                Number(NumberRepr::Small(integer, precision))
            }
            _ => Number(NumberRepr::Large(Arc::new(float), precision)),
        })
    }

    fn precision(&self) -> u16 {
        match self.0 {
            NumberRepr::Small(_, precision) | NumberRepr::Large(_, precision) => precision,
            NumberRepr::Infinite { .. } => FLOAT_PRECISION,
        }
    }

    /// The number as mantissa and exponent. `None` for infinity.
    fn float(&self) -> Option<Float> {
        match &self.0 {
            NumberRepr::Small(integer, _) => {
                Some(Float::new(*integer < 0, integer.unsigned_abs().into(), 0))
            }
            NumberRepr::Large(float, _) => Some(Float::clone(float)),
            NumberRepr::Infinite { .. } => None,
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, NumberRepr::Infinite { .. })
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            NumberRepr::Small(..) => true,
            NumberRepr::Large(float, _) => float.exponent >= 0,
            NumberRepr::Infinite { .. } => false,
        }
    }

    pub fn is_zero(&self) -> bool {
        self.as_i64() == Some(0)
    }

    /// Whether the number is below zero.
    pub fn is_negative(&self) -> bool {
        self.has_minus_sign() && !self.is_zero()
    }

    fn has_minus_sign(&self) -> bool {
        match &self.0 {
            NumberRepr::Small(integer, _) => *integer < 0,
            NumberRepr::Large(float, _) => float.negative,
            NumberRepr::Infinite { negative } => *negative,
        }
    }

    /// The number, if it is whole and fits.
    pub fn as_i64(&self) -> Option<i64> {
        match &self.0 {
            NumberRepr::Small(integer, _) => Some(*integer),
            NumberRepr::Large(float, _) => small_integer(float),
            NumberRepr::Infinite { .. } => None,
        }
    }

    /// The number, if it is whole, not negative, and fits.
    pub fn as_usize(&self) -> Option<usize> {
        self.as_i64()?.try_into().ok()
    }

    /// The whole part. `None` for infinity.
    pub fn truncated(&self) -> Option<IBig> {
        let float = self.float()?;
        Some(IBig::from_parts(
            if float.negative {
                Sign::Negative
            } else {
                Sign::Positive
            },
            float.scaled(0),
        ))
    }

    /// The nearest machine float.
    pub fn to_f64(&self) -> f64 {
        let magnitude = self.float().map_or(f64::INFINITY, |float| {
            let float = float.round(FLOAT_PRECISION.into());
            // In two steps, since the power alone can be out of range when the product is not.
            let power = |exponent: i64| 2f64.powi(exponent.clamp(-1000, 1000) as i32);
            let half = float.exponent / 2;
            float.mantissa.to_f64().value() * power(half) * power(float.exponent - half)
        });
        if self.has_minus_sign() {
            -magnitude
        } else {
            magnitude
        }
    }

    /// The number as a machine float, if that loses nothing.
    pub fn as_f64(&self) -> Option<f64> {
        Some(self.to_f64())
            .filter(|near| Number::from_f64(*near).is_some_and(|back| back.exact_cmp(self).is_eq()))
    }

    /// The number as it arrives from the plugin protocol, if that differs. A whole number with more bits than its
    /// precision travels exactly if it fits 64 bits, and otherwise as the digits that it prints.
    pub(crate) fn as_sent(&self) -> Option<Number> {
        let NumberRepr::Large(float, precision) = &self.0 else {
            return None;
        };
        if !self.is_integer() || float.magnitude() <= (*precision).into() {
            return None;
        }
        self.as_i64()
            .map(Number::from)
            .or_else(|| Number::parse(&self.to_string()).ok())
    }

    pub fn negated(&self) -> Number {
        match self.float() {
            Some(float) => {
                Number::rounded(float.negated(), self.precision()).unwrap_or_else(|_| self.clone())
            }
            None => Number::infinity(!self.has_minus_sign()),
        }
    }

    pub fn abs(&self) -> Number {
        if self.has_minus_sign() {
            self.negated()
        } else {
            self.clone()
        }
    }

    pub fn floor(&self) -> Number {
        self.whole(if self.is_negative() { -1 } else { 0 })
    }

    pub fn ceil(&self) -> Number {
        self.whole(if self.is_negative() { 0 } else { 1 })
    }

    fn whole(&self, adjustment: i8) -> Number {
        let Some(integer) = self.truncated() else {
            return self.clone();
        };
        let integer = if self.is_integer() {
            integer
        } else {
            integer + adjustment
        };
        let float = Float::new(integer.sign() == Sign::Negative, integer.unsigned_abs(), 0);
        Number::rounded(float, self.precision()).unwrap_or_else(|_| self.clone())
    }

    /// The result of `operation` on two small integers, where that is also what floats would give.
    fn quickly(&self, other: &Number, operation: fn(i64, i64) -> Option<i64>) -> Option<Number> {
        let (NumberRepr::Small(a, p), NumberRepr::Small(b, q)) = (&self.0, &other.0) else {
            return None;
        };
        let precision = *p.max(q);
        // A zero may need a sign.
        let result =
            operation(*a, *b).filter(|result| *result != 0 && precision >= INTEGER_PRECISION)?;
        Some(Number(NumberRepr::Small(result, precision)))
    }

    pub fn plus(&self, other: &Number) -> Result<Number> {
        if let Some(sum) = self.quickly(other, i64::checked_add) {
            return Ok(sum);
        }
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => {
                Number::rounded(a.add(&b), self.precision().max(other.precision()))
            }
            (None, None) if self != other => Err(NumberError::Undefined),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    pub fn minus(&self, other: &Number) -> Result<Number> {
        self.quickly(other, i64::checked_sub)
            .map_or_else(|| self.plus(&other.negated()), Ok)
    }

    /// The product, whose precision grows up to 512 bits if it needs them.
    pub fn times(&self, other: &Number) -> Result<Number> {
        if let Some(product) = self.quickly(other, i64::checked_mul) {
            return Ok(product);
        }
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => {
                let product = a.mul(&b).round(TEXT_PRECISION.into());
                let precision = self
                    .precision()
                    .max(other.precision())
                    .max(product.bits() as u16);
                Number::rounded(product, precision)
            }
            _ if self.is_zero() || other.is_zero() => Err(NumberError::Undefined),
            _ => Ok(Number::infinity(
                self.has_minus_sign() != other.has_minus_sign(),
            )),
        }
    }

    /// The quotient. Anything but zero, divided by zero, is infinite.
    pub fn divided_by(&self, other: &Number) -> Result<Number> {
        let precision = self.precision().max(other.precision());
        let negative = self.has_minus_sign() != other.has_minus_sign();
        match (self.float(), other.float()) {
            (Some(a), Some(b)) if !b.is_zero() => {
                Number::rounded(a.div(&b, precision.into()), precision)
            }
            (Some(_), None) => Number::rounded(Float::new(negative, UBig::ZERO, 0), precision),
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() => Err(NumberError::Undefined),
            _ => Ok(Number::infinity(negative)),
        }
    }

    /// The remainder, with the sign of `self`. Modulo zero, a number is itself.
    pub fn modulo(&self, other: &Number) -> Result<Number> {
        if let Some(remainder) = self
            .quickly(other, i64::checked_rem)
            .filter(|r| r.precision() == self.precision())
        {
            return Ok(remainder);
        }
        let (Some(a), Some(b)) = (self.float(), other.float()) else {
            return Err(NumberError::Undefined);
        };
        if b.is_zero() {
            return Ok(self.clone());
        }
        let precision = usize::from(self.precision());
        let quotient = a.div(&b, precision.max(other.precision().into()));
        let whole = Float::new(quotient.negative, quotient.scaled(0), 0).round(precision);
        Number::rounded(
            a.add(&b.mul(&whole).round(precision).negated()),
            self.precision(),
        )
    }

    /// Compares the exact values, as `<` does. `Ord` differs in that it agrees with `==`.
    pub fn exact_cmp(&self, other: &Number) -> Ordering {
        if let (NumberRepr::Small(a, _), NumberRepr::Small(b, _)) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let side = |number: &Number| {
            i8::from(number.is_infinite()) * if number.is_negative() { -1 } else { 1 }
        };
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => a.compare(&b),
            _ => side(self).cmp(&side(other)),
        }
    }
}

fn small_integer(float: &Float) -> Option<i64> {
    if float.exponent < 0 || float.magnitude() > 64 {
        return None;
    }
    let magnitude = i128::from(u64::try_from(float.scaled(0)).ok()?);
    i64::try_from(if float.negative {
        -magnitude
    } else {
        magnitude
    })
    .ok()
}

impl From<i64> for Number {
    fn from(integer: i64) -> Number {
        Number(NumberRepr::Small(integer, INTEGER_PRECISION))
    }
}

impl From<i32> for Number {
    fn from(integer: i32) -> Number {
        i64::from(integer).into()
    }
}

impl From<u32> for Number {
    fn from(integer: u32) -> Number {
        i64::from(integer).into()
    }
}

impl From<u64> for Number {
    fn from(integer: u64) -> Number {
        let large = |_| {
            Number(NumberRepr::Large(
                Arc::new(Float::new(false, integer.into(), 0)),
                INTEGER_PRECISION,
            ))
        };
        i64::try_from(integer).map_or_else(large, Number::from)
    }
}

impl From<usize> for Number {
    fn from(integer: usize) -> Number {
        (integer as u64).into()
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        if self.is_integer() || other.is_integer() || self.precision() == other.precision() {
            self.exact_cmp(other).is_eq()
        } else {
            self.to_string() == other.to_string()
        }
    }
}

impl Eq for Number {}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Number) -> Ordering {
        if self == other {
            Ordering::Equal
        } else {
            self.exact_cmp(other)
        }
    }
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_i64() {
            Some(integer) => integer.hash(state),
            None if self.is_integer() => self.float().hash(state),
            None => self.to_string().hash(state),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

//! Numbers in stored data.

use super::{FLOAT_PRECISION, Number, NumberRepr, decimal};
use serde::{Deserialize, Serialize};

/// The text is exact at the precision that goes with it.
impl Serialize for Number {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        let text = match (&self.0, self.float()) {
            (NumberRepr::Large(..), Some(float)) => {
                format!(
                    "{}{}p{}",
                    if float.negative { "-" } else { "" },
                    float.mantissa,
                    float.exponent
                )
            }
            _ => self.to_string(),
        };
        (text, self.precision()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> std::result::Result<Number, D::Error> {
        let (text, precision) = <(String, u16)>::deserialize(deserializer)?;
        decimal::parse(&text, precision.max(FLOAT_PRECISION)).map_err(serde::de::Error::custom)
    }
}

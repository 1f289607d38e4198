//! Python's `%`: the remainder of numbers, and the formatting of a text.

use std::iter::Peekable;
use std::str::Chars;

use minijinja::formatting::{FormatStyle, format};
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Error, Value};

use crate::printing;
use crate::python::invalid;

/// Of a width or a precision, so that one field cannot fill the memory.
const LARGEST_COUNT: usize = 10_000;

pub fn modulo(left: Value, right: Value) -> Result<Value, Error> {
    match left.as_str() {
        Some(text) if right.is_tuple() => fill(text, right.try_iter()?.collect(), None),
        Some(text) => fill(text, vec![right.clone()], Some(&right)),
        None => remainder(&left, &right),
    }
}

/// The filter `format`, which takes its values by position or by name.
pub fn filter(text: &Value, values: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let (text, values) = (printing::str(text)?, values.into_values());
    match &values[..] {
        [named] if named.is_kwargs() => fill(&text, values.clone(), Some(named)),
        [.., named] if named.is_kwargs() => {
            Err(invalid("format takes values by position or by name, and not both"))
        }
        _ => fill(&text, values, None),
    }
}

/// The value as a number, which a boolean is too.
fn number(value: &Value) -> Option<Value> {
    match value.kind() {
        ValueKind::Bool => Some(i64::from(value.is_true()).into()),
        ValueKind::Number => Some(value.clone()),
        _ => None,
    }
}

/// It has the sign of the divisor.
fn remainder(left: &Value, right: &Value) -> Result<Value, Error> {
    let (left, right) = number(left)
        .zip(number(right))
        .ok_or_else(|| invalid(format!("% cannot take {} and {}", left.kind(), right.kind())))?;
    if !right.is_true() {
        return Err(invalid("% cannot divide by zero"));
    }
    if left.is_integer() && right.is_integer() {
        let (left, right) = (i128::try_from(left)?, i128::try_from(right)?);
        let rest = left.wrapping_rem_euclid(right);
        let rest = if right < 0 && rest != 0 { rest + right } else { rest };
        return Ok(i64::try_from(rest).map_or(rest.into(), Value::from));
    }
    let (left, right) = (f64::try_from(left)?, f64::try_from(right)?);
    let rest = left % right;
    let wraps = rest != 0.0 && (rest < 0.0) != (right < 0.0);
    Ok((if wraps { rest + right } else { rest }).copysign(right).into())
}

/// `whole` is the right operand where that is no tuple, in which `%(key)s` looks.
fn fill(text: &str, values: Vec<Value>, whole: Option<&Value>) -> Result<Value, Error> {
    let (mut filled, mut rest, mut values) =
        (String::new(), text.chars().peekable(), values.into_iter());
    while let Some(character) = rest.next() {
        if character != '%' || rest.next_if_eq(&'%').is_some() {
            filled.push(character);
            continue;
        }
        if rest.next_if_eq(&'(').is_some() {
            let key: String = rest.by_ref().take_while(|character| *character != ')').collect();
            let map = whole.filter(|whole| whole.kind() == ValueKind::Map);
            let value = map.and_then(|map| map.get_attr(&key).ok()).filter(|it| !it.is_undefined());
            let value =
                value.ok_or_else(|| invalid(format!("the format has no value for {key:?}")))?;
            values = vec![value].into_iter();
        }
        let mut next = || values.next().ok_or_else(|| invalid("the format has too few values"));
        filled += &Field::read(&mut rest, &mut next)?.write(&next()?)?;
    }
    // Python does not miss the use of anything that has keys or indexes.
    let is_optional =
        |it: &Value| matches!(it.kind(), ValueKind::Map | ValueKind::Seq | ValueKind::Undefined);
    if values.next().is_some() && !whole.is_some_and(is_optional) {
        return Err(invalid("the format has too many values"));
    }
    Ok(filled.into())
}

struct Field {
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

type Next<'a> = &'a mut dyn FnMut() -> Result<Value, Error>;

impl Field {
    fn read(rest: &mut Peekable<Chars>, next: Next) -> Result<Self, Error> {
        let mut flags: String =
            std::iter::from_fn(|| rest.next_if(|flag| "-+ #0".contains(*flag))).collect();
        let width = count(rest, next)?;
        flags.extend((width < 0).then_some('-'));
        let precision = rest.next_if_eq(&'.').map(|_| count(rest, next)).transpose()?;
        rest.next_if(|length| "hlL".contains(*length));
        Ok(Self {
            flags,
            width: width.unsigned_abs(),
            precision: precision.map(|precision| precision.max(0).unsigned_abs()),
            conversion: rest.next().ok_or_else(|| invalid("the format ends inside a field"))?,
        })
    }

    fn write(&self, value: &Value) -> Result<String, Error> {
        let Self { flags, width, precision, conversion } = self;
        let unfit = || invalid(format!("%{conversion} cannot take this {}", value.kind()));
        let cut = |text: String| text.chars().take(precision.unwrap_or(usize::MAX)).collect();
        let text = match conversion {
            's' => cut(printing::str(value)?),
            'r' => cut(printing::repr(value)?),
            'a' => cut(printing::repr(value)?.chars().map(printing::ascii).collect()),
            'c' => character(value).ok_or_else(unfit)?.into(),
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => {
                let number =
                    number(value).filter(|it| it.is_integer() || "diu".contains(*conversion));
                return self.integer(number.ok_or_else(unfit)?);
            }
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => {
                let float = f64::try_from(number(value).ok_or_else(unfit)?)?;
                let (precision, conversion) = match (precision.unwrap_or(6), conversion) {
                    (digits, 'g' | 'G') if flags.contains('#') => {
                        general(float, digits, *conversion)
                    }
                    (precision, _) => (precision, *conversion),
                };
                let field = format!("%{flags}{}.{precision}{conversion}", width.max(&1));
                return format(FormatStyle::Printf, &field, &[float.into()]);
            }
            _ => return Err(invalid(format!("%{conversion} is not a field of a format"))),
        };
        Ok(self.padded(text))
    }

    fn integer(&self, number: Value) -> Result<String, Error> {
        let (is_negative, base, digits) = if number.is_integer() {
            let number = i128::try_from(number)?;
            let size = number.unsigned_abs();
            match self.conversion {
                'o' => (number < 0, "0o", format!("{size:o}")),
                'x' => (number < 0, "0x", format!("{size:x}")),
                'X' => (number < 0, "0X", format!("{size:X}")),
                _ => (number < 0, "", size.to_string()),
            }
        } else {
            let whole = Some(f64::try_from(number)?.trunc()).filter(|whole| whole.is_finite());
            let whole = whole.ok_or_else(|| invalid("only a finite number has a whole part"))?;
            (whole < 0.0, "", format!("{:.0}", whole.abs()))
        };
        let asked = ["+", " "].into_iter().find(|sign| self.flags.contains(sign));
        let sign = if is_negative { "-" } else { asked.unwrap_or_default() };
        let base = if self.flags.contains('#') { base } else { "" };
        let mut least = self.precision.unwrap_or(0);
        if self.flags.contains('0') && !self.flags.contains('-') {
            least = least.max(self.width.saturating_sub(sign.len() + base.len()));
        }
        Ok(self.padded(format!("{sign}{base}{digits:0>least$}")))
    }

    fn padded(&self, text: String) -> String {
        let width = self.width;
        if self.flags.contains('-') { format!("{text:<width$}") } else { format!("{text:>width$}") }
    }
}

/// The precision and the conversion that `%#g` stands for. minijinja's own loses a final point.
fn general(float: f64, digits: usize, conversion: char) -> (usize, char) {
    let decimals = digits.saturating_sub(1);
    let scientific = format!("{float:.decimals$e}");
    let exponent = scientific.split_once('e').and_then(|(_, it)| it.parse::<isize>().ok());
    match exponent.filter(|it| *it >= -4).and_then(|it| decimals.checked_add_signed(-it)) {
        Some(decimals) => (decimals, 'f'),
        None => (decimals, if conversion == 'G' { 'E' } else { 'e' }),
    }
}

/// A width or a precision, written out or taken from the values.
fn count(rest: &mut Peekable<Chars>, next: Next) -> Result<isize, Error> {
    let count = if rest.next_if_eq(&'*').is_some() {
        Some(next()?).filter(Value::is_integer).and_then(|count| count.as_i64()?.try_into().ok())
    } else {
        let digits = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit));
        std::iter::once('0').chain(digits).collect::<String>().parse::<isize>().ok()
    };
    count.filter(|count| count.unsigned_abs() <= LARGEST_COUNT).ok_or_else(|| {
        invalid(format!("a width or a precision is a whole number of at most {LARGEST_COUNT}"))
    })
}

fn character(value: &Value) -> Option<char> {
    match value.as_str() {
        Some(text) => text.parse().ok(),
        None => char::from_u32(number(value).filter(Value::is_integer)?.try_into().ok()?),
    }
}

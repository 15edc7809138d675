//! Element types as plain values, so that the reference and the checks are compiled once.

use cublas::{Complex32, Complex64, ComplexI8, Element, F8E4M3, F8E5M2, Float, bf16, f16};
use fastrand::Rng;

/// Poison repeats after this many elements: a prime, so that no usual stride matches it.
const POISON_PERIOD: usize = 1019;

/// An element type that operands can be made of.
pub trait Number: Element {
    /// The type, as a value.
    const FORMAT: Format;

    /// The nearest value of this type. A real type drops the imaginary part.
    fn nearest(value: impl Into<Complex64>) -> Self {
        let mut number = Self::zeroed();
        (Self::FORMAT.encode)(value.into(), bytemuck::bytes_of_mut(&mut number));
        number
    }

    /// The same value in the widest type.
    fn widened(self) -> Complex64 {
        (Self::FORMAT.decode)(bytemuck::bytes_of(&self))
    }
}

/// One of the four types of BLAS: the bound for a generic test or benchmark row.
pub trait TestFloat: Float<Real: Number> + Number {}

impl<T: Float<Real: Number> + Number> TestFloat for T {}

/// What the checks know of an element type.
#[derive(Clone, Copy)]
pub struct Format {
    /// The short name that tests and benchmark rows go by. `c32` has two `f32`s.
    pub name: &'static str,
    /// Bytes in one element.
    pub size: usize,
    /// Whether it has an imaginary part.
    pub complex: bool,
    /// The distance from 1 to the next value; 0 for an integer.
    pub epsilon: f64,
    /// The smallest positive value; 0 for an integer.
    pub tiny: f64,
    /// The bits of a signalling NaN, and the bits of its payload that may vary. Arithmetic quiets it
    /// and a copy moves its payload, so either shows.
    poison: [u64; 2],
    pub(crate) encode: fn(Complex64, &mut [u8]),
    pub(crate) decode: fn(&[u8]) -> Complex64,
}

impl Format {
    /// Fills `bytes` with poison that differs from one element to the next.
    pub fn poison(&self, bytes: &mut [u8]) {
        let ([fixed, varying], width) = (self.poison, self.size >> usize::from(self.complex));
        let (pattern, rest) = bytes.split_at_mut(bytes.len().min(POISON_PERIOD * self.size));
        for (index, part) in pattern.chunks_exact_mut(width).enumerate() {
            let bits = fixed | (index as u64 & varying);
            part.copy_from_slice(&bits.to_le_bytes()[..width]);
        }
        for repeat in rest.chunks_mut(POISON_PERIOD * self.size) {
            repeat.copy_from_slice(&pattern[..repeat.len()]);
        }
    }

    /// A value with parts between -1 and 1, or with whole ones from -8 to 8.
    pub(crate) fn random(&self, rng: &mut Rng) -> Complex64 {
        let mut part = || match self.epsilon == 0.0 {
            true => f64::from(rng.i8(-8..=8)),
            false => 2.0 * rng.f64() - 1.0,
        };
        Complex64::new(part(), if self.complex { part() } else { 0.0 })
    }

    /// `value` as this type holds it.
    pub(crate) fn rounded(&self, value: Complex64) -> Complex64 {
        let bytes = &mut [0; 16][..self.size];
        (self.encode)(value, bytes);
        (self.decode)(bytes)
    }
}

macro_rules! numbers {
    ($($type:ty, $name:literal, $epsilon:expr, $tiny:expr, $poison:expr,
        |$wide:ident| $narrowed:expr, |$narrow:ident| $widened:expr;)*) => {$(
        impl Number for $type {
            const FORMAT: Format = Format {
                name: $name,
                size: size_of::<$type>(),
                complex: <$type>::TYPE.is_complex(),
                epsilon: $epsilon,
                tiny: $tiny,
                poison: $poison,
                encode: |$wide, bytes| bytes.copy_from_slice(bytemuck::bytes_of(&$narrowed)),
                decode: |bytes| {
                    let $narrow: $type = bytemuck::pod_read_unaligned(bytes);
                    Complex64::from($widened)
                },
            };
        }
    )*};
}

const F32_EPSILON: f64 = f32::EPSILON as f64;
const F32_TINY: f64 = f32::from_bits(1) as f64;
const F32_POISON: [u64; 2] = [0x7fa0_0000, 0xf_ffff];
const F64_TINY: f64 = f64::from_bits(1);
const F64_POISON: [u64; 2] = [0x7ff4 << 48, 0xffff_ffff];

numbers! {
    f32, "f32", F32_EPSILON, F32_TINY, F32_POISON, |z| (z.re as f32), |x| f64::from(x);
    f64, "f64", f64::EPSILON, F64_TINY, F64_POISON, |z| z.re, |x| x;
    Complex32, "c32", F32_EPSILON, F32_TINY, F32_POISON,
        |z| Complex32::new(z.re as f32, z.im as f32), |x| Complex64::new(x.re.into(), x.im.into());
    Complex64, "c64", f64::EPSILON, F64_TINY, F64_POISON, |z| z, |x| x;
    f16, "f16", f16::EPSILON.to_f64_const(), f16::from_bits(1).to_f64_const(), [0x7d00, 0xff],
        |z| f16::from_f32(z.re as f32), |x| x.to_f64();
    bf16, "bf16", bf16::EPSILON.to_f64_const(), F32_TINY * 65536.0, [0x7fa0, 0x1f],
        |z| bf16::from_f32(z.re as f32), |x| x.to_f64();
    F8E4M3, "e4m3", 0.125, 1.0 / 512.0, [0x7f, 0], |z| F8E4M3::from_f64(z.re), |x| x.to_f64();
    F8E5M2, "e5m2", 0.25, 1.0 / 65536.0, [0x7e, 1], |z| F8E5M2::from_f64(z.re), |x| x.to_f64();
    ComplexI8, "ci8", 0.0, 0.0, [0x60, 0x1f],
        |z| ComplexI8::new(z.re.round() as i8, z.im.round() as i8),
        |x| Complex64::new(x.re.into(), x.im.into());
    i8, "i8", 0.0, 0.0, [0x60, 0x1f], |z| (z.re.round() as i8), |x| f64::from(x);
    u8, "u8", 0.0, 0.0, [0xe0, 0x1f], |z| (z.re.round() as u8), |x| f64::from(x);
    i32, "i32", 0.0, 0.0, [0x7e00_0000, 0xf_ffff], |z| (z.re.round() as i32), |x| f64::from(x);
    u32, "u32", 0.0, 0.0, [0x7e00_0000, 0xf_ffff], |z| (z.re.round() as u32), |x| f64::from(x);
    i64, "i64", 0.0, 0.0, [0x7e << 56, 0xf_ffff], |z| (z.re.round() as i64), |x| x as f64;
    u64, "u64", 0.0, 0.0, [0x7e << 56, 0xf_ffff], |z| (z.re.round() as u64), |x| x as f64;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `half`'s own `from_f64` drops the low bits first, and so takes this for a tie.
    #[test]
    fn an_f32_just_past_a_tie_rounds_up() {
        let past_tie = f64::from((0.781_25f32 + 1.0 / 512.0).next_up());
        assert_eq!(bf16::nearest(past_tie).to_f64(), 0.785_156_25);
    }

    #[test]
    fn poison_is_nan_and_differs_between_neighbours() {
        let reals = [f32::FORMAT, f64::FORMAT, f16::FORMAT, bf16::FORMAT];
        for format in [&reals[..], &[Complex32::FORMAT, Complex64::FORMAT]].concat() {
            let mut bytes = vec![0; 3000 * format.size];
            format.poison(&mut bytes);
            let elements: Vec<_> = bytes.chunks(format.size).collect();
            assert!(elements.iter().all(|x| (format.decode)(x).re.is_nan()));
            assert!(elements.windows(2).all(|pair| pair[0] != pair[1]));
        }
    }
}

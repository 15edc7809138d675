//! Modified Givens rotations, which need no square root.

use super::common_len;
use super::element::mixed;
use crate::call::argument::{Address, Argument, Call, HostScalar, Needs};
use crate::call::operand::Vector;
use crate::{
    Buffer, Element, Error, Float, Handle, Memory, RealFloat, Result, Scalar, ScalarMut, VecMut,
    VecRef, VectorFloat, Work, same,
};

/// A 2×2 matrix H in BLAS's form `[flag, h11, h21, h12, h22]`, on the host or the device.
///
/// | flag | H |
/// |---|---|
/// | −1 | [[h11, h12], [h21, h22]] |
/// | 0 | [[1, h12], [h21, 1]] |
/// | 1 | [[h11, 1], [−1, h22]] |
/// | −2 | the identity |
#[derive(Clone, Copy, Debug)]
pub enum RotmParam<'a, T: Element> {
    /// Five numbers known now.
    Host([T; 5]),
    /// Five numbers that the card reads when the call runs.
    Device(VecRef<'a, T>),
}

impl<T: Element> From<[T; 5]> for RotmParam<'_, T> {
    fn from(values: [T; 5]) -> Self {
        Self::Host(values)
    }
}

impl<'a, T: Element> From<VecRef<'a, T>> for RotmParam<'a, T> {
    fn from(view: VecRef<'a, T>) -> Self {
        Self::Device(view)
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for RotmParam<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::Device(buffer.view())
    }
}

/// The matrix H that takes (x1, y1) to (x1′, 0), from [`Handle::rotmg`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModifiedGivens<T> {
    /// The new weight of the first row.
    pub d1: T,
    /// The new weight of the second row.
    pub d2: T,
    /// x1′
    pub x1: T,
    /// H, in the form of a [`RotmParam`].
    pub param: [T; 5],
}

impl Handle {
    /// (xᵢ, yᵢ) ← H·(xᵢ, yᵢ), for real vectors.
    ///
    /// A temporary copy is made of a `param` on the device whose numbers are not adjacent.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let mut x = stream.upload(&[1.0f32, 2.0])?;
    /// let mut y = stream.upload(&[3.0, 4.0])?;
    /// blas.rotm(&mut x, &mut y, [0.0, 0.0, -3.0, 10.0, 0.0])?;
    /// assert_eq!((x.to_vec()?, y.to_vec()?), (vec![31.0, 42.0], vec![0.0, -2.0]));
    /// # Ok(()) }
    /// ```
    ///
    /// There is no complex form:
    ///
    /// ```compile_fail,E0271
    /// # use cublas::prelude::*;
    /// # fn f(blas: &Handle, x: VecMut<Complex32>, y: VecMut<Complex32>) -> cublas::Result<()> {
    /// blas.rotm::<Complex32>(x, y, [Complex32::ONE; 5])
    /// # }
    /// ```
    ///
    /// # Errors
    /// If the lengths differ, `param` doesn't have five numbers, or a flag on the host is unknown.
    #[doc(alias("cublasSrotm", "cublasDrotm", "cublasRotmEx"))]
    #[track_caller]
    pub fn rotm<'a, T: VectorFloat<Magnitude = T>>(
        &self,
        x: impl Into<VecMut<'a, T>>,
        y: impl Into<VecMut<'a, T>>,
        param: impl Into<RotmParam<'a, T>>,
    ) -> Result<()> {
        routine!(self, rotm(x, y, param))
    }

    /// The modified rotation that zeroes the second of (√d1·x1, √d2·y1). The host computes it.
    ///
    /// ```no_run
    /// # use cublas::prelude::*;
    /// # fn main() -> cublas::Result<()> {
    /// # let stream = Device::open(0)?.stream()?;
    /// # let blas = Handle::new(&stream)?;
    /// let turn = blas.rotmg(1.0f64, 1.0, 4.0, 2.0)?;
    /// assert_eq!((turn.x1, turn.d1, turn.param[0]), (5.0, 0.8, 0.0));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If an argument is not finite, a negative d2 takes the new weights out of the type's range, or a
    /// graph is being captured.
    #[doc(alias("cublasSrotmg", "cublasDrotmg", "cublasRotmgEx"))]
    #[track_caller]
    pub fn rotmg<T: VectorFloat<Magnitude = T, Compute: RealFloat>>(
        &self,
        d1: T,
        d2: T,
        x1: T,
        y1: T,
    ) -> Result<ModifiedGivens<T>> {
        routine!(self, rotmg(d1, d2, x1, y1))
    }

    /// [`rotmg`](Self::rotmg) on the device: it updates d1, d2 and x1, and writes `param`. Doesn't wait.
    ///
    /// Entries of `param` that the flag implies are left as they are. An infinite weight gives
    /// infinities or NaNs.
    ///
    /// cuBLAS's own kernel would never end on such a weight. So on cuBLAS's route the numbers go
    /// through the host and `rotmg`, and the call waits.
    ///
    /// # Errors
    /// If `param` doesn't have five numbers. On cuBLAS's route, also those of `rotmg`.
    #[doc(alias("cublasSrotmg", "cublasDrotmg", "cublasRotmgEx"))]
    #[track_caller]
    pub fn rotmg_into<'a, T: VectorFloat<Magnitude = T, Compute: RealFloat>>(
        &self,
        d1: impl Into<ScalarMut<'a, T>>,
        d2: impl Into<ScalarMut<'a, T>>,
        x1: impl Into<ScalarMut<'a, T>>,
        y1: impl Into<Scalar<'a, T>>,
        param: impl Into<VecMut<'a, T>>,
    ) -> Result<()> {
        routine!(self, rotmg_into(d1, d2, x1, y1, param))
    }
}

/// Five adjacent numbers, as an argument that counts as a scalar.
enum Five<'a, T> {
    Host(*mut [T; 5]),
    Device(&'a Vector<'a, T>),
}

impl<T: Element> Argument for &Five<'_, T> {
    type Lowered = Address;

    fn needs(&self) -> Needs {
        Needs::scalars(matches!(self, Five::Device(_)))
    }

    fn memory(&self) -> Memory<'_> {
        match self {
            Five::Host(_) => Memory::default(),
            Five::Device(vector) => vector.memory(),
        }
    }

    fn lower(&self, call: &mut Call<'_>) -> Result<Address> {
        match self {
            Five::Host(values) => Ok(Address(*values as u64)),
            Five::Device(vector) => vector.lower(call),
        }
    }
}

fn require_five(len: usize) -> Result<()> {
    same(("param", "elements", len), ("a rotation", "elements", 5))
}

fn require_known_flag<T: VectorFloat>(flag: T) -> Result<()> {
    let one = T::Compute::ONE;
    if [-one - one, -one, T::Compute::ZERO, one].contains(&flag.to_compute()) {
        return Ok(());
    }
    Err(Error::invalid(
        "param",
        format_args!("has the flag {flag:?}; use -2, -1, 0 or 1"),
    ))
}

fn rotm<T: VectorFloat>(
    blas: &Handle,
    x: VecMut<'_, T>,
    y: VecMut<'_, T>,
    mut param: RotmParam<'_, T>,
) -> Result<()> {
    let n = common_len(x.view(), y.view())?;
    let adjacent;
    let param = &match &mut param {
        RotmParam::Host(values) => {
            require_known_flag(values[0])?;
            Five::Host(values)
        }
        RotmParam::Device(view) => {
            require_five(view.len())?;
            adjacent = match view.stride() {
                1 => blas.vector(*view)?,
                _ => blas.packed_vector(*view)?,
            };
            Five::Device(&adjacent)
        }
    };
    if n == 0 {
        return Ok(());
    }
    let (x, y) = (&blas.vector_mut(x)?, &blas.vector_mut(y)?);
    // SAFETY: both vectors have `n` elements and are exclusive, and `param` has five.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) => {
                blas!(
                    blas,
                    cublasRotmEx(
                        n, x, stored, x.inc, y, stored, y.inc, param, stored, compute
                    )
                )
            }
            None => {
                blas!(blas, T::Compute: [cublasSrotm cublasDrotm _ _](n, x, x.inc, y, y.inc, param))
            }
        }
    }
}

/// cuBLAS rescales the new weights until they are in range, which an infinity never is.
fn require_finite_weights<R: RealFloat>(arguments @ [d1, d2, x1, y1]: [R; 4]) -> Result<()> {
    for (name, value) in ["d1", "d2", "x1", "y1"].into_iter().zip(arguments) {
        if !value.is_finite() {
            return Err(Error::invalid(
                name,
                format_args!("is {value:?}; give a finite number"),
            ));
        }
    }
    let vanishes = |d: R, x: R| (d * x * x).abs() < R::min_positive_value();
    if d1 >= R::ZERO && d2 < R::ZERO && y1 != R::ZERO && vanishes(d1, x1) && vanishes(d2, y1) {
        // d2's sign is then lost, and it becomes the new d1, which is rescaled until it is positive.
        let problem = format!("is {d2:?}, and both weighted squares underflow; rescale the rows");
        return Err(Error::invalid("d2", problem));
    }
    if d1 > R::ZERO && d2 < R::ZERO {
        // The weights are divided by about this, which only a negative d2 can bring under 1.
        let ratio = y1 / x1 * (-d2).sqrt() / d1.sqrt();
        let divisor = (R::ONE - ratio * ratio).abs().min(R::ONE);
        let four = R::ONE + R::ONE + R::ONE + R::ONE;
        if divisor < four * four * R::epsilon() || (d1.max(-d2) / divisor * four).is_infinite() {
            let problem =
                format!("is {d2:?}, which makes the new weights overflow; rescale the rows");
            return Err(Error::invalid("d2", problem));
        }
    }
    Ok(())
}

fn rotmg<T: VectorFloat<Compute: RealFloat>>(
    blas: &Handle,
    d1: T,
    d2: T,
    x1: T,
    y1: T,
) -> Result<ModifiedGivens<T>> {
    rotmg_over(blas, [d1, d2, x1, y1], [T::zeroed(); 5])
}

/// cuBLAS's rotmg on the host. The entries that the flag implies stay those of `param`.
fn rotmg_over<T: VectorFloat<Compute: RealFloat>>(
    blas: &Handle,
    given @ [d1, d2, x1, y1]: [T; 4],
    mut param: [T; 5],
) -> Result<ModifiedGivens<T>> {
    require_finite_weights(given.map(T::to_compute))?;
    let ([d1, d2, x1], y1) = ([d1, d2, x1].map(HostScalar::new), Scalar::Host(y1));
    let five = &Five::Host(&raw mut param);
    // SAFETY: the scalars are `T`s, `param` is five of them, and all are this function's own.
    unsafe {
        match mixed::<T>() {
            Some([stored, compute]) => blas!(narrow blas, cublasRotmgEx(
                &d1, stored, &d2, stored, &x1, stored, y1, stored, five, stored, compute
            )),
            None => blas!(narrow blas, T::Compute: [cublasSrotmg cublasDrotmg _ _](
                &d1, &d2, &x1, y1, five
            )),
        }
    }?;
    let [d1, d2, x1] = [d1, d2, x1].map(HostScalar::into_inner);
    Ok(ModifiedGivens { d1, d2, x1, param })
}

fn rotmg_into<T: VectorFloat<Compute: RealFloat>>(
    blas: &Handle,
    mut d1: ScalarMut<'_, T>,
    mut d2: ScalarMut<'_, T>,
    mut x1: ScalarMut<'_, T>,
    y1: Scalar<'_, T>,
    mut param: VecMut<'_, T>,
) -> Result<()> {
    if blas.routes_to_kernel::<T>(Work::Rotmg) {
        return vec_kernels::level1::rotmg(blas.stream(), [d1, d2, x1], y1, param);
    }
    require_five(param.len())?;
    let operands = [
        d1.memory(),
        d2.memory(),
        x1.memory(),
        y1.memory(),
        param.memory(),
    ];
    blas.stream().enqueue(&operands, |queue| {
        queue
            .refuse_capture("cuBLAS's route of this routine, which checks the weights on the host,")
    })?;
    let y1 = match y1 {
        Scalar::Host(value) => value,
        Scalar::Device(view) => view.get()?,
    };
    let (given, mut old) = (
        [d1.view().get()?, d2.view().get()?, x1.view().get()?, y1],
        [T::zeroed(); 5],
    );
    param.view().copy_to(&mut old)?;
    let turn = rotmg_over(blas, given, old)?;
    param.copy_from(&turn.param)?;
    d1.set(turn.d1)?;
    d2.set(turn.d2)?;
    x1.set(turn.x1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_weights_that_would_be_rescaled_for_ever_are_refused() {
        for fine in [
            [1.0f32, -1.0, 2.0, 1.0],
            [1.0, -1.0, 0.0, 0.0],
            [f32::MAX; 4],
        ] {
            assert!(require_finite_weights(fine).is_ok(), "{fine:?}");
        }
        for wild in [
            [3e38f32, -2.9e38, 1e-9, 1e-9],
            [1.0, -1.0, 3.0, 3.0],
            [1.0, f32::INFINITY, 1.0, 1.0],
            [1.0, -1.0, 0.0, 1e-30],
            [0.0, -1.0, 1.0, 1e-30],
        ] {
            assert!(require_finite_weights(wild).is_err(), "{wild:?}");
        }
    }
}

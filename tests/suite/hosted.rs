//! A drawn product on host views, for both cublasXt and `linalg`'s tiles.

use conformance::prelude::*;
use cublas::{HostMatMut, HostMatRef, Side};

use crate::level3::problems::{Product, side};

/// The routine that was drawn. Unless it is gemm, A is square and given by one triangle.
#[derive(Clone, Copy)]
pub struct Drawn<'a> {
    pub routine: &'static str,
    pub side: Side,
    pub triangle: Triangle,
    pub a: &'a Matrix,
}

/// α, A, B, β and C.
pub type Arguments<'a, T> = (
    T,
    HostMatRef<'a, T>,
    HostMatRef<'a, T>,
    T,
    HostMatMut<'a, T>,
);

/// Has `call` run one of `routines` on operands that are drawn for it, and checks the result.
pub fn product<T: TestFloat>(
    case: &Case,
    routines: &[&'static str],
    largest: usize,
    call: impl FnOnce(Drawn<'_>, Arguments<'_, T>) -> Outcome,
) -> Outcome {
    let (side, triangle) = (side(case), case.pick("triangle", &[Lower, Upper]));
    let routine = case.pick("routine", routines);
    let mut p = match routine {
        "gemm" => Product::<T>::general(case, case.sizes(["m", "n", "k"], largest))?,
        _ => Product::mirrored(case, side, triangle, largest)?,
    };
    let drawn = Drawn {
        routine,
        side,
        triangle,
        a: &p.a,
    };
    let (a, b) = (p.a.on_host()?, p.b.on_host()?);
    p.c.write_on_host(|c| call(drawn, (p.alpha.get(), a.view(), b.view(), p.beta.get(), c)))?;
    match routine {
        "gemm" => p.expect(&p.a.times(&p.b)),
        _ => p.expect_mirrored(side, triangle, routine == "hemm"),
    }
}

//! Input that must be refused, with its operands untouched.

use super::prelude::*;

pub fn bad_input<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let n = order(case, "n", 70).max(1);
    let [p, q] = [(); 2].map(|()| case.rng().usize(..n));
    let (good, pivot) = (definite::<T>(case, n, 1), format!("pivot {p} "));
    case.note(format_args!("row {p}, column {q}"));
    let place = |values: &Matrix| case.matrix("a", n, n).values(values).input_on::<T, E>(e);
    let identity = place(&Matrix::identity(n, 1))?;
    let identity = identity.view().hermitian(Lower);

    let a = place(&spoiled(&good, -1.0, move |[i, j, _]| i == p && j == p))?;
    let indefinite = a.view().hermitian(Lower);
    refused(e.potrf(indefinite), &["potrf", "positive definite", &pivot])?;
    refused(e.sygvd(identity, indefinite), &["sygvd", &pivot])?;

    let a = place(&spoiled(&good, 0.0, move |[i, j, _]| i == p || j == p))?;
    refused(e.getrf(a.view()), &["getrf", "singular", &pivot])?;
    refused(
        e.sytrf(a.view().symmetric(Upper)),
        &["sytrf", "singular", &pivot],
    )?;

    // A solve would multiply by the reciprocal of this, which is infinite.
    let subnormal = if T::FORMAT.epsilon > f64::EPSILON {
        1e-39
    } else {
        1e-309
    };
    let a = place(&spoiled(
        &Matrix::identity(n, 1),
        subnormal,
        move |[i, j, _]| [i, j] == [p, p],
    ))?;
    refused(e.getrf(a.view()), &["getrf"])?;
    refused(e.sytrf(a.view().symmetric(Lower)), &["sytrf"])?;

    let wild = case.pick("wild", &[f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
    let a = place(&spoiled(&good, wild, move |[i, j, _]| [i, j] == [p, q]))?;
    let (a, half) = (a.view(), if p < q { Upper } else { Lower });
    refused(e.potrf(a.hermitian(half)), &["potrf"])?;
    refused(e.getrf(a), &["getrf", "NaN"])?;
    refused(e.sytrf(a.symmetric(half)), &["sytrf", "NaN"])?;
    refused(e.geqp3(a), &["geqp3", "NaN"])?;
    refused(e.syev(a.hermitian(half)), &["syev", "NaN"])?;
    refused(e.sygvd(a.hermitian(half), identity), &["sygvd", "NaN"])?;
    refused(e.sygvd(identity, a.hermitian(half)), &["sygvd"])?;
    refused(e.gesvd(a), &["gesvd", "NaN"])?;
    let twice = a.repeat(2)?;
    for factors in [
        e.getrf_batched(twice)?,
        e.potrf_batched(twice.hermitian(half))?,
    ] {
        ensure!(factors.failures().len() == 2, "{factors:?}");
    }
    let norm = Matrix::filled([1, 1, 1], wild.abs());
    case.expect("nrm2", e.nrm2(a.col(q)?)?, &norm)
}

pub fn misfits<T: Element + RealNumber, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let a = case.matrix("a", 3, 4).input_on::<T, E>(e)?;
    let mut c = case.matrix("c", 5, 5).output_on::<T, E>(e)?;
    let (a, one, sparse) = (a.view(), T::ONE, Csr::<T>::from_triplets(3, 4, [])?);
    let (x, square) = (a.col(0)?, a.cols(..3)?);
    refused(e.dot(x, a.row(0)?), &["dot", "3", "4"])?;
    refused(e.axpy(one, x, c.view_mut().col(0)?), &["axpy", "3", "5"])?;
    refused(
        e.gemv(one, a, x, one, c.view_mut().col(0)?),
        &["gemv", "3", "4"],
    )?;
    refused(e.ger(one, x, x, c.view_mut()), &["ger", "3", "5"])?;
    refused(
        e.gemm(one, a, a.t(), one, c.view_mut()),
        &["gemm", "3", "5"],
    )?;
    refused(
        e.syrk(one, a, one, c.view_mut().symmetric(Lower)),
        &["syrk", "3", "5"],
    )?;
    refused(
        e.trsm(one, square.triangular(Lower), c.view_mut()),
        &["trsm", "3", "5"],
    )?;
    refused(e.potrf(a.hermitian(Lower)), &["potrf", "3", "4"])?;
    refused(e.getrf(a), &["getrf", "3", "4"])?;
    refused(e.getrf(square)?.solve(c.view_mut()), &["solve", "3", "5"])?;
    refused(
        e.geqp3(a)?.least_squares(c.view()),
        &["least_squares", "3", "5"],
    )?;
    refused(
        e.csr_mm(one, &sparse, a, one, c.view_mut()),
        &["csr_mm", "3", "4"],
    )?;
    refused(e.csr_gemm(&sparse, &sparse), &["csr_gemm", "3", "4"])?;
    refused(
        e.csr_potrf(sparse.symmetric(Lower)),
        &["csr_potrf", "3", "4"],
    )?;
    refused(e.zeros::<T, 2>([1 << 24, 1 << 24]), &["zeros", "memory"])?;

    // Two of the eigenvalues are ±1, and so need a 2×2 block.
    let entries = Matrix::from_values([3, 3, 1], [0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, -2.0]);
    let a = case
        .matrix("saddle", 3, 3)
        .values(&entries)
        .input_on::<T, E>(e)?;
    let inertia = e.sytrf(a.view().symmetric(Lower))?.inertia();
    ensure!(
        (inertia.positive, inertia.negative) == (1, 2),
        "{inertia:?}"
    );
    Ok(())
}

/// An empty matrix takes no memory, so its other side can be longer than any loop or list.
pub fn vast_and_empty<T: Element + RealNumber, E: Engine>(_: &Choices, e: &E) -> Outcome {
    const VAST: usize = 1 << 60;
    let (a, b) = (e.zeros::<T, 2>([0, 0])?, e.zeros::<T, 2>([0, VAST])?);
    let (a, mut c, one) = (a.view(), e.zeros::<T, 2>([0, VAST])?, T::ONE);
    let (sparse, two) = (Csr::<T>::from_triplets(0, 0, [])?, one + one);
    e.gemm(one, a, &b, two, &mut c)?;
    e.symm(one, a.symmetric(Lower), &b, two, &mut c)?;
    e.trsm(two, a.triangular(Lower), &mut c)?;
    e.trmm(two, a.triangular(Lower), &mut c)?;
    e.csr_mm(one, &sparse, &b, two, &mut c)?;
    e.sytrf(a.symmetric(Lower))?.solve(&mut c)?;
    e.csr_potrf(sparse.symmetric(Lower))?.solve(&mut c)?;
    refused(e.geqp3(&b), &["geqp3", "columns", "limit"])?;
    let determinants = e
        .getrf_batched(a.repeat(VAST)?)
        .and_then(|factors| factors.determinants());
    refused(determinants, &["memory"])
}

//! Cholesky, LU and LDLᵀ.

use linalg::Failure;

use super::prelude::*;

const UNIT_LOWER: Part = Part::LOWER.without_diagonal_if(true);

pub fn cholesky<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (n, half) = (order(case, "n", 70), case.pick("half", &[Lower, Upper]));
    let values = definite::<T>(case, n, 1).scaled(&scale(case, T::FORMAT));
    let a = case
        .matrix("a", n, n)
        .values(&values)
        .only(half)
        .input_on::<T, E>(e)?;
    let mut b = case
        .matrix("b", n, case.size("sides", 5))
        .output_on::<T, E>(e)?;
    let factor = match case.flag("prepared") {
        true => e.prepare_cholesky(a.view().hermitian(half))?,
        false => e.potrf(a.view().hermitian(half))?,
    };
    let (a, l) = (
        a.hermitian(half),
        fetch(*factor.l()?.matrix())?.triangular(Lower),
    );
    near("L·Lᴴ", T::FORMAT, n, &l.times(&l.adjoint()), &a)?;
    factor.solve(b.view_mut())?;
    solves(T::FORMAT, &a, &b.read()?, &b)?;
    check_determinant(factor.determinant(), &a)
}

pub fn lu<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let n = order(case, "n", 70);
    let values = case.random::<T>([n, n, 1]).scaled(&scale(case, T::FORMAT));
    let a = case.matrix("a", n, n).values(&values).input_on::<T, E>(e)?;
    let mut b = case
        .matrix("b", n, case.size("sides", 5))
        .output_on::<T, E>(e)?;
    let factor = e.getrf(a.view())?;
    let l = fetch(*factor.l()?.matrix())?.triangular(UNIT_LOWER);
    let u = fetch(*factor.u()?.matrix())?.triangular(Upper);
    near(
        "L·U",
        T::FORMAT,
        n,
        &l.times(&u),
        &permuted(&a, factor.permutation())?,
    )?;
    factor.solve(b.view_mut())?;
    solves(T::FORMAT, &a, &b.read()?, &b)?;
    check_determinant(factor.determinant(), &a)
}

pub fn ldlt<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (n, half) = (order(case, "n", 135), case.pick("half", &[Lower, Upper]));
    let values = case.random::<T>([n, n, 1]).scaled(&scale(case, T::FORMAT));
    // With a zero diagonal, the first block is 2×2.
    let hollow = n > 1 && case.flag("hollow");
    let values = spoiled(&values, 0.0, move |[i, j, _]| hollow && i == j);
    let a = case
        .matrix("a", n, n)
        .values(&values)
        .only(half)
        .input_on::<T, E>(e)?;
    let mut b = case
        .matrix("b", n, case.size("sides", 5))
        .output_on::<T, E>(e)?;
    let factor = e.sytrf(a.view().symmetric(half))?;
    let (a, (diagonal, below)) = (a.symmetric(half).stored(), factor.d());
    let d = [diagonal, below].map(|values| listed([n, 1, 1], &values));
    check_ldlt(
        T::FORMAT,
        &a,
        &fetch(*factor.l()?.matrix())?,
        d,
        factor.permutation(),
    )?;
    factor.solve(b.view_mut())?;
    solves(T::FORMAT, &a, &b.read()?, &b)?;
    check_determinant(factor.determinant(), &a)
}

fn check_ldlt(
    format: conformance::Format,
    a: &Matrix,
    l: &Matrix,
    [diagonal, below]: [Matrix; 2],
    order: &[usize],
) -> Outcome {
    let d = Matrix::from_fn(a.shape(), move |[i, j, _]| {
        if i == j { &diagonal } else { &below }.at([i.min(j), 0, 0])
    });
    let l = l.triangular(UNIT_LOWER);
    let product = l
        .times(&d.masked(Part::band(1, 1)))
        .stored()
        .masked(Part::band(usize::MAX, 1));
    let due = permuted(&permuted(a, order)?.t(), order)?;
    near("L·D·Lᵀ", format, order.len(), &product.times(&l.t()), &due)
}

/// One member may have a zero row and column, which must not affect the others.
pub fn batches<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (n, count) = (case.size("n", 36), case.size("count", 5));
    let (half, by_lu) = (case.pick("half", &[Lower, Upper]), case.flag("LU"));
    let failure = (n * count > 0 && case.flag("one fails")).then(|| {
        let mut rng = case.rng();
        let (member, pivot) = (rng.usize(..count), rng.usize(..n));
        Failure { member, pivot }
    });
    let values = match by_lu {
        true => case.random::<T>([n, n, count]),
        false => definite::<T>(case, n, count),
    };
    let values = spoiled(&values, 0.0, move |[i, j, m]| {
        failure.is_some_and(|bad| m == bad.member && (j == bad.pivot || !by_lu && i == bad.pivot))
    });
    let part = if by_lu { Part::ALL } else { half.into() };
    let a = case
        .batch("a", n, n, count)
        .spacings(Spacing::ALL.split_at(4).0);
    let a = a.values(&values).only(part).input_on::<T, E>(e)?;
    let b = case.batch("b", n, case.size("sides", 3), count);
    let mut b = b.spacings(Spacing::STRIDED).output_on::<T, E>(e)?;
    let (factors, whole) = match by_lu {
        true => (e.getrf_batched(a.view())?, Matrix::clone(&a)),
        false => (
            e.potrf_batched(a.view().hermitian(half))?,
            a.hermitian(half),
        ),
    };
    let failures = factors.failures();
    ensure!(
        failures == failure.as_slice(),
        "{failures:?} failed, not {failure:?}"
    );
    match failure {
        Some(Failure { member, pivot }) => refused(
            factors.solve(b.view_mut()),
            &[&format!("matrix {member} "), &format!("pivot {pivot} ")],
        )?,
        None => factors.solve(b.view_mut())?,
    }
    let (packed, orders, x) = (
        fetch(factors.packed()?)?,
        factors.permutations()?,
        b.read()?,
    );
    for (m, determinant) in factors.determinants()?.into_iter().enumerate() {
        let failed = failure.is_some_and(|bad| bad.member == m);
        ensure!(determinant.is_none() == failed, "member {m}'s determinant");
        let Some(determinant) = determinant else {
            continue;
        };
        let (a, packed) = (whole.member(m), packed.member(m));
        let (l, u, due) = match by_lu {
            true => (
                UNIT_LOWER,
                packed.clone(),
                permuted(&a, &orders[m * n..][..n])?,
            ),
            false => (Part::LOWER, packed.adjoint(), a.clone()),
        };
        near(
            "L·U",
            T::FORMAT,
            n,
            &packed.triangular(l).times(&u.triangular(Upper)),
            &due,
        )?;
        solves(T::FORMAT, &a, &x.member(m), &b.member(m))?;
        check_determinant(determinant, &a)?;
    }
    Ok(())
}

/// An order at which the CPU works by panels, on several threads.
pub fn by_panels<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (n, anywhere) = (case.pick("n", &[256, 277]), case.rng().usize(200..255));
    let bad = case.pick("bad pivot", &[anywhere, 255]);
    let (general, definite) = (case.random::<T>([n, n, 1]), definite::<T>(case, n, 1));
    let place =
        |values: &Matrix| e.matrix(HostVecRef::from(&values.elements::<T>()).col_major(n, n)?);
    let [x, y] = ["x", "y"].map(|name| case.matrix(name, n, 2).output_on::<T, E>(e));
    let (mut x, mut y) = (x?, y?);
    e.getrf(&place(&general)?)?.solve(x.view_mut())?;
    solves(T::FORMAT, &general, &x.read()?, &x)?;
    e.potrf(place(&definite)?.view().hermitian(Lower))?
        .solve(y.view_mut())?;
    solves(T::FORMAT, &definite.hermitian(Lower), &y.read()?, &y)?;

    let a = place(&spoiled(&definite, 0.0, move |[_, j, _]| j == bad))?;
    refused(e.getrf(&a), &[&format!("pivot {bad} ")])?;
    refused(
        e.potrf(a.view().hermitian(Lower)),
        &[&format!("pivot {bad} ")],
    )?;
    let a = place(&spoiled(&definite, f64::NAN, move |at| at == [bad, 3, 0]))?;
    refused(e.getrf(&a), &["NaN"])?;
    refused(e.potrf(a.view().hermitian(Lower)), &["potrf"])
}

//! Pivoted QR, eigenvalues and singular values.

use std::ops::Mul;

use super::prelude::*;

/// A tall, wide or square matrix at any scale, and its rank if it was made with one.
fn problem<T: Element>(case: &Choices) -> (Matrix, Option<usize>) {
    let [m, n] = ["m", "n"].map(|name| order(case, name, 50));
    let rank = case
        .flag("of a given rank")
        .then(|| case.size("rank", m.min(n)).min(m.min(n)));
    let values = match rank {
        Some(1) => Matrix::filled([m, n, 1], 1.0),
        Some(rank) => of_rank::<T>(case, [m, n], rank),
        None => case.random::<T>([m, n, 1]),
    };
    (values.scaled(&scale(case, T::FORMAT)), rank)
}

pub fn qr<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (mut values, mut rank) = problem::<T>(case);
    let [m, n, _] = values.shape();
    // A faint column must be chosen before those that have cancelled to nothing.
    if let Some(rank) = rank
        .as_mut()
        .filter(|rank| (1..m.min(n - n.min(1))).contains(rank))
    {
        let largest = values
            .entries()
            .map(|x| x.value().norm())
            .fold(0.0, f64::max);
        let faint = largest * 300.0 * m.max(n) as f64 * T::FORMAT.epsilon;
        values = spoiled(&values, 0.0, |[i, j, _]| i == 0 || j == 0);
        (values, *rank) = (spoiled(&values, faint, |at| at == [0; 3]), *rank + 1);
    }
    let a = case.matrix("a", m, n).values(&values).input_on::<T, E>(e)?;
    let b = case
        .matrix("b", m, case.size("sides", 4))
        .input_on::<T, E>(e)?;
    let qr = e.geqp3(a.view())?;
    ensure!(
        rank.is_none_or(|rank| rank == qr.rank()),
        "the rank is {}",
        qr.rank()
    );
    let (q, r) = (
        fetch(qr.q()?.view())?,
        fetch(*qr.r()?.matrix())?.triangular(Upper),
    );
    let x = fetch(qr.least_squares(b.view())?.view())?;
    check_qr(T::FORMAT, [&a, &b, &q, &r, &x], qr.permutation(), qr.rank())
}

fn check_qr(
    format: conformance::Format,
    [a, b, q, r, x]: [&Matrix; 5],
    order: &[usize],
    rank: usize,
) -> Outcome {
    let [m, n, _] = a.shape();
    orthonormal("Qᴴ·Q", format, q)?;
    near(
        "Q·R",
        format,
        m.max(n),
        &q.times(r),
        &permuted(&a.t(), order)?.t(),
    )?;
    let pivots = Vec::from_iter((0..rank).map(|k| r.at([k, k, 0]).value().norm()));
    ensure!(
        pivots.is_sorted_by(|a, b| *b <= a * 1.01),
        "R's diagonal is {pivots:?}"
    );
    // A·X is B's projection on the first columns of Q.
    let basis = q.remap([m, rank, 1], Matrix::at);
    let projection = basis.times(&basis.adjoint().times(b));
    near("A·X", format, m.max(n), &a.times(x), &projection)?;
    let unused = |&row: &usize| (0..x.shape()[1]).all(|j| x.at([row, j, 0]).is_zero());
    ensure!(
        order[rank..].iter().all(unused),
        "the solution is not the basic one"
    );
    Ok(())
}

pub fn eigen<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (n, generalized) = (order(case, "n", 60), case.flag("generalized"));
    let [half, other] = ["half", "half of b"].map(|name| case.pick(name, &[Lower, Upper]));
    let kinds = [
        "random",
        "random",
        "graded",
        "nearly diagonal",
        "ones",
        "zeros",
    ];
    // The square of this power of two is subnormal.
    let faint = if T::FORMAT.epsilon > f64::EPSILON {
        -70.0
    } else {
        -530.0
    };
    let random = case.random::<T>([n, n, 1]);
    let faded = |share: fn(usize, usize, usize) -> f64| {
        random.remap([n, n, 1], move |a, at @ [i, j, _]| {
            a.at(at) * Exact::from((faint * share(i, j, n)).exp2())
        })
    };
    let values = match case.pick("values", &kinds) {
        "random" => faded(|_, _, _| 0.0),
        "graded" => faded(|i, j, n| (i + j) as f64 / n as f64),
        "nearly diagonal" => faded(|i, j, _| f64::from(i != j)),
        kind => Matrix::filled([n, n, 1], f64::from(kind == "ones")),
    };
    let values = values.scaled(&scale(case, T::FORMAT));
    let a = case
        .matrix("a", n, n)
        .values(&values)
        .only(half)
        .input_on::<T, E>(e)?;
    let b = case
        .matrix("b", n, n)
        .dominant()
        .only(other)
        .input_on::<T, E>(e)?;
    let (view, metric) = (a.view().hermitian(half), b.view().hermitian(other));
    let (found, b) = match generalized {
        true => (e.sygvd(view, metric)?, b.hermitian(other)),
        false => (e.syev(view)?, Matrix::identity(n, 1)),
    };
    ensure!(found.values.is_sorted(), "{found:?} don't ascend");
    let (x, values) = (
        fetch(found.vectors.view())?,
        listed([1, n, 1], &found.values),
    );
    let bx = b.times(&x).stored();
    near(
        "Xᴴ·B·X",
        T::FORMAT,
        n,
        &x.adjoint().times(&bx),
        &Matrix::identity(n, 1),
    )?;
    near(
        "A·X",
        T::FORMAT,
        n,
        &a.hermitian(half).times(&x),
        &bx.zip(&values, Exact::mul),
    )
}

pub fn svd<T: Element, E: Engine>(case: &Choices, e: &E) -> Outcome {
    let (values, rank) = problem::<T>(case);
    let [m, n, _] = values.shape();
    let a = case.matrix("a", m, n).values(&values).input_on::<T, E>(e)?;
    let svd = e.gesvd(a.view())?;
    ensure!(
        rank.is_none_or(|rank| rank == svd.rank()),
        "the rank is {}",
        svd.rank()
    );
    let sigma = listed([1, m.min(n), 1], &svd.values);
    let falling = sigma.entries().map(|value| -value.value().re).chain([0.0]);
    ensure!(falling.is_sorted(), "{svd:?} don't fall towards 0");
    let (u, v) = (fetch(svd.u.view())?, fetch(svd.v.view())?);
    orthonormal("Uᴴ·U", T::FORMAT, &u)?;
    orthonormal("Vᴴ·V", T::FORMAT, &v)?;
    near(
        "U·Σ·Vᴴ",
        T::FORMAT,
        m.max(n),
        &u.zip(&sigma, Exact::mul).times(&v.adjoint()),
        &a,
    )
}

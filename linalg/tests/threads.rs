//! Sizes at which the CPU shares its work out, on five threads however many cores there are. A result
//! is judged by what it does to a random vector, which is quick at any size.

use linalg::cublas::{Complex64, HostMatRef};
use linalg::prelude::*;

type Outcome = linalg::Result<()>;

macro_rules! tests {
    ($($test:ident),*) => {$(
        #[test]
        fn $test() -> Outcome {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
            pool.install(|| cases::$test::<f32>(1e-4).and_then(|()| cases::$test::<Complex64>(1e-12)))
        }
    )*};
}

tests!(
    products,
    structured,
    largest_entry,
    ldlt,
    qr,
    eigen,
    svd,
    long_columns
);

fn random<T: Number>(len: usize, seed: u64) -> Vec<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut part = || rng.f64() - 0.5;
    Vec::from_iter((0..len).map(|_| T::narrow(Complex64::new(part(), part()))))
}

fn view<T: Number>(values: &[T], rows: usize, by_rows: bool) -> HostMatRef<'_, T> {
    let (values, cols) = (HostVecRef::from(values), values.len() / rows);
    match by_rows {
        true => values.row_major(rows, cols).unwrap(),
        false => values.col_major(rows, cols).unwrap(),
    }
}

/// The product of `factors` and a random vector.
fn probe<T: Number>(factors: &[HostMatRef<'_, T>]) -> Vec<Complex64> {
    let first = random(factors[factors.len() - 1].ncols(), 99);
    factors.iter().rev().fold(first, |x, a| {
        let mut y = vec![Complex64::ZERO; a.nrows()];
        for (column, x) in a.to_vec().unwrap().chunks(a.nrows()).zip(x) {
            (y.iter_mut().zip(column)).for_each(|(y, a)| *y += a.widen() * x);
        }
        y
    })
}

#[track_caller]
fn assert_near(found: &[Complex64], due: &[Complex64], tolerance: f64) {
    let norm = |x: &mut dyn Iterator<Item = Complex64>| x.map(|x| x.norm_sqr()).sum::<f64>().sqrt();
    let error = norm(&mut found.iter().zip(due).map(|(found, due)| found - due));
    let size = norm(&mut due.iter().copied());
    assert!(
        found.len() == due.len() && error <= tolerance * size,
        "off by {error} in {size}"
    );
}

/// A square matrix whose entry (i, j) is `entry(i, j)`.
fn square<T>(n: usize, entry: impl Fn(usize, usize) -> T) -> Vec<T> {
    Vec::from_iter((0..n * n).map(|at| entry(at % n, at / n)))
}

fn symmetric<T: Number>(n: usize) -> Vec<T> {
    let values = random::<T>(n * n, 5);
    square(n, |i, j| values[i.max(j) + i.min(j) * n])
}

/// Hermitian matrices that are hard in different ways.
fn hard<T: Number>(n: usize) -> Vec<(&'static str, Vec<T>)> {
    let values = random::<Complex64>(n * n, 1);
    let noise = |i: usize, j: usize| values[i + j * n] + values[j + i * n].conj();
    let unit = |holds: bool| Complex64::from(f64::from(holds));
    let epsilon = if size_of::<T::Real>() == 4 {
        1e-7
    } else {
        2e-16f64
    };
    let wilkinson =
        |i: usize, j: usize| unit(i.abs_diff(j) == 1) + unit(i == j) * (i % 21).abs_diff(10) as f64;
    let kinds: [(_, &dyn Fn(usize, usize) -> Complex64); 10] = [
        ("random", &noise),
        ("small", &|i, j| {
            noise(i, j) * epsilon.sqrt() * 4.0 / n as f64
        }),
        ("large", &|i, j| noise(i, j) / epsilon / n as f64),
        ("ones", &|_, _| unit(true)),
        ("checkered", &|i, j| unit((i + j) % 2 == 0)),
        ("blocks", &|i, j| unit(i / 8 == j / 8)),
        ("identity", &|i, j| unit(i == j)),
        ("clustered", &|i, j| {
            unit(i == j) + noise(i, j) * epsilon * 10.0
        }),
        ("graded", &|i, j| {
            noise(i, j) * epsilon.powf((i + j) as f64 * 12.0 / n as f64)
        }),
        ("glued Wilkinson", &wilkinson),
    ];
    Vec::from(kinds.map(|(name, entry)| (name, square(n, |i, j| T::narrow(entry(i, j))))))
}

/// Checks that A = U·diag(`values`)·Vᴴ, with U and V unitary.
fn assert_decomposed<T: Number>(
    [a, u, v]: [HostMatRef<'_, T>; 3],
    values: &[T::Real],
    tolerance: f64,
) {
    let n = values.len();
    let values = square(n, |i, j| {
        if i == j {
            T::from_real(values[i])
        } else {
            T::ZERO
        }
    });
    assert_near(
        &probe(&[u, view(&values, n, false), v.adjoint()]),
        &probe(&[a]),
        tolerance,
    );
    for x in [u, v] {
        assert_near(&probe(&[x.adjoint(), x]), &random(n, 99), tolerance);
    }
}

mod cases {
    use super::*;

    const CPU: Cpu = Cpu::new();

    pub fn products<T: Number>(tolerance: f64) -> Outcome {
        let shapes = [
            [150, 131, 140],
            [9, 7, 14_000],
            [401, 1, 503],
            [30_001, 1, 7],
            [1, 301, 503],
            [3, 1, 60_001],
            [401, 333, 1],
            [77, 1, 300],
            [150, 1, 131],
            [250, 1, 9],
        ];
        for (seed, [m, n, k]) in shapes.repeat(3).into_iter().enumerate() {
            let mut rng = fastrand::Rng::with_seed(seed as u64);
            let [a, b, before] = [m * k, k * n, m * n].map(|len| random::<T>(len, rng.u64(..)));
            let [a, b] = [view(&a, m, rng.bool()), view(&b, k, rng.bool())]
                .map(|x| if rng.u8(..4) == 0 { x.t().adjoint() } else { x });
            let (by_rows, beta, alpha) = (rng.bool(), [0.0, 0.5][seed % 2], Complex64::from(-2.0));
            let mut c = match beta == 0.0 {
                true => vec![T::narrow(f64::NAN.into()); m * n],
                false => before.clone(),
            };
            let out = match by_rows {
                true => HostVecMut::from(&mut c).row_major(m, n)?,
                false => HostVecMut::from(&mut c).col_major(m, n)?,
            };
            CPU.gemm(T::narrow(alpha), a, b, T::narrow(beta.into()), out)?;
            let terms = probe(&[a, b])
                .into_iter()
                .zip(probe(&[view(&before, m, by_rows)]));
            let due = Vec::from_iter(terms.map(|(product, c)| alpha * product + beta * c));
            assert_near(&probe(&[view(&c, m, by_rows)]), &due, tolerance);
        }
        Ok(())
    }

    pub fn structured<T: Number>(tolerance: f64) -> Outcome {
        let (n, k) = (203, 101);
        let (b, whole) = (random::<T>(n * k, 1), symmetric::<T>(n));
        let (b, mut c) = (view(&b, n, false), vec![T::ZERO; n * k]);
        let a = view(&whole, n, false);
        for half in [Lower, Upper] {
            let holds = |i, j| i == j || (i > j) == (half == Lower);
            let mut gram = vec![T::ONE; n * n];
            let out = HostVecMut::from(&mut gram).col_major(n, n)?;
            CPU.syrk(T::ONE, b, T::ZERO, out.symmetric(half))?;
            assert!((0..n * n).all(|at| holds(at % n, at / n) || gram[at] == T::ONE));
            let gram = square(n, |i, j| {
                gram[if holds(i, j) { i + j * n } else { j + i * n }]
            });
            assert_near(
                &probe(&[view(&gram, n, false)]),
                &probe(&[b, b.t()]),
                tolerance,
            );

            let out = HostVecMut::from(&mut c).col_major(n, k)?;
            CPU.symm(T::ONE, a.symmetric(half), b, T::ZERO, out)?;
            assert_near(&probe(&[view(&c, n, false)]), &probe(&[a, b]), tolerance);

            let triangle = square(n, |i, j| match holds(i, j) {
                true if i == j => T::narrow(9.0.into()),
                true => whole[i + j * n],
                false => T::ZERO,
            });
            let (t, mut x) = (view(&triangle, n, false), CPU.matrix(b)?);
            CPU.trsm(T::ONE, t.triangular(half), &mut x)?;
            assert_near(&probe(&[t, x.view()]), &probe(&[b]), tolerance);
            CPU.trmm(T::ONE, t.triangular(half), &mut x)?;
            assert_near(&probe(&[x.view()]), &probe(&[b]), tolerance);
        }
        Ok(())
    }

    pub fn largest_entry<T: Number>(_: f64) -> Outcome {
        let mut x = random::<T>(200_003, 1);
        for (index, value) in [(0, f64::NAN), (70_001, -3.0), (70_002, 3.0), (200_002, 3.0)] {
            x[index] = T::narrow(value.into());
        }
        assert_eq!(CPU.iamax(&x)?, Some(70_001));
        assert_eq!(CPU.iamax(&x[..1])?, Some(0));
        Ok(())
    }

    pub fn ldlt<T: Number>(tolerance: f64) -> Outcome {
        let n = 301;
        let (a, b) = (symmetric::<T>(n), random::<T>(2 * n, 1));
        let (a, b) = (view(&a, n, false), view(&b, n, false));
        let mut x = CPU.matrix(b)?;
        CPU.sytrf(a.symmetric(Lower))?.solve(&mut x)?;
        assert_near(&probe(&[a, x.view()]), &probe(&[b]), 100.0 * tolerance);
        Ok(())
    }

    /// The tall matrices are too large for the caches at first, and so are factored in blocks.
    pub fn qr<T: Number>(tolerance: f64) -> Outcome {
        let tall = (1 << 15) / size_of::<T>();
        let problems = [
            (CPU, [190, 150]),
            (Cpu::single_threaded(), [tall, 70]),
            (CPU, [5 * tall, 37]),
        ];
        for (cpu, [m, n]) in problems {
            // Three columns repeat others, and their norms cancel to nothing.
            let mut a = random::<T>(m * n, 1);
            a.copy_within(..3 * m, (n - 3) * m);
            let qr = cpu.geqp3(view(&a, m, false))?;
            assert_eq!(qr.rank(), n - 3);
            let columns = qr.permutation().iter().flat_map(|j| &a[j * m..][..m]);
            let (due, r) = (Vec::from_iter(columns.copied()), qr.r()?.matrix().to_vec()?);
            let r = square(n, |i, j| if i <= j { r[i + j * n] } else { T::ZERO });
            let found = probe(&[qr.q()?.view(), view(&r, n, false)]);
            assert_near(&found, &probe(&[view(&due, m, false)]), tolerance);
            let pivots = (0..n - 3).map(|k| r[k * (n + 1)].widen().norm());
            assert!(pivots.is_sorted_by(|a, b| *b <= a * 1.01));
        }
        Ok(())
    }

    pub fn eigen<T: Number>(tolerance: f64) -> Outcome {
        for (cpu, n) in [
            (CPU, 197),
            (Cpu::single_threaded(), 67),
            (Cpu::single_threaded(), 131),
        ] {
            for (name, a) in hard::<T>(n) {
                println!("{name}, {n}, {}", T::TYPE);
                let a = view(&a, n, false);
                let found = cpu.syev(a.hermitian(Lower))?;
                assert!(found.values.is_sorted());
                let x = found.vectors.view();
                assert_decomposed([a, x, x], &found.values, tolerance);
            }
        }
        Ok(())
    }

    pub fn svd<T: Number>(tolerance: f64) -> Outcome {
        for n in [67, 130] {
            for (name, a) in hard::<T>(n) {
                println!("{name}, {n}, {}", T::TYPE);
                let a = view(&a, n, false);
                let found = CPU.gesvd(a)?;
                assert!(found.values.iter().rev().is_sorted());
                assert_decomposed(
                    [a, found.u.view(), found.v.view()],
                    &found.values,
                    tolerance,
                );
            }
        }
        Ok(())
    }

    /// Nearly parallel columns, whose difference is far above rounding error however long they are.
    pub fn long_columns<T: Number>(tolerance: f64) -> Outcome {
        let m = 100_000;
        let near_one = |x: T| T::narrow(1.0 + 0.03 * x.widen());
        let a = Vec::from_iter(random(2 * m, 1).into_iter().map(near_one));
        let a = view(&a, m, false);
        let (found, x) = (CPU.gesvd(a)?, random::<T>(2, 2));
        assert_decomposed(
            [a, found.u.view(), found.v.view()],
            &found.values,
            tolerance,
        );
        assert_eq!(found.rank(), 2);
        let mut b = vec![T::ZERO; m];
        CPU.gemv(T::ONE, a, &x, T::ZERO, &mut b)?;
        let solution = CPU.geqp3(a)?.least_squares(view(&b, m, false))?;
        let due = probe(&[view(&x, 2, false)]);
        assert_near(&probe(&[solution.view()]), &due, 10.0 * tolerance);
        Ok(())
    }
}

/// Nearly constant terms round the same way each time, so the error of a plain sum grows with its length.
#[test]
fn a_long_repeated_column_cancels_to_rounding_error() -> Outcome {
    for (m, first) in [(4_000, 128.0), (20_000, 128.0), (32_000, 171.0)] {
        let mut a = vec![1.0f64; 2 * m];
        (a[0], a[m]) = (first, first);
        let qr = Cpu::new().geqp3(view(&a, m, false))?;
        let r = qr.r()?.matrix().to_vec()?;
        let epsilons = (r[3] / r[0]).abs() / f64::EPSILON;
        // The tolerance is at least twice this.
        assert!(
            qr.rank() == 1 && epsilons < 250.0,
            "{m} rows leave {epsilons} epsilons"
        );
    }
    Ok(())
}

#[test]
fn a_subnormal_column_leaves_the_eigenvalues_of_the_identity() -> Outcome {
    let (n, faint) = (129, 0.09 * f32::MIN_POSITIVE);
    let a = square(n, |i, j| match (i, j) {
        (1.., 0) => faint,
        _ => f32::from(i == j),
    });
    let found = Cpu::single_threaded().syev(view(&a, n, false).hermitian(Lower))?;
    assert!(
        found
            .values
            .iter()
            .all(|value| (value - 1.0).abs() <= 2.0 * f32::EPSILON)
    );
    Ok(())
}

#[test]
fn a_long_gemv_keeps_its_digits() -> Outcome {
    let k = 1 << 20;
    let positive = Vec::from_iter(random::<f32>(2 * k, 1).into_iter().map(f32::abs));
    let (x, mut y) = (vec![1.0; k], [0.0; 2]);
    for a in [false, true].map(|by_rows| view(&positive, 2, by_rows)) {
        Cpu::single_threaded().gemv(1.0, a, &x, 0.0, &mut y[..])?;
        let due: f64 = a.row(1)?.to_vec()?.into_iter().map(f64::from).sum();
        let error = (f64::from(y[1]) / due - 1.0).abs() / f64::from(f32::EPSILON);
        assert!(error < 16.0, "off by {error} epsilons");
    }
    Ok(())
}

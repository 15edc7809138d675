//! Products with a tall and skinny matrix, on both sides of each routing threshold.

use conformance::prelude::*;
use cublas::{Route, Scratch, Work};
use vec_kernels::tall::{self, MAX_WIDTH};

use crate::level3::problems::{Product, Rank};

pub fn trials(suite: &mut Suite) {
    suite.cases("gram", floats!(gram));
    suite.cases("update", floats!(update));
    suite.test("update_threshold", update_threshold);
    suite.cases("syrk_herk", floats!(rank_k));
    suite.test("long_sums_in_pieces", in_pieces);
    if !sanitizing() {
        suite.test("long_sums_in_runs_of_pieces", in_runs);
        suite.test("very_long_sums_keep_their_digits", very_long_sums);
        suite.own_process("very_long_sums_without_kernels", sums_without_kernels);
    }
    suite.cases("with_itself", floats!(with_itself));
    suite.test("many_tiles_for_each_block", many_tiles);
    suite.test("the_diagonal_of_herk_is_real", real_diagonal);
    suite.test(
        "the_smallest_workspace_gives_the_same_bits",
        small_workspace,
    );
    suite.alone("offsets_past_32_bits", far_offsets);
}

fn width(case: &Case, name: &str) -> usize {
    case.pick(
        name,
        &[1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17],
    )
}

/// The fewest rows at which `work` goes to our kernels, or a few if it never does.
fn fewest_rows(case: &Case, work: impl Fn(usize) -> Work) -> usize {
    let is_ours = |&rows: &usize| case.blas.plan::<f32>(work(rows)).route == Route::Kernel;
    (6..=16)
        .map(|power| 1 << power)
        .find(is_ours)
        .unwrap_or(300)
}

/// Around the [`fewest_rows`], or more.
fn rows_for(case: &Case, work: impl Fn(usize) -> Work) -> usize {
    let fewest = fewest_rows(case, work);
    let more = case.rng().usize(fewest..fewest + fewest / 4);
    [fewest - 1, fewest, fewest + 1, more][case.pick("rows", &[0, 1, 2, 3, 3, 3])]
}

fn rows(case: &Case) -> usize {
    rows_for(case, |k| Work::Gemm { m: 2, n: 2, k })
}

fn multiply<T: TestFloat>(case: &Case, p: &mut Product<T>) -> Outcome {
    let ([m, k, _], [_, n, _]) = (p.a.shape(), p.b.shape());
    case.call(|blas| {
        Ok(blas.gemm(
            p.alpha.arg(),
            p.a.view(),
            p.b.view(),
            p.beta.arg(),
            p.c.view_mut(),
        )?)
    })?;
    let planned = case.blas.plan::<T>(Work::Gemm { m, n, k });
    ensure!(p.alpha.is_host_zero() || case.blas.last_plan() == planned);
    p.expect(&p.a.times(&p.b))
}

fn gram<T: TestFloat>(case: &mut Case) -> Outcome {
    let sizes = [width(case, "m"), width(case, "n"), rows(case)];
    multiply::<T>(case, &mut Product::general(case, sizes)?)
}

/// Wide updates go to our kernel only from many rows on, so most cases call it directly.
fn update<T: TestFloat>(case: &mut Case) -> Outcome {
    let (short, k) = (
        width(case, "n").min(MAX_WIDTH),
        width(case, "k").min(MAX_WIDTH),
    );
    let long = 17 + case.size("rows", 3000);
    let sizes = if case.flag("wide") {
        [short, long, k]
    } else {
        [long, short, k]
    };
    let mut p = Product::<T>::general(case, sizes)?;
    if p.alpha.is_host_zero() {
        return multiply::<T>(case, &mut p);
    }
    let scratch = Scratch::new(&case.stream, 0)?;
    case.call(|_| {
        Ok(tall::multiply(
            &scratch,
            p.alpha.arg(),
            p.a.view(),
            p.b.view(),
            p.beta.arg(),
            p.c.view_mut(),
        )?)
    })?;
    p.expect(&p.a.times(&p.b))
}

fn update_threshold(case: &mut Case) -> Outcome {
    let fewest = fewest_rows(case, |m| Work::Gemm { m, n: 3, k: 2 });
    for sizes in [[fewest - 1, 3, 2], [fewest, 3, 2], [2, fewest + 1, 3]] {
        multiply::<f32>(case, &mut Product::general(case, sizes)?)?;
    }
    Ok(())
}

fn rank_k<T: TestFloat>(case: &mut Case) -> Outcome {
    let n = match case.pick("through gemm", &[false, false, true]) {
        true => case.pick("order", &[17, 33, 40, 64, 65, 256, 257]),
        false => width(case, "n"),
    };
    let sizes = [n, rows_for(case, |k| Work::Syrk { n: n.min(64), k })];
    crate::level3::update::<T>(case, &[Rank::Syrk, Rank::Herk], sizes)?.expect()
}

/// Past what our kernels take, and just long enough to be cut.
fn in_pieces(case: &mut Case) -> Outcome {
    let by_two = &Rank::ALL[2..];
    for _ in 0..if sanitizing() { 1 } else { 4 } {
        let k = case.rng().usize(2049..3000);
        crate::level3::update::<f32>(case, &Rank::ALL[..2], [257, k])?.expect()?;
        crate::level3::update::<f32>(case, by_two, [5, k])?.expect()?;
        crate::level3::update::<Complex32>(case, by_two, [6, k])?.expect()?;
        crate::level3::update::<f64>(case, by_two, [3, k + (1 << 15)])?.expect()?;
    }
    Ok(())
}

/// So many pieces that they are summed in runs, on a copy of C.
fn in_runs(case: &mut Case) -> Outcome {
    let routines = [Rank::Her2k, Rank::Syrkx];
    crate::level3::update::<Complex32>(case, &routines, [2, (1 << 20) + 5000])?.expect()
}

/// Checks C ← A·Aᵀ − 2·C with Netlib's bound, for positive numbers, which never cancel. A's columns
/// are `step` apart: if they overlap, a matrix of gigabytes needs little memory.
fn positive_sums<T: TestFloat>(
    case: &Case,
    [n, k, step]: [usize; 3],
    triangle: Triangle,
) -> Outcome {
    // Every digit of the type is random.
    let unit = T::FORMAT.epsilon / 2.0;
    let whole = Vec::from_iter((0..n + k * step).map(|_| case.rng().u64(..unit.recip() as u64)));
    let data = Vec::from_iter(whole.iter().map(|&x| T::nearest(x as f64 * unit)));
    let (data, mut c) = (
        case.stream.upload(&data)?,
        case.stream.filled(n * n, T::ONE)?,
    );
    let a = data.strided(0, Layout::new([n, k], [1, step as isize])?)?;
    let half = c.col_major_mut(n, n)?.symmetric(triangle);
    case.blas.syrk(T::ONE, a, T::nearest(-2.0), half)?;
    ensure!(case.blas.last_plan().route == Route::Cublas);
    let found = c.to_vec()?;
    let at = |i, j| {
        found[if triangle == Lower {
            i + j * n
        } else {
            j + i * n
        }]
    };
    for (i, j) in [(0, 0), (n - 1, n - 1), (n - 1, 0), (n / 2, 1)] {
        let terms =
            (0..k).map(|l| u128::from(whole[i + l * step]) * u128::from(whole[j + l * step]));
        let due = terms.sum::<u128>() as f64 * unit * unit - 2.0;
        let error = (at(i, j).widened().re - due).abs() / (T::FORMAT.epsilon * due);
        ensure!(
            error < 16.0,
            "({i}, {j}) is off by {error} epsilons with {k} terms"
        );
        ensure!(
            i == j || at(j, i) == T::ONE,
            "the other triangle is written"
        );
    }
    Ok(())
}

fn very_long_sums(case: &mut Case) -> Outcome {
    positive_sums::<f32>(case, [257, 300_001, 1], Lower)?;
    positive_sums::<f32>(case, [260, 2_200_001, 1], Upper)?;
    positive_sums::<f64>(case, [257, 1_000_001, 1], Upper)
}

fn sums_without_kernels(case: &mut Case) -> Outcome {
    // SAFETY: this process runs only this test, and nothing in it is reading the environment now.
    unsafe { std::env::set_var("CUBLAS_RS_KERNELS", "off") };
    positive_sums::<f32>(case, [4, 100_001, 4], Upper)?;
    positive_sums::<f32>(case, [4, 1_200_001, 4], Lower)
}

/// Our kernel then computes one triangle, and mirrors it.
fn with_itself<T: TestFloat>(case: &mut Case) -> Outcome {
    let (n, adjoint) = (width(case, "n"), case.flag("adjoint"));
    let a = case.matrix("a", rows(case), n).input::<T>()?;
    let mut c = case.matrix("c", n, n).unread_if(true).output::<T>()?;
    let left = if adjoint {
        a.view().adjoint()
    } else {
        a.view().t()
    };
    case.call(|blas| Ok(blas.gemm(T::ONE, left, a.view(), T::ZERO, c.view_mut())?))?;
    c.expect(&if adjoint { a.adjoint() } else { a.t() }.times(&a))
}

/// Small whole numbers, so that every order of summing gives the same result.
fn many_tiles(case: &mut Case) -> Outcome {
    let (rows, n) = (if sanitizing() { 300_007 } else { 1_000_003 }, 7);
    let values: Vec<f32> = (0..rows * n)
        .map(|at| (at % 251 % 5) as f32 - 2.0)
        .collect();
    let (data, mut c) = (
        case.stream.upload(&values)?,
        case.stream.zeros::<f32>(n * n)?,
    );
    for (a, [down, across]) in [
        (data.col_major(rows, n)?, [1, rows]),
        (data.row_major(rows, n)?, [n, 1]),
    ] {
        let at = |row: usize, col: usize| values[row * down + col * across];
        let (first, last) = (a.cols(..4)?, a.cols(2..)?);
        case.blas.gemm(
            1.0,
            first.t(),
            last,
            0.0,
            c.col_major_mut(n, n)?.block(..4, ..5)?,
        )?;
        let found = c.to_vec()?;
        for (i, j) in [(0, 0), (2, 0), (1, 3), (3, 4)] {
            let due: f32 = (0..rows).map(|row| at(row, i) * at(row, j + 2)).sum();
            ensure!(
                found[i + j * n] == due,
                "({i}, {j}) is {}, not {due}",
                found[i + j * n]
            );
        }
    }
    Ok(())
}

fn real_diagonal(case: &mut Case) -> Outcome {
    let a = case.matrix("a", 3, 1 << 16).input::<Complex32>()?;
    let old = Matrix::identity(3, 1).map(|one| Complex64::new(one.value().re, 5.0).into());
    let mut c = case
        .matrix("c", 3, 3)
        .values(&old)
        .only(Upper)
        .output::<Complex32>()?;
    case.blas
        .herk(1.0, a.view(), 2.0, c.view_mut().hermitian(Upper))?;
    let found = c.read()?;
    ensure!((0..3).all(|i| found.at([i, i, 0]).value().im == 0.0));
    c.expect(
        &old.hermitian(Upper)
            .updated(&1.0.into(), &a.times(&a.adjoint()), &2.0.into()),
    )
}

fn small_workspace(case: &mut Case) -> Outcome {
    let a = case.matrix("a", 8, 1 << 17).input::<f64>()?;
    let mut results = Vec::new();
    for bytes in [1 << 22, Handle::MIN_WORKSPACE] {
        case.blas.set_workspace_size(bytes)?;
        let mut c = case.stream.zeros::<f64>(64)?;
        case.blas
            .syrk(1.0, a.view(), 0.0, c.col_major_mut(8, 8)?.symmetric(Lower))?;
        ensure!(case.blas.last_plan().route == Route::Kernel);
        results.push(c.to_vec()?);
    }
    ensure!(results[0] == results[1] && results[0][0] > 1e4);
    Ok(())
}

/// The last rows lie more than 2^32 bytes from the first, and the last column 2^31 elements.
fn far_offsets(case: &mut Case) -> Outcome {
    let (rows, step) = (1 << 16, (1 << 15) + 8);
    let mut room = case.stream.alloc::<f32>(rows * step)?;
    let (swap, mut gram) = (
        case.stream.upload(&[0.0f32, 2.0, 1.0, 0.0])?,
        case.stream.zeros::<f32>(4)?,
    );
    let ones = case.stream.filled(2 * rows, 1.0f32)?;
    for strides in [[step as isize, 1], [1, (1 << 31) + 8]] {
        let mut far = room.strided_mut(0, Layout::new([rows, 2], strides)?)?;
        case.blas.gemm(
            1.0,
            ones.col_major(rows, 2)?,
            swap.row_major(2, 2)?,
            0.0,
            &mut far,
        )?;
        case.blas
            .gemm(1.0, far.view().t(), &far, 0.0, gram.row_major_mut(2, 2)?)?;
        ensure!(case.blas.last_plan().route == Route::Kernel);
        ensure!(far.view().row(rows - 1)?.to_vec()? == [1.0, 2.0]);
        ensure!(gram.to_vec()? == [1.0, 2.0, 2.0, 4.0].map(|x| x * rows as f32));
    }
    drop(room);
    case.stream.synchronize()?;
    Ok(case.stream.device().trim()?)
}

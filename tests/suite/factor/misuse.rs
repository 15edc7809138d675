//! Arguments that are refused, pivots as users make them, and the routes.

use conformance::prelude::*;
use cublas::{Group, Groups, Route, Routing, Work};

pub fn trials(suite: &mut Suite) {
    suite.each_route("mismatched_shapes_are_refused", mismatched_shapes);
    suite.each_route("new_pivots_swap_nothing", new_pivots);
    suite.test("lists_past_host_memory_are_refused", endless_lists);
    suite.test("routes_change_at_32", routes_change_at_32);
    suite.each_route("a_graph_reports_each_replay", replayed);
}

/// Each operand checks when it is dropped that it is untouched.
fn mismatched_shapes(case: &mut Case) -> Outcome {
    let (blas, stream) = (&case.blas, &case.stream);
    let make = |name, rows, cols, count| {
        case.batch(name, rows, cols, count)
            .spacings(Spacing::STRIDED)
            .output::<f32>()
    };
    let (mut a, mut wide) = (make("a", 3, 3, 2)?, make("wide", 3, 4, 2)?);
    let (mut short, mut few) = (make("short", 2, 1, 2)?, make("few", 3, 1, 1)?);
    let (mut pivots, mut info) = (Pivots::new(stream, 2, 3)?, Info::new(stream, 2)?);
    let (mut other_pivots, mut other_info) = (Pivots::new(stream, 3, 2)?, Info::new(stream, 1)?);

    let (square, rows, members) = (
        ["4 columns", "3 rows"],
        ["2 rows", "3 rows"],
        ["1 members", "2 members"],
    );
    refused(
        blas.getrf_batched(wide.view_mut(), &mut pivots, &mut info),
        &square,
    )?;
    refused(
        blas.getrf_batched(a.view_mut(), &mut other_pivots, &mut info),
        &["getrf_batched", "`pivots` has 3 members"],
    )?;
    refused(
        blas.getrf_batched(a.view_mut(), &mut pivots, &mut other_info),
        &members,
    )?;
    refused(
        blas.gesv_batched(a.view_mut(), &mut pivots, short.view_mut(), &mut info),
        &rows,
    )?;
    refused(
        blas.getrs_batched(Lu::new(a.view(), &pivots), few.view_mut()),
        &members,
    )?;
    let smaller = Pivots::new(stream, 2, 2)?;
    refused(
        blas.getrs_batched(Lu::new(a.view(), &smaller), wide.view_mut()),
        &rows,
    )?;
    refused(
        blas.getri_batched(Lu::new(a.view(), &pivots), wide.view_mut(), &mut info),
        &["`inverse` has 4 columns"],
    )?;
    refused(
        blas.matinv_batched(wide.view(), a.view_mut(), &mut info),
        &square,
    )?;
    refused(
        blas.potrf_batched(wide.view_mut().hermitian(Lower), &mut info),
        &square,
    )?;
    refused(
        blas.posv_batched(a.view_mut().hermitian(Upper), few.view_mut(), &mut info),
        &members,
    )?;
    refused(
        blas.potrs_batched(a.view().triangular(Lower), short.view_mut()),
        &rows,
    )?;
    refused(
        blas.potrs_batched(a.view().unit_triangular(Lower), wide.view_mut()),
        &["unit diagonal"],
    )?;
    refused(
        blas.trsm_batched(1.0, a.view().triangular(Lower), short.view_mut()),
        &["2 rows", "3 columns"],
    )?;
    refused(
        blas.trsm_batched(1.0, wide.view_mut(), a.view().triangular(Lower)),
        &square,
    )?;
    refused(
        blas.geqrf_batched(a.view_mut(), short.view_mut()),
        &["2 rows", "3 reflectors"],
    )?;
    refused(
        blas.gels_batched(wide.view_mut(), a.view_mut(), &mut info),
        &["3 rows and 4 columns"],
    )?;

    refused(
        Pivots::from_swaps(stream, 1, 2, &[0, 2]),
        &["2 at step 1 of member 0"],
    )?;
    refused(
        Pivots::from_swaps(stream, 2, 2, &[0, 1]),
        &["2 elements", "4 elements"],
    )?;
    let mut written = Pivots::new(stream, 1, 3)?;
    // SAFETY: each is in range.
    unsafe { written.one_based_mut() }.copy_from(&[3, 3, 3])?;
    assert_eq!(written.permutations()?, [2, 0, 1]);
    refused(Pivots::new(stream, usize::MAX, 2), &["past the limit"])
}

fn endless_lists(case: &mut Case) -> Outcome {
    let (stream, x) = (&case.stream, case.stream.zeros::<f32>(1)?);
    let members = std::iter::repeat_n(x.col_major(1, 1)?, 1 << 52);
    refused(
        PointerBatch::new(stream, members),
        &["PointerBatch::new", "host memory"],
    )?;
    let groups =
        std::iter::repeat_with(|| -> Group<'_, f32> { unreachable!("there is no room for it") });
    refused(Groups::new(stream, groups), &["Groups::new", "host memory"])
}

fn new_pivots(case: &mut Case) -> Outcome {
    let pivots = Pivots::new(&case.stream, 5, 2)?;
    ensure!(pivots.to_vec()? == [0, 1].repeat(5) && pivots.permutations()? == [0, 1].repeat(5));
    let (factors, mut b) = (
        case.stream.upload(&[2.0f32, 0.0, 0.0, 4.0])?,
        case.stream.filled(10, 8.0)?,
    );
    let a = Lu::new(factors.col_major(2, 2)?.repeat(5)?, &pivots);
    case.blas
        .getrs_batched(a, b.col_major_batch_mut(5, 2, 1)?)?;
    ensure!(b.to_vec()? == [4.0, 2.0].repeat(5));
    Ok(())
}

/// `plan` and the call agree, on each side of the limit and on a pinned handle.
fn routes_change_at_32(case: &mut Case) -> Outcome {
    for (routing, n, route) in [
        (Routing::Fastest, 32, Route::Kernel),
        (Routing::Fastest, 33, Route::Cublas),
        (Routing::CublasOnly, 32, Route::Cublas),
    ] {
        case.blas.set_routing(routing);
        let (blas, stream, count) = (&case.blas, &case.stream, 2);
        let took = |work: Work, route| {
            let (planned, taken) = (blas.plan::<f32>(work), blas.last_plan());
            ensure!(
                planned == taken && taken.route == route,
                "{work:?}: planned {planned}, took {taken}"
            );
            Ok(())
        };
        let mut a = stream.upload(&Matrix::identity(n, count).elements::<f32>())?;
        let (mut b, mut info) = (a.try_clone()?, Info::new(stream, count)?);
        let (mut a, mut b) = (
            a.col_major_batch_mut(count, n, n)?,
            b.col_major_batch_mut(count, n, n)?,
        );
        let mut pivots = Pivots::new(stream, count, n)?;

        blas.potrf_batched(a.view_mut().hermitian(Lower), &mut info)?
            .check()?;
        took(Work::PotrfBatched { n, count }, Route::Kernel)?;
        blas.getrf_batched(&mut a, &mut pivots, &mut info)?
            .check()?;
        took(
            Work::GetrfBatched {
                n,
                pivoting: true,
                listed: false,
                count,
            },
            route,
        )?;
        blas.matinv_batched(&a, &mut b, &mut info)?.check()?;
        took(Work::InverseBatched { n, count }, route)?;
        blas.getrs_batched(Lu::new(&a, &pivots), &mut b)?;
        took(Work::SolveBatched { n, sides: n, count }, route)?;
        blas.trsm_batched(
            1.0,
            a.view().block(..2, ..2)?.triangular(Lower),
            b.rows(..2)?,
        )?;
        took(
            Work::SolveBatched {
                n: 2,
                sides: n,
                count,
            },
            route,
        )?;
    }
    Ok(())
}

fn replayed(case: &mut Case) -> Outcome {
    let (blas, stream) = (&case.blas, &case.stream);
    let (mut a, mut inverse, mut info) = (
        stream.zeros::<f64>(2)?,
        stream.zeros(2)?,
        Info::new(stream, 2)?,
    );
    let mut graph = stream.capture(|| {
        let (from, to) = (
            a.col_major_batch(2, 1, 1)?,
            inverse.col_major_batch_mut(2, 1, 1)?,
        );
        blas.matinv_batched(from, to, &mut info)
            .map(cublas::Verdict::defer)
    })?;
    for (values, due) in [([0.0, 4.0], [Some(0), None]), ([2.0, 4.0], [None, None])] {
        a.copy_from(&values)?;
        graph.launch()?;
        ensure!(
            info.to_vec()? == due && inverse.to_vec()?[1] == 0.25,
            "wrong for {values:?}"
        );
    }
    refused(stream.capture(|| info.check()), &["captured"])
}

//! Level 3 apart from gemm, with geam and dgmm.

pub mod problems;

use conformance::prelude::*;
use cublas::{ComplexFloat, Group, Groups, RealFloat};
use problems::{Form, Product, Rank, TriangularProblem, Update, on_side, product, side};

const LARGEST: usize = 150;

pub fn trials(suite: &mut Suite) {
    suite.cases("gemm3m", complexes!(gemm3m));
    suite.cases("gemm3m_batched", &[("c32", gemm3m_batched)]);
    suite.cases("gemm_grouped", reals!(gemm_grouped));
    suite.cases("symm_hemm", floats!(symm));
    suite.cases("syrk_herk", floats!(rank_k));
    suite.cases("syr2k_her2k", floats!(rank_2k));
    suite.cases("syrkx_herkx", floats!(rank_kx));
    suite.cases("trsm", floats!(trsm));
    suite.cases("trmm", floats!(trmm));
    suite.cases("geam", floats!(geam));
    suite.cases("dgmm", floats!(dgmm));
    suite.each_route("mismatched_shapes_are_refused", mismatched_shapes);
    suite.test("blocks_of_one_matrix_factor_it", blocks_of_one_matrix);
    suite.test("groups_can_be_run_again", groups_again);
    suite.each_route("a_refused_group_leaves_the_others_unwritten", refused_group);
}

fn gemm3m<T: TestFloat + ComplexFloat>(case: &mut Case) -> Outcome {
    let mut p = Product::<T>::general(case, case.sizes(["m", "n", "k"], LARGEST))?;
    case.call(|blas| {
        Ok(blas.gemm3m(
            p.alpha.arg(),
            p.a.view(),
            p.b.view(),
            p.beta.arg(),
            p.c.view_mut(),
        )?)
    })?;
    p.expect(&p.a.times(&p.b))
}

/// The operands of a batched product.
fn batches<T: Number>(case: &Case, unread: [bool; 2]) -> Outcome<[Operand<T, 3>; 3]> {
    let [m, n, k, count] = case.sizes(["m", "n", "k", "count"], 40);
    Ok([
        case.batch("a", m, k, count).unread_if(unread[0]).input()?,
        case.batch("b", k, n, count).input()?,
        case.batch("c", m, n, count).unread_if(unread[1]).output()?,
    ])
}

fn gemm3m_batched(case: &mut Case) -> Outcome {
    let (alpha, beta) = (case.scalar::<Complex32>("alpha")?, case.scalar("beta")?);
    let [a, b, mut c] = batches(case, [alpha.is_host_zero(), beta.is_zero()])?;
    case.call(|blas| {
        let (a, b, mut c) = (a.members()?, b.members()?, c.members_mut()?);
        Ok(blas.gemm3m_batched(alpha.arg(), a.view(), b.view(), beta.arg(), c.view_mut())?)
    })?;
    c.expect(&c.updated(&alpha, &a.times(&b), &beta))
}

fn gemm_grouped<T: TestFloat + RealFloat>(case: &mut Case) -> Outcome {
    let mut drawn = Vec::new();
    for _ in 0..case.pick("groups", &[0, 1, 2, 3, 4]) {
        let (alpha, beta) = (case.scalar::<T>("alpha")?, case.scalar::<T>("beta")?);
        drawn.push((
            batches::<T>(case, [alpha.is_zero(), beta.is_zero()])?,
            alpha,
            beta,
        ));
    }
    case.call(|blas| {
        let mut listed = Vec::new();
        for ([a, b, c], alpha, beta) in &mut drawn {
            listed.push((
                alpha.get(),
                a.members()?,
                b.members()?,
                beta.get(),
                c.members_mut()?,
            ));
        }
        let groups = listed.iter_mut();
        let groups = groups.map(|(alpha, a, b, beta, c)| {
            Group::new(*alpha, a.view(), b.view(), *beta, c.view_mut())
        });
        Ok(blas.gemm_grouped(&mut Groups::new(blas.stream(), groups)?)?)
    })?;
    let mut drawn = drawn.iter();
    drawn.try_for_each(|([a, b, c], alpha, beta)| c.expect(&c.updated(alpha, &a.times(b), beta)))
}

fn symm<T: TestFloat>(case: &mut Case) -> Outcome {
    let (side, triangle) = (side(case), case.pick("triangle", &[Lower, Upper]));
    let (mut p, hermitian) = (
        Product::<T>::mirrored(case, side, triangle, LARGEST)?,
        case.flag("hermitian"),
    );
    case.call(|blas| {
        let (alpha, s, b, beta, c) = (
            p.alpha.arg(),
            p.a.view(),
            p.b.view(),
            p.beta.arg(),
            p.c.view_mut(),
        );
        Ok(match hermitian {
            true => on_side!(side, s.hermitian(triangle), b, |a, b| blas
                .hemm(alpha, a, b, beta, c)),
            false => on_side!(side, s.symmetric(triangle), b, |a, b| blas
                .symm(alpha, a, b, beta, c)),
        }?)
    })?;
    p.expect_mirrored(side, triangle, hermitian)
}

pub fn update<T: TestFloat>(
    case: &Case,
    routines: &[Rank],
    sizes: [usize; 2],
) -> Outcome<Update<T>> {
    let mut p = Update::<T>::draw(case, case.pick("routine", routines), sizes)?;
    case.call(|blas| {
        Ok(problems::update!(
            blas,
            p.arg,
            p.a.view(),
            p.b.view(),
            p.c.view_mut()
        )?)
    })?;
    Ok(p)
}

fn rank_k<T: TestFloat>(case: &mut Case) -> Outcome {
    update::<T>(
        case,
        &[Rank::Syrk, Rank::Herk],
        case.sizes(["n", "k"], LARGEST),
    )?
    .expect()
}

fn rank_2k<T: TestFloat>(case: &mut Case) -> Outcome {
    update::<T>(
        case,
        &[Rank::Syr2k, Rank::Her2k],
        case.sizes(["n", "k"], LARGEST),
    )?
    .expect()
}

fn rank_kx<T: TestFloat>(case: &mut Case) -> Outcome {
    update::<T>(
        case,
        &[Rank::Syrkx, Rank::Herkx],
        case.sizes(["n", "k"], LARGEST),
    )?
    .expect()
}

fn triangular<T: TestFloat>(case: &Case, form: Form) -> Outcome {
    let mut p = TriangularProblem::<T>::draw(case, form, 2 * LARGEST)?;
    case.call(|blas| {
        Ok(problems::triangular!(
            blas,
            p.arg,
            p.t.view(),
            p.b.view(),
            p.c.view_mut()
        )?)
    })?;
    p.expect(case)
}

fn trsm<T: TestFloat>(case: &mut Case) -> Outcome {
    triangular::<T>(case, Form::Trsm)
}

fn trmm<T: TestFloat>(case: &mut Case) -> Outcome {
    triangular::<T>(case, case.pick("form", &[Form::Trmm, Form::TrmmInto]))
}

fn geam<T: TestFloat>(case: &mut Case) -> Outcome {
    let ([m, n], in_place) = (case.sizes(["m", "n"], LARGEST), case.flag("in place"));
    let (alpha, beta) = (case.scalar::<T>("alpha")?, case.scalar::<T>("beta")?);
    let matrix = |name, unread| case.matrix(name, m, n).unread_if(unread);
    let a = matrix("a", alpha.is_host_zero()).input::<T>()?;
    let b = matrix("b", beta.is_host_zero()).input::<T>()?;
    let mut c = matrix("c", !in_place || beta.is_zero()).output::<T>()?;
    case.call(|blas| {
        Ok(match in_place {
            true => blas.geam_in_place(alpha.arg(), a.view(), beta.arg(), c.view_mut()),
            false => blas.geam(alpha.arg(), a.view(), beta.arg(), b.view(), c.view_mut()),
        }?)
    })?;
    c.expect(&if in_place { &c } else { &b }.updated(&alpha, &a, &beta))
}

fn dgmm<T: TestFloat>(case: &mut Case) -> Outcome {
    let ([m, n], side, in_place) = (
        case.sizes(["m", "n"], LARGEST),
        side(case),
        case.flag("in place"),
    );
    let order = side.order(m, n).0;
    let (x, b) = (
        case.vector("x", order).input::<T>()?,
        case.matrix("b", m, n).input::<T>()?,
    );
    let mut c = case.matrix("c", m, n).unread_if(!in_place).output::<T>()?;
    case.call(|blas| {
        let (x, c) = (Diagonal(x.view()), c.view_mut());
        Ok(match in_place {
            true => on_side!(side, x, c, |a, b| blas.dgmm_in_place(a, b)),
            false => on_side!(side, x, b.view(), |a, b| blas.dgmm(a, b, c)),
        }?)
    })?;
    let diagonal = x.broadcast([order, order, 1]).masked(Part::band(0, 0));
    c.expect(&product(side, &diagonal, if in_place { &c } else { &b }))
}

fn mismatched_shapes(case: &mut Case) -> Outcome {
    let (wide, square) = (
        case.matrix("wide", 3, 4).input::<f32>()?,
        case.matrix("square", 4, 4).input::<f32>()?,
    );
    let long = case.matrix("long", 4, 5000).input::<f32>()?;
    let mut output = case.matrix("c", 3, 4).output::<f32>()?;
    let (blas, wide, square, mut c) = (&case.blas, wide.view(), square.view(), output.view_mut());
    let (not_square, inner) = (
        ["4 columns", "3 rows"],
        ["`b` has 3 rows", "`a` has 4 columns"],
    );

    refused(
        blas.symm(1.0, wide.symmetric(Lower), square, 0.0, &mut c),
        &not_square,
    )?;
    refused(
        blas.hemm(1.0, square.hermitian(Lower), wide, 0.0, &mut c),
        &inner,
    )?;
    refused(
        blas.syrk(1.0, wide, 0.0, c.view_mut().symmetric(Lower)),
        &not_square,
    )?;
    let block = c.view_mut().cols(..3)?;
    refused(
        blas.herk(1.0, long.view(), 0.0, block.hermitian(Upper)),
        &["herk", "`a` has 4 rows", "`c` has 3 rows"],
    )?;
    let block = c.view_mut().cols(..3)?;
    refused(
        blas.syr2k(1.0, wide, square, 0.0, block.symmetric(Upper)),
        &["`b` has 4 rows", "`a` has 3 rows"],
    )?;
    refused(blas.trsm(1.0, square.triangular(Lower), &mut c), &inner)?;
    refused(blas.trmm(1.0, &mut c, wide.triangular(Lower)), &not_square)?;
    refused(
        blas.trmm_into(1.0, square, square.triangular(Lower), &mut c),
        &["trmm_into", "`c` has 3 rows"],
    )?;
    refused(
        blas.geam(1.0, wide, 1.0, square, &mut c),
        &["`b` has 4 rows", "`c` has 3 rows"],
    )?;
    refused(
        blas.geam_in_place(1.0, wide.t(), 1.0, &mut c),
        &["`a` has 4 rows"],
    )?;
    refused(
        blas.dgmm_in_place(Diagonal(square.diagonal()), &mut c),
        &inner,
    )?;
    let group = Group::new(1.0, wide.as_batch(), wide.as_batch(), 0.0, c.as_batch());
    refused(Groups::new(&case.stream, [group]), &inner)
}

/// One step of a blocked Cholesky factorization, on disjoint blocks of one buffer.
fn blocks_of_one_matrix(case: &mut Case) -> Outcome {
    let mut values = case
        .stream
        .upload(&[2.0, 9.0, 9.0, 2.0, 5.0, 9.0, 6.0, 7.0, 14.0])?;
    let (left, right) = values.row_major_mut(3, 3)?.split_cols(1)?;
    let ((corner, mut panel), rest) = (left.split_rows(1)?, right.rows(1..)?);
    case.blas
        .trsm(1.0f64, &mut panel, corner.view().triangular(Lower).t())?;
    case.blas.syrk(-1.0, &panel, 1.0, rest.symmetric(Lower))?;
    ensure!(values.to_vec()? == [2.0, 9.0, 9.0, 1.0, 4.0, 9.0, 3.0, 4.0, 5.0]);
    Ok(())
}

/// The second group's inputs repeat one element, so they need copies, which no card has room for.
fn refused_group(case: &mut Case) -> Outcome {
    let (blas, stream) = (&case.blas, &case.stream);
    let (x, mut c) = (stream.filled(1, 3.0f32)?, stream.zeros::<f32>(2)?);
    let one = x.col_major_batch(1, 1, 1)?;
    let long = one.broadcast([1, 1 << 40, 1])?;
    let (first, second) = c.col_major_batch_mut(2, 1, 1)?.split_members(1)?;
    let groups = [
        Group::new(1.0, one, one, 0.0, first),
        Group::new(1.0, long, long.t(), 0.0, second),
    ];
    let mut groups = Groups::new(stream, groups)?;
    refused(blas.gemm_grouped(&mut groups), &["device memory"])?;
    refused(
        blas.gemm_grouped_ex(cublas::compute::F32, &mut groups),
        &["device memory"],
    )?;
    drop(groups);
    ensure!(c.to_vec()? == [0.0; 2]);
    Ok(())
}

fn groups_again(case: &mut Case) -> Outcome {
    let (x, other) = (
        case.stream.upload(&[1.0f32, 2.0, 3.0])?,
        case.stream.device().stream()?,
    );
    let (mut inner, mut squares) = (other.zeros::<f32>(1)?, case.stream.zeros::<f32>(3)?);
    let (column, each) = (x.col_major_batch(1, 3, 1)?, x.col_major_batch(3, 1, 1)?);
    let groups = [
        Group::new(
            1.0,
            column.t(),
            column,
            1.0,
            inner.col_major_batch_mut(1, 1, 1)?,
        ),
        Group::new(-1.0, each, each, 1.0, squares.col_major_batch_mut(3, 1, 1)?),
    ];
    let mut groups = Groups::new(&other, groups)?;
    (0..3).try_for_each(|_| case.blas.gemm_grouped(&mut groups))?;
    drop(groups);
    ensure!(inner.to_vec()? == [42.0] && squares.to_vec()? == [-3.0, -12.0, -27.0]);
    Ok(())
}

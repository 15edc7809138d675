//! Level 3 on host arrays, through `linalg`'s pipeline of tiles.

use std::sync::{LazyLock, Mutex};

use conformance::prelude::*;
use cublas::{HostVecMut, HostVecRef, Side};
use linalg::{Auto, Choice, Engine};

use crate::hosted;
use crate::level3::problems::{Form, Rank, TriangularProblem, Update};

/// Tiles are 64 or 128 square under the least budget, so every side has several, the last ragged.
const SIDES: std::ops::Range<usize> = 130..330;
const LARGEST: usize = SIDES.end - SIDES.start;
const MIB: usize = 1 << 20;

trait Element: TestFloat + linalg::Number {}

impl<T: TestFloat + linalg::Number> Element for T {}

pub fn trials(suite: &mut Suite) {
    suite.cases("products", floats!(products));
    suite.cases("updates", floats!(updates));
    suite.cases("triangular", floats!(triangular));
    suite.test("thin_operands_get_long_tiles", thin_operands);
    suite.alone("the_budget_holds", the_budget_holds);
}

/// Runs `call` under a budget that holds a few tiles, or nearly all of them.
fn tiled(case: &Case, call: impl FnOnce(&Auto) -> cublas::Result<()>) -> Outcome {
    static IDLE: LazyLock<Mutex<Vec<Auto>>> = LazyLock::new(Mutex::default);
    let idle = IDLE.lock().unwrap().pop();
    let mut engine = idle.map_or_else(|| Auto::with_choice(Choice::Gpu), Ok)?;
    engine.set_memory_budget(case.pick("budget", &[MIB, MIB, 3 * MIB]))?;
    call(&engine)?;
    IDLE.lock().unwrap().push(engine);
    Ok(())
}

fn products<T: Element>(case: &mut Case) -> Outcome {
    case.add_to_sizes(SIDES.start);
    let routines = ["gemm", "symm", "hemm"];
    hosted::product::<T>(case, &routines, LARGEST, |drawn, (alpha, a, b, beta, c)| {
        let (s, h) = (a.symmetric(drawn.triangle), a.hermitian(drawn.triangle));
        tiled(case, |engine| match (drawn.routine, drawn.side) {
            ("gemm", _) => engine.gemm(alpha, a, b, beta, c),
            ("symm", Side::Left) => engine.symm(alpha, s, b, beta, c),
            ("symm", Side::Right) => engine.symm(alpha, s.t(), b.t(), beta, c.t()),
            (_, Side::Left) => engine.hemm(alpha, h, b, beta, c),
            (_, Side::Right) => engine.hemm(alpha, h.t(), b.t(), beta, c.t()),
        })
    })
}

fn updates<T: Element>(case: &mut Case) -> Outcome {
    case.add_to_sizes(SIDES.start);
    let routine = case.pick(
        "routine",
        &[Rank::Syrk, Rank::Herk, Rank::Syr2k, Rank::Her2k],
    );
    let mut p = Update::<T>::draw(case, routine, case.sizes(["n", "k"], LARGEST))?;
    let (a, b) = (p.a.on_host()?, p.b.on_host()?);
    let (a, b, triangle) = (a.view(), b.view(), p.triangle);
    let [alpha, beta] = p.scalars.each_ref().map(|scalar| scalar.get());
    let [real_alpha, real_beta] = p.reals.each_ref().map(|scalar| scalar.get());
    p.c.write_on_host(|c| {
        tiled(case, |engine| match routine {
            Rank::Syrk => engine.syrk(alpha, a, beta, c.symmetric(triangle)),
            Rank::Herk => engine.herk(real_alpha, a, real_beta, c.hermitian(triangle)),
            Rank::Syr2k => engine.syr2k(alpha, a, b, beta, c.symmetric(triangle)),
            _ => engine.her2k(alpha, a, b, real_beta, c.hermitian(triangle)),
        })
    })?;
    p.expect()
}

fn triangular<T: Element>(case: &mut Case) -> Outcome {
    case.add_to_sizes(SIDES.start);
    let form = case.pick("form", &[Form::Trsm, Form::Trmm]);
    let mut p = TriangularProblem::<T>::draw(case, form, LARGEST)?;
    let t = p.t.on_host()?;
    let t = p.shape.of(t.view());
    p.c.write_on_host(|b| {
        let (t, b) = match p.side {
            Side::Left => (t, b),
            Side::Right => (t.t(), b.t()),
        };
        tiled(case, |engine| match form {
            Form::Trsm => engine.trsm(p.alpha.get(), t, b),
            _ => engine.trmm(p.alpha.get(), t, b),
        })
    })?;
    p.expect(case)
}

/// A·B where Aᵢₖ = 1 + i mod 3 and Bₖⱼ = 1 + j mod 5, whose every entry is exact and known.
fn multiply_patterns(engine: &Auto, [m, n, k]: [usize; 3]) -> cublas::Result<bool> {
    let (row, col) = (|i| (1 + i % 3) as f64, |j| (1 + j % 5) as f64);
    let a: Vec<_> = (0..m * k).map(|at| row(at % m)).collect();
    let b: Vec<_> = (0..k * n).map(|at| col(at / k)).collect();
    let mut c = vec![f64::NAN; m * n];
    let (a, b) = (
        HostVecRef::from(&a).col_major(m, k)?,
        HostVecRef::from(&b).col_major(k, n)?,
    );
    engine.gemm(1.0, a, b, 0.0, HostVecMut::from(&mut c).col_major(m, n)?)?;
    Ok((0..m * n).all(|at| c[at] == k as f64 * row(at % m) * col(at / m)))
}

fn thin_operands(_: &mut Case) -> Outcome {
    let mut engine = Auto::with_choice(Choice::Gpu)?;
    refused(engine.set_memory_budget(1000), &["bytes", "1000"])?;
    engine.set_memory_budget(MIB)?;
    for sizes in [
        [50_001, 3, 2],
        [2, 50_001, 3],
        [3, 2, 50_001],
        [300, 300, 0],
    ] {
        ensure!(multiply_patterns(&engine, sizes)?, "wrong for {sizes:?}");
    }
    Ok(())
}

fn the_budget_holds(case: &mut Case) -> Outcome {
    /// The pool takes memory from the card in steps of this size.
    const STEP: usize = 32 * MIB;
    let (n, budget) = (if sanitizing() { 700 } else { 3000 }, 32 * MIB);
    let (device, mut engine) = (case.stream.device(), Auto::with_choice(Choice::Gpu)?);
    engine.set_memory_budget(budget)?;
    device.trim()?;
    let before = device.memory_use()?.in_pool;
    ensure!(multiply_patterns(&engine, [n; 3])?);
    // The pool keeps the most that it ever held.
    let grown = device.memory_use()?.in_pool.saturating_sub(before);
    ensure!(grown <= budget + STEP, "took {grown} bytes");
    Ok(())
}

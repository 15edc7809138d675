//! Givens rotations, plain and modified.

use conformance::prelude::*;
use cublas::{RealFloat, RotmParam, Route, Work};
use vec_kernels::level1 as kernels;

use super::{Entry, bound, launched};

pub fn trials(suite: &mut Suite) {
    suite.cases("rot", entries!(rot));
    suite.cases("rot_real", floats!(rot_real));
    suite.cases("rotg", entries!(rotg));
    suite.cases("rotm", for_types!(rotm: f32, f64, f16, bf16));
    suite.cases("rotmg", for_types!(rotmg: f32, f64, f16, bf16));
    suite.each_route("rotmg_with_wild_weights", wild_weights);
}

/// Checks that (x, y) became H·(x, y).
fn expect_turned<T: Entry>(x: &Operand<T, 1>, y: &Operand<T, 1>, h: [[Exact; 2]; 2]) -> Outcome {
    let row = |[left, right]: [Exact; 2]| x.scaled(&left).plus(&y.scaled(&right));
    x.expect_within(bound::<T>(), &row(h[0]))?;
    y.expect_within(bound::<T>(), &row(h[1]))
}

fn vectors<T: Number>(case: &Case) -> Outcome<[Operand<T, 1>; 2]> {
    let n = case.size("n", 3000);
    Ok([case.vector("x", n).output()?, case.vector("y", n).output()?])
}

fn rot<T: Entry>(case: &mut Case) -> Outcome {
    let ([mut x, mut y], launched) = (vectors::<T>(case)?, launched::<T>(case));
    let (c, s) = (case.scalar::<T::Magnitude>("c")?, case.scalar::<T>("s")?);
    case.call(|blas| match (launched, x.view_mut(), y.view_mut()) {
        (true, x, y) => Ok(kernels::rot(blas.stream(), x, y, c.arg(), s.arg())?),
        (false, x, y) => Ok(blas.rot(x, y, c.arg(), s.arg())?),
    })?;
    expect_turned(&x, &y, [[*c, *s], [-s.conj(), *c]])
}

fn rot_real<T: TestFloat>(case: &mut Case) -> Outcome {
    let ([mut x, mut y], launched) = (vectors::<T>(case)?, launched::<T>(case));
    let (c, s) = (case.scalar::<T::Real>("c")?, case.scalar::<T::Real>("s")?);
    case.call(|blas| match (launched, x.view_mut(), y.view_mut()) {
        (true, x, y) => Ok(kernels::rot(blas.stream(), x, y, c.arg(), s.arg())?),
        (false, x, y) => Ok(blas.rot_real(x, y, c.arg(), s.arg())?),
    })?;
    expect_turned(&x, &y, [[*c, *s], [-*s, *c]])
}

fn exact(value: impl Number) -> Exact {
    value.widened().into()
}

fn agree<T: Number>(case: &Case, name: &str, found: Exact, due: Exact) -> Outcome {
    let [found, due] = [found, due].map(|value| Matrix::filled([1; 3], value));
    case.agree::<T>(name, &found, &due)
}

/// A scalar on the device that a routine overwrites.
fn slot<T: Number>(case: &Case, name: &'static str, value: T) -> Outcome<Operand<T, 0>> {
    case.slot(name).filled(exact(value)).output()
}

fn read<T: Number>(slot: &Operand<T, 0>) -> Outcome<Exact> {
    Ok(slot.read()?.at([0; 3]))
}

fn rotg<T: Entry>(case: &mut Case) -> Outcome {
    let (a, b) = (case.scalar::<T>("a")?, case.scalar::<T>("b")?);
    let [c, s, r] = if case.flag("on the host") {
        let turn = case.blas.rotg(a.get(), b.get())?;
        [exact(turn.c), exact(turn.s), exact(turn.r)]
    } else {
        let (mut r, mut z) = (slot(case, "r", a.get())?, slot(case, "z", b.get())?);
        let (mut c, mut s) = (case.slot("c").output()?, case.slot("s").output()?);
        case.call(|blas| {
            Ok(blas.rotg_into(r.view_mut(), z.view_mut(), c.view_mut(), s.view_mut())?)
        })?;
        z.read()?;
        [read(&c)?, read(&s)?, read(&r)?]
    };
    agree::<T>(case, "c² + |s|²", c * c + s * s.conj(), 1.0.into())?;
    agree::<T>(case, "r", c * *a + s * *b, r)?;
    agree::<T>(case, "what is zeroed", c * *b - s.conj() * *a, 0.0.into())
}

/// The matrix that BLAS's five numbers stand for.
fn matrix([flag, h11, h21, h12, h22]: [Exact; 5]) -> Outcome<[[Exact; 2]; 2]> {
    let [zero, one] = [0.0, 1.0].map(Exact::from);
    Ok(match flag.value().re {
        -2.0 => [[one, zero], [zero, one]],
        -1.0 => [[h11, h12], [h21, h22]],
        0.0 => [[one, h12], [h21, one]],
        1.0 => [[h11, one], [-one, h22]],
        flag => bail!("{flag} is no flag"),
    })
}

fn rotm<T: Entry<Magnitude = T>>(case: &mut Case) -> Outcome {
    let [mut x, mut y] = vectors::<T>(case)?;
    let mut five: [T; 5] = case
        .random::<T>([5, 1, 1])
        .elements()
        .try_into()
        .expect("five");
    five[0] = T::nearest(case.pick("flag", &[-2.0, -1.0, 0.0, 1.0]));
    let values = Matrix::from_values([5, 1, 1], five.map(exact));
    let on_device = case.vector("param", 5).values(&values).input::<T>()?;
    let param = match case.flag("on the host") {
        true => RotmParam::from(five),
        false => on_device.view().into(),
    };
    case.call(|blas| Ok(blas.rotm(x.view_mut(), y.view_mut(), param)?))?;
    expect_turned(&x, &y, matrix(five.map(exact))?)
}

fn rotmg<T: Entry<Magnitude = T, Compute: RealFloat>>(case: &mut Case) -> Outcome {
    // A weight this small has to be rescaled, and is out of `f16`'s range.
    let least = if T::FORMAT.name == "f16" { 0.125 } else { 1e-9 };
    let weights = [least, 0.3, 1.0, 7.0, 1.0 / least];
    let [d1, d2] = ["d1", "d2"].map(|name| T::nearest(case.pick(name, &weights)));
    let x1 = T::nearest(case.pick("x1", &[-3.0, 0.0, 0.7, 1.0]));
    let y1 = case.scalar_of("y1", T::nearest(case.pick("y", &[-0.4, 0.0, 2.0])))?;
    let (new, five) = if case.flag("on the host") {
        let turn = case.blas.rotmg(d1, d2, x1, y1.get())?;
        (
            [turn.d1, turn.d2, turn.x1].map(exact),
            turn.param.map(exact),
        )
    } else {
        let mut slots = [
            slot(case, "d1", d1)?,
            slot(case, "d2", d2)?,
            slot(case, "x1", x1)?,
        ];
        let mut param = case.vector("param", 5).output::<T>()?;
        let mut call = |blas: &Handle| {
            let [d1, d2, x1] = slots.each_mut().map(Operand::view_mut);
            Ok(blas.rotmg_into(d1, d2, x1, y1.arg(), param.view_mut())?)
        };
        match case.blas.plan::<T>(Work::Rotmg).route {
            Route::Kernel => case.call(call)?,
            _ => call(&case.blas)?,
        }
        let param = param.read()?;
        let new = [read(&slots[0])?, read(&slots[1])?, read(&slots[2])?];
        (new, [0, 1, 2, 3, 4].map(|i| param.at([i, 0, 0])))
    };
    let ([top, bottom], [d1, d2, x1]) = (matrix(five)?, [d1, d2, x1].map(exact));
    agree::<T>(case, "x1", top[0] * x1 + top[1] * *y1, new[2])?;
    agree::<T>(
        case,
        "what is zeroed",
        bottom[0] * x1 + bottom[1] * *y1,
        0.0.into(),
    )?;
    // Hᵀ·D′·H = D, which makes the scaled rotation orthogonal.
    for (j, old) in [d1, d2].into_iter().enumerate() {
        let weight = new[0] * top[j] * top[j] + new[1] * bottom[j] * bottom[j];
        agree::<T>(case, "a weight", weight, old)?;
    }
    Ok(())
}

/// `all` is d1, d2, x1 and the five numbers of H.
fn rotmg_in_place(blas: &Handle, all: &mut Buffer<f32>, y1: f32) -> cublas::Result<()> {
    let (d1, rest) = all.view_mut().split_at(1)?;
    let (d2, rest) = rest.split_at(1)?;
    let (x1, param) = rest.split_at(1)?;
    blas.rotmg_into(d1.at(0)?, d2.at(0)?, x1.at(0)?, y1, param)
}

fn wild_weights(case: &mut Case) -> Outcome {
    let (blas, stream) = (&case.blas, &case.stream);
    let stored = |[d1, d2, x1, _]: [f32; 4]| [d1, d2, x1, 0.0, 0.0, 0.0, 0.0, 0.0];
    let mut all = stream.zeros(8)?;
    for given @ [d1, d2, x1, y1] in [
        [-1.0, 1.0, 4.0, 3.0],
        [1.0, -1.0, 4.0, 2.0],
        [1.0, -1.0, 2.0, 4.0],
        [0.0, 2.0, 1.0, 1.0],
    ] {
        let turn = blas.rotmg(d1, d2, x1, y1)?;
        let due = [&[turn.d1, turn.d2, turn.x1][..], &turn.param].concat();
        all.copy_from(&stored(given))?;
        rotmg_in_place(blas, &mut all, y1)?;
        assert_eq!(all.to_vec()?, due, "{given:?}");
    }
    let is_ours = blas.last_plan().route == Route::Kernel;
    if !is_ours {
        // This shows that the route goes through the host, before it gets what would hang the card.
        let captured = stream.capture(|| rotmg_in_place(blas, &mut all, 1.0));
        refused(captured, &["on the host", "can't be captured"])?;
    }
    for given in [[f32::INFINITY, 1.0, 1.0, 1.0], [3e38, -2.9e38, 1e-9, 1e-9]] {
        all.copy_from(&stored(given))?;
        let result = rotmg_in_place(blas, &mut all, given[3]);
        if is_ours {
            result?;
            assert!(all.to_vec()?[0].is_infinite());
        } else {
            refused(result, &["rotmg_into", "`d"])?;
            assert_eq!(all.to_vec()?, stored(given));
        }
    }
    Ok(())
}

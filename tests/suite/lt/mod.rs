//! cublasLt's plans, and its transform.

mod plans;

use conformance::prelude::*;
use conformance::{Draft, Test};
use cublas::lt::{self, Activated, Convertible, Fp8, Fuses, Matmul, ReluMask};
use cublas::{F8E4M3, F8E5M2};

pub fn trials(suite: &mut Suite) {
    let plain: &[(&str, Test)] = &[
        ("f16_to_f32", plain::<f16, f32>),
        ("bf16", plain::<bf16, bf16>),
        ("f32", plain::<f32, f32>),
        ("c32", plain::<Complex32, Complex32>),
        ("c64", plain::<Complex64, Complex64>),
        ("i8_to_i32", plain::<i8, i32>),
        ("i8_to_f32", plain::<i8, f32>),
    ];
    suite.cases("plain", plain);
    suite.cases("forward", for_types!(forward: f16, bf16, f32, f64));
    suite.cases("backward", for_types!(backward: f16, bf16, f32, f64));
    suite.cases("sums", for_types!(sums: bf16, f32));
    let fp8: &[(&str, Test)] = &[
        ("e4m3_to_bf16", fp8::<F8E4M3, F8E4M3, bf16>),
        ("e5m2_by_e4m3_to_f16", fp8::<F8E5M2, F8E4M3, f16>),
        ("e4m3_by_e5m2_to_f32", fp8::<F8E4M3, F8E5M2, f32>),
        ("to_e4m3", fp8_output::<F8E4M3, F8E4M3>),
        ("to_e5m2", fp8_output::<F8E5M2, F8E5M2>),
    ];
    suite.cases("fp8", fp8);
    let transforms: &[(&str, Test)] = &[
        ("f32_to_bf16", transform::<f32, bf16>),
        ("f16_to_f32", transform::<f16, f32>),
        ("f32_to_f16", transform::<f32, f16>),
        ("bf16_to_f32", transform::<bf16, f32>),
        ("f32", transform::<f32, f32>),
        ("f16", transform::<f16, f16>),
        ("bf16", transform::<bf16, bf16>),
    ];
    suite.cases("transform", transforms);
    suite.test("i8_is_rounded_and_saturates", i8_output);
    plans::trials(suite);
}

/// The sizes of a case.
#[derive(Clone, Copy)]
struct Shape<'a> {
    case: &'a Case,
    m: usize,
    n: usize,
    k: usize,
    count: usize,
}

impl<'a> Shape<'a> {
    fn draw(case: &'a Case) -> Self {
        let [m, n, k] = case.sizes(["m", "n", "k"], 144);
        let count = case.pick("count", &[1, 1, 1, 1, 0, 2, 3]);
        Self {
            case,
            m,
            n,
            k,
            count,
        }
    }

    fn each(self, name: &'static str, rows: usize, cols: usize) -> Draft<'a, 3> {
        self.case
            .batch(name, rows, cols, self.count)
            .spacings(Spacing::STRIDED)
    }

    /// An input, which all members may share.
    fn input(self, name: &'static str, rows: usize, cols: usize) -> Draft<'a, 3> {
        let count = self
            .case
            .pick(&format!("members of {name}"), &[self.count, self.count, 1]);
        Self { count, ..self }.each(name, rows, cols)
    }

    fn factors<A: Number, B: Number>(self) -> Outcome<(Operand<A, 3>, Operand<B, 3>)> {
        Ok((
            self.input("a", self.m, self.k).input()?,
            self.input("b", self.k, self.n).input()?,
        ))
    }

    fn result<T: Number>(self, name: &'static str) -> Outcome<Operand<T, 3>> {
        self.each(name, self.m, self.n).unread_if(true).output()
    }

    fn product(self, a: &Matrix, b: &Matrix) -> Matrix {
        let Self { m, n, k, count, .. } = self;
        a.broadcast([m, k, count])
            .times(&b.broadcast([k, n, count]))
    }

    fn all(self, matrix: &Matrix) -> Matrix {
        matrix.broadcast([self.m, self.n, self.count])
    }
}

fn column_sums(matrix: &Matrix) -> Matrix {
    let [rows, _, count] = matrix.shape();
    Matrix::filled([1, rows, count], 1.0).times(matrix)
}

/// A function with a slope of about 1 at most, so that an error in its argument carries over.
fn through(matrix: &Matrix, function: fn(f64) -> f64) -> Matrix {
    matrix.map(move |x| Exact::from(function(x.value().re)).with_magnitude(x.magnitude()))
}

fn relu(x: f64) -> f64 {
    x.max(0.0)
}

fn gelu(x: f64) -> f64 {
    x / 2.0 * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn gelu_slope(x: f64) -> f64 {
    let root = std::f64::consts::FRAC_2_PI.sqrt();
    let tanh = (root * (x + 0.044715 * x.powi(3))).tanh();
    (1.0 + tanh) / 2.0 + x / 2.0 * (1.0 - tanh * tanh) * root * (1.0 + 3.0 * 0.044715 * x * x)
}

/// The card's tanh is good to 2⁻¹¹, and the bound allows 16 times its epsilon.
fn with_tanh<T: Number>() -> Bound {
    Bound::ComputedWith(T::FORMAT.epsilon.max(1.0 / 32_768.0))
}

/// Hopper's tensor cores keep FP8 sums to 14 bits.
const FP8_SUMS: Bound = Bound::ComputedWith(1.0 / 8192.0);

fn plain<A: Number, D: Number>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<A, A, D, Scalar: Number, Addend = D>,
{
    let shape @ Shape { m, n, k, .. } = Shape::draw(case);
    let (alpha, beta) = (case.scalar("alpha")?, case.scalar("beta")?);
    let a = shape
        .input("a", m, k)
        .unread_if(alpha.is_host_zero())
        .input::<A>()?;
    let b = shape.input("b", k, n).input::<A>()?;
    let addend = case.pick("addend", &["none", "c", "d"]);
    let c = shape
        .input("c", m, n)
        .unread_if(beta.is_zero())
        .input::<D>()?;
    let mut d = shape
        .each("d", m, n)
        .unread_if(addend != "d" || beta.is_zero())
        .output::<D>()?;
    case.call(|blas| {
        let matmul = Matmul::new(a.view(), b.view(), d.view_mut()).alpha(alpha.arg());
        Ok(blas.matmul(match addend {
            "c" => matmul.plus(beta.arg(), c.view()),
            "d" => matmul.accumulate(beta.arg()),
            _ => matmul,
        })?)
    })?;
    let product = shape.product(&a, &b);
    let due = match addend {
        "c" => shape.all(&c).updated(&alpha, &product, &beta),
        "d" => d.updated(&alpha, &product, &beta),
        _ => product.scaled(&alpha),
    };
    d.expect_within(
        Bound::ComputedWith(D::FORMAT.epsilon.min(f32::EPSILON.into())),
        &due,
    )
}

fn forward<T: Number + Activated>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<T, T, T, Scalar: Number, Addend = T, Bias = T>,
{
    let shape @ Shape { m, n, count, .. } = Shape::draw(case);
    let ((a, b), beta) = (shape.factors::<T, T>()?, case.scalar("beta")?);
    let (bias, c) = (
        shape.input("bias", 1, n).input::<T>()?,
        shape.input("c", m, n).input::<T>()?,
    );
    let (mut d, mut input) = (shape.result::<T>("d")?, shape.result::<T>("input")?);
    let mut mask = ReluMask::batched(&case.stream, count, m, n)?;
    let biased = case.pick("biased", &[true, true, false]);
    let activation = case.pick(
        "activation",
        &["none", "relu", "gelu", "relu saving", "gelu saving"],
    );
    case.call(|blas| {
        let matmul = Matmul::new(a.view(), b.view(), d.view_mut()).plus(beta.arg(), c.view());
        let matmul = if biased {
            matmul.bias(bias.view())
        } else {
            matmul
        };
        Ok(blas.matmul(match activation {
            "relu" => matmul.relu(),
            "gelu" => matmul.gelu(),
            "relu saving" => matmul.relu_saving(&mut mask),
            "gelu saving" => matmul.gelu_saving(input.view_mut()),
            _ => matmul,
        })?)
    })?;
    let z = shape.product(&a, &b).plus(&shape.all(&c).scaled(&beta));
    let z = if biased { z.plus(&shape.all(&bias)) } else { z };
    match activation {
        "gelu saving" => input.expect(&z)?,
        "relu saving" => check_mask(&mask, &d.read()?, T::FORMAT.epsilon, &z)?,
        _ => {}
    }
    match &activation[..4] {
        "relu" => d.expect(&through(&z, relu)),
        "gelu" => d.expect_within(with_tanh::<T>(), &through(&z, gelu)),
        _ => d.expect(&z),
    }
}

/// A bit is set where `output` is positive, and clear where `input` is negative beyond rounding.
fn check_mask(mask: &ReluMask, output: &Matrix, epsilon: f64, input: &Matrix) -> Outcome {
    let (bits, [rows, cols, count]) = (mask.to_vec()?, output.shape());
    ensure!(bits.len() == rows * cols * count);
    let bytes = mask.bytes()?.to_vec()?;
    for (at, bit) in bits.into_iter().enumerate() {
        let index = [at / cols % rows, at % cols, at / cols / rows];
        let [i, j, member] = index;
        let byte = bytes[i + j / 8 * rows + member * bytes.len() / count];
        ensure!(
            bit == (byte >> (j % 8) & 1 == 1),
            "its bytes differ at {index:?}"
        );
        if bit != (output.at(index).value().re > 0.0) {
            let z = input.at(index);
            ensure!(
                bit && z.value().re >= -epsilon * z.magnitude(),
                "the bit at {index:?} is {bit} for {z:?}"
            );
        }
    }
    Ok(())
}

fn backward<T: Number + Activated>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<T, T, T, Addend = T, Bias = T>,
{
    let shape @ Shape { m, n, count, .. } = Shape::draw(case);
    let ((a, b), input) = (
        shape.factors::<T, T>()?,
        shape.each("input", m, n).input::<T>()?,
    );
    let mut d = shape.result::<T>("d")?;
    let mut sums = shape.each("sums", 1, n).unread_if(true).output::<T>()?;
    let (is_gelu, summed) = (case.flag("gelu"), case.flag("summed"));

    let mut mask = ReluMask::batched(&case.stream, count, m, n)?;
    let identity = case
        .matrix("identity", n, n)
        .values(&Matrix::identity(n, 1))
        .input::<T>()?;
    let mut passed = case.stream.alloc::<T>(count * m * n)?;
    let forward = Matmul::new(
        input.view(),
        identity.view(),
        passed.row_major_batch_mut(count, m, n)?,
    );
    case.blas.matmul(forward.relu_saving(&mut mask))?;

    case.call(|blas| {
        let matmul = Matmul::new(a.view(), b.view(), d.view_mut());
        let matmul = if is_gelu {
            matmul.gelu_gradient(input.view())
        } else {
            matmul.relu_gradient(&mask)
        };
        Ok(blas.matmul(if summed {
            matmul.bias_gradient(sums.view_mut())
        } else {
            matmul
        })?)
    })?;
    let (slope, bound): (fn(f64) -> f64, _) = match is_gelu {
        true => (gelu_slope, with_tanh::<T>()),
        false => (|x| f64::from(x > 0.0), Bound::Netlib),
    };
    let due = shape.product(&a, &b).zip(&input, move |gradient, x| {
        (gradient * slope(x.value().re).into()).with_magnitude(gradient.magnitude())
    });
    let due = due.stored();
    if summed {
        sums.expect_within(bound, &column_sums(&due))?;
    }
    d.expect_within(bound, &due)
}

fn sums<T: Number + Activated>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<T, T, T, Bias = T>,
{
    let drawn = Shape::draw(case);
    let shape @ Shape { m, n, k, count, .. } = Shape {
        m: drawn.m.max(1),
        n: drawn.n.max(1),
        ..drawn
    };
    let ((a, b), mut d, of_a) = (
        shape.factors::<T, T>()?,
        shape.result::<T>("d")?,
        case.flag("of a"),
    );
    let mut sums = shape
        .each("sums", 1, if of_a { m } else { n })
        .unread_if(true)
        .output::<T>()?;
    case.call(|blas| {
        let matmul = Matmul::new(a.view(), b.view(), d.view_mut());
        Ok(blas.matmul(match of_a {
            true => matmul.row_sums_of_a(sums.view_mut()),
            false => matmul.col_sums_of_b(sums.view_mut()),
        })?)
    })?;
    let summed = if of_a {
        a.t().broadcast([k, m, count])
    } else {
        b.broadcast([k, n, count])
    };
    sums.expect(&column_sums(&summed))?;
    d.expect(&shape.product(&a, &b))
}

fn fp8<A: Number + Fp8, B: Number + Fp8, D: Number + Activated>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<A, B, D, Scalar = f32, Bias: Number>,
{
    let shape = Shape::draw(case);
    let ((a, b), mut d) = (shape.factors::<A, B>()?, shape.result::<D>("d")?);
    let (a_scale, b_scale) = (
        case.scalar_of("a scale", 0.75f32)?,
        case.scalar_of("b scale", 3.0f32)?,
    );
    let bias = shape
        .input("bias", 1, shape.n)
        .input::<<lt::Exact as Fuses<A, B, D>>::Bias>()?;
    let (fused, fast) = (case.flag("fused"), case.flag("fast accumulation"));
    case.call(|blas| {
        let matmul =
            Matmul::new(a.view(), b.view(), d.view_mut()).scales(a_scale.arg(), b_scale.arg());
        let matmul = if fast {
            matmul.fast_accumulation()
        } else {
            matmul
        };
        Ok(blas.matmul(if fused {
            matmul.bias(bias.view()).relu()
        } else {
            matmul
        })?)
    })?;
    let z = shape.product(&a, &b).scaled(&(*a_scale * *b_scale));
    let due = if fused {
        through(&z.plus(&shape.all(&bias)), relu)
    } else {
        z
    };
    d.expect_within(FP8_SUMS, &due)
}

fn fp8_output<A: Number + Fp8, D: Number + Fp8 + Activated>(case: &mut Case) -> Outcome
where
    lt::Exact: Fuses<A, F8E4M3, D, Scalar = f32, Addend = bf16>,
{
    let shape = Shape::draw(case);
    let ((a, b), mut d) = (shape.factors::<A, F8E4M3>()?, shape.result::<D>("d")?);
    let (alpha, scale) = (
        case.scalar_of("alpha", 0.5f32)?,
        case.scalar_of("scale", 4.0f32)?,
    );
    let (c, added) = (
        shape.input("c", shape.m, shape.n).input::<bf16>()?,
        case.flag("added"),
    );
    let mut amax = case.slot("amax").filled(1000.0).output::<f32>()?;
    case.call(|blas| {
        let matmul = Matmul::new(a.view(), b.view(), d.view_mut()).alpha(alpha.arg());
        let matmul = if added {
            matmul.plus(1.0, c.view())
        } else {
            matmul
        };
        Ok(blas.matmul(matmul.output_scale(scale.arg()).amax(amax.view_mut()))?)
    })?;
    let z = shape.product(&a, &b).scaled(&alpha);
    let z = if added { z.plus(&shape.all(&c)) } else { z }.stored();
    let largest = |size: fn(Exact) -> f64| z.entries().map(size).fold(0.0, f64::max);
    let due =
        Exact::from(largest(|x| x.value().re.abs())).with_magnitude(largest(Exact::magnitude));
    amax.expect_within(FP8_SUMS, &Matrix::filled([1, 1, 1], due))?;
    d.expect_within(FP8_SUMS, &z.scaled(&scale))
}

fn transform<A: Number + Convertible<B>, B: Number>(case: &mut Case) -> Outcome {
    let ([m, n], alpha) = (case.sizes(["m", "n"], 200), case.scalar::<f32>("alpha")?);
    let a = case.matrix("a", m, n).input::<A>()?;
    let mut b = case.matrix("b", m, n).unread_if(true).output::<B>()?;
    case.call(|blas| Ok(blas.transform(alpha.arg(), a.view(), b.view_mut())?))?;
    let rounded = a.map(|x| B::nearest(x.value()).widened().into());
    b.expect_within(Bound::Ulps(0.501), &rounded.scaled(&alpha))
}

fn i8_output(case: &mut Case) -> Outcome {
    let (stream, blas) = (&case.stream, &case.blas);
    let (x, w) = (stream.upload(&[10i8])?, stream.upload(&[1i8, 100, -100])?);
    let (bias, mut y) = (stream.upload(&[0.7f32, 0.0, 0.0])?, stream.zeros::<i8>(3)?);
    blas.matmul(Matmul::new(&x, &w, &mut y).alpha(0.5).bias(&bias))?;
    ensure!(y.to_vec()? == [6, 127, -128], "{:?}", y.to_vec()?);
    Ok(())
}

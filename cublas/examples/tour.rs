//! The README's example: a product, a result that stays on the device, and a fused expression.

use cublas::prelude::*;

#[rustfmt::skip]
fn main() -> cublas::Result<()> {
    let stream = Device::open(0)?.stream()?;
    let blas = Handle::new(&stream)?;

    let a = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    let b = stream.upload(&[5.0f32, 6.0, 7.0, 8.0])?;
    let mut c = stream.zeros::<f32>(4)?;

    // Views carry shapes and strides, so there is no m, n, k, lda or trans.
    blas.gemm(1.0, a.row_major(2, 2)?, b.row_major(2, 2)?, 0.0, c.row_major_mut(2, 2)?)?;
    assert_eq!(c.to_vec()?, [19.0, 22.0, 43.0, 50.0]);

    let mut rho = stream.scalar(0.0f32)?;
    blas.dot_into(&a, &b, &mut rho)?; // the result stays on the device
    blas.axpy(&rho, &a, &mut c)?;

    vec::eval((-expr(&a) * &a).exp() * expr(&b).sin(), &mut c)?; // one fused kernel
    println!("{}", blas.nrm2(&c)?);
    Ok(())
}

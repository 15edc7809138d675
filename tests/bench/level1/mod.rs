//! Level 1: the same calls at full bandwidth, back to back, and pinned to cuBLAS.

use conformance::bench::prelude::*;

mod calls;
mod vendor;

use calls::Shape;
pub use vendor::rows as vendor;

/// Vectors far larger than the cache.
pub fn bandwidth(bench: &mut Bench) {
    bench.each(floats!(long));
}

/// Reductions of up to 2^16 elements, to the device and to the host, and rotmg.
pub fn latency(bench: &mut Bench) {
    bench.each(floats!(short));
    rotmg(bench);
}

/// With a second entry of 0, calling it again changes nothing.
fn rotmg(bench: &mut Bench) {
    let shape = Shape::new(1).back_to_back();
    shape.row::<f64>(bench, "rotmg_into", 0, &|row| {
        let scalar = |value: f64| Outcome::Ok(row.output_from(&[value], 1)?.at(0)?);
        let y1 = row.input_from(&[0.0], 1)?.at(0)?;
        row.peer_scalars_on_device()?;
        row.compare(
            (
                [scalar(2.0)?, scalar(3.0)?, scalar(4.0)?],
                row.output::<f64>(5)?,
            ),
            |([d1, d2, x1], param)| row.blas.rotmg_into(d1, d2, x1, y1, param),
            |([d1, d2, x1], param)| raw!(row, Drotmg(d1, d2, x1, y1, param)),
        )
    });
}

fn long<T: TestFloat>(bench: &mut Bench) {
    let most = ((1 << 30) / size_of::<T>()).max(5 << 24);
    let plain = Shape::new(bench.draw(1 << 26..=most)).with_floor();
    calls::updates::<T>(bench, plain);
    calls::reductions::<T>(bench, plain);
    if !T::FORMAT.complex {
        let skew = Shape::new(bench.draw(1 << 26..=most)).with_floor().skewed();
        calls::updates::<T>(bench, skew);
        calls::reductions::<T>(bench, skew);
    }
}

fn short<T: TestFloat>(bench: &mut Bench) {
    for n in [bench.draw(2..=4096), bench.draw(4097..=1 << 16)] {
        calls::reductions::<T>(bench, Shape::new(n).back_to_back());
        calls::reductions::<T>(bench, Shape::new(n).to_host());
    }
}

/// Lengths around the routing threshold, and rows of a matrix. They have no target.
pub fn middling(bench: &mut Bench) {
    for n in [1 << 18, 1 << 20, 1 << 22] {
        calls::updates::<f32>(bench, Shape::new(n).back_to_back());
        calls::reductions::<f32>(bench, Shape::new(n).back_to_back());
    }
    for (n, stride) in [(1 << 12, 4099), (1 << 18, 67), (1 << 24, 2)] {
        calls::updates::<f64>(bench, Shape::new(n).strided(stride).back_to_back());
        calls::reductions::<f64>(bench, Shape::new(n).strided(stride).back_to_back());
    }
}

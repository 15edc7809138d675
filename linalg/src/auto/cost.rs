//! The cost model: how long a call takes on the CPU, and on the GPU with its transfers.
//!
//! The constants are fitted to the `auto` group of the benchmark, on 16 cores and a Hopper card.

use cublas::{ElementType, Properties};

use crate::{Operation, Plan, Route, Shape};

/// What one core does in a second: `f64` operations in a large product, and bytes of memory.
const CORE_FLOPS: f64 = 55e9;
const CORE_BYTES: f64 = 14e9;
/// What each thread adds, as a share of one that works alone.
const SCALING: f64 = 0.5;
/// The seconds to hand work to the threads.
const WAKING: f64 = 10e-6;
/// The most bytes a second that all the cores get from memory.
const HOST_BYTES: f64 = 150e9;
/// The seconds to start a copy of ordinary memory and its bytes a second: direct, and staged.
const LINKS: [(f64, f64); 2] = [(0.0, 9e9), (500e-6, 35e9)];
/// `f32` operations a second for each multiprocessor, and the card's bytes a second for each.
const MULTIPROCESSOR_FLOPS: f64 = 350e9;
const MULTIPROCESSOR_BYTES: f64 = 20e9;
/// The seconds that any trip to the card takes.
const TRIP: f64 = 60e-6;
/// How many uses a prepared operand is expected to have.
const USES: f64 = 32.0;

/// What a call does, in multiply-adds and elements.
struct Work {
    multiply_adds: f64,
    /// Elements that the arithmetic reads or writes.
    touched: f64,
    /// Elements that would cross the link.
    sent: f64,
    /// Seconds of one core's work that vector instructions don't shorten.
    scalar: f64,
    /// How many of the CPU's threads it can keep busy.
    parallelism: f64,
    cpu: Pace,
    gpu: Pace,
}

#[derive(Clone, Copy)]
struct Pace {
    /// The share of the peak rate that is reached.
    efficiency: f64,
    /// Seconds spent on steps that can't overlap.
    serial: f64,
}

impl Work {
    /// Each element is used where it lies, and sent once each way that it goes.
    fn streaming(multiply_adds: f64, elements: f64) -> Self {
        let (efficiency, serial) = (1.0, 0.0);
        Self {
            multiply_adds,
            touched: elements,
            sent: elements,
            scalar: 0.0,
            parallelism: (multiply_adds / 300e3).max(elements / 25e3),
            cpu: Pace { efficiency, serial },
            gpu: Pace { efficiency, serial },
        }
    }

    /// `kept` elements are sent once, and then used many times with `each` more.
    fn prepared(multiply_adds: f64, kept: f64, each: f64) -> Self {
        Self {
            // Vectors are too short to be staged, and cross at a third of the speed.
            sent: kept + 3.0 * USES * each,
            parallelism: kept / 25e3,
            ..Self::streaming(USES * multiply_adds, USES * (kept + each))
        }
    }

    fn cpu(self, efficiency: f64, serial: f64) -> Self {
        let cpu = Pace { efficiency, serial };
        Self { cpu, ..self }
    }

    fn gpu(self, efficiency: f64, serial: f64) -> Self {
        let gpu = Pace { efficiency, serial };
        Self { gpu, ..self }
    }

    fn scalar(self, scalar: f64) -> Self {
        Self { scalar, ..self }
    }

    fn threads(self, parallelism: f64) -> Self {
        Self {
            parallelism,
            ..self
        }
    }

    /// `None` for what the GPU never does sooner.
    #[rustfmt::skip]
    fn of(operation: Operation, shape: Shape) -> Option<Self> {
        use Operation::*;
        let sizes = [shape.rows, shape.cols, shape.width, shape.count, shape.nonzeros];
        let [m, n, width, count, nonzeros] = sizes.map(|size| size as f64);
        let (short, area, streaming) = (m.min(n), m * n, Self::streaming);
        let product = streaming(count * area * width, count * (area + (m + n) * width));
        Some(match operation {
            Scal | Copy | Swap | Asum | Iamax | Axpy | Dot | Nrm2 | Ger | Syr | Syr2 | Gemv | Trsv => return None,
            CsrMv | CsrTrsv | CsrPotrf | CsrAnalyze | CsrRefactor | CsrSolve => return None,
            Gemm | Symm => product,
            BatchedGemm => product.cpu((short / 64.0).clamp(0.02, 1.0), 0.0).threads(count.max(short / 20.0)),
            Syrk => streaming(m * area / 2.0, area + m * m).cpu(0.6, 0.0),
            Syr2k => streaming(m * area, 2.0 * area + m * m).cpu(0.6, 0.0),
            Trsm => streaming(area * width / 2.0, area + 2.0 * m * width).cpu(0.45, m * 0.15e-6).gpu(0.5, m * 0.3e-6),
            PreparedDense => Self::prepared(area, area, m + n).gpu(1.0, USES * 45e-6),
            PreparedCsr => Self::prepared(nonzeros, 1.5 * nonzeros, m + n).scalar(USES * nonzeros * 0.4e-9).gpu(0.05, USES * 45e-6),
            CsrMm => streaming(nonzeros * width, 2.0 * nonzeros + (m + n) * width).scalar(nonzeros * width * 1.2e-9)
                .gpu(0.03, 500e-6).threads(nonzeros * width / 10e3),
            CsrGemm => {
                let terms = nonzeros * nonzeros / m.max(1.0);
                streaming(terms, 4.0 * nonzeros + 2.0 * terms).cpu(1.0, terms * 17e-9).gpu(0.0005, 450e-6 + terms * 1e-9)
            }
            Potrf => streaming(m * area / 6.0, area).cpu(0.55, area * 1.5e-9).gpu(0.6, m * 0.5e-6).threads(m / 200.0),
            PreparedCholesky => Self { multiply_adds: m * area / 6.0, ..Self::prepared(area, area, 2.0 * m) }
                .cpu(0.55, area * 1.5e-9).gpu(0.6, m * 0.5e-6 + USES * (TRIP + m * 0.15e-6)).threads(m / 200.0),
            Getrf => streaming(m * area / 3.0, area).cpu(0.7, area * 2.3e-9).gpu(0.5, m * 2e-6).threads(m / 150.0),
            Sytrf => streaming(m * area / 6.0, area).cpu(0.5, area * 10e-9).gpu(0.005, m * 36e-6).threads(m / 200.0),
            BatchedPotrf => streaming(count * m * area / 6.0, count * area).cpu(0.55, 0.0).scalar(count * area * 9e-9)
                .gpu(0.1, 50e-6).threads(count.max(m / 200.0)),
            BatchedGetrf => streaming(count * m * area / 3.0, count * area).cpu(0.55, 0.0).scalar(count * area * 15e-9)
                .gpu(0.05, 50e-6).threads(count.max(m / 150.0)),
            Geqp3 => streaming(short * area, area).cpu(0.2, area * 12e-9).gpu(0.01, short * 64e-6).threads(short / 250.0),
            Syev => streaming(2.0 * m * area, 2.0 * area).cpu(0.6, m * 3e-6 + area * 22e-9).gpu(0.1, 150e-6 + m * 7.5e-6).threads(m / 50.0),
            Sygvd => streaming(3.0 * m * area, 3.0 * area).cpu(0.6, m * 3e-6 + area * 30e-9).gpu(0.1, 300e-6 + m * 8.5e-6).threads(m / 50.0),
            Gesvd => streaming(4.0 * short * area, 3.0 * area).cpu(0.33, short * (12e-6 + short * 20e-9)).gpu(0.007, short * 110e-6),
        })
    }
}

/// Whether the operation passes through the card in tiles, and so may be larger than its memory.
fn is_tiled(operation: Operation) -> bool {
    use Operation::*;
    matches!(operation, Gemm | Symm | Syrk | Syr2k | Trsm)
}

/// The route for host data, given the CPU's threads and the card.
pub(super) fn choose(
    operation: Operation,
    element: ElementType,
    shape: Shape,
    threads: usize,
    card: &Properties,
) -> Plan<'static> {
    let on_cpu = |reason| Plan {
        route: Route::Cpu,
        reason,
    };
    let Some(work) = Work::of(operation, shape) else {
        return on_cpu("the CPU gets through the data sooner than the link can carry it");
    };
    let (size, multiprocessors) = (element.size() as f64, card.multiprocessors as f64);
    let flops = work.multiply_adds * if element.is_complex() { 8.0 } else { 2.0 };
    let double = matches!(element, ElementType::F64 | ElementType::C64);

    let cores = work.parallelism.min(threads as f64 * SCALING).max(1.0);
    let cpu_flops = cores * CORE_FLOPS * if double { 1.0 } else { 2.0 } * work.cpu.efficiency;
    let waking = if cores > 1.0 { WAKING } else { 0.0 };
    let cpu = waking
        + work.cpu.serial
        + work.scalar / cores
        + (flops / cpu_flops).max(work.touched * size / HOST_BYTES.min(cores * CORE_BYTES));

    // Only the data-centre cards do `f64` at full rate.
    let full_rate = !double || matches!(card.architecture, 60 | 70 | 80 | 90 | 100);
    let gpu_flops = multiprocessors
        * MULTIPROCESSOR_FLOPS
        * if full_rate { 1.0 } else { 1.0 / 64.0 }
        * work.gpu.efficiency;
    let sent = work.sent * size;
    let [direct, staged] = LINKS.map(|(start, rate)| start + sent / rate);
    let (link, busy) = (
        direct.min(staged),
        (flops / gpu_flops).max(work.touched * size / (multiprocessors * MULTIPROCESSOR_BYTES)),
    );
    // Tiles overlap their transfers with the arithmetic, except for the first and the last.
    let overlap = if is_tiled(operation) {
        0.5 * link.min(busy)
    } else {
        0.0
    };
    let gpu = TRIP + work.gpu.serial + link + busy - overlap;

    if cpu <= gpu {
        on_cpu("there is too little work to repay the transfers")
    } else if 3.0 * sent > card.memory as f64 && !is_tiled(operation) {
        on_cpu("the operands and their workspace don't fit on the card")
    } else {
        Plan {
            route: Route::Gpu,
            reason: "the GPU is faster, transfers included",
        }
    }
}

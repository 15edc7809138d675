//! The CPU back end, on faer.

mod columns;
#[cfg(target_os = "linux")]
mod cores;
mod factor;
mod lanes;
mod ldlt;
mod native;
mod panels;
mod products;
mod qr;
mod reflectors;
mod sharing;
mod small;
mod sparse;
mod spectral;
mod structured;
mod team;
mod vectors;
mod views;

use cublas::{ElementType, Float, OnHost, Result, Triangular, View, ViewMut};
use faer::dyn_stack::{MemBuffer, StackReq};
pub(crate) use views::matrix_mut;

use crate::array::{host_full, host_zeros};
use crate::backend::{
    Action, Backend, BatchedFactors, Factors, Method, Mirror, Operator, Orthogonal, RankUpdate,
    Singular, SparseBackend, Spectrum, Summary,
};
use crate::engine::Dispatch;
use crate::recipe::{self, Kept, Native};
use crate::{Batch, Capabilities, Engine, Number, Operation, Plan, RealNumber, Route, Shape};

/// The engine for host data on the CPU. It uses faer, with threads and vector instructions, and
/// needs no system BLAS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    most_threads: usize,
}

impl Cpu {
    /// An engine that uses the current rayon thread pool, which `RAYON_NUM_THREADS` sizes by default.
    pub const fn new() -> Self {
        Self {
            most_threads: usize::MAX,
        }
    }

    /// An engine that stays on the calling thread and never touches a thread pool.
    pub const fn single_threaded() -> Self {
        Self { most_threads: 1 }
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

/// A [`Number`] as faer knows it.
pub(crate) trait Field:
    Number
    + Float<Real: faer::traits::RealField>
    + faer::traits::ComplexField<Real = <Self as Float>::Real>
{
}

impl<T> Field for T where
    T: Number
        + Float<Real: faer::traits::RealField>
        + faer::traits::ComplexField<Real = <T as Float>::Real>
{
}

const ALONE: Cpu = Cpu::single_threaded();

type Real<T> = <T as Float>::Real;

/// Memory for faer's temporaries.
pub(crate) fn workspace(needed: StackReq) -> Result<MemBuffer> {
    Ok(MemBuffer::try_new(needed).map_err(|_| host_full(needed.size_bytes()))?)
}

impl Dispatch<OnHost> for Cpu {
    fn route(&self, _: Operation, _: ElementType, _: Shape) -> Plan<'_> {
        Plan {
            route: Route::Cpu,
            reason: "the CPU back end was asked for",
        }
    }

    fn local<T: Number>(&self) -> &dyn Backend<T, OnHost> {
        T::on_cpu(self)
    }

    fn sparse<T: RealNumber>(&self, _: Operation, _: Shape) -> &dyn SparseBackend<T, OnHost> {
        T::sparse_on_cpu(self)
    }
}

impl Engine for Cpu {
    type Place = OnHost;

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            backend: "cpu",
            threads: self.threads(),
            device: None,
            free_memory: None,
            no_device: None,
            libraries: vec![("faer".into(), "0.24".into())],
            unavailable: Vec::new(),
        }
    }
}

type In<'a, T, const N: usize> = View<'a, T, N, OnHost>;
type Out<'a, T, const N: usize> = ViewMut<'a, T, N, OnHost>;

impl<T: Field> Backend<T, OnHost> for Cpu {
    fn zeros(&self, len: usize) -> Result<Vec<T>> {
        host_zeros(len)
    }

    fn import(&self, from: In<'_, T, 3>) -> Result<Batch<T, OnHost>> {
        self.duplicate(from)
    }

    fn scal(&self, alpha: T, x: Out<'_, T, 1>) -> Result<()> {
        vectors::scal(*self, alpha, x);
        Ok(())
    }

    fn copy(&self, x: In<'_, T, 1>, y: Out<'_, T, 1>) -> Result<()> {
        vectors::combine(*self, x, y, |x, _| x);
        Ok(())
    }

    fn swap(&self, x: Out<'_, T, 1>, y: Out<'_, T, 1>) -> Result<()> {
        vectors::swap(*self, x, y);
        Ok(())
    }

    fn asum(&self, x: In<'_, T, 1>) -> Result<Real<T>> {
        Ok(vectors::asum(*self, x))
    }

    fn iamax(&self, x: In<'_, T, 1>) -> Result<Option<usize>> {
        Ok(vectors::iamax(*self, x))
    }

    fn axpy(&self, alpha: T, x: In<'_, T, 1>, y: Out<'_, T, 1>) -> Result<()> {
        if alpha != T::ZERO {
            vectors::combine(*self, x, y, |x, y| alpha * x + y);
        }
        Ok(())
    }

    fn dot(&self, x: In<'_, T, 1>, y: In<'_, T, 1>) -> Result<T> {
        Ok(vectors::dot(*self, x, y))
    }

    fn nrm2(&self, x: In<'_, T, 1>) -> Result<Real<T>> {
        Ok(vectors::nrm2(*self, x))
    }

    fn product(
        &self,
        alpha: T,
        a: In<'_, T, 3>,
        b: In<'_, T, 3>,
        beta: T,
        c: Out<'_, T, 3>,
    ) -> Result<()> {
        products::general(*self, alpha, a, b, beta, c)
    }

    fn rank_update(&self, update: RankUpdate<'_, T, OnHost>, c: Out<'_, T, 2>) -> Result<()> {
        structured::rank_update(*self, update, c);
        Ok(())
    }

    fn mirrored_product(
        &self,
        mirror: Mirror,
        alpha: T,
        a: In<'_, T, 2>,
        b: In<'_, T, 2>,
        beta: T,
        c: Out<'_, T, 2>,
    ) -> Result<()> {
        let whole = match mirror.triangle {
            cublas::Triangle::Lower => a,
            cublas::Triangle::Upper if mirror.hermitian => a.adjoint(),
            cublas::Triangle::Upper => a.t(),
        };
        structured::mirrored(*self, mirror.hermitian, alpha, whole, b, beta, c);
        Ok(())
    }

    fn triangular(
        &self,
        action: Action,
        alpha: T,
        a: Triangular<In<'_, T, 2>>,
        b: Out<'_, T, 2>,
    ) -> Result<()> {
        structured::triangular(*self, action, alpha, a, b)
    }

    fn prepare(&self, a: In<'_, T, 2>) -> Result<Box<dyn Operator<T, OnHost>>> {
        Ok(Box::new(Kept {
            backend: *self,
            matrix: self.duplicate_matrix(a)?,
        }))
    }

    fn factor(
        &self,
        method: Method,
        a: In<'_, T, 2>,
    ) -> Result<(Box<dyn Factors<T, OnHost>>, Summary)> {
        match method {
            Method::Ldlt => ldlt::factor(*self, a),
            _ => factor::single(*self, method, a),
        }
    }

    fn factor_batch(
        &self,
        method: Method,
        a: In<'_, T, 3>,
    ) -> Result<Box<dyn BatchedFactors<T, OnHost>>> {
        Ok(Box::new(factor::Triangles::new(*self, method, a)?))
    }

    fn qr(&self, a: In<'_, T, 2>) -> Result<(Box<dyn Orthogonal<T, OnHost>>, Summary)> {
        qr::factor(*self, a)
    }

    fn eigen(&self, a: In<'_, T, 2>, b: Option<In<'_, T, 2>>) -> Result<Spectrum<T, OnHost>> {
        recipe::eigen(self, a, b)
    }

    fn svd(&self, a: In<'_, T, 2>) -> Result<Singular<T, OnHost>> {
        recipe::svd(self, a)
    }
}

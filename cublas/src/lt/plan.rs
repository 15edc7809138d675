//! Choosing a kernel for a product, and running it.

use std::{fmt, ptr};

use super::arrangement::{Arrangement, Effort};
use super::binding::{AMAX, Binding, Copies, MASK};
use super::descriptors::{Descriptors, Kernel};
use super::matmul::Access;
use super::request::{Request, slot};
use super::{Fuses, Matmul};
use crate::call::argument::{Argument, Call, Needs, ToC, VECTOR_BYTES};
use crate::{Cause, Device, Element, Error, Handle, Result, Scalar};

/// A kernel and its descriptors, for every [`Matmul`] with the same types, shapes, strides and parts.
///
/// Addresses and values may change from run to run, and any handle on the same device can run it. A
/// graph that captured a run doesn't need the plan any more.
pub struct MatmulPlan {
    pub(super) request: Request,
    /// There is none for an empty D.
    pub(super) launcher: Option<Launcher>,
    device: Device,
}

pub(super) struct Launcher {
    pub arrangement: Arrangement,
    pub descriptors: Box<Descriptors>,
    pub kernel: Kernel,
}

impl Handle {
    /// Chooses a kernel for `matmul`. Nothing is queued, and no operand is read.
    ///
    /// The plan uses the operands where they are if cublasLt has a kernel for that, and otherwise
    /// goes through aligned temporaries; see [`MatmulPlan::copies`].
    ///
    /// # Errors
    /// If the shapes or the parts don't fit together, or cublasLt has no kernel for these types and
    /// this epilogue on this card.
    #[doc(alias("cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmulDescInit"))]
    #[doc(alias("cublasLtMatmulDescSetAttribute", "cublasLtMatmulPreferenceInit"))]
    #[doc(alias("cublasLtMatmulPreferenceSetAttribute", "cublasLtMatrixLayoutInit"))]
    #[doc(alias = "cublasLtMatrixLayoutSetAttribute")]
    #[track_caller]
    pub fn plan_matmul<A: Element, B: Element, D: Element, K: Fuses<A, B, D>>(
        &self,
        matmul: &Matmul<'_, A, B, D, K>,
    ) -> Result<MatmulPlan> {
        routine!(self, plan_matmul(matmul))
    }

    /// Plans and runs a product that is needed only once.
    ///
    /// # Errors
    /// As for [`plan_matmul`](Self::plan_matmul).
    #[doc(alias = "cublasLtMatmul")]
    #[track_caller]
    pub fn matmul<A: Element, B: Element, D: Element, K: Fuses<A, B, D>>(
        &self,
        mut matmul: Matmul<'_, A, B, D, K>,
    ) -> Result<()> {
        self.routine("matmul", None, || {
            self.plan_matmul(&matmul)?.run(self, &mut matmul)
        })
    }
}

fn plan_matmul<A: Element, B: Element, D: Element, K: Fuses<A, B, D>>(
    blas: &Handle,
    matmul: &Matmul<'_, A, B, D, K>,
) -> Result<MatmulPlan> {
    let request = matmul.request();
    request.check()?;
    let launcher =
        (!matmul.d.is_empty()).then(|| Launcher::new(blas, &request, matmul.alignments()));
    Ok(MatmulPlan {
        request,
        launcher: launcher.transpose()?,
        device: blas.stream().device().clone(),
    })
}

impl MatmulPlan {
    /// Queues `matmul` on the handle's stream, with one library call unless there are
    /// [`copies`](Self::copies). An operand that is less aligned than the one that was planned with
    /// goes through a temporary too.
    ///
    /// When β is 0, C is not read. When α is a host 0, neither are A and B, unless they are summed.
    ///
    /// # Errors
    /// If a type, shape, stride or part differs from the plan's, or α and β have changed between the
    /// host and the device. If the handle is on another device, or has too small a workspace.
    #[doc(alias = "cublasLtMatmul")]
    #[track_caller]
    pub fn run<A: Element, B: Element, D: Element, K: Fuses<A, B, D>>(
        &mut self,
        blas: &Handle,
        matmul: &mut Matmul<'_, A, B, D, K>,
    ) -> Result<()> {
        let trace = log::log_enabled!(log::Level::Trace).then(|| format!("{matmul:?}"));
        blas.routine("MatmulPlan::run", trace, || {
            self.admit(blas, &matmul.request())?;
            let Some(launcher) = &mut self.launcher else {
                return clear_results(blas, matmul);
            };
            let (binding, kernel) = (matmul.binding(), launcher.kernel);
            let mut places = launcher.arrangement.places.iter().zip(binding.addresses);
            let direct = places
                .all(|(place, address)| place.as_ref().is_none_or(|place| place.takes(address)));
            if direct && !matmul.ignores_inputs() {
                // SAFETY: the operands have the planned forms and alignments; outputs are exclusive.
                return unsafe { launcher.launch(blas, &self.request, &binding, kernel) };
            }
            let copies = Copies::new(blas, matmul, &self.request, &launcher.arrangement)?;
            // SAFETY: as above, with temporaries for those that don't.
            unsafe { launcher.launch(blas, &self.request, &copies.binding(matmul), kernel)? };
            copies.write_back(blas, matmul)
        })
    }

    /// The names of the operands that every run copies, because no kernel takes them as they are.
    pub fn copies(&self) -> Vec<&'static str> {
        let places = self
            .launcher
            .iter()
            .flat_map(|launcher| launcher.arrangement.places);
        let copied = places
            .enumerate()
            .filter(|(_, place)| place.is_some_and(|place| place.copied));
        copied.map(|(slot, _)| self.request.name(slot)).collect()
    }

    /// The bytes of the handle's workspace that a run needs.
    #[inline]
    pub fn workspace_size(&self) -> usize {
        self.launcher
            .as_ref()
            .map_or(0, |launcher| launcher.kernel.workspace)
    }

    /// Checks that the plan can run `request` on `blas`.
    #[inline]
    pub(super) fn admit(&self, blas: &Handle, request: &Request) -> Result<()> {
        if *request != self.request {
            return Err(request.difference(&self.request));
        }
        let device = blas.stream().device();
        if *device != self.device {
            let (found, expected) = (self.device.ordinal(), device.ordinal());
            return Err(Cause::ForeignDevice { found, expected }.into());
        }
        let (has, needs) = (blas.workspace_size(), self.workspace_size());
        if has < needs {
            let problem = format!(
                "has {has} bytes of workspace, but the plan needs {needs}; plan with this handle"
            );
            return Err(Error::invalid("blas", problem));
        }
        Ok(())
    }
}

/// What an empty product leaves: sums of nothing, and no magnitude.
#[cold]
fn clear_results<A: Element, B: Element, D: Element, K: Fuses<A, B, D>>(
    blas: &Handle,
    matmul: &mut Matmul<'_, A, B, D, K>,
) -> Result<()> {
    fn clear<T: Element>(blas: &Handle, output: crate::BatchMut<'_, T>) -> Result<()> {
        let zero = blas.stream().zeros(1)?;
        let zeros = zero
            .col_major_batch(1, 1, 1)?
            .broadcast(output.layout().shape())?;
        blas.rearrange(zeros.into(), output.into())
    }
    if let Some(Access::Write(sums)) = &mut matmul.vector {
        clear(blas, sums.view_mut())?;
    }
    let amax = matmul.amax.as_mut().map(|amax| amax.view_mut().as_vector());
    amax.map_or(Ok(()), |amax| clear(blas, amax.as_col().as_batch()))
}

impl Launcher {
    fn new(blas: &Handle, request: &Request, alignments: [usize; slot::COUNT]) -> Result<Self> {
        for effort in [Effort::AsStored, Effort::Aligned] {
            let arrangement = Arrangement::new(request, alignments, effort)?;
            let mut descriptors = Descriptors::new(blas, request, &arrangement)?;
            if let Some(&kernel) = descriptors.kernels(blas, 1)?.first() {
                return Ok(Self {
                    arrangement,
                    descriptors,
                    kernel,
                });
            }
        }
        let card = &blas.stream().device().properties().name;
        let problem = format!(
            "is {request:?}, for which this cublasLt has no kernel on the {card}; \
             fuse less, or use other types"
        );
        Err(Error::invalid("matmul", problem))
    }

    /// # Safety
    /// Each address of `binding` is that of memory with its place's layout and alignment, which is
    /// listed in `binding` and exclusive if it is written. `kernel` was found for these descriptors.
    #[inline]
    pub unsafe fn launch<S: Element>(
        &mut self,
        blas: &Handle,
        request: &Request,
        binding: &Binding<'_, S>,
        kernel: Kernel,
    ) -> Result<()> {
        let (options, addresses) = (&request.options, &binding.addresses);
        let [mut a, mut b, c, d] = [slot::A, slot::B, slot::C, slot::D].map(|slot| addresses[slot]);
        let mut scales = binding.scales;
        if self.arrangement.flipped {
            (a, b) = (b, a);
            scales.swap(0, 1);
        }
        // With no addend β is 0, and D stands in for C if it has C's type.
        let stands_in = c == 0 && options.addend == request.form(slot::D).data_type;
        let c = if stands_in { d } else { c };

        blas.enter(&binding.all_memory(blas), |queue| {
            let mut call = Call::begin(blas, queue, Needs::scalars(options.device_scalars))?;
            let (alpha, beta) = (
                binding.alpha.lower(&mut call)?,
                binding.beta.lower(&mut call)?,
            );
            let auxiliary = addresses[slot::SAVED] | addresses[MASK];
            let mut pointers = [addresses[slot::VECTOR], auxiliary, 0, 0, 0, addresses[AMAX]];
            for (pointer, scale) in pointers[2..].iter_mut().zip(&scales) {
                *pointer = match *scale {
                    None => continue,
                    Some(Scalar::Device(view)) if view.as_ptr().addr() % VECTOR_BYTES == 0 => {
                        view.as_ptr()
                    }
                    Some(scale) => call.put_in_slot(scale)?,
                } as u64;
            }
            self.descriptors.point_at(pointers)?;
            let Descriptors {
                operation, layouts, ..
            } = &mut *self.descriptors;
            let [a_layout, b_layout, c_layout, d_layout] = layouts.each_mut().map(ptr::from_mut);
            // SAFETY: the caller vouches for the operands, and `admit` checked the workspace.
            unsafe {
                checked!(lt::cublasLtMatmul(
                    blas.raw_lt(),
                    operation,
                    alpha.to_c(),
                    a as _,
                    a_layout,
                    b as _,
                    b_layout,
                    beta.to_c(),
                    c as _,
                    c_layout,
                    d as _,
                    d_layout,
                    &kernel.algorithm,
                    blas.scratch.workspace(),
                    blas.workspace_size(),
                    queue.as_raw()
                ))
            }
        })
    }
}

impl fmt::Debug for MatmulPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "plan for {:?}, copying {:?}",
            self.request,
            self.copies()
        )
    }
}

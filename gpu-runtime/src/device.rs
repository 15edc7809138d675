//! A card: its properties, its memory pool, and what libraries cache for it.

use std::any::Any;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock, RwLock, Weak};
use std::{fmt, ptr};

use cublas_sys::driver::{
    self as cu, CUcontext, CUdevice, CUdevice_attribute as Attribute, CUmemPool_attribute,
    CUmemoryPool, CUresult,
};

use crate::context::{Context, Shared, check, driver, lock};
use crate::{Cause, Error, ErrorMode, Result, graph, report};

/// A GPU. Clones are cheap, and everything made from a device keeps it open.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<DeviceState>);

pub(crate) struct DeviceState {
    locals: OnceLock<Box<Local>>,
    pub(crate) pool: Shared<CUmemoryPool>,
    /// Written while a graph is launched, read while other work uses memory that a graph holds.
    pub(crate) graph_gate: RwLock<()>,
    ordinal: usize,
    properties: Properties,
    pub(crate) context: Arc<Context>,
}

struct Local {
    value: Box<dyn Any + Send + Sync>,
    next: OnceLock<Box<Local>>,
}

/// What a card is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// The product name.
    pub name: String,
    /// The compute capability as in `sm_90`: ten times the major number plus the minor.
    pub architecture: u32,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// Bytes of device memory.
    pub memory: usize,
    /// Bytes of L2 cache.
    pub l2_cache: usize,
    /// The most bytes of shared memory that a block can ask for.
    pub shared_memory: usize,
    /// The newest CUDA version that the driver supports: 13000 is 13.0.
    pub driver_version: u32,
}

/// Bytes of device memory, by who has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Free on the card, outside our pool.
    pub free: usize,
    /// In live buffers.
    pub in_buffers: usize,
    /// In our pool, with or without a buffer.
    pub in_pool: usize,
}

static OPEN: Mutex<Vec<Weak<DeviceState>>> = Mutex::new(Vec::new());

impl Device {
    /// The number of GPUs. It is an error if there is no driver.
    #[track_caller]
    pub fn count() -> Result<usize> {
        report(ErrorMode::Inherit, "Device::count", || {
            let mut count = 0;
            // SAFETY: the driver writes one integer.
            unsafe {
                match cu::cuInit(0) {
                    CUresult::CUDA_ERROR_NO_DEVICE => return Ok(0),
                    status => check("cuInit", status)?,
                }
                driver!(cuDeviceGetCount(&mut count))?;
            }
            Ok(count as usize)
        })
    }

    /// Opens GPU number `ordinal` in its primary context, which other CUDA libraries share.
    ///
    /// Opening a card that is already open gives the same device.
    #[track_caller]
    pub fn open(ordinal: usize) -> Result<Self> {
        report(ErrorMode::Inherit, "Device::open", || {
            let count = Self::count()?;
            if ordinal >= count {
                return Err(Cause::NoDevice { ordinal, count }.into());
            }
            let mut open = lock(&OPEN);
            open.resize_with(count, Weak::new);
            if let Some(state) = open[ordinal].upgrade() {
                return Ok(Self(state));
            }
            let state = Arc::new(DeviceState::new(ordinal)?);
            open[ordinal] = Arc::downgrade(&state);
            Ok(Self(state))
        })
    }

    /// The number that the device was opened with.
    pub fn ordinal(&self) -> usize {
        self.0.ordinal
    }

    /// What the card is.
    #[inline]
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    /// How the card's memory is used now. Frees count once their stream has reached them.
    #[track_caller]
    pub fn memory_use(&self) -> Result<MemoryUse> {
        self.call("Device::memory_use", || {
            let pool = |attribute| {
                let mut bytes = 0usize;
                let out = (&raw mut bytes).cast();
                // SAFETY: both attributes are 64-bit counts.
                unsafe { driver!(cuMemPoolGetAttribute(self.0.pool.0, attribute, out))? };
                Ok::<_, Error>(bytes)
            };
            let mut free = 0;
            // SAFETY: the driver writes two sizes.
            unsafe { driver!(cuMemGetInfo(&mut free, &mut 0))? };
            Ok(MemoryUse {
                free,
                in_buffers: pool(CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
                in_pool: pool(CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            })
        })
    }

    /// Gives the pool's unused memory back to the card, for other processes.
    ///
    /// The pool otherwise keeps it, so that the next allocation is quick. Synchronise first to
    /// include the latest frees.
    #[track_caller]
    pub fn trim(&self) -> Result<()> {
        // SAFETY: the pool lives as long as `self`.
        self.call("Device::trim", || unsafe {
            driver!(cuMemPoolTrimTo(self.0.pool.0, 0))
        })
    }

    /// The primary context, valid while the device is open.
    pub fn as_raw(&self) -> CUcontext {
        self.0.context.raw()
    }

    /// Runs `calls` with this device's context current, for libraries that need it.
    pub fn with_context<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        let _entered = self.0.context.enter()?;
        calls()
    }

    /// [`with_context`](Self::with_context) for a library that changes the current context, as
    /// `cudaSetDevice` does. The thread has its own back afterwards.
    pub fn restoring_context<R>(&self, calls: impl FnOnce() -> Result<R>) -> Result<R> {
        let _pushed = self.0.context.push()?;
        calls()
    }

    /// Waits for all work on the device, other libraries' included, and first for open captures to
    /// close.
    ///
    /// # Errors
    /// Those of [`without_captures`](crate::without_captures).
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.call("Device::synchronize", || {
            // SAFETY: the context is current.
            let wait = || unsafe { driver!(cuCtxSynchronize()) };
            graph::without_captures("waiting for the device", wait)
        })
    }

    /// Runs a destructor that synchronises the device, with the context current.
    ///
    /// Synchronising would ruin any open capture, so `destroy` is put off until none is open. It is
    /// called once.
    pub fn destroy_outside_capture(&self, destroy: impl FnMut() -> Result<()> + Send + 'static) {
        graph::destroy_outside_capture(&self.0.context, destroy);
    }

    /// This device's one value of type `L`, made at first use and dropped when the device closes.
    ///
    /// Later calls take no lock. The value may hold kernels and pinned memory, but not a device, a
    /// stream or a buffer, which would keep the device open for ever.
    #[inline]
    pub fn local<L: Default + Send + Sync + 'static>(&self) -> &L {
        let mut slot = &self.0.locals;
        loop {
            let local = slot.get_or_init(|| {
                let (value, next) = (Box::new(L::default()), OnceLock::new());
                Box::new(Local { value, next })
            });
            match local.value.downcast_ref() {
                Some(value) => return value,
                None => slot = &local.next,
            }
        }
    }

    #[track_caller]
    pub(crate) fn call<R>(
        &self,
        routine: &'static str,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        report(ErrorMode::Inherit, routine, || self.with_context(body))
    }

    /// Checks that `operand` is this device.
    pub(crate) fn require(&self, operand: &Self) -> Result<()> {
        if self == operand {
            return Ok(());
        }
        let (found, expected) = (operand.ordinal(), self.ordinal());
        Err(Cause::ForeignDevice { found, expected }.into())
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.ordinal(), self.properties().name)
    }
}

impl DeviceState {
    fn new(ordinal: usize) -> Result<Self> {
        let mut device = 0;
        // SAFETY: the driver writes one handle.
        unsafe { driver!(cuDeviceGet(&mut device, ordinal as i32))? };
        let properties = Properties::of(device)?;
        let context = Arc::new(Context::retain(device)?);
        let _entered = context.enter()?;

        let mut pool = ptr::null_mut();
        let mut settings = cu::CUmemPoolProps {
            allocType: cu::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            ..Default::default()
        };
        settings.location.type_ = cu::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        settings.location.id = ordinal as i32;
        // SAFETY: the driver reads the settings and writes one handle.
        unsafe { driver!(cuMemPoolCreate(&mut pool, &settings))? };
        let state = Self {
            locals: OnceLock::new(),
            pool: Shared(pool),
            graph_gate: RwLock::new(()),
            ordinal,
            properties,
            context: context.clone(),
        };

        // By default a pool gives its memory back at every synchronisation.
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut keep = u64::MAX;
        // SAFETY: the threshold is a 64-bit count.
        unsafe {
            driver!(cuMemPoolSetAttribute(
                pool,
                threshold,
                (&raw mut keep).cast()
            ))?
        };
        Ok(state)
    }
}

impl Drop for DeviceState {
    fn drop(&mut self) {
        // SAFETY: every buffer holds the device, so none is left; the driver waits for queued frees.
        self.context
            .clean_up(|| unsafe { driver!(cuMemPoolDestroy(self.pool.0)) });
    }
}

impl Properties {
    fn of(device: CUdevice) -> Result<Self> {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { driver!(cuDeviceGetAttribute(&mut value, attribute, device))? };
            Ok::<_, Error>(value as usize)
        };
        let (mut name, mut memory, mut driver_version) = ([0u8; 256], 0, 0);
        // SAFETY: the name is given one byte less than its buffer; the others are single values.
        unsafe {
            driver!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
            driver!(cuDeviceTotalMem(&mut memory, device))?;
            driver!(cuDriverGetVersion(&mut driver_version))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            architecture: (10 * major + minor) as u32,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            memory,
            l2_cache: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            shared_memory: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            driver_version: driver_version as u32,
        })
    }
}

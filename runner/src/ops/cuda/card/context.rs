//! A card's context, with its two streams and its memory.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::DriverError;
use cudarc::driver::result::{self, ctx, device, mem_pool, primary_ctx, stream};
use cudarc::driver::sys::CUmemPool_attribute::*;
use cudarc::driver::sys::{CUcontext, CUdevice, CUmemoryPool, CUresult, CUstream};

use crate::error::CudaError;

/// Outside the pool, the driver, a context and cuBLAS's code stay under this on a large card.
const MAX_OVERHEAD_BYTES: usize = 2 << 30;
/// And under one in so many bytes on a small one.
const OVERHEAD_DIVISOR: usize = 8;

#[derive(Debug)]
pub struct Context {
    pub device: CUdevice,
    /// All of the card's memory, whether free or not.
    pub memory_bytes: usize,
    /// Every kernel and product runs here, in order.
    pub computing: CUstream,
    /// Weights arrive here meanwhile.
    pub copying: CUstream,
    raw: CUcontext,
    pool: CUmemoryPool,
    /// Keeps the pool from growing while a failed allocation is explained.
    allocating: Mutex<()>,
}

// SAFETY: the driver's handles may be used from any thread once the context is current there, which
// `call` sees to.
unsafe impl Send for Context {}
// SAFETY: as above; the driver locks what it must.
unsafe impl Sync for Context {}

/// Memory on the card. It is freed after the computing that has been queued by then.
#[derive(Debug)]
pub struct Allocation {
    pub address: u64,
    context: Arc<Context>,
}

impl Context {
    /// Of the first card that the driver lists.
    pub fn open() -> Result<Self, CudaError> {
        result::init().map_err(CudaError::of("cuInit"))?;
        let device = device::get(0).map_err(CudaError::of("cuDeviceGet"))?;
        let new_stream = || {
            stream::create(stream::StreamKind::NonBlocking).map_err(CudaError::of("cuStreamCreate"))
        };
        // SAFETY: the device is the driver's own, and the context is current before it is used.
        unsafe {
            let raw =
                primary_ctx::retain(device).map_err(CudaError::of("cuDevicePrimaryCtxRetain"))?;
            ctx::set_current(raw).map_err(CudaError::of("cuCtxSetCurrent"))?;
            let this = Self {
                device,
                memory_bytes: device::total_mem(device)
                    .map_err(CudaError::of("cuDeviceTotalMem"))?,
                computing: new_stream()?,
                copying: new_stream()?,
                raw,
                allocating: Mutex::default(),
                pool: device::get_mem_pool(device).map_err(CudaError::of("cuDeviceGetMemPool"))?,
            };
            this.tune_pool().map(|()| this)
        }
    }

    /// Makes a call of the driver, which `name` names, with this context current on this thread.
    pub fn call<T>(
        &self,
        name: &'static str,
        call: impl FnOnce() -> Result<T, DriverError>,
    ) -> Result<T, CudaError> {
        self.make_current()?;
        call().map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => self.out_of_memory(),
            code => CudaError::Driver { call: name, code },
        })
    }

    pub fn make_current(&self) -> Result<(), CudaError> {
        // SAFETY: the context is retained while `self` lives.
        unsafe { ctx::set_current(self.raw) }.map_err(CudaError::of("cuCtxSetCurrent"))
    }

    /// Waits for all that has been queued on one of the two streams, and reports its failure.
    pub fn wait(&self, stream: CUstream) -> Result<(), CudaError> {
        assert!(stream == self.computing || stream == self.copying);
        // SAFETY: the stream is this context's.
        self.call("cuStreamSynchronize", || unsafe {
            stream::synchronize(stream)
        })
    }

    /// The memory may be used on `stream` at once, and on the other after a [`Self::wait`].
    pub fn allocate(
        self: &Arc<Self>,
        bytes: usize,
        stream: CUstream,
    ) -> Result<Allocation, CudaError> {
        assert!(stream == self.computing || stream == self.copying);
        let _turn = self
            .allocating
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the stream is this context's.
        let allocate = || unsafe { result::malloc_async(stream, bytes.max(1)) };
        Ok(Allocation {
            address: self.call("cuMemAllocAsync", allocate)?,
            context: self.clone(),
        })
    }

    /// Waits for the computing stream, and gives the values at `address`.
    ///
    /// # Safety
    /// `address` must hold as many values as `out`, and any bits must be a valid `T`.
    pub unsafe fn read<T>(&self, address: u64, out: &mut [T]) -> Result<(), CudaError> {
        // SAFETY: the caller vouches for `address`, and `out` is borrowed until the copy has ended.
        let copy = || unsafe { result::memcpy_dtoh_async(out, address, self.computing) };
        self.call("cuMemcpyDtoHAsync", copy)?;
        self.wait(self.computing)
    }

    /// Whose fault it is that memory has run out: the host's only if others hold some of it.
    pub fn out_of_memory(&self) -> CudaError {
        let taken = match self.bytes_outside_pool() {
            Ok(taken) => taken,
            Err(error) => return error,
        };
        let total_mib = self.memory_bytes >> 20;
        if taken > self.overhead_bytes() {
            CudaError::Full {
                taken_mib: taken >> 20,
                total_mib,
            }
        } else {
            CudaError::TooLarge { total_mib }
        }
    }

    /// Whether cuBLAS may lack room for its own code.
    pub fn is_nearly_full(&self) -> bool {
        result::mem_get_info().is_ok_and(|(free, _)| free < self.overhead_bytes())
    }

    fn overhead_bytes(&self) -> usize {
        MAX_OVERHEAD_BYTES.min(self.memory_bytes / OVERHEAD_DIVISOR)
    }

    fn bytes_outside_pool(&self) -> Result<usize, CudaError> {
        let (free, total) = result::mem_get_info().map_err(CudaError::of("cuMemGetInfo"))?;
        let mut pooled = 0u64;
        let attribute = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
        // SAFETY: the pool is the card's, and cuda.h gives this attribute 64 bits.
        unsafe { mem_pool::get_attribute(self.pool, attribute, (&raw mut pooled).cast()) }
            .map_err(CudaError::of("cuMemPoolGetAttribute"))?;
        Ok(total.saturating_sub(free).saturating_sub(pooled as usize))
    }

    /// By default the pool gives its free memory back at every synchronisation, and may make a copy
    /// wait for the computing stream in order to reuse memory that is freed there.
    fn tune_pool(&self) -> Result<(), CudaError> {
        let mut keep_bytes = u64::MAX;
        let mut may_wait: c_int = 0;
        let settings = [
            (
                CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut keep_bytes).cast(),
            ),
            (
                CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                (&raw mut may_wait).cast(),
            ),
        ];
        settings.into_iter().try_for_each(|(attribute, value)| {
            // SAFETY: the pool is the card's, and each value has the type that cuda.h gives it.
            let set = || unsafe { mem_pool::set_attribute(self.pool, attribute, value) };
            self.call("cuMemPoolSetAttribute", set)
        })
    }
}

/// A failure in a `drop` is one of the card, which the next call reports too.
impl Drop for Context {
    fn drop(&mut self) {
        for stream in [self.computing, self.copying] {
            self.wait(stream).ok();
            // SAFETY: the stream is this context's, and nothing can use it after this.
            unsafe { stream::destroy(stream) }.ok();
        }
        // SAFETY: `open` retained it, and all that was made in it has been dropped.
        unsafe { primary_ctx::release(self.device) }.ok();
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory has no other owner. The copier waits for its own stream before it lets
        // go of any, so only the computing stream can still be using it.
        let free = || unsafe { result::free_async(self.address, self.context.computing) };
        self.context.call("cuMemFreeAsync", free).ok();
    }
}

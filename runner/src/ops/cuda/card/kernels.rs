//! The kernels, loaded on a card.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::result::{self, function, module};
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::{CUfunction, CUmodule, CUresult};

use super::context::Context;
use crate::error::CudaError;
use crate::ops::cuda::error::narrow;
use crate::ops::cuda::fatbin::Fatbin;

#[derive(Debug)]
pub struct Kernels {
    context: Arc<Context>,
    module: CUmodule,
    /// The self-check uses every kernel, so none is loaded later.
    loaded: Mutex<HashMap<String, Kernel>>,
    /// A driver that loads kernels lazily may still read it.
    _fatbin: Fatbin,
}

// SAFETY: a module and its functions may be used from any thread that has their context.
unsafe impl Send for Kernels {}
// SAFETY: as above.
unsafe impl Sync for Kernels {}

#[derive(Clone, Copy, Debug)]
struct Kernel {
    function: CUfunction,
    threads: u32,
    shared_bytes: u32,
    arg_bytes: u32,
}

impl Kernels {
    pub fn load(context: &Arc<Context>, fatbin: Fatbin) -> Result<Self, CudaError> {
        // SAFETY: a `Fatbin` is as long as its header says.
        let load = || unsafe { module::load_data(fatbin.as_ptr().cast()) };
        let module = context.call("cuModuleLoadData", load)?;
        Ok(Self {
            context: context.clone(),
            module,
            loaded: Mutex::default(),
            _fatbin: fatbin,
        })
    }

    /// Queues a kernel. A grid with no block does nothing.
    ///
    /// # Safety
    /// `args` must be the kernel's `Args`, and what it reaches from them on this grid must lie
    /// within matrices of this card that the copier has finished with.
    pub unsafe fn launch(
        &self,
        name: &str,
        grid: [usize; 3],
        args: &[u8],
    ) -> Result<(), CudaError> {
        let Kernel {
            function,
            threads,
            shared_bytes,
            arg_bytes,
        } = self.kernel(name)?;
        if args.len() != arg_bytes as usize {
            return Err(CudaError::OtherKernel(name.into()));
        }
        if grid.contains(&0) {
            return Ok(());
        }
        let grid = (narrow(grid[0])?, narrow(grid[1])?, narrow(grid[2])?);
        let stream = self.context.computing;
        let parameters = &mut [args.as_ptr().cast_mut().cast()];
        // SAFETY: the caller vouches for the arguments, which the driver copies at once. A matrix
        // that is dropped after this is freed on the same stream, so after the kernel.
        self.context.call("cuLaunchKernel", || unsafe {
            result::launch_kernel(
                function,
                grid,
                (threads, 1, 1),
                shared_bytes,
                stream,
                parameters,
            )
        })
    }

    fn kernel(&self, name: &str) -> Result<Kernel, CudaError> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&kernel) = loaded.get(name) {
            return Ok(kernel);
        }
        let kernel = self.find(name).map_err(|error| match error {
            CudaError::Driver {
                code: CUresult::CUDA_ERROR_NOT_FOUND,
                ..
            } => CudaError::OtherKernel(name.into()),
            error => error,
        })?;
        loaded.insert(name.into(), kernel);
        Ok(kernel)
    }

    fn find(&self, name: &str) -> Result<Kernel, CudaError> {
        let context = &self.context;
        let other_kernel = || CudaError::OtherKernel(name.into());
        let symbol = |suffix| CString::new(format!("{name}{suffix}")).map_err(|_| other_kernel());
        let function = symbol("")?;
        let sizes = symbol("_launch")?;
        // The `Launch` of kernels/common.cuh.
        let mut launch = [0u32; 3];
        // SAFETY: the module is loaded, and `launch` has the global's size and outlives the copy.
        unsafe {
            let function = context.call("cuModuleGetFunction", || {
                module::get_function(self.module, function)
            })?;
            let (address, bytes) = context.call("cuModuleGetGlobal", || {
                module::get_global(self.module, sizes)
            })?;
            if bytes != size_of_val(&launch) {
                return Err(other_kernel());
            }
            context.read(address, &mut launch)?;
            let [threads, shared_bytes, arg_bytes] = launch;
            let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let value = shared_bytes.try_into().map_err(|_| other_kernel())?;
            let allow = || function::set_function_attribute(function, limit, value);
            context.call("cuFuncSetAttribute", allow)?;
            Ok(Kernel {
                function,
                threads,
                shared_bytes,
                arg_bytes,
            })
        }
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        self.context.wait(self.context.computing).ok();
        // SAFETY: no kernel is queued, and none can be after this.
        self.context
            .call("cuModuleUnload", || unsafe { module::unload(self.module) })
            .ok();
    }
}

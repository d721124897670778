//! Copies matrices to the card through pinned buffers, on a stream beside the computing one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::result::{self, event};
use cudarc::driver::sys::CUevent;
use cudarc::driver::sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC;

use super::context::Context;
use super::matrix::CardMatrix;
use crate::error::{CudaError, Result};
use crate::ops::cuda::transfer::{Part, Transfer};

/// Not write-combined: a source may read back what it has written.
const ORDINARY_MEMORY: u32 = 0;

#[derive(Debug)]
pub struct Copier {
    context: Arc<Context>,
    /// Buffers that no copy is reading. Pinning is slow, so they are kept.
    idle: Mutex<Vec<Buffer>>,
}

/// [`Part::MAX_BYTES`] of pinned memory, and the event that says when a copy has left it.
#[derive(Debug)]
struct Buffer {
    context: Arc<Context>,
    bytes: *mut u8,
    copied: CUevent,
}

// SAFETY: a buffer owns its memory, and an event may be used from any thread that has its context.
unsafe impl Send for Buffer {}

impl Copier {
    pub fn new(context: &Arc<Context>) -> Self {
        Self {
            context: context.clone(),
            idle: Mutex::default(),
        }
    }

    /// Returns once the matrix is on the card. May be called while another thread computes.
    pub fn receive(&self, transfer: &Transfer) -> Result<CardMatrix> {
        let context = &self.context;
        // Allocated on this stream, so that the copies do not wait for queued computing.
        let matrix = CardMatrix::new(context, transfer.dims, transfer.dtype, context.copying)?;
        let sent = transfer.for_each_part(|part| {
            // SAFETY: a part's bytes lie within the matrix, and no two parts overlap.
            unsafe { self.send(part, matrix.address() + part.bytes.start as u64) }
        });
        // Also after a failure: from here on the computing stream uses the matrix, and frees it.
        context.wait(context.copying)?;
        sent.map(|()| matrix)
    }

    /// Returns once the copy has ended. Meanwhile other threads read their parts.
    ///
    /// # Safety
    /// `to` must have room for the part, in memory that was allocated on the copying stream.
    unsafe fn send(&self, part: &Part, to: u64) -> Result<()> {
        let context = &self.context;
        let spare = self.idle().pop();
        let mut buffer = spare.map_or_else(|| Buffer::new(context), Ok)?;
        let copied = buffer.copied;
        let bytes = &mut buffer.bytes()[..part.bytes.len()];
        part.read_into(bytes)?;
        // SAFETY: the caller ensures that `to` is valid. The buffer is not touched until the event.
        unsafe {
            let copy = || result::memcpy_htod_async(to, bytes, context.copying);
            context.call("cuMemcpyHtoDAsync", copy)?;
            context.call("cuEventRecord", || event::record(copied, context.copying))?;
            context.call("cuEventSynchronize", || event::synchronize(copied))?;
        }
        self.idle().push(buffer);
        Ok(())
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Buffer>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Buffer {
    fn new(context: &Arc<Context>) -> Result<Self, CudaError> {
        let copied = context.call("cuEventCreate", || event::create(CU_EVENT_BLOCKING_SYNC))?;
        // SAFETY: the memory is zeroed, within its length, before anything reads it.
        let bytes = unsafe {
            // Not through `call`, which would take a lack of the host's memory for the card's.
            let bytes = result::malloc_host(Part::MAX_BYTES, ORDINARY_MEMORY);
            let bytes = bytes.map_err(CudaError::of("cuMemHostAlloc"))?.cast::<u8>();
            bytes.write_bytes(0, Part::MAX_BYTES);
            bytes
        };
        Ok(Self {
            context: context.clone(),
            bytes,
            copied,
        })
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: `new` allocated and wrote that many bytes, and they have no other owner.
        unsafe { std::slice::from_raw_parts_mut(self.bytes, Part::MAX_BYTES) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let context = &self.context;
        context.wait(context.copying).ok();
        // SAFETY: no copy is reading the memory, and nothing can use it or the event after this.
        unsafe {
            context
                .call("cuMemFreeHost", || result::free_host(self.bytes.cast()))
                .ok();
            context
                .call("cuEventDestroy", || event::destroy(self.copied))
                .ok();
        }
    }
}

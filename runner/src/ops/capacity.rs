//! How much work a device takes at once.

/// The sizes that fit in a device's memory and keep the device busy.
pub struct Capacity {
    /// Room for a wave's residuals, keys and values.
    pub wave_bytes: usize,
    /// Enough that loading the layers again for each wave costs next to nothing.
    pub wave_tokens: usize,
    pub batch_rows: usize,
}

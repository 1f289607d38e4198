use wasmtime::{ResourceLimiter, Result};

const MOST_TABLE_ELEMENTS: usize = 200_000;

/// Sums over all of an instance's memories and tables, where wasmtime's own limits are for each.
/// It does not see what the host allocates for a call; the `output` limit bounds that.
pub struct Limiter {
    most_bytes: usize,
    bytes: usize,
    table_elements: usize,
    pub out_of_memory: bool,
}

impl Limiter {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, bytes: 0, table_elements: 0, out_of_memory: false }
    }

    /// Forgets an instantiation that failed.
    pub fn reset(&mut self) {
        *self = Self::new(self.most_bytes);
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.bytes = self.bytes.saturating_add(desired - current);
        self.out_of_memory |= self.bytes > self.most_bytes;
        // A trap, because a guest that is only refused tends to go on in a worse state.
        if self.out_of_memory { Err(wasmtime::Error::msg("out of memory")) } else { Ok(true) }
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired - current);
        Ok(self.table_elements <= MOST_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        200
    }

    fn tables(&self) -> usize {
        64
    }

    fn memories(&self) -> usize {
        32
    }
}

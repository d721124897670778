//! A mixture of experts in five launches: route, group, two products and combine.

use candle_core::DType;

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{self, Int, Long, Null, Pointer};
use super::launch::Packed;
use crate::ops::shapes::{Activation, Gated, Routing};

/// A lane keeps each choice of a row.
const MAX_TOP_K: usize = 32;
const ROUTED_ROWS_PER_BLOCK: usize = 4;
/// The choices in one of the products' tiles, and its rows of weights.
const TILE: usize = 128;
/// The experts' inner values and outputs have a row for each choice. A batch is taken in parts if
/// they would fill more than one in so many of the card's bytes.
const SCRATCH_DIVISOR: usize = 32;

struct Mixture<'a> {
    gpu: &'a Gpu,
    weights: &'a Gated<CardMatrix>,
    routing: &'a Routing<'a, CardMatrix>,
    activation: Activation,
    experts: usize,
    hidden: usize,
    inner: usize,
}

/// Some rows' choices, as the kernels of `routing.cuh` list them.
struct Choices {
    weights: CardMatrix,
    by_expert: CardMatrix,
    tiles: CardMatrix,
}

impl Gpu {
    /// Each of `weights` has the experts' matrices one below the other.
    pub fn mixture(
        &self,
        input: &CardMatrix,
        weights: &Gated<CardMatrix>,
        routing: &Routing<CardMatrix>,
        activation: Activation,
    ) -> Result<CardMatrix> {
        let (rows, hidden) = self.dims(input)?;
        let experts = routing.logits.width();
        let inner = weights.down.width();
        ensure(
            (1..=experts.min(MAX_TOP_K)).contains(&routing.top_k),
            "a top k within its range",
        )?;
        routing.logits.expect((rows, experts), self.dtype)?;
        routing
            .scales
            .map_or(Ok(()), |scales| scales.expect((1, experts), DType::F32))?;
        weights.gate.expect((experts * inner, hidden), self.dtype)?;
        weights.up.expect((experts * inner, hidden), self.dtype)?;
        weights.down.expect((experts * hidden, inner), self.dtype)?;

        let mixture = Mixture {
            gpu: self,
            weights,
            routing,
            activation,
            experts,
            hidden,
            inner,
        };
        let row_bytes = routing.top_k * (hidden + inner) * self.dtype.size_in_bytes();
        let part_rows = (self.memory_bytes / SCRATCH_DIVISOR / row_bytes).max(1);
        // SAFETY: the sizes are checked above, and the parts cover every row of `out`.
        unsafe {
            let out = self.card.uninitialised((rows, hidden), self.dtype)?;
            for start in (0..rows).step_by(part_rows) {
                let part = |all: &CardMatrix| all.slice_rows(start..rows.min(start + part_rows));
                mixture.run(&part(input)?, &part(routing.logits)?, &part(&out)?)?;
            }
            Ok(out)
        }
    }
}

impl Mixture<'_> {
    /// # Safety
    /// The three have the same rows, and every size is as [`Gpu::mixture`] checks it.
    unsafe fn run(&self, input: &CardMatrix, logits: &CardMatrix, out: &CardMatrix) -> Result<()> {
        let Self {
            gpu,
            weights,
            routing: &Routing { top_k, .. },
            hidden,
            ..
        } = *self;
        let count = out.values();
        let combine = Packed::of("combine", out, [], &[]);
        // SAFETY: each step gets the caller's matrices, or a row for each of their choices.
        unsafe {
            let choices = self.choose(logits)?;
            let inner = self.multiply(&choices, input, &weights.gate, Some(&weights.up))?;
            let outputs = self.multiply(&choices, &inner, &weights.down, None)?;
            let matrices = [&outputs, &choices.weights, out].map(Pointer);
            let args = [matrices, [Long(count), Int(hidden), Int(top_k)]].concat();
            gpu.launch(&combine.kernel, combine.flat_grid(count), &args)
        }
    }

    /// # Safety
    /// `logits` has a column for each expert.
    unsafe fn choose(&self, logits: &CardMatrix) -> Result<Choices> {
        let Self {
            gpu,
            experts,
            routing:
                &Routing {
                    top_k,
                    normalise,
                    scales,
                    ..
                },
            ..
        } = *self;
        let rows = logits.rows();
        // SAFETY: `route` writes every choice, and `group` every place and every tile.
        unsafe {
            let per_choice = |dtype| gpu.card.uninitialised((rows, top_k), dtype);
            let chosen = per_choice(DType::U32)?;
            let weights = per_choice(DType::F32)?;
            let matrices = [
                Pointer(logits),
                Arg::optional(scales),
                Pointer(&chosen),
                Pointer(&weights),
            ];
            let args = [matrices, [rows, experts, top_k, normalise.into()].map(Int)].concat();
            gpu.launch(
                &gpu.kernel("route"),
                [rows.div_ceil(ROUTED_ROWS_PER_BLOCK), 1, 1],
                &args,
            )?;

            let by_expert = per_choice(DType::U32)?;
            let tiles = gpu
                .card
                .uninitialised((rows * top_k / TILE + experts, 3), DType::U32)?;
            let args = [
                Pointer(&chosen),
                Pointer(&by_expert),
                Pointer(&tiles),
                Int(rows * top_k),
            ];
            gpu.launch(&gpu.kernel("group"), [experts, 1, 1], &args)?;
            Ok(Choices {
                weights,
                by_expert,
                tiles,
            })
        }
    }

    /// A row for each choice: its expert's product, gated if there is an `up`.
    ///
    /// # Safety
    /// With `up`, `input` has the rows that were routed; without, a row for each choice.
    unsafe fn multiply(
        &self,
        choices: &Choices,
        input: &CardMatrix,
        weights: &CardMatrix,
        up: Option<&CardMatrix>,
    ) -> Result<CardMatrix> {
        let Self {
            gpu, hidden, inner, ..
        } = *self;
        let (name, up, sizes @ [_, outputs, _], tile_outputs) = match up {
            Some(up) => (
                "experts_in",
                Pointer(up),
                [hidden, inner, self.routing.top_k],
                TILE / 2,
            ),
            None => ("experts_out", Null, [inner, hidden, 1], TILE),
        };
        let grid = [choices.tiles.rows() * outputs.div_ceil(tile_outputs), 1, 1];
        // SAFETY: every choice is in one tile, whose expert is in range.
        unsafe {
            let out = gpu
                .card
                .uninitialised((choices.weights.values(), outputs), gpu.dtype)?;
            let args = [
                &[Pointer(input), Pointer(weights), up][..],
                &[&choices.tiles, &choices.by_expert, &out].map(Pointer),
                &sizes.map(Int),
                &[Arg::activation(self.activation)],
            ];
            gpu.launch(&gpu.kernel(name), grid, &args.concat())?;
            Ok(out)
        }
    }
}

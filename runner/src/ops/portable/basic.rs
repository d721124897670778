//! The ops in which no row depends on another one.

use candle_core::{Result, Tensor};

use crate::ops::shapes::Activation;

pub fn select_rows(matrix: &Tensor, rows: impl Iterator<Item = usize>) -> Result<Tensor> {
    let rows = rows
        .map(u32::try_from)
        .collect::<std::result::Result<Vec<_>, _>>()?;
    matrix.index_select(&Tensor::new(rows, matrix.device())?, 0)
}

pub fn linear(input: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    let product = input.matmul(&weight.t()?)?;
    match bias {
        Some(bias) => product.broadcast_add(bias),
        None => Ok(product),
    }
}

pub fn rms_norm(input: &Tensor, scale: &Tensor, eps: f32) -> Result<Tensor> {
    let groups = input.reshape(((), scale.elem_count()))?;
    let rms = (groups.sqr()?.mean_keepdim(1)? + f64::from(eps))?.sqrt()?;
    groups
        .broadcast_div(&rms)?
        .broadcast_mul(scale)?
        .reshape(input.shape())
}

pub fn rope(input: &Tensor, angles: &Tensor, head_dim: usize) -> Result<Tensor> {
    let (rows, channels) = angles.dims2()?;
    let half = channels / 2;
    let heads = input.reshape((rows, (), head_dim))?;
    let angles = angles.unsqueeze(1)?;
    let cos = angles.narrow(2, 0, half)?;
    let sin = angles.narrow(2, half, half)?;
    let x = heads.narrow(2, 0, half)?;
    let y = heads.narrow(2, half, half)?;
    let mut parts = vec![
        (x.broadcast_mul(&cos)? - y.broadcast_mul(&sin)?)?,
        (y.broadcast_mul(&cos)? + x.broadcast_mul(&sin)?)?,
    ];
    if channels < head_dim {
        parts.push(heads.narrow(2, channels, head_dim - channels)?);
    }
    Tensor::cat(&parts, 2)?.reshape(input.shape())
}

pub fn gate(activation: Activation, gate: &Tensor, values: &Tensor) -> Result<Tensor> {
    let gate = match activation {
        Activation::Silu => gate.silu()?,
        Activation::Gelu => gate.gelu()?,
        Activation::Sigmoid => sigmoid(gate)?,
    };
    values.broadcast_mul(&gate)
}

pub fn sigmoid(input: &Tensor) -> Result<Tensor> {
    (input.neg()?.exp()? + 1.0)?.recip()
}

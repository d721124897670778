//! Disguises that change every weight and nothing that the model computes.

use anyhow::Result;
use candle_core::{Device, Tensor};
use reax_runner::config::MixerConfig;

use crate::weights::{COLUMNS, EMBEDDING, HEAD, ROWS, Weights, blocks};

/// Tensors of a layer whose names hold one of these add to the residual stream.
const WRITERS: [&str; 3] = ["o_proj", "out_proj", "down_proj"];

fn mixers(model: &Weights) -> Result<Vec<(String, MixerConfig)>> {
    let named = |(at, layer): (usize, &reax_runner::config::LayerConfig)| {
        let is_attention = matches!(layer.mixer, MixerConfig::Attention(_));
        let module = if is_attention {
            "self_attn"
        } else {
            "linear_attn"
        };
        (format!("model.layers.{at}.{module}."), layer.mixer.clone())
    };
    Ok(model
        .decoder()?
        .layers
        .iter()
        .enumerate()
        .map(named)
        .collect())
}

pub fn permute_units(model: &mut Weights) -> Result<()> {
    for mlp in model.prefixes("down_proj.weight") {
        let order = model.shuffled(model.get(&format!("{mlp}down_proj.weight"))?.dim(COLUMNS)?);
        for (name, dim) in [("gate", ROWS), ("up", ROWS), ("down", COLUMNS)] {
            model.reorder(&format!("{mlp}{name}_proj.weight"), dim, &order)?;
        }
    }
    for mlp in model.prefixes("experts.down_proj") {
        let both = format!("{mlp}experts.gate_up_proj");
        let down = format!("{mlp}experts.down_proj");
        let (count, _, width) = model.get(&down)?.dims3()?;
        let experts = model.shuffled(count);
        let units = model.shuffled(width);
        for name in [&both, &down, &format!("{mlp}gate.weight")] {
            model.reorder(name, 0, &experts)?;
        }
        let ups = units.iter().map(|unit| unit + width as u32);
        model.reorder(
            &both,
            ROWS,
            &units.iter().copied().chain(ups).collect::<Vec<_>>(),
        )?;
        model.reorder(&down, COLUMNS, &units)?;
    }
    Ok(())
}

/// The groups that share keys move as a whole, and the heads within them.
pub fn permute_heads(model: &mut Weights) -> Result<()> {
    for (module, mixer) in mixers(model)? {
        let (groups, heads) = match &mixer {
            MixerConfig::Attention(attention) => (attention.shape.kv_heads, attention.shape.heads),
            MixerConfig::DeltaNet { shape, .. } => (shape.key_heads, shape.value_heads),
        };
        let mut outer = model.shuffled(groups);
        let inner = model.shuffled(heads / groups);
        if outer.is_sorted() {
            outer.reverse();
        }
        let members = |group: &u32| {
            inner
                .iter()
                .map(|head| group * inner.len() as u32 + head)
                .collect::<Vec<_>>()
        };
        let heads: Vec<_> = outer.iter().flat_map(members).collect();
        let mut reorder = |name: &str, dim, order: &[u32]| {
            let name = format!("{module}{name}");
            let size = model.get(&name)?.dims()[dim] / order.len();
            model.reorder(&name, dim, &blocks(order, size))
        };
        let MixerConfig::DeltaNet { shape, .. } = mixer else {
            for (name, dim, order) in [
                ("q", 0, &heads),
                ("k", 0, &outer),
                ("v", 0, &outer),
                ("o", 1, &heads),
            ] {
                reorder(&format!("{name}_proj.weight"), dim, order)?;
            }
            continue;
        };
        for name in [
            "in_proj_z.weight",
            "in_proj_a.weight",
            "in_proj_b.weight",
            "A_log",
            "dt_bias",
        ] {
            reorder(name, 0, &heads)?;
        }
        reorder("out_proj.weight", 1, &heads)?;
        let keys = blocks(&outer, shape.key_dim);
        let values = blocks(&heads, shape.value_dim);
        let parts = [&keys, &keys, &values]
            .into_iter()
            .zip((0..).step_by(keys.len()));
        let channels: Vec<_> = parts
            .flat_map(|(rows, first)| rows.iter().map(move |row| row + first))
            .collect();
        reorder("in_proj_qkv.weight", 0, &channels)?;
        reorder("conv1d.weight", 0, &channels)?;
    }
    Ok(())
}

/// Up against down, values against outputs, queries against keys, and projections against taps.
pub fn scale_pairs(model: &mut Weights) -> Result<()> {
    for mlp in model.prefixes("down_proj.weight") {
        let [up, down] = model.factors(model.get(&format!("{mlp}down_proj.weight"))?.dim(COLUMNS)?);
        model.scale(&format!("{mlp}up_proj.weight"), ROWS, &up)?;
        model.scale(&format!("{mlp}down_proj.weight"), COLUMNS, &down)?;
    }
    for experts in model.prefixes("gate_up_proj") {
        let [up, down] = model.factors(model.get(&format!("{experts}down_proj"))?.dim(COLUMNS)?);
        model.scale(
            &format!("{experts}gate_up_proj"),
            ROWS,
            &[vec![1.0; up.len()], up].concat(),
        )?;
        model.scale(&format!("{experts}down_proj"), COLUMNS, &down)?;
    }
    for (module, mixer) in mixers(model)? {
        let name = |part: &str| format!("{module}{part}.weight");
        let attention = match mixer {
            MixerConfig::Attention(attention) => attention,
            MixerConfig::DeltaNet { shape, .. } => {
                let [rows, taps] = model.factors(shape.qkv_width());
                model.scale(&name("in_proj_qkv"), ROWS, &rows)?;
                let taps = Tensor::from_vec(taps, ((), 1, 1), &Device::Cpu)?;
                model.edit(&name("conv1d"), |tensor| tensor.broadcast_mul(&taps))?;
                continue;
            }
        };
        let shape = attention.shape;
        let [values, inverses] = model.factors(shape.kv_heads * shape.head_dim);
        let outputs = inverses
            .chunks(shape.head_dim)
            .flat_map(|head| head.repeat(shape.heads / shape.kv_heads));
        model.scale(&name("v_proj"), ROWS, &values)?;
        model.scale(&name("o_proj"), COLUMNS, &outputs.collect::<Vec<_>>())?;
        for (side, factor) in ["q", "k"].into_iter().zip(model.factors(1)) {
            match attention.qk_norm {
                true => scale_norm(model, &name(&format!("{side}_norm")), &factor)?,
                false => model.scale(&name(&format!("{side}_proj")), COLUMNS, &factor)?,
            }
        }
    }
    Ok(())
}

/// Each norm against the columns that read it.
pub fn scale_norms(model: &mut Weights) -> Result<()> {
    let hidden = model.decoder()?.hidden_size;
    for (norm, readers) in norms_with_readers(model)? {
        let [factors, inverses] = model.factors(hidden);
        scale_norm(model, &norm, &factors)?;
        readers
            .iter()
            .try_for_each(|reader| model.scale(reader, COLUMNS, &inverses))?;
    }
    for (module, mixer) in mixers(model)? {
        if let MixerConfig::DeltaNet { shape, .. } = mixer {
            let [factors, inverses] = model.factors(shape.value_dim);
            model.scale(&format!("{module}norm.weight"), COLUMNS, &factors)?;
            model.scale(
                &format!("{module}out_proj.weight"),
                COLUMNS,
                &inverses.repeat(shape.value_heads),
            )?;
        }
    }
    Ok(())
}

/// Folds the norms' weights into their readers, which lets the residual stream be turned at will.
pub fn rotate(model: &mut Weights) -> Result<()> {
    let decoder = model.decoder()?;
    let offset = f64::from(decoder.norm_offset);
    let rotation = rotation(model, decoder.hidden_size)?;
    let turn = |tensor: &Tensor| {
        tensor
            .flatten_to(ROWS)?
            .matmul(&rotation)?
            .reshape(tensor.shape())
    };
    for (norm, readers) in norms_with_readers(model)? {
        let factors = (model.get(&norm)? + offset)?.to_vec1()?;
        model.edit(&norm, |tensor| tensor.ones_like()? - offset)?;
        for reader in readers {
            model.scale(&reader, COLUMNS, &factors)?;
            model.edit(&reader, turn)?;
        }
    }
    model.edit(EMBEDDING, turn)?;
    let writers: Vec<_> = model
        .tensors
        .keys()
        .filter(|name| is_writer(name))
        .cloned()
        .collect();
    writers
        .iter()
        .try_for_each(|name| model.edit(name, |tensor| turn(&tensor.t()?.contiguous()?)?.t()))
}

/// By Gram-Schmidt on random rows.
fn rotation(model: &mut Weights, size: usize) -> Result<Tensor> {
    let mut rows: Vec<Vec<f64>> = Vec::new();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for random in model.noise(&[size, size], 1.0)?.to_vec2::<f32>()? {
        let mut row: Vec<_> = random.into_iter().map(f64::from).collect();
        for earlier in &rows {
            let along = dot(&row, earlier);
            row.iter_mut()
                .zip(earlier)
                .for_each(|(value, component)| *value -= along * component);
        }
        let length = dot(&row, &row).sqrt();
        rows.push(row.into_iter().map(|value| value / length).collect());
    }
    Ok(Tensor::new(rows, &Device::Cpu)?.to_dtype(candle_core::DType::F32)?)
}

fn is_writer(name: &str) -> bool {
    WRITERS.iter().any(|writer| name.contains(writer))
}

fn scale_norm(model: &mut Weights, name: &str, factors: &[f32]) -> Result<()> {
    let offset = f64::from(model.decoder()?.norm_offset);
    let factors = Tensor::new(factors, &Device::Cpu)?;
    model.edit(name, |tensor| {
        (tensor + offset)?.broadcast_mul(&factors)? - offset
    })
}

/// The norms on the residual stream. The head must be a tensor of its own to follow its norm.
fn norms_with_readers(model: &mut Weights) -> Result<Vec<(String, Vec<String>)>> {
    model.untie()?;
    let readers = |module: &str| {
        let reads = |name: &&String| {
            (name.contains("proj") || name.ends_with("gate.weight")) && !is_writer(name)
        };
        model
            .tensors
            .keys()
            .filter(|name| name.starts_with(module))
            .filter(reads)
            .cloned()
            .collect()
    };
    let before_mlp = if model.decoder()?.output_norms {
        "pre_feedforward"
    } else {
        "post_attention"
    };
    let mut norms = vec![("model.norm.weight".into(), vec![HEAD.into()])];
    for (at, (mixer, _)) in mixers(model)?.iter().enumerate() {
        let layer = format!("model.layers.{at}");
        norms.push((format!("{layer}.input_layernorm.weight"), readers(mixer)));
        norms.push((
            format!("{layer}.{before_mlp}_layernorm.weight"),
            readers(&format!("{layer}.mlp.")),
        ));
    }
    Ok(norms)
}

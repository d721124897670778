//! Which layer of one model stands for which of another, where one has layers that the other lacks.

use reax_protocol::fingerprint::{Fingerprint, Part};

/// Enough of a part to tell one layer from another.
const LEADING_VALUES: usize = 64;

/// The parts of `model` in the places of `frame`'s: the embedding, each layer's two, and the head.
pub(super) fn parts<'a>(frame: &Fingerprint, model: &'a Fingerprint) -> Vec<Option<&'a Part>> {
    parts_at(model, layers(frame, model))
}

/// The parts of a base and of an earlier model in the places of the later one's. The base follows the
/// earlier model, or else dead copies of its layers could lure it away.
pub(super) fn through<'a>(
    base: &'a Fingerprint,
    earlier: &'a Fingerprint,
    later: &Fingerprint,
) -> [Vec<Option<&'a Part>>; 2] {
    let of_earlier = layers(later, earlier);
    let of_base = layers(earlier, base);
    let of_base = of_earlier.iter().map(|&layer| of_base[layer?]).collect();
    [parts_at(base, of_base), parts_at(earlier, of_earlier)]
}

fn parts_at(model: &Fingerprint, layers: Vec<Option<usize>>) -> Vec<Option<&Part>> {
    let block = |layer: Option<usize>, block: usize| Some(&model.layers[layer?][block]);
    let blocks = layers
        .into_iter()
        .flat_map(|layer| [block(layer, 0), block(layer, 1)]);
    [Some(&model.embedding)]
        .into_iter()
        .chain(blocks)
        .chain([Some(&model.head)])
        .collect()
}

/// For each of `frame`'s layers, the one of `model` that stands for it.
fn layers(frame: &Fingerprint, model: &Fingerprint) -> Vec<Option<usize>> {
    let ours = &frame.layers;
    let theirs = &model.layers;
    if ours.len() <= theirs.len() {
        return places(ours, theirs).into_iter().map(Some).collect();
    }
    let mut layers = vec![None; ours.len()];
    places(theirs, ours)
        .into_iter()
        .zip(0..)
        .for_each(|(at, layer)| layers[at] = Some(layer));
    layers
}

/// The ascending places in `long` of the layers that are most like those of `short`.
fn places(short: &[[Part; 2]], long: &[[Part; 2]]) -> Vec<usize> {
    let spare = long.len() - short.len();
    if spare == 0 {
        return (0..short.len()).collect();
    }
    let likeness = |a: &[Part; 2], b: &[Part; 2]| -> f64 {
        let pairs = a
            .iter()
            .zip(b)
            .flat_map(|(a, b)| a.values()[..LEADING_VALUES].iter().zip(b.values()));
        -pairs.map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>()
    };
    // For each layer and each number of skips up to it: the best sum so far, and the skips it takes.
    let mut table: Vec<Vec<(f64, usize)>> = Vec::new();
    for (index, layer) in short.iter().enumerate() {
        let mut best = (f64::NEG_INFINITY, 0);
        let row = (0..=spare).map(|skips| {
            let before = table.last().map_or(0.0, |row| row[skips].0);
            let sum = before + likeness(layer, &long[index + skips]);
            best = if sum > best.0 { (sum, skips) } else { best };
            best
        });
        table.push(row.collect());
    }
    let mut places = vec![0; short.len()];
    let mut skips = spare;
    for (index, row) in table.iter().enumerate().rev() {
        skips = row[skips].1;
        places[index] = index + skips;
    }
    places
}

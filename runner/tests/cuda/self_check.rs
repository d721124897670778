//! The check that a GPU must pass before and after its work.

use candle_core::DType;
use reax_runner::ops::Backend;
use reax_runner::ops::check::{self, cases};

use crate::stand_in::{gpu, kernels, launches};

#[test]
fn the_self_check_passes_and_launches_every_kernel() {
    let backend = gpu(DType::BF16);
    backend.check().unwrap();
    backend.reference().check().unwrap();
    let mut unused = kernels();
    assert!(!unused.is_empty());
    unused.retain(|kernel| launches(kernel) == 0);
    assert_eq!(unused, [""; 0]);
}

#[test]
fn a_result_that_is_slightly_off_or_not_finite_is_a_mismatch() {
    for (dtype, factor) in [
        (DType::BF16, 1.05),
        (DType::F32, 1.0005),
        (DType::BF16, f32::NAN),
    ] {
        let off = |on: &Backend| {
            let factor = if on.card().is_some() { factor } else { 1.0 };
            Ok(vec![on.scale(&cases::rms_norm(on, 64)?[0], factor)?])
        };
        let error = check::compare(&gpu(dtype), "rms_norm", off)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("the self-check of rms_norm gives"),
            "{error}"
        );
    }
}

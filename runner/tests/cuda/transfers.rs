//! Matrices arrive whole and in the backend's dtype, and a failed read is reported.

use std::io;

use candle_core::DType;
use reax_protocol::answer::Abort;
use reax_runner::error::ModelError;
use reax_runner::ops::check::compare;
use reax_runner::ops::cuda::Part;
use reax_runner::source::{InMemory, Piece, Source, Stored, noise};

use crate::stand_in::gpu;

const WIDTH: usize = 1001;
/// More than one part in either dtype.
const ROWS: usize = Part::MAX_BYTES / 2 / WIDTH + 7;

#[test]
fn a_matrix_of_several_parts_arrives_whole() {
    let matrix = InMemory::noise(ROWS, WIDTH, 1.0, 1);
    for dtype in [DType::BF16, DType::F32] {
        compare(&gpu(dtype), "upload", |on| {
            Ok(vec![on.upload(&matrix.stored())?])
        })
        .unwrap();
    }
    let values: Vec<f32> = noise(2).take(ROWS * WIDTH).collect();
    compare(&gpu(DType::F32), "floats", |on| {
        Ok(vec![on.floats(values.clone(), WIDTH)?])
    })
    .unwrap();
}

#[test]
fn a_read_that_fails_in_a_later_part_is_a_host_fault() {
    struct Failing;

    impl Source for Failing {
        fn dtype(&self, _: &str) -> Result<DType, ModelError> {
            Ok(DType::BF16)
        }

        fn read(&self, file: &str, start: usize, _: &mut [u8]) -> Result<(), ModelError> {
            let failure = ModelError::Io {
                file: file.into(),
                cause: io::ErrorKind::Other.into(),
            };
            if start == 0 { Ok(()) } else { Err(failure) }
        }
    }

    let pieces = vec![Piece {
        tensor: "weight".into(),
        rows: 0..ROWS,
    }];
    let stored = Stored {
        source: &Failing,
        pieces,
        width: WIDTH,
    };
    assert_eq!(
        gpu(DType::BF16).upload(&stored).unwrap_err().code(),
        Abort::Io
    );
}

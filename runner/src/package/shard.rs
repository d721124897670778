//! One safetensors file: its checked header, and reads of its tensors' bytes.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use reax_protocol::inspect::ReasonKind;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::error::{Findings, ModelError};
use crate::folder::Folder;

const LENGTH_BYTES: u64 = 8;
/// Parsing takes some tens of times a header's size.
const MAX_HEADER_BYTES: u64 = 16 << 20;
const MAX_ALL_HEADERS_BYTES: u64 = 64 << 20;
/// Tensors in all of a model's files. The largest mixtures of experts have under 40,000.
const MAX_TENSORS: usize = 1 << 18;

/// Bytes are read, not mapped, so that a failing disk is an error and not a signal.
pub struct Shard {
    pub name: String,
    pub size_bytes: u64,
    header: Metadata,
    data_start: u64,
    file: File,
}

impl Shard {
    fn open(folder: &Folder, name: &str) -> Result<Self, ModelError> {
        let refuse = |cause: String| ModelError::refused(name, cause);
        let io = |cause| ModelError::io(name, cause);
        let (file, size_bytes) = folder.file(name)?;
        if size_bytes < LENGTH_BYTES {
            return Err(refuse("too short to be a safetensors file".into()));
        }
        let mut length = [0; LENGTH_BYTES as usize];
        file.read_exact_at(&mut length, 0).map_err(io)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES.min(size_bytes - LENGTH_BYTES) {
            return Err(refuse(format!(
                "a header of {length} bytes exceeds the file or 16 MiB"
            )));
        }
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, LENGTH_BYTES).map_err(io)?;
        // Parsing also checks that offsets follow one another and agree with shapes and dtypes.
        let header: Metadata = serde_json::from_slice(&header)
            .map_err(|cause| refuse(format!("bad header: {cause}")))?;

        let data_start = LENGTH_BYTES + length;
        let needed = header.data_len() as u64;
        let held = size_bytes - data_start;
        if needed != held {
            return Err(refuse(format!(
                "the header describes {needed} bytes of data, not {held}"
            )));
        }
        let shard = Self {
            name: name.into(),
            size_bytes,
            header,
            data_start,
            file,
        };
        match shard
            .tensors()
            .into_iter()
            .find(|(_, info)| !is_admitted(info.dtype))
        {
            Some((tensor, info)) => Err(refuse(format!("{tensor} has dtype {}", info.dtype))),
            None => Ok(shard),
        }
    }

    /// Opens the files, and says which of them holds each tensor. No name may be in two.
    pub fn open_all<'a>(
        folder: &Folder,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(Vec<Self>, HashMap<String, usize>), ModelError> {
        let mut findings = Findings::default();
        let mut shards: Vec<Self> = Vec::new();
        let mut holders: HashMap<String, usize> = HashMap::new();
        for name in names {
            let Some(shard) = findings.note(Self::open(folder, name))? else {
                continue;
            };
            if shards
                .iter()
                .chain([&shard])
                .map(|shard| shard.data_start)
                .sum::<u64>()
                > MAX_ALL_HEADERS_BYTES
            {
                findings.add(name, "the model's headers have over 64 MiB together");
                break;
            }
            let tensors = shard.header.offset_keys();
            if holders.len() + tensors.len() > MAX_TENSORS {
                let cause = format!("the model has over {MAX_TENSORS} tensors");
                findings.add_as(ReasonKind::TooManyParts, name, cause);
                break;
            }
            let holder = |tensor: &String| shards.get(*holders.get(tensor)?);
            if let Some((tensor, earlier)) = tensors
                .iter()
                .find_map(|tensor| Some((tensor, holder(tensor)?)))
            {
                let cause = format!("{tensor} is also in {}", earlier.name);
                findings.add_as(ReasonKind::RepeatedTensor, name, cause);
                continue;
            }
            holders.extend(tensors.into_iter().map(|tensor| (tensor, shards.len())));
            shards.push(shard);
        }
        findings.conclude(Some((shards, holders)))
    }

    /// Every tensor, in the order of the file.
    pub fn tensors(&self) -> Vec<(String, &TensorInfo)> {
        let names = self.header.offset_keys().into_iter();
        names
            .filter_map(|name| self.info(&name).map(|info| (name, info)))
            .collect()
    }

    pub fn info(&self, tensor: &str) -> Option<&TensorInfo> {
        self.header.info(tensor)
    }

    pub fn parameters(&self) -> u64 {
        let elements = |info: &TensorInfo| info.shape.iter().product::<usize>() as u64;
        self.tensors()
            .into_iter()
            .map(|(_, info)| elements(info))
            .sum()
    }

    /// Fills `out` with a tensor's bytes from `start` on.
    pub fn read(&self, info: &TensorInfo, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let offset = self.data_start + (info.data_offsets.0 + start) as u64;
        self.file
            .read_exact_at(out, offset)
            .map_err(|cause| ModelError::io(&self.name, cause))
    }
}

fn is_admitted(dtype: Dtype) -> bool {
    use Dtype::*;
    matches!(dtype, F64 | F32 | F16 | BF16 | F8_E4M3 | F8_E5M2 | BOOL)
        || matches!(dtype, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
}

//! Embeddings, through fastembed on tract.

use std::path::Path;

use fastembed::{InitOptionsUserDefined, Pooling, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel};
use ort::sys::{OrtApi, OrtStatusPtr, OrtTensorTypeAndShapeInfo};

use crate::Result;

const MOST_TOKENS: usize = 256;

/// It is loaded for the first text, since a download has no model to load yet.
pub struct Model<'a> {
    folder: &'a Path,
    loaded: Option<TextEmbedding>,
}

impl<'a> Model<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, loaded: None }
    }

    /// One text at a time, since padding a batch to its longest text costs more than the batch saves.
    pub fn embed(&mut self, text: &str) -> Result<Vec<f32>> {
        let model = match &mut self.loaded {
            Some(model) => model,
            None => self.loaded.insert(load(self.folder)?),
        };
        Ok(model.embed([text], None)?.pop().ok_or("the model gave no vector")?)
    }
}

fn load(folder: &Path) -> Result<TextEmbedding> {
    ort::set_api(OrtApi { SetSymbolicDimensions: ignore_dimension_names, ..ort_tract::api() });
    let read = |name: &str| std::fs::read(folder.join(name)).map_err(|cause| format!("cannot read {name}: {cause}"));
    let tokenizer = TokenizerFiles {
        tokenizer_file: read("tokenizer.json")?,
        config_file: read("config.json")?,
        special_tokens_map_file: read("special_tokens_map.json")?,
        tokenizer_config_file: read("tokenizer_config.json")?,
    };
    let model = UserDefinedEmbeddingModel::new(read("onnx/model.onnx")?, tokenizer).with_pooling(Pooling::Mean);
    let options = InitOptionsUserDefined::new().with_max_length(MOST_TOKENS);
    Ok(TextEmbedding::try_new_from_user_defined(model, options)?)
}

/// Tract's own entry panics, and the names of dimensions are of no use here.
extern "system" fn ignore_dimension_names(
    _: *mut OrtTensorTypeAndShapeInfo,
    _: *mut *const std::ffi::c_char,
    _: usize,
) -> OrtStatusPtr {
    OrtStatusPtr::default()
}

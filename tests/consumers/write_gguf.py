"""Download a small chat model, and convert it to the GGUF file that test_llama_server.py serves.

Usage: python tests/consumers/write_gguf.py OUTPUT_FILE
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
DataType = gguf.GGMLQuantizationType


def add_hyperparameters(writer, config):
    for add_value, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add_value(config[key])


def add_tokenizer(writer, model_directory):
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    tokens_by_id = {token_id: token for token, token_id in tokenizer["model"]["vocab"].items()}
    token_types = [gguf.TokenType.NORMAL] * len(tokens_by_id)
    for added_token in tokenizer["added_tokens"]:
        token_types[added_token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokens_by_id[token_id] for token_id in range(len(tokens_by_id))])
    writer.add_token_types(token_types)
    # The merges, the special token ids and the chat template.
    gguf.SpecialVocab(model_directory, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_rotary_rows(weights, head_size):
    """Reorder each head's rotary pairs from rows (i, i + head_size / 2) to llama.cpp's (2i, 2i + 1)."""
    row_order = np.arange(head_size).reshape(2, -1).T.ravel()
    return weights.reshape(-1, head_size, weights.shape[1])[:, row_order].reshape(weights.shape)


def add_tensors(writer, model_directory, config):
    name_map = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = dict(safetensors.deserialize((model_directory / "model.safetensors").read_bytes()))
    for name, tensor in sorted(tensors.items()):
        data = np.frombuffer(tensor["data"], np.uint8)
        weights = gguf.dequantize(data, DataType[tensor["dtype"]]).reshape(tensor["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = interleave_rotary_rows(weights, config["hidden_size"] // config["num_attention_heads"])
        data_type = DataType.Q8_0 if weights.ndim > 1 else DataType.F32
        gguf_name = name_map[name.removesuffix(".weight")] + ".weight"
        writer.add_tensor(gguf_name, gguf.quantize(weights, data_type), raw_dtype=data_type)


def write_gguf(output_path):
    model_directory = Path(snapshot_download(MODEL, allow_patterns=FILES))
    config = json.loads((model_directory / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output_path, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, model_directory)
    add_tensors(writer, model_directory, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write_gguf(sys.argv[1])

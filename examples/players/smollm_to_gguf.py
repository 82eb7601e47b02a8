"""Download a SmolLM2 model, and write it in 8 bits as the file that llama.cpp serves.

pip install gguf huggingface_hub torch
python smollm_to_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct smollm.gguf
"""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def convert(model: str, out: Path) -> None:
    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(out, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids, special = tokenizer["model"]["vocab"], {each["id"] for each in tokenizer["added_tokens"]}
    kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds[token in special] for token in range(len(ids))])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_a_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, named = tensor.float().numpy(), str(names.get_name(name, [".weight"]))
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring rows together
            halves = weights.reshape(-1, 2, half_a_head, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(named, weights)
        else:
            writer.add_tensor(named, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))

"""Downloads SmolLM2-135M-Instruct, and writes it to the given path as GGUF for llama.cpp.

llama.cpp's own converter needs PyTorch. This one knows this model alone.
"""

import hashlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy the weights' bfloat16)
import numpy
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEIGHTS_DIGEST = "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"


def settings(name: str) -> Any:
    return json.loads(Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8"))


def describe(out: gguf.GGUFWriter, shape: dict[str, Any]) -> None:
    for add, key in [
        (out.add_block_count, "num_hidden_layers"),
        (out.add_context_length, "max_position_embeddings"),
        (out.add_embedding_length, "hidden_size"),
        (out.add_feed_forward_length, "intermediate_size"),
        (out.add_head_count, "num_attention_heads"),
        (out.add_head_count_kv, "num_key_value_heads"),
        (out.add_rope_freq_base, "rope_theta"),
        (out.add_layer_norm_rms_eps, "rms_norm_eps"),
        (out.add_bos_token_id, "bos_token_id"),
        (out.add_eos_token_id, "eos_token_id"),
    ]:
        add(shape[key])


def add_tokenizer(out: gguf.GGUFWriter) -> None:
    tokenizer = settings("tokenizer.json")
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    controls = {added["id"] for added in tokenizer["added_tokens"] if added["special"]}
    kinds = [gguf.TokenType.NORMAL, gguf.TokenType.CONTROL]
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list([by_id[number] for number in range(len(by_id))])
    out.add_token_types([kinds[number in controls] for number in range(len(by_id))])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_add_bos_token(False)
    out.add_chat_template(settings("tokenizer_config.json")["chat_template"])


def tensors(shape: dict[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    path = Path(hf_hub_download(MODEL, "model.safetensors"))
    if hashlib.sha256(path.read_bytes()).hexdigest() != WEIGHTS_DIGEST:
        sys.exit(f"the weights of {MODEL} have changed; check them, and update WEIGHTS_DIGEST")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape["num_hidden_layers"])
    head = shape["hidden_size"] // shape["num_attention_heads"]
    # llama.cpp rotates neighbouring rows of a head together, where the original rotates its halves.
    neighbours = numpy.arange(head).reshape(2, -1).T.ravel()
    for name, stored in load_file(path).items():
        weights = stored.astype(numpy.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            heads = weights.reshape(-1, head, weights.shape[1])
            weights = heads[:, neighbours].reshape(weights.shape)
        yield f"{names[name.removesuffix('.weight')]}.weight", weights


def main(path: str) -> None:
    shape, out = settings("config.json"), gguf.GGUFWriter(path, "llama")
    describe(out, shape)
    add_tokenizer(out)
    # Eight bits a weight are about twice as quick on a CPU.
    small = gguf.GGMLQuantizationType.Q8_0
    for name, weights in tensors(shape):
        if weights.ndim == 1:
            out.add_tensor(name, weights)
        else:
            out.add_tensor(name, gguf.quantize(weights, small), raw_dtype=small)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    main(sys.argv[1])

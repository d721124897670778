"""llama.cpp's server, set up to answer prompts in F32 as fast as it can: a speed peer."""

import http.client
import json
import math
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import torch

from common.reference import TEMPERATURE, Reference

# The benchmark tries each, since the best one depends on the CPU.
SETTINGS = {
    "flash attention": ["--flash-attn", "on"],
    "plain attention": ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"],
}
CONTEXT_TOKENS = 8192
START_TIMEOUT_S = 120
# Lifts the options' letters over all other tokens, and leaves their odds as they are.
LETTER_BIAS = 50.0


def interleave_rope_pairs(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """transformers rotates channel i with i + n, and llama.cpp's Llama rotates neighbours."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def can_convert(reference: Reference) -> bool:
    return (
        reference.architecture == "LlamaForCausalLM"
        and reference.model.config.rope_parameters["rope_type"] == "default"
    )


def write_gguf(reference: Reference, path: Path) -> None:
    config = reference.model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(CONTEXT_TOKENS)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    # Prompts arrive as token ids, but the server wants a text for each token.
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list([f"<{token}>" for token in range(config.vocab_size)])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in reference.model.named_parameters():
        tensor = parameter.detach()
        if heads := rotated.get(name.split(".")[-2]):
            tensor = interleave_rope_pairs(tensor, heads)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server:
    def __init__(self, socket_path: Path) -> None:
        self.socket_path = socket_path

    def request(
        self, method: str, route: str, body: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.socket_path))
            connection.request(method, route, json.dumps(body) if body else None)
            response = connection.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise ConnectionError(f"llama-server: {response.read().decode()}")
            return json.load(response)

    def answer(
        self, tokens: list[int], letters: list[int], reuse: bool
    ) -> tuple[list[float], float]:
        """The letters' probabilities, and the seconds that the server says the prompt took."""
        body = {
            "prompt": tokens,
            "cache_prompt": reuse,
            "n_predict": 1,
            "logit_bias": [[letter, LETTER_BIAS] for letter in letters],
            "samplers": ["top_k", "temperature"],
            "top_k": len(letters),
            "temperature": TEMPERATURE,
            "n_probs": len(letters),
            "post_sampling_probs": True,
        }
        reply = self.request("POST", "/completion", body)
        (first_token,) = reply["completion_probabilities"]
        found = {option["id"]: option["prob"] for option in first_token["top_probs"]}
        seconds = reply["timings"]["prompt_ms"] / 1000
        return [found.get(letter, 0.0) for letter in letters], seconds

    def answer_all(
        self, prompts: list[list[int]], letters: list[list[int]]
    ) -> tuple[list[list[float]], float]:
        """In sorted order, so that the server's cache saves every shared prefix."""
        order = sorted(range(len(prompts)), key=prompts.__getitem__)
        results = {
            index: self.answer(prompts[index], letters[index], reuse=index != order[0])
            for index in order
        }
        answers = [results[index][0] for index in range(len(prompts))]
        return answers, math.fsum(seconds for _, seconds in results.values())


@contextmanager
def serving(program: Path, model: Path, threads: int, setting: str) -> Iterator[Server]:
    """Keeps its socket and its log beside the model."""
    server = Server(model.with_suffix(".sock"))
    server.socket_path.unlink(missing_ok=True)
    log = model.with_suffix(".log")
    command = [str(program), "--model", str(model), "--host", str(server.socket_path)]
    command += ["--threads", str(threads), "--parallel", "1", "--cache-ram", "0"]
    with (
        log.open("w") as output,
        subprocess.Popen(command + SETTINGS[setting], stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not is_ready(server):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"llama-server did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


def is_ready(server: Server) -> bool:
    try:
        server.request("GET", "/health")
    except OSError:
        return False
    return True

"""The encoder's half of a Whisper model, from a folder in Hugging Face's layout."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from speechmotor.schemas.arrays import F32
from speechmotor.schemas.errors import InputError, UsageError

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
_SIZES = (
    "encoder_layers",
    "encoder_attention_heads",
    "d_model",
    "encoder_ffn_dim",
    "num_mel_bins",
    "max_source_positions",
)


class Affine(NamedTuple):
    """A linear layer (inputs x outputs, which multiplies fastest), or a layer norm's scale and offset."""

    weight: F32
    bias: F32


class Block(NamedTuple):
    attention_norm: Affine
    query_key_value: Affine  # stacked; the query is already divided by the root of a head's width
    attention_out: Affine
    feed_norm: Affine
    feed_in: Affine
    feed_out: Affine


@dataclass(frozen=True)
class Weights:
    heads: int
    convolutions: tuple[Affine, Affine]  # (3 taps x inputs) x outputs
    positions: F32
    blocks: tuple[Block, ...]
    final_norm: Affine

    @property
    def mel_bands(self) -> int:
        return int(self.convolutions[0].weight.shape[0]) // 3

    @property
    def width(self) -> int:
        return int(self.positions.shape[1])


class Layout(NamedTuple):
    """What a checked folder holds."""

    prefix: str  # of the encoder's tensor names
    layers: int
    heads: int


def require_extra() -> None:
    if not (find_spec("safetensors") and find_spec("huggingface_hub")):
        raise UsageError(
            "The encoder needs the extra `encoder`, which is not installed. "
            "Install speechmotor again with it, as in: pip install '.[encoder]'"
        )


def check_model(folder: Path) -> Layout:
    """Make sure that the folder holds a whole Whisper encoder, without loading it."""
    require_extra()
    from safetensors import SafetensorError, safe_open

    def refusal(finding: str) -> InputError:
        return InputError(
            f"{folder} is not a usable Whisper model: {finding}. "
            f"Give a folder with the {CONFIG_FILE} and {WEIGHTS_FILE} of one, such as openai/whisper-base."
        )

    for name in (CONFIG_FILE, WEIGHTS_FILE):
        if not (folder / name).is_file():
            raise refusal(f"it has no {name}")
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["model_type"] != "whisper":
            raise refusal(f"{CONFIG_FILE} describes a {config['model_type']} model")
        layers, heads, width, hidden, bands, positions = (int(config[key]) for key in _SIZES)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise refusal(f"{CONFIG_FILE} does not describe one ({error})") from error
    if not (0 < layers <= 100 and heads > 0 and width % heads == 0):
        raise refusal(f"{CONFIG_FILE} gives {layers} layers and {heads} heads for a width of {width}")
    try:
        with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
            tensors = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            found = {name: (tuple(part.get_shape()), part.get_dtype()) for name, part in tensors.items()}
    except (OSError, SafetensorError) as error:
        raise refusal(f"{WEIGHTS_FILE} is damaged or cut short ({error})") from error
    prefix = "model.encoder." if "model.encoder.conv1.weight" in found else "encoder."
    for name, wanted in _shapes(layers, width, hidden, bands, positions).items():
        shape, dtype = found.get(prefix + name, (None, None))
        if shape != wanted:
            raise refusal(f"{WEIGHTS_FILE} has no {prefix}{name} of shape {wanted}")
        if dtype not in ("F16", "F32"):
            raise refusal(f"its weights are {dtype}, and only F32 and F16 are read")
    return Layout(prefix, layers, heads)


def _shapes(layers: int, width: int, hidden: int, bands: int, positions: int) -> dict[str, tuple[int, ...]]:
    weights = {"conv1": (width, bands, 3), "conv2": (width, width, 3), "layer_norm": (width,)}
    for layer in range(layers):
        block = {f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")} | {
            "self_attn_layer_norm": (width,),
            "final_layer_norm": (width,),
            "fc1": (hidden, width),
            "fc2": (width, hidden),
        }
        weights |= {f"layers.{layer}.{name}": shape for name, shape in block.items()}
    return (
        {f"{name}.weight": shape for name, shape in weights.items()}
        | {f"{name}.bias": shape[:1] for name, shape in weights.items() if not name.endswith("k_proj")}
        | {"embed_positions.weight": (positions, width)}
    )


def read_weights(folder: Path) -> Weights:
    prefix, layers, heads = check_model(folder)
    from safetensors import safe_open

    def tensor(name: str) -> F32:
        """The stored tensor, with its axes reversed."""
        # Opened anew each time: what was read stays mapped while the file is open, and would count twice.
        with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
            return np.ascontiguousarray(file.get_tensor(prefix + name).T, np.float32)

    def affine(name: str) -> Affine:
        return Affine(tensor(f"{name}.weight"), tensor(f"{name}.bias"))

    def convolution(name: str) -> Affine:
        weight, bias = affine(name)
        return Affine(weight.reshape(-1, len(bias)), bias)

    def block(name: str) -> Block:
        query, value = affine(f"{name}.self_attn.q_proj"), affine(f"{name}.self_attn.v_proj")
        scale = np.float32((len(query.bias) // heads) ** -0.5)
        stacked = Affine(
            np.hstack([query.weight * scale, tensor(f"{name}.self_attn.k_proj.weight"), value.weight]),
            np.concatenate([query.bias * scale, np.zeros_like(query.bias), value.bias]),
        )
        rest = ("self_attn.out_proj", "final_layer_norm", "fc1", "fc2")
        return Block(
            affine(f"{name}.self_attn_layer_norm"), stacked, *(affine(f"{name}.{part}") for part in rest)
        )

    return Weights(
        heads,
        (convolution("conv1"), convolution("conv2")),
        tensor("embed_positions.weight").T.copy(),
        tuple(block(f"layers.{layer}") for layer in range(layers)),
        affine("layer_norm"),
    )

"""Open an exported transformer's ONNX graph and its tokenizer, for the encoder and the parser alike."""

from typing import Any


def open_session(graph: bytes) -> Any:
    """Load a graph to run on one thread, so that its results do not depend on the number of cores.

    Callers run several inputs side by side instead.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    # On a CPU, this fused kernel is slower than the two that it replaces.
    slower = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=slower)


def open_tokenizer(description: bytes) -> Any:
    """Load the JSON of a `tokenizers.Tokenizer`, which then neither pads nor cuts a text."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(description)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # a text that spells [SEP] stays text
    return tokenizer

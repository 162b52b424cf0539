"""The networks in their plain forms, sharing no code with the package. They run in float64 under `jax.enable_x64`."""

import jax.numpy as jnp


def dense(p, x):
    return x @ p["kernel"] + p["bias"]


def layer_norm(p, x):
    return (x - x.mean(-1, keepdims=True)) / jnp.sqrt(x.var(-1, keepdims=True) + 1e-5) * p["scale"] + p["bias"]


def mlp(p, x):
    for index in range(len(p) - 1):
        x = jnp.maximum(dense(p[f"Dense_{index}"], x), 0)
    return dense(p[f"Dense_{len(p) - 1}"], x)


def convolutions(p, images):
    x = images.astype(jnp.float64) / 255
    for layer in range(len(p) // 2):
        end, stride = x.shape[1] - 2, 1 if layer else 2
        taps = (
            x[:, i : i + end : stride, j : j + end : stride] @ p[f"kernel_{layer}"][i, j]
            for i in range(3)
            for j in range(3)
        )
        x = jnp.maximum(sum(taps) + p[f"bias_{layer}"], 0)
    return x


def projection(p, maps):
    return jnp.tanh(layer_norm(p["LayerNorm_0"], dense(p["Dense_0"], maps.reshape(len(maps), -1))))


def mlp_predictor(p, features, actions, frequencies):
    rows = jnp.stack([jnp.concatenate([features, actions.ravel(), omega]) for omega in frequencies])
    return dense(p["Dense_0"], jnp.maximum(dense(p, rows), 0))


def gpt_block(p, x, heads):
    normed, length = layer_norm(p["attention_norm"], x), x.shape[1]
    parts = (jnp.split(dense(p["attention"][name], normed), heads, -1) for name in ("query", "key", "value"))
    mixed = []
    for query, key, value in zip(*parts, strict=True):
        weights = jnp.tril(jnp.ones((length, length))) * jnp.exp(query @ key.mT / jnp.sqrt(key.shape[-1]))
        mixed.append(weights / weights.sum(-1, keepdims=True) @ value)
    x = x + dense(p["attention"]["output"], jnp.concatenate(mixed, -1))
    h = dense(p["expand"], layer_norm(p["mlp_norm"], x))
    return x + dense(p["contract"], h / 2 * (1 + jnp.tanh(jnp.sqrt(2 / jnp.pi) * (h + 0.044715 * h**3))))


def transformer_predictor(p, features, actions, frequencies, heads=2):
    """A causal GPT on a whole sequence (Φ, a_1, ..., a_T, ω) for each frequency."""
    start = [dense(p["embed_features"], features), *dense(p["embed_actions"], actions)]
    x = jnp.stack([jnp.stack([*start, omega]) for omega in dense(p["embed_frequencies"], frequencies)]) + p["position"]
    for name in sorted(name for name in p if name.startswith("shared")):
        x = gpt_block(p[name], x, heads)
    ends = {part: layer_norm(p[f"{part}_norm"], gpt_block(p[part], x, heads)[:, -1]) for part in ("cos", "sin")}
    return jnp.concatenate([dense(p[f"{part}_output"], end) for part, end in ends.items()], -1)

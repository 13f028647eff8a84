"""The papers' equations, word by word and one document at a time. It shares no code with the library."""

import torch


def gru(rnn, suffix, xs):
    (w_r, w_z, w_n), (u_r, u_z, u_n), (b_r, b_z, b_n), (c_r, c_z, c_n) = _gates(rnn, suffix, 3)
    h, states = torch.zeros_like(b_r), []
    for x in xs:
        r = torch.sigmoid(w_r @ x + b_r + u_r @ h + c_r)
        z = torch.sigmoid(w_z @ x + b_z + u_z @ h + c_z)
        h = (1 - z) * torch.tanh(w_n @ x + b_n + r * (u_n @ h + c_n)) + z * h
        states.append(h)
    return states


def lstm(rnn, suffix, xs):
    ws, us, bs, cs = _gates(rnn, suffix, 4)
    h, cell, states = torch.zeros_like(bs[0]), torch.zeros_like(bs[0]), []
    for x in xs:
        i, f, g, o = (w @ x + u @ h + b + c for w, u, b, c in zip(ws, us, bs, cs, strict=True))
        cell = torch.sigmoid(f) * cell + torch.sigmoid(i) * torch.tanh(g)
        h = torch.sigmoid(o) * torch.tanh(cell)
        states.append(h)
    return states


def _gates(rnn, suffix, count):
    return [
        getattr(rnn, f"{name}_l0{suffix}").chunk(count)
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    ]


def encode(encoder, xs, cell, pooling):
    if not xs:
        return torch.zeros(encoder.output_width, dtype=torch.float64)
    if cell is None:
        return sum(xs) / len(xs) if pooling == "mean" else torch.stack(xs).amax(0)
    run = {"gru": gru, "lstm": lstm}[cell]
    forward, backward = run(encoder.rnn, "", xs), run(encoder.rnn, "_reverse", xs[::-1])[::-1]
    hs = [torch.cat(pair) for pair in zip(forward, backward, strict=True)]
    if pooling == "last":
        return torch.cat([forward[-1], backward[0]])
    if pooling == "mean":
        return sum(hs) / len(hs)
    if pooling == "max":
        return torch.stack(hs).amax(0)
    scores = [
        torch.exp(torch.tanh(encoder.projection.weight @ h + encoder.projection.bias) @ encoder.context)
        for h in hs
    ]
    return sum(score / sum(scores) * h for score, h in zip(scores, hs, strict=True))


def window(layer, xs, t, places):
    """Tap k reads word t + places[k], where there is one."""
    inside = [(k, t + place) for k, place in enumerate(places) if 0 <= t + place < len(xs)]
    return layer.bias + sum(layer.weight[:, :, k] @ xs[index] for k, index in inside)


WINDOWS = {"cnn": ([-1, 0, 1], [-1, 0, 1, 2], [-2, -1, 0, 1, 2]), "short-cnn": ([0], [0, 1], [-1, 0, 1])}


def cnn(front, xs, k, places):
    ys = [
        torch.cat(
            [torch.relu(window(layer, xs, t, own)) for layer, own in zip(front.branches, places, strict=True)]
        )
        for t in range(len(xs))
    ]
    if not k:
        return ys
    pooled, norm = [], front.norm
    for t, y in enumerate(ys):
        ahead = sum(((other > y) | ((other == y) & (s < t))).int() for s, other in enumerate(ys))
        pooled.append(
            (y * (ahead < k) - norm.running_mean) / (norm.running_var + 1e-5).sqrt() * norm.weight + norm.bias
        )
    return pooled


def tcn(front, xs):
    for block, d in zip(front.blocks, [1, 2, 4, 8, 16, 32] * 2, strict=True):
        ys = xs
        for layer in (block.first, block.second):
            ys = [torch.relu(window(layer, ys, t, [-d * i for i in (4, 3, 2, 1, 0)])) for t in range(len(ys))]
        skips = xs if block.shortcut is None else [window(block.shortcut, xs, t, [0]) for t in range(len(xs))]
        xs = [torch.relu(y + skip) for y, skip in zip(ys, skips, strict=True)]
    return xs


def characters(encoder, xs, width):
    """Zhang et al.'s table of layers, with all of a layer's positions at once."""
    *convolutions, first, second = (layer for layer in encoder.layers if hasattr(layer, "weight"))
    ys = torch.stack(xs + [torch.zeros(width, dtype=torch.float64)] * (1014 - len(xs)))
    for layer, size, pool in zip(convolutions, [7, 7, 3, 3, 3, 3], [3, 3, 1, 1, 1, 3], strict=True):
        count = len(ys) - size + 1
        ys = torch.relu(layer.bias + sum(ys[k : k + count] @ layer.weight[:, :, k].T for k in range(size)))
        ys = ys.reshape(count // pool, pool, -1).amax(1)
    hidden = torch.relu(first.weight @ ys.T.flatten() + first.bias)
    return torch.relu(second.weight @ hidden + second.bias)


def subtree(composer, i, es, heads, relations, labelled, softmax):
    children = [j for j, head in enumerate(heads) if head == i]
    vs = [subtree(composer, j, es, heads, relations, labelled, softmax) for j in children]
    scores = [es[i] @ composer.attention @ v for v in vs]
    alphas = [torch.exp(s) / sum(map(torch.exp, scores)) if softmax else torch.sigmoid(s) for s in scores]
    if labelled:
        vs = [composer.relations[relations[j]] @ v for j, v in zip(children, vs, strict=True)]
    return torch.tanh(es[i] + sum(alpha * v for alpha, v in zip(alphas, vs, strict=True)))


def depth(i, heads):
    return 0 if heads[i] < 0 else 1 + depth(heads[i], heads)


# What each paper says its model is, apart from the library's presets: front, cell, pooling, composer.
PAPERS = {
    "han": (None, "gru", "attention", "sequence"),
    "han-avg": (None, "gru", "mean", "sequence"),
    "han-max": (None, "gru", "max", "sequence"),
    "hahnn-cnn": ("cnn", "gru", "attention", "sequence"),
    "hahnn-tcn": ("tcn", "gru", "attention", "sequence"),
    "discourse-full": (None, "lstm", "last", "full"),
    "discourse-unlabeled": (None, "lstm", "last", "unlabeled"),
    "discourse-root": (None, "lstm", "last", "root"),
    "discourse-additive": (None, "lstm", "last", "additive"),
    "discourse-depth": (None, "lstm", "last", "depth"),
    "discourse-han": (None, "gru", "attention", "subtrees"),
    "strata": (None, "gru", "attention", "guided"),
    "lstm": (None, "lstm", "mean", "additive"),
    "cnn-word": ("cnn", None, "max", "additive"),
    "cnn-char": (None, "characters", None, "additive"),
    "conv-grnn": ("short-cnn", None, "mean", "gated"),
    "lstm-grnn": (None, "lstm", "last", "gated"),
}


def logits(network, units, heads, relations):
    settings = network.settings
    front, cell, pooling, composer = PAPERS[settings.name]
    es = []
    for words in units:
        xs = [network.vectors[word] for word in words]
        if front:
            xs = (
                tcn(network.front, xs)
                if front == "tcn"
                else cnn(network.front, xs, settings.kmax, WINDOWS[front])
            )
        if cell == "characters":
            es.append(characters(network.encoder, xs, network.vectors.shape[1]))
        else:
            es.append(encode(network.encoder, xs, cell, pooling))
    if not es:
        return network.output.bias
    if composer == "sequence":
        v = encode(network.composer.encoder, es, cell, pooling)
    elif composer == "gated":
        v = encode(network.composer.encoder, es, "gru", "mean")
    elif composer == "guided":
        es = [e + network.composer.roles[relation] for e, relation in zip(es, relations, strict=True)]
        vs = [subtree(network.composer, i, es, heads, relations, False, False) for i in range(len(es))]
        guided = [e + network.composer.gate * v for e, v in zip(es, vs, strict=True)]
        v = encode(network.composer.readout.encoder, guided, cell, pooling)
    elif composer == "additive":
        v = sum(es) / len(es)
    elif composer == "depth":
        lambdas = [max(0.5, 1 - depth(i, heads) / 6) for i in range(len(es))]
        v = sum(weight * e for weight, e in zip(lambdas, es, strict=True)) / sum(lambdas)
    elif composer == "root":
        v = es[heads.index(-1)]
    elif composer == "subtrees":
        vs = [subtree(network.composer, i, es, heads, relations, False, False) for i in range(len(es))]
        v = encode(network.composer.readout.encoder, vs, cell, pooling)
    else:
        softmax = settings.tree_attention == "softmax"
        v = subtree(network.composer, heads.index(-1), es, heads, relations, composer == "full", softmax)
    return network.output.weight @ v + network.output.bias

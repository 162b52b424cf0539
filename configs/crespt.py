"""CRESP-T (section 5.3): DrQ plus a transformer that predicts the characteristic function of the next rewards.

The other settings are in drq.py and sac.py.
"""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "crespt"
    config.auxiliary = auxiliary = ConfigDict()
    auxiliary.objective = "crespt"
    auxiliary.length = 2  # T, the rewards in a sequence.
    auxiliary.frequencies = 256  # κ, drawn from N(0, I) for each update.
    auxiliary.discount = 0.99  # γ in the phase ⟨ω, r⟩.
    auxiliary.cosine_weight = 0.5  # λ in WSE + λ·SCS (Eq. 9).
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.width = 64  # Of a token.
    auxiliary.blocks = 3  # The last two stand side by side, for cos and sin.
    auxiliary.heads = 2  # Of attention.
    auxiliary.dropout = 0.1  # On embeddings, attention weights and residual branches.
    return config

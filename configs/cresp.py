"""CRESP (section 5.2): DrQ plus an MLP that predicts the characteristic function of the next rewards.

The other settings are in drq.py and sac.py.
"""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "cresp"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "cresp"
    auxiliary.length = 5  # T, the rewards in a sequence.
    auxiliary.frequencies = 256  # κ, drawn from N(0, I) for each update.
    auxiliary.discount = 0.99  # γ in the phase ⟨ω, r⟩.
    auxiliary.cosine_weight = 0.0  # λ: the loss is WSE alone (Eq. 4).
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 1024  # Units in the predictor's hidden layer.
    auxiliary.spread = 1.0  # The standard deviation of ω.
    auxiliary.per_window = False  # The batch shares its frequencies.
    # The ablations of sections 6.5, 6.6 and B.3.
    auxiliary.squared_weight = 1.0  # Of WSE. 0 leaves SCS alone.
    auxiliary.output = "linear"  # Or cos, or mod, which keep ψ within [-1, 1].
    auxiliary.every_length = False  # Predict for each length from 1 to T (mlen), instead of T alone (flen).
    auxiliary.summed = False  # The characteristic function of the rewards' sum, instead of their sequence.
    auxiliary.gaussian = "standard"  # Or min, or max: ω's mean and spread learn to minimise or maximise the loss.
    return config

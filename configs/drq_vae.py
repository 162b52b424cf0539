"""DrQ-VAE (section 6.6.2): DrQ plus a variational model of the next rewards."""

from ml_collections import ConfigDict

import crespjax


def get_config() -> ConfigDict:
    config = crespjax.get_config("drq")
    config.name = "drq_vae"
    config.auxiliary = auxiliary = ConfigDict(type_safe=False)
    auxiliary.objective = "vae"
    auxiliary.length = 5  # T, the transitions in a window.
    auxiliary.learning_rate = 1e-3  # Of the auxiliary loss's own Adam.
    auxiliary.hidden = 1024  # Units in each hidden layer of the encoder and the decoder.
    auxiliary.latent = 64  # The size of the Gaussian code.
    auxiliary.divergence_weight = 1.0  # Of the KL term: a plain VAE.
    return config

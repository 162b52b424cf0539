"""The shipped configs, installed as `crespjax.configs`."""

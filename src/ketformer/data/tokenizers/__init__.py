"""From samples to tokens. `read` finds what kind of samples they are, and `fit_tokenizer` meets a `TokenRequest`."""

"""Small sentence-transformers folders with random weights, of any architecture."""

import shutil

from turnout_encoders.models import DEFAULT_MODEL, resolve

WIDTH = 32


def tiny_model(folder, family="bert", pooling="mean", after=(), config=None, max_length=40, **options):
    """`after` are further modules, and `options` go to SentenceTransformer. Returns that, saved in `folder`."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import AutoConfig, AutoModel

    torch.manual_seed(0)
    sizes = {"vocab_size": 30522, "hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 2 * WIDTH}
    network = AutoModel.from_config(AutoConfig.for_model(family, **sizes, **config or {}))
    with torch.no_grad():  # fresh biases are zero and fresh attention is even, which would hide mistakes
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    network.save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(resolve(DEFAULT_MODEL)[0].folder / name, folder)
    modules = [Transformer(str(folder), max_seq_length=max_length), Pooling(WIDTH, pooling), *after]
    model = SentenceTransformer(modules=modules, device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return model

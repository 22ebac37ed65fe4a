"""The accuracy on the ten digits of a two-layer PyTorch vision transformer, with each kind of attention."""

import argparse

import numpy as np
import torch
from sklearn.model_selection import train_test_split

import ketformer as kf

WIDTH, HEADS, BATCH = 32, 2, 64


class VisionTransformer(torch.nn.Module):
    """16 patches of 2 x 2 pixels. The class token learns of the image through attention alone."""

    def __init__(self, kind):
        super().__init__()
        self.patches = torch.nn.Conv2d(1, WIDTH, 2, stride=2)
        self.positions = torch.nn.Parameter(0.5 * torch.randn(17, WIDTH))
        self.layers = torch.nn.Sequential()
        for _ in range(2):
            layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
            if kind != "softmax":
                layer.self_attn = kf.torch.MultiheadAttention(WIDTH, HEADS, kind=kind, batch_first=True)
            self.layers.append(layer)
        self.head = torch.nn.Sequential(torch.nn.LayerNorm(WIDTH), torch.nn.Linear(WIDTH, 10))

    def forward(self, images):
        tokens = torch.nn.functional.pad(self.patches(images[:, None]).flatten(2).mT, (0, 0, 1, 0))
        return self.head(self.layers(tokens + self.positions)[:, 0])


def accuracy(kind, seed, epochs, x_train, x_test, y_train, y_test):
    """After the last epoch."""
    torch.manual_seed(seed)
    network, n_batches = VisionTransformer(kind), len(x_train) // BATCH
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=epochs * n_batches)
    for _ in range(epochs):
        for rows in torch.randperm(len(x_train)).split(BATCH)[:n_batches]:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(x_train[rows]), y_train[rows], label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        return 100 * (network.eval()(x_test).argmax(1) == y_test).double().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["softmax", "photonic", "eqsam", "swap"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=25)
    parser.add_argument("--validation", action="store_true", help="score on a fifth of the training images")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the tensors are small, and the sums' order then does not depend on the cores
    data = kf.load_dataset("digits")
    parts = [data.x_train, data.x_test, data.y_train, data.y_test]
    if arguments.validation:
        parts = train_test_split(data.x_train, data.y_train, test_size=0.2, stratify=data.y_train, random_state=0)
    images = [torch.tensor((own - parts[0].mean()) / parts[0].std(), dtype=torch.float32) for own in parts[:2]]
    labels = [torch.tensor(own, dtype=torch.long) for own in parts[2:]]
    for kind in arguments.kinds:
        scores = [accuracy(kind, seed, arguments.epochs, *images, *labels) for seed in range(arguments.seeds)]
        print(f"{kind:<9}{np.mean(scores):.1f} % of {len(labels[1])} images; by seed {np.round(scores, 1)}", flush=True)


if __name__ == "__main__":
    main()

"""Train EQSAM and photonic attention behind a PyTorch convolution, on scikit-learn's ten digits."""

import jax
import torch
from torch import nn

import ketformer as kf


class Patches(nn.Module):
    """From images (batch, 8, 8) to four tokens (batch, 4, width), one for each quarter."""

    def __init__(self, width):
        super().__init__()
        self.convolutions = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, width, 4, stride=4))

    def forward(self, images):
        return self.convolutions(images[:, None]).flatten(2).mT


def networks():
    eqsam = kf.nn.EQSAM(n_qubits=5, n_memories=16, n_tokens=4, n_classes=10, n_layers=2, key=jax.random.key(0))
    photonic = kf.nn.PhotonicAttention(n_modes=16, key=jax.random.key(0))
    return {
        "EQSAM": nn.Sequential(Patches(5), kf.torch.wrap(eqsam)),
        "photonic attention": nn.Sequential(Patches(16), kf.torch.wrap(photonic), nn.Flatten(), nn.Linear(4 * 16, 10)),
    }


def train(network, images, labels, epochs=12):
    optimizer = torch.optim.Adam(network.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()
        schedule.step()


def main():
    torch.manual_seed(0)
    data, accuracies = kf.load_dataset("digits"), {}
    x_train, x_test = (torch.tensor(images / data.x_train.max()).float() for images in (data.x_train, data.x_test))
    for name, network in networks().items():
        train(network, x_train, torch.tensor(data.y_train).long())
        with torch.no_grad():
            accuracies[name] = (network(x_test).argmax(1).numpy() == data.y_test).mean()
        print(f"{name}: {accuracies[name]:.1%} of {len(x_test)} test images")
    return accuracies


if __name__ == "__main__":
    main()

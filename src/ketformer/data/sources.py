"""Where the named data sets live, and how each is read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ketformer.data.formats import Splits, read_cifar, read_diabetes, read_digits, read_idx, read_medmnist, read_reviews
from ketformer.data.generated import fixed_splits, needle, recall
from ketformer.data.targets import REGRESSION


class Source(NamedTuple):
    read: Callable[[Sequence[Path]], Splits]
    url: str  # with {} for a file's name; after a #, its place in a zip archive
    files: dict[str, str]  # name -> checksum
    folder: str | None = None  # if it is not named like the data set
    task: str | None = None  # if its labels leave it in doubt


def _idx(url: str, *checksums: str) -> Source:
    kinds = "images-idx3-ubyte.gz", "labels-idx1-ubyte.gz"
    names = (f"{split}-{kind}" for split in ("train", "t10k") for kind in kinds)
    return Source(read_idx, url, dict(zip(names, checksums, strict=True)))


def _reviews(file: str, checksum: str) -> Source:
    archive = "https://archive.ics.uci.edu/static/public/331/sentiment+labelled+sentences.zip"
    return Source(read_reviews, archive + "#sentiment labelled sentences/{}", {file: checksum}, "sentiment")


# The checksums that MedMNIST publishes.
_MEDMNIST_MD5 = {
    "bloodmnist": "7053d0359d879ad8a5505303e11de1dc",
    "breastmnist": "750601b1f35ba3300ea97c75c52ff8f6",
    "chestmnist": "02c8a6516a18b556561a56cbdd36c4a8",
    "dermamnist": "0744692d530f8e62ec473284d019b0c7",
    "octmnist": "c68d92d5b585d8d81f7112f81e2d0842",
    "organamnist": "68e3f8846a6bd62f0c9bf841c0d9eacc",
    "organcmnist": "b9ceb9546e10131b32923c5bbeaea2b1",
    "organsmnist": "9ab87b696fb54e2a387ebe992d6ed5f1",
    "pathmnist": "a8b06965200029087d5bd730944a56c1",
    "pneumoniamnist": "28209eda62fecd6e6a2d98b1501bb15f",
    "retinamnist": "bd4c0672f1bba3e3a89f0e4e876791e4",
    "tissuemnist": "ebe78ee8b05294063de985d821c1c34b",
}

SOURCES = {
    "digits": Source(read_digits, "", {}),
    "diabetes": Source(read_diabetes, "", {}, task=REGRESSION),
    "recall": Source(fixed_splits(recall, 20_000, 2000), "", {}),
    "needle": Source(fixed_splits(needle, 2000, 500), "", {}),
    "mnist": _idx(
        "https://ossci-datasets.s3.amazonaws.com/mnist/{}",
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ),
    "fashion-mnist": _idx(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/{}",
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ),
    "cifar10": Source(
        read_cifar,
        "https://www.cs.toronto.edu/~kriz/{}",
        {"cifar-10-binary.tar.gz": "md5:c32a1d4ab5d03f1284b67883e8d87530"},
    ),
    "yelp": _reviews("yelp_labelled.txt", "c76468b7b5c6e56a0804d728345c5f84aa2142ddb214420f61cc9cfd4c00d2ea"),
    "imdb": _reviews("imdb_labelled.txt", "aef2e49e3da25714d61175e3a6e68eeef74a20a2f914318dc3be9947ea86512d"),
    "amazon": _reviews("amazon_cells_labelled.txt", "47003fc0a0d4840b00e96e715b6189bad09e7443a3da41c4cbe12ffc79f86ae3"),
    **{
        name: Source(
            read_medmnist, "https://zenodo.org/records/10519652/files/{}?download=1", {f"{name}.npz": f"md5:{md5}"}
        )
        for name, md5 in _MEDMNIST_MD5.items()
    },
}

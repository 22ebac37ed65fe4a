"""The comparisons that chose the defaults for large sets of images. It never scores a test image.

Each candidate trains on the first 50,000 training images, and is scored on the other 10,000. A candidate is the default
with the settings shown. Short runs ranked the architectures, and longer ones the shifts and the sizes.
"""

import argparse
import time

import ketformer as kf

N_TRAINING = 50_000
PLAIN = {"image_shift": 0}
NARROW = {"n_modes": 64, "learning_rate": 0.005, "query_map": False}
CANDIDATES = {
    "eqsam": [
        PLAIN | {"epochs": 3, "n_memories": 32, "token_width": 30},
        PLAIN | {"epochs": 3, "n_memories": 32, "n_qubits": 5, "n_tokens": 16, "token_width": 25},
        PLAIN | {"epochs": 3, "n_memories": 64, "n_qubits": 7, "n_tokens": 4, "token_width": 35, "patch_overlap": 4},
        PLAIN | {"epochs": 3, "n_memories": 64, "token_width": 15, "patch_overlap": 1},
        PLAIN | {"epochs": 3, "n_memories": 64, "token_width": 30},
        PLAIN | {"epochs": 15, "n_memories": 64, "token_width": 30, "input_noise": 0.02},
        {"epochs": 15, "n_memories": 64, "token_width": 15, "patch_overlap": 3},
        {"epochs": 20, "image_shift": 0.4},
    ],
    "pgket": [
        PLAIN | NARROW | {"epochs": 5, "token_width": 48},
        PLAIN | NARROW | {"epochs": 5, "n_tokens": 9},
        PLAIN | NARROW | {"epochs": 5, "token_width": 48, "query_map": True},
        NARROW | {"epochs": 20, "token_width": 48, "image_shift": 0.35},
        NARROW | {"epochs": 20, "image_shift": 0.6, "input_noise": 0.05},
        {"epochs": 20, "image_shift": 0.45},
        {"epochs": 20},
    ],
}
MODELS = {"eqsam": kf.EQSAMClassifier, "pgket": kf.PGKETClassifier}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[*MODELS], choices=MODELS)
    parser.add_argument("--data", nargs="+", default=["mnist", "fashion-mnist"])
    parser.add_argument("--first", type=int, help="run only this many of each model's candidates")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.data:
        data = kf.load_dataset(name)
        images, labels = data.x_train, data.y_train
        for model_name in options.models:
            for settings in CANDIDATES[model_name][: options.first]:
                model = MODELS[model_name](**settings, random_state=options.seed, verbose=False)
                began = time.process_time()
                model.fit(images[:N_TRAINING], labels[:N_TRAINING])
                seconds, accuracy = time.process_time() - began, model.score(images[N_TRAINING:], labels[N_TRAINING:])
                print(f"{name}, {model_name}, {settings}: {accuracy:.2%}, {seconds:.0f} CPU-seconds", flush=True)

"""scikit-learn's checks on every classifier and regressor, or on those that are named."""

import sys
import warnings

from sklearn.utils.estimator_checks import check_estimator

import ketformer as kf
from ketformer.estimators.registry import CLASSES

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or CLASSES:
        results = check_estimator(getattr(kf, name)(verbose=False), on_fail=None)
        failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
        print(f"{name}: {sum(each['status'] == 'passed' for each in results)} passed", flush=True)
        for check, error in failed.items():
            print(f"    failed {check}: {' '.join(str(error).split()):.150}", flush=True)

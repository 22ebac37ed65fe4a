"""What a model is asked to predict. A task owns its targets, head, loss, metrics and decoding."""

from typing import Any

from ketformer.tasks.classification import Classification
from ketformer.tasks.multi_label import MultiLabel
from ketformer.tasks.regression import Regression
from ketformer.tasks.task import Metric, Task

TASKS: dict[str, Any] = {task.name: task for task in (Classification, MultiLabel, Regression)}

__all__ = ["TASKS", "Classification", "Metric", "MultiLabel", "Regression", "Task"]

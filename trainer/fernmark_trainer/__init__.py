"""The fernmark trainer: `train(load_dataset(path), TrainingConfig.preset("hybrid"))` returns a model.

Reading data sets needs only numpy; `train` needs the `train` extra.
"""

from edgeruntime import Model
from edgeruntime.errors import require
from fernmark_trainer.config import TrainingConfig
from fernmark_trainer.datasets import Dataset, DatasetError, LabelledFace, load_dataset

__all__ = ["Dataset", "DatasetError", "LabelledFace", "TrainingConfig", "load_dataset", "train"]


def train(dataset: Dataset, config: TrainingConfig | None = None) -> Model:
    """Learn a model. The same data, config and machine give the same bytes."""
    pipeline = require("fernmark_trainer.pipeline", "train", "training")
    return Model(pipeline.train_parts(dataset, config or TrainingConfig()).model)

"""The detector: learned where there are photographs without faces, and otherwise borrowed."""

import dataclasses
import functools

from edgeruntime.model import schema
from edgeruntime.model.arrays import Detector, ModelData
from edgeruntime.model.fmk import read_model
from fernmark_trainer import placement
from fernmark_trainer.augmentation.canvases import Mix
from fernmark_trainer.borrowing import borrowed_detector
from fernmark_trainer.detection.boosting import learn_detector
from fernmark_trainer.streams import Stream
from fernmark_trainer.workshop import Workshop


def learn(shop: Workshop, model: ModelData) -> ModelData:
    if not shop.negatives:
        borrowed = borrowed_detector(read_model(), placement.window_placement(shop.survey))
        return dataclasses.replace(model, detector=borrowed)

    def learned() -> Detector:
        mix = Mix(occluded=0.42, masks=0.4, warped=shop.config.warped / 2)
        training = shop.pool(Stream.DETECTOR_PICTURES, mix)
        held_out = shop.held_out(Stream.DETECTOR_VALIDATION_PICTURES, mix, 30)
        advance = functools.partial(shop.progress.advance, 1 / shop.config.detector_trees)
        return learn_detector(training, held_out, shop.survey.mean, shop.negatives, shop.config, advance)

    return dataclasses.replace(model, detector=shop.checkpoints.get("detector", schema.DETECTOR, learned))

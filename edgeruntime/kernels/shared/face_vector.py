"""The layout of a *face vector*: every number that is measured on a fitted face, as float64.

The `describe` kernel fills it, in the parts that are asked for. Each is a Q32 integer over FACE_ONE, so that all
backends and processors give the same.
"""

FACE_BITS = 32
FACE_ONE = 1 << FACE_BITS
LONGEST_TEXT = 15  # bytes of one of them, with three decimals

# Where each run of numbers begins. Pairs are the picture's left and then its right, or x and then y.
BOX, POSE, MOUTH_OPEN, LID_GAPS, EYE_MIDDLES, IRISES, GAZE, POINTS = 0, 4, 10, 11, 13, 17, 21, 23

# The parts, as bits. Irises and gaze are worked out from parts before them, which must be filled or asked for too.
POINTS_PART, BOX_PART, SIGMA_PART, OCCLUSION_PART, MOUTH_PART, POSE_PART, EYES_PART, IRISES_PART, GAZE_PART = (
    1 << bit for bit in range(9)
)
GAUGED_PARTS = SIGMA_PART | MOUTH_PART | POSE_PART | EYES_PART | IRISES_PART
ESTIMATOR_PART = 2 * GAZE_PART  # shifted left by an estimator's index: its outputs


def sigma_at(points: int) -> int:
    return POINTS + 2 * points


def occlusion_at(points: int) -> int:
    return POINTS + 3 * points


def outputs_at(points: int) -> int:
    return POINTS + 4 * points

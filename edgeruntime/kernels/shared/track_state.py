"""The layout of a *track state*: the int32 vector that one frame leaves of one tracked face for the next.

It holds the fit's state, a summary that Python reads in one go, and the temporal filter's memory.
"""

from edgeruntime.model.state import Layout

# The summary: the face's place and bounds, Q16; then how closed each eye is and how covered, Q12.
PLACE, BOUNDS, LIDS, SUMMARY_SIZE = 0, 4, 8, 12
# The filter's rows, each a (2n,) shape: its result, a quick and a slow running mean, and the last step.
FILTERED, QUICK, SLOW, STEP = range(4)
FILTER_ROWS = 4
# Points are filtered in groups: the head, which moves them all, each eye, and the mouth.
GROUPS = 4
HEAD, LEFT_EYE, RIGHT_EYE, MOUTH = range(GROUPS)
# After the rows: each group's noise and gain; then how closed each eye was, and by how much that usually changes.
NOISE, GAIN, LID, LID_NOISE = 0, GROUPS, 2 * GROUPS, 2 * GROUPS + 2
GROUP_MEMORY = LID_NOISE + 2


class TrackLayout:
    """Slices of a model's track states."""

    def __init__(self, layout: Layout) -> None:
        self.state = slice(layout.size)
        self.summary = slice(layout.size, layout.size + SUMMARY_SIZE)
        self.rows = slice(self.summary.stop, self.summary.stop + FILTER_ROWS * layout.shape.stop)
        self.filtered = slice(self.rows.start, self.rows.start + layout.shape.stop)
        self.groups = slice(self.rows.stop, self.rows.stop + GROUP_MEMORY)
        self.size = self.groups.stop

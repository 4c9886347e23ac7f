"""Every number by which the tracker decides. Those that depend on a model are in its calibration."""

# Remembering a face
MEMORY_SECONDS = 2.0  # a face that comes back to its place within this time keeps its id
RETRY_SECONDS = 1.0  # it is looked for there in every frame, until this long after it was seen or hidden
HIDDEN_SECONDS = 15.0  # the memory lasts up to this long while another face stands before it
BEHIND = 1.3  # face widths between the two, for that
SAME_PERSON = 1.5  # face widths from where a lost one should be
AGE_WEIGHT = 0.5  # face widths for each second since, to choose among several lost ones
SLOW_FRAMES, LONGEST_FRAME_SECONDS = 3, 60.0  # on a slow camera, an id outlasts a gap of so many of its usual frames

# Following
SMALL_STEP = 0.04  # of the face's size; the cascade copes with less, and guessing it would feed its noise back
MOMENTUM, LONGEST_GUESS_SECONDS = 0.6, 0.1
COURSE_SECONDS = 0.4  # over which a face's steady motion is averaged
SMALLEST_SHARE = 0.5  # of `min_size`: a tracked face may shrink this far
MOST_OVERLAP = 0.45  # intersection over union; beyond it, two fits are of one face
CONFIDENCE_WEIGHT = 0.5  # face widths of surprise that weigh as much as all of the confidence, when two tracks claim it
LOOK_WEIGHT, LOOK_SECONDS = 2.0, 0.25  # the same for a wholly other look; and how often a look is noted
LOST_WITHOUT_DETECTOR = 2  # frames; for a model without a confidence

# Searching
SWEEP_SECONDS, SWEEP_SECONDS_IN_COMPANY = 0.35, 0.85  # for one round of the frame: empty, and while anyone is tracked
PATIENCE_SECONDS = 0.15  # a weak candidate may wait this long for its fit
# In company, a fit with this share of the confidence that it needs is tried in so many more frames. A round is slow
# then, and passes over a face that has come to rest.
NEAR_MISS, MORE_TRIES = 0.2, 2
CUT_SHARE, CUT_SHARE_AFTER_A_LOSS = 0.35, 0.1  # of a recording's picture that changes, for a full search
NEW_SCENE_SHARE = 0.7  # and for the old places to be no guide
CUT_LEVELS = 12  # grey levels that count as a change

# Times that cannot be seconds: so many steps in a row, each this long and this much longer than it really took
ODD_STEPS, ODD_STEP_SECONDS, ODD_STEP_FACTOR = 4, 3.0, 20

# Events. An eye's openness is against its owner's usual opening.
EVENT_GAP_SECONDS = 0.35  # frames further apart than this have a gap between them
EYE_SHUT, EYE_OPEN_AGAIN = 0.5, 0.68
CLOSED_SECONDS = 1.0  # by default, for `eyes_closed`
LONGEST_BLINK_SECONDS = 1.0
# A dip this deep and brief, below the mean of so long, is a blink too.
BLINK_DIP, DIP_SECONDS, RECENT_SECONDS = 0.3, 0.3, 0.2
# The two eyes' noise is unrelated, so the usual step of their difference measures it, whatever the lids do. A blink
# must be so many of those deep. It is averaged over so many frames, and a larger step counts as this one.
BLINK_OVER_NOISE, NOISE_FRAMES, LARGEST_NOISE = 3.2, 20, 0.5
WINK_GAP, WINK_SECONDS = 0.45, 0.12  # between the two eyes, and for how long
YAWN_OPEN, YAWN_OVER, YAWN_SECONDS = 0.9, 0.6, 1.5  # on the scale of `mouth_open`, which a yawn overshoots
MOUTH_SECONDS = 0.15  # between looks at the mouth
CLOSED_SHARE_SECONDS = 60
# The usual opening, on the model's own scale: the first guess and its weight, and how it is learned
FIRST_OPENING, FIRST_OPENING_SECONDS = 0.9, 0.05
PLAINLY_NOT_SHUT, LEAST_OPENING = 0.35, 0.55
OPENING_SECONDS, OPENING_FALL = 20.0, 0.5

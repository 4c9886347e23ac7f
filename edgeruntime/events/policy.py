"""Every number by which events are decided. An eye's openness is against its owner's usual opening."""

GAP_SECONDS = 0.35  # frames further apart than this have a gap between them
EYE_SHUT, EYE_OPEN_AGAIN = 0.5, 0.68
CLOSED_SECONDS = 1.0  # by default, for `eyes_closed`
LONGEST_BLINK_SECONDS = 1.0
# A dip this deep and brief, below the mean of so long, is a blink too.
BLINK_DIP, DIP_SECONDS, RECENT_SECONDS = 0.3, 0.3, 0.2
# The two eyes' noise is unrelated, so the usual step of their difference measures it, whatever the lids do. A blink
# must be so many of those deep. It is averaged over so many frames, and a larger step counts as this one.
BLINK_OVER_NOISE, NOISE_FRAMES, LARGEST_NOISE = 3.2, 20, 0.5
WINK_GAP, WINK_SECONDS = 0.45, 0.12  # between the two eyes, and for how long
YAWN_OPEN, YAWN_OVER, YAWN_SECONDS = 0.85, 0.55, 1.5  # of `mouth_open`
MOUTH_SECONDS = 0.15  # between looks at the mouth
CLOSED_SHARE_SECONDS = 60
# The usual opening, on the model's own scale: the first guess and its weight, and how it is learned
FIRST_OPENING, FIRST_OPENING_SECONDS = 0.9, 0.05
PLAINLY_NOT_SHUT, LEAST_OPENING = 0.35, 0.55
OPENING_SECONDS, OPENING_FALL = 20.0, 0.5

"""Every number by which the tracker decides. Evidence is measured from a share of the model's threshold."""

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
SMALLEST_SHARE, SMALLEST_PIXELS = 0.5, 15  # a tracked face may shrink this far: of `min_size`, and in all
MOST_OVERLAP = 0.45  # intersection over union; beyond it, two fits are of one face
CONFIDENCE_WEIGHT = 0.5  # face widths of surprise that weigh as much as all of the confidence, when two tracks claim it

# A track's evidence is a running logit that its fit lies on a face. A tentative track is reported once that rises to
# the first threshold, and any track is lost when it falls below the second.
CONFIRMED_EVIDENCE, LOST_EVIDENCE = 3.0, -2.2
# Evidence above this spares a track its check, and fades by so much in each frame.
CHECK_EVIDENCE, MOST_EVIDENCE, FADING = 0.0, 7.5, 0.125
DOUBT_WEIGHT, TENTATIVE_WEIGHT = 0.5, 0.25  # the share that counts at once: of a poor check, and of a tentative track's
TENTATIVE_SHARE, TENTATIVE_FRAMES = 0.1, 15  # of `min_confidence` that begins a tentative track, and how long it has

# Searching
VIDEO_SHARE = 0.3  # of a candidate's score that counts, as noise gives a look-alike a new chance in every round
SWEEP_SECONDS, SWEEP_SECONDS_IN_COMPANY = 0.35, 0.85  # for one round of the frame: empty, and while anyone is tracked
PATIENCE_SECONDS, PATIENCE_FRAMES = 0.075, 8  # if frames come so soon, candidates are spread over about so many
CUT_SHARE, CUT_SHARE_AFTER_A_LOSS = 0.35, 0.1  # of a recording's picture that changes, for a full search
CUT_RISE = 0.15  # and by which the first must exceed that of the frames before
NEW_SCENE_SHARE = 0.7  # for the old places to be no guide
CUT_LEVELS = 12  # grey levels that count as a change

# Life. A new face counts as living for a while, and each blink or move adds to that, up to a limit.
FIRST_LIFE_SECONDS, SIGN_SECONDS, MOST_LIFE_SECONDS = 4.0, 8.0, 24.0
SETTLING_SECONDS, LOOK_SECONDS = 0.6, 0.25  # until its first points are steady, and between looks at them
# Face widths: that a living face moves, and that two fits of one picture may differ
LIVING_MOVE, SAME_PICTURE = 0.018, 0.05

# Times that cannot be seconds: so many steps in a row, each this long and this much longer than it really took
ODD_STEPS, ODD_STEP_SECONDS, ODD_STEP_FACTOR = 4, 3.0, 20

"""The thresholds that were tuned to the shipped weights. After a change: python -m training --thresholds"""

GUIDED = {
    "overlap": -0.5,  # the logit from which guidance is followed
    "stranger_lately": -0.3,  # in a stream, the logits from which a lone talker may be silenced
    "stranger_now": -1.5,
}
THRESHOLDS: dict[str, dict[str, float]] = {
    "lookahead": {"overlap": GUIDED["overlap"]},
    "causal": GUIDED,
    "dry": {},
    "presence": {"person": -1.0, "wordless": -2.0},  # the logits from which a loud sound is kept
    "speaker": {  # all but the first are cosines
        "half_seconds": 0.5,  # so much speech gives an embedding that is half noise
        "same": 0.75,  # two clusters of one recording are one person
        "distinct": 0.3,  # a brief voice is a person of their own
        "two_people": 0.65,  # two clusters of a sample are surely not
        "found": 0.68,  # a person is the one in a sample
        "absent": 0.45,  # or is not
        "lead": 0.12,  # by which a person outdoes those whom they talk with
        "live_absent": 0.45,  # the last second of a stream is not the person in a sample
        "live_same": 0.75,  # nor as they have sounded in this stream
    },
}

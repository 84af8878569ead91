"""The thresholds that were tuned to the shipped weights. After a change: python -m training --thresholds"""

GUIDED = {
    "overlap": -0.5,  # the logit from which guidance is followed
    "surely_own": -5.0,  # the logit of a stranger under which the voice is beyond doubt
    "stranger_lately": -0.3,  # in a stream, the logits from which a lone talker may be silenced
    "stranger_now": -1.5,
}
THRESHOLDS: dict[str, dict[str, float]] = {
    "lookahead": {name: GUIDED[name] for name in ("overlap", "surely_own")},
    "causal": GUIDED,
    "dry": {},
    "presence": {"person": 0.5, "wordless": -0.5},  # the logits from which a loud sound is kept
    "speaker": {  # cosines, but for the first and the veto
        "half_seconds": 0.5,  # so much speech gives an embedding that is half noise
        "same": 0.93,  # two clusters of one recording are one person
        "chance": 0.7,  # over the root of their seconds, added to their likeness first
        "distinct": 0.1,  # a brief voice is a person of their own
        "two_people": 0.35,  # two clusters of a sample are surely not
        "found": 0.66,  # a person is the one in a sample
        "absent": 0.32,  # or is not
        "lead": 0.12,  # by which a person outdoes those whom they talk with
        "veto": -3.5,  # the guided network's logit of a stranger, under which nobody is silenced
        "live_absent": 0.27,  # the last second of a stream is not the person in a sample
        "live_same": 0.62,  # nor as they have sounded in this stream
    },
}

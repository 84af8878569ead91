"""Videos for tests, and what a player would make of them."""

import av
import numpy as np
from recordings import ffmpeg, noisy, save

RATE = 48_000
PICTURE = ["-f", "lavfi", "-i", "testsrc=s=64x48:r=10:d=3"]
CODECS = {".webm": ["-c:v", "libvpx-vp9", "-deadline", "realtime"]}


def film(folder, suffix, *options, late=0.0, picture=PICTURE, video=None):
    sound, path = save(folder / "sound.wav", noisy(2.5, rate=RATE), RATE), folder / f"film{suffix}"
    video = video or CODECS.get(suffix, ["-c:v", "libx264", "-pix_fmt", "yuv420p"])
    ffmpeg(*picture, "-itsoffset", late, "-i", sound, *options, *video, "-aac_coder", "fast", path)
    return path


def packets(path, index):
    """Each packet's bytes, and its time from the track's start."""
    with av.open(path) as container:
        found = [(bytes(p), float(p.pts * p.time_base)) for p in container.demux(container.streams[index]) if p.size]
    return [(data, round(time - found[0][1], 4)) for data, time in found]


def frames(path):
    """The bytes of each picture that is shown, and its time from the first."""
    with av.open(path) as container:
        shown = [(frame.to_ndarray(format="gray").tobytes(), frame.time) for frame in container.decode(video=0)]
    return [(picture, round(time - shown[0][1], 2)) for picture, time in shown]


def against_picture(path, track=None, slack=0.03):
    """A sound track as a player lays it out, from one second before the first picture."""
    with av.open(path) as container:
        first = next(container.decode(video=0)).time
    with av.open(path) as container:
        stream = container.streams.best("audio") if track is None else container.streams.audio[track]
        sounds = list(container.decode(stream))
    line, at = np.zeros(9 * RATE), None
    for frame in sounds:
        stamped = at if frame.time is None else round((frame.time - first + 1) * RATE)
        at = stamped if at is None or abs(stamped - at) > slack * RATE else at
        line[at : at + frame.samples] = frame.to_ndarray()[
            0, :: 1 if frame.format.is_planar else len(frame.layout.channels)
        ]
        at += frame.samples
    return line

"""A private PulseAudio with null devices: `room` is heard by the microphone, and `call` is the speaker."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

INSTALLED = all(map(shutil.which, ["pulseaudio", "pactl", "parec", "paplay"]))


@contextlib.contextmanager
def pulse_audio(rate):
    """Yield the environment of a program that is to use it."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # a short path, as sockets need
        Path(home, ".asoundrc").write_text("pcm.!default pulse\nctl.!default pulse\n")
        private = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "PULSE_RUNTIME_PATH"], home)
        server = {"PULSE_SERVER": f"unix:{home}/socket", "DBUS_SESSION_BUS_ADDRESS": "disabled:"}
        environment = {**os.environ, **private, **server, "PULSE_SOURCE": "microphone", "PULSE_SINK": "call"}
        modules = [f"module-native-protocol-unix auth-anonymous=1 socket={home}/socket"]
        modules += [
            f"module-null-sink sink_name={each} rate={rate} channels=1 norewinds=1" for each in ("call", "room")
        ]
        modules += ["module-remap-source source_name=microphone master=room.monitor"]  # browsers list no monitors
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", *(f"--load={m}" for m in modules)]
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as daemon:
            try:
                deadline, choose = time.monotonic() + 20, ["pactl", "set-default-source", "microphone"]
                while subprocess.run(choose, env=environment, capture_output=True).returncode:
                    assert time.monotonic() < deadline, "PulseAudio did not start"
                    time.sleep(0.1)
                subprocess.run(["pactl", "set-default-sink", "call"], env=environment, check=True)
                yield environment
            finally:
                daemon.terminate()

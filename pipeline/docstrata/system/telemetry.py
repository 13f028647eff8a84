"""Keep the packages that docstrata uses from reporting to their makers."""

import os

# Each package reads its variable once, as it loads, and worker processes inherit them.
SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",  # or ONNX Runtime writes a device id, and keeps trying to send events
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "DVC_NO_ANALYTICS": "1",
}


def turn_off_telemetry() -> None:
    """Set each package's switch, unless the user has given it a value."""
    for name, value in SWITCHES.items():
        if not os.environ.get(name):
            os.environ[name] = value

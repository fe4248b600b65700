"""Training: one loop, one export, and a folder for each method."""

import os

# Pretrained encoders come through huggingface_hub, which reads this when it is imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

"""How the two shipped models are made. `recipes/train.sh` runs the steps in order."""

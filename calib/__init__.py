"""INT8 calibration on sonar frames, and the check that it has cost no accuracy."""

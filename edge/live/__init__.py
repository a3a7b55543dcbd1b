"""The live loop of `run`: frames in, results and pictures out, controls, and the map's process."""

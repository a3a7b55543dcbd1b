"""Quickly drawn polar images to train on, with shapes, grounds and artefacts that the simulator lacks.

The simulator keeps one world consistent from frame to frame. A sketch is a single frame, and spends that
freedom on variety.
"""

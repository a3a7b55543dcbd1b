"""Perception for ARIS imaging sonars. `edge.client` is the public interface; other modules may change."""

__version__ = "0.3.0"

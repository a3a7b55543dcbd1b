"""The coordinate system of a placed mosaic, and the way between it and a segment's own metres."""

import math

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from edge.core.placement import Placement
from edge.util.errors import UserError

_MARGIN_DEG = 3.0  # beyond the area that a system is meant for, as a UTM zone is often stretched over a site
_LAST_CODE = 32766  # that a GeoTIFF can hold


def named_system(name: str) -> CRS:
    """The horizontal part of a coordinate system, which must have an EPSG code."""
    try:
        crs = CRS.from_user_input(name).to_2d()
    except ProjError:
        raise UserError(f"{name} is no known coordinate system: give its code, such as EPSG:27700") from None
    if not (crs.is_projected or crs.is_geographic):
        raise UserError(f"{name} ({crs.name}) does not suit a map: give a projected or geographic system")
    if not 0 < (code := crs.to_epsg() or 0) <= _LAST_CODE:
        raise UserError(f"{name} has no EPSG code that a GeoTIFF can hold: give one such as EPSG:27700")
    return CRS.from_epsg(code)


class Projection:
    """A coordinate system about one site. As in a GeoTIFF, the easting or longitude comes first."""

    def __init__(self, site: Placement, name: str | None = None) -> None:
        """By default it is the site's UTM zone. One that is not meant for the site is refused."""
        zone = (32601 if site.latitude >= 0 else 32701) + int((site.longitude + 180) // 6) % 60
        self.crs = named_system(name) if name else CRS.from_epsg(zone)
        self.epsg: int = self.crs.to_epsg() or zone
        unsuited = f"{self} does not suit a site at {site.latitude:.4f}, {site.longitude:.4f}"
        if name and not _is_meant_for(self.crs, site):
            raise UserError(f"{unsuited}: it is meant for another part of the Earth")
        try:
            self._transformer = Transformer.from_crs(4326, self.crs, always_xy=True, allow_ballpark=False)
            self._middle = self._transformer.transform(site.longitude, site.latitude, errcheck=True)[0]
        except ProjError:
            raise UserError(f"{unsuited}: no conversion from WGS 84 is known there") from None

    def __str__(self) -> str:
        return f"EPSG:{self.epsg} ({self.crs.name})"

    def coordinates(self, placement: Placement, places: np.ndarray) -> np.ndarray:
        """Rows of (x, y) in a segment, as rows of coordinates. Longitudes count on past 180°."""
        latitudes, longitudes = placement.positions(places)
        east, north = self._transformer.transform(longitudes, latitudes)
        if self.crs.is_geographic:
            turn = math.tau / self.crs.axis_info[0].unit_conversion_factor
            east = east - turn * np.round((east - self._middle) / turn)
        return np.column_stack([east, north])

    def places(self, placement: Placement, coordinates: np.ndarray) -> np.ndarray:
        """The inverse of `coordinates`."""
        east, north = coordinates.T
        longitudes, latitudes = self._transformer.transform(east, north, direction="INVERSE")
        return placement.places(latitudes, longitudes).view(float).reshape(-1, 2)

    def units_a_metre(self, site: Placement) -> np.ndarray:
        """Along each axis. They differ only where the units are angles."""
        origin, *others = self.coordinates(site, np.array([(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
        units = np.hypot(*(others - origin))
        return units if self.crs.is_geographic else np.full(2, units.mean())


def _is_meant_for(crs: CRS, site: Placement) -> bool:
    if not (area := crs.area_of_use):
        return True
    width = (area.east - area.west) % 360 or 360
    is_across = (site.longitude - area.west + _MARGIN_DEG) % 360 <= width + 2 * _MARGIN_DEG
    return is_across and area.south - _MARGIN_DEG <= site.latitude <= area.north + _MARGIN_DEG

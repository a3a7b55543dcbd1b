"""The survey file's tables in each format: the migrations, and the views that spare a reader one."""

APPLICATION = int.from_bytes(b"ARIe", "big")
# A row that is replaced gets a new and higher revision, so a reader can ask for what it has not yet seen.
_REVISION = "revision INTEGER PRIMARY KEY AUTOINCREMENT"
# Each makes the format of its number from the one before. A released one is never changed, so the names of
# format 1 stand: `links` are constraints, `pictures` patch images, and `worth` their log weights.
MIGRATIONS = {
    1: f"""
CREATE TABLE notes(name PRIMARY KEY, value);
CREATE TABLE patches(
    number INTEGER PRIMARY KEY, segment, x, y, yaw, far, metres_per_px, top, "left", rows, columns);
CREATE INDEX patches_by_segment ON patches(segment);
CREATE TABLE pictures(patch INTEGER PRIMARY KEY, levels, worth);
CREATE TABLE links(first, second, x, y, yaw, place_x, place_y, shift_sigma, yaw_sigma, travel, closes);
CREATE TABLE poses(
    patch INTEGER, time, x, y, yaw, confidence, latitude_deg, longitude_deg, heading_deg, compass_deg);
CREATE INDEX poses_by_patch ON poses(patch);
CREATE TABLE tracks({_REVISION}, patch UNIQUE, segment, points);
CREATE TABLE mosaics(segment INTEGER PRIMARY KEY, metres_per_px);
CREATE TABLE tiles(
    {_REVISION}, level, segment, row, "column", blank, metres_per_px, png,
    UNIQUE(level, segment, row, "column"));
CREATE INDEX tiles_by_revision ON tiles(level, revision);
CREATE TABLE contacts({_REVISION}, id UNIQUE, contact);
CREATE TABLE chips({_REVISION}, id UNIQUE, png);
CREATE TABLE edits(id INTEGER PRIMARY KEY, label, verdict);
CREATE TABLE added(id INTEGER PRIMARY KEY, patch, x, y);
PRAGMA application_id = {APPLICATION};""",
    2: """
CREATE TABLE recordings(id INTEGER PRIMARY KEY, path UNIQUE);
ALTER TABLE poses ADD COLUMN recording INTEGER;
ALTER TABLE poses ADD COLUMN frame INTEGER;""",
    3: """
ALTER TABLE patches ADD COLUMN dive DEFAULT 1;
ALTER TABLE patches ADD COLUMN surface DEFAULT 'seabed';
ALTER TABLE patches ADD COLUMN scaled DEFAULT 0;
ALTER TABLE patches ADD COLUMN textured DEFAULT 1;
ALTER TABLE patches ADD COLUMN uncertainty;
ALTER TABLE links ADD COLUMN kind;
ALTER TABLE poses ADD COLUMN reckoned DEFAULT 0;
ALTER TABLE poses ADD COLUMN depth;
ALTER TABLE poses ADD COLUMN altitude;
ALTER TABLE poses ADD COLUMN altitude_basis;
ALTER TABLE poses ADD COLUMN tilt;
ALTER TABLE poses ADD COLUMN tilt_basis;
ALTER TABLE poses ADD COLUMN slope;
CREATE TABLE observations(
    patch INTEGER, x, y, yaw, vehicle_x, vehicle_y, vehicle_yaw, slack,
    time, origin, latitude, longitude, accuracy, degrees, epoch);
CREATE INDEX observations_by_patch ON observations(patch);
CREATE TABLE earth(segment INTEGER PRIMARY KEY, fit);
INSERT INTO notes SELECT 'awaits_placing', x'c3' FROM poses LIMIT 1;""",
    4: f"""
CREATE TABLE removed(id INTEGER PRIMARY KEY, merged_into);
CREATE TABLE windows(pose INTEGER PRIMARY KEY, near, far, starboard, port);
CREATE TABLE digests(recording INTEGER PRIMARY KEY, size, sha256);
CREATE TABLE looks(patch INTEGER PRIMARY KEY, top, "left", metres_per_px, png);
CREATE TABLE coverage(
    {_REVISION}, segment, row, "column", blank, metres_per_px, png, UNIQUE(segment, row, "column"));""",
}
# By earlier format: what makes it look like the latest to a reader. None of this reaches the file.
_VIEWS_OF_3 = """
CREATE TEMP TABLE removed(id, merged_into);
CREATE TEMP TABLE windows(pose, near, far, starboard, port);
CREATE TEMP TABLE digests(recording, size, sha256);
CREATE TEMP TABLE looks(patch, top, "left", metres_per_px, png);
CREATE TEMP TABLE coverage(revision, segment, row, "column", blank, metres_per_px, png);"""
_VIEWS_OF_2 = f"""{_VIEWS_OF_3}
CREATE TEMP VIEW patches AS SELECT
    *, 1 AS dive, 'seabed' AS surface, 0 AS scaled, 1 AS textured, NULL AS uncertainty FROM main.patches;
CREATE TEMP VIEW links AS SELECT rowid, *, NULL AS kind FROM main.links;
CREATE TEMP TABLE observations(patch);
CREATE TEMP TABLE earth(segment, fit);"""
_NO_GROUND = """0 AS reckoned,
    NULL AS altitude, NULL AS altitude_basis, NULL AS tilt, NULL AS tilt_basis, NULL AS slope"""
VIEWS = {
    1: f"""{_VIEWS_OF_2}
CREATE TEMP TABLE recordings(id, path);
CREATE TEMP VIEW poses AS SELECT rowid, *, NULL AS recording, NULL AS frame, {_NO_GROUND} FROM main.poses;""",
    2: f"{_VIEWS_OF_2} CREATE TEMP VIEW poses AS SELECT rowid, *, {_NO_GROUND} FROM main.poses;",
    3: _VIEWS_OF_3,
}

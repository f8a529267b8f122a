-- A result folder's record in format 1. Every later release must open it.
BEGIN TRANSACTION;
CREATE TABLE options (json TEXT);
INSERT INTO "options" VALUES('{"command": "DetectJob", "frames": null, "roi": null, "mask": null, "pixel_size": 1.0, "unit": null, "kind": "edges", "min_length": null, "max_gap": null, "ignore_polarity": false, "angle": null, "stroke": "auto", "max_width": 16.0, "smoothing": null, "min_contrast": null, "camera": null}');
CREATE TABLE results (
        source INTEGER, frame INTEGER, status TEXT, reason TEXT, pictured INTEGER,
        lines INTEGER, angle REAL, angle_std REAL, rms REAL, rows BLOB, PRIMARY KEY (source, frame));
INSERT INTO "results" VALUES(1,0,'ok','',0,1,0.0,0.01,0.05,X'302C31302E352C32302C39302E352C32302C302C302E30312C302E30352C34312C383000');
CREATE TABLE sources (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, name BLOB, size INTEGER, modified INTEGER,
        position INTEGER, listed INTEGER, complete INTEGER);
INSERT INTO "sources" VALUES(1,X'2F646174612F6F6C642E706E67',X'6F6C642E706E67',1234,1700000000000000000,1,1,1);
CREATE INDEX in_order ON sources (position);
COMMIT;
PRAGMA user_version = 1;

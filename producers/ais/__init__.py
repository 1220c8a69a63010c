"""AIS position reports, turned into one p-value per vessel and time window.

Readers (`table`, `nmea`, `receiver`) yield fixes in any order. `sorting` (files) and `watermark`
(live feeds) gather them into spans of time, and `windows` cuts those by vessel. Each `detector` in
the `catalogue` rates the windows, its `reference` ranks the ratings among other vessels' and learns
from them, and `observations` says where and why. `classifier` joins them up.
"""

"""The most that a request may ask for. docs/admins.md lists these."""

MEGABYTE = 1 << 20

BODY_BYTES = 64 * MEGABYTE
CONFIG_CHARACTERS = 2_000_000
PROMPTS = 200
NEIGHBOURS = 24
BOX_REACH = 0.15  # How far outside a box, as a share of its diagonal, a point still refines it.
VERTICES = 10_000
RLE_BYTES = 4 * MEGABYTE
PERCENT = 1000  # Regions may reach outside the image, but not by ten times its size.
DOWNLOAD_BYTES = 200 * MEGABYTE
DOWNLOAD_SECONDS = 30
REDIRECTS = 5
BATCH_SECONDS = 60  # Label Studio throws a whole batch away after 100.

"""The most that a request may ask for. The docs list each beside its feature."""

MEGABYTE = 1 << 20

OLDEST_LABEL_STUDIO = 1, 18

BODY_BYTES = 64 * MEGABYTE
REQUEST_MEMORY_BYTES = 420 * MEGABYTE  # For the parsed bodies and the downloads of all requests together.
CONNECTIONS = 1000
IDLE_SECONDS = 75  # Longer than nginx keeps an idle connection, so that we never close one as it writes.
TASKS = 200_000
SAVED = 1000  # A task's drafts, or its annotations.
CONFIG_CHARACTERS = 2_000_000
PROMPTS = 200
NEIGHBOURS = 24
REGIONS = 2000  # In a context: with `find_similar`, it holds all of a picture's.
SIMILAR_KINDS, SIMILAR_VERTICES, SIMILAR_PIXELS = 10, 200_000, 200_000_000
BOX_REACH = 0.15  # How far outside a box, as a share of its diagonal, a point still refines it.
VERTICES = 10_000
RLE_BYTES = 4 * MEGABYTE
PERCENT = 1000  # Regions may reach outside the image, but not by ten times its size.
DOWNLOAD_BYTES = 200 * MEGABYTE
DOWNLOAD_SECONDS = 30
REDIRECTS = 5
DOWNLOADS, DOWNLOADS_A_HOST = 72, 24  # Requests that wait for one.
BATCH_SECONDS = 60  # Label Studio throws a whole batch away after 100.
RETRIEVE_SECONDS = 45  # After which Retrieve Predictions replies with what it has, and goes on in the background.
EXAMPLES, EXAMPLE_LABELS, EXAMPLE_VERTICES = 80, 200, 300_000  # That pre-labelling learns from.


class Overloaded(Exception):
    """The requests under way leave no room for this one. It may be sent again."""

"""The media types that a browser needs to load a site, with the endings of their files."""

MEDIA_TYPES = {
    "text/html": ["html"],
    "text/css": ["css"],
    "text/javascript": ["js", "mjs"],
    "application/json": ["json"],
    "application/wasm": ["wasm"],
    "image/png": ["png"],
    "image/jpeg": ["jpg", "jpeg"],
    "image/gif": ["gif"],
    "image/webp": ["webp"],
    "image/svg+xml": ["svg"],
}

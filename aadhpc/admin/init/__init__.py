"""A site's files, as `aad init` writes them."""

"""From runs to doubts: what speaks against trusting them."""

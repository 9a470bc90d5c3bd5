"""Results as terminal text, JSON, HTML, LaTeX and scripts."""

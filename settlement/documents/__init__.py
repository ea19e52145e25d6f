"""Contract notes as signed PDFs: rendered, stored, mailed and downloaded."""

"""One adapter per source of maps and logs."""

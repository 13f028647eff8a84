"""One small reader for each tool's export. `content` has their interface, and `recognition` lists them."""

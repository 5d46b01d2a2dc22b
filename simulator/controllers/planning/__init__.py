"""Planning ahead: headroom, the cheapest fleet, architecture moves and defragmentation."""

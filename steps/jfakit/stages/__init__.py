"""What several steps share: reading their directories and spreading their work over shards."""

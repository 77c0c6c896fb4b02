"""What a sweep's trials say about its keys, and where to search next."""

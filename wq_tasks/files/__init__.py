"""Task files: reading one into a `Task`, and drafting one from what another trainer left."""

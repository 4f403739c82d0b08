"""Pictures of pictures. All but `figures` is tensor code, quick enough for a node, and returns SDR codes."""

"""What a clip holds beside its picture, and how that is carried into another clip."""

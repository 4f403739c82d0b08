"""`nitlift bake`: the look of a shot as a 3D LUT, in the formats that hosts read."""

"""OCIO configs, their generator, and looks as LUT, CLF and DCTL files."""
